"""The NAVs that a fund has published."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import NamedTuple

from ..exchanges import CHINA
from ..faults import Fault, distort
from ..listing import Listing
from ..rows import Row, rows_between

_PUBLISHED_AT = time(21)


class Nav(NamedTuple):
    row: Row
    cumulative: float  # what one original unit has become, plus the cash that it has been paid


def published_navs(
    listing: Listing | None,
    faults: Sequence[Fault],
    now: datetime,
    start: date = date.min,
    end: date = date.max,
) -> list[Nav]:
    """Return the NAVs that are public at `now`, newest first."""
    if listing is None:
        return []
    rows = rows_between(listing, start, min(end, CHINA.last_day_past(_PUBLISHED_AT, now)))
    pending = sorted(listing.events, key=lambda event: event.date, reverse=True)
    units, paid, navs = 1.0, 0.0, []
    for row in distort(rows, faults):
        while pending and pending[-1].date <= row.bar.date:
            event = pending.pop()
            paid += units * event.cash
            units *= event.split
        navs.append(Nav(row, round(row.bar.close * units + paid, 4)))
    return navs[::-1]
