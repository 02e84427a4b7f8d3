"""China Southern: the NAVs of its own funds. It has no date filter, so every read starts from today."""

from typing import Any

from pydantic import Field

from ..contracts.capability import Pace
from ..contracts.outcomes import Outcome, VendorFailure
from ..contracts.request import Query
from ..contracts.series import Bars
from .fund_company import FundCompany, NavPage
from .navs import PositiveColumn
from .parsing import MAY_LACK, DayColumn, ListOf, OptionalNumberColumn, Shape, parse, parse_records

_HOST = "www.nffund.com"
_SUCCESS = "ETS-5BP00000"
_PAGE_ROWS = 100


class _Rows(Shape):
    fundCode: ListOf[str | None] = MAY_LACK
    fdate: DayColumn
    fundNav: PositiveColumn
    ljfundNav: OptionalNumberColumn = MAY_LACK


class _Table(Shape):
    pageNum: int
    pages: int
    rows: ListOf[Any] = Field(alias="list")


class _Data(Shape):
    jjjzList: _Table


class _Envelope(Shape):
    code: str
    data: object = None


class Southern(FundCompany):
    name = upstream = "southern"
    priority = 30
    pace = Pace(_HOST)

    async def page(self, query: Query, number: int) -> NavPage:
        reply = await self.toolkit.http.post_form(
            self.address(f"https://{_HOST}/nfwebApi/fund/newValueList"),
            {"fundCode": query.instrument.code, "curPage": str(number), "pageSize": str(_PAGE_ROWS)},
        )
        envelope = parse(_Envelope, reply.ok())
        if envelope.code != _SUCCESS:
            raise VendorFailure(Outcome.VENDOR_ERROR, f"error {envelope.code}")
        table = parse(_Data, envelope.data).jjjzList
        rows = parse_records(_Rows, table.rows)
        bars = Bars.of_columns(rows.fdate, close=rows.fundNav, cumulative_nav=rows.ljfundNav)
        return NavPage(table.pageNum, table.pages, bars, set(filter(None, rows.fundCode)))
