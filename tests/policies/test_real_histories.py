"""Every calendar year of the saved real histories, with their true events."""

import json
from datetime import date
from itertools import pairwise
from math import prod

import pytest
from crossquote.contracts import series
from crossquote.gateway import Gateway
from crossquote.sandbox import Bar, Event, Listing
from support.fixed import fixed
from support.recorded_listings import from_lean, from_table, from_yahoo_table, saved_rows
from support.samples import SAMPLES, needs_samples
from support.vendor_replies import yahoo_chart

pytestmark = needs_samples

# Their real crashes look like splits.
LOOK_LIKE_SPLITS = {"AAPL": {2000}, "AIG": {2008}}


def ratios(listing):
    """Return each ex-date's ratio by the exchanges' method."""
    found = {}
    for before, bar in pairwise(listing.bars):
        for event in listing.events:
            if before.date < event.date <= bar.date:
                found[bar.date] = found.get(bar.date, 1) * before.close / event.reference_price(before.close)
    return found


def true_years(listing):
    ends, steps = {bar.date.year: bar for bar in listing.bars}, ratios(listing)
    return {
        last.date.year: last.close
        / base.close
        * prod(r for d, r in steps.items() if base.date < d <= last.date)
        - 1
        for base, last in pairwise(ends.values())
    }


def withheld_years(gateway, listing, **fields):
    """Check each year's return, and name the years that have none."""
    read = gateway.nav_history if listing.suffix == "OF" else gateway.price_history
    first, last = listing.bars[0].date, listing.bars[-1].date
    read(listing.symbol, first, last, **fields)  # from which the cache may answer the years
    withheld = {}
    for year, true in true_years(listing).items():
        answer = read(listing.symbol, date(year, 1, 1), min(last, date(year, 12, 31)), **fields)
        if (value := answer.metrics["period_return"].value) is None:
            withheld[year] = answer.metrics["period_return"].reason
        else:
            assert 1 + value == pytest.approx(1 + true, rel=2e-4), year
    return withheld


def source(name, listing, *, prices=True):
    rows = [series.Bar(b.date, b.close, b.open, b.high, b.low, int(b.volume)) for b in listing.bars]
    events = tuple(series.Event(*step) for step in ratios(listing).items())
    provider = fixed(name, rows, factors=series.Factors(rows[0].date, rows[-1].date, events), decimals=4)
    provider.offers = provider.offers if prices else ()
    return provider


def tencent_holdings(table):
    """Yahoo's older tables are as traded, and Sina's factors are the events."""
    if table == 2021:
        bars, _ = from_yahoo_table("truth-us-hk/00700.HK_yahoo_2021.csv")
    else:
        rows = [
            line.split(",") for line in (SAMPLES / "truth-us-hk/00700.HK_yahoo_2015.csv").read_text().split()
        ]
        bars = [Bar(date.fromisoformat(r[0]), *map(float, r[1:6]), None) for r in rows[::-1] if int(r[5])]
    text = (SAMPLES / "sina-hk-us/hk_00700_qfq.txt").read_text()
    table, _ = json.JSONDecoder().raw_decode(text[text.index("{") :])
    steps = (
        (date.fromisoformat(new["d"]), float(new["f"]) / float(old["f"]))
        for new, old in pairwise(table["data"])
    )
    return Listing("00700.HK", "stock", "Tencent", bars, [Event(d, split=r) for d, r in steps if r != 1])


def quandl(ticker):
    rows = [row for row in saved_rows("truth-us-hk/WIKI_2014_quandl.csv") if row["ticker"] == ticker]
    bars = [
        Bar(
            date.fromisoformat(r["date"]),
            *(float(r[c]) for c in ("open", "high", "low", "close", "volume")),
            None,
        )
        for r in rows
    ]
    events = [
        Event(b.date, float(r["ex-dividend"]), float(r["split_ratio"]))
        for b, r in zip(bars, rows, strict=True)
    ]
    return Listing(
        f"{ticker.replace('_', '.')}.US", "stock", ticker, bars, [e for e in events if e.cash or e.split != 1]
    )


