import json

import pytest
from crossquote.gateway import Gateway
from crossquote.gateway.sandboxed import Fault
from crossquote.sandbox import MADE_UP_KEYS
from support.command import crossquote
from support.loopback import loopback_settings, write_settings
from support.stand_ins import stand_ins

OVER_HTTP = ("csindex", "tencent", "eastmoney", "tushare")
TOKEN = {"TUSHARE_TOKEN": "made-up-tushare-token"}


@pytest.fixture
def vendors(home):
    with stand_ins() as running:
        write_settings(home / "config.toml", loopback_settings(running, OVER_HTTP))
        yield running


def doctor(*arguments, env=TOKEN):
    result = crossquote("doctor", "--format", "json", *arguments, env=env)
    report = json.loads(result.stdout)
    return result.returncode, report, {provider["name"]: provider for provider in report["providers"]}


def test_every_provider_that_is_on_is_read_and_compared():
    status, _, providers = doctor("--sandbox")
    checks = {name: provider["check"] for name, provider in providers.items() if provider["enabled"]}
    assert {name: check for name, check in checks.items() if check["outcome"] != "ok"} == {}
    assert status == 0
    for name in ("csindex", "westock", "baostock", "tushare", "tencent", "yfinance", "wind"):
        assert "confirmed" in checks[name]["agreement"].values()
    # Only a stock tries WeStock's adjustment, and is open to a Tushare account with few points.
    assert checks["westock"]["symbol"] == checks["tushare"]["symbol"] == "600519.SH"
    assert "codes" in providers["huatai"]["to_enable"]


def test_offline_contacts_nobody_and_says_why_a_provider_is_off(vendors):
    status, report, providers = doctor("--offline", env={})
    assert status == 0
    assert [name for name in vendors.base_urls if vendors.connections(name)] == []
    assert "TUSHARE_TOKEN" in providers["tushare"]["to_enable"]
    assert "[routing]" in providers["baostock"]["to_enable"]
    assert report["calendar_known_through"]["CN"] == "2027-12-31"


def test_a_failure_has_its_cause_and_remedy_and_a_disagreement_shows(vendors):
    vendors.set_fault("csindex", Fault("refused"))
    vendors.set_fault("tencent", Fault("wrong_values"))
    status, _, providers = doctor()
    assert status == 3
    assert providers["csindex"]["check"]["outcome"] == "unreachable"
    assert "network" in providers["csindex"]["check"]["remedy"]
    assert providers["tushare"]["check"]["agreement"] == {"tencent": "conflict"}
    table = crossquote("doctor", env=TOKEN | {"COLUMNS": "200"}).stdout
    assert "CONFLICTS with tencent" in table
    assert "could not connect" in table


def test_pauses_avoided_requests_and_the_cache_are_shown_and_can_be_cleared(vendors):
    vendors.set_fault("csindex", Fault("blocked"))
    vendors.set_fault("tencent", Fault("error"))
    with Gateway() as gateway:
        gateway.price_history("000300.SH", "2024-09-01", "2024-09-30")
        gateway.nav_history("161725", "2024-09-01", "2024-09-30")
        seen_by_an_agent = gateway.describe()
    _, report, _ = doctor("--offline")
    assert (report["pauses"], report["avoided"]) == (seen_by_an_agent["pauses"], seen_by_an_agent["avoided"])
    assert "HTTP 403" in report["pauses"][0]["paused_because"]
    assert "000300.SH" in report["avoided"][0]["request"]
    assert report["cache_bytes"] > 0

    _, report, _ = doctor("--clear", "pauses", "--clear", "avoided", "--clear", "cache")
    assert (report["pauses"], report["avoided"]) == ([], [])
    assert crossquote("nav", "161725", "--end", "2024-09-30", "--cache", "only").returncode == 4


def test_when_nothing_works_the_status_says_so(vendors):
    vendors.stop()
    assert doctor()[0] == 4


def test_the_users_name_is_not_in_the_report(vendors, home):
    user = {"HOME": str(home.parent), "USERPROFILE": str(home.parent)}
    _, report, _ = doctor("--offline", env=user)
    assert report["paths"]["settings"].startswith("~")
    assert home.parent.name not in json.dumps(report)


def test_a_mount_that_cannot_be_listed_is_a_failure_and_not_an_empty_list(vendors, home):
    vendors.set_fault("wind", Fault("refused"))
    with (home / "config.toml").open("a") as settings:
        for name, vendor in (("westock", "westock"), ("wind_stock", "wind")):
            settings.write(f'[native.{name}]\npreset = "{name}"\nbase_url = "{vendors.base_urls[vendor]}"\n')
    result = crossquote("doctor", env=MADE_UP_KEYS | {"COLUMNS": "200"})
    rows = {
        line.split()[0]: " ".join(line.split()[1:]) for line in result.stdout.splitlines() if line.strip()
    }
    assert result.returncode == 3
    assert rows["native.westock"].startswith("ready 1 tool")
    assert rows["native.wind_stock"].startswith("down")
    assert "admitted" not in rows["native.wind_stock"]
