"""Logs, metrics, health, and replicas behind a balancer that knows nothing of sessions."""

import json
import logging
import os
import subprocess
import sys
from itertools import cycle
from uuid import uuid4

import anyio
import httpx2
import mcp
import pytest
from crossquote.gateway import logs
from crossquote.gateway.mcp_server import monitoring
from crossquote.sandbox import MADE_UP_KEYS, Fault
from mcp.client.streamable_http import streamable_http_client
from prometheus_client.parser import text_string_to_metric_families
from support.command import CROSSQUOTE
from support.loopback import loopback_settings
from support.redis_server import free_port
from support.serving import ACCEPT, HELLO, INDEX, MOUNT, QUIET, message
from support.serving import serving as serving_to_anyone

pytestmark = pytest.mark.anyio
TOKEN = "a-made-up-token-for-tests"
HEADERS = ACCEPT | {"Authorization": f"Bearer {TOKEN}"}
PRIVATE = "-".join(["not", "for", "the", "log"])  # in pieces, because a trace shows lines of source
FORGED = 'x\n{"level":"error"}\r\n2026-01-01 ERROR forged\u2028\x1b[2J'


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("CROSSQUOTE_TOKEN_ANN", TOKEN)


def serving(settings, **options):
    return serving_to_anyone(settings | {"clients": {"ann": {}}}, HEADERS, **options)


async def call(server, tool, headers=None, **arguments):
    return await server.client.post("/mcp", json=message(tool, **arguments), headers=headers, timeout=30)


async def scraped(server):
    """A function that sums the samples with a name and these labels."""
    text = (await server.client.get("/metrics")).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def total(name, **labels):
        found = [
            s.value for s in samples if s.name == f"crossquote_{name}" and labels.items() <= s.labels.items()
        ]
        return sum(found) if found else None

    return total, text


def entries(text, event=None):
    return [entry for entry in map(json.loads, text.splitlines()) if event in (None, entry["event"])]


async def test_a_call_and_its_failed_attempt_share_an_id_that_is_not_in_the_answer(vendors, clock, capfd):
    vendors.set_fault("csindex", Fault("error"))
    with logs.to_stderr("json", "info"):
        async with serving(loopback_settings(vendors, ["csindex", "tencent"]), clock=clock) as server:
            first = await call(server, "get_price_history", {"X-Request-Id": "trace-1"}, **INDEX)
            hits = [
                await call(server, "get_price_history", {"X-Request-Id": "a b"}, **INDEX) for _ in range(2)
            ]
            refused = await server.client.get(
                f"/tables/{PRIVATE}?t={PRIVATE}", headers={"Authorization": "x"}
            )
    ids = [reply.headers["x-request-id"] for reply in (first, *hits)]
    assert (ids[0], len({*ids, "a b"})) == ("trace-1", 4)
    assert hits[0].content == hits[1].content
    said = capfd.readouterr().err
    calls, (failed,), (refusal,) = (
        entries(said, event) for event in ("tool_call", "attempt", "http_refusal")
    )
    assert [(one["request_id"], one["cache"]) for one in calls] == list(
        zip(ids, ["miss", "hit", "hit"], strict=True)
    )
    shared = {"request_id": "trace-1", "client": "ann", "symbol": "000300.SH"}
    facts = {"tool": "get_price_history", "status": "available", "verdict": "single_source", "level": "info"}
    assert (shared | facts).items() <= calls[0].items()
    assert calls[0]["ms"] >= failed["ms"] > 0
    assert (
        shared | {"provider": "csindex", "outcome": "vendor_error", "level": "warning"}
    ).items() <= failed.items()
    assert (refusal["status"], refusal["request_id"]) == (401, refused.headers["x-request-id"])
    assert PRIVATE not in said


