"""Opens a published snapshot, and reads back its series, statements and datasets."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ...contracts.answer import Cell, Rows
from ...contracts.arrays import np
from ...contracts.errors import quoted
from ...contracts.instrument import Instrument, Market, basis_of_symbol
from ...contracts.reading import Candidate, Reading
from ...contracts.series import Bars
from ...policies.calendar import Calendar
from ...policies.statement_versions import Version
from ..packaged_calendars import packaged_calendar
from ..storage.store import codec
from .database import connect, ordinal, parquet, text_in_sql
from .layout import (
    ALL_TABLES,
    FORMAT_VERSION,
    MANIFEST,
    VALUE_TABLES,
    FrozenDataset,
    bar_columns,
    damaged,
    dataset_label,
    file_name,
    file_sha256,
    read_manifest,
)
from .layout import SnapshotError as SnapshotError
from .parts import Block, Part, blocks_of, key_columns
from .threads import in_parallel

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_NAME = re.compile(r"\w([\w.-]{0,62}\w)?")
_REPLAYED_TABLES = ("instruments", "readings", "factors", "events")
_PRELOADED = 64  # symbols; ten years of them take about 25 MB

_BarsByKey = dict[tuple[str, ...], Bars]  # by symbol, and in `witnesses` also by source


def is_path(name: str | os.PathLike[str]) -> bool:
    return not isinstance(name, str) or "/" in name or os.sep in name


def locate(name: str | os.PathLike[str], snapshots_dir: Path) -> Path:
    """Return a snapshot's folder. A name with a path separator is taken as the folder itself."""
    if is_path(name):
        return Path(os.path.abspath(os.path.expanduser(name)))  # noqa: PTH100, PTH111 (folds "..")
    if not _NAME.fullmatch(str(name)):
        raise SnapshotError(
            f"{quoted(name)} cannot name a snapshot. Use up to 64 letters, digits and underscores, with "
            "dots or hyphens between them, or give a folder, as in ./prices."
        )
    return snapshots_dir / name


