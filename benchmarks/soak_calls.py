"""What the soak asks: every tool, every dataset, a mounted tool, and each provider of prices by name."""

import random
from datetime import date, timedelta
from itertools import chain, count
from typing import NamedTuple

from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.providers.catalog import Catalog
from crossquote.providers.registry import BUILT_IN

STOCKS = [f"600{number}.SH" for number in range(100, 112)]
PRICED = [*STOCKS, "000300.SH", "000905.SH", "510300.SH", "00700.HK", "AAPL.US"]
FUNDS = ["161100.OF", "161725.OF", "110020.OF", "510300.OF", "510500.OF"]
FUNDS_OF_COMPANIES = {"huatai": "510300", "southern": "510500"}
SNAPSHOT, FROZEN, SQL_ROWS = "soak", ["600100.SH", "000300.SH"], 20
MOUNT, MOUNTED_TOOL = "westock", "westock__data_kline"

# Most of these rank so low that they would be asked only when several others fail.
_PINNED = {
    **dict.fromkeys(("baostock", "tushare", "tencent", "sina", "westock", "wind"), "600100.SH"),
    **dict.fromkeys(("eastmoney", "akshare"), "161725.OF"),
    **{company: f"{code}.OF" for company, code in FUNDS_OF_COMPANIES.items()},
    "csindex": "000300.SH",
    "yfinance": "AAPL.US",
}
_QUERIES = ("浙商银行", "wly", "605001", "虚构货币", "巨子生物", "PRADA", "Starbucks", "雀巢", "no such name")
_CODES = {"stock": STOCKS[:3], "index": ["000300.SH"], "fund": ["161725.OF", "510300.OF"]}
_OWN_CODES = {"money_fund_yield": "000198.OF", "stock_industry": "600519.SH"}  # The others have no rows.
_CATALOG = Catalog(BUILT_IN)
_LAST_DAY = date(2025, 8, 29)  # Every range is over, so that its truth does not change during the run.


class Call(NamedTuple):
    kind: str  # what the report counts it as
    tool: str
    arguments: dict
    deadlines: int = 1  # how many it may take


