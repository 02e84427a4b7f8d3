"""Rarer faults in Yahoo's splits, and true moves that look like faults. The data is made up."""

from datetime import date
from random import Random

import pytest
from crossquote.sandbox import Bar, Event, Listing
from support.fixed import closes, day, sessions
from support.vendor_replies import yahoo_chart

EARLY, EX, LATER = day("2024-09-10"), day("2024-09-12"), day("2024-11-12")
AUGUST, SEPTEMBER = ("2024-08-01", "2024-08-30"), ("2024-09-01", "2024-09-30")


def walk(price, steps=(), *, market="US", start="2024-06-03", decimals=2, on=()):
    """`steps` maps a day to what its price is multiplied by, and `on` to its open, high, low and close."""
    random, rows = Random(1), []
    for when in sessions(start, "2024-12-31", market):
        price = round(price * dict(steps).get(when, 1) * (1 + random.uniform(-0.012, 0.012)), decimals)
        prices = dict(on).get(when, (price,) * 4)
        price = prices[-1]
        rows.append(Bar(when, *prices, round(random.uniform(1, 1.5) * 1e4 / price) * 100, None))
    return rows


def divided(rows, divisor):
    return [
        Bar(one.date, *(p / divisor(one.date) for p in one[1:5]), round(one.volume * divisor(one.date)), None)
        for one in rows
    ]


def in_month(rows, month):
    return {str(one.date): one.close for one in rows if one.date.month == month}


def figure(answer, name="period_return"):
    return answer.metrics[name].value


@pytest.mark.parametrize(
    ("price", "steps", "splits", "divisor"),
    [
        (0.9, {EX: 10, LATER: 10}, {EX: 0.1, LATER: 0.1}, lambda when: 0.1 if when < LATER else 1),
        (0.9, {EX: 10, LATER: 10}, {EX: 0.1, LATER: 0.1}, lambda when: 0.1 if when < EX else 1),
        (0.9, {EX: 4.5}, {EX: 0.1}, lambda when: 1),
        (80, {EX: 1 / 1.1}, {EX: 1.1}, lambda when: 1),
        (80, {EX: 1 / 1.1 / 1.1}, {EX: 1.1}, lambda when: 1.1 if when < EX else 1),
        (80, {EX: 0.25}, {EARLY: 4}, lambda when: 1),
        (80, {EX: 0.25}, {EARLY: 4}, lambda when: 4 if when < EARLY else 1),
    ],
    ids=[
        "the first of two is not applied",
        "the second of two is not applied",
        "one is not applied and the price halves",
        "a small one is not applied",
        "a small one is applied and the price falls as far again",
        "one is listed early and not applied",
        "one is listed and applied early",
    ],
)
def test_prices_before_a_split_are_as_traded(connect, vendors, price, steps, splits, divisor):
    rows = walk(price, steps)
    vendors.replay("yfinance", yahoo_chart("SOME", divided(rows, divisor), splits=splits.items()))
    gateway = connect("yfinance")
    assert closes(gateway.price_history("SOME", *AUGUST)) == in_month(rows, 8)
    assert closes(gateway.price_history("SOME", *SEPTEMBER)) == in_month(rows, 9)


@pytest.mark.parametrize("unit", [1000, 0.001])
def test_days_in_a_unit_of_a_thousand_come_from_another_vendor(connect, vendors, unit):
    rows = walk(200)
    vendors.market.add(Listing("SOME.US", "stock", "Made up", rows))
    vendors.replay("yfinance", yahoo_chart("SOME", divided(rows, lambda when: unit if when < EX else 1)))
    assert closes(connect("yfinance", "tencent").price_history("SOME", *AUGUST)) == in_month(rows, 8)


@pytest.mark.parametrize(
    ("symbol", "kind", "size"),
    [("SOME.US", "stock", 1.6), ("HSI.HK", "index", 1.3), ("HSI.HK", "index", 0.7)],
)
def test_a_leap_on_the_last_day_needs_a_witness(connect, vendors, symbol, kind, size):
    rows = walk(200, {EX: size}, market=symbol[-2:])
    vendors.market.add(Listing(symbol, kind, "Made up", rows))
    alone = connect("yfinance").price_history(symbol, "2024-09-01", EX)
    assert (alone.status, figure(alone), figure(alone, "high")) == ("partial", None, None)
    assert figure(connect("yfinance", "tencent").price_history(symbol, "2024-09-01", EX, cache="refresh"))


@pytest.mark.parametrize("symbol", ["SOME.US", "09991.HK"])
def test_a_new_listing_that_halves_has_not_split(connect, vendors, symbol):
    rows = walk(40, {EX: 0.5}, market=symbol[-2:], start="2024-09-11")
    vendors.market.add(Listing(symbol, "stock", "Made up", rows))
    answer = connect("yfinance", "tencent").price_history(symbol, *SEPTEMBER)
    assert figure(answer, "interval_return") == pytest.approx(
        answer.rows.data[-1][4] / rows[0].close - 1, abs=1e-6
    )


def test_a_penny_stock_that_falls_by_a_cent_has_not_split(connect, vendors):
    vendors.market.add(Listing("SOME.US", "stock", "Made up", walk(0.04, {EX: 0.75})))
    assert figure(connect("yfinance").price_history("SOME", *SEPTEMBER)) == -0.25


def test_a_wild_day_of_a_volatile_index_keeps_its_high(connect, vendors):
    days = {date(2024, 9, 11): (20, 24, 20, 23), EX: (23, 65, 23, 38), date(2024, 9, 13): (33, 35, 24, 30)}
    calm = {when: (20 + at % 2,) * 4 for at, when in enumerate(sessions("2024-08-01", "2024-09-10", "US"))}
    vendors.market.add(Listing("^VIX.US", "index", "Made up", walk(20, on=calm | days)))
    assert figure(connect("yfinance").price_history("^VIX", *SEPTEMBER), "high") == 65


@pytest.mark.parametrize("split", [1.14539, 1.07, 0.9])
def test_a_small_split_of_a_mainland_etf_counts(connect, vendors, split):
    rows = walk(6, {EX: 1 / split}, market="CN", decimals=3)
    vendors.market.add(Listing("510991.SH", "etf", "Made up", rows, [Event(EX, split=split)]))
    answer = connect("tencent", "eastmoney").price_history("510991.SH", *SEPTEMBER)
    true = in_month(rows, 9)["2024-09-30"] * split / in_month(rows, 8)["2024-08-30"] - 1
    assert figure(answer) == pytest.approx(true, abs=1e-4)


@pytest.mark.parametrize("provider", ["baostock", "yfinance"])
def test_a_b_shares_payout_of_under_half_a_cent_counts(connect, vendors, provider):
    rows = walk(0.152, {EX: 0.98}, market="CN", decimals=3)
    vendors.market.add(Listing("900991.SH", "stock", "Made up", rows, [Event(EX, 0.003)]))
    answer = connect(provider).price_history("900991.SH", *SEPTEMBER)
    assert (closes(answer), [event.date for event in answer.events]) == (in_month(rows, 9), [EX])
    before = in_month(rows, 9)["2024-09-11"]
    assert answer.events[0].ratio == pytest.approx(before / (before - 0.003))
