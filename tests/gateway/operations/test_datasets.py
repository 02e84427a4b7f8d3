import json
import os
from datetime import UTC, datetime, timedelta

import pytest
from crossquote.contracts.errors import RequestError
from crossquote.gateway import Gateway
from crossquote.gateway.charts.views import chart_of
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.providers.catalog import Catalog
from crossquote.sandbox import MADE_UP_KEYS
from support.command import CROSSQUOTE
from support.raw_host import StdioHost
from support.samples import SAMPLES, needs_samples

CATALOG = Catalog([])
CODES = {"stock": "600519", "index": "000300", "fund": "161725"}


@pytest.fixture
def gateway(connect, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    return connect("baostock", "tushare", baostock={"min_interval": 0}, tushare={"min_interval": 0})


@pytest.fixture
def query(gateway):
    return gateway.dataset


def records(answer):
    return [dict(zip(answer.rows.columns, row, strict=True)) for row in answer.rows.data]


def reply(fields, items, **more):
    return json.dumps({"code": 0, "data": {"fields": fields.split(), "items": items, **more}}).encode()


def test_every_source_answers_and_charts_what_it_declares(connect, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    providers = {provider for name in CATALOG.datasets for provider in CATALOG.tables(name)}
    query = connect(*providers, **{name: {"min_interval": 0} for name in providers}).dataset
    for dataset in CATALOG.datasets.values():
        for provider, source in CATALOG.tables(dataset.name).items():
            code = (
                {"code": source.example or CODES[dataset.code_type]} if "code!" in dataset.arguments else {}
            )
            code |= {"pair": "USD/CNY"} if "pair" in dataset.argument_names else {}
            answer = query(dataset.name, provider=provider, **code)
            assert answer.status == "available", (dataset.name, provider, answer.reason)
            added = {"name", "limit"} if dataset.name == "market_day" else set()
            assert set(answer.rows.columns) - added <= set(source.columns.split()), dataset.name
            assert set(f"{source.lines} {source.bars} {source.public_on}".split()) <= set(answer.rows.columns)
            assert set(source.unit_of) <= set(source.columns.split())
            assert chart_of(answer)["title"].split(", ")[0] == dataset.name


@needs_samples
def test_recorded_money_flow_and_minutes_keep_their_values_and_units(query, vendors):
    for api in ("moneyflow", "stk_mins"):
        vendors.replay("tushare", (SAMPLES / "tushare" / f"{api}.json").read_bytes(), only=api)
    flow = query("money_flow", code="000627.SZ", start="2019-03-15", end="2019-03-15")
    assert (records(flow)[0]["buy_sm_vol"], records(flow)[0]["buy_sm_amount"]) == (64180, 4405.88)
    assert (flow.units["buy_sm_vol"], flow.units["buy_sm_amount"]) == ("lots of 100 shares", "10,000 CNY")
    bars = query("minute_bars", code="600000", start="2023-08-25", end="2023-08-25", provider="tushare")
    assert bars.rows.data[-1] == ["600000.SH", "2023-08-25 15:00:00", 7.05, 7.05, 7.06, 7.04, 380000, 2679597]
    assert bars.units == {"vol": "shares", "amount": "CNY"}


@needs_samples
def test_recorded_baostock_minutes_come_through_and_are_flagged_as_adjusted(query, vendors):
    recorded = SAMPLES / "baostock" / "query_history_k_data_plus_5min.response.bin"
    vendors.replay("baostock", recorded.read_bytes(), only="bars")
    bars = query("minute_bars", code="600000", start="2024-01-02", end="2024-01-03")
    first = records(bars)[0]
    assert (first["time"], first["volume"], first["amount"]) == ("20240102093500000", 1902300, 12603192)
    assert (bars.rows.total, bars.units["volume"], bars.status) == (96, "shares", "partial")
    assert "as traded" in bars.warnings[0]


def test_two_apis_with_equal_arguments_share_no_cache_entry(gateway):
    def read(name):
        return gateway.dataset(name, start="2024-01-01", end="2024-09-01")

    shibor, lpr = read("shibor"), read("lpr")
    assert (lpr.cache.state, read("shibor").cache.state) == ("miss", "hit")
    assert read("shibor").rows.columns == shibor.rows.columns != lpr.rows.columns


def test_the_percentile_leaves_losses_out(query, vendors):
    items = [
        ["600519.SH", f"2024090{day}", pe] for day, pe in ((6, 20), (5, 30), (4, None), (3, 10), (2, 40))
    ]
    vendors.replay("tushare", reply("ts_code trade_date pe_ttm", items), only="daily_basic")
    figure = query("valuation", code="600519", start="2024-09-01", end="2024-09-06", fields="pe_ttm").summary[
        "pe_ttm"
    ]
    assert (figure["latest"], figure["percentile"], figure["days_left_out"]) == (20, 50, 1)


def test_breadth_counts_all_rows_and_odd_ones_are_passed_on(query, vendors):
    moves = enumerate((3.0, -1.0, 0, 10.0, float("nan")))
    items = [[f"60000{at}.SH", "20240930", move, {"a": 1}] for at, move in moves] + [["short"]]
    vendors.replay("tushare", reply("ts_code trade_date pct_chg novel", items))
    answer = query("market_day", date="2024-09-30", provider="tushare")
    counts = {"advancers": 2, "decliners": 1, "unchanged": 1, "unknown": 2, "median_pct_chg": 1.5}
    assert answer.summary["breadth"] == counts
    assert answer.summary["top_gainers"][0] == {"ts_code": "600003.SH", "pct_chg": 10}
    assert (records(answer)[-1]["novel"], records(answer)[0]["unmatched_row"]) == ('{"a": 1}', '["short"]')


def test_sector_flows_name_the_largest_outflows(query):
    answer = query("sector_money_flow", date="2024-09-27")
    flows = sorted((one["net_amount"], one["industry"]) for one in records(answer))
    assert answer.summary["lowest_net_amount"] == {name: net for net, name in flows[:5]}
    assert (answer.rows.total, answer.units["net_amount"]) == (90, "100 million CNY")


def test_as_of_goes_by_the_day_of_publication(query):
    def periods(as_of):
        answer = query("fund_holdings", code="161725", start="2022-01-01", as_of=as_of)
        return [one["end_date"] for one in records(answer)]

    assert periods("2024-01-21") == ["20221231"]
    assert periods("2024-01-22") == ["20221231", "20231231"]
    with pytest.raises(RequestError, match="not point-in-time"):
        query("cpi", as_of="2024-01-22")


def test_an_empty_reply_proves_nothing_and_a_closed_day_does(query, vendors):
    vendors.replay("tushare", reply("ts_code", []))
    assert query("market_day", date="2024-09-30", provider="tushare").status == "unavailable"
    assert query("market_day", date="2024-10-01").status == "no_data"


def test_the_default_day_skips_a_holiday_past_the_packaged_calendar(query, clock):
    year = packaged_calendar("CN").last.year + 1
    clock.set(f"{year}-01-01T20:00+08:00")
    answer = query("market_day")
    assert (answer.status, answer.arguments["date"][:7]) == ("available", f"{year - 1}-12")
    assert query("market_day", date=f"{year}-01-01").status == "no_data"


def test_made_up_rows_say_so(vendors, clock):
    with Gateway(sandbox=vendors, clock=clock) as made_up:
        assert "made up" in made_up.dataset("cpi").warnings[0]


def test_a_failed_refresh_gives_the_old_rows_as_stale(query, vendors):
    first = query("cpi")
    vendors.replay("tushare", b'{"code": 1, "msg": "broken"}', only="cn_cpi")
    again = query("cpi", cache="refresh")
    assert (again.status, again.cache.state, again.rows) == ("partial", "stale", first.rows)


def test_a_cut_table_is_partial_and_another_code_is_refused(query, vendors):
    body = reply("ts_code trade_date pe_ttm", [["600519.SH", "20240902", 9]], has_more=True)
    vendors.replay("tushare", body, only="daily_basic")
    cut = query("valuation", code="600519", start="2024-09-01", provider="tushare")
    assert (cut.status, cut.summary, cut.rows.total) == ("partial", {}, 1)
    other = query("valuation", code="600036", start="2024-09-01", provider="tushare")
    assert (other.status, other.attempts[0].outcome) == ("unavailable", "invalid_result")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("valuaton", {}, "Did you mean 'valuation'"),
        ("valuation", {}, "needs `code`"),
        ("valuation", {"code": "AAPL"}, "mainland only"),
        ("cpi", {"code": "600519"}, "Unknown argument"),
        ("cpi", {"start": "2024-05-01", "end": "2024-01-01"}, "after end"),
        ("cpi", {"fields": "nt_yo"}, "Did you mean 'nt_yoy'"),
    ],
)
def test_a_bad_request_names_its_cause(query, name, arguments, message):
    with pytest.raises(RequestError, match=message):
        query(name, **arguments)


def test_a_host_answers_each_question_in_one_call_a_dataset():
    with StdioHost("2025-06-18", [*CROSSQUOTE, "serve", "--sandbox"], dict(os.environ)) as host:

        def call(tool, **arguments):
            return host.request("tools/call", {"name": tool, "arguments": arguments})["result"][
                "structuredContent"
            ]

        assert "cpi" in call("describe", topic="datasets")["datasets"]["macro"]
        assert "peTTM" in call("describe", topic="valuation")["sources"][0]["fields"]
        start = str(datetime.now(UTC).date() - timedelta(days=1826))
        ratio = call("query_dataset", dataset="valuation", code="600519", start=start)["summary"]["peTTM"]
        assert 0 < ratio["percentile"] <= 100
        assert ratio["days"] > 1100
        day = call("query_dataset", dataset="market_day")
        counts = day["summary"]["breadth"]
        assert counts["advancers"] + counts["decliners"] + counts["unchanged"] == day["rows"]["total"] > 0
        for name in ("cpi", "pmi"):
            assert call("query_dataset", dataset=name)["rows"]["total"] in (11, 12)
