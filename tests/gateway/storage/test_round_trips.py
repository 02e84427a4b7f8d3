"""What a slow link to Redis costs, counted in the transactions that cross it."""

import asyncio
from contextlib import suppress

import anyio
import pytest
import redis
from crossquote.gateway.operations import history
from crossquote.gateway.starting import Options, started
from support.scripted import INDEX, SEPTEMBER, Vendor, providers
from support.slow_link import SlowLink

pytestmark = pytest.mark.anyio


@pytest.fixture
def link(shared_redis):
    with SlowLink(shared_redis.port) as running:
        yield running


@pytest.fixture
def replica(link, home):
    # The link can be held for longer than a reply may usually take.
    settings = {"state": {"url": f"{link.url}?socket_timeout=30", "prefix": f"trips{link.port}"}}
    return lambda name: started(Options(settings, home / name, providers=()))


def trips(link):
    """Return how many transactions have been sent since this was last asked, heartbeats aside."""
    count = sum(b"MULTI" in packet and b":epoch" in packet and b"ZADD" not in packet for packet in link.sent)
    link.sent.clear()
    return count


def appended(old):
    return (old or b"") + b"."


async def test_reads_and_updates_take_one_trip_each(replica, link):
    async with replica("a") as one, replica("b") as other:
        for _ in range(2):
            await one.state.update("n", appended, 60)
            assert trips(link) == 1
        assert await other.state.get_many([("x", None), ("n", None), ("n", None)]) == [None, b"..", b".."]
        assert trips(link) == 1
        await other.state.update("n", appended, 60)
        assert trips(link) == 1
        await one.state.update("n", appended, 60)  # Its copy is out of date.
        assert trips(link) == 2
        assert await asyncio.gather(*(other.state.get("n") for _ in range(50))) == [b"...."] * 50
        assert trips(link) == 1


async def test_a_change_of_state_is_made_even_if_its_caller_stops_waiting(replica, link):
    async with replica("b") as other:
        await other.state.update("pause", appended, 60)
        async with replica("a") as one:  # It has no copy, so its first attempt will fail.
            link.open.clear()
            with anyio.move_on_after(0.05):
                await one.state.update("pause", appended, 60)
            link.open.set()
        assert await other.state.get("pause") == b".."


async def test_a_body_and_its_index_share_a_trip(replica, link):
    async with replica("a") as one:
        await one.cache.put("body", bytes(200_000), 60)
        await one.cache.update("index", appended, 60)
        sent = b"".join(link.sent)
        assert sent.count(b":cache:") == 2
        assert b"EXEC" not in sent[sent.index(b":cache:body") : sent.index(b":cache:index")]


async def test_nobody_waits_for_a_write_or_a_release_and_they_keep_their_order(replica, link):
    async with replica("a") as one, replica("b") as other:
        release = await one.cache.try_lock("read", fleeting=True)
        link.open.clear()
        assert await one.cache.try_lock("read", fleeting=True) is None
        for value in (b"first", b"second"):
            await one.cache.put("kept", value, 60)
            await one.cache.put("dropped", value, 60)
        await one.cache.delete("dropped")
        await release()
        keys = [("kept", None), ("dropped", None)]
        assert await one.cache.get_many(keys) == [b"second", None]
        link.open.set()
        while not await other.cache.try_lock("read", fleeting=True):
            pass
        assert await other.cache.get_many(keys) == [b"second", None]


async def test_a_lock_can_be_taken_again_while_its_release_is_on_the_way(replica, link):
    link.round_trip = 0.02
    async with replica("a") as one, replica("b") as other:
        release = await one.cache.try_lock("read", fleeting=True)
        await one.cache.put("result", b"value", 60)
        await release()
        assert await one.cache.try_lock("read", fleeting=True)
        await one.cache.flush()
        assert [await other.cache.try_lock("read") for _ in range(3)] == [None] * 3


@pytest.mark.parametrize("fails", [False, True])
async def test_a_process_that_ends_sends_its_writes_first(replica, link, fails):
    link.round_trip = 0.05
    with suppress(LookupError):
        async with replica("a") as one:
            for value in (b"first", b"second"):
                await one.cache.put("key", value, 60)
            if fails:
                raise LookupError
    async with replica("b") as other:
        assert await other.cache.get("key") == b"second"


@pytest.mark.parametrize("interrupted", [False, True])
async def test_a_process_that_ends_leaves_no_lock_behind(replica, link, shared_redis, interrupted):
    with anyio.CancelScope() as running:
        async with replica("a") as one:
            await (await one.state.try_lock("slot"))()
            if interrupted:
                running.cancel()
    with redis.Redis(port=shared_redis.port) as server:
        assert server.keys(f"trips{link.port}:lock:*") == []


async def test_a_server_that_forbids_scripts_is_named_as_the_cause_from_the_start(start_redis, home):
    with start_redis("--user", "default", "on", "nopass", "~*", "+@all", "-@scripting") as server:
        async with started(Options({"state": {"url": server.url}}, home, providers=())) as engine:
            report = engine.stores.report()
            await engine.state.update("n", appended, 60)
            assert await engine.state.get("n") == b"."
    assert (report["state"], "'eval'" in report["cause"]) == ("cut_off", True)


async def test_a_read_takes_few_trips(link, home, clock):
    async def read():
        request = history.OPERATION.request.parse({"code": INDEX, "start": SEPTEMBER[0], "end": SEPTEMBER[1]})
        return (await engine.context.run(history.OPERATION, request)).cache.state

    settings = {"state": {"url": f"{link.url}?socket_timeout=30", "prefix": f"trips{link.port}"}}
    options = Options(settings, home, clock=clock, providers=providers(Vendor("a", min_interval=0.001)))
    async with started(options) as engine:
        assert await read() == "miss"
    # The answer waits for eight at most. The upload, two releases and a look for waiting replicas go beside.
    assert trips(link) <= 12
    async with started(options) as engine:
        assert (await read(), trips(link)) == ("hit", 2)
        assert (await read(), trips(link)) == ("hit", 1)
