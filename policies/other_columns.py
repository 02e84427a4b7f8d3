"""Decides what an answer says of opens, highs, lows and sizes that are disputed or not known."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from .column_votes import COLUMNS, dissents_from
from .column_votes import Dissent as Dissent
from .price_limits import price_limit
from .ranking import Choice

_USUAL_REACH = 0.15  # stands for the daily limit where there is none


class UnsureExtreme(NamedTuple):
    """A day's high or low that is not known, or is disputed."""

    date: date
    column: str
    times_close: float  # the furthest that it may lie, as a multiple of the close
    reason: str


def unsure_extremes(choice: Choice, found: Sequence[Dissent]) -> list[UnsureExtreme]:
    primary, instrument = choice.primary, choice.evidence.instrument
    closes = {bar.date: bar.close for bar in primary.bars} if found else {}
    unsure = [
        UnsureExtreme(day, column, theirs / closes[day], f"Vendors disagree on the {column} of {day}")
        for day, column, _, _, theirs, _ in found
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
            unsure.append(UnsureExtreme(bar.date, column, times, f"The {column} of {bar.date} is not known"))
    return unsure


def dissents(choice: Choice) -> list[Dissent]:
    """Return the objections to the served bars, and to the values that were outvoted and left blank."""
    primary = choice.primary
    others = [one.screened for one in choice.ranked if one is not primary]
    return [*primary.outvoted, *dissents_from(primary.candidate, primary.bars, others)]


def warnings(found: Sequence[Dissent], primary: str) -> Iterator[str]:
    for column in COLUMNS:
        if own := [one for one in found if one.column == column]:
            worst = max(own, key=lambda one: max(one.served / one.theirs, one.theirs / one.served))
            blanks = " What most of them contradict is left blank." if any(o.outvoted for o in own) else ""
            yield (
                f"Vendors disagree on the {column} of {len({one.date for one in own})} day(s), most on "
                f"{worst.date} ({primary} {worst.served:.15g}, {worst.witness} {worst.theirs:.15g}). "
                f"The rows are {primary}'s, and the verdict covers only their closes.{blanks}"
            )
