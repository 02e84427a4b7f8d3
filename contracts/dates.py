"""Reads dates as people type them."""

import re
import unicodedata
from calendar import monthrange
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from .errors import quoted

EARLIEST = date(1900, 1, 1)
LATEST = date(2200, 12, 31)

_MIDNIGHT = r"(?:[T ]00:00(?::00(?:\.0+)?)?)?"
_YEAR_FIRST = re.compile(
    rf"(\d{{4}})\s*[-/.年 ]\s*(\d\d?)\s*[-/.月 ]\s*(\d\d?)\s*[日号]?{_MIDNIGHT}", re.ASCII
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)", re.ASCII)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?", re.ASCII)
_PERIOD = re.compile(r"(\d{4})\s*(?:年|[-/.年]\s*(\d\d?)\s*月?|[- ]?q([1-4]))?", re.ASCII)
_SPAN = re.compile(r"-?(\d{1,5})\s*(\D+)", re.ASCII)

_DAY = timedelta(days=1)
_DAYS_AGO = {"today": 0, "now": 0, "今天": 0, "今日": 0, "yesterday": 1, "昨天": 1}
_MONTHS_TO_DATE = {"ytd": 12, "今年": 12, "今年以来": 12, "qtd": 3, "mtd": 1}
# Each unit's spellings, and its length in months and in days.
_UNITS = {
    name: length
    for names, length in (
        ("d day days 天 日", (0, 1)),
        ("w wk week weeks 周", (0, 7)),
        ("m mo month months 月 个月", (1, 0)),
        ("y yr yrs year years 年", (12, 0)),
    )
    for name in names.split()
}
_OTHER_FORMS = {
    "start": " A year or month such as 2024-09, today, ytd, or a span such as 6m or 3y will also do.",
    "end": " A year or month such as 2024-09, or today, will also do.",
}


class NotADate(ValueError):
    """The text has the form of no date, as opposed to naming a day that does not exist."""


class RelativeDay(NamedTuple):
    """A day that only a clock can settle, such as `today`, or the first day of `6m`."""

    text: str
    counts_from: Literal["today", "end"]

    def on(self, today: date, end: date | None = None) -> date:
        """Return the day. A span counts back from `end`, unless that is still to come."""
        if self.counts_from == "today":
            return today - timedelta(days=_DAYS_AGO[self.text])
        return span_start(self.text, min(end or today, today))


def is_span(text: str) -> bool:
    """Tell whether `span_start` can read this, as it can `5d`, `2w`, `6m`, `3y` and `ytd`."""
    return is_to_date(text) or _length(text) is not None


def is_to_date(span: str) -> bool:
    """Tell whether the span begins with a year, quarter or month of the calendar, as `ytd` does."""
    return _folded(span) in _MONTHS_TO_DATE


def is_relative(text: str) -> bool:
    return _folded(text) in _DAYS_AGO or is_span(text)


def span_start(span: str, end: date) -> date:
    """Return the first day of a span that ends on `end`, or raise ValueError.

    That is the day after the same day so much earlier, so a return over the span starts from the close on or
    before that same day. From a month's last day, months count back to a month's last day.

    >>> span_start("1y", date(2024, 9, 20)), span_start("1m", date(2024, 4, 30))
    (datetime.date(2023, 9, 21), datetime.date(2024, 4, 1))
    """
    if months := _MONTHS_TO_DATE.get(_folded(span)):
        return date(end.year, end.month - (end.month - 1) % months, 1)
    if (length := _length(span)) is None:
        raise ValueError(f"{quoted(span)} is not a span. Write one such as 2w, 6m, 3y or ytd.")
    months, days = length
    year, month = divmod(end.year * 12 + end.month - 1 - months, 12)
    if year >= EARLIEST.year:
        last = _month_end(year, month + 1)
        is_month_end = end == _month_end(end.year, end.month)
        same_day = last if is_month_end else last.replace(day=min(end.day, last.day))
        if (start := same_day - timedelta(days=days) + _DAY) >= EARLIEST:
            return start
    raise ValueError(f"{quoted(span)} reaches back before {EARLIEST.year}. Give a shorter span.")


def parse_day_of(name: str, given: object) -> date | RelativeDay:
    """Read the date argument of this name, or raise ValueError.

    Any may be `today`. A `start` or `end` may be a year, quarter or month, and a `start` a span.
    """
    if isinstance(given, date) or (isinstance(given, str) and _YEAR_FIRST.fullmatch(given)):
        return parse_date(given)
    text = _folded(given) if isinstance(given, str | int) else ""
    if text in _DAYS_AGO:
        return RelativeDay(text, "today")
    if name in _OTHER_FORMS and (period := _PERIOD.fullmatch(text)):
        year, first, last = int(period[1]), int(period[2] or 1), int(period[2] or 12)
        if period[3]:
            first, last = 3 * int(period[3]) - 2, 3 * int(period[3])
        if not (1 <= first <= 12 and EARLIEST.year <= year <= LATEST.year):
            raise ValueError(f"{quoted(given)} is not a real year or month. Write one such as 2024-09.")
        return date(year, first, 1) if name == "start" else _month_end(year, last)
    if text and is_span(text):
        if name != "start":
            raise ValueError(f"{quoted(given)} is a span, which only start can be. Give a day, or today.")
        return RelativeDay(text, "end")
    try:
        return parse_date(given)
    except NotADate as error:
        raise ValueError(f"{error}{_OTHER_FORMS.get(name, '')}") from None


def _folded(given: object) -> str:
    return unicodedata.normalize("NFKC", str(given)).strip().lower()


def _length(span: str) -> tuple[int, int] | None:
    """Return a span's months and days."""
    match = _SPAN.fullmatch(_folded(span).removeprefix("近"))
    if not (match and (count := int(match[1])) and (unit := _UNITS.get(match[2]))):
        return None
    return count * unit[0], count * unit[1]


def _month_end(year: int, month: int) -> date:
    return date(year, month, monthrange(year, month)[1])


def parse_date(given: object) -> date:
    """Return the one calendar day that is given, or raise ValueError.

    People write the turn of some far year, such as 9999-12-31, for "no end". That becomes `LATEST`, to which
    days can still be added. Any other day so far off is a slip.
    """
    day = _read(given)
    if day > LATEST and (day.month, day.day) in ((12, 31), (1, 1)):
        return LATEST
    if not EARLIEST <= day <= LATEST:
        raise ValueError(f"{day} is outside the years {EARLIEST.year} to {LATEST.year}. Check the year.")
    return day


def _read(given: object) -> date:
    if type(given) is date:
        return given
    if isinstance(given, date):
        # Through its text, which also refuses pandas' "not a time".
        given = (given.date() if isinstance(given, datetime) else given).isoformat()
    text = unicodedata.normalize("NFKC", str(given)).strip()
    if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        try:
            return date(*map(int, match.groups()))
        except ValueError as error:
            raise ValueError(f"{quoted(given)} is not a real date: {error}.") from None
    if _YEAR_LAST.fullmatch(text):
        raise ValueError(
            f"{quoted(given)} is ambiguous: countries order day, month and year differently. "
            "Write the year first, as in 2024-03-04."
        )
    raise NotADate(f"{quoted(given)} is not a date. Write one day, without a time, as in 2024-09-30.")
