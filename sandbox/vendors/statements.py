"""Made-up statements, by the name of the vendor's API."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from zlib import crc32

from ..listing import CHINA
from .made_up_tables import BaostockTable, Record, TableQuery, TushareTable

# This company lowers its figures for a year by a fifth.
RESTATES, RESTATED_PERIOD, RESTATED_ON = "000858.SZ", date(2022, 12, 31), date(2023, 9, 15)

_SHARES = 1e9
# Each figure is a multiple of the revenue: of the year to date, or for a balance, of the whole year.
_INCOME = {
    "total_revenue": 1,
    "revenue": 1,
    "oper_cost": 0.6,
    "operate_profit": 0.25,
    "total_profit": 0.25,
    "n_income": 0.2,
    "n_income_attr_p": 0.19,
    "basic_eps": 0.19 / _SHARES,
}
_BALANCE = {
    "total_assets": 3,
    "total_liab": 1.2,
    "total_hldr_eqy_exc_min_int": 1.7,
    "money_cap": 0.5,
    "total_cur_assets": 1.4,
    "total_cur_liab": 0.8,
}
_CASHFLOW = {
    "n_cashflow_act": 0.22,
    "n_cashflow_inv_act": -0.1,
    "n_cash_flows_fnc_act": -0.07,
    "c_pay_acq_const_fiolta": 0.08,
    "c_cash_equ_end_period": 0.5,
}
_DATED = "ts_code ann_date f_ann_date end_date report_type comp_type end_type update_flag"


def _reports(asked: TableQuery) -> Iterator[tuple[date, date, float, bool]]:
    """Yield each period, newest first, with its first announcement, its revenue and if it is restated."""
    listing, today = asked.listing, CHINA.today(asked.now)
    if not listing or listing.kind != "stock" or listing.suffix not in ("SH", "SZ", "BJ"):
        return
    for year in range(today.year, 2014, -1):
        whole = (10 + crc32(listing.symbol.encode()) % 90) * 1e8 * (year - 2005)
        for period, announced in (
            (date(year, 12, 31), date(year + 1, 3, 28)),
            (date(year, 9, 30), date(year, 10, 26)),
            (date(year, 6, 30), date(year, 8, 24)),
            (date(year, 3, 31), date(year, 4, 26)),
        ):
            if announced <= today and listing.is_listed_by(announced) and not listing.is_delisted_by(period):
                restated = (listing.symbol, period) == (RESTATES, RESTATED_PERIOD) and today >= RESTATED_ON
                yield period, announced, whole * period.month / 12, restated


def _statement(multiples: dict[str, float], asked: TableQuery) -> Iterator[Record]:
    for period, announced, revenue, restated in _reports(asked):
        versions = [("1", "0", announced, revenue)]
        if restated:
            versions = [("1", "1", RESTATED_ON, revenue * 0.8), ("5", "0", announced, revenue)]
        for kind, flag, actually, amount in versions:
            base = amount * 12 / period.month if multiples is _BALANCE else amount
            days = (announced, actually, period)
            head = (asked.params["ts_code"], *days, kind, "1", str(period.month // 3), flag)
            figures = {name: round(base * multiple, 2) for name, multiple in multiples.items()}
            if kind == asked.params.get("report_type", "1"):
                yield {**dict(zip(_DATED.split(), head, strict=True)), **figures, "total_share": _SHARES}


def _indicators(asked: TableQuery) -> list[Record]:
    """A restated row carries the first announcement's date."""
    return [
        {
            "ann_date": announced,
            "end_date": period,
            "eps": round(amount * 0.19 / _SHARES, 2),
            "bps": round(amount * 12 / period.month * 1.7 / _SHARES, 2),
            "ocfps": round(amount * 0.22 / _SHARES, 2),
            "roe": round(19 / 1.7 * period.month / 12, 4),
            "grossprofit_margin": 40.0,
            "netprofit_margin": 20.0,
            "debt_to_assets": 40.0,
            **dict.fromkeys(
                ("or_yoy", "netprofit_yoy"),
                round(100 * amount / revenue * (period.year - 2005) / (period.year - 2006) - 100, 4),
            ),
            "update_flag": flag,
        }
        for period, announced, revenue, restated in _reports(asked)
        for flag, amount in [("1", revenue * 0.8)] * restated + [("0", revenue)]
    ]


