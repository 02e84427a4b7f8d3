"""A dataset is counted against the days or months that it should have."""

import json
from dataclasses import replace
from datetime import date

import pytest
from crossquote.contracts.errors import StrictError
from crossquote.gateway import Gateway
from crossquote.providers.catalog import Catalog
from crossquote.sandbox import MADE_UP_KEYS, Fault
from support.frozen import snapshot
from support.loopback import loopback_settings, write_settings

CATALOG = Catalog([])
JUNE = {"start": "2022-06-01", "end": "2022-06-30"}
LOST = (date(2022, 6, 9), date(2022, 6, 10))
DAILY = [
    ("valuation", "baostock", "600519"),
    ("valuation", "tushare", "600519"),
    ("index_valuation", "csindex", "000300"),
    ("index_valuation", "tushare", "000300"),
    ("money_flow", "tushare", "600519"),
    ("minute_bars", "baostock", "600519"),
    ("minute_bars", "tushare", "600519"),
    ("money_fund_yield", "eastmoney", "000198"),
    ("shibor", "eastmoney", None),
    ("treasury_yields", "eastmoney", None),
]


@pytest.fixture
def open_with(connect, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    return lambda *names: connect(*names, **{name: {"min_interval": 0} for name in names}).dataset


def replay(vendors, api, fields, items):
    body = json.dumps({"code": 0, "data": {"fields": fields.split(), "items": items}})
    vendors.replay("tushare", body.encode(), only=api)


def suspend(vendors, symbol, days):
    listing = vendors.market.listing(symbol)
    bars = [bar for bar in listing.bars if bar.date not in days]
    vendors.market.add(replace(listing, bars=bars, suspended=[*listing.suspended, *days]))


@pytest.mark.parametrize(("name", "provider", "code"), DAILY)
def test_days_that_a_vendor_drops_are_named(open_with, vendors, name, provider, code):
    query, asked = open_with(provider), JUNE | ({"code": code} if code else {})
    assert query(name, **asked).status == "available"
    api = CATALOG.tables(name)[provider].api if provider == "tushare" else None
    vendors.set_fault(provider, Fault("gap", only=api, days=LOST))
    answer = query(name, **asked, cache="refresh")
    assert answer.status == "partial"
    assert "no figure for 2022-06-09, 2022-06-10." in answer.warnings[0]


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (Fault("truncated", keep=5), "rows begin on 2022-06-24, so 16 earlier days are missing"),
        (Fault("gap", days=(date(2022, 6, 30),)), "no figure for 2022-06-30"),
    ],
)
def test_days_lost_at_either_end_count_too(open_with, vendors, fault, named):
    vendors.set_fault("tushare", replace(fault, only="daily_basic"))
    with pytest.raises(StrictError) as refusal:
        open_with("tushare", "tencent")("valuation", code="600519", **JUNE, strict=True)
    assert named in refusal.value.answer.warnings[0]


def test_the_newest_days_are_missed_only_once_they_are_due(open_with, vendors, clock):
    query = open_with("baostock")
    days = [date.fromisoformat(day) for day in query("valuation", code="600519").rows.cells("date")]
    for lost, status in ((days[-1:], "available"), (days[-2:-1], "partial"), (days[-4:], "partial")):
        vendors.set_fault("baostock", Fault("gap", days=tuple(lost)))
        assert query("valuation", code="600519", start="1m", cache="refresh").status == status


def test_a_suspension_is_no_loss_once_the_prices_show_it(open_with, vendors):
    suspend(vendors, "600519.SH", LOST)
    asked = {"code": "600519", "provider": "tushare", **JUNE}
    alone = open_with("tushare")("money_flow", **asked)
    assert (alone.status, "may have been suspended" in alone.warnings[0]) == ("partial", True)
    query = open_with("tushare", "baostock")
    answer = query("money_flow", **asked)
    assert (answer.status, answer.rows.total) == ("available", 19)
    assert answer.warnings == ["The stock was suspended on 2 days without a row, first on 2022-06-09."]
    assert query("money_flow", **asked, cache="only").status == "available"
    vendors.set_fault("tushare", Fault("gap", only="moneyflow", days=(date(2022, 6, 13),)))
    assert "no figure for 2022-06-13." in query("money_flow", **asked, cache="refresh").warnings[0]


def test_a_suspension_past_the_end_shows_in_two_vendors_later_prices(open_with, vendors):
    days = [day for day in vendors.market.sessions["CN"] if date(2022, 6, 20) <= day <= date(2022, 7, 20)]
    suspend(vendors, "600519.SH", days)
    assert open_with("tushare", "tencent")("valuation", code="600519", **JUNE).status == "available"


def test_days_before_a_listing_or_after_a_delisting_are_no_loss(open_with, vendors):
    query = open_with("baostock")
    listing = vendors.market.listing("600998.SH")
    answer = query("valuation", code="600998", start=f"{listing.listed.year - 1}-12-01")
    assert (answer.status, answer.rows.cells("date")[0]) == ("available", str(listing.listed))
    assert answer.summary["peTTM"]["percentile"] is not None


def test_a_whole_table_asks_for_no_prices(open_with):
    answer = open_with("baostock", "tencent")("valuation", code="600519", **JUNE)
    assert [one.provider for one in answer.attempts] == ["baostock"]


