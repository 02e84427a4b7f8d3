"""A busy HTTP server: what it turns away, and what it still lets through."""

import asyncio
import json
import socket
import threading
from contextlib import ExitStack

import anyio
import mcp
import pytest
from crossquote.gateway.mcp_server.loop_throttle import LoopThrottle
from support.scripted import MID_SEPTEMBER, OTHER_INDEX, Vendor, providers, until
from support.serving import INDEX, message, serving
from uvicorn.protocols.http.h11_impl import H11Protocol

pytestmark = pytest.mark.anyio
HISTORY = "get_price_history"
JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_calls_that_wait_for_vendors_do_not_keep_cached_ones_out(mode, clock):
    vendor, may_answer = Vendor("a"), threading.Event()
    async with serving({"server": {"max_concurrent": 2}}, clock=clock, providers=providers(vendor)) as server:

        async def call(**changes):
            return await server.client.post("/mcp", json=message(HISTORY, **INDEX | changes))

        await call()
        vendor.steps = [until(may_answer.is_set)]
        waiting = [asyncio.create_task(call(code=code)) for code in ("399001.SZ", "399006.SZ")]
        while len(server.app.load.calls.scopes) < 2:
            await anyio.sleep(0.01)
        async with mcp.Client(f"{server.url}/mcp", mode=mode) as host:
            cached = (await host.call_tool(HISTORY, INDEX)).structured_content
            assert (cached["status"], cached["cache"]["state"]) == ("available", "hit")
            for changes in ({"code": OTHER_INDEX}, {"cache": "refresh"}, {"code": "某个名字"}):
                with pytest.raises(mcp.MCPError, match="limit of 2 calls") as refused:
                    await host.call_tool(HISTORY, INDEX | changes, progress_callback=print)
                assert refused.value.data["retry_after_seconds"] >= 1
        may_answer.set()
        assert ['"available"' in reply.text for reply in await asyncio.gather(*waiting)] == [True, True]
        metrics = (await server.client.get("/metrics")).text
    assert vendor.calls == 3
    assert f'status="rate_limited",tool="{HISTORY}"}} 3' in metrics


async def test_past_the_limit_nobody_gets_less_than_they_would_otherwise(clock):
    vendors = providers(Vendor("a"), Vendor("b"), Vendor("holed", skips=[MID_SEPTEMBER]))
    async with (
        serving({"server": {"max_concurrent": 1}}, clock=clock, providers=vendors) as server,
        mcp.Client(f"{server.url}/mcp") as host,
    ):
        await host.call_tool(HISTORY, INDEX | {"provider": "b"})
        await host.call_tool(HISTORY, INDEX | {"code": OTHER_INDEX, "provider": "holed"})
        with server.app.load.calls.held(), pytest.raises(mcp.MCPError, match="limit of 1 calls"):
            await host.call_tool(HISTORY, INDEX)  # The store could give it only without a witness.
        await host.call_tool(HISTORY, INDEX | {"provider": "a"})
        server.engine.activity.on_answer.append((counted := []).append)
        with server.app.load.calls.held():
            answer = (await host.call_tool(HISTORY, INDEX)).structured_content
            with pytest.raises(mcp.MCPError, match="limit of 1 calls"):
                await host.call_tool(HISTORY, INDEX | {"code": OTHER_INDEX})
            clock.advance(days=2)  # What is stored could now be given only as stale.
            with pytest.raises(mcp.MCPError, match="limit of 1 calls"):
                await host.call_tool(HISTORY, INDEX | {"end": "2026-10-19"})
    assert (answer["source"], answer["corroboration"]["verdict"], len(counted)) == ("a", "confirmed", 1)


async def test_past_the_limit_a_cached_call_still_needs_a_token_and_an_allowance(clock, monkeypatch):
    monkeypatch.setenv("CROSSQUOTE_TOKEN_DESK", token := "made-up-" * 5)
    settings = {"server": {"max_concurrent": 1}, "clients": {"desk": {"per_minute": 2}}}
    call, bearer = message(HISTORY, **INDEX), {"Authorization": f"Bearer {token}"}
    async with serving(settings, clock=clock, providers=providers(Vendor("a"))) as server:
        await server.client.post("/mcp", json=call, headers=bearer)
        with server.app.load.calls.held():
            stranger, allowed, spent = [
                await server.client.post("/mcp", json=call, headers=one) for one in ({}, bearer, bearer)
            ]
    assert (stranger.status_code, '"hit"' in allowed.text) == (401, True)
    assert "may make 2 calls a minute" in spent.text


