"""Made-up datasets, by the name of the vendor's API."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache

from ..faults import Fault
from ..listing import CHINA, Listing
from ..market import STOCKS
from ..rows import Row, distort, rows_between
from .baostock_industries import INDUSTRIES
from .economy import MONEY, SHIBOR, loan_prime_rates, near, published_months, wave
from .made_up_tables import BaostockTable, Record, TableQuery, TushareTable

_LOADED_AT = time(17)
_SHARES = 1e9
_INDUSTRIES = {"801120.SI": "食品饮料", "801780.SI": "银行"}
_SIZES = {"sm": 0.2, "md": 0.3, "lg": 0.3, "elg": 0.2}
_FLOWS = [f"{side}_{size}" for size in _SIZES for side in ("buy", "sell")] + ["net_mf"]


def _span(asked: TableQuery) -> tuple[date, date]:
    def day(name: str, default: str) -> date:
        return date.fromisoformat((asked.params.get("trade_date") or asked.params.get(name) or default)[:10])

    loaded = CHINA.last_day_past(_LOADED_AT, asked.now)
    return day("start_date", "20150101"), min(day("end_date", "21000101"), loaded)


def _sessions(asked: TableQuery) -> list[date]:
    first, last = _span(asked)
    return [day for day in reversed(asked.market.sessions.get("CN", [])) if first <= day <= last]


def _daily(make: Callable[[Row], Record]) -> Callable[[TableQuery], list[Record]]:
    def records(asked: TableQuery) -> list[Record]:
        rows = rows_between(asked.listing, *_span(asked)) if asked.listing else []
        return [{"trade_date": row.bar.date, **make(row)} for row in distort(rows, asked.faults)[::-1]]

    return records


@cache
def ratios(day: date) -> dict[str, float]:
    pe = wave("pe", day, 25, 9)
    return {"pe": pe, "pe_ttm": pe, "pb": round(pe / 5, 4), "ps": pe / 2, "ps_ttm": pe / 2}


def _valuation(row: Row) -> Record:
    return {
        "close": row.bar.close,
        "total_share": _SHARES / 1e4,
        "total_mv": row.bar.close * 1e5,
        **ratios(row.bar.date),
    }


def _money_flow(row: Row) -> Record:
    bought, record = wave("flow", row.bar.date, 0.5, 0.05), dict[str, float]()
    shares = {f"{side}_{size}": part for size, part in _SIZES.items() for side in ("buy", "sell")}
    for flow, part in (shares | {"net_mf": 2 * bought - 1}).items():
        record[f"{flow}_vol"] = round((row.bar.volume or 0) * part / 100)
        record[f"{flow}_amount"] = round((row.bar.amount or 0) * part / 1e4, 2)
    return record


def minute_bars(
    listing: Listing | None, first: date, last: date, minutes: int, faults: Sequence[Fault]
) -> Iterator[tuple[datetime, Record]]:
    """Yield bars that run in a straight line from each day's open to its close."""
    count = 240 // minutes
    for row in distort(rows_between(listing, first, last), faults) if listing else ():
        bar = row.bar
        opened, volume = bar.open or bar.close, int(bar.volume or 0) // count
        for at in range(count):
            before, after = (round(opened + (bar.close - opened) * step / count, 2) for step in (at, at + 1))
            passed = (at + 1) * minutes
            end = datetime.combine(bar.date, time(9, 30)) + timedelta(minutes=passed + 90 * (passed > 120))
            prices = {"open": before, "high": max(before, after), "low": min(before, after), "close": after}
            yield end, {**prices, "vol": volume, "volume": volume, "amount": round(volume * after, 2)}


def _minutes(asked: TableQuery) -> list[Record]:
    bars = minute_bars(
        asked.listing, *_span(asked), int(asked.params["freq"].removesuffix("min")), asked.faults
    )
    return [{"trade_time": str(end), **bar} for end, bar in reversed(list(bars))]


def _yearly(month: int, day: int, make: Callable[[date], Record]) -> Callable[[TableQuery], list[Record]]:
    def records(asked: TableQuery) -> list[Record]:
        (first, last), params = _span(asked), asked.params
        years = [int(params["year"])] if "year" in params else range(last.year, first.year - 1, -1)
        days = [date(year, month, day) for year in years] if asked.listing else []
        return [make(one) for one in days if first <= one <= last]

    return records


def _announced(day: date) -> dict[str, object]:
    return {"ann_date": day, "end_date": date(day.year - 1, 12, 31)}


