"""Where vendors agree on a day's close, but not on the rest of its bar."""

from collections.abc import Iterator, Sequence
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from .corroboration import CONFLICT_ABOVE
from .price_limits import price_limit
from .ranking import Choice, Ranked

_PRICES = ("open", "high", "low")
# Vendors count trades outside the session differently. A wrong unit is out by 10 times or more.
_SIZES_APART = 2
_SIZE_ROUNDING = {"volume": 100, "amount": 10_000}
_USUAL_REACH = 0.15  # stands for the daily limit where there is none
_COMPARED = attrgetter(*_PRICES, *_SIZE_ROUNDING)


class Dissent(NamedTuple):
    date: date
    column: str
    served: float
    witness: str
    theirs: float


class Unsure(NamedTuple):
    """A day's high or low that is not known, or is disputed."""

    date: date
    column: str
    times_close: float  # how far it may lie
    reason: str


def unsure_extremes(choice: Choice, found: Sequence[Dissent]) -> list[Unsure]:
    primary, instrument = choice.primary, choice.evidence.instrument
    closes = {bar.date: bar.close for bar in primary.bars} if found else {}
    unsure = [
        Unsure(day, column, theirs / closes[day], f"Vendors disagree on the {column} of {day}")
        for day, column, _, _, theirs in found
    ]
    blanks = [bar for bar in primary.bars if bar.high is None or bar.low is None]
    witnesses = [
        {bar.date: bar for bar in one.bars} for one in choice.ranked if one is not primary and blanks
    ]
    for column, pick, sign in (("high", max, 1), ("low", min, -1)):
        lacking = [bar for bar in blanks if getattr(bar, column) is None]
        has_some = len(lacking) < len(primary.bars) or any(one.column == column for one in primary.outliers)
        for bar in lacking if has_some else ():
            theirs = [price for one in witnesses if (price := getattr(one.get(bar.date, bar), column))]
            limit = price_limit(instrument, bar.date) or _USUAL_REACH
            times = pick(theirs) / bar.close if theirs else ((1 + limit) / (1 - limit)) ** sign
            unsure.append(Unsure(bar.date, column, times, f"The {column} of {bar.date} is not known"))
    return unsure


def dissents(choice: Choice) -> list[Dissent]:
    """A served value stands if more upstreams bear it out than contradict it."""
    primary = choice.primary
    others = [(one, {bar.date: bar for bar in one.bars}) for one in choice.ranked if one is not primary]
    found: list[Dissent] = []
    # Votes are counted only on the few days that could have a dissent.
    uneven = {
        bar.date: bar
        for bar in primary.bars
        for _, days in others
        for served, value in zip(_COMPARED(bar), _COMPARED(days.get(bar.date, bar)), strict=True)
        if served != value and served and value and abs(served - value) > served * CONFLICT_ABOVE
    }
    for bar in uneven.values():
        # One that has the close wrong is in a dispute already.
        voters = [
            (one, theirs)
            for one, days in others
            if (theirs := days.get(bar.date)) and not _prices_apart(bar.close, theirs.close, primary, one)
        ]
        for column in (*_PRICES, *_SIZE_ROUNDING):
            if served := getattr(bar, column):
                votes = [(one, value) for one, theirs in voters if (value := getattr(theirs, column))]
                if any(value != served for _, value in votes):
                    found += (
                        Dissent(bar.date, column, served, *v)
                        for v in _against(column, served, primary, votes)
                    )
    return found


def warnings(found: Sequence[Dissent], primary: str) -> Iterator[str]:
    for column in (*_PRICES, *_SIZE_ROUNDING):
        if own := [one for one in found if one.column == column]:
            worst = max(own, key=lambda one: max(one.served / one.theirs, one.theirs / one.served))
            yield (
                f"Vendors disagree on the {column} of {len({one.date for one in own})} day(s), most on "
                f"{worst.date} ({primary} {worst.served:.15g}, {worst.witness} {worst.theirs:.15g}). "
                f"The rows are {primary}'s, and the verdict covers only their closes."
            )


def _against(
    column: str, served: float, primary: Ranked, votes: Sequence[tuple[Ranked, float]]
) -> list[tuple[str, float]]:
    def apart(one: Ranked, value: float) -> bool:
        if column in _PRICES:
            return _prices_apart(served, value, primary, one)
        return max(served, value) > _SIZES_APART * min(served, value) + _SIZE_ROUNDING[column]

    rivals = [(one, value) for one, value in votes if apart(one, value)]
    if not rivals:
        return []
    allies = [primary, *(one for one, value in votes if not apart(one, value))]
    outvoted = _upstreams(allies) > _upstreams([one for one, _ in rivals])
    return [] if outvoted else [(one.name, value) for one, value in rivals]


def _prices_apart(served: float, theirs: float, primary: Ranked, other: Ranked) -> bool:
    distance = abs(served - theirs)
    if distance <= served * CONFLICT_ABOVE:
        return False
    return distance > 0.5001 * 10.0 ** -min(one.candidate.series.decimals for one in (primary, other))


def _upstreams(group: Sequence[Ranked]) -> int:
    return len({one.candidate.source.upstream for one in group})
