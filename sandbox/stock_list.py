"""The whole market's list of stocks: a few real names, and as many made-up stocks as were asked for."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import chain, cycle, islice
from random import Random
from typing import NamedTuple

FIRST_DAY = date(2010, 1, 1)
USUAL_SIZE = 1000  # at least 800 of these are listed on any day, which fills CSI 300 and CSI 500
MAX_SIZE = 5600

# These stocks come first, so that even a market of ten has each kind of trouble. Their scripts are in
# `histories.py`.
COLLAPSES = "605000.SH"
JUMPS_TO_LIMIT = "003000.SZ"
JUMPS_AND_HALTS = "301000.SZ"
TURNS_ST = "605001.SH"
HALTS_FOR_LONG = "003001.SZ"
_LISTED_ON = {"688000.SH": date(2023, 7, 12), "605002.SH": date(2024, 9, 19)}
_DELISTED_ON = {COLLAPSES: date(2024, 5, 17), "003002.SZ": date(2023, 11, 15)}

_CODES = {
    "shanghai": (range(605000, 606000), range(603040, 604000)),
    "shenzhen": (range(3000, 4000), range(1200, 2000), range(2800, 3000)),
    "chinext": (range(301000, 301999), range(300800, 301000)),
    "star": (range(688000, 688900),),
}
_MIX = ("shanghai", "shenzhen", "chinext", "shanghai", "shenzhen", "star", "shanghai", "shenzhen", "chinext")
_BOARDS = (*_MIX, "shanghai", *_MIX, "shenzhen")
_STAR_OPENED = date(2019, 7, 22)
_LAST_CHANGE = date(2028, 12, 1)  # fixed, so that the list does not depend on how far the calendar runs


class Stock(NamedTuple):
    symbol: str
    name: str
    listed: date
    delisted: date | None

    def is_listed_on(self, day: date) -> bool:
        """Tell whether the day lies from the listing to the delisting, both included."""
        return self.listed <= day <= (self.delisted or date.max)


def made_up_name(symbol: str) -> str:
    return f"Made-up {symbol.rpartition('.')[0]}"


def made_up_stocks(size: int, sessions: Sequence[date], seed: int) -> Iterator[Stock]:
    """Yield `size` stocks. A larger market begins with the stocks of a smaller one."""
    draw = Random(f"{seed}:stocks").random
    codes = {board: chain(*ranges) for board, ranges in _CODES.items()}

    def some_day(first: date) -> date:
        return first + timedelta(days=int((_LAST_CHANGE - first).days * draw()))

    def session_from(day: date | None) -> date | None:
        at = bisect_left(sessions, day or date.max)
        return sessions[at] if at < len(sessions) else None

    for place, board in enumerate(islice(cycle(_BOARDS), size)):
        symbol = f"{next(codes[board]):06d}.{'SH' if board in ('shanghai', 'star') else 'SZ'}"
        first, last = FIRST_DAY, None
        if board == "star":
            first = some_day(_STAR_OPENED)
        elif place % 13 == 12:
            first = some_day(FIRST_DAY)
        elif place % 23 == 22:
            last = some_day(date(2012, 1, 1))
        if listed := session_from(_LISTED_ON.get(symbol, first)):
            yield Stock(symbol, made_up_name(symbol), listed, session_from(_DELISTED_ON.get(symbol, last)))
