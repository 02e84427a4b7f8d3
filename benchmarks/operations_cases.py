"""The operations to time: how each input is drawn, what its floor does, and how its answer is checked."""

import json
from collections.abc import Callable
from copy import copy
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from importlib.resources import files
from math import isclose
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import duckdb
import pandas
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.snapshots.database import parquet, text_in_sql
from crossquote.gateway.snapshots.snapshot import Snapshot
from crossquote.sandbox import MADE_UP_SETTINGS, currencies
from panel import FIELDS, TOP_TEN, TOP_TEN_JOINED
from panel_stocks import START, write_stocks
from speed_market import Read, Vendors, draw_codes, draw_range
from speed_rig import Rig, require

CHECKED = 20  # of a whole market's stocks, this many are compared with the true prices
INDICATORS = {"indicators": "ma20,rsi14,macd,boll20"}


class World:
    """The market, the snapshot and the floor's process for one size of input."""

    def __init__(self, rig: Rig, size: str) -> None:
        self.rig, self.size = rig, size
        self.vendors = Vendors(rig, stocks=self.sized(300, 5400))
        self.stand_ins, self.floor = self.vendors.stand_ins, rig.remote("operations_floor.py")

    def sized(self, small: Any, large: Any) -> Any:
        return small if self.size == "small" else large

    def with_small_inputs(self) -> "World":
        """Return the same market for warming up, since a large input can wait long for the vendors' paces."""
        small = copy(self)
        small.size = "small"
        return small

    def home(self) -> Path:
        """Make a new home with default settings, but for the addresses and the SEC's contact."""
        lines = ["[routing]", f"providers = {json.dumps(list(self.vendors.urls))}"]
        for name, url in self.vendors.urls.items():
            settings = {"base_url": url, **MADE_UP_SETTINGS.get(name, {})}
            lines += [f"[providers.{name}]", *(f"{key} = {json.dumps(one)}" for key, one in settings.items())]
        return self.rig.home("\n".join(lines))

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.write_snapshot("first")

    def write_snapshot(self, name: str, revised: str | None = None) -> Snapshot:
        folder = self.rig.folder / self.size / name
        if not folder.exists():
            write_stocks(folder, self.sized(20, 1000), self.rig.seed, revised)
        return Snapshot.open(folder, folder.parent)

    @cached_property
    def tables(self) -> dict[str, str]:
        return {table: parquet(*self.snapshot.files(table)) for table in ("bars", "factors", "daily")}

    @cached_property
    def names(self) -> Path:
        (file := self.rig.new_path()).write_text(json.dumps(self.stand_ins.names()))
        return file

    def codes(self, chance: Random, kind: str, count: int) -> list[str]:
        """Draw codes, but not the whole market's, of which some list late or are gone."""
        drawn = draw_codes(chance, kind, 20 + 2 * count)
        return self.stand_ins.outside_the_market(drawn)[:count]

    def closes(self, *reads: Read) -> dict[str, list]:
        return {"closes": [self.vendors.truth(read)["closes"] for read in reads]}

    def read(self, chance: Random, kind: str, small: float, large: float) -> Read:
        """Draw an instrument and a range of that many years."""
        read = Read(*self.codes(chance, kind, 1), *draw_range(chance, self.sized(small, large)))
        return self.vendors.prepare([read])[0]


class Job(NamedTuple):
    """One input. `check` takes the answer, and the vendors' requests that it caused."""

    arguments: dict[str, Any]  # as the MCP tool names them, the command's own argument first
    check: Callable[[Any, list], None]
    floor: str = "fetch"  # a method of `Floor`
    stored: dict[str, Any] | None = None  # all its arguments, if it replays no requests
    also: dict[str, Any] = {}  # its arguments beside the requests
    before: tuple = ()  # a command to run first, untimed
    is_repeat: bool = False  # the same call is made once before, untimed


class Case(NamedTuple):
    name: str
    draw: Callable[[World, Random], Job]
    small: str
    large: str
    method: str | None
    command: str | None
    tool: str | None
    on_snapshot: bool = False


