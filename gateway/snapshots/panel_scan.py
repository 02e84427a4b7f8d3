"""Reads a snapshot's Parquet files straight into arrays that have a row for each symbol."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow.parquet import ParquetFile

from ...contracts.arrays import EPOCH, Days, Floats, Mask, Positions
from .snapshot import Snapshot
from .threads import in_parallel

_GROUPS_AT_ONCE = 16  # opening a file costs about as much as decoding one group of rows
_LAST_DAY = date.max.toordinal()


def read_table(snapshot: Snapshot, table: str, columns: Sequence[str] | None = None) -> Any:
    """Return one of the tables that are a single file, as an Arrow table."""
    [path] = snapshot.files(table)
    with pyarrow.OSFile(str(path)) as file:
        return ParquetFile(file).read(columns, use_threads=False)


class ScannedRows:
    """Some rows of a dated table. `cells` has each one's place in a flattened array of symbols by days."""

    def __init__(self, table: Any, cells: Positions, kept: Mask | slice) -> None:
        self._table, self._kept, self.cells = table, kept, cells[kept]

    def numbers(self, column: str) -> Floats:
        """Return a column with NaN for null. A flag is 1 or 0, and a date is its ordinal."""
        return _numbers(self._table[column])[self._kept]


def scan(
    snapshot: Snapshot,
    table: str,
    columns: Sequence[str],
    places: Mapping[str, int],
    days: Days,
    take: Callable[[ScannedRows], None],
) -> None:
    """Hand the rows of these symbols and days to `take`, some at a time and on several threads."""
    if not (places and len(days)):
        return
    first, last, symbols = days.item(0), days.item(-1), sorted(places)
    # A day that is not wanted lands on -1, as do all before the first and after the last.
    day_places = np.full(last - first + 3, -1)
    day_places[days - first + 1] = np.arange(len(days))

    def read(task: tuple[Path, Any, list[int]]) -> None:
        path, metadata, groups = task
        with pyarrow.OSFile(str(path)) as file:
            parquet = ParquetFile(file, metadata=metadata, read_dictionary=["symbol"])
            for group in groups:
                whole = parquet.read_row_group(group, ["symbol", "date", *columns], use_threads=False)
                for batch in whole.to_batches():
                    rows = _places(batch["symbol"], places)
                    offsets = batch["date"].view(pyarrow.int32()).to_numpy() + (EPOCH - first + 1)
                    at = day_places.take(offsets, mode="clip")
                    kept = slice(None) if min(rows.min(), at.min()) >= 0 else (rows | at) >= 0
                    take(ScannedRows(batch, rows * len(days) + at, kept))

    tasks: list[tuple[Path, Any, list[int]]] = []

    def plan(key: str) -> None:
        with pyarrow.OSFile(str(path := snapshot.checked(key))) as file:
            metadata = ParquetFile(file).metadata
        groups = [at for at in range(metadata.num_row_groups) if _may_hold(metadata.row_group(at), symbols)]
        starts = range(0, len(groups), _GROUPS_AT_ONCE)
        tasks.extend([(path, metadata, groups[at : at + _GROUPS_AT_ONCE]) for at in starts])

    in_parallel(plan, snapshot.keys(table, date.fromordinal(first), date.fromordinal(last)))
    in_parallel(read, tasks)


def _may_hold(group: Any, symbols: Sequence[str]) -> bool:
    """Tell from its least and greatest symbol whether a group of rows can have one of these."""
    known = group.column(0).statistics
    if not (known and known.has_min_max):
        return bool(group.num_rows)
    at = bisect_left(symbols, known.min)
    return at < len(symbols) and symbols[at] <= known.max


def _places(symbols: Any, places: Mapping[str, int]) -> Positions:
    """Return the place of each of a dictionary-encoded column's symbols, or -1."""
    known = np.array([places.get(symbol, -1) for symbol in symbols.dictionary.to_pylist()], np.intp)
    found: Positions = known.take(symbols.indices.to_numpy())
    return found


def _numbers(column: Any) -> Floats:
    if column.type == pyarrow.date32():
        return _numbers(column.view(pyarrow.int32())) + EPOCH
    numbers: Floats = column.cast(pyarrow.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers


class Spans:
    """The rows of `factors`, `gaps` or `members` that belong to some symbols, in the order of their places.

    A row's value is its `column`, or else 1. `reason` chooses among gaps.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        table: str,
        places: Mapping[str, int],
        *,
        column: str | None = None,
        reason: str | None = None,
    ) -> None:
        whole = read_table(snapshot, table)
        found = {name: whole[name].combine_chunks() for name in whole.column_names}
        owners = _places(found["symbol"].dictionary_encode(), places)
        kept = owners >= 0
        if reason:
            kept &= found["reason"].to_numpy(zero_copy_only=False) == reason
        starts = _numbers(found["start"])
        order = np.flatnonzero(kept)[np.lexsort((starts[kept], owners[kept]))]
        self.places: Positions = owners[order]
        self.starts: Days = starts[order].astype(np.int64)
        self.ends: Days = np.fmin(_numbers(found["end"])[order], _LAST_DAY).astype(np.int64)
        self._values = _numbers(found[column])[order] if column else np.ones(len(order))

    def on(self, block: slice, days: Days, elsewhere: float = nan) -> Floats:
        """Return the value on each day, for the symbols at these places."""
        own, count = slice(*self.places.searchsorted([block.start, block.stop])), block.stop - block.start
        row_starts = (self.places[own] - block.start) * len(days)
        edges = np.empty(2 * len(row_starts) + 2, np.intp)
        edges[0], edges[-1] = 0, count * len(days)
        edges[1:-1:2] = row_starts + days.searchsorted(self.starts[own])
        edges[2:-1:2] = row_starts + days.searchsorted(self.ends[own], "right")
        runs = np.full(len(edges) - 1, elsewhere)
        runs[1::2] = self._values[own]
        return runs.repeat(np.diff(edges)).reshape(count, len(days))