@pytest.mark.parametrize("ticker", ["AAPL", "AIG", "IBM", "SPY"])
def test_with_two_sources_of_events_every_us_year_is_given(clock, ticker):
    listing = from_lean(ticker)
    with Gateway(
        clock=clock, providers=[source("a", listing), source("b", listing, prices=False)]
    ) as gateway:
        assert withheld_years(gateway, listing) == {}


@pytest.mark.parametrize("ticker", ["AAPL", "AIG", "IBM", "SPY"])
def test_with_yahoo_alone_only_crashes_that_look_like_splits_are_withheld(connect, vendors, ticker):
    vendors.market.add(listing := from_lean(ticker))
    withheld = withheld_years(connect("yfinance"), listing)
    assert set(withheld) <= LOOK_LIKE_SPLITS.get(ticker, set()), withheld


@pytest.mark.parametrize(("table", "lacking"), [(2015, set()), (2021, {2020, 2021})])
def test_every_year_of_a_hong_kong_stock_is_given_where_its_table_has_both_ends(clock, table, lacking):
    listing = tencent_holdings(table)  # the later table has no row for 2020-12-31
    with Gateway(clock=clock, providers=[source("a", listing)]) as gateway:
        assert set(withheld_years(gateway, listing)) == lacking


@pytest.mark.parametrize("ticker", ["AAPL", "BRK_A", "MSFT", "ZEN"])
def test_2014_agrees_with_a_third_partys_adjusted_closes(connect, vendors, ticker):
    vendors.market.add(listing := quandl(ticker))
    adjusted = [
        float(r["adj_close"]) for r in saved_rows("truth-us-hk/WIKI_2014_quandl.csv") if r["ticker"] == ticker
    ]
    answer = connect("yfinance").price_history(listing.symbol, listing.bars[0].date, "2014-12-31")
    assert 1 + answer.metrics["interval_return"].value == pytest.approx(adjusted[-1] / adjusted[0], rel=2e-4)


@pytest.mark.parametrize(
    ("ticker", "splits"), [("AAPL", {"2014-06-09": 7, "2020-08-31": 4}), ("IBM", {"2021-11-04": 1.046})]
)
def test_yahoos_own_closes_come_back_as_traded_on_every_day(connect, vendors, ticker, splits):
    bars, _ = from_yahoo_table(f"truth-us-hk/{ticker}_yahoo_close_2026.csv")
    vendors.replay("yfinance", yahoo_chart(ticker, bars, splits=splits.items()))
    answer = connect("yfinance").price_history(ticker, "2010-02-01", "2021-03-31", strict=True)
    traded = {str(bar.date): bar.close for bar in from_lean(ticker).bars}
    assert max(abs(row[4] / traded[row[0]] - 1) for row in answer.rows.data if row[0] in traded) < 0.01


@pytest.mark.parametrize("symbol", ["000001.SZ", "600519.SH"])
def test_every_year_of_a_mainland_stock_is_given(connect, vendors, symbol):
    vendors.market.add(listing := from_table(f"truth/{symbol}_raw_baostock.csv", symbol, "stock"))
    assert withheld_years(connect("baostock"), listing) == {}
    with connect("tencent", "yfinance") as gateway:
        assert withheld_years(gateway, listing) == {}


@pytest.mark.parametrize("name", ["000001.SH_sina", "000300.SH_sina", "000300.SH_eastmoney"])
def test_every_year_of_an_index_is_given_from_one_source(connect, vendors, name):
    vendors.market.add(listing := from_table(f"truth/{name}.csv", name[:9], "index"))
    assert withheld_years(connect("tencent"), listing) == {}


def test_every_year_of_an_etfs_price_is_given(clock):
    """The table has no payouts, so this is its price return."""
    rows = saved_rows("truth/510300.SH_price_finshare.csv")
    bars = [
        Bar(
            date.fromisoformat(r["trade_date"]),
            *(float(r[c]) for c in ("open", "high", "low", "close")),
            1,
            None,
        )
        for r in rows
    ]
    listing = Listing("510300.SH", "etf", "CSI 300", bars)
    with Gateway(clock=clock, providers=[source("a", listing)]) as gateway:
        assert withheld_years(gateway, listing) == {}
