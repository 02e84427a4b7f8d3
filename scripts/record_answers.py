"""Records whole answers to a broad set of requests, so that `diff -r` shows what a change did to them.

    python scripts/record_answers.py FOLDER [GROUP,GROUP...]

Each group becomes one JSON file. Only the library, the CLI and MCP are used, against the stand-in vendors
and with a fixed clock, so two runs on one commit write the same files.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crossquote.gateway import AsyncGateway, Gateway
from crossquote.gateway.cli import main as crossquote
from crossquote.gateway.sandboxed import stand_ins
from crossquote.sandbox import MADE_UP_KEYS
from recorder import Clock, Recorder

# These need no worker process, so they start quickly.
QUICK = "tushare tencent sina eastmoney cninfo"
WEEK = {"start": "2024-09-23", "end": "2024-09-27"}
SPLIT = {"start": "2024-05-16", "end": "2024-05-22"}
YEAR = {"start": "2023-10-01", "end": "2024-09-30"}
METRICS = ["period_return", "interval_return", "max_drawdown", "volatility", "high", "low", "price_change"]
STATEMENTS = ["income", "balance", "cashflow", "indicators"]

# A sound request of each operation, as the library takes it.
REQUESTS: dict[str, dict[str, Any]] = {
    "price_history": {"code": "600519.SH", **WEEK},
    "nav_history": {"code": "161725", **WEEK},
    "compare": {"codes": ["600519.SH", "161725.OF"], **WEEK},
    "quotes": {"codes": ["600519.SH"]},
    "search": {"query": "茅台"},
    "fundamentals": {
        "code": "600519.SH",
        "statement": "income",
        "as_of": "2024-09-27",
        "start": "2024-01-01",
    },
    "dataset": {"name": "valuation", "code": "600519.SH", **WEEK},
    "sql": {"query": "SELECT 6 * 7 AS answer"},
    "panel": {"symbols": ["600519.SH", "000300.SH"], **WEEK},
}
# Each operation's command and its MCP tool.
SHELL_NAMES = {
    "price_history": ("history", "get_price_history"),
    "nav_history": ("nav", "get_nav_history"),
    "compare": ("compare", "compare_performance"),
    "quotes": ("quote", "get_quotes"),
    "search": ("search", "search_instruments"),
    "fundamentals": ("fundamentals", "get_fundamentals"),
    "dataset": ("dataset", "query_dataset"),
    "sql": ("sql", "run_sql"),
}
# The datasets that take a code other than a stock's, or none.
DATASET_CODES = {
    **dict.fromkeys(["index_weights", "index_valuation"], "000300.SH"),
    **dict.fromkeys(["fund_profile", "fund_managers", "fund_holdings"], "161725.OF"),
    "fund_shares": "510300.SH",
}

Ask = Callable[..., Any]


def cli_shell(r: Recorder, *options: str) -> Ask:
    """Give a function that asks the CLI for what the library would be asked for."""

    def ask(operation: str, /, **arguments: Any) -> None:
        first = arguments.pop(next(iter(REQUESTS[operation])), [])
        words = list(first) if isinstance(first, list) else [str(first)]
        for name, value in arguments.items():
            option = f"--{name.replace('_', '-')}"
            words += [option] if value is True else [option, str(value)]
        r.cli(SHELL_NAMES[operation][0], *words, *options)

    return ask


def mcp_shell(tool: Ask) -> Ask:
    """Give a function that asks an MCP tool for what the library would be asked for."""

    def ask(operation: str, /, **arguments: Any) -> None:
        renamed = {"dataset" if name == "name" else name: value for name, value in arguments.items()}
        tool(SHELL_NAMES[operation][1], **renamed)

    return ask


def ask_each(ask: Ask, operations: Any = REQUESTS, **changes: Any) -> None:
    for operation in operations:
        ask(operation, **REQUESTS[operation] | changes)


def catalog(r: Recorder) -> dict[str, str]:
    """Return each dataset's name with the text that lists its arguments."""
    categories = json.loads(r.cli("dataset --format json"))
    return {name: about.rpartition("(")[2] for one in categories.values() for name, about in one.items()}


