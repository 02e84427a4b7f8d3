"""HKEX's list of securities: English short names, kinds and trading currencies, and the Chinese names.

The English workbook was checked against two recordings. The Chinese one rests on others' descriptions, so
the list is served without it when it cannot be read.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import anyio

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.instrument import InstrumentType
from ..contracts.outcomes import VendorFailure, invalid
from ..contracts.search import Entry
from .base import Provider
from .listing import Lister
from .workbooks import first_sheet

_HOST = "www.hkex.com.hk"
_FOLDER = "services/trading/securities/securitieslists"
_ENGLISH = ("Stock Code", "Name of Securities", "Category", "Sub-Category", "ISIN", "Trading Currency")
_CHINESE = ("股份代號", "股份名稱")
# The other categories are warrants, bull and bear contracts, and bonds.
_TYPES: dict[str, InstrumentType] = {
    "Equity": "stock",
    "Real Estate Investment Trusts": "stock",
    "Exchange Traded Products": "etf",
}
_CURRENCIES = {"HKD": "HKD", "USD": "USD", "RMB": "CNY", "CNY": "CNY"}
_NOT_LISTED_HERE = "Trading Only Securities"  # a few US stocks, which hardly trade


class Hkex(Provider, Lister):
    name = upstream = "hkex"
    pace = Pace(_HOST, min_interval=1.0, burst=2, concurrency=2)
    lists = ("stock", "etf")
    lists_market = "HK"

    async def entries(self, call: Call) -> list[Entry]:
        english = await self.fetch(f"https://{_HOST}/eng/{_FOLDER}/ListOfSecurities.xlsx", call)
        entries, chinese = await anyio.to_thread.run_sync(_securities, english), dict[str, str]()
        with suppress(VendorFailure), anyio.move_on_after(call.seconds_left * 0.7):
            body = await self.fetch(f"https://{_HOST}/chi/{_FOLDER}/ListOfSecurities_c.xlsx", call)
            chinese = await anyio.to_thread.run_sync(_chinese_names, body)
        return [_with_name(entry, chinese.get(entry.symbol)) for entry in entries]


def _with_name(entry: Entry, chinese: str | None) -> Entry:
    return entry._replace(name=chinese, aliases=(entry.name,)) if chinese else entry


def _securities(body: bytes) -> list[Entry]:
    kept = [row for row in _records(body, _ENGLISH) if row[2] in _TYPES]
    in_hk_dollars = {isin for *_, isin, currency in kept if isin and currency == "HKD"}
    return [
        Entry(
            symbol,
            _TYPES[category],
            name,
            delisted=False,
            currency=_CURRENCIES.get(currency),
            secondary=(currency != "HKD" and isin in in_hk_dollars) or kind == _NOT_LISTED_HERE,
        )
        for symbol, name, category, kind, isin, currency in kept
    ]


def _chinese_names(body: bytes) -> dict[str, str]:
    return {row[0]: row[1] for row in _records(body, _CHINESE)}


def _records(body: bytes, columns: Sequence[str]) -> Iterator[list[str]]:
    """Yield these columns of each security, with its symbol for the first. Columns move between years."""
    rows = iter(first_sheet(body))
    titles = ([str(cell).strip() for cell in row] for row in rows)
    header = next((row for row in titles if columns[0] in row), [])
    if missing := [name for name in columns if name not in header]:
        raise invalid(f"the list has no column {missing[0]!r}")
    places = [header.index(name) for name in columns]
    for row in rows:
        code, *cells = (str(row[place]).strip() for place in places)
        if re.fullmatch(r"[0-9]{5}", code):
            yield [f"{code}.HK", *cells]
