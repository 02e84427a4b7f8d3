"""Eastmoney's data centre: China's economic series, its interbank rates, and government bonds' yields.

The vendor's own columns mislead: it dates a month or quarter by a day that is weeks before its publication,
and calls a yield EMM00166466. So a figure goes under the name and format that it has in Tushare's table.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import anyio

from ..bridges.call import Call
from ..contracts.answer import Preview
from ..contracts.capability import Pace
from ..contracts.datasets import Table
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .base import Provider
from .datasets import LPR_REFORM, STANDARD
from .parsing import Day, ListOf, OptionalNumber, Shape, parse, parse_rows
from .table_groups import TableGroup
from .tabular import VendorTable, table_of

# Clients that leave a second between requests report no refusals.
_PACE = Pace("datacenter-web.eastmoney.com", min_interval=1.0, burst=3, concurrency=2)
_PAGE_ROWS = 500  # it gives no more, whatever is asked for
_LAST_PAGE = 100  # it answers any later one with "busy"
_SECONDS_FOR_A_PAGE = 4.0  # with less time left, the pages in hand are served
_NO_ROWS, _BUSY = 9201, 9701

_SHIBOR = "RPT_IMP_INTRESTRATEN"
_SHANGHAI_YUAN = {"MARKET_CODE": "001", "CURRENCY_CODE": "CNY"}
_TENOR = "INDICATOR_ID"


class _Period(NamedTuple):
    column: str
    label: Callable[[date], str]


_DAY = _Period("date", "{:%Y%m%d}".format)
_MONTH = _Period("month", "{:%Y%m}".format)
_QUARTER = _Period("quarter", lambda day: f"{day.year}Q{(day.month + 2) // 3}")


class _Report(NamedTuple):
    """A report is one of the vendor's tables."""

    dated_by: str
    period: _Period
    columns: Mapping[str, str]  # ours: the vendor's column, or for Shibor the code of the tenor
    since: date = date.min  # earlier rows are left out


def _pairs(text: str) -> dict[str, str]:
    return {ours: theirs for ours, _, theirs in (pair.partition("=") for pair in text.split())}


_CPI = {
    f"{ours}_{figure}": f"{theirs}_{column}"
    for ours, theirs in _pairs("nt=NATIONAL town=CITY cnt=RURAL").items()
    for figure, column in _pairs("val=BASE yoy=SAME mom=SEQUENTIAL accu=ACCUMULATE").items()
}
_MONEY = {
    f"{ours}{figure}": f"{theirs}{column}"
    for ours, theirs in _pairs("m0=FREE_CASH m1=CURRENCY m2=BASIC_CURRENCY").items()
    for figure, column in (("", ""), ("_yoy", "_SAME"), ("_mom", "_SEQUENTIAL"))
}
_GDP = _pairs(
    "gdp=DOMESTICL_PRODUCT_BASE gdp_yoy=SUM_SAME pi=FIRST_PRODUCT_BASE pi_yoy=FIRST_SAME "
    "si=SECOND_PRODUCT_BASE si_yoy=SECOND_SAME ti=THIRD_PRODUCT_BASE ti_yoy=THIRD_SAME"
)
_YIELDS = _pairs(
    "cn_2y=EMM00588704 cn_5y=EMM00166462 cn_10y=EMM00166466 cn_30y=EMM00166469 "
    "us_2y=EMG00001306 us_5y=EMG00001308 us_10y=EMG00001310 us_30y=EMG00001312"
)
_TENORS = _pairs("on=001 1w=101 2w=102 1m=201 3m=203 6m=206 9m=209 1y=301")
# Tushare's ppi_accu is a change in percent. BASE_ACCUMULATE is an index, and so has another name.
_PPI = _pairs("ppi_yoy=BASE_SAME ppi_val=BASE ppi_accu_val=BASE_ACCUMULATE")
_REPORTS = {
    "RPT_ECONOMY_GDP": _Report("REPORT_DATE", _QUARTER, _GDP),
    "RPT_ECONOMY_CPI": _Report("REPORT_DATE", _MONTH, _CPI),
    "RPT_ECONOMY_PPI": _Report("REPORT_DATE", _MONTH, _PPI),
    "RPT_ECONOMY_PMI": _Report("REPORT_DATE", _MONTH, _pairs("pmi010000=MAKE_INDEX pmi020100=NMAKE_INDEX")),
    "RPT_ECONOMY_CURRENCY_SUPPLY": _Report("REPORT_DATE", _MONTH, _MONEY),
    "RPTA_WEB_RATE": _Report("TRADE_DATE", _DAY, _pairs("1y=LPR1Y 5y=LPR5Y"), since=LPR_REFORM),
    "RPTA_WEB_TREASURYYIELD": _Report("SOLAR_DATE", _DAY, _YIELDS),
    _SHIBOR: _Report("REPORT_DATE", _DAY, _TENORS),
}


