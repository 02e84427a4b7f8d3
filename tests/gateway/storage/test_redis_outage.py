import asyncio
import sys
import time
from functools import partial

import pytest
from crossquote.contracts.answer import Rows
from crossquote.contracts.errors import CrossquoteError, SettingsError
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.gateway import Gateway
from crossquote.gateway.starting import Options, started
from crossquote.gateway.storage.linked_tables import TableError
from support.loopback import loopback_settings
from support.redis_server import free_port
from support.scripted import (
    INDEX,
    MID_SEPTEMBER,
    OTHER_INDEX,
    SEPTEMBER,
    Vendor,
    eventually,
    fail,
    outcomes,
    providers,
)

PASSWORD = "made-up-password"


@pytest.fixture
def server(start_redis, state_settings):
    with start_redis() as running:
        state_settings["url"] = running.url
        yield running


def read(gateway, code=INDEX, **fields):
    return gateway.price_history(code, *SEPTEMBER, **fields)


def store(gateway):
    return gateway.describe()["store"]


def wait_for(state, *gateways):
    eventually(lambda: time.sleep(0.05) or all(store(each)["state"] == state for each in gateways))


def test_what_was_known_holds_through_an_outage_and_a_pause_returns_to_an_empty_server(server, gateway):
    blocked, good = Vendor("a", fail("rate_limited", pause_for=3600)), Vendor("b")
    one, other = gateway(blocked, good), gateway(blocked, good)
    read(one)
    assert read(other).cache.state == "hit"
    assert store(other) == {
        "kind": "redis",
        "address": f"127.0.0.1:{server.port}",
        "state": "ok",
        "replicas": 2,
    }

    server.stop()
    assert read(other).cache.state == "hit"
    assert read(other, OTHER_INDEX).status == "available"
    wait_for("cut_off", one, other)

    server.start()
    wait_for("ok", one, other)
    newcomer = gateway(blocked, good)
    eventually(lambda: newcomer.describe()["pauses"])
    assert outcomes(read(newcomer, cache="refresh").attempts) == {"a": "rate_limited", "b": "ok"}
    assert blocked.calls == 1


def through_a_freeze(server, work, *gateways):
    """`work` runs on the first gateway, from its own copy."""
    server.freeze()
    wait_for("cut_off", *gateways)
    work()
    server.thaw()
    wait_for("ok", *gateways)


def test_an_old_copy_does_not_bring_back_a_corrected_close(server, gateway, clock):
    vendor = Vendor("a", scale={MID_SEPTEMBER: 1.05})
    one, other = gateway(vendor), gateway(vendor)
    wrong = read(one).rows
    assert read(other).rows == wrong
    vendor.scale = {}
    clock.advance(minutes=10)
    corrected = read(one, cache="refresh").rows
    march = partial(Gateway.price_history, code=INDEX, start="2026-03-02", end="2026-03-31")
    clock.advance(minutes=1)
    through_a_freeze(server, partial(march, other), other, one)
    assert read(other, cache="only").rows == corrected != wrong
    assert march(other, cache="only").status == "available"
    assert [read(each, cache="only").rows for each in (one, other)] == [corrected] * 2


def test_an_old_copy_does_not_bring_back_a_close_whose_correction_the_server_lost(server, gateway, clock):
    vendor = Vendor("a", scale={MID_SEPTEMBER: 1.05})
    one, other = gateway(vendor), gateway(vendor)
    wrong = read(one).rows
    assert read(other).rows == wrong
    vendor.scale = {}
    clock.advance(minutes=10)
    corrected = read(one, cache="refresh").rows
    server.stop()
    other.price_history(INDEX, "2026-03-02", "2026-03-31")
    wait_for("cut_off", one, other)
    server.start()
    wait_for("ok", one, other)
    assert [read(each).rows for each in (other, one)] == [corrected] * 2


