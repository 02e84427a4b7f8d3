"""CNINFO: the names of mainland stocks. Delisted ones are included, but not marked."""

import anyio
from pydantic import Field

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.search import Entry
from .base import Provider
from .listing import Lister
from .parsing import ListOf, Shape, parse

# The list names no exchange. The first match wins.
_EXCHANGES = (("BJ", ("92", "4", "8")), ("SH", ("6", "9")), ("SZ", ("0", "2", "3")))


class _Stock(Shape):
    code: str
    name: str = Field(alias="zwjc")
    initials: str | None = Field(None, alias="pinyin")


class _List(Shape):
    stocks: ListOf[_Stock] = Field(alias="stockList")


class Cninfo(Provider, Lister):
    name = upstream = "cninfo"
    pace = Pace("www.cninfo.com.cn")
    lists = ("stock",)

    async def entries(self, call: Call) -> list[Entry]:
        body = await self.fetch("http://www.cninfo.com.cn/new/data/szse_stock.json", call)
        return await anyio.to_thread.run_sync(_entries, body)


def _entries(body: bytes) -> list[Entry]:
    return [
        Entry(f"{stock.code}.{exchange}", "stock", stock.name, initials=stock.initials or "")
        for stock in parse(_List, body).stocks
        if (exchange := next((name for name, heads in _EXCHANGES if stock.code.startswith(heads)), None))
    ]
