"""Lets the vendors that agree on a day's close vote on the rest of its bar."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

from ..contracts.reading import Candidate
from ..contracts.series import Bar
from .corroboration import CONFLICT_ABOVE, is_near
from .votes import votes, votes_for

PRICES = ("open", "high", "low")
# Vendors count trades outside the session differently. A wrong unit is out by 10 times or more.
_SIZES_APART = 2
_SIZE_ROUNDING = {"volume": 100, "amount": 10_000}
_POSITIONS = {column: Bar._fields.index(column) for column in (*PRICES, *_SIZE_ROUNDING)}


class Dissent(NamedTuple):
    """One witness's objection to a served open, high, low or size."""

    date: date
    column: str
    served: float
    witness: str
    theirs: float
    outvoted: bool  # more upstreams agree with the witness than with the served value


class _Vote(NamedTuple):
    candidate: Candidate
    bar: Bar

    @property
    def upstream(self) -> str:
        return self.candidate.source.upstream


def dissents_from(own: Candidate, bars: Sequence[Bar], others: Sequence[Candidate]) -> list[Dissent]:
    """Return the objections to these bars. A value stands if most upstreams bear it out."""
    witnesses = [(one, {bar.date: bar for bar in one.series.bars}) for one in others]
    # Votes are counted only on the few days that could have a dissent.
    suspect = {
        bar.date: bar
        for bar in bars
        for _, days in witnesses
        if (theirs := days.get(bar.date)) and _may_disagree(bar, theirs)
    }
    found: list[Dissent] = []
    for bar in suspect.values():
        served = _Vote(own, bar)
        cast = (_Vote(one, days[bar.date]) for one, days in witnesses if bar.date in days)
        # A vendor that has the close wrong is in a dispute already.
        voters = [vote for vote in cast if _agree("close", served, vote)]
        differing = {at for vote in voters for at, value in enumerate(vote.bar) if value != bar[at]}
        for column, at in _POSITIONS.items():
            if at in differing and bar[at]:
                found += _against(served, column, [vote for vote in voters if vote.bar[at]])
    return found


def _may_disagree(bar: Bar, theirs: Bar) -> bool:
    """Tell quickly whether two bars may be in dispute. Nearly all pairs have the same prices."""
    if bar.open != theirs.open or bar.high != theirs.high or bar.low != theirs.low:
        prices = ((bar.open, theirs.open), (bar.high, theirs.high), (bar.low, theirs.low))
        if any(own and other and not is_near(other, own) for own, other in prices):
            return True
    volumes = (
        bar.volume and theirs.volume and not 1 / _SIZES_APART < bar.volume / theirs.volume < _SIZES_APART
    )
    amounts = (
        bar.amount and theirs.amount and not 1 / _SIZES_APART < bar.amount / theirs.amount < _SIZES_APART
    )
    return bool(volumes or amounts)


def _against(served: _Vote, column: str, others: Sequence[_Vote]) -> Iterator[Dissent]:
    agree = partial(_agree, column)
    rivals = [vote for vote in others if not agree(served, vote)]
    if not rivals or (support := votes_for(served, [served, *others], agree)) > votes(rivals):
        return
    for rival in rivals:
        own, theirs = getattr(served.bar, column), getattr(rival.bar, column)
        outvoted = votes_for(rival, rivals, agree) > support
        yield Dissent(served.bar.date, column, own, rival.candidate.source.name, theirs, outvoted)


def _agree(column: str, one: _Vote, other: _Vote) -> bool:
    value: float = getattr(one.bar, column)
    theirs: float = getattr(other.bar, column)
    if column in _SIZE_ROUNDING:
        return max(value, theirs) <= _SIZES_APART * min(value, theirs) + _SIZE_ROUNDING[column]
    rounding = 0.5001 * 10.0 ** -min(one.candidate.series.decimals, other.candidate.series.decimals)
    return abs(value - theirs) <= max(value * CONFLICT_ABOVE, rounding)


def dissent_warnings(found: Sequence[Dissent], primary: str) -> Iterator[str]:
    for column in _POSITIONS:
        if own := [one for one in found if one.column == column]:
            worst = max(own, key=lambda one: max(one.served / one.theirs, one.theirs / one.served))
            blanks = " What most of them contradict is left blank." if any(o.outvoted for o in own) else ""
            yield (
                f"Vendors disagree on the {column} of {len({one.date for one in own})} day(s), most on "
                f"{worst.date} ({primary} {worst.served:.15g}, {worst.witness} {worst.theirs:.15g}). "
                f"The rows are {primary}'s, and the verdict covers only their closes.{blanks}"
            )
