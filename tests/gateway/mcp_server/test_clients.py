"""A token and an allowance for each client. No allowance here refills within the time of a test."""

import json
from uuid import uuid4

import anyio
import mcp
import pytest
from crossquote.contracts.errors import SettingsError
from crossquote.gateway.mcp_server.http import serve_http
from crossquote.gateway.starting import Options
from mcp.client.streamable_http import streamable_http_client
from support.loopback import loopback_settings
from support.redis_server import free_port
from support.serving import HELLO, INDEX, MOUNT, QUIET, message, serving

pytestmark = pytest.mark.anyio
TOKENS = {name: f"a-made-up-token-of-{name}" for name in ("default", "ann", "bo_2")}


@pytest.fixture(autouse=True)
def tokens(monkeypatch):
    for name, token in TOKENS.items():
        monkeypatch.setenv(f"CROSSQUOTE_TOKEN_{name.upper()}".removesuffix("_DEFAULT"), token)


def proof(client):
    return {"Authorization": f"Bearer {TOKENS[client]}"}


async def refusal(server, client, tool="describe", **arguments):
    """The JSON-RPC error, or None."""
    reply = await server.client.post(
        "/mcp", json=message(tool, **arguments), headers=proof(client), timeout=30
    )
    line = next(line for line in reply.text.splitlines() if '"jsonrpc"' in line)
    return json.loads(line.removeprefix("data:")).get("error")


async def test_a_client_over_its_limit_reaches_no_vendor_and_stops_nobody_else(vendors, clock):
    settings = loopback_settings(vendors, ["csindex"]) | {"clients": {"Ann": {"per_minute": 1}, "bo-2": {}}}
    read = {"tool": "get_price_history", "cache": "refresh", **INDEX}
    async with serving(settings, clock=clock) as server:
        assert await refusal(server, "ann", **read) is None
        refused = await refusal(server, "ann", **read)
        assert len(vendors.requests("csindex")) == 1
        assert [await refusal(server, other, **read) for other in ("bo_2", "default")] == [None, None]
        listing = message("") | {"method": "tools/list", "params": {}}
        assert "run_sql" in (await server.client.post("/mcp", json=listing, headers=proof("ann"))).text
        metrics = (await server.client.get("/metrics", headers=proof("ann"))).text
    wait = refused["data"]["retry_after_seconds"]
    assert (refused["code"], 0 < wait <= 60) == (-32000, True)
    assert f"Try again in {wait} s" in refused["message"]
    assert 'client="ann",status="rate_limited",tool="get_price_history"} 1.0' in metrics
    async with serving(settings, clock=clock) as restarted:
        assert await refusal(restarted, "ann")


async def test_a_call_counts_by_its_codes(vendors, clock):
    settings = loopback_settings(vendors, ["csindex", "tencent"]) | {"clients": {"ann": {"per_day": 6}}}
    codes = [f"6000{number:02}.SH" for number in range(11)]
    async with serving(settings, clock=clock) as server:
        never = await refusal(server, "ann", "compare_performance", codes=codes)
        assert ("counts as 11" in never["message"], "data" in never) == (True, False)
        assert await refusal(server, "ann", "compare_performance", codes=",".join(codes[:2])) is None
        assert await refusal(server, "ann", "get_quotes", codes=codes) is None
        assert await refusal(server, "ann", "get_quotes", codes=7) is None
        assert "6 a day" in (await refusal(server, "ann", "compare_performance", codes=codes[:2]))["message"]
        assert await refusal(server, "ann") is None
        assert await refusal(server, "ann")


@pytest.mark.parametrize("era", ["auto", "legacy"])
@pytest.mark.parametrize(("path", "tool"), [("/mcp", "local__echo"), ("/native/local/mcp", "echo")])
async def test_mounted_tools_count(era, path, tool):
    async with serving(QUIET | MOUNT | {"clients": {"ann": {"per_day": 2}}}) as server:
        server.client.headers.update(proof("ann"))
        transport = streamable_http_client(f"{server.client.base_url}{path}", http_client=server.client)
        async with mcp.Client(transport, mode=era, cache=None) as host:
            assert [(await host.call_tool(tool, {})).is_error for _ in range(2)] == [False, False]
            with pytest.raises(mcp.MCPError, match="Client 'ann'"):
                await host.call_tool(tool, {})


async def passed(servers, calls):
    async def one(number):
        refusals.append(await refusal(servers[number % len(servers)], "ann"))

    refusals = []
    async with anyio.create_task_group() as tasks:
        for number in range(calls):
            tasks.start_soon(one, number)
    return refusals.count(None)


async def test_replicas_count_together(shared_redis, tmp_path):
    state = {"url": shared_redis.url, "prefix": uuid4().hex}
    settings = QUIET | {"state": state, "clients": {"ann": {"per_day": 7}}}
    async with serving(settings) as one, serving(settings, home=tmp_path / "other") as other:
        assert await passed([one, other], 30) == 7


async def test_a_replica_that_is_cut_off_grants_its_share():
    state = {"url": f"redis://127.0.0.1:{free_port()}"}
    async with serving(QUIET | {"state": state, "clients": {"ann": {"per_day": 12}}}) as server:
        assert await passed([server], 12) == 12 // 4


async def test_a_session_belongs_to_its_client_and_a_token_needs_its_table():
    async with serving(QUIET | MOUNT | {"clients": {"ann": {}}}) as server:
        opened = await server.client.post("/mcp", json=HELLO, headers=proof("ann"))
        session = {"Mcp-Session-Id": opened.headers["mcp-session-id"]}
        replies = [
            await server.client.delete("/mcp", headers=session | proof(client))
            for client in ("bo_2", "default", "ann")
        ]
    assert [reply.status_code for reply in replies] == [401, 404, 200]


async def test_removing_the_last_table_does_not_open_the_server(monkeypatch):
    monkeypatch.delenv("CROSSQUOTE_TOKEN")
    with pytest.raises(SettingsError, match="anyone would be let in"):
        await serve_http(Options(QUIET), "127.0.0.1", 0, pytest.fail, anyio.Event())


@pytest.mark.parametrize(
    ("clients", "token", "cause"),
    [
        ({"cy": {}}, "", r"\[clients.cy\] has no token: set CROSSQUOTE_TOKEN_CY"),
        ({"cy": {}}, "short", "CROSSQUOTE_TOKEN_CY needs at least 16"),
        ({"ann": {}, "cy": {}}, TOKENS["ann"], "CROSSQUOTE_TOKEN_CY is the same as CROSSQUOTE_TOKEN_ANN"),
        ({"cy": {"token": "x" * 20}}, "", "token"),
        ({"cy": {"per_minute": 0}}, "", "clients.cy.per_minute"),
        ({"cy": {"per_day": True}}, "", "clients.cy.per_day"),
        ({"c y": {}}, "", "name a client"),
    ],
)
async def test_a_mistake_stops_the_start(clients, token, cause, monkeypatch):
    monkeypatch.setenv("CROSSQUOTE_TOKEN_CY", token)
    with pytest.raises(SettingsError, match=cause) as raised:
        await serve_http(Options(QUIET | {"clients": clients}), "127.0.0.1", 0, pytest.fail, anyio.Event())
    assert TOKENS["ann"] not in str(raised.value) and "x" * 20 not in str(raised.value)