def history(r: Recorder) -> None:
    r.new_home(QUICK)
    with r.library() as ask:
        prices, navs = partial(ask, "price_history"), partial(ask, "nav_history")
        for code in ("600519.SH", "000300.SH", "510300.SH", "920748.BJ", "00700.HK", "HSI.HK", "AAPL"):
            for adjust in ("none", "forward", "hfq"):
                prices(code, **SPLIT, adjust=adjust)
        for frequency in ("weekly", "monthly"):
            prices("600519.SH", **YEAR, frequency=frequency, adjust="forward", metrics=METRICS)
            navs("161725", **YEAR, frequency=frequency, adjust="backward", metrics=METRICS)
        spellings = ["sh600519", 600519, "000001", "858", "830799.BJ", "113517.SH", "689999.SH", "161725.OF"]
        for code in [*spellings, "沪深300", "贵州茅台", "平安", "wly", "Apple", "CATL", "没有这个", "^GSPC"]:
            prices(code, **WEEK)
        for code in ("161725", "510300", "000198", "009999", "600519.SH", "华夏成长混合", "AAPL"):
            navs(code, **WEEK)
        prices("000001", **WEEK, type="index")
        prices("700", **WEEK, market="HK")
        prices("000858.SZ", "2023-03-01", "2023-03-14")  # a suspension
        prices("301999.SZ", "2024-03-11", "2024-03-19")  # a listing
        prices("301999.SZ", "2024-01-01", "2024-01-31")
        prices("600998.SH", "2022-06-27", "2022-07-06")  # a delisting
        prices("600519.SH", "2024-10-01", "2024-10-07")  # a holiday
        prices("600519.SH", "2026-10-12", "9999-12-31")
        prices("600519.SH", "2030-01-01", "2030-02-01")
        prices("600036.SH", limit=3)
        for page in ({"limit": 2}, {"limit": 2, "offset": 4}, {"offset": 99}):
            prices("600519.SH", **WEEK, **page)
        for day in ("2024-05-19", "2024-05-20", "2024-01-01"):
            prices("600519.SH", **SPLIT, adjust="forward", as_of=day)
        navs("161725", **WEEK, as_of="2024-09-26")
        navs("161725", "2024-09-01", "2024-09-30", adjust="forward")
        for provider in ("tencent", "eastmoney", "baostock"):
            prices("600519.SH", **SPLIT, adjust="forward", provider=provider)
        prices("689999.SH", **WEEK, strict=True)
    for providers, code in [
        ("baostock tencent", "600519.SH"),
        ("csindex baostock", "000300.SH"),
        ("yfinance tencent", "AAPL"),
        ("westock wind", "00700.HK"),
        ("wind", "600519.SH"),
    ]:
        r.new_home(providers)
        with r.library() as ask:
            ask("price_history", code, **SPLIT, adjust="forward")
            ask("price_history", code, **YEAR, frequency="monthly")
            ask("price_history", "600998.SH", "2022-06-27", "2022-07-06")
            ask("nav_history", "161725", **WEEK)


def cache(r: Recorder) -> None:
    cached = ["price_history", "nav_history", "compare", "fundamentals", "dataset", "panel"]
    for operation in cached:
        r.new_home(QUICK)
        with r.library() as ask:
            read = partial(ask_each, ask, [operation])
            for mode in ("only", "auto", "auto", "only", "refresh"):
                read(cache=mode)
                r.wait(seconds=10)
            r.wait(days=2)
            read(cache="only")
            read(cache="only", strict=True)
            for vendor in ("tushare", "tencent", "eastmoney"):
                r.fault(vendor, "refused")
            read()
            read(strict=True)
    r.new_home(QUICK)
    with r.library() as ask:
        ask("price_history", "五粮液", **WEEK, cache="only")
        ask("dataset", "valuation", code="五粮液", **WEEK, cache="only")
        ask("fundamentals", "五粮液", "income", "2024-09-27", cache="only")
        for minutes in (1, 10, 0):
            ask("price_history", "600519.SH", "2026-10-12")
            ask("dataset", "valuation", code="600519.SH", start="2026-10-12")
            r.wait(minutes=minutes)