def _session(chance: Random) -> date:
    return chance.choice(
        list(packaged_calendar("CN").possible_sessions(date(2020, 1, 1), date(2025, 12, 31)))
    )


def _column(answer: dict, name: str) -> list:
    rows = answer["rows"]
    require(rows["data"], f"no rows are shown: {answer}")
    return [row[rows["columns"].index(name)] for row in rows["data"]]


def _is_as_sent(world: World, column: str, within: float, answer: dict, requests: list) -> None:
    """Require that each figure of a column is one that the vendor sent."""
    sent = pandas.Series(world.floor.numbers(requests))
    shown = [cell for cell in _column(answer, column) if cell is not None][:CHECKED]
    is_right = shown and all((sent - cell).abs().min() <= within for cell in shown)
    require(is_right, f"{column} of {answer['name']} is not the vendor's: {shown}")


def _has_traded_at(world: World, symbol: str, day: str, price: float) -> None:
    true = world.stand_ins.price(symbol, day)
    require(price == true, f"{symbol} was at {true} on {day}, not at {price}")


def search(world: World, chance: Random) -> Job:
    made_up = chance.choice(
        [name for _, name in json.loads(world.names.read_bytes()) if name.startswith("Made-up")]
    )
    digits = made_up[-6:]
    query, limit = world.sized((digits, 10), (f"Made-up{digits[:2]}", 100))

    def check(answer: dict, _: list) -> None:
        found = [one["symbol"] for one in answer["matches"]]
        require(found and all(one.startswith(world.sized(digits, digits[:2])) for one in found), f"{answer}")

    stored = {"names": world.names, "query": query, "limit": limit}
    return Job({"query": query, "limit": limit}, check, "search", stored, before=("search", "gzmt", "--wait"))


def history(kind: str, world: World, chance: Random) -> Job:
    read, has_indicators = world.read(chance, kind, 1, 10), kind != "fund"
    indicators = INDICATORS if has_indicators else {}

    def check(answer: dict, _: list) -> None:
        world.vendors.check(read, answer, "miss")
        require(not has_indicators or answer["indicators"]["ma20"]["value"], f"{read} has no average")

    return Job(
        read._asdict() | indicators,
        check,
        "series",
        also={"indicators": has_indicators, **world.closes(read)},
    )


def cached(world: World, chance: Random) -> Job:
    read, file = world.read(chance, "mainland", 1, 10), world.rig.new_path()
    closes = pandas.DataFrame(world.vendors.truth(read)["closes"], columns=["date", "close"])
    closes.assign(symbol=read.code).to_parquet(file)

    def check(answer: dict, _: list) -> None:
        world.vendors.check(read, answer, "hit")

    stored = {"file": file, "symbol": read.code}
    return Job(read._asdict() | INDICATORS, check, "stored", stored, is_repeat=True)


def chart(world: World, chance: Random) -> Job:
    job, page = history("mainland", world, chance), world.rig.new_path().with_suffix(".html")

    def check(answer: dict, requests: list) -> None:
        job.check(answer, requests)
        require(str(_column(answer, "close")[-1]).removesuffix(".0") in page.read_text("utf-8"), "no close")

    also = {
        "script": files("crossquote.gateway.charts") / "lightweight-charts.js",
        "file": world.rig.new_path(),
    }
    return Job(job.arguments | {"chart": page}, check, "chart", also=also | {"closes": job.also["closes"]})


def describe(world: World, chance: Random) -> Job:
    def check(answer: dict, _: list) -> None:
        require(world.sized("close", "baostock") in json.dumps(answer), f"{answer}")

    return Job({"topic": world.sized("get_price_history", "providers")}, check, "nothing", {})


