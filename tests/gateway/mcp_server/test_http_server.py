import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import AsyncExitStack
from types import SimpleNamespace

import anyio
import httpx2
import mcp
import psutil
import pytest
import support.serving
from click.testing import CliRunner
from crossquote.gateway.cli import main
from crossquote.gateway.mcp_server import guard, http
from crossquote.gateway.mcp_server.access import Access
from crossquote.gateway.settings import Server
from hypothesis import given
from hypothesis import strategies as st
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from support.command import CROSSQUOTE
from support.serving import QUIET
from support.signals import ask_to_end, interruptible

pytestmark = pytest.mark.anyio
TOKEN = "a-made-up-token-for-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
OPEN = ("/healthz", "/readyz")
ACCEPT = {"Accept": "application/json, text/event-stream"}
DESCRIBE = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "describe"}}
VENDOR = """
import json, os, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "made-up", "version": "1"}},
        "tools/list": {"tools": [{"name": "pid", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": str(os.getpid())}]},
    }.get(asked.get("method"))
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"""
MOUNT = {"command": [sys.executable, "-c", VENDOR], "tools": ["*"]}


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("CROSSQUOTE_TOKEN", raising=False)


def serving(native=None, **server):
    settings = QUIET | {"server": server, "native": native or {}}
    return support.serving.serving(settings, BEARER | ACCEPT, {"default": TOKEN})


def host_of(server, way, prefix=""):
    if way == "sse":
        return mcp.Client(sse_client(f"{server.url}{prefix}/sse", headers=BEARER), mode="legacy")
    return mcp.Client(
        streamable_http_client(f"{server.url}{prefix}/mcp", http_client=server.client), mode=way
    )


def hold_describe(server):
    """Makes `describe` a call that ends when the test says."""
    entered, release = anyio.Event(), anyio.Event()

    async def describe():
        entered.set()
        await release.wait()
        return {}

    server.engine.describe = describe
    return entered, release


async def reply_to(server, sent):
    with anyio.fail_after(20):
        async with await anyio.connect_tcp("127.0.0.1", server.port) as stream:
            await stream.send(sent.encode())
            return b"".join([chunk async for chunk in stream])


async def test_own_and_mounted_tools_answer_on_every_transport():
    async with serving({"local": MOUNT}) as server:
        for way in ("auto", "legacy", "sse"):
            async with host_of(server, way, "/native/local") as host:
                assert [tool.name for tool in (await host.list_tools()).tools] == ["pid"]
                direct = await host.call_tool("pid", {})
            async with host_of(server, way) as host:
                assert (host.protocol_version >= "2026") == (way == "auto")
                assert (await host.call_tool("local__pid", {})).content == direct.content
                assert len((await host.call_tool("describe", {})).structured_content["mounts"]) == 1


async def test_without_mounts_a_call_needs_no_session():
    async with serving() as server:
        reply = await server.client.post("/mcp", json=DESCRIBE)
    assert (reply.status_code, reply.headers.get("mcp-session-id")) == (200, None)
    assert '"providers"' in reply.text


