"""Times panels and SQL on a whole market, beside ArcticDB, qlib, DuckDB, and pyarrow and numpy alone.

    python benchmarks/panel.py --install      # once: the peers, from PyPI, in environments of their own
    python benchmarks/panel.py --stocks 5400  # or --snapshot FOLDER

Every result is checked against the others. Exits with 1 if they differ or a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas
import pyarrow.parquet
from crossquote.gateway import Gateway
from crossquote.gateway.snapshots.database import parquet
from crossquote.gateway.snapshots.snapshot import Snapshot
from panel_peers import timed
from panel_stocks import MOST_STOCKS, write_stocks
from speed_peers import PANEL_PEERS, install, program

RUNS = 3
PRICES = ["open", "high", "low", "close"]
FIELDS = [*PRICES, "volume", "amount"]
TOP_TEN = """
    SELECT symbol, arg_max_null(close, date) / arg_min_null(previous_close, date) - 1 AS gain
    FROM bars_adjusted GROUP BY symbol ORDER BY gain DESC LIMIT 10"""
# The same question without the view. The first adjusts every close, and the second only two of each stock.
TOP_TEN_JOINED = """
    SELECT b.symbol,
        arg_max(close * factor, date) / arg_max(close * factor, date) FILTER (date < $start) - 1 AS gain
    FROM {bars} b JOIN {factors} f ON f.symbol = b.symbol AND date BETWEEN f.start AND f."end"
    GROUP BY b.symbol HAVING max(date) >= $start ORDER BY gain DESC LIMIT 10"""
TOP_TEN_TUNED = """
    WITH ends AS (
        SELECT symbol, max(date) AS last_day, arg_max(close, date) AS close,
            max(date) FILTER (date < $start) AS base_day, arg_max(close, date) FILTER (date < $start) AS base
        FROM {bars} GROUP BY symbol)
    SELECT e.symbol, close * b.factor / (base * a.factor) - 1 AS gain FROM ends e
    JOIN {factors} a ON a.symbol = e.symbol AND base_day BETWEEN a.start AND a."end"
    JOIN {factors} b ON b.symbol = e.symbol AND last_day BETWEEN b.start AND b."end"
    WHERE last_day >= $start ORDER BY gain DESC LIMIT 10"""


def alone(snapshot, symbols, fields):
    """Return each field's backward-adjusted frame, read with pyarrow and numpy and with no checks."""
    folder, first = snapshot.folder, np.datetime64(snapshot.start).astype(int)
    columns = ["symbol", "date", *fields]
    bars = pyarrow.parquet.read_table(folder / "bars.parquet", columns=columns, read_dictionary=["symbol"])
    calendar = pyarrow.parquet.read_table(folder / "calendar.parquet")["date"].to_numpy().astype(int)
    days, names = np.unique(calendar[calendar >= first]), pandas.Index(symbols)
    at_day = np.full(days[-1] + 1, -1)
    at_day[days] = np.arange(len(days))
    # The last row and column take the symbols and days that are not wanted.
    values = np.full((len(fields), len(symbols) + 1, len(days) + 1), np.nan)
    for batch in bars.to_batches():
        rows = names.get_indexer(batch["symbol"].dictionary.to_pandas())[batch["symbol"].indices.to_numpy()]
        at = at_day[batch["date"].view("int32").to_numpy()]
        for field, grid in zip(fields, values, strict=True):
            grid[rows, at] = batch[field].to_numpy(zero_copy_only=False)
    values = values[:, :-1, :-1]
    spans = pyarrow.parquet.read_table(folder / "factors.parquet").to_pandas(date_as_object=False)
    starts = days.searchsorted(spans.start.to_numpy().astype("datetime64[D]").astype(int))
    factors = np.ones((len(symbols) + 1, len(days)))
    for row, start, factor in zip(names.get_indexer(spans.symbol), starts, spans.factor, strict=True):
        factors[row, start:] = factor
    factors = factors[:-1]
    anchors = np.isnan(values[fields.index("close")]).argmin(axis=1)
    factors /= factors[np.arange(len(symbols)), anchors][:, None]
    for field in set(fields) & set(PRICES):
        values[fields.index(field)] *= factors
    dates = pandas.DatetimeIndex(days.astype("datetime64[D]"))
    return {f: pandas.DataFrame(v.T, dates, symbols, copy=False) for f, v in zip(fields, values, strict=True)}


