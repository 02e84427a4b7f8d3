"""Tushare Pro: one address for all APIs, errors inside HTTP 200, newest rows first, and caps on rows."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

from ..faults import Fault, faults_for, has
from ..http_stand_in import HttpStandIn, Request, Response, json_response
from ..listing import CHINA, Listing, exchange_of
from ..rows import Row, distort, percent_change, published_navs, rows_between
from ..stand_in import MADE_UP_KEYS
from . import datasets, statements
from .made_up_tables import Record, TableQuery

_Record = dict[str, object]

_BAR = "open high low close pre_close change pct_chg vol amount"
# Each API has a cap on rows, the kinds that it serves, and its usual columns after the code.
_APIS = {
    "daily": (6000, "CN stock", f"trade_date {_BAR}"),
    "index_daily": (8000, "CN index", "trade_date close open high low pre_close change pct_chg vol amount"),
    "fund_daily": (2000, "CN etf", f"trade_date {_BAR}"),
    "hk_daily": (5000, "HK stock", f"trade_date {_BAR}"),
    "us_daily": (6000, "US stock, US etf", "trade_date close open high low pre_close pct_change vol amount"),
    "adj_factor": (6000, "CN stock", "trade_date adj_factor"),
    "fund_adj": (2000, "CN etf", "trade_date adj_factor"),
    "fund_nav": (6000, "CN fund", "ann_date nav_date unit_nav accum_nav adj_nav"),
    "fund_div": (6000, "CN fund", "div_proc ex_date net_ex_date div_cash"),
    "stock_basic": (20_000, "", "name list_date delist_date"),
    "trade_cal": (6000, "", "cal_date is_open"),
}
_TABLES = datasets.TUSHARE_TABLES | statements.TUSHARE_TABLES
# Tushare files these indices under .CSI, while others know them as 000922.SH and so on.
_FILED_UNDER_CSI = ("000922", "000985")
_BEIJING_STOCK = ("920002.BJ", "Made-up 920002", date(2024, 5, 30), None)
_FACTORS_LOADED_AT = time(9, 20)
_BARS_LOADED_AT = time(16)


class Tushare(HttpStandIn):
    data_operations = tuple(api for api in _APIS if api.endswith(("daily", "nav")))
    session_operations = tuple(api for api in (*_APIS, *_TABLES) if not api.endswith(("daily", "nav")))
    # These describe the account.
    tokens: Collection[str] = (MADE_UP_KEYS["TUSHARE_TOKEN"],)
    forbidden: Collection[str] = ()
    throttled: Mapping[str, str] = {}  # the limit that an API has reached, such as "1次/小时"

    def look_up(self, symbol: str | None, faults: Sequence[Fault], now: datetime) -> Listing | None:
        if not symbol or not re.fullmatch(r"000\d{3}\.(SH|CSI)", symbol):
            return super().look_up(symbol, faults, now)
        if symbol.endswith(".CSI") != (symbol[:6] in _FILED_UNDER_CSI):
            return None
        listing = super().look_up(f"{symbol[:6]}.SH", faults, now)
        return listing and replace(listing, symbol=f"{listing.code}{symbol[6:]}")

    def blocked_reply(self) -> Response:
        return _error(
            40203,
            "抱歉，您每分钟最多访问该接口500次，权限的具体详情访问：https://tushare.pro/document/1?doc_id=108。",
        )

    def identify(self, request: Request) -> tuple[str, str | None]:
        body = _body(request)
        api, code = str(body.get("api_name")), str(body.get("params", {}).get("ts_code", ""))
        if api not in _APIS and api not in _TABLES:
            return "other", None
        if api in ("fund_nav", "fund_div"):
            return api, f"{code[:6]}.OF"
        return api, f"{code}.US" if api.startswith("us_") else code or None

    def answer(self, request: Request) -> Response:
        api, body = request.operation, _body(request)
        if body.get("token") not in self.tokens:
            return _error(40101, "您的token不对，请确认。")
        if api in self.forbidden:
            return _error(40203, f"抱歉，您没有接口({api})访问权限。")
        if api in self.throttled:
            return _error(40203, f"抱歉，您访问接口({api})频率超限({self.throttled[api]})。")
        params = body.get("params", {})
        records: Sequence[Record]
        if table := _TABLES.get(api):
            cap = table.cap
            columns = f"{table.columns} {table.on_request if body.get('fields') else ''}".split()
            asked = TableQuery(params, request.listing, self.market, self.clock(), request.faults)
            records = [] if has(request.faults, "empty") else list(table.records(asked))
        else:
            cap, _, usual = _APIS[api]
            columns = ["exchange" if api == "trade_cal" else "ts_code", *usual.split()]
            records = self._records(api, request.symbol, params, request.faults)
        if body.get("fields"):
            columns = [column for column in columns if column in body["fields"].split(",")]
        offset = int(params.get("offset", 0))
        page = records[offset : offset + min(cap, int(params.get("limit", cap)))]
        codes = {name: params.get(name) for name in ("ts_code", "index_code")}
        items = [[_cell(record.get(column, codes.get(column))) for column in columns] for record in page]
        # No recording has `has_more` true, so a client must manage without it.
        data = {"fields": columns, "items": items, "has_more": False, "count": -1}
        return json_response({"request_id": "made-up", "code": 0, "data": data, "msg": ""})

    def _records(
        self, api: str, symbol: str | None, params: dict[str, Any], faults: Sequence[Fault]
    ) -> list[_Record]:
        start = date.fromisoformat(params.get("start_date", "19900101"))
        end, now = date.fromisoformat(params.get("end_date", "21000101")), self.clock()
        if api == "stock_basic":
            return (
                [] if has(faults, "empty") else self._stocks(params.get("list_status", "L"), CHINA.today(now))
            )
        if api == "daily" and not symbol and "trade_date" in params:
            day = {"start_date": params["trade_date"], "end_date": params["trade_date"]}
            each = (
                self._records(api, code, {"ts_code": code, **day}, faults_for(code, faults))
                for code in self.market.stocks
            )
            return [record for records in each for record in records]
        if api == "trade_cal":
            return self._calendar(start, min(end, date(CHINA.today(now).year, 12, 31)))
        listing = self.look_up(symbol, faults, now)
        if not listing or f"{exchange_of(listing.symbol).market} {listing.kind}" not in _APIS[api][1]:
            return []
        code, exchange = _code(listing), exchange_of(listing.symbol)
        if listing.symbol == symbol and code != params["ts_code"]:
            return []
        if api == "fund_div":
            records = _payouts(listing, exchange.today(now))
        elif api == "fund_nav":
            factor = _factor_on(listing)
            navs = published_navs(listing, faults, now, start, end)
            records = [_nav(row, cumulative, factor(row.bar.date)) for row, cumulative in navs]
        elif "adj" in api:
            factor, loaded = _factor_on(listing), CHINA.last_day_past(_FACTORS_LOADED_AT, now)
            rows = rows_between(listing, start, min(end, loaded), fillers=True)
            days = [row.bar.date for row in distort(rows, faults)[::-1]]
            records = [{"trade_date": day, "adj_factor": round(factor(day), 3)} for day in days]
        else:
            rows = rows_between(listing, start, min(end, exchange.last_day_past(_BARS_LOADED_AT, now)))
            records = [_bar(row, in_lots=exchange is CHINA) for row in distort(rows, faults)[::-1]]
        return [{"ts_code": code, **record} for record in records]

    def _stocks(self, status: str, today: date) -> list[_Record]:
        return [
            {"ts_code": symbol, "name": name, "list_date": listed, "delist_date": gone}
            for symbol, name, listed, delisted in (*self.market.stocks.values(), _BEIJING_STOCK)
            for gone in [delisted if delisted and delisted <= today else None]
            if listed <= today and status == ("D" if gone else "L")
        ]

    def _calendar(self, start: date, end: date) -> list[_Record]:
        sessions = set(self.market.sessions["CN"])
        days = (end - timedelta(days=back) for back in range((end - start).days + 1))
        return [{"exchange": "SSE", "cal_date": day, "is_open": int(day in sessions)} for day in days]


def _body(request: Request) -> dict[str, Any]:
    body = request.json
    return body if isinstance(body.get("params", {}), dict) else {}


def _cell(value: object) -> object:
    return f"{value:%Y%m%d}" if isinstance(value, date) else value


def _error(code: int, message: str) -> Response:
    return json_response({"request_id": "made-up", "code": code, "data": None, "msg": message})


def _code(listing: Listing) -> str:
    """A fund that is listed goes by its exchange. Those that start with 519 are not."""
    if listing.suffix == "OF" and re.match("5(?!19)|1[56]", listing.code):
        return f"{listing.code}.{'SH' if listing.code[0] == '5' else 'SZ'}"
    return listing.code if listing.suffix == "US" else listing.symbol


def _bar(row: Row, *, in_lots: bool) -> _Record:
    bar, percent = row.bar, round(percent_change(row) or 0, 4)
    return {
        "trade_date": bar.date,
        **bar.prices,
        "pre_close": row.reference,
        "change": row.reference and round(bar.close - row.reference, 4),
        "pct_chg": percent,
        "pct_change": percent,
        "vol": bar.volume and bar.volume / (100 if in_lots else 1),
        "amount": bar.amount and bar.amount / (1000 if in_lots else 1),
    }


def _factor_on(listing: Listing) -> Callable[[date], float]:
    """Return a function that gives a day's backward factor, which starts from 1."""
    steps, factor = [(date.min, 1.0)], 1.0
    for event in sorted(listing.events, key=lambda event: event.date):
        for row in rows_between(listing, event.date, event.date, fillers=True):
            if row.previous_close and row.reference:
                factor *= row.previous_close / row.reference
                steps.append((event.date, factor))
    return lambda day: next(factor for since, factor in reversed(steps) if since <= day)


def _nav(row: Row, cumulative: float, factor: float) -> _Record:
    return {
        "ann_date": row.bar.date + timedelta(days=1),
        "nav_date": row.bar.date,
        "unit_nav": row.bar.close,
        "accum_nav": cumulative,
        "adj_nav": round(row.bar.close * factor, 4),
    }


def _payouts(listing: Listing, today: date) -> list[_Record]:
    paid = [(event.date, event.cash) for event in listing.events if event.cash and event.date <= today]
    return [
        {"div_proc": "实施", "ex_date": day, "net_ex_date": day, "div_cash": cash} for day, cash in paid[::-1]
    ]