def _table(dataset: str, api: str, units: Mapping[str, str], **options: Any) -> Table:
    report = _REPORTS[api]
    dated_by = report.period.column
    usual: dict[str, Any] = {
        "params": {},
        "columns": " ".join([dated_by, *report.columns]),
        "public_on": dated_by if report.period is _DAY else "",
    }
    return Table(
        STANDARD[dataset],
        api,
        units=units,
        dated_by=dated_by,
        page_rows=_PAGE_ROWS,
        is_fallback=True,
        **usual | options,
    )


def _ending(columns: Mapping[str, str], *endings: str) -> str:
    return " ".join(name for name in columns if name.endswith(endings))


_YI, _YEARLY, _INDEX = "100 million CNY", "% a year", "a year before = 100"
# Only the daily tables are known to take a range. Each of the others fits one page, and is read whole.
_DAILY: dict[str, Any] = {
    "params": {"start": "{start}", "end": "{end}"},
    "preview": Preview(rows=10, whole_up_to=25),  # ten rows reach past the longest holiday
}
# fmt: off
_TABLES = (
    _table(
        "gdp", "RPT_ECONOMY_GDP",
        {f"{_YI}, year to date": "gdp pi si ti", "% on the year, year to date": _ending(_GDP, "_yoy")},
        lines="gdp_yoy", since=date(2006, 1, 1), months_apart=3,
    ),
    _table(
        "cpi", "RPT_ECONOMY_CPI",
        {"%": _ending(_CPI, "_yoy", "_mom"), _INDEX: _ending(_CPI, "_val", "_accu")},
        lines="nt_yoy nt_mom", since=date(2008, 1, 1), months_apart=1,
    ),
    _table(
        "ppi", "RPT_ECONOMY_PPI", {"%": "ppi_yoy", _INDEX: "ppi_val ppi_accu_val"},
        lines="ppi_yoy", since=date(2006, 1, 1), months_apart=1,
    ),
    _table(
        "pmi", "RPT_ECONOMY_PMI",
        {"manufacturing index": "pmi010000", "non-manufacturing index": "pmi020100"},
        lines="pmi010000 pmi020100", since=date(2008, 1, 1), months_apart=1,
    ),
    _table(
        "money_supply", "RPT_ECONOMY_CURRENCY_SUPPLY",
        {_YI: "m0 m1 m2", "%": _ending(_MONEY, "_yoy", "_mom")},
        lines="m1_yoy m2_yoy", since=date(2008, 1, 1), months_apart=1,
    ),
    _table("lpr", "RPTA_WEB_RATE", {_YEARLY: "1y 5y"}, lines="1y 5y", since=LPR_REFORM, months_apart=1),
    _table(
        "shibor", _SHIBOR, {_YEARLY: " ".join(_TENORS)}, lines="on 3m 1y", narrows=True, **_DAILY,
        daily={"trading_days": " ".join(_TENORS)},
    ),
    _table(
        "treasury_yields", "RPTA_WEB_TREASURYYIELD", {_YEARLY: " ".join(_YIELDS)},
        lines="cn_2y cn_10y us_2y us_10y", **_DAILY,
        daily={"trading_days": "cn_2y cn_5y cn_10y cn_30y", "us_bonds": "us_2y us_5y us_10y us_30y"},
        note="Each country's yields are of its own day, and blank where it was closed or has yet to close.",
    ),
)
# fmt: on


class _Result(Shape):
    pages: int
    count: int
    data: ListOf[dict[str, Any]]


class _Reply(Shape):
    success: bool
    code: int
    message: str | None = None
    result: _Result | None = None


class _Row(Shape):
    day: Day
    figures: dict[str, OptionalNumber]