def test_a_correction_read_in_an_outage_holds_on_every_replica(server, gateway, clock):
    vendor = Vendor("a", scale={MID_SEPTEMBER: 1.05})
    one, other = gateway(vendor), gateway(vendor)
    wrong = read(one).rows
    assert read(other).rows == wrong
    vendor.scale = {}
    clock.advance(minutes=10)
    through_a_freeze(server, partial(read, one, cache="refresh"), one, other)
    eventually(lambda: read(other, cache="only").rows != wrong)
    corrected = read(one, cache="only")
    assert (corrected.status, corrected.cache.state) == ("available", "hit")
    assert read(other).rows == corrected.rows != wrong


def test_an_old_copy_does_not_lift_a_pause(server, gateway):
    refusing = Vendor("a", fail("rate_limited", pause_for=86400))
    one, other = gateway(refusing), gateway(Vendor("a", fail("unreachable")))
    store(other)
    read(one)
    through_a_freeze(server, partial(read, other, OTHER_INDEX), other, one)
    assert [outcomes(read(each, "399001.SZ").attempts) for each in (one, other)] == [
        {"a": "rate_limited"}
    ] * 2
    assert refusing.calls == 1


def test_an_old_copy_does_not_give_turns_back(server, gateway):
    vendor = Vendor("a", min_interval=600, burst=4)
    one, other = gateway(vendor), gateway(vendor)
    store(other)
    for number in range(4):
        read(one, f"39910{number}.SZ")
    through_a_freeze(server, partial(read, other), other, one)
    assert outcomes(read(one, OTHER_INDEX).attempts) == {"a": "rate_limited"}


def test_turns_that_were_taken_count_on_an_empty_server(server, gateway):
    vendor = Vendor("a", min_interval=600, burst=2)
    one = gateway(vendor)
    assert [read(one, code).status for code in (INDEX, OTHER_INDEX)] == ["available"] * 2
    server.stop()
    wait_for("cut_off", one)
    server.start()
    wait_for("ok", one)
    assert outcomes(read(one, "399001.SZ").attempts) == {"a": "rate_limited"}
    assert outcomes(read(gateway(vendor), "399001.SZ").attempts) == {"a": "rate_limited"}


def test_a_pause_outlives_both_its_process_and_the_servers_data(server, clock, home):
    def opened(vendor):
        return Gateway({"state": {"url": server.url}}, home=home, clock=clock, providers=providers(vendor))

    with opened(Vendor("a", fail("rate_limited", pause_for=86400))) as first:
        read(first)
    server.stop()
    server.start()
    with opened(Vendor("a")) as second:
        assert len(second.describe()["pauses"]) == 1
        assert outcomes(read(second, OTHER_INDEX).attempts) == {"a": "rate_limited"}


def test_what_a_process_learned_in_an_outage_outlives_it(server, clock, home):
    def opened(vendor):
        return Gateway({"state": {"url": server.url}}, home=home, clock=clock, providers=providers(vendor))

    with opened(Vendor("a", scale={MID_SEPTEMBER: 1.05})) as first:
        wrong = read(first).rows
    clock.advance(minutes=10)
    server.freeze()
    with opened(Vendor("a")) as second:
        corrected = read(second, cache="refresh").rows
    with opened(Vendor("a", fail("rate_limited", pause_for=86400))) as third:
        read(third, OTHER_INDEX)
    server.thaw()
    with opened(Vendor("a")) as fourth:
        assert read(fourth, cache="only").rows == corrected != wrong
        assert outcomes(read(fourth, "399001.SZ").attempts) == {"a": "rate_limited"}


@pytest.mark.anyio
async def test_a_pause_that_was_cleared_stays_cleared(server, home):
    settings = {"state": {"url": server.url}}
    async with started(Options(settings, home / "a")) as one, started(Options(settings, home / "b")) as other:
        await one.health.refused("host", VendorFailure(Outcome.RATE_LIMITED, "blocked", pause_for=86400))
        await other.clear(["pauses"])
        for act, cut_off in ((server.freeze, True), (server.thaw, False)):
            act()
            await asyncio.to_thread(eventually, lambda wanted=cut_off: one.state.cut_off is wanted)
        assert await one.health.hosts() == {}