async def test_a_defect_is_found_by_its_id_and_no_secret_query_or_argument_is_logged(capfd, monkeypatch):
    async def describe():
        raise KeyError(f"a clue and {TOKEN}")

    def prepared(query, *_):
        raise ExceptionGroup(query, [OSError(query)]) from KeyError(query)

    monkeypatch.setattr("crossquote.gateway.sql.job.prepared", prepared)
    with logs.to_stderr("json", "info"):
        async with serving(QUIET | MOUNT) as server:
            server.engine.describe = describe
            server.client.headers["X-Request-Id"] = "trace-2"
            transport = streamable_http_client(f"{server.client.base_url}/mcp", http_client=server.client)
            async with mcp.Client(transport, mode="legacy") as host:
                assert "request trace-2" in (await host.call_tool("describe", {})).content[0].text
                await host.call_tool("run_sql", {"query": PRIVATE})
                assert PRIVATE in str(
                    (await host.call_tool("local__echo", {"a": PRIVATE})).structured_content
                )
                await host.call_tool("get_price_history", {"code": "000300.SH", "start": PRIVATE})
                with pytest.raises(mcp.MCPError):
                    await host.call_tool(PRIVATE, {})
                with pytest.raises(mcp.MCPError, match="ended"):
                    await host.call_tool("local__echo", {"last words": PRIVATE})
            logging.getLogger("mcp.server").error("got %s", TOKEN, exc_info=ValueError(PRIVATE))
            total, exposed = await scraped(server)
    said = capfd.readouterr().err
    assert [secret for secret in (TOKEN, PRIVATE) if secret in said + exposed] == []
    ours, in_sql, theirs = entries(said, "defect")
    assert (ours["request_id"], "KeyError: 'a clue and [secret]'" in ours["trace"]) == ("trace-2", True)
    assert all(word in in_sql["trace"] for word in ("KeyError", "OSError", "in run\n"))
    assert theirs["message"] == "got [secret]"
    assert [(one["tool"], one["status"]) for one in entries(said, "tool_call")] == [
        ("describe", "defect"),
        ("run_sql", "defect"),
        ("local__echo", "ok"),
        ("get_price_history", "bad_request"),
        ("unknown", "error"),
        ("local__echo", "error"),
    ]
    assert ["[native.local]" in one["message"] for one in entries(said, "message")] == [True]
    assert total("tool_calls_total", tool="local__*", client="ann", status="ok") == 1


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_no_text_forges_a_line(log_format, capfd):
    with logs.to_stderr(log_format, "info"):
        logs.log_event(logging.INFO, "attempt", detail=FORGED)
        logging.getLogger("crossquote").error("%s", FORGED, exc_info=ValueError(FORGED))
    lines = capfd.readouterr().err.splitlines()
    assert len([line for line in lines if not line.startswith(" ")]) == 2
    assert all(line.isprintable() for line in lines)


