"""Every name that the manual of release 0.1.0 shows still works. The data is made up.

names.txt is what support/public_names.py listed for that release. Names may be added, but none may go.
"""

import json
import re
import shutil

import httpx
import pytest
from crossquote.gateway import AsyncGateway, Gateway
from crossquote.sandbox import MADE_UP_KEYS
from support import public_names
from support.command import crossquote
from support.examples import blocks
from support.first_release import EXAMPLES, FOLDER, SNAPSHOT
from support.loopback import loopback_settings, write_settings
from support.replicas import replicas
from support.stdio_client import stdio_client

NAMES = (FOLDER / "names.txt").read_text(encoding="utf-8").splitlines()
DAYS = {"start": "2024-09-02", "end": "2024-09-30"}
VIEW = {"as_of": "2024-10-15", "cache": "auto"}
SERIES = DAYS | VIEW | {"market": "CN", "frequency": "weekly", "adjust": "forward", "strict": True}
HISTORY = SERIES | {"metrics": ["high"], "limit": 2, "offset": 1}
# Arguments that the methods take through `**`, which no signature shows, and all others by their names.
CALLS = {
    "price_history": HISTORY | {"code": "000300", "type": "index", "provider": "csindex"},
    "nav_history": HISTORY | {"code": "161725", "type": "fund", "provider": "eastmoney"},
    "compare": DAYS | VIEW | {"codes": ["000300.SH", "161725.OF"]},
    "search": {"query": "茅台", "market": "CN", "type": "stock", "limit": 1},
    "quotes": {"codes": ["000300"], "market": "CN", "type": "index", "provider": "tencent"},
    "fundamentals": VIEW
    | {"code": "000858.SZ", "statement": "income", "fields": ["revenue", "n_income"]}
    | {"start": "2022-12-31", "end": "2022-12-31"},
    "dataset": DAYS | VIEW | {"name": "valuation", "code": "600519", "fields": ["pe"], "provider": "tushare"},
    "sql": {"query": "SELECT count(*) FROM bars", "as_of": "2024-01-31", "snapshot": "kept"},
}
PANEL = SERIES | {"symbols": ["000300"], "field": "close", "type": "index", "provider": "csindex"}
DATASETS = """
    valuation minute_bars money_flow forecasts express_reports dividends company_profile calendar market_day
    top_list index_weights index_valuation stock_industry industry_classes industry_members fund_profile
    fund_managers fund_shares fund_holdings money_supply gdp cpi ppi pmi shibor lpr
"""
PRESETS = "westock tushare wind_stock wind_fund wind_index wind_bond wind_docs wind_economy wind_analytics"
METRICS = """
    attempts_total read_seconds answers_total cache_total tool_calls_total tool_call_seconds
    http_refusals_total store_cut_off host_paused
"""


def missing(kinds, today):
    then = [name for name in NAMES if name.startswith(kinds)]
    assert then
    return sorted(set(then) - set(today))


def test_commands_and_their_options():
    assert missing("crossquote", public_names.command_names()) == []


@pytest.mark.anyio
async def test_tools_prompts_and_their_arguments():
    assert missing(("tool", "prompt"), [name async for name in public_names.mcp_names()]) == []


def test_the_librarys_exports_methods_and_positional_arguments():
    assert missing("library", public_names.library_names()) == []


def test_the_fields_of_an_answer():
    assert missing("answer", public_names.answer_names()) == []


@pytest.fixture
def opening(vendors, clock, tmp_path, monkeypatch):
    """Every argument of a gateway, by its name."""
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    shutil.copytree(SNAPSHOT, tmp_path / "snapshots" / "kept")
    config = loopback_settings(vendors, ["csindex", "eastmoney", "tencent", "tushare"])
    unused = {"sandbox": False, "providers": None, "snapshot": None, "as_of": None, "strict": False}
    return {"config": config, "home": tmp_path, "clock": clock, **unused}


def test_the_librarys_keyword_arguments(opening):
    with Gateway(**opening) as gateway:
        statuses = {name: getattr(gateway, name)(**fields).status for name, fields in CALLS.items()}
        assert statuses == dict.fromkeys(CALLS, "available")
        assert {"status", "problems", "origin", "snapshot", "made_up"} <= gateway.panel(**PANEL).attrs.keys()
        assert gateway.panel(**PANEL, output="arrow").column_names == ["date", "000300.SH"]


@pytest.mark.anyio
async def test_the_asynchronous_librarys_keyword_arguments(opening):
    async with AsyncGateway(**opening) as gateway:
        statuses = {name: (await getattr(gateway, name)(**fields)).status for name, fields in CALLS.items()}
        assert statuses == dict.fromkeys(CALLS, "available")
        assert (await gateway.panel(**PANEL, output="polars")).columns == ["date", "000300.SH"]


def test_datasets():
    assert set(DATASETS.split()) <= set(re.findall(r"\w+", crossquote("dataset", "--format", "json").stdout))


def test_presets_of_mounts(home):
    write_settings(home / "config.toml", {f"native.{name}": {"preset": name} for name in PRESETS.split()})
    report = json.loads(crossquote("doctor", "--offline", "--format", "json").stdout)
    assert [mount["name"] for mount in report["mounts"]] == PRESETS.split()


def test_metrics(vendors, tmp_path):
    with replicas(tmp_path, loopback_settings(vendors, ["csindex"]), count=1) as (server,):
        page = httpx.get(f"{server.address}/metrics").text
    assert set(METRICS.split()) <= set(re.findall(r"# TYPE crossquote_(\w+)", page))


@pytest.mark.anyio
async def test_a_linked_table_can_be_queried_as_shown():
    async with stdio_client("--sandbox") as client:
        read = DAYS | {"code": "000300.SH", "provider": "csindex"}
        rows = (await client.call_tool("get_price_history", read)).structured_content["rows"]
        linked = (await client.call_tool("get_price_history", read | {"as_file": True})).structured_content
        query = 'SELECT max(close) FROM "data://table/ID"'.replace("data://table/ID", linked["rows"]["link"])
        result = (await client.call_tool("run_sql", {"query": query})).structured_content
    assert result["rows"]["data"] == [[max(row[rows["columns"].index("close")] for row in rows["data"])]]


def test_a_teams_server_can_be_given_to_claude_desktop_as_shown(home):
    home.mkdir()
    (table,) = (block for block in blocks("toml", [EXAMPLES]) if block.startswith("[native.team]"))
    (home / "config.toml").write_text(table, encoding="utf-8")
    result = crossquote("host-config", "claude-desktop", "--mount", "team")
    (server,) = json.loads(result.stdout)["mcpServers"].values()
    assert "mount team" in " ".join(server["args"])


def test_the_fields_of_a_quote_and_the_rarer_spellings_of_codes(connect):
    quotes = connect("tencent").quotes(["600519.XSHG", "HSCEI", "HSTECH"]).quotes
    assert [quote.symbol for quote in quotes] == ["600519.SH", "HSCEI.HK", "HSTECH.HK"]
    shown = "state last time age_seconds session market_open volume change_percent witnesses reason"
    assert set(shown.split()) <= quotes[0].model_dump().keys()


def test_the_table_functions_of_sql(connect):
    tables = "range(1), generate_series(1, 1), unnest([1]), json_each('[1]'), json_tree('1')"
    answer = connect("csindex").sql(f"SELECT 1 AS close, 2 AS close FROM {tables}")
    assert (list(answer.rows.columns), answer.rows.data) == (["close", "close_1"], [[1, 2]])
