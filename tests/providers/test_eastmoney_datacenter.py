"""Eastmoney's data centre, through the datasets that it serves without a key."""

import json
from datetime import date
from urllib.parse import unquote_plus

import pytest
from crossquote.contracts.errors import RequestError
from crossquote.sandbox import MADE_UP_KEYS, Fault
from support.direct import direct_provider
from support.samples import SAMPLES, needs_samples

RECORDED = SAMPLES / "eastmoney-datacenter"
YEAR = {"start": "2024-01-01", "end": "2024-12-31"}


@pytest.fixture
def query(connect):
    return connect("eastmoney", eastmoney={"min_interval": 0}).dataset


def page(*rows, count=None, pages=1):
    result = {"pages": pages, "data": rows, "count": len(rows) if count is None else count}
    return json.dumps({"result": result, "success": True, "message": "ok", "code": 0}).encode()


def asked(vendors):
    return [unquote_plus(one.target) for one in vendors.requests("eastmoney")]


@needs_samples
def test_recorded_gdp_is_by_quarter_and_year_to_date(query, vendors):
    vendors.replay("eastmoney", (RECORDED / "gdp.EXCERPT.json").read_bytes())
    answer = query("gdp", start="2026-01-01", end="2026-10-31")
    figures = [(one["quarter"], one["gdp"], one["gdp_yoy"]) for one in answer.rows.records()]
    assert figures == [("2026Q1", 334192.9, 5), ("2026Q2", 695704, 4.7), ("2026Q3", 1071071.2, 4.6)]
    assert answer.rows.records()[-1]["ti"] == 628255
    assert all("year to date" in unit for unit in answer.units.values())
    assert answer.status == "partial"  # the excerpt has 7 of the 83 rows that it counts


@needs_samples
def test_recorded_yields_go_under_their_country_and_term(query, vendors):
    row = json.loads((RECORDED / "treasury_20260727.ROW.UNATTRIBUTED.json").read_bytes())
    vendors.replay("eastmoney", page(row))
    answer = query("treasury_yields", start="2026-07-27", end="2026-07-27")
    assert " ".join(answer.rows.columns) == "date cn_2y cn_5y cn_10y cn_30y us_2y us_5y us_10y us_30y"
    assert answer.rows.data == [["20260727", 1.2688, 1.4451, 1.7337, 2.193, 4.31, 4.4, 4.65, 5.12]]


@needs_samples
@pytest.mark.parametrize(("name", "outcome"), [("empty_9201", "empty"), ("bad_report_9501", "vendor_error")])
def test_a_recorded_failure_under_http_200_is_never_no_data(query, vendors, name, outcome):
    vendors.replay("eastmoney", (RECORDED / f"{name}.UNATTRIBUTED.json").read_bytes())
    answer = query("cpi")
    assert (answer.status, [one.outcome for one in answer.attempts]) == ("unavailable", [outcome])