def compare(world: World, chance: Random) -> Job:
    start, end = draw_range(chance, world.sized(1, 5))
    codes, index = world.codes(chance, "mainland", world.sized(2, 19)), *world.codes(chance, "index", 1)
    foreign = world.codes(chance, "Hong Kong", 1)
    reads = world.vendors.prepare([Read(code, start, end) for code in (*codes, *foreign, index)])

    def check(answer: dict, _: list) -> None:
        *mainland, converted = answer["instruments"]
        world.vendors.check(Read(codes, start, end), {"instruments": mainland})
        require(all(one["metrics"]["beta"]["value"] is not None for one in mainland), "a beta is withheld")
        figure = converted["metrics"]["period_return"]
        first, last = (
            currencies.rate("HKD", "CNY", date.fromisoformat(figure[at])) for at in ("start", "end")
        )
        growth = world.vendors.truth(reads[-2])["growth"] * last / first
        require(isclose(1 + figure["value"], growth, rel_tol=5e-3), f"{converted} did not grow by {growth}")

    options = {"benchmark": index, "periods": "1m,ytd,years", "currency": "CNY"}
    return Job(
        {"codes": [*codes, *foreign], "start": start, "end": end, **options},
        check,
        "series",
        also=world.closes(*reads),
    )


def fund(world: World, chance: Random) -> Job:
    year, etf = datetime.now(UTC).year - 2, f"{chance.randrange(510500, 519000)}.OF"
    code, index = world.sized(*world.codes(chance, "fund", 1), etf), *world.codes(chance, "index", 1)
    read, of_index = world.vendors.prepare(
        [Read(one, date(year, 1, 1), date(year, 12, 31)) for one in (code, index)]
    )

    def check(answer: dict, _: list) -> None:
        value = answer["performance"]["periods"][str(year)]["fund"]
        require(world.vendors.has_return(read, {"metrics": {"period_return": {"value": value}}}), f"{answer}")
        require(answer["holdings"]["positions"] and (code != etf or answer["premium"]), f"{answer}")

    arguments, reads = world.sized(({}, [read]), ({"benchmark": index}, [read, of_index]))
    return Job({"code": code, **arguments}, check, "series", also=world.closes(*reads))


def quote(world: World, chance: Random) -> Job:
    counts = {"mainland": world.sized(1, 80), "Hong Kong": world.sized(0, 10), "US": world.sized(0, 10)}
    # A quote is never cached, so the rounds share their codes, which spares the stand-ins making up more.
    codes = [
        code for kind, count in counts.items() for code in world.codes(Random(world.rig.seed), kind, count)
    ]

    world.vendors.prepare([Read(code, START, START) for code in codes])

    def check(answer: dict, _: list) -> None:
        require([one["symbol"] for one in answer["quotes"]] == codes, f"{answer}")
        for one in answer["quotes"]:
            _has_traded_at(world, one["symbol"], one["time"][:10], one["last"])

    return Job({"codes": codes}, check)


def fundamentals_cn(world: World, chance: Random) -> Job:
    code, start, end = world.read(chance, "mainland", 1, 10)
    arguments = {"code": code, "statement": "indicators", "as_of": end, "start": start}
    return Job(arguments, partial(_is_as_sent, world, "netProfit", 0))


def fundamentals_us(world: World, chance: Random) -> Job:
    start, end = draw_range(chance, world.sized(2, 10))
    code, frequency = chance.choice(["AAPL", "MSFT", "NVDA", "GOOG"]), world.sized("yearly", "all")
    arguments = {"code": f"{code}.US", "statement": "balance", "as_of": end, "start": start}
    check = partial(_is_as_sent, world, "total_assets", 0)
    return Job(arguments | {"frequency": frequency, "cache": "refresh"}, check)


def valuation(world: World, chance: Random) -> Job:
    read = world.read(chance, "mainland", 1, 10)
    return Job({"dataset": "valuation", **read._asdict()}, partial(_is_as_sent, world, "peTTM", 0))