def gateway_options(r: Recorder) -> None:
    r.new_home(QUICK)
    with r.library(AsyncGateway) as ask:
        ask_each(ask)
        ask_each(ask, as_of="2024-09-25")
        ask_each(ask, strict=True)
        ask_each(ask, nonsense=1)
        ask("describe")
    with r.library(as_of="2024-09-25") as ask:
        ask_each(ask)
        ask_each(ask, as_of="2024-09-24")
        ask_each(ask, as_of="2025-01-01")
        ask("price_history", "五粮液", **WEEK)
        ask("dataset", "cpi")
        ask("describe")
    r.new_home(QUICK)
    for vendor in QUICK.split():
        r.fault(vendor, "refused")
    with r.library(strict=True) as ask:
        ask_each(ask, strict=False)
        ask("search", "茅台")
    for options in ({"as_of": "soon"}, {"snapshot": "none"}, {"snapshot": ""}, {"config": {"routng": {}}}):
        r.call(f"Gateway({options})", partial(Gateway, **options))


def compare_and_panel(r: Recorder) -> None:
    r.new_home(QUICK)
    mixed = ["600519.SH", "00700.HK", "AAPL", "161725.OF"]
    Path("symbols.txt").write_text("600519.SH\n830799.BJ\n161725.OF\n", encoding="utf-8")
    with r.library() as ask:
        for codes in (
            mixed,
            ["002001", "沪深300"],
            ["600519", "sh600519"],
            ["600519.SH", "689999.SH"],
            ["AAPL"],
        ):
            ask("compare", codes, "2024-09-01", "2024-10-10")
            ask("panel", codes, start="2024-09-26", end="2024-10-09")
        ask("compare", ["600519.SH", "301999.SZ", "113517.SH"], "2024-03-11", "2024-03-19")
        ask("compare", ["600519.SH", "689999.SH"], **WEEK, strict=True)
        ask("panel", ["600519.SH", "689999.SH"], **WEEK, strict=True)
        for field in ("open", "volume", "nav", "cumulative_nav"):
            ask("panel", mixed, field, **SPLIT, adjust="backward")
        ask("panel", mixed, **YEAR, frequency="monthly")
        ask("panel", mixed, **WEEK, output="arrow")
        ask("panel", Path("symbols.txt"), **WEEK)


def quotes_and_search(r: Recorder) -> None:
    r.new_home(QUICK)
    codes = ["600519.SH", "000300.SH", "00700.HK", "AAPL", "689999.SH", "161725.OF", "000001", "!!", "五粮液"]
    with r.library() as ask:
        for query in (
            "茅台",
            "zsyh",
            "600519",
            "000001",
            "招行",
            "tencent",
            "HSI",
            "baijiu",
            "虚构",
            "没有这个",
        ):
            ask("search", query)
        for narrowed in ({"market": "HK"}, {"type": "fund"}, {"limit": 1}):
            ask("search", "平安", **narrowed)
        ask("quotes", codes)
        ask("quotes", codes, strict=True)
        ask("quotes", ["830799.BJ", "113517.SH", "600998.SH", 600519, "600519.SH"])
        ask("quotes", ["000001"], type="index")
        for provider in ("sina", "tushare", "yfinance"):
            ask("quotes", codes[:3], provider=provider)
        r.wait(days=1, hours=22)  # Monday morning in Shanghai
        ask("quotes", codes[:4])
        r.wait(days=8)
        ask("search", "茅台")
    r.new_home("baostock yfinance")
    r.cli("search 虚构 --wait --format json")
    r.cli("quote AAPL 00700.HK 600519.SH --format json")