def test_a_stderr_that_nobody_reads_costs_lines_and_stops_nothing():
    program = """
import logging, sys
from crossquote.gateway import logs
with logs.to_stderr("json", "info"):
    for _ in range(8000):
        logs.log_event(logging.INFO, "filler")
    print(flush=True)
    sys.stdin.read()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with (
        subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as never_read,
        subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as read_late,
    ):
        never_read.stdin.close()
        read_late.stdout.readline()
        said = read_late.communicate(timeout=30)[1]
        assert never_read.wait(30) == 0
    dropped = sum(entry["count"] for entry in entries(said, "lines_dropped"))
    assert (dropped > 0, dropped + len(entries(said, "filler"))) == (True, 8000)


def test_stdio_logs_calls_when_asked_and_loads_no_metrics():
    command = [*CROSSQUOTE, "serve", "--log-format", "json", "--log-level", "info"]
    with subprocess.Popen(
        command,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as server:
        lines = []
        for sent in (HELLO, message("describe")):
            print(json.dumps(sent), file=server.stdin, flush=True)
            while '"jsonrpc"' not in (line := server.stdout.readline()):
                assert line, lines[-20:]
                lines.append(line)
        said = "".join(lines) + line + server.communicate(timeout=30)[0]
    assert ("mcp_server.stdio" in said, "prometheus_client" in said) == (True, False)
    assert said.count('"event":"tool_call","request_id":"') == 1


async def test_metrics_count_each_kind_of_attempt_and_answer(vendors, clock, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    clock.set("2027-01-16T12:00+08:00")
    vendors.set_fault("csindex", Fault("blocked"))
    settings = loopback_settings(vendors, ["csindex", "tencent", "tushare"])
    async with serving(settings, clock=clock) as server, serving(QUIET) as other:
        for cache in ("auto", "auto", "refresh"):
            await call(server, "get_price_history", **INDEX, cache=cache)
        await call(server, "get_price_history", code="600519.SH", start="2027-01-04", end="2027-01-15")
        await call(server, "get_quotes", codes=["600519.SH"])
        await call(server, "query_dataset", dataset="cpi")
        assert (await server.client.get("/metrics", headers={"Authorization": "x"})).status_code == 401
        total, text = await scraped(server)
        assert (await scraped(other))[0]("tool_calls_total") is None
    assert total("attempts_total", provider="csindex", purpose="series", outcome="rate_limited") == 2
    assert total("read_seconds_count", provider="csindex") == len(vendors.requests("csindex")) == 1
    assert total("attempts_total", provider="tencent", purpose="series", outcome="ok") == 3
    for purpose in ("factors", "calendar", "quotes", "table"):
        assert total("attempts_total", purpose=purpose, outcome="ok") >= 1, purpose
        assert total("read_seconds_sum", purpose=purpose) > 0
    assert total("answers_total", status="available", verdict="confirmed") == 4
    assert [total("cache_total", kind="series", state=state) for state in ("miss", "hit")] == [3, 1]
    assert total("cache_total", kind="table", state="miss") == 1
    assert total("tool_calls_total", tool="get_price_history", client="ann") == 4
    assert total("http_refusals_total", status="401") == 1
    assert (total("host_paused", reason="refused"), total("store_cut_off")) == (1, 0)
    assert "600519.SH" not in text


async def test_a_replica_that_is_cut_off_stays_ready_until_it_drains(monkeypatch):
    async def checks():
        replies = [
            await server.client.get(path, headers={"Authorization": "x"}) for path in ("/healthz", "/readyz")
        ]
        return [(reply.status_code, reply.text) for reply in replies]

    async def notice_until_released():
        began = anyio.current_time()
        await monitoring.HealthChecks.give_notice(server.health)
        lasted.append(anyio.current_time() - began)
        await release.wait()

    lasted, release = [], anyio.Event()
    monkeypatch.setattr(monitoring, "NOTICE_SECONDS", 0.1)
    async with serving(QUIET) as server:
        assert await checks() == [(200, "ok\n")] * 2
    async with serving(QUIET | {"state": {"url": f"redis://127.0.0.1:{free_port()}"}}) as server:
        assert (await scraped(server))[0]("store_cut_off") == 1
        assert await checks() == [(200, "degraded\n")] * 2
        server.health.give_notice = notice_until_released
        server.stop.set()
        assert await checks() == [(200, "degraded\n"), (503, "draining\n")]
        assert (await call(server, "describe")).status_code == 200
        release.set()
    assert lasted[0] > 0.05


async def test_any_replica_serves_any_request(vendors, clock, shared_redis, tmp_path):
    async def balance(request):
        request.url = request.url.copy_with(port=next(ports))

    state = {"state": {"url": shared_redis.url, "prefix": uuid4().hex}}
    settings = loopback_settings(vendors, ["csindex"]) | MOUNT | state
    async with (
        serving(settings, clock=clock) as one,
        serving(settings, clock=clock, home=tmp_path / "other") as other,
        httpx2.AsyncClient(headers=HEADERS, event_hooks={"request": [balance]}, timeout=30) as client,
    ):
        ports = cycle([one.port, other.port])
        for era in ("auto", "legacy"):
            transport = streamable_http_client(f"{one.client.base_url}/mcp", http_client=client)
            async with mcp.Client(transport, mode=era, cache=None) as host:
                lists = [[tool.name for tool in (await host.list_tools()).tools] for _ in range(3)]
                assert lists[0] == lists[1] == lists[2] and "local__echo" in lists[0]
                for _ in range(3):
                    answer = await host.call_tool("get_price_history", INDEX | {"as_file": True})
                    table = await host.read_resource(answer.structured_content["rows"]["link"])
                    assert json.loads(table.contents[0].text)["total"] == 21
                    assert not (await host.call_tool("local__echo", {})).is_error
        for headers in ({}, {"Mcp-Session-Id": "of-a-replica-that-has-gone"}):
            assert '"providers"' in (await call(one, "describe", headers)).text
        assert (await one.client.post("/mcp", content="[" * 100_000)).status_code in (400, 415)
        opened = await one.client.post("/mcp", json=HELLO)
        session = {"Mcp-Session-Id": opened.headers["mcp-session-id"]}
        assert [(await s.client.delete("/mcp", headers=session)).status_code for s in (other, one)] == [
            405,
            200,
        ]
        for replica in (one, other):
            assert (await scraped(replica))[0]("tool_calls_total", tool="get_price_history") >= 2
