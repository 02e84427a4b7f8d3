"""Building a snapshot of a small made-up market, through the real adapters."""

from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from click.testing import CliRunner
from crossquote.gateway import Gateway
from crossquote.gateway.cli.app import main
from crossquote.gateway.sandboxed import Fault
from crossquote.gateway.snapshots.snapshot import Snapshot
from crossquote.providers.baostock import Baostock
from support.frozen import snapshot
from support.loopback import loopback_settings, write_settings
from support.stand_ins import stand_ins

# These days hold a split, and the delisting of 605000.SH.
RANGE = ["--start", "2024-05-13", "--end", "2024-05-24"]
MARKET = ["--universe", "cn", *RANGE]
LAST_DAY = (date(2024, 5, 24),)


@pytest.fixture(scope="module")
def market():
    with stand_ins(stocks=30) as running:
        yield running


@pytest.fixture
def vendors(market, home):
    market.reset()
    write_settings(
        home / "config.toml", loopback_settings(market, ["baostock", "tencent", "sina", "yfinance"])
    )
    return market


def operations(vendors):
    return Counter(one.operation for one in vendors.requests("baostock"))


def frozen(report, symbols):
    opened = Snapshot(Path(report["path"]))
    tables = ("bars", "daily", "factors", "events", "gaps", "instruments")
    rows = {table: opened.select(f"FROM {opened.table(table)} ORDER BY ALL") for table in tables}
    return {table: [row for row in rows[table] if row[0] in symbols] for table in tables}


def test_the_list_of_stocks_and_whole_market_days_change_only_the_requests(vendors, monkeypatch):
    by_symbol = snapshot("create", "by-symbol", *MARKET)
    asked = operations(vendors)
    assert (asked["bars"], asked["market_day"]) == (len(by_symbol["symbols"]), 0)
    assert asked["basic"] == 1  # of the index
    assert not vendors.requests("yfinance")

    named = ["605000.SH", "605001.SH"]
    assert frozen(snapshot("create", "named", *named, *RANGE), named) == frozen(by_symbol, named)

    vendors.reset()
    # A day that lacks a stock is mended by that stock's own series.
    vendors.set_fault("baostock", Fault("gap", "600519.SH", "market_day", days=(date(2024, 5, 14),)))
    monkeypatch.setattr(Baostock, "day_seconds", 0.1)
    assert snapshot("create", "by-date", *MARKET)["id"] == by_symbol["id"]
    singly = {one.symbol for one in vendors.requests("baostock") if one.operation == "bars"}
    assert singly == {"000001.SH", "600519.SH"}


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (Fault("empty", only="bars"), "baostock has been failing for"),
        (Fault("gap", only="bars", days=LAST_DAY), "baostock lacks 2024-05-24 for many stocks"),
    ],
)
def test_a_leader_that_answers_without_the_rows_stops_the_build(vendors, monkeypatch, fault, said):
    monkeypatch.setattr("crossquote.gateway.operations.freeze.vendor_queues._DEADLINES_DOWN", 0)
    vendors.set_fault("baostock", fault)
    result = CliRunner().invoke(main, ["snapshot", "create", "a", *MARKET], catch_exceptions=False)
    assert (result.exit_code, said in result.stderr) == (4, True), result.output


def test_a_witness_is_asked_only_for_a_stocks_own_years_and_is_named_where_it_serves(vendors):
    vendors.set_fault("baostock", Fault("gap", "600519.SH", "bars", days=LAST_DAY))
    years = ["--universe", "cn", "--start", "2019-01-01", "--end", "2024-05-24"]
    result = CliRunner().invoke(main, ["snapshot", "create", "a", *years], catch_exceptions=False)
    _, _, served, _, summary, _ = result.stdout.splitlines()
    assert served.startswith("600519.SH") and served.endswith("fallback for baostock (partial)")
    assert summary.endswith(f": {summary.split()[0]} confirmed.")
    pages = Counter(one.symbol for one in vendors.requests("tencent"))
    young = [one.symbol for one in vendors.market.stocks.values() if one.listed > date(2022, 6, 1)]
    assert max(pages[symbol] for symbol in young) == 1
    assert pages["000001.SZ"] == 3


def test_the_daily_limit_stops_a_build_that_then_resumes(vendors, monkeypatch):
    def run(status):
        result = CliRunner().invoke(main, ["snapshot", "create", "a", *MARKET], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Baostock, "pace", replace(Baostock.pace, per_day=15))
        patch.setattr(
            "crossquote.gateway.operations.freeze.vendor_queues.MAX_WAIT", 0
        )  # midnight may be near
        said = run(4).stderr
    before = operations(vendors)
    assert before.total() - before["login"] - before["logout"] <= 15
    assert "Not published: baostock cannot be asked for now" in said
    assert " UTC, in " in said
    assert "Run the same command to go on" in said
    assert not vendors.requests("yfinance")

    vendors.reset()
    for witness in ("tencent", "sina"):
        vendors.set_fault(witness, Fault("empty", "600519.SH"))
    summary, published = run(0).stdout.splitlines()
    count = int(summary.split()[0])
    assert " confirmed, " in summary
    assert " 1 single_source" in summary
    assert published.startswith("Published")
    assert operations(vendors)["bars"] == count - before["bars"]


def test_the_daily_limit_counts_each_page_and_the_request_for_listing_dates(vendors, monkeypatch):
    monkeypatch.setattr(Baostock, "pace", replace(Baostock.pace, per_day=5))
    with Gateway(loopback_settings(vendors, ["baostock"])) as gateway:
        first, second = (
            gateway.price_history(code, "2014-01-01", "2023-12-31") for code in ("600519.SH", "600000.SH")
        )
    assert first.status == "available"
    assert [one.outcome for one in second.attempts] == ["rate_limited"]
