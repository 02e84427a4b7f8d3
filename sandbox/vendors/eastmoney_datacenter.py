"""Eastmoney's data centre: one address for every table, with filters, pages, and failures under HTTP 200."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time
from typing import Any, NamedTuple

from ..faults import has, kept
from ..http_stand_in import HttpStandIn, Request, Response, json_response
from ..listing import CHINA, NEW_YORK
from ..market import Market
from ..services import Service
from .economy import MONEY, SHIBOR, loan_prime_rates, near, published_months, wave

_Row = dict[str, Any]

_MOST_ROWS, _LAST_PAGE = 500, 100
_TERM = re.compile(r"""\((\w+)(?:([<>]?=)(?:'([0-9-]{10})'|"(\w+)")| in \(((?:"\w+",?)+)\))\)""")
_SIGNS = {">=": operator.ge, "<=": operator.le, "=": operator.eq}
_TENORS = dict(zip(SHIBOR, ("001", "101", "102", "201", "203", "206", "209", "301"), strict=True))
_YIELDS = {
    "CN": {"EMM00588704": 1.6, "EMM00166462": 1.9, "EMM00166466": 2.2, "EMM00166469": 2.5},
    "US": {"EMG00001306": 3.8, "EMG00001308": 3.9, "EMG00001310": 4.1, "EMG00001312": 4.4},
}
_LOADED_AT = time(17)


class _ReportQuery(NamedTuple):
    market: Market
    now: datetime
    first: str  # the filter's bounds, so that no other days are made
    last: str

    def sessions(self, market: str) -> list[date]:
        exchange = CHINA if market == "CN" else NEW_YORK
        last = min(self.last, str(exchange.last_day_past(_LOADED_AT, self.now)))
        return [day for day in self.market.sessions[exchange.market] if self.first <= str(day) <= last]


def _stamp(day: date) -> str:
    return f"{day} 00:00:00"


def _monthly(first_year: int, make: Callable[[date], _Row]) -> Callable[[_ReportQuery], Iterator[_Row]]:
    def rows(asked: _ReportQuery) -> Iterator[_Row]:
        for month in published_months(asked.now, first_year):
            yield {"REPORT_DATE": _stamp(month), "TIME": f"{month.year}年{month.month:02}月份", **make(month)}

    return rows


def _cpi(month: date) -> _Row:
    yearly, monthly = near({"nt_yoy": 1, "nt_mom": 0.1}, month).values()
    figures = {"SAME": yearly, "BASE": round(100 + yearly, 2), "SEQUENTIAL": monthly, "ACCUMULATE": 101}
    return {f"{area}_{name}": figures[name] for area in ("NATIONAL", "CITY", "RURAL") for name in figures}


def _ppi(month: date) -> _Row:
    (yearly,) = near({"ppi_yoy": -1}, month).values()
    return {"BASE": round(100 + yearly, 2), "BASE_SAME": yearly, "BASE_ACCUMULATE": 99}


def _pmi(month: date) -> _Row:
    making, other = near({"pmi010000": 50, "pmi020100": 51}, month).values()
    return {"MAKE_INDEX": making, "MAKE_SAME": 0.2, "NMAKE_INDEX": other, "NMAKE_SAME": -0.4}


def _money(month: date) -> _Row:
    figures = near(MONEY, month)
    row: _Row = {}
    for column, name in (("BASIC_CURRENCY", "m2"), ("CURRENCY", "m1"), ("FREE_CASH", "m0")):
        row[column], row[f"{column}_SAME"] = figures[name], figures[f"{name}_yoy"]
        row[f"{column}_SEQUENTIAL"] = 0.5
    return row


def _gdp(asked: _ReportQuery) -> Iterator[_Row]:
    """A row sums the year so far, and is dated by the first day of its last month."""
    shares = {"FIRST": 0.1, "SECOND": 0.4, "THIRD": 0.5}
    for month in (month for month in published_months(asked.now, 2006) if month.month % 3 == 0):
        total, growth, quarter = month.month * 100_000, wave("gdp", month, 5, 1), month.month // 3
        yield {
            "REPORT_DATE": _stamp(month),
            "TIME": f"{month.year}年第{f'1-{quarter}' if quarter > 1 else 1}季度",
            "DOMESTICL_PRODUCT_BASE": total,
            **{f"{part}_PRODUCT_BASE": round(total * share) for part, share in shares.items()},
            **{f"{part}_SAME": growth for part in ("SUM", *shares)},
        }


def _lpr(asked: _ReportQuery) -> Iterator[_Row]:
    for day, short, long in loan_prime_rates(asked.sessions("CN"), date.max):
        yield {"TRADE_DATE": _stamp(day), "LPR1Y": short, "LPR5Y": long, "RATE_1": 4.35, "RATE_2": 4.9}


def _yields(asked: _ReportQuery) -> Iterator[_Row]:
    """A day on which only one country traded has a row, with nulls for the other."""
    traded = {market: set(asked.sessions(market)) for market in _YIELDS}
    for day in sorted(traded["CN"] | traded["US"]):
        rates = {
            column: wave(market, day, level, 0.4) if day in traded[market] else None
            for market, levels in _YIELDS.items()
            for column, level in levels.items()
        }
        yield {"SOLAR_DATE": _stamp(day), **rates, "EMM00000024": None, "EMG00159635": None}


def _interbank(asked: _ReportQuery) -> Iterator[_Row]:
    """The table has other markets than Shanghai's, in the same currency and with the same tenors."""
    for day in asked.sessions("CN"):
        stamp = _stamp(day)
        rates = [("001", _TENORS[name], rate) for name, rate in near(SHIBOR, day).items()]
        for market, tenor, rate in (*rates, ("002", "001", 9.0)):
            codes = {"INDICATOR_ID": tenor, "MARKET_CODE": market, "CURRENCY_CODE": "CNY"}
            yield {"REPORT_DATE": stamp, "IR_RATE": rate, **codes}