class Snapshot:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.manifest = manifest = read_manifest(folder)
        self.id, self.start, self.end = manifest.id, manifest.start, manifest.end
        self.made_up, self.symbols = manifest.made_up, tuple(manifest.symbols)
        self._checked: dict[str, tuple[int, ...]] = {}
        self._keys: dict[str, list[str]] = {}
        self._held_rows: dict[tuple[str, str], list[tuple[Any, ...]]] = {}
        self._held_bars: dict[str, _BarsByKey] = {}
        for key in sorted(manifest.files):
            self._keys.setdefault(key.partition("/")[0], []).append(key)

    @classmethod
    def open(cls, name_or_path: str | os.PathLike[str], snapshots_dir: Path) -> Self:
        folder = locate(name_or_path, snapshots_dir)
        if not os.path.lexists(folder / MANIFEST):
            raise SnapshotError(
                f"There is no snapshot in {folder}: it has no {MANIFEST}. See `crossquote snapshot list`, "
                "or give a folder with a path separator, as in ./prices."
            )
        return cls(folder)

    @property
    def is_current(self) -> bool:
        """Whether this release wrote it. Another may have let through what this one repairs or refuses."""
        manifest = self.manifest
        return (manifest.format, manifest.written_by) == (FORMAT_VERSION, version("crossquote"))

    def has(self, table: str) -> bool:
        return table in self._keys

    def files(self, table: str, start: date = date.min, end: date = date.max) -> list[Path]:
        """Return a table's checked files that can hold these days. There is always one, for its columns."""
        keys = self.keys(table, start, end) or self._keys[table][-1:]
        in_parallel(self.checked, [key for key in keys if key not in self._checked])
        return list(map(self.checked, keys))

    def keys(self, table: str, start: date = date.min, end: date = date.max) -> list[str]:
        """Return the manifest's names for the files of a table that can hold these days, oldest first."""
        if not self.has(table):
            raise SnapshotError(f"The snapshot {quoted(self.name)} has no table {quoted(table)}.")

        def overlaps(name: str) -> bool:
            return not name or ((part := Part.named(name)).first <= end and start <= part.last)

        return [key for key in self._keys[table] if overlaps(key.partition("/")[2])]

    def checked(self, key: str) -> Path:
        """Return a file's path. The file is checked before its first use, and again once it changes."""
        path = self.folder / (name := file_name(key))
        try:
            status = path.stat()
            stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if self._checked.get(key) != stamp and file_sha256(path) != self.manifest.files[key].sha256:
                raise damaged(self.folder, f"{name} does not match its checksum")
        except OSError as error:
            raise damaged(self.folder, f"{name} cannot be read ({error.strerror})") from None
        self._checked[key] = stamp
        return path

    def calendar(self, market: Market) -> Calendar:
        """Return the market's calendar as it was known when the snapshot was made."""
        return self.manifest.calendars.get(market) or packaged_calendar(market)

    def table(self, table: str, start: date = date.min, end: date = date.max) -> str:
        """Return the SQL that reads a table's checked files. It can give rows outside these days too."""
        return parquet(*self.files(table, start, end))

    def rows(self, table: str, key: str, *columns: str) -> list[tuple[Any, ...]]:
        """Return the rows of one symbol or dataset, which each table names in its first column."""
        if (found := self._held_rows.get((table, key))) is None:
            found = self.select(self._rows_of(table, [key]))
        places = [list(ALL_TABLES[table]).index(name) for name in columns]
        return [tuple(row[at] for at in places) for row in found] if columns else found

    def _rows_of(self, table: str, keys: Iterable[str]) -> str:
        first = next(iter(ALL_TABLES[table]))
        return f"FROM {self.table(table)} WHERE {first} IN ({', '.join(map(text_in_sql, keys))})"

    def preloaded(self, symbols: Iterable[str]) -> Iterator[tuple[Self, list[str]]]:
        """Yield the symbols in sorted batches, each with a copy of the snapshot that has their rows in hand.

        A replay spends most of its time on finding one symbol's rows, and a batch's are found together.
        """
        ordered = sorted(symbols)
        for first in range(0, len(ordered), _PRELOADED):
            some = ordered[first : first + _PRELOADED]
            yield self.holding(some), some

    def holding(self, symbols: Sequence[str]) -> Self:
        """Return a copy of the snapshot that has these symbols' rows in hand."""
        rows: dict[tuple[str, str], list[tuple[Any, ...]]] = {}
        for table in _REPLAYED_TABLES:
            rows |= {(table, symbol): [] for symbol in symbols}
            for row in self.select(f"{self._rows_of(table, symbols)} ORDER BY ALL"):
                rows[table, row[0]].append(row)
        held = copy(self)
        vars(held).update(_held_rows=rows, _held_bars=dict.fromkeys(symbols, self._bars(symbols)))
        return held

    def factor_span(self, symbol: str) -> tuple[date, date] | tuple[None, None]:
        """Return the first and the last day that a symbol has a factor for."""
        spans = self.rows("factors", symbol, "start", "end")
        return (min(spans)[0], max(spans)[1]) if spans else (None, None)

    def instrument(self, symbol: str) -> Instrument | None:
        fields = list(Instrument.model_fields)
        found = self.rows("instruments", symbol, *fields)
        return Instrument(**dict(zip(fields, found[0], strict=True))) if found else None

    def listed_after(self, day: date) -> set[str]:
        """Return the symbols that are known to have been listed only after this day."""
        found = self.select(f"SELECT symbol FROM {self.table('instruments')} WHERE listed > ?", day)
        return {symbol for (symbol,) in found}

    def symbols_on(self, as_of: date | None) -> list[str]:
        """Return the symbols without those that would show who is listed, or joins, after this day."""
        if as_of is None:
            return list(self.symbols)
        later = self.listed_after(as_of)
        return [symbol for symbol in self.symbols if symbol not in later and self.holds(symbol, as_of)]

    def holds(self, symbol: str, as_of: date | None = None) -> bool:
        """Tell whether a symbol can be read. Under `as_of`, finding a later member would give it away."""
        since = self._held_since.get(symbol)
        return since is not None and since <= (as_of or date.max)

    def why_absent(self, symbol: str, as_of: date | None) -> str:
        """Say why a symbol cannot be read, in the same words whether or not it joins the universe later."""
        if as_of and self.manifest.universe:
            return (
                f"The snapshot does not hold {symbol} as of {as_of}, which hides any stock that joins the "
                "universe only later. To have it on every day, name it in `snapshot update --add`."
            )
        return f"The snapshot does not hold {symbol}. Create one that does, or read without it."

    @cached_property
    def _held_since(self) -> dict[str, date]:
        since = dict.fromkeys(self.symbols, date.min)
        if universe := self.manifest.universe:
            joined = dict(self.select(f"SELECT symbol, min(start) FROM {self.table('members')} GROUP BY ALL"))
            since |= {symbol: joined[symbol] for symbol in (joined.keys() & since) - set(universe.named)}
        return since

    def blocks(self, table: str, symbol: str) -> list[Block]:
        """Return a symbol's rows of a dated table."""
        with self._database.cursor() as cursor:
            held = cursor.sql(
                f"FROM {self.table(table)} WHERE symbol = {text_in_sql(symbol)} "
                f"ORDER BY {', '.join(key_columns(table))}, date"
            ).to_arrow_table()
        return blocks_of(table, held)

    def reading(self, symbol: str, *, reranked: bool = True) -> Reading | None:
        """Return a symbol's reading, or None if it is absent. An unreadable one has no candidates."""
        found = self.rows("readings", symbol, "source", "reading")
        if not found:
            return None
        primary, reading = found[0][0], codec(Reading).validate_json(found[0][1])
        held = self._held_bars[symbol] if symbol in self._held_bars else self._bars([symbol])

        def with_bars(one: Candidate) -> Candidate:
            bars = held.get((symbol, one.source.name), Bars.of(()))
            if one.source.name == primary:  # its bars among the witnesses' are those that were outvoted
                both = Bars.joined(held.get((symbol,), Bars.of(())), bars)
                order = both.days.argsort()
                bars = Bars(both.days[order], both.values.take(order, axis=1))
            return Candidate(one.source, replace(one.series, bars=bars))

        whole = replace(reading, candidates=tuple(map(with_bars, reading.candidates)))
        return led_by(primary, whole) if reranked else whole

    def _bars(self, symbols: Sequence[str]) -> _BarsByKey:
        """Return these symbols' served values, and what each witness gave."""
        found: _BarsByKey = {}
        for table in {"witnesses", *(VALUE_TABLES[basis_of_symbol(symbol)] for symbol in symbols)}:
            numbers = [
                f"coalesce({ordinal(name) if name == 'announced' else name}::DOUBLE, 'NaN') AS {field}"
                for name, field in bar_columns(table).items()
            ]
            key = ", ".join(key_columns(table))
            with self._database.cursor() as cursor:
                columns = cursor.execute(
                    f"SELECT {key}, {ordinal('date')} AS day, {', '.join(numbers)} "
                    f"{self._rows_of(table, symbols)} ORDER BY {key}, day"
                ).fetchnumpy()
            arrays = {name: np.asarray(column) for name, column in columns.items()}
            keys = [arrays.pop(name) for name in key_columns(table)]
            if bars := Bars.of_columns(arrays.pop("day"), **arrays):
                changes = np.flatnonzero(np.any([one[1:] != one[:-1] for one in keys], axis=0)) + 1
                for start, stop in pairwise([0, *changes.tolist(), len(bars)]):
                    found[tuple(one[start] for one in keys)] = bars[start:stop]
        return found

    def select(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._database.cursor() as cursor:
            return cursor.execute(query, parameters).fetchall()

    @cached_property
    def _database(self) -> "DuckDBPyConnection":
        connection = connect()
        connection.execute("SET parquet_metadata_cache = true")
        return connection


def led_by(name: str | None, reading: Reading) -> Reading:
    """Rank first the source that served. It leads in every sub-range, since the id stands for its values."""
    candidates = (
        Candidate(replace(one.source, priority=-(2**31)), one.series) if one.source.name == name else one
        for one in reading.candidates
    )
    return replace(reading, candidates=tuple(candidates))


def as_texts(arguments: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in arguments.items() if value is not None}


def dataset_entry(snapshot: Snapshot, name: str, arguments: Mapping[str, Any]) -> FrozenDataset:
    """The arguments must be those it was frozen with, as typed or as the catalog read them."""
    asked, held = as_texts(arguments), snapshot.manifest.datasets
    for one in held:
        without_defaults = {key: one.arguments.get(key, typed) for key, typed in one.given.items()}
        if one.name == name and asked in (one.given, without_defaults, one.arguments):
            return one
    raise SnapshotError(
        f"The snapshot {quoted(snapshot.name)} does not hold {quoted(dataset_label(name, asked))}. It holds "
        f"{'; '.join(one.label for one in held) or 'no dataset'}. Create one with --dataset 'NAME key=value'."
    )


def frozen_dataset(snapshot: Snapshot, name: str, arguments: Mapping[str, Any]) -> Rows:
    entry = dataset_entry(snapshot, name, arguments)
    rows: dict[int, list[Cell]] = {}
    for row, cell in snapshot.rows("datasets", entry.label, "row", "cell"):
        rows.setdefault(row, []).append(json.loads(cell))
    return Rows.whole(entry.columns, list(rows.values()))


def frozen_versions(
    snapshot: Snapshot, symbol: str, statement: str, as_of: date | None = None
) -> tuple[str | None, list[Version]]:
    """Return the source, and every version."""
    if statement not in snapshot.manifest.statements or not snapshot.holds(symbol, as_of):
        raise SnapshotError(
            f"The snapshot {quoted(snapshot.name)} does not hold the {statement} of {symbol}. "
            f"Create one with that symbol and --fundamentals {statement}."
        )
    found: dict[tuple[date, int], Version] = {}
    served = None
    rows = snapshot.rows("fundamentals", symbol)
    for _, name, period, announced, number, source, field, value, text in rows:
        if name == statement:
            one = found.setdefault((period, number), Version(period, announced, number, {}))
            one.row[field], served = text if value is None else value, source
    return served, list(found.values())
