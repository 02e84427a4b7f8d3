"""Runs the manual's CSI 300 study, and works it out again from the sandbox's true histories."""

from collections import defaultdict
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from itertools import pairwise
from types import SimpleNamespace

import pytest
from crossquote.gateway.sandboxed import stand_ins
from support.examples import STUDY
from support.manual import reader

START, END = date(2023, 6, 1), date(2024, 9, 30)
COLLAPSES, AT_LIMIT, HALTED = "605000.SH", "003000.SZ", "301000.SZ"


def to_tick(price):
    return price.quantize(Decimal("0.01"), ROUND_HALF_UP)


class Truth:
    """One stock's worth with dividends reinvested, and the days on which it closed at a limit."""

    def __init__(self, listing, days):
        self.suspended, self.limit_up, self.limit_down = set(listing.suspended), set(), set()
        events, worth, traded = {event.date: event for event in listing.events}, 1.0, {}
        bars = [bar for bar in listing.bars if bar.date <= END][-len(days) - 1 :]
        traded[bars[0].date] = worth
        for before, bar in pairwise(bars):
            reference, close = Decimal(str(before.close)), Decimal(str(bar.close))
            if event := events.get(bar.date):
                reference = to_tick((reference - Decimal(str(event.cash))) / Decimal(str(event.split)))
            is_wide = listing.code.startswith(("30", "68"))
            limit = Decimal("0.2" if is_wide else "0.05" if listing.is_st_on(bar.date) else "0.1")
            if close == to_tick(reference * (1 + limit)):
                self.limit_up.add(bar.date)
            if close == to_tick(reference * (1 - limit)):
                self.limit_down.add(bar.date)
            traded[bar.date] = worth = worth * float(close / reference)
        self.worth, last = {}, None
        for day in days:
            self.worth[day] = last = traded.get(day, last)


def true_study():
    """Return the portfolio's worth on each day, and each order that could not be filled."""
    market = stand_ins().market
    days = [day for day in market.sessions["CN"] if START <= day <= END]
    turns = [(eve, day) for eve, day in pairwise(days) if eve.month != day.month]
    signals = {day: (then, eve) for (then, _), (eve, day) in zip(turns, turns[6:], strict=False)}
    members = {day: market.members("csi300", eve) for day, (_, eve) in signals.items()}
    stocks = {symbol: Truth(market.listing(symbol), days) for symbol in set().union(*members.values())}
    cash, held, curve, refused = 1.0, defaultdict(float), {}, set()
    for day in days[days.index(min(signals)) :]:
        worth = {symbol: stock.worth[day] for symbol, stock in stocks.items()}
        if day in signals:
            then, eve = signals[day]
            seasoned = [symbol for symbol in members[day] if stocks[symbol].worth[then]]
            top = sorted(seasoned, key=lambda one: stocks[one].worth[eve] / stocks[one].worth[then])[-10:]
            share = (cash + sum(units * worth[symbol] for symbol, units in held.items())) / 10
            buys = {}
            for symbol in {*top, *(symbol for symbol, units in held.items() if units > 1e-12)}:
                order, stock = share * (symbol in top) - held[symbol] * worth[symbol], stocks[symbol]
                if day in stock.suspended | (stock.limit_up if order > 0 else stock.limit_down):
                    refused.add((day, "buy" if order > 0 else "sell", symbol))
                elif order > 0:
                    buys[symbol] = order
                else:
                    held[symbol] += order / worth[symbol]
                    cash -= order * 0.999
            afforded = min(1, cash / (sum(buys.values()) * 1.001))
            for symbol, order in buys.items():
                held[symbol] += afforded * order / worth[symbol]
                cash -= afforded * order * 1.001
        curve[day] = cash + sum(units * worth[symbol] for symbol, units in held.items())
    return curve, refused


def test_the_study_gives_the_true_result_and_prints_what_the_page_shows(tmp_path, keep_current):
    with reader(tmp_path) as you:
        keep_current(STUDY, you.follow(STUDY.read_text(encoding="utf-8")))
    page = SimpleNamespace(**you.names)
    curve, refused = true_study()
    assert {day.date(): worth for day, worth in page.worth.items()} == pytest.approx(curve, rel=1e-6)
    assert {(day.date(), side, symbol) for day, side, symbol in page.unfilled} == refused

    positions = page.positions
    fall = positions.loc["2024-03-15":"2024-05-31", COLLAPSES]
    assert fall.iloc[0] > 0.09 * page.worth["2024-03-15"]
    assert fall.iloc[-1] / fall.iloc[0] == pytest.approx(0.15, abs=0.002)
    assert {(date(2024, 4, 1), "sell", COLLAPSES), (date(2024, 5, 6), "sell", COLLAPSES)} <= refused
    assert {(date(2024, 7, 1), "buy", AT_LIMIT), (date(2024, 9, 2), "buy", HALTED)} <= refused
    assert not positions.loc[:"2024-07-31", AT_LIMIT].any() and positions.loc["2024-08-01", AT_LIMIT] > 0
    assert not positions[HALTED].any()
