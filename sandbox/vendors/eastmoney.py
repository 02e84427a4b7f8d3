"""Eastmoney's fund NAVs: the whole history as a script, and a paged table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from math import sin

from ..http_stand_in import HTML, HttpStandIn, Request, Response, compact_json, html_page, json_response
from ..listing import CHINA, Event, Listing
from ..market import FUNDS
from ..rows import Nav, Row, published_navs
from . import eastmoney_datacenter, eastmoney_funds

_SERVICES = (eastmoney_funds.SERVICE, eastmoney_datacenter.SERVICE)
_SCRIPT = re.compile(r"/pingzhongdata/(\w+)\.js")
_NOT_FOUND = "/notfound.html"
_INCOME_PER_10000_UNITS = 0.45


class Eastmoney(HttpStandIn):
    data_operations = ("script", "table", "names", *(name for one in _SERVICES for name in one.operations))

    def identify(self, request: Request) -> tuple[str, str | None]:
        for service in _SERVICES:
            if identified := service.identify(request):
                return identified
        if match := _SCRIPT.fullmatch(request.path):
            return "script", f"{match[1]}.OF"
        if request.path == "/f10/lsjz":
            return "table", f"{request.query.get('fundCode', '')}.OF"
        return "names" if request.path == "/js/fundcode_search.js" else "other", None

    def answer_other(self, request: Request) -> Response:
        return html_page(200 if request.path == _NOT_FOUND else 404, "No such page")

    def answer(self, request: Request) -> Response:
        for service in _SERVICES:
            if request.operation in service.operations:
                return service.answer(self, request)
        if request.operation == "names":
            return Response(f"\ufeffvar r = {compact_json(FUNDS)};".encode(), "application/javascript")
        listing, now = request.listing, self.clock()
        if request.operation == "table":
            return _table(request, now)
        if not listing:
            # This redirect is relative, unlike the vendor's, so a client that follows it stays on loopback.
            return Response(b"", HTML, 302, {"Location": _NOT_FOUND})
        return _script(listing, published_navs(listing, request.faults, now)[::-1], now)


def _script(listing: Listing, navs: list[Nav], now: datetime) -> Response:
    is_money_fund = listing.kind == "money_fund"
    stamps = [CHINA.timestamp(row.bar.date, time()) * 1000 for row, _ in navs]
    variables: dict[str, object] = {"fS_name": listing.name, "fS_code": listing.code}
    if is_money_fund:  # no such script is recorded: made up, from what AKShare reads
        yields = list(zip(stamps, (_yields(row.bar.date) for row, _ in navs), strict=True))
        variables["Data_millionCopiesIncome"] = [[stamp, income] for stamp, (income, _) in yields]
        variables["Data_sevenDaysYearIncome"] = [[stamp, rate] for stamp, (_, rate) in yields[1:]]
    else:
        variables["Data_netWorthTrend"] = [
            {
                "x": stamp,
                "y": round(row.bar.close, 4),
                "equityReturn": round(_daily_return(row) or 0, 2),
                "unitMoney": _event_text(row.events),
            }
            for stamp, (row, _) in zip(stamps, navs, strict=True)
        ]
        variables["Data_ACWorthTrend"] = list(zip(stamps, (nav.cumulative for nav in navs), strict=True))
    variables["Data_grandTotal"] = []
    generated = f"{now.astimezone(CHINA.zone):%Y-%m-%d %H:%M:%S}"
    text = f"\ufeff/** * 虚构数据 *//*{generated}*/var ishb={compact_json(is_money_fund)};"
    text += "".join(f"/*虚构*/var {name} = {compact_json(value)};" for name, value in variables.items())
    return Response(text.encode(), "application/javascript", rows=len(navs))


def _yields(day: date) -> tuple[float, float]:
    """Return a money fund's income on 10,000 units, and its seven-day yield in percent."""
    week = [_INCOME_PER_10000_UNITS + 0.06 * sin((day.toordinal() - back) / 17) for back in range(7)]
    return round(week[0], 4), round(sum(week) / 7 * 365 / 100, 3)


def _event_text(events: Sequence[Event]) -> str:
    """The vendor leaves the numbers out. No day with both kinds is recorded, so joining them is made up."""
    texts = ["分红：每10份派现金元" for event in events if event.cash]
    texts += ["拆分：每份基金份额折算份" for event in events if event.split != 1]
    return "；".join(texts)


def _daily_return(row: Row) -> float | None:
    """Unlike an exchange, the vendor adds a payout to the day's NAV and leaves the last NAV as it was."""
    worth = row.bar.close
    for event in reversed(row.events):
        worth = worth * event.split + event.cash
    return (worth / row.previous_close - 1) * 100 if row.previous_close else None


def _table(request: Request, now: datetime) -> Response:
    if "eastmoney.com" not in request.headers.get("Referer", ""):
        return _table_page("", -999, 0, 0, 0)
    query, listing = request.query, request.listing
    page, size = int(query.get("pageIndex", 1)), int(query.get("pageSize", 20))
    start = date.fromisoformat(query["startDate"]) if "startDate" in query else date.min
    end = date.fromisoformat(query["endDate"]) if "endDate" in query else date.max
    navs = published_navs(listing, request.faults, now, start, end)
    records = [_record(listing, *nav) for nav in navs[(page - 1) * size : page * size] if listing]
    data = {"LSJZList": records, "FundType": "001", "SYType": None, "isNewType": False, "Feature": ""}
    return replace(_table_page(data, 0, len(navs), size, page), rows=len(records))


def _table_page(data: object, error: int, total: int, size: int, page: int) -> Response:
    paging = {"TotalCount": total, "Expansion": None, "PageSize": size, "PageIndex": page}
    return json_response({"Data": data, "ErrCode": error, "ErrMsg": None, **paging})


def _record(listing: Listing, row: Row, cumulative: float) -> dict[str, str | None]:
    nav, change = row.bar.close, _daily_return(row)
    if listing.kind == "money_fund":  # the same two keys, with another meaning
        nav, cumulative = _yields(row.bar.date)
    record = {
        "FSRQ": row.bar.date.isoformat(),
        "DWJZ": f"{nav:.4f}",
        "LJJZ": f"{cumulative:.4f}",
        "SDATE": None,
        "ACTUALSYI": "",
        "NAVTYPE": "1",
        "JZZZL": "" if change is None else f"{change:.2f}",
        "SGZT": "开放申购",
        "SHZT": "开放赎回",
        "FHFCZ": "",
        "FHFCZ10": None,
        "FHFCBZ": "",
        "DTYPE": None,
        "FHSP": "",
    }
    for event in row.events:
        if event.split != 1:
            ratio = f"{event.split:.10g}"
            record.update(FHFCZ=ratio, FHFCZ10=ratio, FHFCBZ="106", FHSP=f"每份基金份额折算{ratio}份")
        elif event.cash:
            per_ten = event.cash * 10
            record.update(FHFCZ=f"{event.cash:.10g}", FHFCZ10=f"{per_ten:.10g}", FHFCBZ="0")
            record.update(FHSP=f"每10份派现金{per_ten:.4f}元")
    return record
