"""Huatai-PineBridge: the NAVs of its own funds."""

from typing import Any

from ..contracts.capability import Pace
from ..contracts.outcomes import invalid
from ..contracts.request import Query
from ..contracts.series import Bars
from .fund_company import FundCompany, NavPage
from .navs import PositiveColumn
from .parsing import MAY_LACK, DayColumn, ListOf, OptionalNumberColumn, Shape, decoded, parse, parse_records

_HOST = "www.huatai-pb.com"
_SITE = "9496d23c648f4a72a79150c3f2ac669b"  # public: the site's own script sends it
_PAGE_ROWS = 5000


class _Rows(Shape):
    fundcode: ListOf[str]
    date: DayColumn
    netvalue: PositiveColumn
    totalnetvalue: OptionalNumberColumn = MAY_LACK


class _Table(Shape):
    currentPage: int
    totalPage: int
    totalCount: int | None = None
    dataList: ListOf[Any]


class Huatai(FundCompany):
    name = upstream = "huatai"
    priority = 20
    pace = Pace(_HOST)

    async def page(self, query: Query, number: int) -> NavPage:
        code = query.instrument.code
        reply = await self.toolkit.http.get(
            self.address(f"https://{_HOST}/common-web/chart/fundnettable/getFundNetTableJson"),
            {
                "fundcode": code,
                "from": str(query.start),
                "to": str(query.end),
                "pages": f"{number}-{_PAGE_ROWS}",
                "siteId": _SITE,
            },
            {"Referer": f"https://{_HOST}/products/zhishu/{code}/index.html"},
        )
        table = parse(_Table, decoded(reply.ok()))
        if table.totalPage <= 1 and table.totalCount not in (None, len(table.dataList)):
            raise invalid(f"counts {table.totalCount} rows and gave {len(table.dataList)}")
        rows = parse_records(_Rows, table.dataList)
        bars = Bars.of_columns(rows.date, close=rows.netvalue, cumulative_nav=rows.totalnetvalue)
        return NavPage(table.currentPage, table.totalPage, bars, set(rows.fundcode))