async def _read(
    provider: Provider, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
) -> VendorTable:
    """Read the pages, newest first. A table with fewer rows than the vendor counted is marked as cut."""
    report = _REPORTS[api]
    wanted = [name for name in report.columns if name in fields] or list(report.columns)
    query = _query(api, params, [report.columns[name] for name in wanted]) | {"pageSize": str(page_rows)}
    if (first := await _page(provider, query, 1, call)) is None:
        return VendorTable([], [])
    rows = _rows(api, first.data)
    for number in range(2, min(first.pages, _LAST_PAGE) + 1):
        if (rows and rows[-1].day < report.since) or call.seconds_left < _SECONDS_FOR_A_PAGE:
            break
        if (page := await _page(provider, query, number, call)) is None:  # it can say so by accident
            break
        rows += _rows(api, page.data)
    # A row that is published between two requests pushes another onto both pages.
    distinct = len({(row.day, *row.figures) for row in rows})
    cut = distinct < first.count and not (rows and rows[-1].day < report.since)
    if cut and api == _SHIBOR:  # the rest of the oldest day is on the next page
        rows = [row for row in rows if row.day != rows[-1].day]
    return await anyio.to_thread.run_sync(lambda: table_of(_joined(report, wanted, rows), cut=cut))


def _query(api: str, params: Mapping[str, str], tenors: Sequence[str]) -> dict[str, str]:
    dated_by = _REPORTS[api].dated_by
    # Naming a column that has been renamed would fail the whole request.
    query = {"reportName": api, "columns": "ALL", "sortColumns": dated_by, "sortTypes": "-1"}
    # The filter is a query language, so nothing enters it but our own constants and dates that parse.
    bounds = ((sign, params[name]) for name, sign in (("start", ">="), ("end", "<=")) if name in params)
    terms = [f"{dated_by}{sign}'{date.fromisoformat(day)}'" for sign, day in bounds]
    if api == _SHIBOR:
        terms += [f'{column}="{value}"' for column, value in _SHANGHAI_YUAN.items()]
        terms.append(f"""{_TENOR} in ("{'","'.join(tenors)}")""")
        query |= {"sortColumns": f"{dated_by},{_TENOR}", "sortTypes": "-1,1"}  # ties could fall on two pages
    if terms:
        query["filter"] = "".join(f"({term})" for term in terms)
    return query | {"source": "WEB", "client": "WEB"}


async def _page(provider: Provider, query: Mapping[str, str], number: int, call: Call) -> _Result | None:
    """Return None where the vendor says that there are no rows. Its failures come under HTTP 200."""
    url = f"https://{_PACE.host}/api/data/v1/get"
    reply = parse(_Reply, await provider.fetch(url, call, {**query, "pageNumber": str(number)}, pace=_PACE))
    if reply.code == _NO_ROWS:
        return None
    if reply.code or not reply.success:
        detail = f"code {reply.code}: {reply.message}"
        raise VendorFailure(Outcome.VENDOR_ERROR, detail, transient=reply.code == _BUSY)
    if reply.result is None:
        raise invalid("unexpected reply: a success without a result")
    return reply.result


def _rows(api: str, data: Sequence[Mapping[str, Any]]) -> list[_Row]:
    report, rows = _REPORTS[api], []
    for row in data:
        if api != _SHIBOR:
            figures = {theirs: row[theirs] for theirs in report.columns.values() if theirs in row}
        elif all(row.get(column) == value for column, value in _SHANGHAI_YUAN.items()):
            figures = {str(row.get(_TENOR)): row["IR_RATE"]} if "IR_RATE" in row else {}
        else:
            raise invalid("answered for another market or currency than Shanghai's yuan")
        if not figures:
            raise invalid(f"unexpected reply: a row has none of the figures of {api}")
        rows.append({"day": str(row.get(report.dated_by)).partition(" ")[0], "figures": figures})
    return parse_rows(_Row, rows)


def _joined(report: _Report, wanted: Sequence[str], rows: Sequence[_Row]) -> list[dict[str, object]]:
    """Return one record for each day, month or quarter that has a figure."""
    by_period: dict[str, dict[str, float | None]] = {}
    for row in (row for row in rows if row.day >= report.since):
        known = by_period.setdefault(label := report.period.label(row.day), {})
        if any(known.setdefault(name, value) != value for name, value in row.figures.items()):
            raise invalid(f"gave two different rows for {label}")
    given = {name for figures in by_period.values() for name in figures}
    columns = {ours: report.columns[ours] for ours in wanted if report.columns[ours] in given}
    return [
        {report.period.column: label, **{ours: figures.get(theirs) for ours, theirs in columns.items()}}
        for label, figures in by_period.items()
        if any(figures.get(theirs) is not None for theirs in columns.values())
    ]


GROUP = TableGroup(_TABLES, _PACE, _read)
