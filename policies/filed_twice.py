"""Events that look like one event, filed twice."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise
from math import log, prod

from ..contracts.series import Event
from .corroboration import CONFLICT_ABOVE

NEARBY = timedelta(days=14)  # a session or two, across any holiday
_REGULAR = timedelta(days=10)  # some funds pay every week
_ALIKE = 0.1


def twins(by_day: Mapping[date, Sequence[Event]]) -> Iterator[tuple[date, date]]:
    """Yield the pairs of nearby days whose events have one size, unless they are part of a regular run."""
    days = sorted(by_day)
    for position, (first, second) in enumerate(pairwise(days)):
        neighbours = [*days[max(0, position - 1) : position], *days[position + 2 : position + 3]]
        regular = (second - first).days > 4 and any(
            first - _REGULAR <= day <= second + _REGULAR for day in neighbours
        )
        if second - first <= NEARBY and not regular and _have_one_size(by_day[first], by_day[second]):
            yield first, second


def is_in_two_forms(events: Sequence[Event]) -> bool:
    """A spin-off can be filed both as a split and as a payout of the same value."""
    split = prod(event.split or 1.0 for event in events)
    ratios = [event.ratio or 1.0 for event in events]
    return (split != 1 and _alike(split, prod(ratios) / split)) or any(
        _alike(*pair) for pair in pairwise(ratios)
    )


def _have_one_size(one: Sequence[Event], other: Sequence[Event]) -> bool:
    cash = [sum(event.cash or 0 for event in events) for events in (one, other)]
    if all(cash):
        return abs(cash[0] / cash[1] - 1) <= CONFLICT_ABOVE
    return _alike(*(prod(event.ratio or 1.0 for event in events) for events in (one, other)))


def _alike(ratio: float, other: float) -> bool:
    return abs(log(ratio / other)) <= _ALIKE * abs(log(ratio))
