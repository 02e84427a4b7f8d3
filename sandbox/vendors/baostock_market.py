"""The records of BaoStock's replies on bars and on the whole market: a day, its events, and lists."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from functools import cache
from math import prod
from operator import attrgetter

from ..cells import day_text, price_text
from ..faults import Fault, faults_for, has, truncated
from ..indices import Index, monday_of
from ..listing import CHINA, Listing
from ..market import INDICES, Market
from ..rows import Row, distort, percent_change, rows_between
from . import datasets
from .baostock_frames import baostock_code

Records = Sequence[Sequence[str]]

BARS_LOADED_AT = time(17, 30)
_FACTORS_LOADED_AT = time(18)
FACTOR_FIELDS = "code,dividOperateDate,foreAdjustFactor,backAdjustFactor,adjustFactor"
MEMBER_FIELDS = "updateDate, code, code_name"


_Column = Callable[[Listing, Sequence[Row]], Iterable[str]]
_price = price_text(4)


def _prices(name: str) -> _Column:
    price_of = attrgetter(f"bar.{name}")
    return lambda _, rows: map(_price, map(price_of, rows))


def _ratios(name: str) -> _Column:
    text = cache(lambda day: f"{datasets.ratios(day)[name]:.6f}")
    return lambda _, rows: [text(row.bar.date) for row in rows]


def _decimals(values: Iterable[float | None], places: int) -> list[str]:
    spec = f"%.{places}f"
    return ["" if value is None else spec % value for value in values]


def _st_marks(listing: Listing, rows: Sequence[Row]) -> list[str]:
    if listing.st:
        return ["1" if listing.is_st_on(row.bar.date) else "0" for row in rows]
    return ["" if listing.kind == "index" else "0"] * len(rows)


# Cells are made a column at a time, which is fast. These are in the order of a whole-market day.
BAR_FIELDS: dict[str, _Column] = {
    "date": lambda _, rows: [day_text(row.bar.date) for row in rows],
    "code": lambda listing, rows: [baostock_code(listing.symbol)] * len(rows),
    **{name: _prices(name) for name in ("open", "high", "low", "close")},
    "preclose": lambda _, rows: [_price(row.reference or row.bar.open) for row in rows],
    "volume": lambda _, rows: _decimals([row.bar.volume for row in rows], 0),
    "amount": lambda _, rows: _decimals([row.bar.amount for row in rows], 4),
    "adjustflag": lambda _, rows: ["3"] * len(rows),
    "turn": lambda _, rows: _decimals([row.bar.volume / 1e7 if row.bar.volume else None for row in rows], 6),
    "tradestatus": lambda _, rows: ["0" if row.suspended else "1" for row in rows],
    "pctChg": lambda _, rows: _decimals(map(percent_change, rows), 6),
    "peTTM": _ratios("pe_ttm"),
    "pbMRQ": _ratios("pb"),
    "psTTM": _ratios("ps_ttm"),
    "pcfNcfTTM": lambda _, rows: [""] * len(rows),
    "isST": _st_marks,
}
_BLANK_IF_SUSPENDED = ("volume", "amount", "turn", "pctChg")  # as recorded for a whole-market day


def bar_records(listing: Listing, rows: Sequence[Row], names: Iterable[str]) -> Records:
    return list(zip(*(BAR_FIELDS[name](listing, rows) for name in names), strict=True))


def day_records(market: Market, day: date, now: datetime, faults: Sequence[Fault]) -> Records:
    if day > CHINA.last_day_past(BARS_LOADED_AT, now):
        return []
    records = [
        [
            "" if row.suspended and name in _BLANK_IF_SUSPENDED else cell
            for name, cell in zip(BAR_FIELDS, bar_records(listing, [row], BAR_FIELDS)[0], strict=True)
        ]
        for listing, row in _rows_of_day(market, day, faults)
    ]
    return truncated(records, faults)


def factor_records(market: Market, day: date, now: datetime, faults: Sequence[Fault]) -> Records:
    """List the stocks that go ex on the day, and those that list on it, with a factor of 1."""
    loaded, records = CHINA.last_day_past(_FACTORS_LOADED_AT, now), []
    for listing, row in _rows_of_day(market, day, faults) if day <= loaded else ():
        if row.events or listing.listed == day:
            days = {event.date for event in listing.events if event.date <= loaded}
            steps = {ex_date: _step(listing, ex_date) for ex_date in days}
            back = prod(step for ex_date, step in steps.items() if ex_date <= day)
            factors = (back / prod(steps.values()), back, back)
            records.append([baostock_code(listing.symbol), str(day), *(f"{one:.6f}" for one in factors)])
    return truncated(records, faults)


def member_records(market: Market, index: Index, day: date, faults: Sequence[Fault]) -> Records:
    monday, stocks = monday_of(day), market.stocks
    if any(fault.kind == "gap" and monday in fault.days for fault in faults):
        return []
    if has(faults, "wrong_instrument"):
        index = "csi500" if index == "csi300" else "csi300"
    return truncated(
        [
            [str(monday), baostock_code(symbol), stocks[symbol].name]
            for symbol in market.members(index, day)
            if not has(faults_for(symbol, faults), "empty")
        ],
        faults,
    )


def name_records(market: Market, today: date, faults: Sequence[Fault]) -> Records:
    records = []
    for symbol, name, listed, delisted in market.stocks.values():
        if listed <= today and not has(faults_for(symbol, faults), "empty"):
            out = str(delisted) if delisted and delisted <= today else ""
            records.append([baostock_code(symbol), name, str(listed), out, "1", "0" if out else "1"])
    if not has(faults_for(None, faults), "empty"):
        records += [[baostock_code(symbol), name, "2010-01-04", "", "2", "1"] for symbol, name in INDICES]
    return truncated(records, faults)


def _rows_of_day(market: Market, day: date, faults: Sequence[Fault]) -> Iterator[tuple[Listing, Row]]:
    if has(faults, "wrong_instrument"):  # a reply does not name its day, so the mistake is another day's rows
        day = market.sessions["CN"][max(0, bisect_left(market.sessions["CN"], day) - 1)]
    row_faults = [fault for fault in faults if fault.kind != "truncated"]
    for symbol, stock in market.stocks.items():
        if stock.is_listed_on(day) and (listing := market.listing(symbol)):
            for row in distort(rows_between(listing, day, day, fillers=True), faults_for(symbol, row_faults)):
                yield listing, row


def _step(listing: Listing, ex_date: date) -> float:
    rows = rows_between(listing, ex_date, ex_date, fillers=True)
    return prod(row.previous_close / row.reference for row in rows if row.previous_close and row.reference)