def _dividends(asked: TableQuery) -> Iterator[Record]:
    for event in asked.listing.events if asked.listing else ():
        day, final = event.date, event.date - timedelta(days=7)
        is_in_year = asked.params.get("year", str(day.year)) == str(day.year)
        if event.cash and final <= _span(asked)[1] and is_in_year:
            tushare = {"div_proc": "实施", "cash_div_tax": event.cash, "ex_date": day, "imp_ann_date": final}
            baostock = {"dividPlanDate": final, "dividOperateDate": day, "dividCashPsBeforeTax": event.cash}
            yield {**_announced(day - timedelta(days=60)), **tushare, **baostock}


def _fixed(record: Record) -> TushareTable:
    return TushareTable(" ".join(["ts_code", *record]), lambda _: [record])


def _members(asked: TableQuery) -> Iterator[Record]:
    for symbol, name, _ in STOCKS:
        industry = "801780.SI" if "银行" in name else "801120.SI"
        record = {"ts_code": symbol, "l1_code": industry}
        if all(asked.params.get(key) in (value, None, "") for key, value in record.items()):
            names = {"name": name, "l1_name": _INDUSTRIES[industry]}
            yield {**record, **names, "in_date": "20100104", "is_new": "Y"}


def _top_list(asked: TableQuery) -> list[Record]:
    code = asked.params.get("ts_code", STOCKS[0][0])
    listed = {"ts_code": code, "l_buy": 3e8, "l_sell": 1e8, "net_amount": 2e8, "reason": "made up"}
    return [{"trade_date": day, **listed} for day in _sessions(asked)]


def _weights(asked: TableQuery) -> Iterator[Record]:
    for day in _sessions(asked):
        next_weekday = day + timedelta(days=3 if day.weekday() == 4 else 1)
        if next_weekday.month != day.month:
            yield from ({"con_code": symbol, "trade_date": day, "weight": 25.0} for symbol, *_ in STOCKS[:4])


def _fund_shares(asked: TableQuery) -> list[Record]:
    return [{"trade_date": day, "fd_share": wave("fd", day, 9e5, 1e5)} for day in _sessions(asked)]


def _holdings(asked: TableQuery) -> list[Record]:
    first, last = _span(asked)
    ends = [date(year, 12, 31) for year in range(first.year, last.year + 1)]
    held = {"symbol": STOCKS[0][0], "mkv": 5e8, "amount": 3e5}
    today = CHINA.today(asked.now)
    public = [day for end in ends if end <= last and (day := end + timedelta(days=22)) <= today]
    return [{**held, **_announced(day)} for day in public]


def _monthly(levels: dict[str, float], usual: bool = True) -> TushareTable:
    def records(asked: TableQuery) -> list[Record]:
        first, last = asked.params.get("start_m", "0"), asked.params.get("end_m", "9")
        return [
            {"month": f"{m:%Y%m}", **near(levels, m)}
            for m in published_months(asked.now)
            if first <= f"{m:%Y%m}" <= last
        ]

    columns = " ".join(["month", *levels])
    return TushareTable(columns, records) if usual else TushareTable("", records, on_request=columns)


def _gdp(asked: TableQuery) -> list[Record]:
    quarters = {
        f"{month.year}Q{month.month // 3}": month
        for month in published_months(asked.now)
        if month.month % 3 == 0
    }
    return [
        {"quarter": quarter, "gdp": month.month * 1e5, "gdp_yoy": wave("gdp", month, 5, 1)}
        for quarter, month in quarters.items()
        if asked.params.get("start_q", "0") <= quarter <= asked.params.get("end_q", "9")
    ]


def _money_supply(asked: TableQuery) -> list[Record]:
    columns = ("m0Month", "m0YOY", "m1Month", "m1YOY", "m2Month", "m2YOY")
    return [
        {"statYear": month.year, "statMonth": f"{month:%m}"}
        | dict(zip(columns, near(MONEY, month).values(), strict=True))
        for month in published_months(asked.now)[::-1]
        if asked.params["start_date"] <= f"{month:%Y-%m}" <= asked.params["end_date"]
    ]


def _shibor(asked: TableQuery) -> list[Record]:
    return [{"date": day, **near(SHIBOR, day)} for day in _sessions(asked)]


def _lpr(asked: TableQuery) -> list[Record]:
    first, last = _span(asked)
    rates = loan_prime_rates(asked.market.sessions["CN"], last)
    return [{"date": day, "1y": short, "5y": long} for day, short, long in rates if day >= first]


def _sector_flows(asked: TableQuery) -> Iterator[Record]:
    for day in _sessions(asked)[:1]:
        for number in range(1, 91):
            net, name = wave(f"flow {number}", day, 0, 30), f"Made-up {number}"
            yield {
                "trade_date": day,
                "ts_code": f"881{100 + number}.TI",
                "industry": name,
                "lead_stock": f"{name} leader",
                "pct_change": round(net / 10, 2),
                "net_buy_amount": round(100 + net, 2),
                "net_sell_amount": 100.0,
                "net_amount": net,
            }