def check(name, found, expected, within=1e-9):
    if np.shape(found) != np.shape(expected) or not np.allclose(found, expected, within, 0, equal_nan=True):
        sys.exit(f"The numbers differ: {name}.")


def on_new_gateway(snapshot, work):
    """Time from the opening of a gateway, so that every checksum is worked out again."""

    def run():
        with Gateway(home=home, snapshot=snapshot.folder) as gateway:
            return work(gateway)

    with tempfile.TemporaryDirectory() as home:
        return timed(run, RUNS)


def time_panels(snapshot, symbols, expected):
    as_of, closes, times = snapshot.end - timedelta(30), expected["close"], {}
    weeks = closes.groupby(closes.index.to_period("W")).last()
    known = [symbol for symbol in symbols if snapshot.holds(symbol, as_of)]
    cases = {
        "close": ({}, closes),
        "close, strict": ({"strict": True}, closes),
        "close, weekly": ({"frequency": "weekly"}, weeks),
        "close, as_of": ({"as_of": as_of, "symbols": known}, closes.loc[: str(as_of), known]),
        "six": ({"field": FIELDS}, None),
    }
    for name, (options, right) in cases.items():
        arguments = {"symbols": symbols, "adjust": "backward", **options}
        times[name], panel = on_new_gateway(snapshot, lambda gateway: gateway.panel(**arguments))  # noqa: B023
        for field in FIELDS if right is None else ():
            check(f"{field} of six fields", panel[field], expected[field])
        if right is not None:
            check(name, panel, right)
    return times


def time_attrs(snapshot, symbols):
    """Return how many times as long a loop over a panel's columns takes with its `attrs` as without."""
    with tempfile.TemporaryDirectory() as home, Gateway(home=home, snapshot=snapshot.folder) as gateway:
        panel = gateway.panel(symbols)
    seconds = []
    for attrs in (panel.attrs, {}):
        panel.attrs = attrs
        seconds.append(timed(lambda: [panel[one].shift().mean() for one in symbols[:500]], RUNS)[0])
    return seconds[0] / seconds[1]


def time_peer(peer, python, snapshot, work, expected):
    if peer == "qlib":
        export = ["snapshot", "export", str(snapshot.folder), str(work / "qlib"), "--as", "qlib"]
        done = subprocess.run(
            [sys.executable, "-m", "crossquote.gateway", *export], stdout=subprocess.DEVNULL
        )
        if done.returncode not in (0, 3):  # 3: it has incomplete symbols
            sys.exit("The export for qlib failed.")
    subprocess.run([python, str(Path(__file__).with_name("panel_peers.py")), peer, str(work)], check=True)
    if peer == "qlib":  # it has floats of 32 bits, and each stock starts at 1
        closes = expected["close"]
        check(peer, np.load(work / "qlib-close.npy").T, closes / closes.bfill().iloc[0], 1e-6)
    else:
        for field in FIELDS:
            check(f"{field} of {peer}", np.load(work / f"{peer}-{field}.npy").T, expected[field])
    return json.loads((work / f"{peer}.json").read_text())


def time_sql(snapshot):
    """Return the seconds of the top ten, of an empty query, and of both queries in DuckDB alone."""
    tables = {table: parquet(*snapshot.files(table)) for table in ("bars", "factors")}
    ours, table = on_new_gateway(snapshot, lambda gateway: gateway.sql(TOP_TEN))
    start_up, _ = on_new_gateway(snapshot, lambda gateway: gateway.sql("SELECT 1"))

    def in_duckdb(query):
        def run():
            with duckdb.connect() as database:
                return database.execute(query.format(**tables), {"start": snapshot.start}).fetchall()

        seconds, rows = timed(run, RUNS)
        if [row[0] for row in table.rows.data] != [row[0] for row in rows]:
            sys.exit("The numbers differ: the top ten are other stocks.")
        check("the top ten", [1 + row[1] for row in table.rows.data], [1 + row[1] for row in rows], 1e-8)
        return seconds

    return ours, start_up, in_duckdb(TOP_TEN_JOINED), in_duckdb(TOP_TEN_TUNED)


