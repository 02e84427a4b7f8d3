"""When a fund's reports came out, from the titles in Eastmoney's list of its announcements."""

import re
import unicodedata
from datetime import date
from typing import Literal

from pydantic import Field

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.funds import Report
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .base import Provider
from .parsing import Day, ListOf, Number, Shape, check_codes, parse

PACE = Pace("api.fund.eastmoney.com")
_PERIODIC = "3"  # the vendor's category
_PAGE_ROWS = 100  # the most that the vendor gives
_MOST_PAGES = 10
_DIGITS = str.maketrans("〇○零O一二三四五六七八九", "0000123456789")
# A reminder, a correction or an auditor's report has more words after these, or between them.
_TITLE = re.compile(
    r"(20[0-9]{2})年?度?(?:第?([1-4])季度?|(中期|半年度?)|年度|(?<=年度))报告?(?:摘要|正文|\(摘要\)|\(正文\))?$"
)
_QUARTER_ENDS = {"1": (3, 31), "2": (6, 30), "3": (9, 30), "4": (12, 31)}


class _Announcement(Shape):
    code: str = Field(alias="FUNDCODE")
    title: str = Field(alias="TITLE")
    category: str | None = Field(None, alias="NEWCATEGORY")
    day: Day = Field(alias="PUBLISHDATEDesc")


class _Page(Shape):
    rows: ListOf[_Announcement] | Literal[""] | None = Field(alias="Data")
    error: int = Field(alias="ErrCode")
    total: Number = Field(0, alias="TotalCount")


async def fetch_reports(provider: Provider, code: str, call: Call) -> list[Report]:
    rows: list[_Announcement] = []
    url = f"https://{PACE.host}/f10/JJGG"
    headers = {"Referer": f"https://fundf10.eastmoney.com/jjgg_{code}_{_PERIODIC}.html"}
    for number in range(1, _MOST_PAGES + 1):
        params = {"fundcode": code, "pageIndex": str(number), "pageSize": str(_PAGE_ROWS), "type": _PERIODIC}
        page = parse(_Page, await provider.fetch(url, call, params, headers, pace=PACE))
        if page.error:
            raise VendorFailure(Outcome.VENDOR_ERROR, f"error {page.error}")
        if not page.rows and len(rows) < page.total:
            raise invalid(f"the list does not hold the {page.total:g} announcements that it counts")
        rows += page.rows or []
        if len(rows) >= page.total:
            break
    check_codes((row.code for row in rows), code)
    return list(dict.fromkeys(filter(None, map(_report, rows))))


def _report(row: _Announcement) -> Report | None:
    title = "".join(unicodedata.normalize("NFKC", row.title[-60:]).split()).translate(_DIGITS)
    if row.category != _PERIODIC or not (match := _TITLE.search(title)):
        return None
    year, quarter, half = match.groups()
    end = date(int(year), *_QUARTER_ENDS[quarter or ("2" if half else "4")])
    return Report(end, row.day, is_full=not quarter) if row.day > end else None