async def test_a_burst_of_connections_is_queued_and_accepted_a_few_at_a_time(monkeypatch):
    def counted(connection, transport):
        made.append(transport)
        connection_made(connection, transport)

    made, connection_made = [], H11Protocol.connection_made
    monkeypatch.setattr(H11Protocol, "connection_made", counted)
    async with serving({}, providers=()) as server:
        await server.client.get("/healthz")
        with ExitStack() as stack:
            for _ in range(100):  # The event loop stands still meanwhile, so the system must hold them all.
                stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=20))
            while (before := len(made)) < 101:
                await asyncio.sleep(0)
                assert len(made) - before <= 10


async def test_a_request_that_cannot_start_in_time_says_when_to_retry(monkeypatch):
    async with serving({"routing": {"deadline": 1}}, providers=()) as server:
        monkeypatch.setattr(LoopThrottle, "enter", lambda _: anyio.sleep_forever())
        reply = await server.client.post("/mcp", json=message("describe"))
    assert (reply.status_code, int(reply.headers["Retry-After"]) > 0) == (503, True)


async def test_a_call_that_the_vendors_pace_turns_away_says_when_to_retry(clock):
    vendor = Vendor("a", min_interval=600, burst=1)
    async with (
        serving({}, clock=clock, providers=providers(vendor)) as server,
        mcp.Client(f"{server.url}/mcp") as host,
    ):
        served, refused = [await host.call_tool(HISTORY, INDEX | one) for one in ({}, {"code": OTHER_INDEX})]
    assert "retry_after_seconds" not in served.meta
    assert (refused.is_error, 500 < refused.meta["retry_after_seconds"] <= 601) == (True, True)


class Patient(Vendor):
    async def play(self, call):
        self.seconds_left = call.seconds_left


@pytest.mark.parametrize(("others", "seconds"), [(0, 600), (5000, 580), (19_000, 540)])
async def test_other_requests_shorten_the_deadline_by_a_tenth_at_most(others, seconds, clock):
    vendor, settings = Patient("a"), {"routing": {"deadline": 600}, "server": {"max_concurrent": 10_000}}
    async with serving(settings, clock=clock, providers=providers(vendor)) as server:
        in_flight = server.app.load.requests.scopes
        in_flight.update(dict.fromkeys(range(others), 0.0))
        await server.client.post("/mcp", json=message(HISTORY, **INDEX))
        for other in range(others):
            del in_flight[other]
    assert seconds - 15 < vendor.seconds_left <= seconds


async def test_the_wait_for_a_start_is_part_of_the_deadline(clock, monkeypatch):
    vendor = Patient("a")
    async with serving({"routing": {"deadline": 60}}, clock=clock, providers=providers(vendor)) as server:
        monkeypatch.setattr(LoopThrottle, "enter", lambda _: anyio.sleep(1))
        reply = await server.client.post("/mcp", json=message(HISTORY, **INDEX))
    assert json.loads(reply.text[reply.text.index("{") :])["result"]["structuredContent"]["source"] == "a"
    assert vendor.seconds_left <= 59


async def test_a_call_that_was_answered_before_does_not_wait_behind_new_ones(clock, monkeypatch):
    async def enter(throttle):
        lines.append(throttle)

    lines = []
    monkeypatch.setattr(LoopThrottle, "enter", enter)
    async with serving({}, clock=clock, providers=providers(Vendor("a"))) as server:
        for changes in ({}, {"code": OTHER_INDEX}, {"cache": "refresh"}, {"cache": "refresh"}, {}):
            await server.client.post("/mcp", json=message(HISTORY, **INDEX | changes))
        for body in (b"", b"[]", b'{"params": 1}', b"[" * 4000):
            assert (await server.client.post("/mcp", content=body, headers=JSON)).status_code == 400
    assert [line is lines[0] for line in lines[:5]] == [True, True, True, True, False]


async def test_a_crowd_starts_one_by_one_and_holds_up_neither_a_latecomer_nor_its_oldest():
    async def enter(name):
        await throttle.enter()
        entered.append(name)

    throttle, entered = LoopThrottle(4), []
    crowd = [asyncio.create_task(enter(number)) for number in range(100)]
    await asyncio.sleep(0)
    assert entered == [0]
    crowd.pop(1).cancel()
    for _ in range(10):
        before = len(entered)
        await enter("late")
        assert len(entered) - before <= 2
    await asyncio.gather(*crowd)
    assert (len(entered), entered.index(2) < 5) == (109, True)
