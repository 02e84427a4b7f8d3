import asyncio
import sys
import time

import pytest
from crossquote.contracts.answer import Rows
from crossquote.contracts.errors import SettingsError
from crossquote.gateway import Gateway
from crossquote.gateway.starting import Options, started
from crossquote.gateway.stores.tables import TableError, Tables
from support.loopback import loopback_settings
from support.redis_server import free_port
from support.scripted import INDEX, OTHER_INDEX, SEPTEMBER, Vendor, eventually, fail, outcomes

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


def test_what_was_known_holds_through_an_outage_and_returns_to_an_empty_server(server, gateway):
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
    eventually(lambda: read(newcomer, OTHER_INDEX, cache="only").cache.state == "hit")
    assert outcomes(read(newcomer, cache="refresh").attempts) == {"a": "rate_limited", "b": "ok"}
    assert blocked.calls == 1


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
        link = await one.part(Tables).keep(rows)
        await asyncio.to_thread(server.stop)
        assert await one.part(Tables).open(link) == rows
        with pytest.raises(TableError, match="store is away"):
            await other.part(Tables).open(link)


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
    ["", "127.0.0.1:6379", "http://127.0.0.1", "redis://127.0.0.1:port", "redis://127.0.0.1:1?colour=red"],
)
def test_a_wrong_address_names_the_setting(url):
    with pytest.raises(SettingsError, match=r"state\.url"), Gateway({"state": {"url": url}}) as gateway:
        gateway.describe()


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    monkeypatch.delitem(sys.modules, "crossquote.gateway.stores.redis_link", raising=False)
    with (
        pytest.raises(SettingsError, match="`redis` extra"),
        Gateway({"state": {"url": "redis://127.0.0.1:1"}}) as gateway,
    ):
        gateway.describe()