def tables(r: Recorder) -> None:
    for providers in ("tushare", "baostock tushare"):
        r.new_home(providers)
        with r.library() as ask:
            for name, arguments in catalog(r).items():
                given = {"code": DATASET_CODES.get(name, "600519.SH")} if "code" in arguments else {}
                if name in ("valuation", "index_valuation", "money_flow", "minute_bars", "shibor"):
                    given |= {"start": "2024-09-26", "end": "2024-09-27"}
                ask("dataset", name, **given)
                ask("dataset", name, **given, as_of="2024-09-26")
            for statement in STATEMENTS:
                ask("fundamentals", "600519.SH", statement, "2024-09-27", start="2023-12-01")
            restated = partial(ask, "fundamentals", "000858.SZ", start="2022-12-31", end="2022-12-31")
            for day in ("2023-01-01", "2023-06-01", "2023-10-01"):
                restated("income", day)
            for fields in ("all", "revenue,n_income", ["roeAvg"], ["roe"]):
                restated("income", "2023-10-01", fields=fields)
                restated("indicators", "2023-10-01", fields=fields)
            for code in ("五粮液", "689999.SH", "000300.SH", "AAPL", "830799.BJ", "113517.SH", "000001"):
                ask("fundamentals", code, "indicators", "2024-09-27", start="2024-01-01")
                ask("dataset", "valuation", code=code, **WEEK)
            for changes in ({"fields": ["pe_ttm"]}, {"fields": ["peTTM"]}, {"provider": "tushare"}):
                ask_each(ask, ["dataset"], **changes)
            ask("dataset", "market_day", date="2024-10-01")
    r.new_home("baostock")
    with r.library() as ask:
        for statement in ("income", "indicators"):
            ask_each(ask, ["fundamentals"], statement=statement)
        ask("dataset", "cpi")
    for name in catalog(r):
        r.cli(f"dataset {name} --describe --format json")


def snapshots(r: Recorder) -> None:
    r.new_home(QUICK)
    symbols = "600519.SH 000858.SZ 000300.SH 161725.OF"
    extras = ["--fundamentals", "income,indicators", "--dataset", "valuation code=600519.SH"]
    r.cli(f"snapshot create first {symbols} --start 2024-09-23 --end 2024-09-27 --format json", *extras)
    r.cli("snapshot update first second --end 2024-10-10")
    r.cli("snapshot create first 600519.SH")
    r.cli("snapshot create holed 600519.SH 689999.SH --start 2024-05-16 --end 2024-05-22")
    r.cli("snapshot create holed 600519.SH 689999.SH --start 2024-05-16 --end 2024-05-22 --allow-partial")
    for codes in ("830799.BJ", "113517.SH", "000001", "沪深300", "600519.SH --start soon", ""):
        r.cli(f"snapshot create bad {codes} --end 2024-01-05")
        r.cli("snapshot delete bad")
    for extra in ("--dataset=nonsense", "--dataset=valuation", "--fundamentals=nonsense"):
        r.cli(f"snapshot create bad 600519.SH {extra}")
    for command in ("diff first second", "verify second", "list", "verify none"):
        r.cli(f"snapshot {command} --format json")
    r.cli("snapshot diff first second")
    r.cli("snapshot export first ./tables --as csv")
    for file in sorted(Path("tables").glob("*.csv")):
        r.keep(file.name, file.read_text(encoding="utf-8").splitlines()[:40])
    r.fault("tushare", "refused")
    r.cli("snapshot update holed third --end 2024-05-31 --allow-partial --format json")
    with r.library(snapshot="first") as ask:
        for changes in (
            {},
            {"as_of": "2024-09-25"},
            {"cache": "refresh"},
            {"cache": "only"},
            {"strict": True},
        ):
            ask_each(ask, **changes)
        for changes in ({"start": "2020-01-01"}, {"code": "600036.SH"}, {"provider": "tencent"}):
            ask_each(ask, ["price_history", "fundamentals", "dataset"], **changes)
        ask("price_history", "沪深300", adjust="forward")
        ask("describe")
        for view in ("bars_adjusted", "navs", "instruments", "fundamentals_versions"):
            ask("sql", f"SELECT * FROM {view} ORDER BY ALL LIMIT 8")
        ask("sql", "SELECT symbol, max(date) FROM bars GROUP BY 1 ORDER BY 1", as_of="2024-09-25")
        ask("sql", "SELECT * FROM read_csv('symbols.txt')")
    with r.library(snapshot="holed", as_of="2024-05-21") as ask:
        ask("panel", ["600519.SH", "689999.SH"], adjust="forward")
        ask("compare", ["600519.SH", "689999.SH"])
        ask("sql", "SELECT count(*) FROM bars", strict=True)
    replayed = ["price_history", "nav_history", "compare", "fundamentals", "dataset", "sql"]
    ask_each(cli_shell(r, "--snapshot", "first"), replayed)
    with r.mcp("--snapshot", "first", "--as-of", "2024-09-26", "--strict") as host:
        host.ask("tools/list")
        host.tool("describe")
        ask_each(mcp_shell(host.tool), SHELL_NAMES)
        host.tool("run_sql", query="SELECT 1", snapshot="second")


