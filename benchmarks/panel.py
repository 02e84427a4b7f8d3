"""Times writing a snapshot of made-up stocks over ten years, and loading an adjusted close panel from it.

    python benchmarks/panel.py [SMALL LARGE]

Exits with 1 if a target is missed. Vendors play no part: their pacing would be all that was measured.
"""

import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, date, datetime
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas
import psutil
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.series import Bar, Event, Factors, Series
from crossquote.gateway import Gateway
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.snapshots.symbol_files import resolve_symbol
from crossquote.policies.planning import LOOKBACK

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.written import write_snapshot

START, END = date(2015, 1, 1), date(2024, 12, 31)
RUNS = 5


def symbols(count):
    return [f"{300000 + number}.SZ" for number in range(count)]


def readings(count):
    """A random walk with a dividend each year."""
    first, random = START - LOOKBACK, np.random.default_rng(1)
    days = packaged_calendar("CN").possible_sessions(first, END)
    for symbol in symbols(count):
        closes = (50 * np.exp(random.normal(0, 0.01, len(days)).cumsum())).round(2).tolist()
        volumes = random.integers(10**4, 10**7, len(days)).tolist()
        bars = tuple(
            Bar(d, c, c, c, c, v, float(round(c * v))) for d, c, v in zip(days, closes, volumes, strict=True)
        )
        events = tuple(Event(day, random.uniform(1.005, 1.03)) for day in days[130::243])
        series = Candidate(Source("made-up", "made-up", 1, 1), Series(symbol, "market_price", bars, 2))
        factors = SourcedFactors("made-up", Factors(first, END, events))
        yield (
            resolve_symbol(symbol),
            Reading(first, END, datetime(2025, 2, 1, tzinfo=UTC), (series,), (factors,)),
        )


def write(folder, count):
    """Seconds, CPU seconds and peak resident bytes, sampled every 20 ms."""
    process, done, sizes = psutil.Process(), threading.Event(), []

    def sample():
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    began, used = time.perf_counter(), time.process_time()
    write_snapshot(folder, START, END, readings(count))
    done.set()
    return time.perf_counter() - began, time.process_time() - used, max(sizes)


def load(folder, count):
    """Best seconds of the panel and of pandas, by turns. Each panel has a new gateway, so checksums count."""
    ours, theirs = [], []
    for _ in range(RUNS):
        with Gateway(home=folder.parent, snapshot=folder) as gateway:
            began = time.perf_counter()
            panel = gateway.panel(symbols(count), adjust="forward")
            ours.append(time.perf_counter() - began)
        began = time.perf_counter()
        bars = pandas.read_parquet(folder / "bars.parquet", columns=["symbol", "date", "close"])
        plain = bars.pivot(index="date", columns="symbol", values="close")
        theirs.append(time.perf_counter() - began)
        assert panel.notna().all(axis=None) and panel.iloc[-1].tolist() == plain.iloc[-1].tolist()
        assert (panel.iloc[0] < plain.loc[panel.index[0].date()]).all(), "the panel is not adjusted"
        del bars, plain
    return min(ours), min(theirs)


def alone(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def measure(count):
    with tempfile.TemporaryDirectory() as home:
        seconds, cpu, peak = alone(write, Path(home, "prices"), count)
        print(
            f"{count} symbols: write {seconds:.1f} s ({cpu:.1f} s CPU), peak {peak / 1e6:.0f} MB", flush=True
        )
        ours, theirs = alone(load, Path(home, "prices"), count)
        print(f"{count} symbols: panel {ours:.3f} s, pandas {theirs:.3f} s", flush=True)
    return {"write": seconds, "peak": peak, "panel": ours, "pandas": theirs}


def main(few=500, many=5000):
    small, large = measure(few), measure(many)
    checks = [
        (f"panel / pandas at {few}", small["panel"] / small["pandas"], 2),
        (f"write, {many} / {few}", large["write"] / small["write"], 1.2 * many / few),
        (f"panel, {many} / {few}", large["panel"] / small["panel"], 1.2 * many / few),
        (f"peak GB writing {many}", large["peak"] / 1e9, 1),
    ]
    for name, value, target in checks:
        print(f"{name}: {value:.2f} (at most {target:g}){' MISSED' if value > target else ''}")
    return any(value > target for _, value, target in checks)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
