"""Writes a snapshot of made-up stocks over ten years through the snapshot writer, with no vendor."""

import sys
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
from crossquote.contracts.arrays import dates_of
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.series import Bars, Event, Factors, Series
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.snapshots.symbol_files import resolve_symbol
from crossquote.policies.planning import LOOKBACK

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.written import write_snapshot

START, END = date(2015, 1, 1), date(2024, 12, 31)
MOST_STOCKS = 7000


def write_stocks(folder, count, seed=1, revised=None):
    """If `revised` is one of the symbols, the volume of its last bar is one more."""
    random, sessions = np.random.default_rng(seed), packaged_calendar("CN").sessions(START - LOOKBACK, END)
    codes = (f"{600000 + at // 2}.SH" if at % 2 and at < 4000 else f"{300000 + at}.SZ" for at in range(count))
    write_snapshot(folder, START, END, (_reading(code, sessions, random, code == revised) for code in codes))


def _reading(symbol, days, random, is_revised):
    """A random walk with a dividend each year. Some stocks list late, are suspended or are delisted."""
    known = {}
    if random.random() < 0.2:
        days = days[random.integers(100, len(days) - 100) :]
        known["listed"] = date.fromordinal(days[0])
    elif random.random() < 0.05:
        days, known["delisted"] = (
            days[: (cut := random.integers(100, len(days)))],
            date.fromordinal(days[cut]),
        )
    if random.random() < 0.5:
        idle = random.integers(10, len(days) - 30) + np.arange(random.integers(1, 20))
        days, known["suspended"] = np.delete(days, idle), tuple(dates_of(days[idle]))
    ratios = np.ones(len(days))
    ratios[130::243] = random.uniform(1.005, 1.03, len(ratios[130::243]))
    close = (50 * np.exp(random.normal(0, 0.01, len(days)).cumsum()) / ratios.cumprod()).round(2)
    low, high = ((close * (1 + side * random.uniform(0, 0.02, len(days)))).round(2) for side in (-1, 1))
    volume = random.integers(10**4, 10**7, len(days)).astype(float)
    amount = (volume * random.uniform(low, high)).round(2)
    volume[-1] += is_revised
    opening = random.uniform(low, high).round(2)
    bars = Bars.of_columns(days, open=opening, high=high, low=low, close=close, volume=volume, amount=amount)
    series = Candidate(Source("made-up", "made-up", 1, 1), Series(symbol, "market_price", bars, 2, **known))
    events = tuple(map(Event, dates_of(days[130::243]), ratios[130::243].tolist()))
    factors = SourcedFactors("made-up", Factors(START - LOOKBACK, END, events))
    read_at = datetime(2025, 2, 1, tzinfo=UTC)
    return resolve_symbol(symbol), Reading(START - LOOKBACK, END, read_at, (series,), (factors,))