def test_a_percentile_is_withheld_if_the_missing_days_could_move_it_by_a_point(open_with, vendors):
    query = open_with("baostock")
    vendors.set_fault("baostock", Fault("gap", days=LOST))
    month = query("valuation", code="600519", **JUNE).summary["peTTM"]
    assert (month["percentile"], "median" in month, month["latest"] > 0) == (None, False, True)
    year = query("valuation", code="600519", start="2022", end="2022")
    assert (year.status, year.summary["peTTM"]["days"]) == ("partial", 240)
    assert year.summary["peTTM"]["percentile"] is not None
    vendors.set_fault("baostock", Fault("gap", days=(date(2022, 6, 30),)))
    assert query("valuation", code="600519", **JUNE, cache="refresh").summary["peTTM"]["percentile"] is None


def test_each_country_s_yields_keep_to_its_own_holidays(open_with, vendors):
    query, autumn = open_with("eastmoney"), {"start": "2023-09-25", "end": "2023-11-30"}
    national_day = date(2023, 10, 3)
    vendors.set_fault("eastmoney", Fault("gap", days=(national_day,)))
    statuses = {one: query("macro", series=one, **autumn).status for one in ("cn_10y", "us_10y")}
    assert statuses == {"cn_10y": "available", "us_10y": "partial"}
    assert query("treasury_yields", **autumn).status == "partial"
    assert query("macro", series="yields", **autumn).warnings[0].startswith("us_10y: eastmoney has no")
    columbus_and_veterans = (date(2023, 10, 9), date(2023, 11, 10))
    vendors.set_fault("eastmoney", Fault("gap", days=columbus_and_veterans))
    statuses = {one: query("macro", series=one, **autumn, cache="refresh").status for one in statuses}
    assert statuses == {"cn_10y": "partial", "us_10y": "available"}


@pytest.mark.parametrize("blank", [None, "--"])
def test_a_blank_in_a_column_that_was_asked_for_is_a_missing_day(open_with, vendors, blank):
    replay(vendors, "shibor", "date on 3m", [["20220601", 1.4, 2.0], ["20220602", 1.4, blank]])
    query, asked = open_with("tushare"), {"start": "2022-06-01", "end": "2022-06-05"}
    assert query("macro", series="shibor_on", **asked).status == "available"
    assert query("macro", series="shibor_3m", **asked).status == "partial"


@pytest.mark.parametrize("year", [2022, 2030])
def test_the_calendar_has_every_day_past_or_future(open_with, vendors, year):
    replay(vendors, "trade_cal", "cal_date is_open", [[f"{year}0603", 0], [f"{year}0605", 0]])
    answer = open_with("tushare")("calendar", start=f"{year}-06-03", end=f"{year}-06-06")
    assert (answer.status, f"for {year}-06-04, {year}-06-06." in answer.warnings[0]) == ("partial", True)


def test_a_day_past_the_confirmed_calendar_may_be_a_holiday(open_with, vendors, clock):
    clock.set("2028-03-01T20:00+08:00")
    vendors.set_fault("eastmoney", Fault("gap", days=(date(2028, 1, 26),)))
    answer = open_with("eastmoney")("shibor", start="2028-01-10", end="2028-01-31")
    assert (answer.status, "holidays of those days are not confirmed" in answer.warnings[0]) == (
        "partial",
        True,
    )


@pytest.mark.parametrize("months", [("02", "03"), ("01", "03"), ("01", "02")])
def test_a_month_lost_at_the_start_inside_or_at_the_end_is_named(open_with, vendors, months):
    replay(vendors, "cn_cpi", "month nt_yoy", [[f"2022{month}", 1.0] for month in months])
    answer = open_with("tushare")("cpi", start="2022-01-15", end="2022-03")
    (lost,) = {"01", "02", "03"} - set(months)
    assert (answer.status, answer.warnings[0]) == ("partial", f"tushare has no figure for 2022-{lost}.")


def test_a_blank_month_of_a_macro_series_is_named(open_with, vendors):
    replay(vendors, "cn_cpi", "month nt_yoy nt_mom", [["202201", 1.0, 0.1], ["202202", 1.0, None]])
    answer = open_with("tushare")("macro", series="cpi,cpi_mom", start="2022-01", end="2022-02")
    assert (answer.status, answer.warnings[0]) == ("partial", "cpi_mom: tushare has no figure for 2022-02.")
    assert open_with("tushare")("cpi", fields="nt_mom", start="2022-01", end="2022-02").status == "partial"


def test_a_table_with_gaps_is_frozen_only_on_request_and_stays_partial(vendors, home, clock):
    write_settings(home / "config.toml", loopback_settings(vendors, ["csindex", "tencent"]))
    vendors.set_fault("csindex", Fault("gap", days=LOST))
    dataset = "index_valuation code=000300"
    create = ("create", "june", "000300.SH", "--start", "2022-06", "--end", "2022-06", "--dataset", dataset)
    assert "--allow-partial" in snapshot(*create, status=4)["unread"]
    snapshot(*create, "--allow-partial", status=3)
    snapshot("update", "june", "july", "--end", "2022-07", "--allow-partial", status=3)
    with Gateway(snapshot="july") as frozen:
        answer = frozen.dataset("index_valuation", code="000300")
    assert (answer.status, answer.summary) == ("partial", {})
    assert any("no figure for 2022-06-09, 2022-06-10." in text for text in answer.warnings)