async def test_every_route_refuses_a_bad_token_host_or_origin(monkeypatch):
    monkeypatch.setattr("crossquote.gateway.mcp_server.monitoring.NOTICE_SECONDS", 0)
    async with serving({"local": MOUNT}) as server, httpx2.AsyncClient(base_url=server.url) as client:
        routes = [(method, route.path) for route in server.app.router.routes for method in route.methods]
        assert {("POST", "/mcp"), ("GET", "/native/local/sse"), ("GET", "/healthz")} <= set(routes)
        unknown = [("GET", "/native/other/mcp"), ("GET", "/healthz/"), ("OPTIONS", "/mcp")]
        wrong = ["Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN]
        refusals = set()
        for method, path in routes + unknown:
            for headers in [{}, *({"Authorization": value} for value in wrong)]:
                reply = await client.request(method, path, headers=headers)
                assert reply.status_code == (200 if path in OPEN else 401), (method, path, headers)
                if path not in OPEN and method != "HEAD":
                    refusals.add((reply.text, reply.headers["www-authenticate"]))
            for header, value, status, setting in [
                ("Host", "other.example", 421, "server.allowed_hosts"),
                ("Origin", "https://other.example", 403, "server.allowed_origins"),
            ]:
                reply = await client.request(method, path, headers=BEARER | {header: value})
                assert reply.status_code == status, (method, path)
                assert method == "HEAD" or setting in reply.text
        assert len(refusals) == 1
        assert (await server.client.get("/native/other/mcp")).status_code == 404


def test_names_are_admitted_by_loopback_own_address_or_setting():
    listed = Server(allowed_hosts=["Q.example", "p.example:81"], allowed_origins=["https://app.example/"])
    access, own = Access(listed, {}, "0.0.0.0"), "192.0.2.7"
    hosts = ["localhost:1", "[::1]:1", "127.0.0.1", f"{own}:1", "q.EXAMPLE:9", "p.example:81"]
    others = ["", "192.0.2.8", "p.example:82", "p.example", "localhost.example", "a@localhost", "a.q.example"]
    assert [host for host in hosts + others if access.admits_host(host, own)] == hosts
    origins = ["http://localhost:6274", "https://app.example", f"http://{own}:1"]
    others = ["null", "", "http://app.example", "https://q.example", f"http://{own}:2", "app://localhost"]
    assert [origin for origin in origins + others if access.admits_origin(origin, own, 1)] == origins


@given(st.text(st.characters(max_codepoint=255), min_size=1).filter(str.strip))
def test_no_text_around_a_token_or_name_is_admitted(text):
    access = Access(Server(), {"default": TOKEN}, "127.0.0.1")
    assert access.client_of(f"bearer {TOKEN}") == "default"
    assert access.client_of(f"Bearer {TOKEN}{text}") is None
    assert not access.admits_host(f"{text}localhost", "127.0.0.1")
    assert not access.admits_origin(f"http://localhost.{text}", "127.0.0.1", 1)


async def test_large_and_slow_requests_are_refused(monkeypatch):
    async def chunks():
        for _ in range(5):
            yield b" " * (1 << 20)

    head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\nConnection: close\r\n"
    async with serving() as server:
        reply = await server.client.post("/mcp", content=chunks())
        assert (reply.status_code, "4 MiB" in reply.text) == (413, True)
        assert (await reply_to(server, f"{head}Content-Length: 5000000\r\n\r\n")).startswith(b"HTTP/1.1 413")
        monkeypatch.setattr(guard, "BODY_SECONDS", 0.05)
        assert (await reply_to(server, f"{head}Content-Length: 9\r\n\r\n{{")).startswith(b"HTTP/1.1 408")
        monkeypatch.setattr(http, "HEADER_SECONDS", 0.2)
        assert await reply_to(server, head) == b""


async def test_listening_streams_are_bounded_and_leave_room_for_calls():
    async with serving(max_concurrent=1) as server, AsyncExitStack() as streams:
        opened = [await streams.enter_async_context(server.client.stream("GET", "/sse")) for _ in range(5)]
        assert [reply.status_code for reply in opened] == [200, 200, 200, 200, 503]
        assert b"server.max_concurrent" in await opened[-1].aread()
        assert '"providers"' in (await server.client.post("/mcp", json=DESCRIBE)).text
        assert (await server.client.get("/healthz")).status_code == 200


@pytest.mark.parametrize("way", ["auto", "legacy", "sse"])
async def test_a_call_over_the_limit_is_refused_and_one_in_flight_outlasts_a_stop(way):
    async def call():
        results.append(await host.call_tool("describe", {}))

    results = []
    async with serving(max_concurrent=1) as server, host_of(server, way) as host:
        await host.list_tools()
        entered, release = hold_describe(server)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call)
            await entered.wait()
            with pytest.raises(mcp.MCPError, match="limit of 1 calls"):
                await call()
            server.stop.set()
            await anyio.sleep(0.3)
            release.set()
    assert [result.is_error for result in results] == [False]


