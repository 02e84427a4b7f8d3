"""Eastmoney's descriptions of funds. Most come from the API of its mobile app."""

import re
from datetime import date
from typing import Annotated, Any

import anyio
from pydantic import AfterValidator, BeforeValidator, Field

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.errors import one_line
from ..contracts.funds import DailyYield, FundFacts, FundTerms, Portfolio, Position, Report
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from . import eastmoney_fund_reports
from .base import Provider
from .eastmoney_fund_page import read_terms
from .eastmoney_script import fetch_script, read_yields
from .eastmoney_symbols import currency_of, etf_symbol, fund_symbol, stock_symbol, tracked_index
from .funds import FundReader, FundTopic
from .parsing import Day, ListOf, Number, Shape, between, check_codes, parse

MOBILE_PACE = Pace("fundmobapi.eastmoney.com")
PAGE_PACE = Pace("fundf10.eastmoney.com")
_CLIENT = {"deviceid": "Wap", "plat": "Wap", "product": "EFund", "version": "2.0.0", "Uid": ""}
_CLIENT_REFUSED = 61136403  # its message says that the network is busy, but no retry helps
_LISTED = re.compile("LOF|上市|封闭式|(ETF|交易型)(?!.*联接)")

_DASHES = BeforeValidator(lambda cell: None if cell in ("--", "") else cell)
_Name = Annotated[str, AfterValidator(lambda text: one_line(text, 100))]
_OptionalName = Annotated[_Name | None, _DASHES]
_Text = Annotated[Annotated[str, AfterValidator(lambda text: one_line(text, 5000))] | None, _DASHES]
_OptionalDay = Annotated[Day | None, _DASHES]
_AS_FRACTION = AfterValidator(lambda percent: round(percent / 100, 8))
# A bond fund borrows, so one position can pass its net assets.
_Weight = Annotated[Annotated[float, between(-1e-9, 200), _AS_FRACTION] | None, _DASHES]
_Fee = Annotated[
    Annotated[
        str,
        Field(pattern=r"^[0-9]{1,2}(\.[0-9]+)?%$"),
        AfterValidator(lambda text: float(text[:-1])),
        _AS_FRACTION,
    ]
    | None,
    _DASHES,
]


class _Envelope(Shape):
    data: dict[str, Any] | None = Field(alias="Datas")
    error: int = Field(alias="ErrCode")
    day: _OptionalDay = Field(None, alias="Expansion")


class _Detail(Shape):
    code: str = Field(alias="FCODE")
    name: _Name = Field(alias="SHORTNAME", min_length=1)
    full_name: _OptionalName = Field(alias="FULLNAME")
    category: _OptionalName = Field(alias="FTYPE")
    launched: _OptionalDay = Field(alias="ESTABDATE")
    company: _OptionalName = Field(alias="JJGS")
    custodian: _OptionalName = Field(None, alias="TGYH")
    managers: _OptionalName = Field(alias="JJJL")
    # NETNAV looks like this, but is the size at launch.
    net_assets: Annotated[Number | None, _DASHES] = Field(alias="ENDNAV")
    net_assets_date: _OptionalDay = Field(alias="FEGMRQ")
    management_fee: _Fee = Field(alias="MGREXP")
    custody_fee: _Fee = Field(alias="TRUSTEXP")
    sales_service_fee: _Fee = Field(alias="SALESEXP")
    benchmark: _Text = Field(alias="BENCH")
    index_code: _OptionalName = Field(alias="INDEXCODE")
    index_name: _OptionalName = Field(alias="INDEXNAME")
    objective: _Text = Field(None, alias="INVTGT")


class _Stock(Shape):
    code: _Name = Field(alias="GPDM")
    name: _Name = Field(alias="GPJC")
    weight: _Weight = Field(alias="JZBL")
    market: str | None = Field(None, alias="NEWTEXCH")
    industry: _OptionalName = Field(None, alias="INDEXNAME")


class _Bond(Shape):
    code: _Name = Field(alias="ZQDM")
    name: _Name = Field(alias="ZQMC")
    weight: _Weight = Field(alias="ZJZBL")


class _Fund(Shape):
    code: _Name = Field(alias="TZJJDM")
    name: _Name = Field(alias="TZJJMC")
    weight: _Weight = Field(alias="ZJZBL")