def test_a_restart_between_two_beats_lifts_no_pause(server, gateway):
    refusing = Vendor("a", fail("rate_limited", pause_for=86400))
    one = gateway(refusing)
    read(one)
    server.stop()
    server.start()
    read(one, OTHER_INDEX)
    wait_for("ok", one)
    assert (outcomes(read(one, "399001.SZ").attempts), refusing.calls) == ({"a": "rate_limited"}, 1)


@pytest.mark.anyio
async def test_a_value_that_the_server_refuses_is_given_up(start_redis, home, caplog):
    with start_redis("--proto-max-bulk-len", "1mb") as server:
        async with started(Options({"state": {"url": server.url}}, home)) as engine, asyncio.timeout(60):
            await engine.cache.update("large", lambda _: bytes(2 << 20), 60, merge=max)
            while caplog.text.count("is back") < 2:
                await asyncio.sleep(0.05)
            await asyncio.sleep(1)
            assert (engine.cache.cut_off, caplog.text.count("cannot be used")) == (False, 2)


@pytest.mark.anyio
async def test_clearing_says_that_it_did_not_reach_the_store(home):
    async with started(Options({"state": {"url": f"redis://127.0.0.1:{free_port()}"}}, home)) as engine:
        with pytest.raises(CrossquoteError, match="store is away"):
            await engine.clear(["pauses"])


def test_a_frozen_server_is_an_outage_with_a_slower_pace(server, gateway):
    vendor = Vendor("a", min_interval=600, burst=5)
    one = gateway(vendor)
    server.freeze()
    assert [read(one, code).attempts[0].outcome for code in (INDEX, OTHER_INDEX)] == ["ok", "rate_limited"]
    assert store(one)["state"] == "cut_off"
    server.thaw()
    wait_for("ok", one)


def test_baostocks_one_connection_passes_between_replicas_and_rests_in_an_outage(
    server, vendors, clock, home
):
    settings = loopback_settings(vendors, ["baostock"]) | {"state": {"url": server.url}}
    with (
        Gateway(settings, home=home / "a", clock=clock) as one,
        Gateway(settings, home=home / "b", clock=clock) as other,
    ):
        assert [read(one, "399100.SZ").status, read(other, "399101.SZ").status] == ["available"] * 2
        server.stop()
        server.start()  # so quickly that only the lost leases show it
        for each in (one, other):
            wait_for("cut_off", each)
            (attempt,) = read(each, "399102.SZ").attempts
            assert (attempt.outcome, "one connection" in attempt.detail) == ("rate_limited", True)
        wait_for("ok", one)
        assert read(one, "399102.SZ").status == "available"
    assert vendors.peak_connections("baostock") == 1


@pytest.mark.anyio
async def test_a_table_that_is_out_of_reach_is_not_called_unknown(server, home):
    rows = Rows(columns=["close"], data=[[1.5]], total=1, returned=1, truncated=False)
    settings = {"state": {"url": server.url}}
    async with started(Options(settings, home / "a")) as one, started(Options(settings, home / "b")) as other:
        link = await one.context.tables.keep(rows)
        both = rows.model_copy(update={"data": [[2.5]]})
        (its_link,) = {await each.context.tables.keep(both) for each in (one, other)}
        await asyncio.to_thread(server.stop)
        assert await one.context.tables.open(link) == rows
        assert await other.context.tables.open(its_link) == both
        with pytest.raises(TableError, match="store is away"):
            await other.context.tables.open(link)