def measure(snapshot, peers, work):
    """Print every time, and return each target with what was measured."""
    # A strict panel would refuse an incomplete symbol, and the peers know no such thing.
    symbols = [one for one in snapshot.symbols if one not in snapshot.manifest.incomplete]
    expected, left_out = alone(snapshot, symbols, FIELDS), len(snapshot.symbols) - len(symbols)
    closes = expected["close"]
    print(
        f"{len(symbols):,} symbols ({left_out} incomplete left out), {snapshot.start} to {snapshot.end}, "
        f"{closes.count().sum():,} bars. Seconds:"
    )
    times = {"crossquote": time_panels(snapshot, symbols, expected)}
    times["pyarrow and numpy"] = {
        name: timed(lambda: alone(snapshot, symbols, fields), RUNS)[0]  # noqa: B023
        for name, fields in (("close", ["close"]), ("six", FIELDS))
    }
    terms = {"symbols": symbols, "dates": list(closes.index.astype(str)), "fields": FIELDS, "runs": RUNS}
    (work / "terms.json").write_text(json.dumps(terms))
    for field, frame in expected.items():
        np.save(work / f"{field}.npy", frame.to_numpy().T)
    times |= {peer: time_peer(peer, python, snapshot, work, expected) for peer, python in peers.items()}
    print(f"\n| work | {' | '.join(times)} |\n|---|{'--:|' * len(times)}")
    for name in dict.fromkeys(name for own in times.values() for name in own):
        print(
            f"| {name} | {' | '.join(f'{own[name]:.2f}' if name in own else '' for own in times.values())} |"
        )
    print(
        f"\na loop over a panel's columns, with attrs / without: {time_attrs(snapshot, symbols):.2f}",
        flush=True,
    )
    ours, start_up, joined, tuned = time_sql(snapshot)
    print(f"top ten in SQL: {ours:.2f} s, of which {start_up:.2f} s start-up")
    print(f"top ten in DuckDB alone: {joined:.2f} s, and {tuned:.2f} s tuned")
    targets = [("top ten without start-up / DuckDB", (ours - start_up) / joined, 2.0)]
    for name, seconds in times["crossquote"].items() if "arcticdb" in times else ():
        peer, most = ("six", 0.5) if name == "six" else ("close", 0.25)
        targets.append((f"{name} / ArcticDB", seconds / times["arcticdb"][peer], most))
    return targets


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--snapshot", type=Path, metavar="FOLDER", help="a snapshot of mainland stocks")
    source.add_argument("--stocks", type=int, default=5400, help="how many to make up (default: 5400)")
    parser.add_argument("--install", action="store_true", help="only install the peers, which needs PyPI")
    parser.add_argument(
        "--without", action="append", default=[], choices=PANEL_PEERS, help="leave out a peer"
    )
    for peer in PANEL_PEERS:
        parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"a Python that already has {peer}")
    options = parser.parse_args()
    if not 10 <= options.stocks <= MOST_STOCKS:
        parser.error(f"--stocks takes 10 to {MOST_STOCKS}.")
    given = {peer: getattr(options, peer) for peer in PANEL_PEERS if peer not in options.without}
    install({peer: PANEL_PEERS[peer] for peer, python in given.items() if not python})
    if options.install:
        return 0
    peers = {peer: python or program(peer, "python") for peer, python in given.items()}
    with tempfile.TemporaryDirectory() as work:
        folder = (options.snapshot or Path(work, "stocks")).absolute()
        if not options.snapshot:
            write_stocks(folder, options.stocks)
        targets = measure(Snapshot.open(folder, folder.parent), peers, Path(work))
    for name, value, most in targets:
        print(f"{name}: {value:.2f} (at most {most:g}){' MISSED' if value > most else ''}")
    return any(value > most for _, value, most in targets)


if __name__ == "__main__":
    sys.exit(main())
