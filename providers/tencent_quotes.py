"""Reads one line of Tencent's latest quotes."""

import re
from datetime import datetime

from ..contracts.instrument import Instrument, market_zone
from ..contracts.outcomes import invalid
from ..contracts.quotes import Mark, Tick
from .quoting import checked_volume, figure

_STAMPS = {"CN": "%Y%m%d%H%M%S", "HK": "%Y/%m/%d %H:%M:%S", "US": "%Y-%m-%d %H:%M:%S"}
_MARKS: dict[str, Mark] = {"S": "suspended", "D": "delisted", "U": "not_listed"}
# An index's amount cannot bear out the unit of its volume, and the unit differs between indices.
_INDICES_IN_LOTS = ("000001.SH", "000300.SH", "399006.SZ")


def currency_in(cells: list[str]) -> str | None:
    """Return the currency that a quote names. Its cell differs by market."""
    return next((cell for cell in cells[3:] if cell in ("CNY", "HKD", "USD")), None)


def code_in(body: bytes) -> str | None:
    """Return the code that a reply for one symbol names, which for a US ticker ends in its exchange."""
    cells = body.decode("gb18030", "replace").split("~")
    return cells[2] if len(cells) > 2 else None


def shares_per_lot(instrument: Instrument) -> int:
    """Return the number of shares in one unit of a stock's or ETF's volume."""
    star_market = instrument.exchange == "SH" and instrument.code.startswith("68")
    return 100 if instrument.market == "CN" and not star_market else 1


def read_tick(line: str, instrument: Instrument) -> Tick:
    cells, market = line.split("~"), instrument.market
    venue = r"\.[A-Z]{1,2}" if market == "US" else ""
    if not re.fullmatch(re.escape(instrument.code) + venue, cells[2]):
        raise invalid(f"answered for {cells[2]}, not {instrument.code}")
    time = datetime.strptime(cells[30], _STAMPS[market]).replace(tzinfo=market_zone(market))
    last, previous, open_, volume, high, low = (figure(cells[index]) for index in (3, 4, 5, 6, 33, 34))
    name, index = cells[1], instrument.type == "index"
    currency = currency_in(cells)
    mark = _MARKS.get(cells[40]) if len(cells) > 40 else None
    # Such a line still shows a last price and today's date.
    if mark or not (last and open_ and (volume or index)):
        previous = None if mark == "not_listed" else previous
        return Tick(time, previous_close=previous, name=name, currency=currency, mark=mark)
    amount = figure(cells[35].split("/")[2] if market == "CN" else "" if index else cells[37])
    if index:
        shares = round(volume * 100) if volume and instrument.symbol in _INDICES_IN_LOTS else None
    else:
        shares = checked_volume(volume and volume * shares_per_lot(instrument), amount, last)
    return Tick(time, last, previous, open_, high, low, shares, amount, name, currency)