@pytest.mark.anyio
async def test_a_link_from_an_outage_opens_on_every_replica_once_its_call_is_repeated(server, home):
    rows = Rows(columns=["close"], data=[[1.5]], total=1, returned=1, truncated=False)
    settings = {"state": {"url": server.url}}
    async with started(Options(settings, home / "a")) as one, started(Options(settings, home / "b")) as other:

        async def until(cut_off):
            await asyncio.to_thread(eventually, lambda: one.cache.cut_off is other.cache.cut_off is cut_off)

        earlier = rows.model_copy(update={"data": [[2.5]]})
        earlier_link = await other.context.tables.keep(earlier)
        assert await one.context.tables.keep(earlier) == earlier_link
        server.freeze()
        await until(True)
        link = await one.context.tables.keep(rows)
        server.thaw()
        await until(False)
        assert await one.context.tables.open(link) == rows
        assert await one.context.tables.open(earlier_link) == earlier
        with pytest.raises(TableError, match="Repeat the call"):
            await other.context.tables.open(link)
        assert await one.context.tables.keep(rows) == link
        assert await other.context.tables.open(link) == rows


@pytest.mark.anyio
async def test_a_lease_lasts_while_its_holder_runs_and_ends_with_it(server, home):
    settings = {"state": {"url": server.url}}
    async with started(Options(settings, home / "b")) as other:
        async with started(Options(settings, home / "a")) as one:
            assert await one.state.try_lock("name")
            await asyncio.sleep(5)
            assert await other.state.try_lock("name") is None
        assert await other.state.try_lock("name")


def test_a_gateway_starts_without_its_server(gateway, state_settings, caplog):
    state_settings["url"] = f"redis://:{PASSWORD}@127.0.0.1:{free_port()}"
    one = gateway(Vendor("a"))
    assert (read(one).status, read(one).cache.state, store(one)["state"]) == ("available", "hit", "cut_off")
    assert "cannot be used" in caplog.text
    assert PASSWORD not in caplog.text + str(one.describe())


def test_the_password_comes_from_the_environment(start_redis, monkeypatch):
    with start_redis("--requirepass", PASSWORD) as server:
        settings = {"state": {"url": server.url.replace("redis:", "Valkey:")}}
        for wrong in ("", "another-password"):
            monkeypatch.setenv("CROSSQUOTE_STATE_PASSWORD", wrong)
            with (
                pytest.raises(SettingsError, match="CROSSQUOTE_STATE_PASSWORD"),
                Gateway(settings) as refused,
            ):
                refused.describe()
        monkeypatch.setenv("CROSSQUOTE_STATE_PASSWORD", PASSWORD)
        with Gateway(settings) as gateway:
            assert store(gateway)["state"] == "ok"


def test_made_up_data_stays_out_of_a_teams_state(server, vendors, clock):
    settings = {"state": {"url": server.url}, "routing": {"providers": ["csindex"]}}
    with Gateway(settings, sandbox=vendors, clock=clock) as made_up:
        assert read(made_up).origin == "sandbox"
    real = loopback_settings(vendors, ["csindex"]) | {"state": settings["state"]}
    with Gateway(real, clock=clock) as gateway:
        assert read(gateway, cache="only").status == "unavailable"


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1:6379",
        "http://127.0.0.1",
        "redis://127.0.0.1:port",
        *(
            f"redis://127.0.0.1:1{rest}"
            for rest in ("?colour=red", "?socket_connect_timeout=-1", "?max_connections=-1", "/one")
        ),
    ],
)
def test_a_wrong_address_names_the_setting(url):
    with pytest.raises(SettingsError, match=r"state\.url"), Gateway({"state": {"url": url}}) as gateway:
        gateway.describe()


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    monkeypatch.delitem(sys.modules, "crossquote.gateway.storage.redis_connection", raising=False)
    with (
        pytest.raises(SettingsError, match="`redis` extra"),
        Gateway({"state": {"url": "redis://127.0.0.1:1"}}) as gateway,
    ):
        gateway.describe()
