"""The dataset `macro`."""

from datetime import date, datetime

import mcp
import pytest
from crossquote.contracts.errors import RequestError, StrictError
from crossquote.gateway import Gateway
from crossquote.gateway.charts.views import chart_of
from crossquote.gateway.mcp_server.server import build_server
from crossquote.gateway.starting import Options, started
from crossquote.policies import macro
from crossquote.sandbox import MADE_UP_KEYS, Fault
from hypothesis import given
from hypothesis import strategies as st
from support.deep_doctor import change_replies, changed_fields, deep, problems
from support.frozen import snapshot
from support.loopback import loopback_settings, write_settings

SUMMER = {"start": "2024-06-10", "end": "2024-09-30"}
FAST = {"min_interval": 0}


@pytest.fixture
def query(connect):
    return connect("eastmoney", eastmoney=FAST).dataset


def filled(answer, name):
    return {row[0]: cell for row, cell in zip(answer.rows.data, answer.rows.cells(name), strict=True) if cell}


def test_monthly_series_share_a_row_and_a_fixing_keeps_its_day(query):
    answer = query("macro", series="cpi,pmi,lpr,gdp", **SUMMER)
    assert answer.rows.columns == ["month", "cpi", "pmi", "lpr_1y", "lpr_5y", "gdp", "lpr_date"]
    assert answer.rows.cells("month") == ["2024-06", "2024-07", "2024-08", "2024-09"]
    assert answer.rows.cells("cpi") == query("cpi", **SUMMER).rows.cells("nt_yoy")
    assert answer.rows.cells("lpr_date") == ["2024-06-20", "2024-07-22", "2024-08-20", "2024-09-20"]
    assert list(filled(answer, "gdp")) == ["2024-06", "2024-09"]
    last = answer.rows.records()[-1]
    assert answer.summary["pmi"] == {"latest": last["pmi"], "date": "2024-09", "source": "eastmoney"}
    assert answer.summary["lpr_5y"] == {"latest": last["lpr_5y"], "date": "2024-09-20", "source": "eastmoney"}
    assert (answer.status, answer.units["cpi"], len(answer.warnings)) == ("available", "% on the year", 1)


def test_beside_a_daily_series_nothing_is_filled_or_moved(query):
    answer = query("macro", series=["pmi", "gdp", "lpr_1y", "yields"], start="2024-06-10", end="2024-10-08")
    assert list(filled(answer, "gdp")) == ["2024-06-30", "2024-09-30"]
    assert list(filled(answer, "pmi"))[:3] == ["2024-06-30", "2024-07-31", "2024-08-31"]
    assert list(filled(answer, "lpr_1y")) == ["2024-06-20", "2024-07-22", "2024-08-20", "2024-09-20"]
    china, america = (filled(answer, name) for name in ("cn_10y", "us_10y"))
    assert ("2024-10-02" in china, "2024-10-02" in america, "2024-06-30" in america) == (False, True, False)
    assert (answer.summary["gdp"]["date"], answer.summary["cn_10y"]["date"]) == ("2024-09", "2024-10-08")


def test_every_vendor_gives_the_same_table(connect, query, monkeypatch):
    wanted = {"series": "cpi cpi_mom ppi pmi gdp m2 lpr shibor", "start": "2019-06-01", "end": "2019-12-31"}
    keyless = query("macro", **wanted)
    assert min(filled(keyless, "lpr_1y")) == "2019-08-20"
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    keyed = connect("tushare", tushare=FAST).dataset("macro", **wanted)
    assert (keyed.source, keyed.status, keyed.rows) == ("tushare", "available", keyless.rows)
    assert keyed.warnings == keyless.warnings
    both = connect("baostock", "eastmoney")
    mixed = both.dataset("macro", series="m2,cpi", **SUMMER)
    assert [one["source"] for one in mixed.summary.values()] == ["baostock", "eastmoney"]
    assert mixed.rows.cells("m2") == both.dataset("money_supply", **SUMMER).rows.cells("m2YOY")


def test_a_series_that_fails_leaves_the_others(query, vendors):
    vendors.set_fault("eastmoney", Fault("malformed", symbol="RPTA_WEB_RATE"))
    answer = query("macro", series="cpi,lpr", **SUMMER)
    assert (answer.status, len(filled(answer, "cpi")), filled(answer, "lpr_1y")) == ("partial", 4, {})
    assert answer.summary["lpr_1y"] == {"latest": None}
    assert answer.warnings[0].startswith("lpr_1y, lpr_5y: No rows could be read: eastmoney: invalid_result")
    with pytest.raises(StrictError):
        query("macro", series="cpi,lpr", strict=True, **SUMMER)
    assert query("macro", series="lpr", **SUMMER).status == "unavailable"


