import json
from datetime import date
from itertools import pairwise

import pytest
from crossquote.sandbox import Bar, Event, Listing, Market
from support.plain_client import (
    SESSIONS,
    START,
    WEEKDAYS,
    csindex_target,
    get,
)


@pytest.mark.parametrize(
    ("symbol", "kind", "decimals"),
    [
        ("600519.SH", "stock", 2),
        ("000001.SZ", "stock", 2),
        ("920748.BJ", "stock", 2),
        ("00700.HK", "stock", 3),
        ("BRK.B.US", "stock", 2),
        ("510300.SH", "etf", 3),
        ("SPY.US", "etf", 2),
        ("000001.SH", "index", 2),
        ("H00300.CSI", "index", 2),
        ("HSI.HK", "index", 2),
        ("^GSPC.US", "index", 2),
        ("161725.OF", "fund", 4),
    ],
)
def test_history_is_plausible(symbol, kind, decimals):
    listing = Market(SESSIONS).listing(symbol)
    assert (listing.kind, listing.listed, listing.bars[-1].date) == (kind, date(2010, 1, 1), WEEKDAYS[-1])
    events = {event.date: event for event in listing.events}
    for before, bar in pairwise(listing.bars):
        event = events.get(bar.date, Event(bar.date))
        assert before.date < bar.date
        assert abs(bar.close / ((before.close - event.cash) / event.split) - 1) < 0.05
        assert bar.close == round(bar.close, decimals)
        if kind != "fund":
            assert 0 < bar.low <= min(bar.open, bar.close) <= max(bar.open, bar.close) <= bar.high
            assert bar.volume % 100 == 0
        if kind in ("stock", "etf"):
            assert bar.low - 1e-4 <= bar.amount / bar.volume <= bar.high + 1e-4


def test_a_seed_fixes_the_history_whatever_the_order_of_asking():
    first, second = Market(SESSIONS, seed=7), Market(SESSIONS, seed=7)
    second.listing("AAPL.US")
    assert first.listing("600519.SH") == second.listing("600519.SH")
    assert first.listing("600519.SH") != Market(SESSIONS, seed=8).listing("600519.SH")


@pytest.mark.parametrize("symbol", ["609999.SH", "999999.OF", "NOSUCH.US", "600519", "60051.SH", ""])
def test_unknown_symbols(symbol):
    assert Market(SESSIONS).listing(symbol) is None


def test_scheduled_events():
    market = Market(SESSIONS)
    stock, fund = market.listing("600519.SH"), market.listing("161725.OF")
    assert [(event.date, event.split) for event in stock.events if event.date.year == 2024] == [
        (date(2024, 5, 20), 2),
        (date(2024, 6, 17), 1),
    ]
    assert stock.suspended == [date(2023, 3, day) for day in range(6, 11)]
    assert not {bar.date for bar in stock.bars} & set(stock.suspended)
    assert Event(date(2020, 12, 15), split=1.5) in fund.events
    assert {date(2023, 12, 31), date(2024, 6, 30)} <= {bar.date for bar in fund.bars}
    assert market.listing("NEWCO.US").listed == date(2024, 3, 15)
    assert market.listing("600998.SH").bars[-1].date == date(2022, 6, 30)
    assert market.listing("000198.OF").kind == "money_fund"


def test_an_added_listing_is_served(box):
    box.market.add(Listing("000300.SH", "index", "Mine", [Bar(START, None, None, None, 12.5, None, None)]))
    (row,) = json.loads(get(box, "csindex", csindex_target()).body)["data"]
    assert (row["indexNameCn"], row["open"], row["close"]) == ("Mine", None, 12.5)
