"""What a vendor of latest quotes knows of a listing at one moment."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ..exchanges import exchange_of
from ..faults import Fault, distort
from ..listing import Bar, Listing
from ..rows import latest_row


class Quoted(NamedTuple):
    bar: Bar  # without trades, all but the close is 0
    previous_close: float
    time: datetime
    mark: str = ""  # S if suspended, D if delisted


def symbol_of(key: str) -> str:
    return f"{key[2:]}.{key[:2].upper()}"


def quoted(listing: Listing | None, now: datetime, faults: Sequence[Fault]) -> Quoted | None:
    latest = latest_row(listing, now) if listing else None
    if not listing or not latest or not (rows := distort([latest], faults)):
        return None
    exchange, row = exchange_of(listing.symbol), rows[0]
    local, opened = now.astimezone(exchange.zone), exchange.last_day_past(exchange.opens, now)
    suspended = any(row.bar.date < day <= opened for day in listing.suspended)
    if mark := "D" if listing.is_delisted_by(local.date()) else "S" if suspended else "":
        return Quoted(Bar(local.date(), 0, 0, 0, row.bar.close, 0, 0), row.bar.close, local, mark)
    closed = datetime.combine(row.bar.date, exchange.closes, exchange.zone)
    return Quoted(row.bar, row.reference or 0, min(closed, local))
