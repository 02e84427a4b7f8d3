"""Cuts a listing into the daily rows, quotes and NAVs that vendors build their replies from."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from functools import partial
from itertools import repeat
from operator import attrgetter
from typing import NamedTuple

from .faults import Fault
from .listing import CHINA, Bar, Event, Listing, exchange_of

_DATE, _CLOSE, _DAY_OF_ROW = map(attrgetter, ("date", "close", "bar.date"))
_NAVS_PUBLISHED_AT = time(21)


class Row(NamedTuple):
    bar: Bar
    previous_close: float | None  # None on the first day
    reference: float | None  # the previous close, restated for the day's events
    events: tuple[Event, ...] = ()
    suspended: bool = False


_new_row = partial(tuple.__new__, Row)  # three times as fast as `Row._make`


def rows_between(listing: Listing, start: date, end: date, *, fillers: bool = False) -> list[Row]:
    """Both ends are inclusive. With `fillers`, a suspended day is a flat bar without volume."""
    first = max(0, bisect_left(listing.bars, start, key=_DATE) - 1)  # one more, for its close
    bars = listing.bars[first : bisect_right(listing.bars, end, key=_DATE)]
    if not bars:
        return []
    # Most days only follow the close before them, so all are made that way, and the others mended after.
    closes = [None, *map(_CLOSE, bars)]
    rows: list[Row] = list(map(_new_row, zip(bars, closes, closes, repeat(()), repeat(False))))
    since, mended = bars[0].date, defaultdict[int, list[Event]](list)
    for day in sorted({day for day in listing.suspended if since < day <= end} if fillers else ()):
        at = bisect_left(rows, day, key=_DAY_OF_ROW)
        if at == len(rows) or rows[at].bar.date != day:
            rows.insert(at, Row(Bar(day, None, None, None, 0, 0, 0), None, None, suspended=True))
            mended[at], mended[at + 1] = [], []
    for event in sorted((event for event in listing.events[::-1] if since < event.date <= end), key=_DATE):
        mended[bisect_left(rows, event.date, key=_DAY_OF_ROW)].append(event)
    for at in sorted(place for place in mended if place < len(rows)):
        rows[at] = _following(listing, rows[at], rows[at - 1].bar.close, mended[at])
    return rows[bisect_left(rows, start, key=_DAY_OF_ROW) :]


def _following(listing: Listing, row: Row, previous: float, events: Sequence[Event]) -> Row:
    price = previous
    for event in events:
        price = event.reference_price(price)
    if events and listing.suffix != "OF":
        price = round(price + 1e-9, listing.decimals)  # exchanges round half a tick up
    bar = Bar(row.bar.date, price, price, price, price, 0, 0) if row.suspended else row.bar
    return Row(bar, previous, price, tuple(events), row.suspended)


def start_of_last(listing: Listing, count: int, end: date) -> date:
    """Return a day from which there are more than `count` bars up to `end`, so that the rest is not built."""
    first = bisect_right(listing.bars, end, key=_DATE) - count - 1
    return listing.bars[first].date if first > 0 else date.min


def live_rows(listing: Listing, start: date, end: date, now: datetime, *, fillers: bool = False) -> list[Row]:
    """Return the rows that exist at `now`. During trading hours the last is today's unfinished bar."""
    exchange = exchange_of(listing.symbol)
    rows = rows_between(
        listing, start, min(end, exchange.last_day_past(exchange.opens, now)), fillers=fillers
    )
    if rows and not rows[-1].suspended and rows[-1].bar.date > exchange.last_day_past(exchange.closes, now):
        rows[-1] = rows[-1]._replace(bar=_unfinished(rows[-1].bar, listing.decimals))
    return rows


def latest_row(listing: Listing, now: datetime) -> Row | None:
    exchange = exchange_of(listing.symbol)
    opened = bisect_right(listing.bars, exchange.last_day_past(exchange.opens, now), key=_DATE)
    if not opened:
        return None
    day = listing.bars[opened - 1].date
    return live_rows(listing, day, day, now)[0]


def percent_change(row: Row) -> float | None:
    return (row.bar.close / row.reference - 1) * 100 if row.reference else None


def _unfinished(bar: Bar, decimals: int) -> Bar:
    # The price is 1% off the final close, so that mistaking it for that cannot pass as rounding.
    # A close at the day's low may be at the limit, below which nothing trades.
    price = round(bar.close * (1.01 if bar.close == bar.low else 0.99), decimals)
    return bar._replace(
        high=bar.high and max(bar.high, price),
        low=bar.low and min(bar.low, price),
        close=price,
        volume=bar.volume and bar.volume // 200 * 100,
        amount=bar.amount and bar.amount // 2,
    )


def distort(rows: list[Row], faults: Iterable[Fault]) -> list[Row]:
    for fault in faults:
        if fault.kind == "empty":
            rows = []
        elif fault.kind == "truncated":
            rows = rows[max(0, len(rows) - fault.keep) :]
        elif fault.kind == "gap":
            rows = [row for row in rows if row.bar.date not in fault.days]
        elif fault.kind == "wrong_values":
            rows = [
                _scaled(row, fault.factor) if not fault.days or row.bar.date in fault.days else row
                for row in rows
            ]
    return rows


def _scaled(row: Row, factor: float) -> Row:
    bar = row.bar.repriced(lambda price: price * factor)
    return row._replace(bar=bar._replace(amount=bar.amount and bar.amount * factor))


class Quote(NamedTuple):
    """A quote is what a vendor knows of a listing at one moment."""

    bar: Bar  # without trades, all but the close is 0
    previous_close: float
    time: datetime
    mark: str = ""  # S if suspended, D if delisted


def quoted(listing: Listing | None, now: datetime, faults: Sequence[Fault]) -> Quote | None:
    latest = latest_row(listing, now) if listing else None
    if not listing or not latest or not (rows := distort([latest], faults)):
        return None
    exchange, row = exchange_of(listing.symbol), rows[0]
    local, opened = now.astimezone(exchange.zone), exchange.last_day_past(exchange.opens, now)
    suspended = any(row.bar.date < day <= opened for day in listing.suspended)
    if mark := "D" if listing.is_delisted_by(local.date()) else "S" if suspended else "":
        return Quote(Bar(local.date(), 0, 0, 0, row.bar.close, 0, 0), row.bar.close, local, mark)
    closed = datetime.combine(row.bar.date, exchange.closes, exchange.zone)
    return Quote(row.bar, row.reference or row.bar.open or 0, min(closed, local))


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
    rows = rows_between(listing, start, min(end, CHINA.last_day_past(_NAVS_PUBLISHED_AT, now)))
    pending = sorted(listing.events, key=_DATE, reverse=True)
    units, paid, navs = 1.0, 0.0, []
    for row in distort(rows, faults):
        while pending and pending[-1].date <= row.bar.date:
            event = pending.pop()
            paid += units * event.cash
            units *= event.split
        navs.append(Nav(row, round(row.bar.close * units + paid, 4)))
    return navs[::-1]
