"""Eastmoney's profiles, holdings and reports of funds. All but a few names and codes are made up."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from ..faults import has
from ..http_stand_in import HTML, HttpStandIn, Request, Response, json_response
from ..listing import CHINA, Listing
from ..market import FUNDS, STOCKS
from ..services import Service

_OPERATIONS = {
    "/FundMNewApi/FundMNDetailInformation": "profile",
    "/FundMNewApi/FundMNInverstPosition": "holdings",
    "/f10/JJGG": "reports",
}
_PAGE = re.compile(r"/jbgk_(\w+)\.html")
_MOST_PAGE_ROWS = 100
_DAYS_TO_QUARTERLY, _DAYS_TO_FULL = 22, {6: 60, 12: 88}
_QUARTER_ENDS = ((3, 31), (6, 30), (9, 30), (12, 31))
_BLANK = "--"
_SCOPE = "虚构的投资范围:本基金可投资于依法发行上市的股票、债券、货币市场工具及其他金融工具。\n" * 4


class _Fund(NamedTuple):
    name: str
    category: str = "指数型-股票"
    index_code: str = _BLANK
    index_name: str = _BLANK
    etf: str | None = None


_CSI_300 = ("000300", "沪深300指数")
_NAMED = {code: name for code, _, name, *_ in FUNDS}
_FUNDS = {
    "000198": _Fund(_NAMED["000198"], "货币型-普通货币"),
    "161725": _Fund(_NAMED["161725"], "指数型-股票", "399997", "中证白酒指数"),
    "510300": _Fund(_NAMED["510300"], "指数型-股票", *_CSI_300),
    "510310": _Fund("虚构沪深300ETF", "指数型-股票", *_CSI_300),
    "110020": _Fund("虚构沪深300ETF联接", "指数型-股票", *_CSI_300, etf="510310"),
    "510500": _Fund("虚构中证500ETF", "指数型-股票", "000905", "中证500指数"),
    "159915": _Fund("虚构创业板ETF", "指数型-股票", "399006", "创业板指数(价格)"),
    "513100": _Fund("虚构纳指ETF", "指数型-海外股票", "NDX100", "纳斯达克100指数"),
    "518880": _Fund("虚构黄金ETF", "指数型-其他", "AU9999", "黄金9999"),
}
# Each has a code, a name and the vendor's number for its market.
_MAINLAND = [(symbol[:6], name, "1" if symbol.endswith("SH") else "0") for symbol, name, _ in STOCKS[:7]]
_MAINLAND += [(f"60{number}000", f"虚构股份{number}", "1") for number in (1, 3, 5)]
_AMERICAN = [("AAPL", "苹果", "105"), ("MSFT", "微软", "105"), ("BRK_B", "伯克希尔B", "106")]


class _Report(NamedTuple):
    published: date
    period_end: date
    title: str


def _identify(request: Request) -> tuple[str, str | None] | None:
    if match := _PAGE.fullmatch(request.path):
        return "page", f"{match[1]}.OF"
    code = request.query.get("FCODE") or request.query.get("fundcode", "")
    return (_OPERATIONS[request.path], f"{code}.OF") if request.path in _OPERATIONS else None


def _answer(stand_in: HttpStandIn, request: Request) -> Response:
    listing = None if has(request.faults, "empty") else request.listing
    reports = _reports(listing, CHINA.today(stand_in.clock())) if listing else []
    if request.operation == "page":
        return _page(listing)
    if request.operation == "reports":
        return _announcements(request, listing, reports)
    if re.search("Windows NT.*Chrome", request.headers.get("User-Agent", "")):
        return _envelope(None, error=61136403)
    if listing is None:
        return _envelope(None)
    latest = max((one.period_end for one in reports), default=None)
    if request.operation == "profile":
        return _envelope(_detail(listing, latest))
    day = date.fromisoformat(request.query["DATE"]) if "DATE" in request.query else latest
    if day is None or day not in (one.period_end for one in reports):
        return _envelope(None)
    return _envelope(_positions(listing, day), day=day)


def _fund(listing: Listing) -> _Fund:
    return _FUNDS.get(listing.code) or _Fund(_NAMED.get(listing.code, listing.name), "混合型-灵活")


def _envelope(data: object, *, error: int = 0, day: date | None = None) -> Response:
    message = "网络繁忙，请稍后重试！" if error else None
    status = {"ErrCode": error, "Success": not error, "ErrMsg": message, "ErrorCode": str(error)}
    counts = {"TotalCount": int(data is not None), "Expansion": day and str(day)}
    return json_response({"Datas": data, **status, **counts})


def _detail(listing: Listing, latest: date | None) -> dict[str, str]:
    fund = _fund(listing)
    tracks = fund.index_code != _BLANK
    benchmark = f"{fund.index_name}收益率*95%+活期存款利率(税后)*5%" if tracks else "虚构的业绩比较基准"
    return {
        "FCODE": listing.code,
        "SHORTNAME": fund.name,
        "FULLNAME": f"{fund.name}证券投资基金{'(LOF)' * listing.code.startswith('16')}",
        "FTYPE": fund.category,
        "ESTABDATE": str(listing.listed),
        "ENDNAV": f"{Random(listing.code).uniform(1e9, 9e10):.2f}" if latest else _BLANK,
        "FEGMRQ": str(latest or _BLANK),
        "NETNAV": "200000000",  # at launch
        "JJGS": "虚构基金",
        "TGYH": "虚构银行",
        "JJJL": "张三,李四",
        "BENCH": benchmark,
        "PERFCMP": benchmark,
        "INDEXCODE": fund.index_code,
        "INDEXNAME": fund.index_name,
        "MGREXP": "0.15%" if tracks else "1.20%",
        "TRUSTEXP": "0.05%" if tracks else "0.20%",
        "SALESEXP": _BLANK,
        "INVTGT": "虚构的投资目标。",
        "INVSTRA": "虚构的投资策略。\n第二段。",
    }


def _positions(listing: Listing, day: date) -> dict[str, object]:
    fund, draw = _fund(listing), Random(f"{listing.code}:{day}").uniform
    held = _AMERICAN if "海外" in fund.category else _MAINLAND
    if fund.category.startswith("混合"):
        held = [("00700", "腾讯控股", "116"), *held[:-1]]
    elif fund.etf or not fund.category.endswith("股票"):
        held = []
    weights = sorted((round(draw(1.5, 6), 2) for _ in held), reverse=True)
    stocks = [
        {"GPDM": code, "GPJC": name, "JZBL": f"{weight:g}", "NEWTEXCH": market}
        | {"INDEXCODE": "029999", "INDEXNAME": "虚构行业"}
        for (code, name, market), weight in zip(held, weights, strict=True)
    ]
    bonds = [
        {"ZQDM": f"01990{number}", "ZQMC": f"虚构国债0{number}", "ZJZBL": f"{draw(0.1, 4):.2f}"}
        for number in range(0 if fund.index_code != _BLANK else 5)
    ]
    etf = {"ETFCODE": fund.etf, "ETFSHORTNAME": fund.etf and _FUNDS[fund.etf].name}
    return {"fundStocks": stocks, "fundboods": bonds, "fundfofs": [], **etf}


def _reports(listing: Listing, today: date) -> list[_Report]:
    """Return those that are public, newest first."""

    def of_year(year: int) -> Iterator[_Report]:
        for quarter, (month, day) in enumerate(_QUARTER_ENDS, start=1):
            end = date(year, month, day)
            yield _Report(end + timedelta(days=_DAYS_TO_QUARTERLY), end, f"{year}年第{quarter}季度报告")
            if month in _DAYS_TO_FULL:
                kind = "年度" if month == 12 else "中期" if year >= 2020 else "半年度"
                yield _Report(end + timedelta(days=_DAYS_TO_FULL[month]), end, f"{year}年{kind}报告")

    launched = listing.listed or today
    every = (one for year in range(launched.year, today.year + 1) for one in of_year(year))
    return sorted(
        (one for one in every if launched < one.period_end and one.published <= today), reverse=True
    )


def _announcements(request: Request, listing: Listing | None, reports: list[_Report]) -> Response:
    if "fundf10.eastmoney.com" not in request.headers.get("Referer", ""):
        return json_response({"Data": "", "ErrCode": -999, "ErrMsg": "", "TotalCount": 0})
    kinds = {"3": ""} if request.query.get("type") == "3" else {"6": "提示性公告", "3": ""}
    rows = [
        {"FUNDCODE": listing.code, "TITLE": f"{_fund(listing).name}{one.title}{ending}", "NEWCATEGORY": kind}
        | {"PUBLISHDATE": f"{one.published}T00:00:00", "PUBLISHDATEDesc": str(one.published)}
        for one in reports
        for kind, ending in kinds.items()
        if listing
    ]
    page = int(request.query.get("pageIndex", 1))
    size = min(int(request.query.get("pageSize", 20)), _MOST_PAGE_ROWS)
    paging = {"TotalCount": len(rows), "PageSize": size, "PageIndex": page}
    return json_response({"Data": rows[(page - 1) * size : page * size], "ErrCode": 0, **paging})


def _page(listing: Listing | None) -> Response:
    """As on the vendor's, some cells are never closed. Its page for an unknown fund is not recorded."""
    purchase = (
        '<span style="text-decoration:line-through">1.20%（前端）</span><br>'
        "<span>天天基金优惠费率：<span>0.12%（前端）</span></span>"
    )
    sections = {"投资理念": "暂无数据", "投资范围": _SCOPE if listing else "暂无数据"}
    text = (
        f'<html><body><table class="info w790"><tr><th>基金代码</th><td>{listing.code if listing else "---"}'
        f"（前端）<th>基金类型</th><td>---</td></tr><tr><th>最高申购费率</th><td>{purchase}</td>"
        "<th>最高赎回费率</th><td>1.50%（前端）</td></tr></table>"
    ) + "".join(
        f'<div class="box"><h4 class="t"><label class="left">{label}</label><label class="right"></label>'
        f"</h4><p>\n{words}\n</p></div>"
        for label, words in sections.items()
    )
    return Response(f"{text}</body></html>".encode(), HTML)


SERVICE = Service((*_OPERATIONS.values(), "page"), _identify, _answer)
