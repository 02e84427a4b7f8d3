"""Tells the currency of a Hong Kong counter, and which counters are not a security's main one."""

from typing import NamedTuple

from ..contracts.instrument import MARKETS, Instrument
from ..contracts.notices import Notice
from .cross_listed import LISTINGS
from .well_known import WELL_KNOWN

_YUAN = range(80000, 90000)  # HKEX keeps these codes for counters in yuan, and gives such counters no other
# Every code in these ranges was in US dollars in 2025 and 2026, and so were these four older ones.
_US_DOLLARS = (range(9000, 9600), range(9700, 9850), range(41500, 41600), (770, 2821, 4620, 4621))
# Rights and the temporary counters of a consolidation, and preference shares.
_SIDE_COUNTERS = (range(2900, 3000), range(8551, 8601), range(4600, 4700))
_IN_HK_DOLLARS = {one for one in (*LISTINGS, *(entry.symbol for entry in WELL_KNOWN)) if one.endswith(".HK")}


class Settled(NamedTuple):
    currency: str
    notice: Notice | None = None

    @property
    def is_assumed(self) -> bool:
        return self.notice is not None and self.notice.code == "assumed"


def has_counters(instrument: Instrument) -> bool:
    """Tell whether the market leaves the instrument's currency open."""
    return bool(MARKETS[instrument.market].counter_currencies) and instrument.type != "index"


def is_side_counter(symbol: str) -> bool:
    return any(_number(symbol) in codes for codes in _SIDE_COUNTERS)


def certain_currency(symbol: str) -> str | None:
    """Return the currency of a Hong Kong counter, where that is known without any list."""
    return "CNY" if _number(symbol) in _YUAN else "HKD" if symbol in _IN_HK_DOLLARS else None


def settle_currency(symbol: str, listed: str | None, stated: str | None) -> Settled:
    """Weigh what the exchange's list says, what a vendor's reply states, and last the range of the code."""
    if known := listed or certain_currency(symbol):
        if stated in (None, known):
            return Settled(known)
        text = (
            f"{symbol} trades in {known} by the exchange's rules and list, although a vendor says {stated}."
        )
        return Settled(known, Notice("witnesses", text))
    if stated:
        return Settled(stated)
    likely = "USD" if any(_number(symbol) in codes for codes in _US_DOLLARS) else "HKD"
    text = (
        f"The currency of {symbol} is only assumed to be {likely}: no vendor stated it, and no list in hand "
        "has it. A search with market HK loads the exchange's list."
    )
    return Settled(likely, Notice("assumed", text))


def _number(symbol: str) -> int:
    code = symbol.removesuffix(".HK")
    return int(code) if code.isdecimal() else 0
