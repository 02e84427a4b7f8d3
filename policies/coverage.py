"""Finds the expected days that a series lacks, and the reason for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from ..contracts.answer import Gap, GapReason
from ..contracts.arrays import Days, Positions, among, dates_of, days_of, ends_of, np, positions, span, union
from ..contracts.reading import Candidate, Source
from .calendar import DAY, Calendar
from .corroboration import standings
from .daily_votes import daily_votes
from .planning import Plan
from .price_limits import Limits
from .votes import votes

# Arrays hold a reason as its position here. None stands for a day that is not missing.
_REASONS: tuple[GapReason | None, ...] = (
    None,
    "unexplained",
    "not_published",
    "suspended",
    "delisted",
    "not_listed",
)
_HELD, _UNEXPLAINED, _NOT_PUBLISHED, _SUSPENDED, _DELISTED, _NOT_LISTED = range(len(_REASONS))


@dataclass(frozen=True, eq=False)
class Covered:
    """How one series covers the plan's range."""

    expected: Days
    reasons: Positions  # why each expected day is missing
    base: date | None  # the last close before the range, where no day in between could hide a later one
    base_lost: bool  # there should be such a close, but this series does not show it

    @property
    def present(self) -> int:
        return len(self.expected) - int(np.count_nonzero(self.reasons))

    @cached_property
    def unexplained(self) -> list[date]:
        return dates_of(self.expected[self.reasons == _UNEXPLAINED])

    @property
    def suspended(self) -> list[date]:
        return dates_of(self.expected[self.reasons == _SUSPENDED])

    def gaps(self) -> list[Gap]:
        if self.present == len(self.expected):
            return []
        ends = [*positions(self.reasons[1:] != self.reasons[:-1]), len(self.reasons) - 1]
        starts = [0, *(end + 1 for end in ends[:-1])]
        runs = zip(
            dates_of(self.expected[starts]),
            dates_of(self.expected[ends]),
            self.reasons[ends].tolist(),
            strict=True,
        )
        return [Gap(start=start, end=end, reason=why) for start, end, at in runs if (why := _REASONS[at])]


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
        self._suspended = days_of({*declared, *seconded})
        # One vendor's announcement date also holds for the vendors that give none.
        as_of = plan.request.as_of
        late = (one.bars.days[one.bars.announced > as_of.toordinal()] for one in series if as_of)
        self._unannounced = union(days_of(()), *late)
        traded = _without(union(days_of(()), *(one.bars.days for one in series)), self._unannounced)
        # Only a vendor's own word counts against a bar: a day that it skips may be one that it lost.
        contested = dates_of(traded[among(traded, self._suspended)]) if declared else ()
        outvoted = days_of(
            day
            for day in contested
            if votes(declared.get(day, ()))
            > votes(one.source for one in unrefuted if one.series.bars.on(day))
        )
        self._outvoted, self._traded = outvoted, _without(traded, outvoted)
        self.void = union(self._unannounced, outvoted)  # no bar of these days counts
        self._published = [one.published for one in series if one.published]
        self._spans = [
            (one.source, bars.day(0), bars.day(-1)) for one in candidates if (bars := one.series.bars)
        ]
        # A value from any vendor outweighs another's word that there can be none.
        oldest, newest = _ends(self._traded)
        claims = [(one.source.upstream, day) for one in candidates if (day := one.series.listed)]
        listings = [day for upstream, day in claims if self._bounds_values(day, upstream)]
        delistings = [one.delisted for one in series if one.delisted]
        self.listed = min((day for day in listings if day <= oldest), default=None)
        self.delisted = max((day for day in delistings if day >= newest), default=None)
        # This is the earliest day that any vendor knows of. Unlike `listed`, it explains no gap.
        known = min(oldest, _ends(self._suspended)[0])
        self.first_known = known if known < date.max else min((day for _, day in claims), default=None)
        # Empty replies alone do not show that any vendor knows the instrument.
        self.exists = bool(known < date.max or self._published or self.listed or self.delisted)

        first, last = plan.query.start, plan.last_day
        self.days = union(calendar.sessions(first, last), self._traded[span(self._traded, first, last)])
        self.expected = self.days[span(self.days, plan.start, last)]
        self.provisional = calendar.is_provisional(first, last)
        self._last_reasons = self.days.tobytes(), np.full(len(self.days), _HELD)

    @property
    def outvoted(self) -> list[date]:
        """The expected days that some vendor has a bar for, and that more upstreams declare suspended."""
        return dates_of(self._outvoted[among(self._outvoted, self.expected)]) if len(self._outvoted) else []

    @cached_property
    def unknown_days(self) -> list[date]:
        """The expected days that lie outside the calendar."""
        calendar, first, last = self._calendar, self._plan.start, self._plan.last_day
        if calendar.first <= first and last <= calendar.last:
            return []
        sessions = calendar.sessions(first, last)
        return dates_of(np.delete(sessions, span(sessions, calendar.first, calendar.last)))

    def cover(self, held: Days) -> Covered:
        """Return how a series covers the range. The days that it holds must be among `days`."""
        reasons, first = self._reasons(held).copy(), len(self.days) - len(self.expected)
        # A day before one that the series has was skipped, and is not still to come.
        to_come = reasons[span(self.days, max(self._due, _ends(held)[1]) + DAY, self._plan.last_day)]
        to_come[to_come == _UNEXPLAINED] = _NOT_PUBLISHED
        for at in reversed(range(first)):
            if (reason := reasons.item(at)) in (_HELD, _UNEXPLAINED):
                base = date.fromordinal(self.days.item(at)) if reason == _HELD else None
                return Covered(self.expected, reasons[first:], base, base_lost=base is None)
        return Covered(self.expected, reasons[first:], None, base_lost=False)

    def limits(self, held: Days) -> Limits:
        """Return the price limits between the closes of these days."""
        return Limits(self.instrument, self.listed, self.days, self.days[self._reasons(held) == _UNEXPLAINED])

    def suspensions(self, held: Days) -> Days:
        """Return the days, from the query's start, that a series of these days lacks as suspended."""
        days: Days = self.days[self._reasons(held) == _SUSPENDED]
        return days

    def _bounds_values(self, listed: date, upstream: str) -> bool:
        """Tell whether one upstream's listing date shows that there are no earlier values."""
        instrument = self.instrument
        if instrument.type == "index":
            return False  # it is computed back to before its launch
        if listed <= self._plan.query.start or (instrument.market == "CN" and instrument.type != "etf"):
            return True  # it explains no day here, or is a register's date or a fund's launch at par
        # Any other may be only where that vendor's records begin.
        return any(other.upstream != upstream and first == listed for other, first, _ in self._spans)

    def _reasons(self, held: Days) -> Positions:
        """Return why each day is missing. The last result is kept, because most series hold the same days."""
        if (key := held.tobytes()) != self._last_reasons[0]:
            self._last_reasons = key, np.where(among(self.days, held), _HELD, self._reasons_if_missing)
        return self._last_reasons[1]

    @cached_property
    def _reasons_if_missing(self) -> Positions:
        """Why a series may lack each day. Of several reasons, the one that is set last holds."""
        days, reasons = self.days, np.full(len(self.days), _UNEXPLAINED)
        for first, last in self._published:
            reasons[span(days, first, last)] = _NOT_PUBLISHED
        reasons[among(days, self._suspended)] = _SUSPENDED
        if self._plan.basis == "market_price" and self.instrument.type != "index" and self._spans:
            skipping = [
                (days > first.toordinal()) & (days < last.toordinal()) for _, first, last in self._spans
            ]
            by_two = daily_votes((source for source, _, _ in self._spans), skipping) >= 2
            known = span(days, self._calendar.first, self._calendar.last)
            reasons[known][by_two[known]] = _SUSPENDED
        if self.delisted:
            reasons[days >= self.delisted.toordinal()] = _DELISTED
        if self.listed:
            reasons[days < self.listed.toordinal()] = _NOT_LISTED
        reasons[among(days, self._traded)] = _UNEXPLAINED
        reasons[among(days, self._unannounced)] = _NOT_PUBLISHED
        return reasons


def _without(days: Days, others: Days) -> Days:
    return days[~among(days, others)] if len(others) else days


def _ends(days: Days) -> tuple[date, date]:
    """Return the oldest and the newest of the days. Without any, all others are older and newer."""
    return ends_of(days) if len(days) else (date.max, date.min)


def _suspensions(candidates: Iterable[Candidate]) -> dict[date, list[Source]]:
    """Return the sources that declare each day suspended."""
    declared: dict[date, list[Source]] = {}
    for one in candidates:
        for day in one.series.suspended:
            declared.setdefault(day, []).append(one.source)
    return declared
