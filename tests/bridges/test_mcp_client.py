import json
import logging
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import anyio
import httpx2
import pytest
from crossquote.bridges.mcp_channel import SharedStream
from crossquote.bridges.mcp_client import McpServer, bearer
from crossquote.bridges.mcp_http import HttpChannel
from crossquote.bridges.mcp_session import ignore
from crossquote.bridges.secrets import Secrets
from crossquote.bridges.wire import MAX_REPLY_BYTES, MAX_REPLY_VALUES
from crossquote.contracts.outcomes import VendorFailure
from crossquote.sandbox import MADE_UP_KEYS, Fault
from crossquote.sandbox.mcp_stand_in import text_result
from hypothesis import given
from hypothesis import strategies as st

pytestmark = pytest.mark.anyio

KEY = MADE_UP_KEYS["WIND_API_KEY"]
CALL = SimpleNamespace(turn=nullcontext, queued=nullcontext)
PATH = "/vserver_stock_data/mcp/"
SSE = {"Content-Type": "text/event-stream"}
ARGUMENTS = {"windcode": "600519.SH", "begin_date": "2024-05-06", "end_date": "2024-05-07"}
REPLY = json.dumps({"id": "another", "result": text_result("made up")}).encode()


@pytest.fixture
async def open_server(vendors):
    async with anyio.create_task_group() as tasks:
        opened, secrets = [], Secrets({})

        def open_one(url=vendors.base_urls["wind"], use_proxy=False, auth=lambda: bearer(KEY)):
            opened.append(
                McpServer(
                    url + PATH,
                    spawn=tasks.start_soon,
                    secrets=secrets,
                    use_proxy=use_proxy,
                    auth=auth,
                )
            )
            return opened[-1]

        with secrets.kept_out_of_logs():
            yield open_one
        for server in opened:
            await server.aclose()


async def ask(server):
    with anyio.fail_after(30):
        return await server.call_tool("get_stock_kline", ARGUMENTS, CALL)


def count(vendors, operation):
    return sum(seen.operation == operation for seen in vendors.requests("wind"))


@pytest.mark.parametrize("uses_sse", [True, False])
async def test_calls_share_one_lazy_session_and_renew_it_once(open_server, vendors, uses_sse):
    stand_in, server = vendors.stand_in("wind"), open_server()
    stand_in.issues_sessions, stand_in.uses_sse = True, uses_sse
    assert vendors.connections("wind") == 0
    for rounds in (1, 2):
        async with anyio.create_task_group() as tasks:
            for _ in range(4):
                tasks.start_soon(ask, server)
        assert (count(vendors, "initialize"), len(stand_in.tool_calls)) == (rounds, 4 * rounds)
        stand_in.expire_sessions()
    await server.aclose()
    assert count(vendors, "list_tools") == count(vendors, "other") == 0


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (REPLY, {}),
        (REPLY, SSE),
        (b"data:" + REPLY, {"Content-Type": "text/plain"}),
        (b': hello\n\ndata: {"method":"ping"}\n\ndata: junk\ndata: ' + REPLY + b"\n\n", SSE),
        (b"data: " + b" " * (2 << 20) + REPLY + b"\n\n", SSE),
        (b"data: {broken\ndata: " + REPLY + b"\n\n", SSE),
        (b"data: {broken\n\ndata: " + REPLY + b"\n\n", SSE),
        (b'data: {"result":{}}\ndata: ' + REPLY + b"\n\n", SSE),
        (b"\xef\xbb\xbf" + REPLY, {}),
        (REPLY.replace(b"another", rb"\ud83d"), {}),
    ],
    ids=[
        "wrong id",
        "wrong type",
        "unfinished event",
        "noise",
        "long event",
        "broken line",
        "broken event",
        "two replies",
        "BOM",
        "half a pair",
    ],
)
async def test_sloppy_replies_are_read_with_one_call(open_server, vendors, body, headers):
    vendors.replay("wind", body, headers=headers)
    vendors.set_fault("wind", Fault("error", only="notification"))
    assert (await ask(open_server())).text == "made up"
    assert count(vendors, "history") == 1