def calendar(r: Recorder) -> None:
    """Ask for days past the packaged calendar, which a vendor must then extend."""
    for providers, fault in [(QUICK, None), (QUICK, "error"), (QUICK, "blocked"), ("baostock", None)]:
        r.new_home(providers)
        r.clock.now = datetime(2027, 3, 6, 4, tzinfo=UTC)
        r.fault("tushare", fault, only="trade_cal")
        with r.library() as ask:
            for code in ("600519.SH", "000858.SZ", "00700.HK"):
                ask("price_history", code, "2027-03-01")
            ask("quotes", ["600519.SH"])
            ask("dataset", "market_day")
            r.fault("tushare", None)
            r.wait(minutes=6)
            ask("price_history", "600036.SH", "2027-03-01")
            ask("describe")


def faults(r: Recorder) -> None:
    """Break the first source of each kind of read, and ask again while it is avoided or paused, and after."""
    failures = ["error", "blocked", "refused", "malformed", "empty", "wrong_instrument"]
    flaws = ["closed", "truncated", "wrong_values"]
    for operation, vendor, only, kinds in [
        ("price_history", "tushare", "daily", failures + flaws),
        ("price_history", "tushare", "adj_factor", ["error", "blocked", "empty"]),
        ("nav_history", "eastmoney", None, ["error", "blocked", "wrong_values"]),
        ("quotes", "tencent", None, failures + flaws),
        ("dataset", "tushare", "daily_basic", failures),
        ("fundamentals", "tushare", "income", failures),
        ("search", "cninfo", None, failures[:5]),
    ]:
        for kind in kinds:
            r.new_home(QUICK)
            r.fault(vendor, kind, only=None if kind == "refused" else only)
            with r.library() as ask:
                again = {} if operation in ("quotes", "search") else {"cache": "refresh"}
                ask_each(ask, [operation])
                ask_each(ask, [operation], **again)
                r.fault(vendor, None)
                ask_each(ask, [operation], **again)
                r.wait(days=8)  # a younger list of names would be refreshed in the background
                ask_each(ask, [operation])
    r.new_home(QUICK)
    r.fault("tushare", "gap", days=(date(2024, 9, 25),))
    r.fault("tencent", "refused")
    with r.library() as ask:
        for code in ("600519.SH", "600036.SH", "601318.SH", "000858.SZ"):  # enough to pause the host
            ask_each(ask, ["price_history"], code=code)
        ask_each(ask, ["quotes", "compare", "panel"])
        ask("describe")
    for command in ("--offline", "--offline --format json", "--clear pauses --clear avoided --clear cache"):
        r.cli(f"doctor {command}")
    r.new_home("baostock tushare")
    with r.library() as ask:
        for kind in ("error", "empty", "blocked", None):
            r.fault("baostock", kind)
            ask_each(ask, ["dataset"], cache="refresh")
            r.fault("tushare", kind, only="fina_indicator")
            ask_each(ask, ["fundamentals"], statement="indicators", cache="refresh")
    r.new_home("tencent", deadline=1)
    r.fault("tencent", "silent")
    with r.library() as ask:
        ask_each(ask, ["price_history", "quotes"])