def test_the_cache_and_a_failed_refresh_apply_to_each_series(query, vendors):
    assert query("macro", cache="only", **SUMMER).status == "unavailable"
    first = query("macro", **SUMMER)
    assert list(first.summary) == ["cpi", "ppi", "pmi", "gdp", "lpr_1y", "lpr_5y"]
    again = query("macro", series="pmi,cpi", start="2020-01-01", end="2020-12-31")
    assert (again.cache.state, len(vendors.requests("eastmoney"))) == ("hit", 5)
    vendors.set_fault("eastmoney", Fault("malformed"))
    stale = query("macro", cache="refresh", **SUMMER)
    assert (stale.status, stale.cache.state, stale.rows) == ("partial", "stale", first.rows)


def test_without_a_provider_it_says_what_to_enable(connect):
    answer = connect("tencent").dataset("macro", series="cpi,pmi")
    assert (answer.status, answer.next_step.count("eastmoney")) == ("unsupported", 1)


def test_the_usual_spellings_are_read_and_others_are_refused(query):
    for typed, meant in {
        "CPI，PMI、LPR": "cpi,pmi,lpr_1y,lpr_5y",
        "cpi and M2 cpi": "cpi,m2",
        "LPR 5Y, non-manufacturing PMI": "lpr_5y,pmi_non_manufacturing",
        "十年期国债和Shibor3M; US10Y": "cn_10y,shibor_3m,us_10y",
    }.items():
        assert query("macro", series=typed, cache="only").arguments["series"] == meant
    for typed, message in {"cpi,shibro": "Did you mean 'shibor'", "us cpi": "Unknown macro series"}.items():
        with pytest.raises(RequestError, match=message):
            query("macro", series=typed)


def test_the_chart_gives_each_unit_a_pane_and_joins_sparse_points(query):
    plot = chart_of(query("macro", series="cpi,pmi,gdp,lpr,cn_10y", **SUMMER))["plot"]
    assert [pane["lines"] for pane in plot["panes"]] == [
        ["cpi", "gdp"],
        ["pmi"],
        ["lpr_1y", "lpr_5y", "cn_10y"],
    ]
    assert plot["joined"]
    narrowed = chart_of(query("macro", series="cpi,pmi", fields="pmi", **SUMMER))
    assert [pane["lines"] for pane in narrowed["plot"]["panes"]] == [["pmi"]]


@pytest.mark.anyio
async def test_a_model_gets_each_answer_in_one_small_call_without_a_key(vendors, clock):
    options = Options(loopback_settings(vendors, ("csindex", "eastmoney"), eastmoney=FAST), clock=clock)
    async with started(options) as engine, mcp.Client(build_server(engine)) as client:

        async def call(dataset, **arguments):
            result = await client.call_tool("query_dataset", {"dataset": dataset, **arguments})
            seen = result.model_dump_json(by_alias=True, exclude_none=True, exclude={"meta"})
            assert (result.structured_content["status"], len(seen.encode()) <= 6000) == ("available", True)
            return result.structured_content

        together = await call("macro", series=["CPI", "PMI", "LPR"])
        assert together["rows"]["returned"] == together["rows"]["total"] >= 12
        for series in ("", "cpi,ppi,pmi,gdp,m2,lpr,shibor,yields"):
            await call("macro", series=series)
        await call("treasury_yields")
        assert (await call("index_valuation", code="000300"))["summary"]["pe_ttm"]["days"] > 1200
        await call("index_weights", code="000016.SH")
        shown = [row[-1] for row in (await call("index_weights", code="000300"))["rows"]["data"]]
        whole = await client.call_tool(
            "query_dataset", {"dataset": "index_weights", "code": "000300", "limit": 300}
        )
    assert shown == sorted((row[-1] for row in whole.structured_content["rows"]["data"]), reverse=True)[:10]


def test_a_snapshot_gives_the_same_table_and_can_be_updated(tmp_path):
    first, later, dataset = tmp_path / "first", tmp_path / "later", ("--dataset", "macro series=cpi,lpr")
    days = ("--start", "2024-06-03", "--end", "2024-08-30")
    snapshot("create", first, "000300.SH", *days, *dataset, "--sandbox")
    snapshot("update", first, later, "--end", "2024-09-30", "--sandbox")
    with Gateway(snapshot=later) as frozen, Gateway(sandbox=True) as live:
        replayed, read = (
            frozen.dataset("macro", series="cpi,lpr"),
            live.dataset("macro", series="cpi,lpr", **SUMMER),
        )
    assert (replayed.rows, replayed.summary, replayed.units) == (read.rows, read.summary, read.units)


