"""China Southern: the NAVs of its own funds. It has no date filter, so every read starts from today."""

from pydantic import Field

from ..contracts.capability import Pace
from ..contracts.outcomes import Outcome, VendorFailure
from ..contracts.request import Query
from ..contracts.series import Bar
from .fund_company import FundCompany, Page
from .navs import Positive
from .parsing import Day, ListOf, OptionalNumber, Shape, parse

_HOST = "www.nffund.com"
_SUCCESS = "ETS-5BP00000"
_PAGE_ROWS = 100


class _Row(Shape):
    fundCode: str | None = None
    fdate: Day
    fundNav: Positive
    ljfundNav: OptionalNumber = None


class _Table(Shape):
    pageNum: int
    pages: int
    rows: ListOf[_Row] = Field(alias="list")


class _Data(Shape):
    jjjzList: _Table


class _Envelope(Shape):
    code: str
    data: object = None


class Southern(FundCompany):
    name = upstream = "southern"
    priority = 30
    pace = Pace(_HOST)

    async def page(self, query: Query, number: int) -> Page:
        reply = await self.toolkit.http.post_form(
            self.address(f"https://{_HOST}/nfwebApi/fund/newValueList"),
            {"fundCode": query.instrument.code, "curPage": str(number), "pageSize": str(_PAGE_ROWS)},
        )
        envelope = parse(_Envelope, reply.ok())
        if envelope.code != _SUCCESS:
            raise VendorFailure(Outcome.VENDOR_ERROR, f"error {envelope.code}")
        table = parse(_Data, envelope.data).jjjzList
        bars = [Bar(row.fdate, row.fundNav, cumulative_nav=row.ljfundNav) for row in table.rows]
        return Page(table.pageNum, table.pages, bars, {row.fundCode for row in table.rows if row.fundCode})
