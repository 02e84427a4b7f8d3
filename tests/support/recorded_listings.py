"""Saved real data as listings, which the stand-ins then serve in each vendor's wire format."""

import csv
import json
from bisect import bisect_right
from datetime import UTC, date, datetime
from itertools import pairwise
from math import prod

from crossquote.sandbox import Bar, Event, Listing

from .samples import SAMPLES

_PRICES = ("open", "high", "low", "close")


def saved_rows(name):
    with (SAMPLES / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def from_table(name, symbol, kind, *, shares_per_unit=1):
    """Where the table has BaoStock's `preclose`, each step in it becomes a payout of that size."""
    listing, before = Listing(symbol, kind, symbol, []), None
    for row in saved_rows(name):
        day = date.fromisoformat(row["date"])
        if kind == "stock" and before and (step := round(before - float(row["preclose"]), 4)):
            listing.events.append(Event(day, cash=step))
        before = float(row["close"])
        if row.get("tradestatus") == "0":
            listing.suspended.append(day)
            continue
        volume, amount = float(row["volume"]) * shares_per_unit, float(row.get("amount") or 0) or None
        listing.bars.append(Bar(day, *(float(row[price]) for price in _PRICES), volume, amount))
    listing.listed = listing.bars[0].date
    return listing


def from_chart(name, symbol, splits):
    """`splits` maps the day of every split up to now to its ratio."""
    (chart,) = json.loads((SAMPLES / name).read_bytes())["chart"]["result"]
    (quote,) = chart["indicators"]["quote"]
    bars = []
    for index, stamp in enumerate(chart["timestamp"]):
        day = datetime.fromtimestamp(stamp, UTC).date()
        later = prod(ratio for ex_date, ratio in splits.items() if ex_date > day)
        prices = (quote[price][index] * later for price in _PRICES)
        bars.append(Bar(day, *prices, quote["volume"][index] / later, None))
    return Listing(symbol, "stock", symbol, bars, [Event(day, split=ratio) for day, ratio in splits.items()])


def from_yahoo_table(name):
    """Return the bars and the dividends of a table that yfinance saved."""
    bars, dividends = [], []
    for row in saved_rows(name):
        cells = {column.lower(): cell for column, cell in row.items()}
        day = date.fromisoformat(next(iter(row.values()))[:10])
        if cells["close"] not in ("", "nan", "null"):
            bars.append(Bar(day, *(float(cells[price]) for price in _PRICES), int(cells["volume"]), None))
        if cash := float(cells.get("dividends", 0)):
            dividends.append((day, cash))
    return bars, dividends


def from_lean(ticker):
    """Traded prices with their true events. A row of factors holds up to the day before an ex-date."""
    with (SAMPLES / f"truth-us-hk/{ticker}_traded_lean.csv").open() as file:
        bars = [
            Bar(date.fromisoformat(day[:8]), *(int(price) / 10_000 for price in prices), int(volume), None)
            for day, *prices, volume in csv.reader(file)
        ]
    with (SAMPLES / f"truth-us-hk/{ticker}_factors_lean.csv").open() as file:
        factors = [
            (date.fromisoformat(day), float(cash), float(split)) for day, cash, split, _ in csv.reader(file)
        ]
    events = []
    for (day, cash, split), (_, next_cash, next_split) in pairwise(factors):
        at = bisect_right(bars, day, key=lambda bar: bar.date)
        if at < len(bars) and (cash, split) != (next_cash, next_split):
            paid = round(bars[at - 1].close * (1 - cash / next_cash), 6)
            events.append(Event(bars[at].date, paid, round(next_split / split, 4)))
    return Listing(f"{ticker}.US", "etf" if ticker == "SPY" else "stock", ticker, bars, events)
