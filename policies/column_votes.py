"""Lets the vendors that agree on a day's close vote on the rest of its bar."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ..contracts.arrays import Days, Floats, Mask, aligned, dates_of, np
from ..contracts.bars import COLUMNS, Bars
from ..contracts.errors import counted
from ..contracts.reading import Candidate
from .corroboration import CONFLICT_ABOVE
from .daily_votes import daily_votes

PRICES = ("open", "high", "low")
# Vendors count trades outside the session differently. A wrong unit is out by 10 times or more.
_SIZES_APART = 2
_SIZE_ROUNDING = ((100,), (10_000,))  # of volume, and of amount
_COMPARED = COLUMNS[:6]  # the close, `PRICES`, volume and amount
_FIRST_SIZE = _COMPARED.index("volume")


class Dissent(NamedTuple):
    """One witness's objection to a served open, high, low or size."""

    date: date
    column: str
    served: float
    witness: str
    theirs: float
    outvoted: bool  # more upstreams agree with the witness than with the served value


def dissents_from(own: Candidate, bars: Bars, others: Sequence[Candidate]) -> list[Dissent]:
    """Return the objections to these bars. A value stands if most upstreams bear it out."""
    everyone = [bars, *(one.series.bars for one in others)]
    if not others or not len(days := days_apart(everyone, bars.days)):
        return []
    # The axes are voter, column and day. The first voter is the served series.
    table = np.array([one.on_days(days).values[: len(_COMPARED)] for one in everyone])
    decimals = np.array([one.series.decimals for one in (own, *others)])
    sources = [one.source for one in (own, *others)]
    agrees = _agreeing_with(0, table, decimals)
    # A vendor that has the close wrong is in a dispute already.
    has_a_vote = agrees[:, :1] & (table > 0) & (table[0] > 0)
    rivals, support = has_a_vote & ~agrees, daily_votes(sources, has_a_vote & agrees)
    objects = rivals & (support <= daily_votes(sources, rivals))
    if not objects.any():
        return []
    camps = [daily_votes(sources, rivals & _agreeing_with(at, table, decimals)) for at in range(len(table))]
    day, column, voter = objects.T.nonzero()
    fields = (
        dates_of(days[day]),
        [_COMPARED[at] for at in column.tolist()],
        table[0, column, day].tolist(),
        [sources[at].name for at in voter.tolist()],
        table[voter, column, day].tolist(),
        (np.array(camps) > support)[voter, column, day].tolist(),
    )
    return list(map(Dissent._make, zip(*fields, strict=True)))


def days_apart(everyone: Sequence[Bars], days: Days) -> Days:
    """Return those of the days on which two or more series lie far enough apart to need a vote."""
    first, second, *rest = (aligned(one.values[1 : len(_COMPARED)], one.days, days) for one in everyone)
    lowest, highest = np.fmin(first, second), np.fmax(first, second)
    for values in rest:  # in place, since new memory costs more than the arithmetic
        np.fmin(lowest, values, out=lowest)
        np.fmax(highest, values, out=highest)
    lowest[: len(PRICES)] *= 1 + 0.99 * CONFLICT_ABOVE
    lowest[len(PRICES) :] *= _SIZES_APART
    return days[(highest > lowest).any(axis=0)]


def _agreeing_with(voter: int, table: Floats, decimals: Days) -> Mask:
    """Tell of each value in the table whether it agrees with this voter's. NaN agrees with nothing."""
    prices, sizes = table[:, :_FIRST_SIZE], table[:, _FIRST_SIZE:]
    rounding = 0.5001 * 10.0 ** -np.minimum(decimals, decimals[voter])[:, None, None]
    same_prices = np.abs(prices - prices[voter]) <= np.maximum(prices[voter] * CONFLICT_ABOVE, rounding)
    smaller, larger = np.minimum(sizes, sizes[voter]), np.maximum(sizes, sizes[voter])
    return np.concatenate((same_prices, larger <= _SIZES_APART * smaller + _SIZE_ROUNDING), axis=1)


def dissent_warnings(found: Sequence[Dissent], primary: str) -> Iterator[str]:
    for column in _COMPARED:
        if own := [one for one in found if one.column == column]:
            worst = max(own, key=lambda one: max(one.served / one.theirs, one.theirs / one.served))
            blanks = " What most of them contradict is left blank." if any(o.outvoted for o in own) else ""
            days = counted(len({one.date for one in own}), "day")
            yield (
                f"Vendors disagree on the {column} of {days}, most on "
                f"{worst.date} ({primary} {worst.served:.15g}, {worst.witness} {worst.theirs:.15g}). "
                f"The rows are {primary}'s, and the verdict covers only their closes.{blanks}"
            )
