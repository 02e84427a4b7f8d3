"""The made-up members of CSI 300, CSI 500 and SSE 50: the largest stocks, by a size that drifts."""

import math
import zlib
from collections.abc import Collection, Iterable
from datetime import date, timedelta
from typing import Literal

from .stock_list import COLLAPSES, FIRST_DAY, JUMPS_AND_HALTS, JUMPS_TO_LIMIT, Stock

Index = Literal["csi300", "csi500", "sse50"]

_RANKS: dict[Index, slice] = {"csi300": slice(300), "csi500": slice(300, 800), "sse50": slice(50)}
_SEASONING = timedelta(days=90)
_DRIFT = 0.12  # replaces about 15 of CSI 300's members at a review


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def members(
    index: Index, day: date, stocks: Iterable[Stock], largest: Collection[str], seed: int
) -> list[str]:
    """Return the list of the last Monday, in order. It is short if the market is too small to fill it."""
    monday = monday_of(day)
    review = _last_review(monday)
    seasoned = max(review - _SEASONING, FIRST_DAY + timedelta(days=7))
    always = {*largest, COLLAPSES, JUMPS_TO_LIMIT, JUMPS_AND_HALTS}
    eligible = [
        stock.symbol
        for stock in stocks
        if stock.listed <= min(seasoned, monday) and monday < (stock.delisted or date.max)
        if index != "sse50" or stock.symbol.endswith(".SH")
    ]
    eligible.sort(key=lambda symbol: (symbol not in always, -_size(symbol, review, seed)))
    return sorted(eligible[_RANKS[index]], key=lambda symbol: (symbol[7:], symbol))


def _last_review(monday: date) -> date:
    """A review takes effect on the Monday after the second Friday of June and of December."""
    months = ((monday.year, 12), (monday.year, 6), (monday.year - 1, 12))
    reviews = (monday_of(date(year, month, 17)) for year, month in months)
    return next(review for review in reviews if review <= monday)


def _size(symbol: str, review: date, seed: int) -> float:
    usual, phase = divmod(zlib.crc32(f"{seed}:{symbol}".encode()) * 2654435761 % 2**32, 2**16)
    return usual / 2**16 + _DRIFT * math.sin(review.toordinal() / 400 + phase)