# fmt: off
TUSHARE_TABLES: dict[str, TushareTable] = {
    "daily_basic": TushareTable(
        "ts_code trade_date close pe pe_ttm pb ps ps_ttm total_share total_mv", _daily(_valuation), 6000),
    "index_dailybasic": TushareTable(
        "ts_code trade_date pe pe_ttm pb", _daily(lambda row: ratios(row.bar.date)), 3000),
    "moneyflow": TushareTable(
        "ts_code trade_date " + " ".join(f"{flow}_vol {flow}_amount" for flow in _FLOWS),
        _daily(_money_flow), 6000),
    "stk_mins": TushareTable("ts_code trade_time close open high low vol amount", _minutes, 8000),
    "forecast": TushareTable("ts_code ann_date end_date type p_change_min p_change_max", _yearly(
        1, 20, lambda day: _announced(day) | {"type": "预增", "p_change_min": 10.0, "p_change_max": 20.0})),
    "express": TushareTable("ts_code ann_date end_date revenue n_income", _yearly(
        2, 25, lambda day: _announced(day) | {"revenue": 9e10, "n_income": 2e10})),
    "dividend": TushareTable(
        "ts_code end_date ann_date div_proc cash_div_tax ex_date imp_ann_date", _dividends),
    "stock_company": _fixed({"com_name": "Made-up Company", "reg_capital": _SHARES / 1e4, "employees": 1000}),
    "top_list": TushareTable("trade_date ts_code l_sell l_buy net_amount reason", _top_list, 10_000),
    "index_weight": TushareTable("index_code con_code trade_date weight", _weights),
    "index_classify": TushareTable("index_code industry_name level", lambda _: [
        {"index_code": code, "industry_name": name, "level": "L1"} for code, name in _INDUSTRIES.items()]),
    "index_member_all": TushareTable("l1_code l1_name ts_code name in_date out_date is_new", _members),
    "fund_basic": _fixed({"name": "Made-up Fund", "m_fee": 1.0, "c_fee": 0.2}),
    "fund_manager": _fixed({"ann_date": "20200102", "name": "Made-up Manager", "begin_date": "20200102"}),
    "fund_share": TushareTable("ts_code trade_date fd_share", _fund_shares),
    "fund_portfolio": TushareTable("ts_code ann_date end_date symbol mkv amount", _holdings),
    "cn_gdp": TushareTable("quarter gdp gdp_yoy", _gdp),
    "cn_cpi": _monthly({"nt_val": 101, "nt_yoy": 1, "nt_mom": 0.1}),
    "cn_ppi": _monthly({"ppi_yoy": -1, "ppi_mom": 0}),
    "cn_pmi": _monthly({"pmi010000": 50, "pmi020100": 51, "pmi030000": 50.5}, usual=False),
    "cn_m": _monthly(MONEY),
    "shibor": TushareTable(" ".join(["date", *SHIBOR]), _shibor),
    "shibor_lpr": TushareTable("date 1y 5y", _lpr),
    "moneyflow_ind_ths": TushareTable(
        "trade_date ts_code industry lead_stock close pct_change company_num pct_change_stock close_price "
        "net_buy_amount net_sell_amount net_amount", _sector_flows, 5000),
}
BAOSTOCK_TABLES: dict[str, BaostockTable] = {
    "query_forecast_report": BaostockTable(
        "code start_date end_date",
        "code profitForcastExpPubDate profitForcastExpStatDate profitForcastType profitForcastChgPctUp "
        "profitForcastChgPctDwn",
        _yearly(1, 20, lambda day: {
            "profitForcastExpPubDate": day, "profitForcastExpStatDate": date(day.year - 1, 12, 31),
            "profitForcastType": "预增", "profitForcastChgPctUp": 20.0, "profitForcastChgPctDwn": 10.0})),
    "query_performance_express_report": BaostockTable(
        "code start_date end_date",
        "code performanceExpPubDate performanceExpStatDate performanceExpUpdateDate "
        "performanceExpressTotalAsset",
        _yearly(2, 25, lambda day: {
            "performanceExpPubDate": day, "performanceExpStatDate": date(day.year - 1, 12, 31),
            "performanceExpUpdateDate": day, "performanceExpressTotalAsset": 2e11})),
    "query_dividend_data": BaostockTable(
        "code year yearType", "code dividPlanDate dividOperateDate dividCashPsBeforeTax", _dividends),
    "query_stock_industry": INDUSTRIES,
    "query_money_supply_data_month": BaostockTable(
        "start_date end_date", "statYear statMonth m0Month m0YOY m1Month m1YOY m2Month m2YOY", _money_supply),
}
# fmt: on