async def test_a_call_that_a_stop_cuts_off_is_told_so(monkeypatch):
    async def stop_in_mid_call():
        await entered.wait()
        server.stop.set()

    monkeypatch.setattr(http, "DRAIN_SECONDS", 0.05)
    async with serving() as server, anyio.create_task_group() as tasks:
        entered, _ = hold_describe(server)
        tasks.start_soon(stop_in_mid_call)
        assert "shut down before this call ended" in (await server.client.post("/mcp", json=DESCRIBE)).text


@pytest.mark.parametrize(
    ("arguments", "token", "settings", "said"),
    [
        ("serve --http --host 0.0.0.0", None, "", "set CROSSQUOTE_TOKEN"),
        ("serve --http --host 0.0.0.0 --sandbox", " ", "", "set CROSSQUOTE_TOKEN"),
        ("serve --http --sandbox", "short", "", "at least 16 characters"),
        ("serve --http --port {taken}", None, "", "is in use"),
        ("serve --http --port 0", None, "server.allowed_hosts = ['*']", "server.allowed_hosts"),
        ("serve --port 1", None, "", "Add --http"),
        ("mount locl", None, "", "[native.NAME]"),
        ("mount locl", None, "native.local = {command = ['x'], tools = ['*']}", "Did you mean 'local'"),
    ],
)
def test_a_start_that_cannot_work_says_why(arguments, token, settings, said, tmp_path):
    (config := tmp_path / "config.toml").write_text(settings)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = [*arguments.format(taken=taken.getsockname()[1]).split(), "--config", str(config)]
        result = CliRunner().invoke(main, words, env={"CROSSQUOTE_TOKEN": token})
    assert result.exit_code == 2
    assert said in result.stderr


@pytest.mark.parametrize(
    "command", ["serve --http --port 0 --log-format text --log-level warning", "mount local"]
)
async def test_a_request_to_end_leaves_no_child_or_folder(command, tmp_path):
    (config := tmp_path / "config.toml").write_text(
        f"[native.local]\ncommand = {json.dumps(MOUNT['command'])}\ntools = ['*']"
    )
    (temporary := tmp_path / "temporary").mkdir()
    process = interruptible(
        [*CROSSQUOTE, *command.split(), "--sandbox", "--config", str(config)],
        env=os.environ | {"TMPDIR": str(temporary), "CROSSQUOTE_TOKEN": TOKEN},
        text=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    )
    async with AsyncExitStack() as stack:
        stack.enter_context(process)
        stack.callback(process.kill)
        if "--http" in command:
            url = process.stderr.readline().split()[-1].removesuffix("/mcp")
            client = await stack.enter_async_context(httpx2.AsyncClient(base_url=url, timeout=20))
            assert (await client.get(f"/sse?token={TOKEN}")).status_code == 401
            client.headers.update(BEARER)
            async with host_of(SimpleNamespace(url=url, client=client), "auto", "/native/local") as host:
                child = (await host.call_tool("pid", {})).content[0].text
            assert (await stack.enter_async_context(client.stream("GET", "/sse"))).status_code == 200
        else:
            hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
            for message in [
                {
                    "id": 1,
                    "method": "initialize",
                    "params": hello | {"clientInfo": {"name": "a", "version": "1"}},
                },
                {"method": "notifications/initialized"},
                {"id": 2, "method": "tools/call", "params": {"name": "pid"}},
            ]:
                print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
            reply = next(reply for reply in map(json.loads, process.stdout) if reply.get("id") == 2)
            child = reply["result"]["content"][0]["text"]
        assert list(temporary.iterdir())
        aborted = ask_to_end(process) == signal.SIGINT and "--http" not in command
        assert (process.wait(30), process.stderr.read()) == ((1, "\nAborted!\n") if aborted else (0, ""))
    assert list(temporary.iterdir()) == []
    assert not psutil.pid_exists(int(child))
