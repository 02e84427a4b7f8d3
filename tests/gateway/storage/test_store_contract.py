"""What any store promises, seen from two gateways' sides."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from crossquote.contracts.answer import Rows
from crossquote.gateway.starting import Options, started
from crossquote.gateway.storage.linked_tables import TableError

pytestmark = pytest.mark.anyio


@pytest.fixture
async def engines(either_store, state_settings, home, clock):
    homes = [home, home] if either_store == "embedded" else [home / "one", home / "other"]
    async with AsyncExitStack() as stack:
        options = (Options({"state": state_settings}, each, clock=clock, providers=()) for each in homes)
        yield [await stack.enter_async_context(started(each)) for each in options]


@pytest.fixture
def stores(engines):
    return [engine.state for engine in engines]


async def test_what_one_writes_the_other_reads_lists_and_deletes(stores):
    one, other = stores
    for key in ("a[1]*/沪深", "a1/x", "b"):
        await one.update(key, lambda _: b"\0\xff", 60)
    assert await other.get("a[1]*/沪深") == b"\0\xff"
    assert await other.keys("a[1]*") == ["a[1]*/沪深"]
    assert await other.size() > 0
    await other.delete("b")
    assert (await one.get("b"), await one.keys("")) == (None, ["a1/x", "a[1]*/沪深"])


async def test_the_cache_and_the_state_are_apart(engines):
    await engines[0].state.update("key", lambda _: b"pause", 60)
    await engines[1].clear(["cache"])
    assert (await engines[0].cache.get("key"), await engines[0].state.get("key")) == (None, b"pause")


async def test_a_value_expires(stores):
    await stores[0].update("key", lambda _: b"value", 0.01)
    await asyncio.sleep(0.05)
    assert await stores[1].get("key") is None


async def test_no_update_is_lost(stores):
    await asyncio.gather(*(store.update("n", lambda old: (old or b"") + b".", 60) for store in stores * 40))
    assert len(await stores[0].get("n")) == 80


@pytest.mark.parametrize("fleeting", [False, True])
async def test_a_lock_has_one_holder(stores, fleeting, home):
    one, other = stores
    release = await one.try_lock("name", fleeting=fleeting)
    assert [await store.try_lock("name", fleeting=fleeting) for store in stores] == [None, None]
    await release()
    async with asyncio.timeout(20):
        while (release := await other.try_lock("name", fleeting=fleeting)) is None:
            await asyncio.sleep(0.01)
    await release()
    assert not (fleeting and list(home.rglob("*.lock")))


async def test_a_table_opens_on_the_other(engines, clock):
    rows = Rows(columns=["date", "close"], data=[["2024-09-30", 1.5]], total=1, returned=1, truncated=False)
    one, other = (engine.context.tables for engine in engines)
    link = await one.keep(rows)
    assert (await other.open(link), await other.keep(rows)) == (rows, link)
    clock.advance(hours=25)
    with pytest.raises(TableError, match="expired"):
        await other.open(link)
