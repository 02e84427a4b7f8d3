"""Finds the expected days that a series lacks, and the reason for each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby

from ..contracts.answer import Gap, GapReason
from ..contracts.reading import Candidate, Source
from .calendar import Calendar
from .corroboration import standings
from .outliers import bar_on
from .planning import Plan
from .price_limits import Limits
from .votes import votes


@dataclass(frozen=True)
class Covered:
    """How one series covers the plan's range."""

    expected: Sequence[date]
    missing: Mapping[date, GapReason]
    base: date | None  # the last close before the range, where no day in between could hide a later one
    base_lost: bool  # there should be such a close, but this series does not show it

    @property
    def present(self) -> int:
        return len(self.expected) - len(self.missing)

    @property
    def unexplained(self) -> list[date]:
        return [day for day, reason in self.missing.items() if reason == "unexplained"]

    def gaps(self) -> list[Gap]:
        runs = ((reason, list(run)) for reason, run in groupby(self.expected, self.missing.get) if reason)
        return [Gap(start=run[0], end=run[-1], reason=reason) for reason, run in runs]


class Evidence:
    """What the calendar and all candidates together say about each day."""

    def __init__(
        self, plan: Plan, candidates: Sequence[Candidate], calendar: Calendar, now: datetime
    ) -> None:
        self._plan = plan
        self.instrument = plan.instrument
        self._calendar = calendar
        self._due = calendar.due_through(plan.basis, now)
        series = [candidate.series for candidate in candidates]
        # A bar counts until its series is refuted. A suspension needs a trusted series, or two upstreams.
        is_needed = any(one.suspended for one in series)
        judged = list(zip(candidates, standings(candidates, plan.query), strict=True)) if is_needed else []
        unrefuted = [one for one, standing in judged if not standing.refuted]
        declared = _suspensions(one for one, standing in judged if standing.trusted)
        seconded = (day for day, sources in _suspensions(unrefuted).items() if votes(sources) > 1)
        self._suspended = {*declared, *seconded}
        # One vendor's announcement date also holds for the vendors that give none.
        as_of = plan.request.as_of or date.max
        self.unannounced = {
            bar.date for one in series for bar in one.bars if bar.announced and bar.announced > as_of
        }
        self._traded = {bar.date for one in series for bar in one.bars} - self.unannounced
        # Only a vendor's own word counts against a bar: a day that it skips may be one that it lost.
        self.outvoted = {
            day
            for day in self._traded.intersection(declared)
            if votes(declared[day]) > votes(one.source for one in unrefuted if bar_on(one.series.bars, day))
        }
        self._traded -= self.outvoted
        self._published = [one.published for one in series if one.published]
        self._spans = [
            (one.source, bars[0].date, bars[-1].date) for one in candidates if (bars := one.series.bars)
        ]
        # A value from any vendor outweighs another's word that there can be none.
        oldest, newest = min(self._traded, default=date.max), max(self._traded, default=date.min)
        claims = [(one.source.upstream, day) for one in candidates if (day := one.series.listed)]
        listings = [day for upstream, day in claims if self._bounds_values(day, upstream)]
        delistings = [one.delisted for one in series if one.delisted]
        self.listed = min((day for day in listings if day <= oldest), default=None)
        self.delisted = max((day for day in delistings if day >= newest), default=None)
        # This is the earliest day that any vendor knows of. Unlike `listed`, it explains no gap.
        self.first_known = min(self._traded | self._suspended or {day for _, day in claims}, default=None)
        # Empty replies alone do not show that any vendor knows the instrument.
        self.exists = bool(self._traded or self._suspended or self._published or self.listed or self.delisted)

        first, last = plan.query.start, plan.last_day
        sessions = calendar.possible_sessions(first, last)
        self.days = sorted({*sessions, *(d for d in self._traded if first <= d <= last)})
        self.unknown_days = [day for day in sessions if day >= plan.start and not calendar.knows(day)]
        self.provisional = calendar.is_provisional(first, last)
        self.expected = [day for day in self.days if day >= plan.start]

    def cover(self, days: Iterable[date]) -> Covered:
        held = set(days)
        newest = max(held, default=date.min)
        missing = {day: self._reason(day, newest) for day in self.expected if day not in held}
        for day in reversed(self.days[: len(self.days) - len(self.expected)]):
            if day in held:
                return Covered(self.expected, missing, day, base_lost=False)
            if self._reason(day, newest) == "unexplained":
                return Covered(self.expected, missing, None, base_lost=True)
        return Covered(self.expected, missing, None, base_lost=False)

    def limits(self, held: Collection[date]) -> Limits:
        """Return the price limits between the closes of these days."""
        lacking = (day for day in self.days if day not in held)
        unread = [day for day in lacking if self._reason(day, date.max) == "unexplained"]
        return Limits(self.instrument, self.listed, self.days, unread)

    def _bounds_values(self, listed: date, upstream: str) -> bool:
        """Tell whether one upstream's listing date shows that there are no earlier values."""
        instrument = self.instrument
        if instrument.type == "index":
            return False  # it is computed back to before its launch
        if listed <= self._plan.query.start or (instrument.market == "CN" and instrument.type != "etf"):
            return True  # it explains no day here, or is a register's date or a fund's launch at par
        # Any other may be only where that vendor's records begin.
        return any(other.upstream != upstream and first == listed for other, first, _ in self._spans)

    def _reason(self, day: date, newest_held: date) -> GapReason:
        if day in self.unannounced:
            return "not_published"
        if day not in self._traded:
            if self.listed and day < self.listed:
                return "not_listed"
            if self.delisted and day >= self.delisted:
                return "delisted"
            if day in self._suspended or self._skipped_by_two_upstreams(day):
                return "suspended"
            if any(first <= day <= last for first, last in self._published):
                return "not_published"
        # A day before one that the series has was skipped, and is not still to come.
        return "not_published" if day > max(self._due, newest_held) else "unexplained"

    def _skipped_by_two_upstreams(self, day: date) -> bool:
        can_be_suspended = self._plan.basis == "market_price" and self._plan.instrument.type != "index"
        skipping = (source for source, first, last in self._spans if first < day < last)
        return can_be_suspended and votes(skipping) >= 2 and self._calendar.knows(day)


def _suspensions(candidates: Iterable[Candidate]) -> dict[date, list[Source]]:
    """Return the sources that declare each day suspended."""
    declared: dict[date, list[Source]] = {}
    for one in candidates:
        for day in one.series.suspended:
            declared.setdefault(day, []).append(one.source)
    return declared
