"""Computes a snapshot's id: a hash of the data alone, which no machine, vendor or file format changes."""

import csv
import hashlib
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

Row = Sequence[Any]

DATA_TABLES = ("bars", "navs", "factors", "events", "gaps")


def as_csv(rows: Iterable[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="replace")


def symbol_digest(
    symbol: str, listed: date | None, delisted: date | None, tables: Mapping[str, bytes]
) -> str:
    """Hash one symbol's data. `tables` holds its rows as CSV, with every digit that a replay uses."""
    digest = hashlib.sha256(as_csv([(symbol, listed, delisted)]))
    for table in DATA_TABLES:
        digest.update(as_csv([(table,)]) + tables[table])
    return digest.hexdigest()


def snapshot_id(start: date, end: date, calendar: Iterable[Row], digests: Mapping[str, str]) -> str:
    return hashlib.sha256(as_csv([(start, end), *calendar, *sorted(digests.items())])).hexdigest()


def table_digest(rows: Iterable[Row]) -> str:
    """Hash an optional table. The result enters the id beside the symbols' digests, under its name."""
    digest = hashlib.sha256()
    for row in rows:
        digest.update(as_csv([row]))
    return digest.hexdigest()