class _Positions(Shape):
    stocks: ListOf[_Stock] | None = Field(alias="fundStocks")
    bonds: ListOf[_Bond] | None = Field(alias="fundboods")
    funds: ListOf[_Fund] | None = Field(None, alias="fundfofs")
    etf_code: _OptionalName = Field(None, alias="ETFCODE")
    etf_name: _OptionalName = Field(None, alias="ETFSHORTNAME")


class EastmoneyFunds(Provider, FundReader):
    """This is the part of the provider `Eastmoney` that describes funds."""

    def pace_of_fund(self, topic: FundTopic) -> Pace | None:
        paces = {"terms": PAGE_PACE, "reports": eastmoney_fund_reports.PACE, "yields": self.pace}
        return paces.get(topic, MOBILE_PACE)

    async def fund_facts(self, code: str, call: Call) -> FundFacts:
        reply = await self._mobile("FundMNDetailInformation", {"FCODE": code}, call)
        if reply.data is None:
            raise VendorFailure(Outcome.EMPTY, "knows no fund with this code")
        detail = parse(_Detail, reply.data)
        check_codes([detail.code], code)
        return _facts(detail)

    async def fund_terms(self, code: str, call: Call) -> FundTerms:
        body = await self.fetch(f"https://{PAGE_PACE.host}/jbgk_{code}.html", call, pace=PAGE_PACE)
        return await anyio.to_thread.run_sync(read_terms, body, code)

    async def fund_reports(self, code: str, call: Call) -> list[Report]:
        return await eastmoney_fund_reports.fetch_reports(self, code, call)

    async def fund_portfolio(self, code: str, day: date | None, call: Call) -> Portfolio:
        params = {"FCODE": code} | ({"DATE": str(day)} if day else {})
        reply = await self._mobile("FundMNInverstPosition", params, call)  # the vendor's spelling
        if reply.data is None:
            return Portfolio(None)
        portfolio = _portfolio(parse(_Positions, reply.data), reply.day)
        if (portfolio.positions and not reply.day) or (day and reply.day not in (day, None)):
            raise invalid(f"gave the holdings of {reply.day or 'no day'}" + (f", not {day}" if day else ""))
        return portfolio

    async def fund_yields(self, code: str, call: Call) -> list[DailyYield]:
        if (body := await fetch_script(self, code, call)) is None:
            raise VendorFailure(Outcome.EMPTY, "has no rows for this fund")
        return await anyio.to_thread.run_sync(read_yields, body, code)

    async def _mobile(self, name: str, params: dict[str, str], call: Call) -> _Envelope:
        url = f"https://{MOBILE_PACE.host}/FundMNewApi/{name}"
        reply = parse(_Envelope, await self.fetch(url, call, params | _CLIENT, pace=MOBILE_PACE))
        if reply.error:
            meaning = ", which refuses this kind of client" if reply.error == _CLIENT_REFUSED else ""
            raise VendorFailure(Outcome.VENDOR_ERROR, f"error {reply.error}{meaning}")
        return reply


def _facts(detail: _Detail) -> FundFacts:
    as_given = detail.model_dump(exclude={"code", "managers", "index_code", "index_name"}, warnings=False)
    category, names = detail.category or "", (detail.name, detail.full_name or "")
    return FundFacts(
        **as_given,
        currency=currency_of(detail.name),
        managers=tuple(re.findall("[^,，、]+", detail.managers or "")),
        index=tracked_index(detail.index_code, detail.index_name),
        is_money_fund=category.startswith("货币"),
        is_listed=any(map(_LISTED.search, names)),
        invests_abroad=any("QDII" in text for text in (category, *names)) or "海外" in category,
    )


def _portfolio(held: _Positions, day: date | None) -> Portfolio:
    positions = [
        *(
            Position(
                "stock", one.code, one.name, one.weight, stock_symbol(one.code, one.market), one.industry
            )
            for one in held.stocks or ()
        ),
        *(Position("bond", one.code, one.name, one.weight) for one in held.bonds or ()),
        *(
            Position("fund", one.code, one.name, one.weight, fund_symbol(one.code))
            for one in held.funds or ()
        ),
    ]
    positions.sort(key=lambda one: -(one.weight or 0))
    code = held.etf_code
    etf = Position("fund", code, held.etf_name or code, None, etf_symbol(code)) if code else None
    return Portfolio(day, tuple(positions), etf)