class Calls:
    """Deals the kinds of call from shuffled decks, so that even a short run has them all."""

    def __init__(self, seed):
        self.chance, self.recent = random.Random(seed), []
        others = [self.indicators, self.nav, self.pinned, self.compare, self.fund, self.quotes, self.search]
        others += [self.mainland_statement, self.us_statement, self.describe, self.sql, self.mounted]
        self.makers = self.dealt([*[self.history] * 2, *[self.dataset] * 6, self.pinned, *others])
        self.datasets, self.providers = self.dealt(_CATALOG.datasets), self.dealt(_PINNED)

    def dealt(self, cards):
        return chain.from_iterable(self.chance.sample(list(cards), len(cards)) for _ in count())

    def next(self):
        if self.recent and self.chance.random() < 0.2:
            call = self.chance.choice(self.recent)
            return call._replace(arguments={k: v for k, v in call.arguments.items() if k != "cache"})
        self.recent = [*self.recent[-50:], call := next(self.makers)()]
        return call

    def session(self):
        day = _LAST_DAY - timedelta(self.chance.randrange(1600))
        return packaged_calendar("CN").session_before(day)

    def range(self, most_days=900):
        end = self.session()
        start = end - timedelta(self.chance.randrange(most_days // 20, most_days))
        return {"start": str(start), "end": str(end)}

    def cache(self):
        return {"cache": self.chance.choice(["auto", "refresh", "refresh"])}

    def series(self, kind, code, **more):
        tool = "get_nav_history" if code.endswith(".OF") else "get_price_history"
        return Call(kind, tool, {"code": code, **self.range(), **self.cache(), "limit": 2000, **more})

    def history(self):
        return self.series("history", self.chance.choice(PRICED))

    def indicators(self):
        return self.series("indicators", self.chance.choice(PRICED + FUNDS), indicators="ma20,ema12,rsi14")

    def nav(self):
        return self.series("nav", self.chance.choice(FUNDS))

    def pinned(self):
        provider = next(self.providers)
        return self.series("one provider", _PINNED[provider], provider=provider)

    def compare(self):
        extras = [{}, {"benchmark": "000300.SH"}, {"periods": "1m,ytd"}, {"currency": "CNY"}]
        codes = [*self.chance.sample(PRICED + FUNDS, 2), self.chance.choice(["00700.HK", "AAPL.US"])]
        arguments = {"codes": codes, **self.range(), **self.cache(), **self.chance.choice(extras)}
        return Call("compare", "compare_performance", arguments, deadlines=2)

    def fund(self):
        code = self.chance.choice(["161725", "510300", "110020", "513100", "000198"])
        parts = self.chance.choice(["all", "all", "profile", "holdings", "performance"])
        arguments = {"code": code, "parts": parts, "end": str(self.session()), "periods": "1m,1y"}
        return Call("fund", "get_fund", arguments | self.cache())

    def quotes(self):
        return Call("quotes", "get_quotes", {"codes": self.chance.sample(PRICED, 4)})

    def search(self):
        return Call("search", "search_instruments", {"query": self.chance.choice(_QUERIES)})

    def statement(self, kind, codes, statements):
        as_of = self.session()
        arguments = {"code": self.chance.choice(codes), "statement": self.chance.choice(statements)}
        arguments |= {"as_of": str(as_of), "start": str(as_of - timedelta(500)), **self.cache()}
        return Call(kind, "get_fundamentals", arguments)

    def mainland_statement(self):
        statements = ["income", "balance", "cashflow", "indicators", "growth_ratios", "dupont_ratios"]
        return self.statement("CN statements", ["600100.SH", "000858.SZ"], statements)

    def us_statement(self):
        return self.statement("US statements", ["AAPL", "MSFT", "BABA"], ["income", "balance", "cashflow"])

    def describe(self):
        topic = self.chance.choice(["overview", "state", "datasets", "snapshots"])
        return Call("describe", "describe", {"topic": topic})

    def sql(self):
        query = f"SELECT symbol, date, close FROM bars LIMIT {SQL_ROWS} OFFSET {self.chance.randrange(400)}"
        return Call("SQL on a snapshot", "run_sql", {"query": query, "snapshot": SNAPSHOT})

    def mounted(self):
        arguments = {"code": f"sh{self.chance.choice(STOCKS)[:6]}", **self.range(most_days=200)}
        return Call("mounted tool", MOUNTED_TOOL, arguments)

    def dataset(self):
        chance, dataset = self.chance, _CATALOG.datasets[name := next(self.datasets)]
        possible = {
            **self.range(most_days=20 if name == "minute_bars" else 400),
            "code": _OWN_CODES.get(name) or chance.choice(_CODES[dataset.code_type]),
            "date": str(self.session()),
            "pair": chance.choice(["USD/CNY", "HKD/CNY", "EUR/USD"]),
            "series": chance.choice(["cpi,pmi,lpr", "gdp,m2", "shibor"]),
        }
        arguments = {key: possible[key] for key in dataset.argument_names if key in possible}
        if name == "industry_members":
            del arguments["code"]
        if len(providers := list(_CATALOG.tables(name))) > 1 and chance.random() < 0.5:
            arguments["provider"] = chance.choice(providers)
        return Call(
            f"dataset {name}", "query_dataset", {"dataset": name, **arguments, **self.cache(), "limit": 2000}
        )


KINDS = [
    *("history", "indicators", "nav", "one provider", "compare", "fund", "quotes", "search", "describe"),
    *("CN statements", "US statements", "link as a resource", "link as a file", "SQL on a link"),
    *("SQL on a snapshot", "mounted tool", "live panel", "frozen panel"),
    *(f"dataset {name}" for name in _CATALOG.datasets),
]
