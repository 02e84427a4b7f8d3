"""Markets in which the questions of `doctor --deep` have their answers: a made-up one, and a real one."""

import json
import re
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from math import prod

from crossquote.gateway.doctor.known_answers import KNOWN_HISTORIES
from crossquote.sandbox import Bar, Event

from .recorded_listings import from_lean, from_table, from_yahoo_table, saved_rows
from .samples import SAMPLES

FUND_SCRIPT = "akshare/pingzhongdata_161725_20260227.js"
_IN_KIND = (date(2022, 1, 20), date(2023, 1, 5))


def make_up_known_answers(market):
    """Bend the made-up market through the known figures. Every other day stays made up."""
    for facts in (one for one in KNOWN_HISTORIES if one.rows):
        listing = market.listing(facts.symbol)
        events = [_event(known) for known in facts.events or ()]
        days = [day for day in market.sessions[_market_of(facts)] if facts.start <= day <= facts.end]
        bars = list(_bars_through(facts, days, events, listing.decimals))
        _splice(market, facts, bars, events)


def add_real_answers(market):
    """Put saved real data into each question's range. No figure is taken from the doctor's own table."""
    etf = _etf()
    indices = (("000300.SH", "eastmoney", 100), ("000001.SH", "sina", 1))
    real = {
        "510300.SH": (etf, [Event(date(2024, 1, 18), 0.069)]),
        "161725.OF": _fund(),
        "00700.HK": _hong_kong(),
    }
    for symbol in ("600519.SH", "000001.SZ"):
        listing = from_table(f"truth/{symbol}_raw_baostock.csv", symbol, "stock")
        real[symbol] = listing.bars, listing.events
    for symbol, vendor, unit in indices:
        real[symbol] = (
            from_table(f"truth/{symbol}_{vendor}.csv", symbol, "index", shares_per_unit=unit).bars,
            [],
        )
    amounts = {
        row["trade_date"]: float(row["amount"]) * 1000 for row in saved_rows("truth/000001.SH_tushare.csv")
    }
    real["000001.SH"] = (
        [bar._replace(amount=amounts.get(f"{bar.date:%Y%m%d}")) for bar in real["000001.SH"][0]],
        [],
    )
    for ticker in ("AAPL", "SPY"):
        listing = from_lean(ticker)
        real[listing.symbol] = listing.bars, listing.events
    for fund in json.loads((SAMPLES / "truth/etf_nav_eastmoney_incl_510300.json").read_bytes())["funds"]:
        navs = zip(map(date.fromisoformat, fund["navDates"]), fund["nav"], strict=True)
        real[f"{fund['code']}.OF"] = [_nav(*nav) for nav in navs], []
    for facts in (one for one in KNOWN_HISTORIES if one.rows):
        _splice(market, facts, *real[facts.symbol])


def _etf():
    return [
        Bar(
            date.fromisoformat(row["trade_date"]),
            *(float(row[price]) for price in ("open", "high", "low", "close")),
            round(float(row["volume"]) * 100),
            float(row["amount"]),
        )
        for row in saved_rows("truth/510300.SH_price_finshare.csv")
    ]


def hong_kong_as_yahoo_has_it():
    """Return 00700 with the prices that Yahoo has scaled, and only the events that it lists."""
    bars, _ = from_yahoo_table("truth-us-hk/00700.HK_yahoo_close_2026.csv")
    _, dividends = from_yahoo_table("truth-us-hk/00700.HK_yahoo_events_2025.csv")
    return bars, [Event(day, cash) for day, cash in dividends]


def _hong_kong():
    """Undo Yahoo's scaling by Sina's ratios. A distribution in kind counts as its worth in cash."""
    text = (SAMPLES / "sina-hk-us/hk_00700_qfq.txt").read_text()
    factors = re.findall(r'"d":"(.+?)", "f":"(.+?)"', text)
    steps = {date.fromisoformat(day): float(f) / float(older) for (day, f), (_, older) in pairwise(factors)}
    amounts = {
        row["日期"]: float(row["成交额"]) for row in saved_rows("truth-us-hk/00700.HK_eastmoney_qfq_2023.csv")
    }
    scaled, events = hong_kong_as_yahoo_has_it()
    bars = []
    for bar in scaled:
        scale = prod(steps[day] for day in _IN_KIND if day > bar.date)
        traded = bar.repriced(lambda price, scale=scale: round(price * scale, 1))
        bars.append(traded._replace(volume=round(bar.volume / scale), amount=amounts.get(str(bar.date))))
    for day in _IN_KIND:
        before = [bar.close for bar in bars if bar.date < day][-1]
        events.append(Event(day, round(before * (1 - 1 / steps[day]), 3)))
    return bars, events


def _fund():
    text = (SAMPLES / FUND_SCRIPT).read_text(encoding="utf-8")
    bars, events = [], []
    for point in json.loads(re.search(r"Data_netWorthTrend\s*=([^;]*)", text)[1]):
        day = (datetime.fromtimestamp(point["x"] / 1000, UTC) + timedelta(hours=8)).date()
        bars.append(_nav(day, point["y"]))
        if size := re.search(r"([0-9.]+)(元|份)$", point["unitMoney"]):
            events.append(Event(day, **{"cash" if size[2] == "元" else "split": float(size[1])}))
    return bars, events


def _nav(day, nav):
    return Bar(day, None, None, None, nav, None, None)


def _splice(market, facts, bars, events):
    def merged(made_up, given):
        outside = [one for one in made_up if not facts.start <= one.date <= facts.end]
        inside = [one for one in given if facts.start <= one.date <= facts.end]
        return sorted([*outside, *inside], key=lambda one: one.date)

    listing = market.listing(facts.symbol)
    events = listing.events if facts.events is None else merged(listing.events, events)
    market.add(replace(listing, bars=merged(listing.bars, bars), events=events))


def _market_of(facts):
    return facts.symbol[-2:] if facts.symbol.endswith(("HK", "US")) else "CN"


def _event(known):
    in_kind = known.close_before and round(known.close_before * (1 - 1 / known.ratio), 3)
    return Event(known.day, known.cash or in_kind or 0, known.split or 1)


def _bars_through(facts, days, events, decimals):
    """The price stands still but for the known closes, and those that give each payout its known ratio."""
    closes, by_day = {one.day: one.close for one in facts.days}, {one.date: one for one in events}
    for known in (one for one in facts.events or () if by_day[one.day].cash):
        after = by_day[known.day].cash / (known.ratio - 1)
        if facts.type == "fund":
            closes.setdefault(known.day, after)
        closes.setdefault(days[days.index(known.day) - 1], after * known.ratio)
    if facts.symbol == "510300.OF":  # it pays what the ETF does, at about the same price
        closes[date(2024, 1, 17)] = 3.295
        by_day[date(2024, 1, 18)] = Event(date(2024, 1, 18), 0.07)
    close, sizes = facts.days[0].close, {one.day: one for one in facts.days}
    for count, day in enumerate(days):
        close = by_day[day].reference_price(close) if day in by_day else close
        close = round(closes.get(day, close), 2 if facts.type == "stock" else decimals)
        if facts.type == "fund":
            yield _nav(day, close)
            continue
        known = sizes.get(day)
        volume = (known and known.volume) or facts.days[0].volume + 100 * count
        amount = (known and known.amount) or round(volume * (15 if facts.type == "index" else close))
        yield Bar(day, close, round(close * 1.02, 2), round(close * 0.98, 2), close, volume, amount)