def commands(r: Recorder) -> None:
    r.new_home(QUICK)
    for path in _command_paths(crossquote):
        r.cli(f"{path} --help")
    for output in ("table", "json", "csv"):
        ask_each(cli_shell(r, "--format", output), SHELL_NAMES)
    for line in (
        "history 600519.SH --start 2024-01-01 --end 2024-09-30 --adjust qfq",
        "history 689999.SH",
        "history 689999.SH --strict",
        "quote 600519.SH 689999.SH --strict",
        "stream 600519.SH --polls 1",
        "dataset",
        "dataset valuation --describe",
        "dataset valuation 600519 --start 2024-09-23 --end 2024-09-27 --fields pe_ttm,pb",
        "histroy 600519.SH",
        "doctor",
        "doctor --format json",
    ):
        r.cli(line)
    r.fault("tencent", "wrong_values")
    r.fault("eastmoney", "error")
    r.cli("doctor --format json")
    r.cli("history 600036.SH --start 2024-09-23 --end 2024-09-27")
    r.cli("history 600036.SH --start 2024-09-23 --end 2024-09-27 --strict")


def _command_paths(command: Any, path: str = "") -> Iterator[str]:
    yield path
    for name in sorted(command.list_commands(None)) if hasattr(command, "commands") else ():
        yield from _command_paths(command.get_command(None, name), f"{path} {name}")


def mcp(r: Recorder) -> None:
    r.new_home(QUICK)
    datasets = catalog(r)
    with r.mcp() as host:
        tools = [tool["name"] for tool in host.ask("tools/list")["result"]["tools"]]
        for listing in ("resources/list", "resources/templates/list", "prompts/list"):
            host.ask(listing)
        host.ask("prompts/get", name="check_fund", arguments={"fund": "161725"})
        topics = ["", "providers", "state", "codes", "answers", "tables", "datasets", "nonsense"]
        for topic in [*topics, *tools, *datasets]:
            host.tool("describe", topic=topic)
        for changes in ({}, {"limit": 2, "offset": 1}, {"as_file": True}, {"include_ui": True}):
            ask_each(mcp_shell(host.tool), SHELL_NAMES, **changes)
        host.tool("get_price_history", code="689999.SH")
        host.tool("get_price_history", code="689999.SH", strict=True)
        host.tool("get_prices", code="600519.SH")
        link = host.link("get_price_history", code="600519.SH", start="2023-01-01", end="2024-09-30")
        for address in (f"{link}?offset=3&limit=2", f"{link}?limit=x", "data://table/none"):
            host.ask("resources/read", uri=address)
        host.tool("run_sql", query=f'SELECT max(close), count(*) FROM "{link}"')
        host.tool("run_sql", query=f'SELECT 1 FROM "{link}"', as_of="2024-01-01")
        host.tool("run_sql", query='SELECT 1 FROM "data://table/none"')
    r.new_home("tencent")
    with r.mcp() as host:
        host.ask("tools/list")
        host.tool("describe")
        ask_each(mcp_shell(host.tool), SHELL_NAMES)


