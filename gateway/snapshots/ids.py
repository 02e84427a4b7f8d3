"""A snapshot's id, which is a hash of its data alone: no machine, vendor or file format changes it."""

import csv
import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import groupby, islice
from operator import itemgetter

from . import parts
from .database import connect, streamed
from .layout import DATED_TABLES, OPTIONAL_TABLES, FrozenUniverse, Row
from .snapshot import Snapshot

# These hold what each vendor said, which decides verdicts but no value.
OUTSIDE_ID = ("witnesses", "readings")
_ROWS_AT_ONCE = 10_000
_PER_SYMBOL = ("bars", "navs", "factors", "events", "gaps")  # what a symbol's hash covers in format 1


def as_csv(rows: Iterable[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="replace")


def identifying(table: str, rows: Iterable[Row]) -> Iterable[Row]:
    """Return what the id covers of these rows. Of an instrument, that is its symbol and its two dates."""
    return map(itemgetter(0, 5, 6), rows) if table == "instruments" else rows


def snapshot_id(
    start: date, end: date, universe: FrozenUniverse | None, digests: Mapping[str, str | None]
) -> str:
    """Hash the digests of the tables and parts, which are given under their keys in the manifest."""
    held = [(universe.name, *universe.named)] if universe else []
    covered = sorted((key, digest) for key, digest in digests.items() if digest)
    return hashlib.sha256(as_csv([(start, end), *held, *covered])).hexdigest()


def id_of_data(snapshot: Snapshot) -> str:
    """Compute the id again from the files."""
    if snapshot.manifest.format == 1:
        return _format_1_id(snapshot)
    digests = {}
    for key in snapshot.manifest.files:
        if (table := key.partition("/")[0]) in OUTSIDE_ID:
            continue
        if table in DATED_TABLES:
            if blocks := parts.read_part(table, snapshot.checked(key)):
                digests[key] = parts.digest(blocks)
        else:
            digests[key] = _digest(identifying(table, _stream(snapshot, table)))
    return snapshot_id(snapshot.start, snapshot.end, snapshot.manifest.universe, digests)


def _format_1_id(snapshot: Snapshot) -> str:
    """Format 1 hashes each symbol's rows as CSV, and then those hashes with the dates and the calendar."""
    groups = {table: groupby(_stream(snapshot, table), itemgetter(0)) for table in _PER_SYMBOL}
    heads = {table: next(group, None) for table, group in groups.items()}
    digests = {}
    for listing in _stream(snapshot, "instruments", "symbol, listed, delisted"):
        digest = hashlib.sha256(as_csv([listing]))
        for table, head in heads.items():
            digest.update(as_csv([(table,)]))
            if head and head[0] == listing[0]:
                digest.update(as_csv(head[1]))
                heads[table] = next(groups[table], None)
        digests[listing[0]] = digest.hexdigest()
    digests |= {f"stray {table}": head[0] for table, head in heads.items() if head}
    digests |= {table: _digest(_stream(snapshot, table)) for table in OPTIONAL_TABLES if snapshot.has(table)}
    rows = [(snapshot.start, snapshot.end), *_stream(snapshot, "calendar"), *sorted(digests.items())]
    return hashlib.sha256(as_csv(rows)).hexdigest()


def _stream(snapshot: Snapshot, table: str, columns: str = "*") -> Iterator[Row]:
    with connect() as database:
        yield from streamed(database.execute(f"SELECT {columns} FROM {snapshot.table(table)}"))


def _digest(rows: Iterable[Row]) -> str:
    digest, rest = hashlib.sha256(), iter(rows)
    while some := list(islice(rest, _ROWS_AT_ONCE)):
        digest.update(as_csv(some))
    return digest.hexdigest()
