"""BaoStock's tables for datasets. Each needs a made-up twin in the sandbox."""

from typing import Any

from ..contracts.datasets import Table
from .datasets import DIVIDEND_NOTE, STANDARD
from .market import member_table, stock_tables

_EXCHANGES = ("SH", "SZ")
_PREFIXED = {"code": "{prefixed_code}"}
_YI = "100 million CNY"
_DASHED = {"start_date": "{start}", "end_date": "{end}"}
_AS_TRADED = {"adjustflag": "3"}
_RATIOS = "peTTM pbMRQ psTTM pcfNcfTTM"
_EXPRESS = (
    "performanceExpressTotalAsset performanceExpressNetAsset performanceExpressEPSChgPct "
    "performanceExpressROEWa performanceExpressEPSDiluted performanceExpressGRYOY performanceExpressOPYOY"
)
_MONEY_GROWTH = "m0YOY m0ChainRelative m1YOY m1ChainRelative m2YOY m2ChainRelative"
# For each index, the call that lists its members, and their number.
INDICES = {
    "000016.SH": ("query_sz50_stocks", 50),
    "000300.SH": ("query_hs300_stocks", 300),
    "000905.SH": ("query_zz500_stocks", 500),
}
INDICES |= {"399300.SZ": INDICES["000300.SH"], "399905.SZ": INDICES["000905.SH"]}


def _table(dataset: str, *given: Any, **options: Any) -> Table:
    return Table(STANDARD[dataset], *given, **options)._replace(exchanges=_EXCHANGES, code_column="code")


# fmt: off
TABLES = (
    _table(
        "valuation", "query_history_k_data_plus", _PREFIXED | _DASHED | _AS_TRADED | {"frequency": "d"},
        f"date code close turn tradestatus {_RATIOS}", {"%": "turn"}, "date", "date",
        names_columns=True, numbers_as_text=f"close turn {_RATIOS}", ranked="peTTM pbMRQ psTTM",
        lines="peTTM", daily={"trading_days": "date"},
        note="P/E is negative on a loss. A row with tradestatus 0 is a suspended day.",
    ),
    _table(
        "minute_bars",
        "query_history_k_data_plus", _PREFIXED | _DASHED | _AS_TRADED | {"frequency": "{frequency}"},
        "date time code open high low close volume amount adjustflag",
        {"shares": "volume", "CNY": "amount"}, "time", "date", names_columns=True,
        frequencies=("5", "15", "30", "60"), numbers_as_text="open high low close volume amount",
        expects=_AS_TRADED, daily={"trading_days": "time"},
        note="From 2020. time marks the bar's end, in China time.",
    ),
    _table(
        "forecasts", "query_forecast_report", _PREFIXED | _DASHED,
        "code profitForcastExpPubDate profitForcastExpStatDate profitForcastType profitForcastAbstract "
        "profitForcastChgPctUp profitForcastChgPctDwn",
        {"%": "profitForcastChgPctUp profitForcastChgPctDwn"},
        "profitForcastExpPubDate", "profitForcastExpPubDate",
        numbers_as_text="profitForcastChgPctUp profitForcastChgPctDwn",
    ),
    _table(
        "express_reports", "query_performance_express_report", _PREFIXED | _DASHED,
        f"code performanceExpPubDate performanceExpStatDate performanceExpUpdateDate {_EXPRESS}", {},
        "performanceExpPubDate", "performanceExpPubDate performanceExpUpdateDate",
        numbers_as_text=_EXPRESS,
        note="Only the latest version is kept, so under as_of a report revised later is left out.",
    ),
    _table(
        "dividends", "query_dividend_data", _PREFIXED | {"year": "{year}", "yearType": "operate"},
        "code dividPreNoticeDate dividAgmPumDate dividPlanAnnounceDate dividPlanDate dividRegistDate "
        "dividOperateDate dividPayDate dividStockMarketDate dividCashPsBeforeTax dividCashPsAfterTax "
        "dividStocksPs dividCashStock dividReserveToStockPs",
        {"CNY a share": "dividCashPsBeforeTax", "shares a share": "dividStocksPs dividReserveToStockPs"},
        "dividOperateDate", "dividPlanDate", one_read_a_year=True, note=DIVIDEND_NOTE,
        numbers_as_text="dividCashPsBeforeTax dividStocksPs dividReserveToStockPs",
    ),
    _table(
        "calendar", "query_trade_dates", _DASHED, "calendar_date is_trading_day", {}, "calendar_date",
        "calendar_date", numbers_as_text="is_trading_day", daily={"every_day": "calendar_date"},
    ),
    _table(
        "stock_industry", "query_stock_industry", _PREFIXED,
        "updateDate code code_name industry industryClassification",
    ),
    _table(
        "money_supply",
        "query_money_supply_data_month", {"start_date": "{start:%Y-%m}", "end_date": "{end:%Y-%m}"},
        f"statYear statMonth m0Month m1Month m2Month {_MONEY_GROWTH}",
        {_YI: "m0Month m1Month m2Month", "%": _MONEY_GROWTH}, "statYear statMonth",
        numbers_as_text=f"m0Month m1Month m2Month {_MONEY_GROWTH}", lines="m1YOY m2YOY", months_apart=1,
    ),
    *stock_tables("query_stock_basic", "Shanghai and Shenzhen only."),
    member_table(
        "query_hs300_stocks, query_zz500_stocks or query_sz50_stocks", "The lists are weekly.",
        codes=tuple(INDICES),
    ),
)
# fmt: on