_REPORTS: dict[str, Callable[[_ReportQuery], Iterator[_Row]]] = {
    "RPT_ECONOMY_GDP": _gdp,
    "RPT_ECONOMY_CPI": _monthly(2008, _cpi),
    "RPT_ECONOMY_PPI": _monthly(2006, _ppi),
    "RPT_ECONOMY_PMI": _monthly(2008, _pmi),
    "RPT_ECONOMY_CURRENCY_SUPPLY": _monthly(2008, _money),
    "RPTA_WEB_RATE": _lpr,
    "RPTA_WEB_TREASURYYIELD": _yields,
    "RPT_IMP_INTRESTRATEN": _interbank,
}


def _identify(request: Request) -> tuple[str, str | None] | None:
    """A fault's `symbol` picks a table, by the vendor's name for it."""
    return ("datacenter", request.query.get("reportName")) if request.path == "/api/data/v1/get" else None


def _answer(stand_in: HttpStandIn, request: Request) -> Response:
    query, faults = request.query, request.faults
    name, number = query.get("reportName", ""), int(query.get("pageNumber", 1))
    if name not in _REPORTS:
        return _failure(9501, f"报表配置不存在,{name}")
    if number > _LAST_PAGE:
        return _failure(9701, "服务器繁忙")
    if has(faults, "wrong_instrument"):
        names = list(_REPORTS)
        rows = list(
            _REPORTS[names[names.index(name) - 1]](_ReportQuery(stand_in.market, stand_in.clock(), "", "9"))
        )
    else:
        try:
            rows = _selected(stand_in, name, query)
        except KeyError:
            return _failure(9501, "made-up message: an unknown column, or a bad filter")
    for fault in faults:
        if fault.kind == "gap":
            rows = [row for row in rows if _day_of(row) not in fault.days]
        elif fault.kind == "wrong_values":
            rows = [
                _scaled(r, fault.factor) if not fault.days or _day_of(r) in fault.days else r for r in rows
            ]
    size = max(1, min(int(query.get("pageSize", _MOST_ROWS)), _MOST_ROWS))
    if not (page := kept(rows, faults)[(number - 1) * size : number * size]):
        return _failure(9201, "返回数据为空")
    result = {"pages": math.ceil(len(rows) / size), "data": page, "count": len(rows)}
    return json_response(
        {"version": "made-up", "result": result, "success": True, "message": "ok", "code": 0}
    )


def _selected(stand_in: HttpStandIn, name: str, query: Mapping[str, str]) -> list[_Row]:
    """Filter, sort and narrow a table. An unknown column or a bad filter raises `KeyError`."""
    if rest := _TERM.sub("", text := query.get("filter", "")):
        raise KeyError(rest)
    terms = _TERM.findall(text)
    bounds = {sign: day for _, sign, day, _, _ in terms if day}
    asked = _ReportQuery(stand_in.market, stand_in.clock(), bounds.get(">=", ""), bounds.get("<=", "9"))
    rows = list(_REPORTS[name](asked))
    for column, sign, day, code, codes in terms:
        if codes:
            rows = [row for row in rows if f'"{row[column]}"' in codes]
        else:
            rows = [row for row in rows if _SIGNS[sign](row[column], code or f"{day} 00:00:00")]
    orders = zip(query.get("sortColumns", "").split(","), query.get("sortTypes", "").split(","), strict=True)
    for column, direction in reversed([order for order in orders if order[0]]):
        rows.sort(key=operator.itemgetter(column), reverse=direction == "-1")
    if (columns := query.get("columns", "ALL")) == "ALL":
        return rows
    return [{column: row[column] for column in columns.split(",")} for row in rows]


def _day_of(row: _Row) -> date:
    return date.fromisoformat(next(iter(row.values()))[:10])


def _scaled(row: _Row, factor: float) -> _Row:
    return {name: round(cell * factor, 4) if isinstance(cell, float) else cell for name, cell in row.items()}


def _failure(code: int, message: str) -> Response:
    return json_response(
        {"version": None, "result": None, "success": False, "message": message, "code": code}
    )


SERVICE = Service(("datacenter",), _identify, _answer)
