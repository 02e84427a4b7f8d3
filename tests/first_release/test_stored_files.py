"""A login, settings and a call log from release 0.1.0 open whole. Its snapshot is tested with snapshots."""

import json
import shutil
import tomllib

import pytest
from crossquote.gateway import Gateway
from crossquote.gateway.configuration import configure
from support.first_release import FOLDER
from support.loopback import loopback_settings, without_redis, write_settings
from support.stand_ins import stand_ins
from support.stdio_client import stdio_client

LOGIN_PORT = 18431  # A login belongs to one address, so the stand-in must listen where it did then.


@pytest.fixture
def westock_as_then(clock):
    vendors = stand_ins(clock)
    vendors.stand_in("westock").port.number = LOGIN_PORT
    try:
        vendors.start()
    except OSError:
        pytest.skip(f"port {LOGIN_PORT} is in use")
    else:
        yield vendors
    finally:
        vendors.stop()


def test_a_login_serves_reads_and_is_refreshed_without_a_new_sign_in(westock_as_then, home, clock):
    (file,) = shutil.copytree(FOLDER / "logins", home / "logins").iterdir()
    tokens = json.loads(json.loads(file.read_bytes())["login"])["tokens"]
    server = westock_as_then.stand_in("westock").authorization
    server.restore(
        tokens["client"]["client_id"], tokens["resource"], tokens["access_token"], tokens["refresh_token"]
    )
    with Gateway(loopback_settings(westock_as_then, ["westock"]), clock=clock) as gateway:

        def read():
            return gateway.price_history("000300.SH", "2024-09-02", "2024-09-30", cache="refresh").status

        assert (read(), server.counts) == ("available", {})
        sent = westock_as_then.requests("westock")[-1].headers["Authorization"]
        assert sent == f"Bearer {tokens['access_token']}"
        server.expire()
        assert read() == "available"
    assert (server.counts["refresh_token"], server.counts["register"], server.counts["authorize"]) == (
        1,
        0,
        0,
    )


def values(tables, path=()):
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from values(value, (*path, key))
        else:
            yield (*path, key), value


def test_every_setting_keeps_its_value():
    written = tomllib.loads((FOLDER / "config.toml").read_text(encoding="utf-8"))
    del written["native"]["retired"]
    read = dict(values(configure(FOLDER / "config.toml").settings.model_dump(mode="json")))
    assert {path: read.get(path) for path, _ in values(written)} == dict(values(written))
    assert not any("retired" in path for path in read)


def test_a_gateway_starts_on_every_setting(tmp_path):
    with without_redis((FOLDER / "config.toml").read_text(encoding="utf-8")) as text:
        (tmp_path / "config.toml").write_text(text, encoding="utf-8")
        with Gateway(tmp_path / "config.toml") as gateway:
            state = gateway.describe()
    enabled = {one["name"]: one for one in state["providers"] if one["enabled"]}
    assert enabled.keys() == {"csindex", "baostock", "huatai", "southern", "akshare"}
    assert (enabled["baostock"]["tier"], state["deadline_seconds"], state["store"]["kind"]) == (
        2,
        25,
        "redis",
    )
    assert "510300" in str(enabled["huatai"]) and "510500" in str(enabled["southern"])
    assert (tmp_path / "data" / "crossquote").is_dir()


@pytest.mark.anyio
async def test_a_call_log_is_continued_in_the_same_form(home):
    settings = {"server": {"call_log": "calls.jsonl"}, "native.wind": {"preset": "wind_stock"}}
    write_settings(home / "config.toml", settings)
    log = shutil.copyfile(FOLDER / "calls.jsonl", home / "calls.jsonl")
    then = json.loads(log.read_bytes())
    async with stdio_client("--sandbox", "--config", home / "config.toml") as client:
        await client.list_tools()
        await client.call_tool(f"wind__{then['tool']}", then["arguments"])
    kept, added = map(json.loads, log.read_bytes().splitlines())
    assert kept == then
    assert added == then | {key: added[key] for key in ("time", "ms", "bytes")}