def market_day(is_today: bool, world: World, chance: Random) -> Job:
    def check(answer: dict, _: list) -> None:
        day = answer["arguments"]["date"]
        listed, count = len(world.stand_ins.listed_days(day, day)), answer["rows"]["total"]
        require(0.95 * listed < count <= listed, f"{day} has {count} rows, of {listed} listed stocks")
        for symbol, close in list(zip(_column(answer, "ts_code"), _column(answer, "close"), strict=True))[
            :CHECKED
        ]:
            _has_traded_at(world, symbol, day, close)

    world.stand_ins.make_up_market()
    when = {"cache": "refresh"} if is_today else {"date": _session(chance)}
    return Job({"dataset": "market_day", **when}, check)


def sectors(world: World, chance: Random) -> Job:
    world.stand_ins.make_up_market()
    check = partial(_is_as_sent, world, "leader_pct_chg", 0.005)
    return Job({"dataset": "sector_performance", "date": _session(chance)}, check)


def macro(world: World, chance: Random) -> Job:
    start, end = draw_range(chance, world.sized(1, 4))
    start = max(start, date(2019, 9, 1))  # the LPR's first month
    series = world.sized("cpi", "cpi,ppi,pmi,gdp,lpr,shibor,yields")
    arguments = {"dataset": "macro", "series": series, "start": start, "end": end, "cache": "refresh"}
    return Job(arguments, partial(_is_as_sent, world, world.sized("cpi", "shibor_3m"), 0))


def index_members(world: World, chance: Random) -> Job:
    (code, index), day = world.sized(("000016.SH", "sse50"), ("000905.SH", "csi500")), _session(chance)

    def check(answer: dict, _: list) -> None:
        true = world.stand_ins.members(index, day)
        require(answer["rows"]["total"] == len(true) and {*_column(answer, "symbol")} <= {*true}, f"{answer}")

    return Job({"dataset": "index_members", "code": code, "date": day}, check)


def fx(world: World, chance: Random) -> Job:
    (start, end), base = draw_range(chance, world.sized(1, 15)), chance.choice(["USD", "HKD", "GBP"])

    def check(answer: dict, _: list) -> None:
        for day, rate in zip(_column(answer, "date"), _column(answer, "rate"), strict=True):
            true = currencies.rate(base, "CNY", date.fromisoformat(day))
            require(isclose(rate, true, rel_tol=1e-3), f"{base} was at {true} on {day}, not at {rate}")

    arguments = {"dataset": "fx_rates", "pair": f"{base}/CNY", "start": start, "end": end, "cache": "refresh"}
    return Job(arguments, check)


def sql(world: World, chance: Random) -> Job:
    symbol = chance.choice(world.snapshot.symbols)
    months = (
        "SELECT strftime(date, '%Y-%m') AS month, max(high) AS high FROM {bars} "
        f"WHERE symbol = '{symbol}' AND date >= DATE '{START}' GROUP BY month ORDER BY month"
    )
    ours, bare = world.sized((months.format(bars="bars"), months), (TOP_TEN, TOP_TEN_JOINED))
    bare = bare.format(**world.tables).replace("$start", f"DATE '{START}'")

    def check(answer: dict, _: list) -> None:
        pairs = zip(answer["rows"]["data"], world.floor.sql(bare), strict=True)
        require(all(a[0] == b[0] and isclose(a[1], b[1], rel_tol=1e-6) for a, b in pairs), f"{answer}")

    return Job({"query": ours}, check, "sql", {"query": bare}, is_repeat=True)


def replay(world: World, chance: Random) -> Job:
    snapshot = world.snapshot
    symbol = chance.choice([one for one in snapshot.symbols if one not in snapshot.manifest.incomplete])
    rows = (
        f"SELECT date::TEXT, close FROM {world.tables['bars']} WHERE symbol = ? AND date >= ? ORDER BY date"
    )
    true = duckdb.execute(rows, [symbol, START]).fetchall()

    def check(answer: dict, _: list) -> None:
        shown = set(zip(_column(answer, "date"), _column(answer, "close"), strict=True))
        require(answer["rows"]["total"] == len(true) and shown <= set(true), f"{symbol} has other closes")

    arguments = {"code": symbol, "start": true[0][0], "end": true[-1][0], **INDICATORS}
    return Job(arguments, check, "stored", {"file": snapshot.folder / "bars.parquet", "symbol": symbol})