@pytest.mark.parametrize(
    ("name", "missing", "still_current", "overdue"),
    [
        ("cpi", "2024-09", "2024-10-31", "2024-11-01"),
        ("gdp", "2024-09", "2024-10-31", "2024-11-01"),
        ("lpr_1y", "2024-10", "2024-10-31", "2024-11-01"),
        ("cn_10y", "2024-09-25", "2024-09-26", "2024-09-27"),
    ],
)
def test_a_series_that_has_stopped_is_partial(query, vendors, clock, name, missing, still_current, overdue):
    stopped = datetime.fromisoformat("2024-09-24T20:00+08:00")
    vendors.stand_in("eastmoney").clock = lambda: stopped
    clock.set(f"{still_current}T20:00+08:00")
    assert query("macro", series=name).status == "available"
    clock.set(f"{overdue}T20:00+08:00")
    answer = query("macro", series=name)
    assert (answer.status, f"no figure for {missing}." in answer.warnings[0]) == ("partial", True)
    assert query("macro", series=name, end="2024-09-24").status == "available"


@pytest.mark.parametrize(
    ("dataset", "left", "loss"),
    [
        ("fx_rates", "chinamoney", "was frozen from ecb"),
        ("macro series=cn_10y", "eastmoney", "has no figure for 2023-10-09"),
        ("macro series=us_10y", "eastmoney", "no longer has its frozen rows of 2023-10-09"),  # Columbus Day
    ],
)
def test_an_update_keeps_the_source_and_the_rows_of_a_built_dataset(vendors, home, dataset, left, loss):
    write_settings(home / "config.toml", loopback_settings(vendors, ["csindex", "ecb", left]))
    days = ("--start", "2023-09-25", "--end", "2023-10-13")
    snapshot("create", "old", "000300.SH", *days, "--dataset", dataset)
    write_settings(home / "config.toml", loopback_settings(vendors, ["csindex", left]))
    vendors.set_fault("eastmoney", Fault("gap", days=(date(2023, 10, 9),)))
    assert loss in snapshot("update", "old", "new", "--end", "2023-10-16", status=4)["unread"]


def test_doctor_sees_a_renamed_column_and_a_missing_month(vendors, monkeypatch):
    def renamed(request, response):
        return {"body": response.body.replace(b"NATIONAL_SAME", b"NATIONAL_YOY").replace(b'"peg"', b'"pe"')}

    for vendor in ("eastmoney", "csindex"):
        change_replies(monkeypatch, vendors, vendor, renamed)
    vendors.set_fault("eastmoney", Fault("gap", symbol="RPT_ECONOMY_PMI", days=(date(2024, 6, 1),)))
    report = deep(vendors, "eastmoney csindex", eastmoney=FAST, csindex=FAST)
    failed = {question for _, question, *_ in problems(report) if question.startswith("dataset")}
    assert failed == {"dataset cpi", "dataset pmi", "dataset index_valuation"}
    assert changed_fields(report, "eastmoney", "dataset cpi") == {"nt_yoy"}


DAYS = st.dates(date(2020, 1, 1), date(2021, 12, 31))


@given(st.dictionaries(st.sampled_from("abc"), st.dictionaries(DAYS, st.floats(-9, 99), max_size=8)))
def test_lining_up_keeps_each_value_once_on_its_own_day(series):
    rows = macro.by_day(series)
    days = [date.fromisoformat(day) for day in rows.cells("date")]
    assert days == sorted(set(days))
    for name, points in series.items():
        assert {
            day: cell for day, cell in zip(days, rows.cells(name), strict=True) if cell is not None
        } == points


@given(DAYS)
def test_a_period_is_dated_by_its_last_day_however_it_is_spelled(day):
    def dated(when):
        (found,) = macro.dated([(when, 1.0)], date.min, date.max)
        return found

    month, quarter = dated(f"{day:%Y%m}"), dated(f"{day.year}Q{(day.month + 2) // 3}")
    assert (dated(f"{day:%Y-%m}"), dated(f"{day:%Y%m%d}")) == (month, day)
    assert day <= month <= quarter
    assert (month.month, date.fromordinal(month.toordinal() + 1).day, quarter.month % 3) == (day.month, 1, 0)
