"""Saved real data as listings, which the stand-ins then serve in each vendor's wire format."""

import csv
import json
from datetime import UTC, date, datetime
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
