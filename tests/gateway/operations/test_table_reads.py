"""Datasets, statements, SQL and quotes, on the stand-ins' made-up data."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from crossquote.gateway import CrossquoteError, Gateway, RequestError, StrictError
from crossquote.gateway.sandboxed import Fault
from crossquote.sandbox import MADE_UP_KEYS
from support.command import crossquote
from support.fixed import bars
from support.frozen import frozen
from support.hosted import call_tool
from support.loopback import loopback_settings, write_settings

SEPTEMBER = {"code": "600519.SH", "start": "2024-09-02", "end": "2024-09-30"}
TABLES = ("daily_basic", "index_member_all", "income")
REVENUE = "SELECT value FROM {} WHERE field = 'revenue' AND period = '2022-12-31'"


@pytest.fixture(autouse=True)
def token(home, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])


def answer_all_with(vendors, **row):
    body = json.dumps({"code": 0, "data": {"fields": list(row), "items": [list(row.values())]}})
    for table in TABLES:
        vendors.replay("tushare", body.encode(), only=table)


def garble_replies(vendors):
    vendors.set_fault("tushare", *(Fault("malformed", only=table) for table in TABLES))
    vendors.set_fault("tencent", Fault("malformed"))


def asked(vendors):
    return {name: count for name in vendors.base_urls if (count := len(vendors.requests(name)))}


@pytest.fixture(scope="module")
def restating(tmp_path_factory):
    """000858.SZ reports 2022 on 2023-03-28, and lowers it by a fifth on 2023-09-15."""
    folder = tmp_path_factory.mktemp("restating")
    terms = ["--start", "2023-12-01", "--end", "2023-12-29", "--fundamentals", "income", "--sandbox"]
    home = {"CROSSQUOTE_HOME": str(folder / "home")}
    assert crossquote("snapshot", "create", folder / "firm", "000858.SZ", *terms, env=home).returncode == 0
    with Gateway(home=folder / "home", snapshot=folder / "firm") as gateway:
        yield gateway


@pytest.mark.parametrize(
    "query",
    [
        "FROM fundamentals WHERE announced <= '2023-06-01'",
        "FROM Fundamentals f WHERE year(f.ANNOUNCED) * 100 + month(f.announced) BETWEEN 202301 AND 202306",
        "WITH r AS (SELECT announced AS known, value FROM fundamentals) FROM r WHERE known < '2023-06-01'",
        "FROM bars b ASOF JOIN fundamentals f ON b.symbol = f.symbol AND b.date >= f.announced",
        "FROM (SELECT DATE '2023-06-01' AS announced) ASOF JOIN fundamentals USING (announced)",
        "FROM fundamentals WHERE announced IN (SELECT date FROM bars)",
        "FROM bars WHERE date IN (SELECT announced FROM fundamentals)",
        "FROM fundamentals f(a, b, c, known) WHERE known < '2023-06-01'",
    ],
)
def test_choosing_by_announcement_never_loses_a_report_that_is_restated_later(restating, query):
    with pytest.raises(RequestError, match="fundamentals_versions"):
        restating.sql(query)


def test_the_view_of_versions_gives_what_was_public_on_any_day(restating):
    def public_on(day):
        then = f" AND announced <= '{day}' AND (superseded IS NULL OR superseded > '{day}')"
        [[value]] = restating.sql(REVENUE.format("fundamentals_versions") + then).rows.data
        return value

    first = public_on("2023-06-01")
    assert public_on("2023-09-15") == pytest.approx(0.8 * first)
    held = restating.sql(
        REVENUE.format("fundamentals") + " AND announced <= '2023-06-01'", as_of="2023-06-01"
    )
    assert held.rows.data == [[first]]
    latest = restating.sql(REVENUE.format("fundamentals") + " AND announced <= DATE '2023-10-01'")
    assert latest.rows.data == [[pytest.approx(0.8 * first)]]
    early = restating.sql(
        "SELECT max(superseded), max(version) FROM fundamentals_versions", as_of="2023-06-01"
    )
    assert early.rows.data == [[None, 1]]


@pytest.mark.parametrize(
    ("name", "arguments", "row"),
    [
        ("valuation", SEPTEMBER, {"ts_code": "000001.SZ", "trade_date": "20240902", "pe": 1}),
        ("valuation", SEPTEMBER, {"ts_code": "600519.SH", "trade_date": "20200902", "pe": 1}),
        ("industry_members", {"industry": "801120.SI"}, {"l1_code": "801780.SI", "ts_code": "000001.SZ"}),
    ],
)
def test_a_refresh_that_answers_another_question_is_not_stored(connect, vendors, name, arguments, row):
    gateway = connect("tushare")
    good = gateway.dataset(name, **arguments)
    answer_all_with(vendors, **row)
    refreshed = gateway.dataset(name, **arguments, cache="refresh")
    assert (refreshed.status, refreshed.cache.state, refreshed.rows) == ("partial", "stale", good.rows)
    again = gateway.dataset(name, **arguments)
    assert (again.status, again.cache.state, again.rows) == ("available", "hit", good.rows)


def test_a_first_reply_for_another_symbol_is_not_served_again(connect, vendors):
    gateway = connect("tushare")
    answer_all_with(vendors, ts_code="000001.SZ", trade_date="20240902", pe=1)
    assert "answered for 000001.SZ" in gateway.dataset("valuation", **SEPTEMBER).reason
    vendors.reset()
    assert gateway.dataset("valuation", **SEPTEMBER).status == "available"


def test_statements_of_another_company_are_not_stored(connect, vendors):
    gateway = connect("tushare")
    good = gateway.fundamentals("600519.SH", "income", "2024-06-01")
    answer_all_with(vendors, ts_code="000001.SZ", end_date="20231231", revenue=1)
    refreshed = gateway.fundamentals("600519.SH", "income", "2024-06-01", cache="refresh")
    assert "another company" in refreshed.reason
    again = gateway.fundamentals("600519.SH", "income", "2024-06-01")
    assert (again.status, again.rows) == ("available", good.rows)


def test_cache_only_asks_no_vendor_for_a_name(connect, vendors):
    gateway = connect()
    with pytest.raises(RequestError, match="could not be looked up"):
        gateway.fundamentals("五粮液", "income", "2024-06-01", cache="only")
    with pytest.raises(RequestError, match="could not be looked up"):
        gateway.dataset("valuation", code="五粮液", cache="only")
    assert gateway.dataset("market_day", cache="only").status == "unavailable"
    assert asked(vendors) == {}


def test_statements_by_name_say_whose_they_are_and_come_from_the_cache(connect, vendors):
    gateway = connect("tushare", "cninfo")
    first = gateway.fundamentals("五粮液", "income", "2024-06-01")
    assert any("000858.SZ" in warning for warning in first.warnings)
    vendors.reset()
    assert gateway.fundamentals("五粮液", "income", "2024-06-01", cache="only").rows == first.rows
    assert asked(vendors) == {}


READS = {
    "dataset": lambda gateway, **strict: gateway.dataset("valuation", **SEPTEMBER, **strict),
    "statement": lambda gateway, **strict: gateway.fundamentals(
        "600519.SH", "income", "2024-06-01", **strict
    ),
    "quotes": lambda gateway, **strict: gateway.quotes(["600519.SH"], **strict),
}


@pytest.mark.parametrize("read", READS.values(), ids=list(READS))
@pytest.mark.parametrize("whole_gateway", [True, False])
def test_a_strict_read_of_any_kind_raises(vendors, clock, read, whole_gateway):
    settings = loopback_settings(vendors, ["tushare", "tencent"])
    given = {} if whole_gateway else {"strict": True}
    with Gateway(settings, clock=clock, strict=whole_gateway) as gateway:
        assert read(gateway, **given).status == "available"
        clock.advance(days=2)
        garble_replies(vendors)
        with pytest.raises(StrictError, match="refused") as raised:
            read(gateway, **given)
    assert raised.value.answer.status == ("partial" if read is READS["dataset"] else "unavailable")


def test_a_strict_query_over_an_incomplete_snapshot_raises(tmp_path):
    folder = frozen(tmp_path / "holed", bars(without=["2024-09-10"])).folder
    with Gateway(snapshot=folder, strict=True) as gateway, pytest.raises(StrictError, match="incomplete"):
        gateway.sql("FROM bars", strict=False)
    run = crossquote("sql", "FROM bars", "--snapshot", folder, "--strict")
    assert (run.returncode, run.stdout) == (3, "")


@pytest.mark.parametrize(
    "words",
    [
        ["dataset", "valuation", "600519.SH"],
        ["fundamentals", "600519.SH", "--as-of", "2024-06-01"],
        ["quote", "600519.SH"],
    ],
)
def test_a_strict_command_prints_no_table(vendors, home, words):
    write_settings(home / "config.toml", loopback_settings(vendors, ["tushare", "tencent"]))
    garble_replies(vendors)
    run = crossquote(*words, "--strict", "--format", "json")
    assert (run.returncode, run.stdout, "Strict read" in run.stderr) == (4, "", True)


@pytest.mark.parametrize(
    ("tool", "arguments", "whole_server"),
    [
        ("query_dataset", {"dataset": "valuation", **SEPTEMBER}, True),
        ("query_dataset", {"dataset": "valuation", **SEPTEMBER, "strict": True}, False),
        ("get_fundamentals", {"code": "600519", "statement": "income", "as_of": "2024-06-01"}, True),
        ("get_fundamentals", {"code": "600519", "as_of": "2024-06-01", "strict": True}, False),
        ("get_quotes", {"codes": ["600519.SH"]}, True),
        ("get_quotes", {"codes": ["600519.SH"], "strict": True}, False),
    ],
)
def test_a_strict_tool_call_is_refused(vendors, clock, tool, arguments, whole_server):
    garble_replies(vendors)
    settings = loopback_settings(vendors, ["tushare", "tencent"])
    result = call_tool(tool, arguments, settings, clock=clock, strict=whole_server)
    assert (result.is_error, result.structured_content) == (True, None)
    assert "Strict read" in result.content[0].text


def test_the_model_is_told_of_a_chart_only_where_there_is_a_plot(vendors, clock):
    def told(**arguments):
        result = call_tool("query_dataset", arguments, loopback_settings(vendors, ["tushare"]), clock=clock)
        assert result.structured_content["status"] == "available"
        return "interactive chart" in result.content[0].text

    assert told(dataset="valuation", **SEPTEMBER)
    assert not told(dataset="company_profile", code="600519.SH")
    assert not told(dataset="valuation", **SEPTEMBER, fields=["close"])


@pytest.mark.parametrize(
    ("name", "code", "step"),
    [
        ("valuation", "沪深300", "Use index_valuation"),
        ("valuation", "000300.SH", "Use index_valuation"),
        ("index_valuation", "贵州茅台", "Use valuation"),
        ("index_valuation", "600519", "Use valuation"),
        ("money_flow", "510300.SH", "fund_shares"),
        ("fund_holdings", "000300.SH", "index_weights"),
        ("valuation", "113517.SH", "native mount"),
        ("index_weights", "204001.SH", "native mount"),
        ("fund_profile", "123107.SZ", "native mount"),
    ],
)
def test_a_code_of_another_type_is_sent_to_its_dataset(connect, name, code, step):
    with pytest.raises(RequestError, match=step):
        connect("tushare", "cninfo").dataset(name, code=code)


def test_a_bare_code_without_rows_names_the_index_that_shares_it(connect, vendors):
    vendors.set_fault("tushare", Fault("empty", only="daily_basic"))
    assert (
        "000300.SH, use index_valuation" in connect("tushare").dataset("valuation", code="000300").next_step
    )


@pytest.mark.parametrize("typed", ["date= provider=", "from=2024-09-03 start=2024-09-04"])
def test_a_frozen_dataset_with_blank_or_doubled_arguments_replays_and_updates(typed, tmp_path):
    days = ["--start", "2024-09-02", "--end", "2024-09-06", "--sandbox"]
    table = ["--dataset", f"valuation code=600519 {typed}"]
    assert crossquote("snapshot", "create", tmp_path / "a", "000300.SH", *days, *table).returncode == 0
    updated = crossquote("snapshot", "update", tmp_path / "a", tmp_path / "b", *days[2:])
    assert updated.returncode == 0, updated.stderr
    with Gateway(snapshot=tmp_path / "b") as gateway:
        arguments = {"start": "2024-09-04"} if "from" in typed else {}
        assert gateway.dataset("valuation", code="600519", **arguments).rows.total == (3 if arguments else 5)


def test_stale_rows_name_the_request_that_failed_first(vendors, clock):
    settings = loopback_settings(vendors, ["baostock"], routing={"deadline": 3})
    years = {"code": "600519.SH", "start": "2021-01-01", "end": "2024-12-31"}
    with Gateway(loopback_settings(vendors, ["baostock"]), clock=clock) as gateway:
        gateway.dataset("dividends", **years)
    vendors.set_fault("baostock", Fault("silent"))
    with Gateway(settings, clock=clock) as gateway:
        stale = gateway.dataset("dividends", **years, cache="refresh")
    assert any("The refresh failed: baostock: timeout" in warning for warning in stale.warnings)


@pytest.mark.parametrize("form", ["{}/{:02}/{:02}", "{}/{}/{}", "{}年{}月{}日"])
def test_dates_in_other_spellings_keep_to_the_range_and_to_their_order(form, vendors, clock):
    rows = [["600519.SH", form.format(*day), 20.0] for day in ((2020, 1, 2), (2024, 9, 3), (2024, 9, 10))]
    body = {"code": 0, "data": {"fields": ["ts_code", "trade_date", "pe"], "items": rows}}
    vendors.replay("tushare", json.dumps(body).encode(), only="daily_basic")
    with Gateway(loopback_settings(vendors, ["tushare"]), clock=clock) as gateway:
        assert gateway.dataset("valuation", **SEPTEMBER).rows.data == rows[1:]


def test_closing_the_gateway_ends_a_quote_that_is_under_way(vendors, clock):
    vendors.set_fault("tencent", Fault("silent"))
    with ThreadPoolExecutor() as pool:
        with Gateway(loopback_settings(vendors, ["tencent"]), clock=clock) as gateway:
            asking = pool.submit(gateway.quotes, ["600519.SH"])
            while not (vendors.requests("tencent") or asking.done()):
                time.sleep(0.01)
        with pytest.raises(CrossquoteError, match="closed"):
            asking.result()
