"""Builds a day's rows of every stock, marks the closes at a limit, and measures the market's breadth."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import date
from math import isnan
from statistics import median
from typing import Any

from ..contracts.datasets import Table
from ..contracts.instrument import Instrument
from ..contracts.market import StockDay
from .calendar import Calendar
from .membership import is_a_share
from .table_rows import Record, number

BANDS = (
    *(f"down {band}" for band in ("9 or more", "5 to 9", "2 to 5", "0 to 2")),
    "flat",
    *(f"up {band}" for band in ("0 to 2", "2 to 5", "5 to 9", "9 or more")),
)
_EDGES = (2, 5, 9)
_EXTREMES = 5
_MOST_UNKNOWN = 0.01
# The exchanges put N before a name on its first day, and C on the next four.
_NEW_LISTING = re.compile(r"[NC] ?[\u4e00-\u9fff]")


def is_representative(read: int, unknown: int) -> bool:
    """Tell whether so few stocks are unknown that the others can speak for the market."""
    return read > 0 and unknown <= _MOST_UNKNOWN * (read + unknown)


def record_of(stock: StockDay, day: date, calendar: Calendar) -> Record:
    """Return a row with the columns and units that `market_day` has from any source."""
    close, reference = stock.close, stock.previous_close
    record: Record = {
        "ts_code": stock.symbol,
        "name": stock.name,
        "trade_date": f"{day:%Y%m%d}",
        "open": stock.open,
        "high": stock.high,
        "low": stock.low,
        "close": close,
        "pre_close": reference,
        "change": round(close - reference, 4),
        "pct_chg": round(100 * (close / reference - 1), 4),
        "vol": stock.volume and round(stock.volume / 100, 2),
        "amount": stock.amount and round(stock.amount / 1000, 3),
    }
    is_new = bool(stock.name and _NEW_LISTING.match(stock.name))
    return record | {"limit": "none" if is_new else limit_of(record, day, stock.st, calendar)}


def limit_of(record: Record, day: date, st: bool | None, calendar: Calendar) -> str | None:
    """Return "up" or "down" for a close at its limit, "none" for a day without one, "unknown", or None."""
    from .limit_marks import day_marks  # a server starts without the rules
    from .price_limits import NARROWEST_LIMIT, day_bands, price_limit

    symbol = str(record.get("ts_code"))
    close, reference, high, low = (number(record.get(name)) for name in ("close", "pre_close", "high", "low"))
    if not (close and reference and high and low and is_a_share(symbol)):
        return "unknown"
    furthest = max(high - reference, reference - low)
    if furthest < NARROWEST_LIMIT * reference - 0.02:
        return None
    stock = Instrument(symbol=symbol, market="CN", type="stock", currency="CNY")
    if (widest := price_limit(stock, day)) and furthest > widest * reference + 0.011:  # limits are rounded
        return "none"
    up, down = day_marks(stock, day_bands(stock, day, st, None, calendar), reference, close, high, low)
    return "unknown" if isnan(up + down) else "up" if up else "down" if down else None


def breadth(table: Table, records: Sequence[Record]) -> dict[str, Any]:
    moves = [(move, one) for one in records if (move := number(one.get(table.change_column))) is not None]
    if not moves:
        return {}
    moves.sort(key=lambda pair: pair[0])
    changes = [move for move, _ in moves]

    def named(some: list[tuple[float, Record]]) -> list[Record]:
        return [
            {
                table.code_column: one.get(table.code_column),
                **({"name": one["name"]} if one.get("name") else {}),
                table.change_column: move,
                **({"limit": "none"} if one.get("limit") == "none" else {}),
            }
            for move, one in some[:_EXTREMES]
        ]

    return {
        "breadth": {
            "advancers": sum(move > 0 for move in changes),
            "decliners": sum(move < 0 for move in changes),
            "unchanged": changes.count(0),
            "unknown": len(records) - len(changes),
            "median_pct_chg": round(median(changes), 4),
        },
        "stocks_by_pct_chg": dict(Counter(map(_band, changes))),
        "top_gainers": named([pair for pair in reversed(moves) if pair[0] > 0]),
        "top_losers": named([pair for pair in moves if pair[0] < 0]),
        **(_totals([one for _, one in moves]) if "limit" in records[0] else {}),
    }


def _totals(records: Sequence[Record]) -> dict[str, Any]:
    marks = Counter(one.get("limit") for one in records)
    amounts = [number(one.get("amount")) for one in records]
    exchanges = Counter(str(one.get("ts_code"))[-2:] for one in records)
    return {
        "limits": {
            "limit_up": marks["up"],
            "limit_down": marks["down"],
            "no_limit": marks["none"],
            "unknown": marks["unknown"],
        },
        "amount_billion_cny": None if None in amounts else round(sum(filter(None, amounts)) / 1e6, 2),
        "stocks": {exchange: exchanges[exchange] for exchange in ("SH", "SZ", "BJ") if exchanges[exchange]},
    }


def _band(move: float) -> str:
    steps = 1 + bisect_right(_EDGES, abs(move))
    return BANDS[BANDS.index("flat") + (steps if move > 0 else -steps if move else 0)]
