"""The SEC's list of tickers, and the facts of made-up filings."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

from ..faults import has, truncated
from ..http_stand_in import HttpStandIn, Request, Response, html_page, json_response
from ..listing import NEW_YORK

# The sandbox never sends the user's own contact.
MADE_UP_CONTACT = {"contact": "Made-up Caller made-up@example.com"}


class _Filer(NamedTuple):
    cik: int
    name: str
    tickers: str
    first_year: int = 2015
    is_foreign: bool = False  # it files one 20-F a year, in yuan
    is_ifrs: bool = False


# The names and numbers are real, but for the last. Every figure is made up.
_FILERS = (
    _Filer(320193, "Apple Inc.", "AAPL"),
    _Filer(789019, "MICROSOFT CORP", "MSFT"),
    _Filer(1045810, "NVIDIA CORP", "NVDA"),
    _Filer(1652044, "Alphabet Inc.", "GOOGL GOOG"),
    _Filer(1067983, "BERKSHIRE HATHAWAY INC", "BRK-B BRK-A"),
    _Filer(1577552, "Alibaba Group Holding Ltd", "BABA", is_foreign=True),
    _Filer(1997711, "Logistic Properties of the Americas", "LPA", is_foreign=True, is_ifrs=True),
    _Filer(9000001, "Made-up New Company", "NEWCO", first_year=2024),
)
# Each company splits 2 for 1, takes up a new concept for its revenue, and lowers one year by a fifth.
_SPLIT_ON, _NEW_REVENUE_FROM = date(2024, 5, 20), date(2019, 1, 1)
_RESTATED_YEAR, _RESTATED_ON = 2022, date(2023, 9, 15)
_NEW_REVENUE = "RevenueFromContractWithCustomerExcludingAssessedTax"
_SHARES, _YUAN_A_DOLLAR = 1e9, 7

# Each concept has its name under IFRS, and is a multiple of the revenue.
_INCOME = {
    "SalesRevenueNet": ("Revenue", 1),
    "GrossProfit": ("GrossProfit", 0.4),
    "ResearchAndDevelopmentExpense": ("ResearchAndDevelopmentExpense", 0.08),
    "OperatingIncomeLoss": ("ProfitLossFromOperatingActivities", 0.25),
    "NetIncomeLoss": ("ProfitLossAttributableToOwnersOfParent", 0.2),
    "EarningsPerShareDiluted": ("DilutedEarningsLossPerShare", 0.2 / _SHARES),
}
_CASH_FLOW = {
    "NetCashProvidedByUsedInOperatingActivities": ("CashFlowsFromUsedInOperatingActivities", 0.22),
    "NetCashProvidedByUsedInInvestingActivities": ("CashFlowsFromUsedInInvestingActivities", -0.1),
    "NetCashProvidedByUsedInFinancingActivities": ("CashFlowsFromUsedInFinancingActivities", -0.07),
    "PaymentsToAcquirePropertyPlantAndEquipment": (
        "PurchaseOfPropertyPlantAndEquipmentClassifiedAsInvestingActivities",
        0.08,
    ),
}
_BALANCE = {
    "Assets": ("Assets", 3),
    "Liabilities": ("Liabilities", 1.2),
    "StockholdersEquity": ("EquityAttributableToOwnersOfParent", 1.8),
    "CashAndCashEquivalentsAtCarryingValue": ("CashAndCashEquivalents", 0.5),
}


class _Filing(NamedTuple):
    filed: date
    form: str
    year: int
    quarter: int


class Sec(HttpStandIn):
    data_operations = ("filers", "facts")

    def identify(self, request: Request) -> tuple[str, str | None]:
        if not re.fullmatch(r"/api/xbrl/companyfacts/CIK\d{10}\.json", request.path):
            return "filers" if request.path == "/files/company_tickers.json" else "other", None
        filer = _filer_of(request)
        return "facts", f"{filer.tickers.split()[0].replace('-', '.')}.US" if filer else None

    def blocked_reply(self) -> Response:
        return html_page(403, "Request Rate Threshold Exceeded")

    def answer(self, request: Request) -> Response:
        if not re.fullmatch(r"[^()]*\S \S+@\S+\.[^()]+", request.headers.get("User-Agent", "")):
            return html_page(403, "Undeclared Automated Tool")
        if request.operation == "filers":
            rows = [
                {"cik_str": one.cik, "ticker": ticker, "title": one.name}
                for one in _FILERS
                for ticker in one.tickers.split()
            ]
            return json_response({} if has(request.faults, "empty") else dict(enumerate(rows)))
        if (filer := _filer_of(request)) is None:
            return self.answer_other(request)
        if has(request.faults, "wrong_instrument"):
            filer = _FILERS[_FILERS.index(filer) - 1]
        filings = sorted(_filings(filer, NEW_YORK.today(self.clock())))
        filings, factor = list(truncated(filings[::-1], request.faults))[::-1], 1.0
        for fault in request.faults:
            filings = [one for one in filings if fault.kind != "gap" or one.filed not in fault.days]
            factor *= fault.factor if fault.kind == "wrong_values" else 1
        taxonomy = {"ifrs-full" if filer.is_ifrs else "us-gaap": _concepts(filer, filings, factor)}
        cik = f"{filer.cik:010d}" if filer.is_ifrs else filer.cik
        facts = {} if has(request.faults, "empty") else taxonomy
        return json_response({"cik": cik, "entityName": filer.name, "facts": facts})


def _filer_of(request: Request) -> _Filer | None:
    return next((one for one in _FILERS if request.path.endswith(f"CIK{one.cik:010d}.json")), None)


def _filings(filer: _Filer, today: date) -> Iterator[_Filing]:
    annual = "20-F" if filer.is_foreign else "10-K"
    for year in range(filer.first_year, today.year + 1):
        filings = [_Filing(date(year + 1, 2, 10), annual, year, 4)]
        if not filer.is_foreign:
            filings += [
                _Filing(date(year, 3 * quarter + 2, 5), "10-Q", year, quarter) for quarter in (1, 2, 3)
            ]
            filings.append(_Filing(date(year + 1, 4, 1), "DEF 14A", year, 4))
        if year == _RESTATED_YEAR:
            filings.append(_Filing(_RESTATED_ON, f"{annual}/A", year, 4))
        yield from (one for one in filings if one.filed <= today)


def _concepts(filer: _Filer, filings: list[_Filing], factor: float) -> dict[str, Any]:
    concepts: dict[str, Any] = {}
    latest: dict[tuple[object, ...], dict[str, Any]] = {}
    for number, filing in enumerate(filings):
        is_proxy = filing.form == "DEF 14A"
        about = {
            "accn": f"{filer.cik:010d}-{filing.filed:%y}-{number:06d}",
            "fy": None if is_proxy else filing.year,
            "fp": None if is_proxy else "FY" if filing.quarter == 4 else f"Q{filing.quarter}",
            "form": filing.form,
            "filed": str(filing.filed),
        }
        for concept, unit, start, end, value in _facts(filer, filing, factor):
            fact: dict[str, Any] = (
                ({"start": str(start)} if start else {}) | {"end": str(end), "val": value} | about
            )
            described = concepts.setdefault(concept, {"label": None, "description": None, "units": {}})
            described["units"].setdefault(unit, []).append(fact)
            latest[concept, unit, start, end] = fact
    for fact in latest.values():  # only a period's last fact has a frame
        fact["frame"] = f"CY{fact['end'][:4]}" + ("" if "start" in fact else "Q4I")
    return concepts


def _facts(
    filer: _Filer, filing: _Filing, factor: float
) -> Iterator[tuple[str, str, date | None, date, float]]:
    """Yield a filing's facts, with those of earlier years. Nobody files a fourth quarter by itself."""
    months = 3 * filing.quarter
    for year in range(filing.year - (2 if filing.quarter == 4 else 1), filing.year + 1):
        revenue = (10 + filer.cik % 90) * 1e8 * (year - 2005) * factor
        revenue *= 0.8 if year == _RESTATED_YEAR and filing.filed >= _RESTATED_ON else 1
        end = date(year + months // 12, months % 12 + 1, 1) - timedelta(days=1)
        if filing.form == "DEF 14A":  # a proxy's table of pay quotes the income, here in millions
            yield "NetIncomeLoss", "USD", date(year, 1, 1), end, round(revenue * 0.2 / 1e6)
            continue
        parts: list[tuple[dict[str, tuple[str, Any]], date | None, float]] = [
            (_INCOME | _CASH_FLOW, date(year, 1, 1), months / 12),
            (_BALANCE, None, 1),
        ]
        if filing.quarter in (2, 3):
            parts.append((_INCOME, date(year, months - 2, 1), 1 / 4))
        rates = {"CNY" if filer.is_foreign else "USD": 1}
        rates |= {"USD": _YUAN_A_DOLLAR} if filer.is_foreign and year == filing.year else {}
        for table, start, share in parts:
            for name, (ifrs, multiple) in table.items():
                is_new = name == "SalesRevenueNet" and filing.filed >= _NEW_REVENUE_FROM
                concept = ifrs if filer.is_ifrs else _NEW_REVENUE if is_new else name
                for currency, rate in rates.items():
                    value = revenue * share * multiple / rate
                    if name == "EarningsPerShareDiluted":
                        value /= 2 if filing.filed >= _SPLIT_ON else 1
                        yield concept, f"{currency}/shares", start, end, round(value, 2)
                    else:
                        yield concept, currency, start, end, round(value)
