"""Joins new days to a symbol's frozen ones in an update, so that none is replaced with less."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import isclose

from ...contracts.arrays import Days, among, days_of, np
from ...contracts.reading import Candidate, Reading
from ...contracts.series import Bars, Event, Factors, Series
from ...policies.adjustment import ValidFactors
from ...policies.assessment import Assessment, assess
from ...policies.corroboration import CONFLICT_ABOVE
from ...policies.daily_facts import daily_facts
from ...policies.planning import Plan
from ...policies.ranking import Choice
from ..routing.registry import SeriesRoute
from .database import text_in_sql
from .layout import Borrowed
from .replay import pinned
from .snapshot import Snapshot, led_by


@dataclass(frozen=True)
class Continued:
    """The frozen days, followed by as many new ones as could be joined to them."""

    assessment: Assessment
    borrowed: list[Borrowed]
    obstacle: str  # what to say if that is not the whole range


class FrozenDays:
    """One symbol of the snapshot that is being updated. It has values there."""

    def __init__(self, base: Snapshot, symbol: str, reading: Reading, source: str) -> None:
        self._base, self._symbol, self.source = base, symbol, source
        self.as_read, self._reading = reading, led_by(source, reading)
        self._own = next(one for one in self._reading.candidates if one.source.name == source)
        self._bars = self._own.series.bars
        self._last = self._bars[-1].date
        self.borrowed = base.manifest.borrowed.get(symbol, [])

    @classmethod
    def of(cls, base: Snapshot, symbol: str) -> "FrozenDays | None":
        reading, [(source,)] = base.reading(symbol, reranked=False), base.rows("readings", symbol, "source")
        if reading and any(one.source.name == source and one.series.bars for one in reading.candidates):
            return cls(base, symbol, reading, source)
        return None

    def outrank(self, new: Assessment, route: SeriesRoute) -> bool:
        """Tell whether the frozen values or events come from a better source than the new ones."""
        if new.choice is None:
            return True
        series, factors = ([one.name for one in sources] for sources in (route.series, route.factors))
        old_events, new_events = (
            [one.source for one in side.factors] for side in (self._reading, new.reading)
        )
        primary = new.choice.primary
        is_halted = not primary.bars and primary.covered.suspended  # so no source's events were needed
        return _ranks_ahead([self.source], [primary.name], series) or (
            new.plan.has_events and not is_halted and _ranks_ahead(old_events, new_events, factors)
        )

    def survive_in(self, new: Assessment) -> bool:
        """Tell whether every frozen day, value and factor still has one in its place."""
        if new.choice is None:
            return False
        frozen, bars = _on_shared_days(self._bars, new.choice.primary.candidate.series.bars)
        if len(frozen) < len(self._bars) or (np.isnan(bars.values) > np.isnan(frozen.values)).any():
            return False
        first, last = self._base.factor_span(self._symbol)
        # Factors are judged on the days that an answer uses, and not on all of those before its start.
        used = self._bars.between(max(first, new.plan.start), last).dates if first and last else []
        return all(new.factors and (new.factors.covers(day) or day in new.factors.undated) for day in used)

    def lack_facts_of(self, tail: Assessment) -> bool:
        """Tell whether vendors now give daily facts for a day that was frozen without them."""
        if not self._base.has("daily"):
            return False
        facts = daily_facts(tail)
        given = facts.days[~np.isnan(facts.values[facts.names.index("st")])]
        if not len(given):
            return False
        daily = self._base.table("daily", start=date.fromordinal(given[0]))
        blank = f"SELECT date FROM {daily} WHERE symbol = {text_in_sql(self._symbol)} AND st IS NULL"
        return bool(among(days_of(day for (day,) in self._base.select(blank)), given).any())

    def continued(self, plan: Plan, tail: Assessment) -> Continued:
        """Join the new days of `tail` to the frozen ones, if the two agree on the days that they share."""
        old = self._reading
        # The frozen lists of events say nothing of the new days.
        lists = tuple(replace(one, factors=one.factors.up_to(self._last)) for one in old.factors)
        reading = replace(tail.reading, start=old.start, candidates=old.candidates, factors=lists)
        alone, choice = self._assessed(plan, reading, tail), tail.choice
        if choice is None or not choice.primary.bars:
            return Continued(alone, self.borrowed, self._obstacle("no source gave the new days"))
        lender, bars = choice.primary.name, choice.primary.candidate.series.bars
        frozen, shared = _on_shared_days(self._bars, bars)
        if not shared:
            return Continued(
                alone, self.borrowed, self._obstacle(f"{lender} has none of the last ones to compare")
            )
        if differing := shared.where(np.abs(shared.close / frozen.close - 1) > CONFLICT_ABOVE):
            day = differing[0].date
            return Continued(alone, self.borrowed, self._obstacle(f"{lender} disagrees with them on {day}"))
        new = _after(choice.primary.bars, self._last)
        joined = self._assessed(plan, replace(reading, candidates=self._joined(choice, new)), tail)
        in_conflict = choice.finding.report.verdict == "conflict"
        if in_conflict or not joined.choice or joined.choice.primary.name != self.source:
            return Continued(alone, self.borrowed, self._obstacle(f"other vendors dispute those of {lender}"))
        obstacle = self._obstacle(f"{lender} does not complete them")
        if not new:
            return Continued(joined, self.borrowed, obstacle)
        factor_source = None
        if plan.has_events:
            factors = self._joined_factors(joined.factors, tail.factors, shared.days)
            if factors and tail.factors:
                joined, factor_source = replace(joined, factors=factors), tail.factors.source
            else:
                obstacle = self._obstacle("no source's splits and distributions agree with the frozen ones")
        span = Borrowed(start=new[0].date, end=new[-1].date, source=lender, factor_source=factor_source)
        return Continued(joined, _with_span(self.borrowed, span), obstacle)

    def _assessed(self, plan: Plan, reading: Reading, tail: Assessment) -> Assessment:
        return pinned(self._base, assess(plan, reading, tail.calendar, reading.read_at))

    def _joined(self, tail: Choice, new: Bars) -> tuple[Candidate, ...]:
        lender, own = tail.primary.candidate, self._own.series
        suspended = tail.primary.covered.suspended
        shared = _up_to(lender.series.bars, self._last)
        published = lender.series.published
        series = replace(
            _followed_by(own, replace(lender.series, bars=Bars.joined(shared, new)), self._last),
            delisted=own.delisted or lender.series.delisted,
            suspended=tuple(sorted({*own.suspended, *(day for day in suspended if day > self._last)})),
            published=(own.published[0], published[1]) if own.published and published else own.published,
            provenance=None,  # it describes one read
            facts=lender.series.facts,
        )
        candidates = {one.source.name: one for one in self._reading.candidates}
        candidates[self.source] = replace(self._own, series=series)
        for one in (ranked.candidate for ranked in tail.ranked):
            # The lender must not stand as a witness to its own values.
            if one.source.name != self.source and one.source.upstream != lender.source.upstream:
                before = candidates.get(one.source.name, one)
                longer = _followed_by(before.series, one.series, self._last)
                candidates[one.source.name] = replace(before, series=longer)
        return tuple(candidates.values())

    def _joined_factors(
        self, old: ValidFactors | None, new: ValidFactors | None, shared: Days
    ) -> ValidFactors | None:
        if old is None or new is None or not (old.covers(self._last) and new.covers(self._last)):
            return None
        days = shared[old.covered(shared) & new.covered(shared)]
        scales = old.multipliers(days) / new.multipliers(days)
        if not len(scales) or 1 - scales.min() / scales.max() > CONFLICT_ABOVE:
            return None
        events = [
            *(event for event in old.events if event.date <= self._last),
            *(event for event in new.events if event.date > self._last),
        ]
        undated = {**old.undated, **{day: why for day, why in new.undated.items() if day > self._last}}
        return replace(new, source=old.source, start=old.start, events=events, undated=undated)

    def _obstacle(self, why: str) -> str:
        return (
            f"The days up to {self._last} stay as frozen from {self.source}, and {why}. Update again when "
            f"{self.source} can be read in full, or use `snapshot create` to read every day anew."
        )


def _ranks_ahead(old: Sequence[str], new: Sequence[str], order: Sequence[str]) -> bool:
    """A source that is no longer enabled has no rank, so nothing is known to be as good."""
    best_old = min((order.index(name) if name in order else -1 for name in old), default=len(order))
    return best_old < min((order.index(name) for name in new if name in order), default=len(order))


def _on_shared_days(one: Bars, other: Bars) -> tuple[Bars, Bars]:
    return one.where(among(one.days, other.days)), other.where(among(other.days, one.days))


def _up_to(bars: Bars, last: date) -> Bars:
    return bars.between(date.min, last)


def _after(bars: Bars, day: date) -> Bars:
    return bars[len(_up_to(bars, day)) :]


def _with_span(spans: Sequence[Borrowed], new: Borrowed) -> list[Borrowed]:
    if spans and (spans[-1].source, spans[-1].factor_source) == (new.source, new.factor_source):
        return [*spans[:-1], new.model_copy(update={"start": spans[-1].start})]
    return [*spans, new]


def spliced(old: Reading, tail: Reading, cut: date) -> Reading | None:
    """Return `old` with the days of `tail` after `cut`, or None if a source has revised what `old` holds."""
    candidates = {one.source.name: one for one in old.candidates}
    for new in tail.candidates:
        if before := candidates.get(new.source.name):
            if (series := _series(before.series, new.series, tail.start, cut)) is None:
                return None
            candidates[new.source.name] = Candidate(new.source, series)
        else:
            candidates[new.source.name] = new
    offered = {(one.source, one.from_nav): one for one in old.factors}
    for later in tail.factors:
        earlier = offered.get((later.source, later.from_nav))
        if earlier is None or (factors := _factors(earlier.factors, later.factors, cut, old.end)) is None:
            return None
        offered[later.source, later.from_nav] = replace(later, factors=factors)
    return replace(
        tail, start=old.start, candidates=tuple(candidates.values()), factors=tuple(offered.values())
    )


def _followed_by(old: Series, new: Series, cut: date) -> Series:
    """Return `old` up to `cut`, followed by the later bars of `new` with their reference prices."""
    kept, added = _up_to(old.bars, cut), _after(new.bars, cut)
    ratios = {day: ratio for day, ratio in old.reference_ratios.items() if day <= cut}
    if old.referenced_from:
        # A day without a ratio would pass for one without an event.
        unknown = added[: 0 if _meet(old, new, cut) else 1] if new.referenced_from else added
        ratios |= {day: ratio for day, ratio in new.reference_ratios.items() if day > cut}
        ratios |= dict.fromkeys(unknown.dates)
    return replace(old, bars=Bars.joined(kept, added), reference_ratios=ratios)


def _meet(old: Series, new: Series, cut: date) -> bool:
    """Tell whether the first move of `new` after `cut` starts from the last day that is kept of `old`."""
    ours, theirs = _up_to(old.bars, cut), _up_to(new.bars, cut)
    return bool(ours and theirs) and ours[-1].date == theirs[-1].date


def _series(old: Series, new: Series, first: date, cut: date) -> Series | None:
    last = max(cut, old.bars[-1].date if old.bars else cut)
    before, after = old.bars.between(first, last), new.bars.between(first, last)
    if before != after or new.provenance:  # a provenance describes one read
        return None
    if old.referenced_from or new.referenced_from:
        if not (old.referenced_from and new.referenced_from and _meet(old, new, cut)):
            return None
        ratios, revised = (
            [one.reference_ratios.get(day, 1) for day in after.dates[1:]] for one in (old, new)
        )
        if ratios != revised:
            return None
    joined, published = _followed_by(old, new, cut), new.published or old.published
    if old.published and new.published:
        if new.published[0] > old.published[1]:
            return None
        published = (min(old.published[0], new.published[0]), new.published[1])
    return replace(
        new,
        bars=joined.bars,
        decimals=max(old.decimals, new.decimals),
        name=new.name or old.name,
        listed=new.listed or old.listed,
        suspended=tuple(sorted({*(day for day in old.suspended if day <= cut), *new.suspended})),
        published=published,
        reference_ratios=joined.reference_ratios,
        referenced_from=old.referenced_from,
        first_reference=old.first_reference,
        factors=None,  # the reading holds them
        notes=tuple(dict.fromkeys((*old.notes, *new.notes))),
    )


def _factors(old: Factors, new: Factors, cut: date, old_end: date) -> Factors | None:
    if any(getattr(old, way) != getattr(new, way) for way in ("by_reference", "by_fund", "in_cash")):
        return None  # the old events must not pass for measured or checked in the way that the new ones were
    if not new.start <= cut <= min(old.end, new.end):
        return None
    first, last = max(old.start, new.start), min(old.end, new.end, old_end)
    before, after = ([e.bare for e in one.events if first < e.date <= last] for one in (old, new))
    if len(before) != len(after) or not all(map(_same, before, after)):
        return None
    events = (*(e for e in old.events if e.date <= cut), *(e for e in new.events if e.date > cut))
    real_moves, rounding = tuple(sorted({*old.real_moves, *new.real_moves})), max(old.rounding, new.rounding)
    return replace(new, start=old.start, events=events, rounding=rounding, real_moves=real_moves)


def _same(one: Event, other: Event) -> bool:
    pairs = ((one.ratio, other.ratio), (one.cash, other.cash), (one.split, other.split))
    return one.date == other.date and all(isclose(a or 0, b or 0, rel_tol=1e-11) for a, b in pairs)
