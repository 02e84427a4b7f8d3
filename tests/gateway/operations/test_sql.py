import json
import multiprocessing
import os
import signal
import socket
import time
from datetime import UTC, datetime

import anyio
import duckdb
import psutil
import pytest
from crossquote.contracts.answer import Rows
from crossquote.contracts.errors import RequestError
from crossquote.contracts.series import Event, Factors
from crossquote.gateway import Gateway
from crossquote.gateway.snapshots.writer import building
from crossquote.gateway.sql import limits
from crossquote.gateway.sql.guard import check
from crossquote.gateway.starting import Options, started
from crossquote.gateway.storage.linked_tables import Caveats
from support.command import CROSSQUOTE, crossquote
from support.fixed import bars, day, factors, navs
from support.frozen import END, START, frozen
from support.operations import run
from support.raw_host import STATELESS, StdioHost

pytestmark = pytest.mark.anyio

ENDLESS = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT count(*) FROM t"
EVENTS = (Event(day("2024-09-10"), 1.013), Event(day("2024-09-25"), 1.027))


@pytest.fixture
def prices(tmp_path, duckdb_patterns):
    known = Factors(day("1990-01-01"), day("2100-01-01"), EVENTS)
    return frozen(tmp_path / "it's [made] up", bars(), factors=known, name="ST", delisted=day("2024-10-08"))


async def ask(query, snapshot=None, ceiling=None, **arguments):
    async with started(Options(snapshot=snapshot and snapshot.folder, as_of=ceiling)) as engine:
        return await run(engine, "sql", query=query, **arguments)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT 1; SELECT 2", "2 statements"),
        ("SELECT 1 -- nothing\n; /* more */ DROP TABLE bars", "2 statements"),
        ("/* SELECT */ COPY bars TO '{file}'", "COPY is refused"),
        ("WITH a AS (COPY bars TO '{file}') SELECT 1", "Only one SELECT"),
        ("WITH a AS (DELETE FROM bars RETURNING *) FROM a", "Only one SELECT"),
        ("ATTACH '{file}'", "ATTACH is refused"),
        ("SET threads = 9", "SET is refused"),
        ("INSTALL '{file}'", "is refused"),
        ("EXPLAIN SELECT 1", "EXPLAIN is refused"),
        ("FROM read_text('{file}')", "read_text"),
        ("SELECT (FROM read_csv('{url}'))", "read_csv"),
        ("FROM parquet_metadata('{file}')", "parquet_metadata"),
        ("FROM query('SELECT 1')", "'query'"),
        ("FROM '{file}'", "no file or URL"),
        ("DESCRIBE '{file}'", "no file or URL"),
        ("FROM '{url}'", "no file or URL"),
        ("FROM pg_settings, (WITH pg_settings AS (SELECT 1) SELECT 1)", "no table"),
        ("WITH pg_settings AS (FROM pg_settings) FROM pg_settings", "no table"),
        ("SELECT current_setting('threads')", "current_setting"),
        ("FROM read_parquet('bars.parquet/2024-09.parquet')", "read_parquet"),
        ("FROM glob('*')", "glob"),
        ("FROM duckdb_views", "no table"),
        ("FROM shown_bars", "no table"),
        ('WITH "bars.parquet" AS (SELECT 1) FROM bars.parquet', "no table"),
        ('WITH "main.pieces" AS (SELECT 1) FROM main.pieces', "no table"),
    ],
)
def test_all_but_reading_the_tables_is_refused(tmp_path, query, words):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(RequestError, match=words):
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.csv"
        check(duckdb.connect(), query.format(file=tmp_path / "a.csv", url=url), ["bars"], {})


def test_every_macro_of_duckdb_that_reads_its_catalog_is_refused():
    database = duckdb.connect()
    macros = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'macro' AND "
    reading = r"regexp_matches(macro_definition, '(duckdb|pragma)_\w+\(|current_setting')"
    names = database.sql(macros + reading).fetchall()
    assert ("pg_get_viewdef",) in names
    for (name,) in names:
        with pytest.raises(RequestError, match=name):
            check(database, f"SELECT {name}(1)", [], {})


