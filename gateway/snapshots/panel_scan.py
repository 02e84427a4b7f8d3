"""Reads a panel's columns straight from a snapshot's Parquet files, in one scan."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas
from numpy.typing import NDArray

from ...contracts.request import Adjust
from ...policies.adjustment import ADJUSTED_COLUMNS, ADJUSTED_DIGITS, anchor_position
from .database import connect
from .snapshot import Snapshot

Days = NDArray[np.datetime64]
Values = NDArray[np.float64]


def scan(
    snapshot: Snapshot,
    table: str,
    column: str,
    symbols: Sequence[str],
    start: date,
    end: date,
    adjust: Adjust,
) -> dict[str, tuple[Days, Values]]:
    """Return the days and values of each complete symbol. The others need a replay, which says why."""
    with connect() as database:
        database.register("wanted", pandas.DataFrame({"symbol": symbols, "place": np.arange(len(symbols))}))
        database.execute(
            "CREATE TABLE whole AS SELECT symbol, place::INTEGER AS place "
            f"FROM wanted JOIN {snapshot.table('instruments')} USING (symbol) WHERE status = 'available'"
        )
        rows = database.execute(
            f"SELECT place, date - DATE '1970-01-01' AS day, coalesce({column}::DOUBLE, 'NaN') AS value "
            f"FROM {snapshot.table(table)} JOIN whole USING (symbol) WHERE date BETWEEN ? AND ?",
            [start, end],
        ).fetchnumpy()
        spans = database.execute(
            "SELECT place, start - DATE '1970-01-01' AS first, \"end\" - DATE '1970-01-01' AS last, factor "
            f"FROM {snapshot.table('factors')} JOIN whole USING (symbol) ORDER BY ALL"
        ).fetchnumpy()
    places, days, values = map(np.asarray, rows.values())
    owners, firsts, lasts, factors = map(np.asarray, spans.values())
    # A join keeps no order, though its output is nearly sorted, which a stable sort is quick on.
    order = np.argsort((places.astype(np.int64) << 32) + days, kind="stable")
    row_edges = np.concatenate([[0], np.bincount(places, minlength=len(symbols)).cumsum()])
    span_edges = np.searchsorted(owners, np.arange(len(symbols) + 1))
    columns = {}
    for place, symbol in enumerate(symbols):
        own, known = order[row_edges[place] : row_edges[place + 1]], slice(*span_edges[place : place + 2])
        if not len(own):
            continue
        dates, shown = days[own], values[own]
        if adjust != "none":
            span = np.searchsorted(firsts[known], dates, side="right") - 1
            if span[0] < 0 or (dates > lasts[known][span]).any():
                continue
            factor = factors[known][span]
            scale = factor / factor[anchor_position(adjust)]
            if column in (*ADJUSTED_COLUMNS, "nav"):
                shown = np.where(scale == 1, shown, rounded(shown * scale))
        columns[symbol] = (dates.astype("datetime64[D]"), shown)
    return columns


def rounded(values: Values) -> Values:
    """Round a whole array to the very floats that `policies.adjustment.scaled` gives one at a time."""
    with np.errstate(all="ignore"):
        places = ADJUSTED_DIGITS - 1 - np.floor(np.log10(values))
        power = 10.0**places
        shifted = values * power
        whole = np.rint(shifted)
        result: Values = whole / power
        # Near a tie the product's own error could decide, and outside these places the power is inexact.
        unsure = (np.abs(shifted - whole) > 0.49999) | (places < 0) | (places > 22)
    for index in np.flatnonzero(unsure):
        result[index] = float(f"{values[index]:.{ADJUSTED_DIGITS}g}")
    return result
