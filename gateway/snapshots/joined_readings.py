"""Joins a snapshot's reading to a later one that overlaps it, source by source."""

from dataclasses import replace
from datetime import date
from math import isclose

from ...contracts.reading import Candidate, Reading
from ...contracts.series import Event, Factors, Series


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


def followed_by(old: Series, new: Series, cut: date) -> Series:
    """Return `old` up to `cut`, followed by the later bars of `new` with their reference prices."""
    kept, added = [bar for bar in old.bars if bar.date <= cut], [bar for bar in new.bars if bar.date > cut]
    ratios = {day: ratio for day, ratio in old.reference_ratios.items() if day <= cut}
    if old.referenced_from:
        # A day without a ratio would pass for one without an event.
        unknown = added[: 0 if _meet(old, new, cut) else 1] if new.referenced_from else added
        ratios |= {day: ratio for day, ratio in new.reference_ratios.items() if day > cut}
        ratios |= {bar.date: None for bar in unknown}
    return replace(old, bars=(*kept, *added), reference_ratios=ratios)


def _meet(old: Series, new: Series, cut: date) -> bool:
    """Tell whether the first move of `new` after `cut` starts from the last day that is kept of `old`."""
    ours, theirs = (max((b.date for b in one.bars if b.date <= cut), default=None) for one in (old, new))
    return ours is not None and ours == theirs


def _series(old: Series, new: Series, first: date, cut: date) -> Series | None:
    last = max(cut, old.bars[-1].date if old.bars else cut)
    before, after = ([bar for bar in one.bars if first <= bar.date <= last] for one in (old, new))
    if before != after or new.provenance:  # a provenance describes one read
        return None
    if old.referenced_from or new.referenced_from:
        if not (old.referenced_from and new.referenced_from and _meet(old, new, cut)):
            return None
        ratios, revised = ([one.reference_ratios.get(bar.date, 1) for bar in after[1:]] for one in (old, new))
        if ratios != revised:
            return None
    joined, published = followed_by(old, new, cut), new.published or old.published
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
    if (old.by_reference, old.by_fund) != (new.by_reference, new.by_fund):
        return None  # the old events must not pass for checked in the way that the new ones were
    if not new.start <= cut <= min(old.end, new.end):
        return None
    first, last = max(old.start, new.start), min(old.end, new.end, old_end)
    before, after = ([event for event in one.events if first < event.date <= last] for one in (old, new))
    if len(before) != len(after) or not all(map(_same, before, after)):
        return None
    events = (*(e for e in old.events if e.date <= cut), *(e for e in new.events if e.date > cut))
    return replace(new, start=old.start, events=events)


def _same(one: Event, other: Event) -> bool:
    pairs = ((one.ratio, other.ratio), (one.cash, other.cash), (one.split, other.split))
    return one.date == other.date and all(isclose(a or 0, b or 0, rel_tol=1e-11) for a, b in pairs)