@pytest.mark.parametrize("as_of", [None, "2024-09-20"])
async def test_adjusted_bars_equal_the_history(prices, as_of):
    answer = await ask(
        "SELECT * EXCLUDE (symbol, previous_close) FROM bars_adjusted ORDER BY date", prices, as_of
    )
    with Gateway(snapshot=prices.folder) as gateway:
        assert answer.rows.data == gateway.price_history("600519.SH", adjust="forward", as_of=as_of).rows.data
    assert "made up" in answer.warnings[0]


async def test_no_request_lifts_the_ceiling_and_statistics_know_nothing_later(prices):
    query = "SELECT max(date), max(name), max(delisted), max(stats(date)::VARCHAR) FROM bars, instruments"
    [row] = (await ask(query, prices, "2024-09-20", as_of="2024-09-30")).rows.data
    assert row[:3] == ["2024-09-20", None, None]
    assert "09-30" not in row[3]


async def test_unknown_factors_are_null_and_warned_of_only_once_they_matter(tmp_path):
    snapshot = frozen(tmp_path / "s", bars(), factors=factors(end="2024-09-20"))
    query = "SELECT max(date) FILTER (close IS NOT NULL), max(status) FROM bars_adjusted, instruments"
    now, then = await ask(query, snapshot), await ask(query, snapshot, as_of="2024-09-19")
    assert (now.status, now.rows.data) == ("partial", [["2024-09-20", "partial"]])
    assert "600519.SH (partial)" in now.warnings[1]
    assert (then.status, then.rows.data) == ("available", [["2024-09-19", "available"]])


async def test_a_nav_counts_from_when_it_was_public(tmp_path):
    snapshot = frozen(tmp_path / "s", navs(), symbol="161725.OF")
    answer = await ask("SELECT date, nav_adjusted FROM navs ORDER BY date", snapshot, as_of="2024-09-20")
    with Gateway(snapshot=snapshot.folder) as gateway:
        history = gateway.nav_history("161725.OF", as_of="2024-09-20")
    assert answer.rows.data == [row[:2] for row in history.rows.data]


async def test_odd_types_come_out_right_and_can_be_queried_again():
    query = """SELECT 1.10 a, 12345678901234567890.123 a, (1::HUGEINT << 100) a_1, ['x''', NULL] l,
        'nan'::DOUBLE n, TIMESTAMPTZ '2024-09-30 15:00:00+08' t, 0.1::FLOAT f,
        true 真, '0000-00-00' d; -- end"""
    async with started(Options()) as engine:
        answer = await run(engine, "sql", query=query)
        link = await engine.context.tables.keep(answer.rows)
        assert (await run(engine, "sql", query=f'FROM "{link}"')).rows == answer.rows
        with pytest.raises(RequestError, match="cannot be cut"):
            await run(engine, "sql", query=f'FROM "{link}"', as_of="2024-09-20")
    assert answer.rows.columns[:3] == ["a", "a_2", "a_1"]
    assert answer.rows.data == [
        [
            1.1,
            "12345678901234567890.123",
            2**100,
            '["x\'",null]',
            None,
            "2024-09-30 07:00:00+00",
            0.1,
            "true",
            "0000-00-00",
        ]
    ]
    assert "NaN" in answer.warnings[0]


async def test_a_link_carries_the_caveats_of_its_answer():
    rows = Rows(columns=["close"], data=[[1.5]])
    async with started(Options()) as engine:
        link = await engine.context.tables.keep(rows, Caveats("partial", ("Two vendors disagree.",)))
        assert link != await engine.context.tables.keep(rows)
        answer = await run(engine, "sql", query=f'FROM "{link}"')
    assert (answer.status, answer.warnings[0]) == ("partial", "Two vendors disagree.")


async def test_sizes_are_bounded():
    answer = await ask("FROM range(1000000000000)")
    assert (answer.status, answer.rows.total, answer.rows.truncated) == ("partial", 100_000, True)
    with pytest.raises(RequestError, match="10,000 characters"):
        await ask("SELECT repeat('x', 1000000)")
    with pytest.raises(RequestError, match="20,000 characters"):
        await ask("SELECT 1" + " " * 20_000)


async def test_an_endless_query_is_killed_at_the_limit_and_on_cancellation(monkeypatch):
    with anyio.move_on_after(0.5):
        await ask(ENDLESS)
    monkeypatch.setattr(limits, "SERVED", limits.SERVED._replace(seconds=1))
    with pytest.raises(RequestError, match="stopped after"):
        await ask(ENDLESS)
    assert not query_processes()