def verify(world: World, chance: Random) -> Job:
    def check(answer: dict, _: list) -> None:
        require(answer["intact"] and answer["id"] == world.snapshot.id, f"{answer}")

    return Job({"name": world.snapshot.folder}, check, "verify", {"folder": world.snapshot.folder})


def listing(world: World, chance: Random) -> Job:
    def check(answer: dict, _: list) -> None:
        require(world.snapshot.id in [one["id"] for one in answer["snapshots"]], f"{answer}")

    folder = world.snapshot.folder.parent
    return Job({"folder": folder}, check, "manifests", {"folder": folder})


def diff(world: World, chance: Random) -> Job:
    symbol = Random(world.rig.seed).choice(list(world.snapshot.symbols))
    revised = world.write_snapshot("revised", symbol)
    differs = " OR ".join(f"a.{field} IS DISTINCT FROM b.{field}" for field in FIELDS)
    bars = world.tables["bars"], parquet(*revised.files("bars"))
    query = "SELECT symbol, date FROM {} a FULL JOIN {} b USING (symbol, date) WHERE {}".format(
        *bars, differs
    )

    def check(answer: dict, _: list) -> None:
        found = [[one["symbol"], one["date"]] for one in answer["revisions"]]
        require(found and found == world.floor.sql(query), f"{answer}")

    return Job({"words": [world.snapshot.folder, revised.folder]}, check, "sql", {"query": query})


def panel(world: World, chance: Random) -> Job:
    snapshot, fields = world.snapshot, world.sized(["close"], FIELDS)
    symbols = [one for one in snapshot.symbols if one not in snapshot.manifest.incomplete]
    chance.shuffle(symbols)

    def check(sums: list[float], _: list) -> None:
        require(all(map(isclose, sums, world.floor.result())) and len(sums) == len(symbols), "closes differ")

    stored = {"folder": snapshot.folder, "start": START, "symbols": symbols, "fields": fields}
    return Job({"symbols": symbols, "field": fields, "adjust": "backward"}, check, "panel", stored)


def _holds_true_closes(world: World, folder: Path, reads: list[Read], *_: object) -> None:
    bars = parquet(*Snapshot.open(folder, folder.parent).files("bars"))
    for read in reads:
        rows = f"SELECT date::TEXT, close FROM {bars} WHERE symbol = ? AND date BETWEEN ? AND ? ORDER BY date"
        found = [list(row) for row in duckdb.execute(rows, list(read)).fetchall()]
        require(found == world.vendors.truth(read)["closes"], f"the snapshot has other closes for {read}")


def snapshot(is_update: bool, world: World, chance: Random) -> Job:
    # The rounds share their stocks, as for quotes. Each has an empty cache.
    codes = world.codes(Random(world.rig.seed), "mainland", world.sized(5, 40))
    (start, end), folder = draw_range(chance, world.sized(1, 5)), world.rig.new_path()
    reads = world.vendors.prepare([Read(code, start, end) for code in codes])
    check, also = partial(_holds_true_closes, world, folder, reads), {"folder": world.rig.new_path()}
    if not is_update:
        return Job({"words": [folder, *codes], "start": start, "end": end}, check, "freeze", also=also)
    parent = world.rig.new_path()
    before = ("snapshot", "create", parent, *codes, "--start", start, "--end", end - timedelta(weeks=2))
    return Job({"words": [parent, folder], "end": end}, check, "freeze", also=also, before=before)


