"""How vendors that agree on a day's close vote on the rest of its bar."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ..contracts.reading import Candidate
from ..contracts.series import Bar
from .corroboration import CONFLICT_ABOVE

PRICES = ("open", "high", "low")
# Vendors count trades outside the session differently. A wrong unit is out by 10 times or more.
_SIZES_APART = 2
_SIZE_ROUNDING = {"volume": 100, "amount": 10_000}
COLUMNS = (*PRICES, *_SIZE_ROUNDING)


class Dissent(NamedTuple):
    date: date
    column: str
    served: float
    witness: str
    theirs: float
    outvoted: bool  # more upstreams agree with the witness than with the served value


def dissents_from(own: Candidate, bars: Sequence[Bar], others: Sequence[Candidate]) -> list[Dissent]:
    """Return the objections to these bars. A value stands if most upstreams bear it out."""
    witnesses = [(one, {bar.date: bar for bar in one.series.bars}) for one in others]
    # Votes are counted only on the few days that could have a dissent.
    uneven = {
        bar.date: bar
        for bar in bars
        for _, days in witnesses
        if (theirs := days.get(bar.date)) and _is_uneven(bar, theirs)
    }
    found: list[Dissent] = []
    for bar in uneven.values():
        # One that has the close wrong is in a dispute already.
        voters = [
            (one, theirs)
            for one, days in witnesses
            if (theirs := days.get(bar.date)) and not _apart("close", bar.close, theirs.close, own, one)
        ]
        for column in COLUMNS:
            if getattr(bar, column):
                votes = [(one, value) for one, theirs in voters if (value := getattr(theirs, column))]
                found += _against(own, bar, column, votes)
    return found


def _is_uneven(bar: Bar, theirs: Bar) -> bool:
    """This runs for every pair of bars, and nearly all have the same prices."""
    if bar.open != theirs.open or bar.high != theirs.high or bar.low != theirs.low:
        prices = ((bar.open, theirs.open), (bar.high, theirs.high), (bar.low, theirs.low))
        if any(own and other and abs(own - other) > own * CONFLICT_ABOVE for own, other in prices):
            return True
    volumes = (
        bar.volume and theirs.volume and not 1 / _SIZES_APART < bar.volume / theirs.volume < _SIZES_APART
    )
    amounts = (
        bar.amount and theirs.amount and not 1 / _SIZES_APART < bar.amount / theirs.amount < _SIZES_APART
    )
    return bool(volumes or amounts)


def _against(
    own: Candidate, bar: Bar, column: str, votes: Sequence[tuple[Candidate, float]]
) -> Iterator[Dissent]:
    served = getattr(bar, column)
    rivals = [(one, value) for one, value in votes if _apart(column, served, value, own, one)]
    if not rivals:
        return
    allies = _upstreams([own, *(one for one, value in votes if not _apart(column, served, value, own, one))])
    if allies > _upstreams(one for one, _ in rivals):
        return
    for one, value in rivals:
        camp = _upstreams(other for other, theirs in rivals if not _apart(column, value, theirs, one, other))
        yield Dissent(bar.date, column, served, one.source.name, value, outvoted=camp > allies)


def _apart(column: str, value: float, theirs: float, one: Candidate, other: Candidate) -> bool:
    if column in _SIZE_ROUNDING:
        return max(value, theirs) > _SIZES_APART * min(value, theirs) + _SIZE_ROUNDING[column]
    rounding = 0.5001 * 10.0 ** -min(one.series.decimals, other.series.decimals)
    return abs(value - theirs) > max(value * CONFLICT_ABOVE, rounding)


def _upstreams(group: Iterable[Candidate]) -> int:
    return len({one.source.upstream for one in group})