def test_a_tushare_user_keeps_tushare_and_the_fallback_has_its_names(connect, vendors, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    query = connect(
        "eastmoney", "tushare", eastmoney={"min_interval": 0}, tushare={"min_interval": 0}
    ).dataset
    columns = {
        "cpi": "nt_yoy",
        "ppi": "ppi_yoy",
        "pmi": "pmi010000",
        "gdp": "gdp",
        "lpr": "5y",
        "shibor": "3m",
    }
    for name, column in (columns | {"money_supply": "m2_yoy"}).items():
        days = {"start": "2024-03-15", "end": "2024-07-15", "fields": column}
        usual, keyless = query(name, **days), query(name, provider="eastmoney", **days)
        assert (usual.source, keyless.status, keyless.rows) == ("tushare", "available", usual.rows)
    vendors.stand_in("tushare").forbidden = ["cn_cpi"]
    assert query("cpi", **YEAR).source == "eastmoney"


def test_the_old_daily_lpr_is_left_out_and_its_pages_are_not_read(query, vendors):
    answer = query("lpr", start="2019-01-01", end="2019-10-31")
    assert answer.rows.cells("date") == ["20190820", "20190920", "20191021"]
    assert (answer.status, len(asked(vendors))) == ("partial", 1)
    assert "begin on 2019-08-20" in answer.warnings[0]
    assert "before 2019-08-20" in query("lpr", start="2018-01-01", end="2018-12-31").next_step


def test_rates_are_point_in_time_and_periods_are_not(query):
    assert query("lpr", as_of="2024-09-19").rows.cells("date")[-1] == "20240820"
    assert query("treasury_yields", as_of="2024-09-19").rows.cells("date")[-1] == "20240919"
    for name in ("cpi", "ppi", "pmi", "gdp", "macro"):
        with pytest.raises(RequestError, match="not point-in-time"):
            query(name, as_of="2024-09-19")


def test_shibor_follows_the_pages_and_asks_only_for_the_tenors_wanted(query, vendors):
    whole = query("shibor", **YEAR)
    assert (whole.status, whole.rows.total, len(asked(vendors))) == ("available", 242, 4)
    assert all(None not in row for row in whole.rows.data)
    assert "(REPORT_DATE>='2024-01-01')(REPORT_DATE<='2024-12-31')" in asked(vendors)[0]
    one = query("shibor", fields="3m", **YEAR)
    assert (one.rows.cells("3m"), len(asked(vendors))) == (whole.rows.cells("3m"), 5)


def test_a_page_that_is_empty_by_accident_makes_the_table_partial(query, vendors):
    vendors.set_fault("eastmoney", Fault("truncated", keep=500))
    answer = query("shibor", **YEAR)
    assert (answer.status, answer.rows.total) == ("partial", 62)
    assert all(None not in row for row in answer.rows.data)


def test_a_range_too_long_for_the_deadline_gives_its_newest_days(connect):
    gateway = connect("eastmoney", eastmoney={"min_interval": 0}, routing={"deadline": 3.9})
    answer = gateway.dataset("shibor", **YEAR)
    assert (answer.status, answer.rows.total, answer.rows.cells("date")[-1]) == ("partial", 62, "20241231")
    assert "shorter range" in answer.warnings[0]


def test_a_missing_month_is_named(query, vendors):
    vendors.set_fault("eastmoney", Fault("gap", days=(date(2024, 1, 1), date(2024, 6, 1))))
    assert query("cpi", **YEAR).warnings == ["eastmoney has no figure for 2024-01, 2024-06."]
    assert query("gdp", **YEAR).warnings == ["eastmoney has no figure for 2024-06."]
    assert query("cpi", start="2024-07-01", end="2024-12-31").status == "available"


DAY = {"REPORT_DATE": "2024-09-02 00:00:00"}
SHIBOR = DAY | {"MARKET_CODE": "001", "CURRENCY_CODE": "CNY", "INDICATOR_ID": "001", "IR_RATE": 1.5}


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("cpi", page(DAY | {"MAKE_INDEX": 50})),
        ("cpi", page(DAY | {"NATIONAL_SAME": "1.0%"})),
        ("cpi", page({"NATIONAL_SAME": 1})),
        ("cpi", page(DAY | {"NATIONAL_SAME": 1}, DAY | {"NATIONAL_SAME": 2})),
        ("cpi", b'{"result": null, "success": true, "code": 0}'),
        ("shibor", page(SHIBOR | {"MARKET_CODE": "002"})),
        ("shibor", page(SHIBOR | {"REPORT_DATE": "2020-09-02 00:00:00"})),
    ],
)
def test_another_table_or_a_damaged_one_is_refused(query, vendors, name, body):
    vendors.replay("eastmoney", body)
    answer = query(name, **YEAR)
    assert (answer.status, answer.attempts[0].outcome) == ("unavailable", "invalid_result")


def test_a_refusal_pauses_the_data_centre_and_not_the_funds(connect, vendors):
    gateway = connect("eastmoney", eastmoney={"min_interval": 0})
    vendors.set_fault("eastmoney", Fault("blocked", only="datacenter"))
    outcomes = [gateway.dataset(name).attempts[0].outcome for name in ("cpi", "pmi")]
    assert (outcomes[0], len(asked(vendors))) == ("rate_limited", 1)
    assert gateway.nav_history("161725", "2024-09-02", "2024-09-06").rows.total == 5


@pytest.mark.anyio
async def test_only_a_date_enters_the_filter(vendors, tmp_path):
    async with direct_provider("eastmoney", vendors, tmp_path) as (provider, call):
        with pytest.raises(ValueError, match="isoformat"):
            await provider.table("RPTA_WEB_TREASURYYIELD", {"start": "2024-01-01')(A='"}, [], 500, call)
    assert not asked(vendors)
