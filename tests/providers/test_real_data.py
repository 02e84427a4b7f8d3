"""Saved real data, served in wire format, through the real command."""

import json
from datetime import date
from math import prod

import pytest
from support.command import crossquote
from support.loopback import loopback_settings, write_settings
from support.recorded_listings import from_chart, from_table
from support.samples import SAMPLES, needs_samples

pytestmark = needs_samples


@pytest.fixture
def ask(vendors, home):
    def run(providers, command, symbol, start, end, *options, exit_status=0):
        write_settings(home / "config.toml", loopback_settings(vendors, providers.split()))
        done = crossquote(command, symbol, "--start", start, "--end", end, "--format", "json", *options)
        assert done.returncode == exit_status, done.stderr + done.stdout[:2000]
        return json.loads(done.stdout)

    return run


def metric(answer, name):
    return round(answer["metrics"][name]["value"], 4)


def close(answer, day):
    (row,) = (row for row in answer["rows"]["data"] if row[0] == day)
    return row[answer["rows"]["columns"].index("close" if answer["basis"] == "market_price" else "nav")]


def test_csi_300_in_september_2024(ask, vendors):
    vendors.market.add(from_table("truth/000300.SH_eastmoney.csv", "000300.SH", "index", shares_per_unit=100))
    answer = ask("csindex baostock tencent", "history", "000300.SH", "2024-09-01", "2024-09-30")

    assert (answer["source"], answer["rows"]["total"]) == ("csindex", 19)
    assert answer["corroboration"]["verdict"] == "confirmed"
    assert (metric(answer, "period_return"), metric(answer, "interval_return")) == (0.2097, 0.2306)


def test_moutai_in_2019(ask, vendors):
    vendors.market.add(from_table("truth/600519.SH_raw_baostock.csv", "600519.SH", "stock"))
    options = ("--metrics", "period_return,price_change")
    answer = ask("baostock tencent yfinance", "history", "600519.SH", "2019-01-01", "2019-12-31", *options)

    assert (metric(answer, "period_return"), metric(answer, "price_change")) == (1.0347, 0.9750)
    assert answer["corroboration"]["verdict"] == "confirmed"


def test_a_long_range_has_every_day_or_names_the_gap(ask, vendors):
    request = ("history", "000300.SH", "2018-01-01", "2026-06-30")
    assert ask("tencent", *request)["rows"]["total"] == 2058  # made-up prices on the real calendar

    vendors.market.add(from_table("truth/000300.SH_sina.csv", "000300.SH", "index"))  # ends on 2026-06-16
    answer = ask("csindex", *request, exit_status=3)
    assert (answer["coverage"]["expected"], answer["coverage"]["present"]) == (2058, 2049)
    assert answer["coverage"]["gaps"] == [
        {"start": "2026-06-17", "end": "2026-06-30", "reason": "unexplained"}
    ]


def test_apple_is_as_traded_when_the_range_ends_before_its_split(ask, vendors):
    vendors.market.add(
        from_chart("yfinance/AAPL_2020_split_dividends.json", "AAPL.US", {date(2020, 8, 31): 4})
    )
    assert close(ask("yfinance", "history", "AAPL", "2020-08-03", "2020-08-28"), "2020-08-28") == 499.23


def test_nvidia_is_as_traded_after_a_split_years_later(ask, vendors):
    splits = {date(2021, 7, 20): 4, date(2024, 6, 10): 10}
    vendors.market.add(from_chart("yfinance/NVDA_2021_split.json", "NVDA.US", splits))
    assert close(ask("yfinance", "history", "NVDA", "2021-07-01", "2021-07-30"), "2021-07-20") == 186.12


def test_a_funds_return_includes_its_payouts(ask, vendors):
    vendors.replay("eastmoney", (SAMPLES / "akshare/pingzhongdata_161725_20260227.js").read_bytes())
    answer = ask("eastmoney", "nav", "161725", "2021-01-01", "2021-12-31")

    payouts = {"2021-09-07": 0.012, "2021-12-09": 0.028, "2021-12-31": 0.045}
    assert {event["date"]: event["cash"] for event in answer["events"]} == payouts
    units = prod(1 + cash / close(answer, day) for day, cash in payouts.items())
    assert metric(answer, "period_return") == round(units * 1.3083 / 1.4266 - 1, 4)
