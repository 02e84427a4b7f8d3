"""Eastmoney's descriptions of funds, as datasets. They are built from several replies, under plain names."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import cast

from ..bridges.call import Call
from ..contracts.answer import Cell, Preview
from ..contracts.datasets import Dataset, Table
from ..contracts.funds import Portfolio
from .base import Provider
from .datasets import STANDARD
from .eastmoney_funds import MOBILE_PACE, PAGE_PACE
from .eastmoney_script import SCRIPT_PACE
from .funds import FundReader
from .table_groups import TableGroup
from .tabular import VendorTable, table_of

_MOST_QUARTERS = 20  # each is a request
_CODE = {"code": "{code}"}
_DAYS = {"first": "{start}", "last": "{end}"}
_YEARLY_FEES = "management_fee custody_fee sales_service_fee"

_PROFILE = Table(
    STANDARD["fund_profile"],
    "fund_profile",
    _CODE,
    "code name full_name category launched company custodian managers net_assets net_assets_date "
    f"{_YEARLY_FEES} benchmark tracked_index tracked_index_name objective",
    {"CNY": "net_assets", "% a year": _YEARLY_FEES},
    is_fallback=True,
)
_HOLDINGS = Table(
    STANDARD["fund_holdings"],
    "fund_holdings",
    _CODE | _DAYS,
    "report_date published kind code symbol name weight industry",
    {"% of net assets": "weight"},
    dated_by="report_date",
    public_on="published",
    hindsight="name industry",
    note="These are the largest positions only. A row of the kind target_etf names a feeder fund's ETF.",
    is_fallback=True,
    preview=Preview("weight", 10, latest="report_date", whole_up_to=25),
)
_TERMS = Table(
    Dataset("fund_terms", "funds", "Investment scope and dealing fees", "code!", code_type="fund"),
    "fund_terms",
    _CODE,
    "code scope max_purchase_fee max_redemption_fee",
    {"%": "max_purchase_fee max_redemption_fee"},
)
_YIELDS = Table(
    STANDARD["money_fund_yield"],
    "money_fund_yield",
    _CODE | _DAYS,
    "date income_per_10000 seven_day_yield",
    {"CNY on 10,000 CNY of units": "income_per_10000", "% a year": "seven_day_yield"},
    dated_by="date",
    example="000198.OF",
    lines="seven_day_yield",
    bars="income_per_10000",
    daily={"trading_days": "date"},
    preview=Preview(whole_up_to=31),
)


async def _read(
    provider: Provider, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
) -> VendorTable:
    funds, symbol = cast(FundReader, provider), params["code"]
    if api == _PROFILE.api:
        return await _profile(funds, symbol, call)
    if api == _TERMS.api:
        terms = await funds.fund_terms(symbol[:6], call)
        fees = _percent(terms.purchase_fee), _percent(terms.redemption_fee)
        return VendorTable(_TERMS.columns.split(), [[symbol, terms.scope, *fees]])
    first, last = date.fromisoformat(params["first"]), date.fromisoformat(params["last"])
    if api == _HOLDINGS.api:
        return await _holdings(funds, symbol[:6], first, last, call)
    days = (one for one in await funds.fund_yields(symbol[:6], call) if first <= one.day <= last)
    return VendorTable(
        _YIELDS.columns.split(), [[str(day), income, _percent(rate)] for day, income, rate in days]
    )


async def _profile(funds: FundReader, symbol: str, call: Call) -> VendorTable:
    facts = await funds.fund_facts(symbol[:6], call)
    cells = vars(facts) | {
        "code": symbol,
        "launched": _text(facts.launched),
        "managers": ",".join(facts.managers) or None,
        "net_assets_date": _text(facts.net_assets_date),
        "tracked_index": facts.index and facts.index.symbol,
        "tracked_index_name": facts.index and facts.index.name,
        **{name: _percent(getattr(facts, name)) for name in _YEARLY_FEES.split()},
    }
    return table_of([{name: cells[name] for name in _PROFILE.columns.split()}])


async def _holdings(funds: FundReader, code: str, first: date, last: date, call: Call) -> VendorTable:
    reports = await funds.fund_reports(code, call)
    days = sorted({one.period_end for one in reports if first <= one.period_end <= last})
    rows: list[list[Cell]] = []
    is_cut = len(days) > _MOST_QUARTERS
    for day in days[-_MOST_QUARTERS:]:
        portfolio = await funds.fund_portfolio(code, day, call)
        if not (portfolio.day or portfolio.target_etf):  # though the fund has reported on that day
            is_cut = True
        largest = Portfolio(day, portfolio.largest())
        kinds = [("target_etf", etf) for etf in [portfolio.feeds_into] if etf]
        # Each row has the date of the first report that showed it.
        early, late = largest.published(reports), portfolio.published(reports)
        for kind, one in [*kinds, *((one.kind, one) for one in portfolio.positions)]:
            published = early if kind == "target_etf" or one in largest.positions else late
            cells = [kind, one.code, one.symbol, one.name, _percent(one.weight), one.industry]
            rows.append([str(day), _text(published), *cells])
    return VendorTable(_HOLDINGS.columns.split(), rows, cut=is_cut)


def _percent(fraction: float | None) -> float | None:
    return None if fraction is None else round(fraction * 100, 6)


def _text(day: date | None) -> str | None:
    return str(day) if day else None


GROUPS = (
    TableGroup((_PROFILE, _HOLDINGS), MOBILE_PACE, _read),
    TableGroup((_TERMS,), PAGE_PACE, _read),
    TableGroup((_YIELDS,), SCRIPT_PACE, _read),
)