def _profit(period: date, revenue: float) -> Record:
    return {
        "roeAvg": 0.19 / 1.7 * period.month / 12,
        "npMargin": 0.2,
        "gpMargin": 0.4,
        "netProfit": revenue * 0.2,
        "epsTTM": revenue * 12 / period.month * 0.19 / _SHARES,
        "MBRevenue": revenue,
        **dict.fromkeys(("totalShare", "liqaShare"), f"{_SHARES:.2f}"),
    }


def _operation(period: date, revenue: float) -> Record:
    share = period.month / 12
    return {
        "NRTurnRatio": 8 * share,
        "NRTurnDays": 45.0,
        "INVTurnRatio": 4 * share,
        "INVTurnDays": 90.0,
        "CATurnRatio": share / 1.4,
        "AssetTurnRatio": share / 3,
    }


def _growth(period: date, revenue: float) -> Record:
    names = ("YOYEquity", "YOYAsset", "YOYNI", "YOYEPSBasic", "YOYPNI")
    return dict.fromkeys(names, 1 / (period.year - 2006))


def _solvency(period: date, revenue: float) -> Record:
    """Users report the ratio of liabilities to assets 100 times too small in these quarters."""
    is_too_small = date(2024, 6, 30) <= period <= date(2025, 9, 30)
    return {
        "currentRatio": 1.75,
        "quickRatio": 1.5625,
        "cashRatio": 0.625,
        "YOYLiability": 1 / (period.year - 2006),
        "liabilityToAsset": 0.004 if is_too_small else 0.4,
        "assetToEquity": 1 / 0.6,
    }


def _cash_cover(period: date, revenue: float) -> Record:
    return {
        "CAToAsset": 1.4 / 3,
        "NCAToAsset": 1.6 / 3,
        "tangibleAssetToAsset": 0.5,
        "ebitToInterest": "",
        "CFOToOR": 0.22,
        "CFOToNP": 1.1,
        "CFOToGr": 0.22,
    }


def _dupont(period: date, revenue: float) -> Record:
    return {
        "dupontROE": 0.19 / 1.7 * period.month / 12,
        "dupontAssetStoEquity": 3 / 1.7,
        "dupontAssetTurn": period.month / 12 / 3,
        "dupontPnitoni": 0.95,
        "dupontNitogr": 0.2,
        "dupontTaxBurden": 0.8,
        "dupontIntburden": 1.0,
        "dupontEbittogr": 0.25,
    }


def _quarterly(figures: Callable[[date, float], Record]) -> BaostockTable:
    """BaoStock gives only the newest figures, under the first announcement's date."""

    def records(asked: TableQuery) -> list[Record]:
        return [
            {"pubDate": announced, "statDate": period}
            | {
                name: f"{cell:.6f}" if isinstance(cell, float) else cell
                for name, cell in figures(period, revenue * 0.8 if restated else revenue).items()
            }
            for period, announced, revenue, restated in _reports(asked)
            if (str(period.year), str(period.month // 3)) == (asked.params["year"], asked.params["quarter"])
        ]

    columns = " ".join(["code pubDate statDate", *figures(RESTATED_PERIOD, 0)])
    return BaostockTable("code year quarter", columns, records)


TUSHARE_TABLES: dict[str, TushareTable] = {
    "income": TushareTable(" ".join([_DATED, *_INCOME]), partial(_statement, _INCOME)),
    "balancesheet": TushareTable(" ".join([_DATED, *_BALANCE, "total_share"]), partial(_statement, _BALANCE)),
    "cashflow": TushareTable(" ".join([_DATED, *_CASHFLOW]), partial(_statement, _CASHFLOW)),
    "fina_indicator": TushareTable(
        "ts_code ann_date end_date eps bps ocfps roe grossprofit_margin netprofit_margin debt_to_assets "
        "or_yoy netprofit_yoy",
        _indicators,
        cap=100,
        on_request="update_flag",
    ),
}
BAOSTOCK_TABLES: dict[str, BaostockTable] = {
    "query_profit_data": _quarterly(_profit),
    "query_operation_data": _quarterly(_operation),
    "query_growth_data": _quarterly(_growth),
    "query_balance_data": _quarterly(_solvency),
    "query_cash_flow_data": _quarterly(_cash_cover),
    "query_dupont_data": _quarterly(_dupont),
}