def _bad_requests(operations: Any, odd_values: list[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Spoil one argument at a time. Some of the results are accepted, which is worth recording too."""
    optional = {
        "price_history": "market type frequency adjust metrics cache provider as_of limit offset strict",
        "nav_history": "market type",
        "compare": "cache as_of strict",
        "quotes": "market type provider strict",
        "search": "market type limit",
        "fundamentals": "end fields cache strict",
        "dataset": "date frequency industry provider fields as_of cache strict",
        "sql": "as_of snapshot",
        "panel": "field adjust output frequency cache",
    }
    special = {
        "start": ["2024-09-30", "03/04/2024", "2024年9月24日", 20240924, "1800-01-01"],
        "codes": ["600519.SH,AAPL", '["600519.SH", "AAPL"]', [f"{600000 + n}.SH" for n in range(101)]],
        "code": ["6" * 40, "６００５１９"],
        "metrics": ["high,low", '["high"]', ["hihg"]],
        "fields": ["pb,close", '["revenue"]', ["revenu"]],
        "cache": ["ONLY"],
        "limit": [0, "2", 100_000],
        "strict": ["false"],
        "market": ["cn", "HK"],
        "statement": ["Income"],
        "name": ["valuaton", "Valuation"],
    }
    for operation in operations:
        sound = REQUESTS[operation]
        if operation == "sql":
            sound = {"query": ""}  # a query that runs costs a process
        for name in [*sound, *optional[operation].split()]:
            for value in odd_values + special.get(name, []):
                yield operation, sound | {name: value}
        for name in sound:
            if name not in WEEK:
                yield operation, {key: value for key, value in sound.items() if key != name}
        for unknown in ("nonsense", "symbol", "start_date", "date", "from"):
            yield operation, sound | {unknown: "2024-09-24"}
        if "end" in sound:
            yield operation, {{"start": "from", "end": "to"}.get(key, key): sound[key] for key in sound}


def bad_library_arguments(r: Recorder) -> None:
    r.new_home(QUICK)
    with r.library() as ask:
        for operation, arguments in _bad_requests(
            REQUESTS, ["nonsense", "", " ", None, -1, True, [], {"a": 1}]
        ):
            ask(operation, **arguments)


def bad_mcp_arguments(r: Recorder) -> None:
    r.new_home(QUICK)
    with r.mcp() as host:
        ask = mcp_shell(host.tool)
        for operation, arguments in _bad_requests(
            SHELL_NAMES, ["nonsense", "", None, -1, True, [], {"a": 1}]
        ):
            ask(operation, **arguments)
        for name in ("limit", "offset", "as_file", "include_ui"):
            for value in ("nonsense", -1, "true"):
                ask_each(ask, ["price_history", "compare", "dataset"], **{name: value})


def bad_cli_arguments(r: Recorder) -> None:
    r.new_home(QUICK)
    for operation, arguments in _bad_requests(SHELL_NAMES, ["nonsense", ""]):
        cli_shell(r)(operation, **arguments)


GROUPS = {
    group.__name__: group
    for group in (
        history,
        cache,
        gateway_options,
        compare_and_panel,
        quotes_and_search,
        tables,
        snapshots,
        calendar,
        faults,
        commands,
        mcp,
        bad_library_arguments,
        bad_mcp_arguments,
        bad_cli_arguments,
    )
}


def main(folder: Path, names: list[str]) -> None:
    if unknown := [name for name in names if name not in GROUPS]:
        sys.exit(f"There is no group {unknown[0]!r}. Choose from: {', '.join(GROUPS)}.")
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(MADE_UP_KEYS)
    clock = Clock()
    with stand_ins(clock) as vendors:
        for name in names:
            began = time.monotonic()
            with TemporaryDirectory(ignore_cleanup_errors=True) as temporary, chdir(temporary):
                recorder = Recorder(vendors, clock, Path(temporary).resolve())
                GROUPS[name](recorder)
            (folder / f"{name}.json").write_text(recorder.as_text(), encoding="utf-8")
            print(f"{name}: {time.monotonic() - began:.0f} s", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(f"{__doc__}\nGroups: {', '.join(GROUPS)}")
    main(Path(sys.argv[1]).resolve(), sys.argv[2].split(",") if sys.argv[2:] else list(GROUPS))