def query_processes():
    own = (
        one for one in psutil.process_iter(["cmdline", "ppid"]) if one.info["ppid"] == psutil.Process().pid
    )
    return [one for one in own if "crossquote.gateway.sql.program" in (one.info["cmdline"] or [])]


async def test_the_process_that_is_started_ahead_serves_one_query_and_ends_with_the_gateway():
    async def spare_after(number):
        assert (await run(engine, "sql", query=f"SELECT {number}")).rows.data == [[number]]
        with anyio.fail_after(30):
            while not (found := query_processes()):
                await anyio.sleep(0.01)
        return found[0]

    async with started(Options()) as engine:
        await run(engine, "sql", query="SELECT 1")
        first = await spare_after(2)
        second = await spare_after(3)
        assert not first.is_running()
        second.kill()
        with anyio.fail_after(30):
            while second.is_running():
                await anyio.sleep(0.01)
        await anyio.sleep(0.1)  # until the event loop has heard of it
        await spare_after(4)
    assert not query_processes()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="only a fork copies the pipes")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_that_shares_the_pipe_of_the_waiting_process_holds_up_no_query(monkeypatch):
    monkeypatch.setattr(limits, "LIBRARY", limits.LIBRARY._replace(seconds=30))
    with Gateway() as gw:
        for _ in range(2):
            gw.sql("SELECT 1")
        for _ in range(3000):
            if query_processes():
                break
            time.sleep(0.01)
        fork = multiprocessing.get_context("fork").Process(target=signal.pause)
        fork.start()
        try:
            assert gw.sql("SELECT 3").rows.data == [[3]]
        finally:
            fork.kill()
            fork.join()


async def test_a_snapshot_is_named_never_located(prices):
    with pytest.raises(RequestError, match="not a path"):
        await _named(None, str(prices.folder))
    with pytest.raises(RequestError, match="Only the snapshot"):
        await _named(prices.folder, "other")


async def _named(pinned, name):
    async with started(Options(snapshot=pinned)) as engine:
        return await run(engine, "sql", query="FROM bars", snapshot=name)


def test_a_server_ranks_a_snapshot_while_a_slow_query_runs(home):
    frozen(home / "snapshots" / "prices", bars(on={day("2024-09-30"): 105.0}))
    best = (
        "SELECT symbol, arg_max_null(close, date) / arg_min_null(previous_close, date) - 1 AS gain "
        "FROM bars_adjusted GROUP BY symbol ORDER BY gain DESC LIMIT 10"
    )

    def call(query):
        return {"name": "run_sql", "arguments": {"query": query, "snapshot": "prices"}}

    with StdioHost(STATELESS, [*CROSSQUOTE, "serve"]) as host:
        slow = host.start("tools/call", call(ENDLESS))
        assert host.request("tools/call", call("SELECT 1; SELECT 2"))["result"]["isError"]
        rows = host.request("tools/call", call(best))["result"]["structuredContent"]["rows"]
        assert slow not in [message.get("id") for message in host.received]
        host.cancel(slow)
    assert rows["data"] == [["600519.SH", pytest.approx(0.05)]]


def test_the_command(prices):
    done = crossquote("sql", "SELECT min(date) FROM bars", "--snapshot", prices.folder, "--format", "json")
    assert json.loads(done.stdout)["rows"]["data"] == [["2024-09-02"]]


async def test_an_undated_version_never_shows(tmp_path):
    year = ("600519.SH", "income", day("2023-12-31"))
    with building(tmp_path / "s", START, END, made_up=True) as writer:
        writer.append(
            "fundamentals",
            [
                (*year, day("2024-03-30"), 1, "a", "revenue", 100.0, None),
                (*year, day("2024-09-15"), 2, "a", "revenue", 90.0, None),
                (*year, None, 3, "a", "revenue", 80.0, None),
            ],
        )
        writer.append("instruments", [])
        snapshot = writer.publish([], datetime.now(UTC))
    for as_of, values in {"2024-09-14": [[100.0]], None: [[90.0]]}.items():
        assert (await ask("SELECT value FROM fundamentals", snapshot, as_of=as_of)).rows.data == values
