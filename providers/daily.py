"""Helpers that several vendors' daily prices and calendars share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.series import CalendarSpan, Series

FIRST_DAY = date(1970, 1, 1)  # nothing earlier is asked for, which bounds the pages of a long range


def windows(query: Query, span: timedelta) -> Iterator[tuple[date, date]]:
    """Yield the query's range in pieces, each with both ends inclusive and at most `span` apart."""
    start = max(query.start, FIRST_DAY)
    while start <= query.end:
        yield start, min(query.end, start + span)
        start += span + timedelta(days=1)


def no_rows() -> VendorFailure:
    return VendorFailure(Outcome.EMPTY, "has no rows for this code and range")


def with_references(series: Series, previous_closes: Mapping[date, float | None]) -> Series:
    """Add what each bar's "previous close" shows. On the mainland, it is the exchange's reference price.

    Rows of suspended days are left out, because their reference prices can be junk.
    """
    if not series.bars:
        return series
    references = {day: price for day, price in previous_closes.items() if price and price > 0}
    ratios = {
        bar.date: reference and before.close / reference
        for before, bar in pairwise(series.bars)
        if (reference := references.get(bar.date)) != before.close
    }
    first = series.bars[0].date
    return replace(
        series, reference_ratios=ratios, referenced_from=first, first_reference=references.get(first)
    )


def calendar_span(days: Sequence[tuple[date, bool]]) -> CalendarSpan:
    """Build a span from every calendar day and whether it trades, oldest first."""
    if not days:
        raise VendorFailure(Outcome.EMPTY, "has no calendar for these days")
    if any((later - earlier).days != 1 for (earlier, _), (later, _) in pairwise(days)):
        raise invalid("the calendar skips or repeats days")
    return CalendarSpan(days[0][0], days[-1][0], tuple(day for day, trades in days if trades))
