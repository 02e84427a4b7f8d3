"""The NAVs that a fund has published, for the stand-ins that serve them newest first."""

from collections.abc import Sequence
from datetime import date, datetime, time

from ..exchanges import CHINA
from ..faults import Fault, distort
from ..listing import Listing
from ..rows import Row, rows_between

_PUBLISHED_AT = time(21)


def published_navs(
    listing: Listing | None,
    faults: Sequence[Fault],
    now: datetime,
    start: date = date.min,
    end: date = date.max,
) -> list[Row]:
    if listing is None:
        return []
    return distort(rows_between(listing, start, min(end, CHINA.last_day_past(_PUBLISHED_AT, now))), faults)[
        ::-1
    ]


def cumulative_nav(listing: Listing, row: Row) -> float:
    """What one original unit has become, plus the cash that it has been paid."""
    units, paid = 1.0, 0.0
    for event in sorted(listing.events, key=lambda event: event.date):
        if event.date <= row.bar.date:
            paid += event.cash * units
            units *= event.split
    return round(row.bar.close * units + paid, 4)