def export(world: World, chance: Random) -> Job:
    ours, bare = world.rig.new_path(), world.rig.new_path()
    prices = ", ".join(f"{name} * factor AS {name}" for name in ("open", "high", "low", "close"))
    rows = (
        f"SELECT b.* REPLACE ({prices}), d.* EXCLUDE (symbol, date), factor FROM {{bars}} b "
        'JOIN {factors} f ON f.symbol = b.symbol AND b.date BETWEEN f.start AND f."end" '
        f"LEFT JOIN {{daily}} d ON (d.symbol, d.date) = (b.symbol, b.date) WHERE b.date >= DATE '{START}' "
        "ORDER BY b.symbol, b.date"
    ).format(**world.tables)

    def check(*_: object) -> None:
        growths = "SELECT count(close), arg_max(close, date) / arg_min(close, date) FROM {} GROUP BY symbol"
        found, true = (
            duckdb.sql(f"{growths.format(parquet(file))} ORDER BY symbol").df()
            for file in (ours / "prices.parquet", bare)
        )
        require(found.shape == true.shape and (found / true - 1).abs().max().max() < 1e-6, "prices differ")

    arguments = {"words": [world.snapshot.folder, ours], "as": "parquet", "adjust": "backward"}
    return Job(arguments, check, "sql", {"query": f"COPY ({rows}) TO {text_in_sql(bare)} (FORMAT parquet)"})


_HISTORY = ("price_history", "history", "get_price_history")
_STATEMENT = ("fundamentals", "fundamentals", "get_fundamentals")
_DATASET = ("dataset", "dataset", "query_dataset")
_YEARS, _MARKETS = ("1 year", "10 years"), ("300 stocks", "5,400 stocks")
_FROZEN = ("5 stocks, 1 year", "40 stocks, 5 years")
_WRITTEN = ("20 stocks", "1,000 stocks")
CASES = (
    Case("search", search, "a code in 300", "100 names in 5,400", "search", "search", "search_instruments"),
    Case("history_cn", partial(history, "mainland"), *_YEARS, *_HISTORY),
    Case("history_us", partial(history, "US"), *_YEARS, *_HISTORY),
    Case("cached", cached, *_YEARS, *_HISTORY),
    Case("chart", chart, *_YEARS, None, "history", None),
    Case("nav", partial(history, "fund"), *_YEARS, "nav_history", "nav", "get_nav_history"),
    Case(
        "compare",
        compare,
        "3 stocks, 1 year",
        "20 stocks, 5 years",
        "compare",
        "compare",
        "compare_performance",
    ),
    Case("fund", fund, "an unlisted fund", "an ETF and an index", "fund", "fund", "get_fund"),
    Case("quote", quote, "1 stock", "100 stocks", "quotes", "quote", "get_quotes"),
    Case("fundamentals_cn", fundamentals_cn, *_YEARS, *_STATEMENT),
    Case("fundamentals_us", fundamentals_us, "2 years", "10 years", *_STATEMENT),
    Case("valuation", valuation, *_YEARS, *_DATASET),
    Case("market_day", partial(market_day, False), *_MARKETS, *_DATASET),
    Case("market_today", partial(market_day, True), *_MARKETS, *_DATASET),
    Case("sectors", sectors, *_MARKETS, *_DATASET),
    Case("macro", macro, "1 series, 1 year", "10 series, 4 years", *_DATASET),
    Case("index_members", index_members, "50 stocks", "500 stocks", *_DATASET),
    Case("fx", fx, "1 year", "15 years", *_DATASET),
    Case("describe", describe, "a tool", "the providers", None, None, "describe"),
    Case("replay", replay, "1 of 20 stocks", "1 of 1,000 stocks", *_HISTORY, True),
    Case("sql", sql, "1 stock's months", "top ten of 1,000", "sql", "sql", "run_sql", True),
    Case("panel", panel, "20 stocks, 1 field", "1,000 stocks, 6 fields", "panel", None, None, True),
    Case("create", partial(snapshot, False), *_FROZEN, None, "snapshot create", None),
    Case("update", partial(snapshot, True), *_FROZEN, None, "snapshot update", None),
    Case("export", export, *_WRITTEN, None, "snapshot export", None),
    Case("verify", verify, *_WRITTEN, None, "snapshot verify", None),
    Case("diff", diff, *_WRITTEN, None, "snapshot diff", None),
    Case("list", listing, *_WRITTEN, None, "snapshot list", None),
)