@pytest.mark.parametrize(
    ("status", "body", "headers", "expected"),
    [
        (401, KEY, {}, "auth_failed"),
        (403, KEY, {}, "rate_limited"),
        (429, KEY, {"Retry-After": "7"}, "rate_limited"),
        (429, json.dumps({"id": 2, "error": {"code": 1, "message": KEY}}), {}, "rate_limited"),
        (503, KEY, {"X-Echo": KEY}, "vendor_error"),
        (200, json.dumps({"error": KEY}), {}, "vendor_error"),
        pytest.param(
            200, json.dumps({"result": {"rows": [0] * MAX_REPLY_VALUES}}), {}, "invalid_result", id="values"
        ),
        (200, json.dumps({"error": {"code": 1, "message": KEY}}), {}, "vendor_error"),
        (200, KEY, {}, "invalid_result"),
        (200, f"data: {KEY}\n\n", SSE, "invalid_result"),
        (200, '{"result":[]}', {}, "invalid_result"),
        pytest.param(200, "[" * 100_000, {}, "invalid_result", id="nested"),
        (200, "x", {"Content-Encoding": "gzip"}, "invalid_result"),
        (202, "", {}, "vendor_error"),
        (307, "", {"Location": f"{PATH}?{KEY}"}, "invalid_result"),
    ],
)
async def test_a_failure_is_named_without_the_key_and_the_next_call_works(
    open_server, vendors, caplog, status, body, headers, expected
):
    caplog.set_level(logging.DEBUG)
    server = open_server()
    vendors.replay("wind", body.encode(), status=status, headers=headers)
    with pytest.raises(VendorFailure) as raised:
        await ask(server)
    assert (raised.value.outcome, count(vendors, "history")) == (expected, 1)
    assert (raised.value.pause_for is not None) == (expected == "rate_limited")
    assert caplog.text
    assert KEY not in caplog.text + str(raised.value)
    vendors.reset()
    assert "MATCH" in (await ask(server)).text


@pytest.mark.parametrize("prefix", [b"", b"data: "])
async def test_a_reply_over_the_cap_is_refused(open_server, vendors, prefix):
    vendors.replay("wind", prefix + b" " * MAX_REPLY_BYTES + REPLY, headers=SSE if prefix else {})
    with pytest.raises(VendorFailure, match="over the limit"):
        await ask(open_server())


@pytest.mark.parametrize("operation", ["initialize", "history"])
async def test_a_hung_call_can_be_cancelled_and_the_next_works(open_server, vendors, operation):
    server = open_server()
    vendors.set_fault("wind", Fault("silent", only=operation, times=1))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ask, server)
        while not count(vendors, operation):
            await anyio.sleep(0.01)
        tasks.cancel_scope.cancel()
    assert "MATCH" in (await ask(server)).text


async def test_a_refresh_that_ignores_cancellation_holds_up_closing_but_not_the_caller(open_server):
    began, may_end, ended = anyio.Event(), anyio.Event(), anyio.Event()

    class Refreshing(httpx2.Auth):
        async def async_auth_flow(self, request):
            began.set()
            with anyio.move_on_after(10, shield=True):
                await may_end.wait()
                await anyio.sleep(0.05)
            ended.set()
            yield request

    server = open_server(auth=Refreshing)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ask, server)
        await began.wait()
        tasks.cancel_scope.cancel()
    assert not ended.is_set()
    may_end.set()
    await server.aclose()
    assert ended.is_set()


async def test_the_users_proxy_is_used_only_when_asked_for(open_server, vendors, monkeypatch):
    monkeypatch.delenv("NO_PROXY")
    monkeypatch.setenv("HTTP_PROXY", vendors.base_urls["tencent"])
    await ask(open_server())
    assert vendors.requests("tencent") == []
    with pytest.raises(VendorFailure):
        await ask(open_server(use_proxy=True))
    assert [seen.target for seen in vendors.requests("tencent")] == [vendors.base_urls["wind"] + PATH]


@given(st.text(), st.integers(1, 40), st.sampled_from(["{}", "data: {}", "id: 1\r\ndata: {}\r\n\r\n"]))
def test_a_reply_is_the_same_however_it_is_cut(text, size, frame):
    message = {"result": text_result(text)}
    body = frame.format(json.dumps(message, ensure_ascii=False)).encode()

    async def chunks():
        for start in range(0, len(body), size):
            yield body[start : start + size]

    async def respond(*_):
        return httpx2.Response(200, content=chunks())

    async def exchange():
        channel = HttpChannel(SimpleNamespace(url=None, ask=respond, failures=nullcontext), Secrets({}))
        async with anyio.create_task_group() as tasks:
            await channel.open(tasks)
            return await channel.exchange({"id": 1, "method": "tools/call"}, {}, ignore)

    assert anyio.run(exchange).message == message


async def test_an_id_of_thousands_of_digits_does_not_end_the_stream():
    class Scripted(SharedStream):
        open = aclose = None

        async def send(self, message):
            for key in ("9" * 5000, message["id"]):
                self._received(json.dumps({"id": key, "result": {}}).encode())

    assert (await Scripted(Secrets({})).exchange({"id": 1}, {}, ignore)).message["id"] == 1


def test_the_sdk_is_not_loaded_with_the_providers():
    script = "import sys, crossquote.providers.registry; print({'mcp', 'httpx2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
