"""Reads the periods of a comparison: spans that end on its last day, and calendar years."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from .arguments import listed_words
from .dates import EARLIEST, LATEST, is_span, span_start
from .errors import quoted

MAX_PERIODS = 50
YEARS = "years"
_YEARS_WITHOUT_START = 5  # whole ones, before the year of the end
_NAMES_OF_YEARS = (YEARS, "year", "yearly", "annual", "calendar", "calendar_years", "年度")
_YEAR = re.compile(r"(\d{4})年?", re.ASCII)


class Period(NamedTuple):
    name: str
    start: date
    end: date  # a calendar year's is cut to the comparison's last day

    @property
    def is_part_year(self) -> bool:
        return self.name.isdecimal() and self.end < date(self.start.year, 12, 31)


def period_names(given: object) -> list[str]:
    """Read the argument `periods`, or raise ValueError."""
    return list(dict.fromkeys(map(_name, listed_words(given))))


def _name(word: str) -> str:
    if (name := word.lower()) in _NAMES_OF_YEARS:
        return YEARS
    if (year := _YEAR.fullmatch(name)) and EARLIEST.year < int(year[1]) < LATEST.year:
        return year[1]
    if not is_span(name):
        raise ValueError(
            f"{quoted(word)} is not a period. Give spans such as 1m, ytd or 3y, a year such as 2024, "
            "or years for each calendar year."
        )
    return name


def periods_up_to(last: date, names: Sequence[str], start: date | None) -> list[Period]:
    """Return the days of each period, or raise ValueError. `years` begins with the year of `start`."""

    def year(number: int) -> Period:
        if number > last.year:
            raise ValueError(
                f"{number} begins after the last day, {last}. Leave it out, or give a later end."
            )
        return Period(str(number), date(number, 1, 1), min(date(number, 12, 31), last))

    def expanded(name: str) -> Iterator[Period]:
        if name == YEARS:
            yield from map(
                year, range(start.year if start else last.year - _YEARS_WITHOUT_START, last.year + 1)
            )
        else:
            yield year(int(name)) if name.isdecimal() else Period(name, span_start(name, last), last)

    periods = list(dict.fromkeys(period for name in names for period in expanded(name)))
    if len(periods) > MAX_PERIODS:
        raise ValueError(
            f"these make {len(periods)}, and {MAX_PERIODS} is the most. Give fewer, or a later start."
        )
    return periods
