"""Builds a snapshot beside its place, a symbol at a time, and publishes it with one rename."""

import gzip
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile

import duckdb
from filelock import FileLock, Timeout
from pydantic import BaseModel

from ...contracts.instrument import Market
from ...policies.assessment import Assessment
from ...policies.calendar import Calendar
from ...policies.planning import LOOKBACK
from . import layout
from .database import cause_of, connect, literal
from .layout import Borrowed, FrozenDataset, Manifest, Row, SnapshotError, StoredFile, as_csv
from .snapshot import Snapshot
from .symbol_rows import SymbolReport, freeze


class _Finished(BaseModel):
    """What the manifest needs to know of a symbol whose rows have been written."""

    report: SymbolReport
    digest: str
    calendar: Calendar
    borrowed: list[Borrowed]


def work_folder(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.building")


def unfinished_end(folder: Path) -> date | None:
    try:
        return date.fromisoformat(json.loads((work_folder(folder) / "terms").read_bytes())[2])
    except (OSError, ValueError, IndexError):
        return None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder.with_name(f".{folder.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise SnapshotError(f"Another process is working on {folder}. Wait for it to end.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # while it is held, so that nobody else's lock is removed
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def building(folder: Path, start: date, end: date, *, made_up: bool, inputs: str = "") -> Iterator["Writer"]:
    """Yield a writer, which takes up an unfinished build if that had the same dates and `inputs`."""
    _refuse_existing(folder)
    new_parents = [one for one in folder.parents if not os.path.lexists(one)]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            try:
                yield Writer(folder, start, end, made_up, inputs)
            finally:
                _keep_only_finished(work_folder(folder))
    except (OSError, duckdb.IOException) as error:
        raise SnapshotError(
            f"Cannot write {folder}: {cause_of(error)}. Nothing was published. Free some space or fix the "
            f"folder. {how_to_go_on(folder)}"
        ) from None
    finally:
        for parent in new_parents:
            with suppress(OSError):  # unless it holds something now
                parent.rmdir()


def how_to_go_on(folder: Path) -> str:
    if not os.path.lexists(work := work_folder(folder)):
        return "Run the same command to start again."
    return (
        f"Run the same command to go on from the symbols that are done. They are kept in {work}, which "
        f"`crossquote snapshot delete {folder}` removes."
    )


def _keep_only_finished(work: Path) -> None:
    """Remove all that a later run could not go on from."""
    with suppress(OSError):
        if not any(work.glob("symbol-*.zip")):
            shutil.rmtree(work)
        for unfinished in (work / "part", *work.glob("*.gz")):
            unfinished.unlink(missing_ok=True)


def _refuse_existing(folder: Path) -> None:
    if os.path.lexists(folder):
        raise SnapshotError(f"{folder} exists, and a snapshot never overwrites. Choose another name.")


class Writer:
    """A build in progress. Each finished symbol is a zip file, whose checksums show a cut-off write."""

    def __init__(self, folder: Path, start: date, end: date, made_up: bool, inputs: str) -> None:
        self._folder, self.start, self._end, self._made_up = folder, start, end, made_up
        self._work = work_folder(folder)
        self._out = self._work / "out"
        terms = json.dumps([layout.FORMAT_VERSION, str(start), str(end), made_up, inputs])
        file = self._work / "terms"
        if not file.exists() or file.read_bytes() != terms.encode():
            shutil.rmtree(self._work, ignore_errors=True)
            self._work.mkdir()
            file.write_bytes(terms.encode())
        shutil.rmtree(self._out, ignore_errors=True)
        self._optional: dict[str, Any] = {}  # each table's running hash
        self.statements: list[str] = []
        self.datasets: list[FrozenDataset] = []

    def append(self, table: str, rows: Iterable[Row]) -> None:
        """Add rows to an optional table, in order. An earlier run's rows are not kept."""
        text = as_csv(rows)
        with (self._work / f"{table}.gz").open("ab" if table in self._optional else "wb") as file:
            file.write(gzip.compress(text, 1) if text else b"")
        self._optional.setdefault(table, hashlib.sha256()).update(text)

    def finished(self, symbol: str) -> SymbolReport | None:
        try:
            with ZipFile(self._part(symbol)) as part:
                return None if part.testzip() else _Finished.model_validate_json(part.read("finished")).report
        except (OSError, BadZipFile, KeyError, ValueError, EOFError):
            return None

    def add(
        self, assessment: Assessment, ahead: Sequence[str] = (), borrowed: Sequence[Borrowed] = ()
    ) -> SymbolReport:
        report, tables = freeze(assessment, ahead)
        texts = {table: as_csv(rows) for table, rows in tables.items()}
        listed, delisted = tables["instruments"][0][5:7]
        digest = layout.symbol_digest(report.symbol, listed, delisted, texts)
        done = _Finished(report=report, digest=digest, calendar=assessment.calendar, borrowed=list(borrowed))
        unfinished = self._work / "part"
        with ZipFile(unfinished, "w") as part:
            part.writestr("finished", done.model_dump_json())
            for table, text in texts.items():
                part.writestr(table, gzip.compress(text, 1) if text else b"")
        unfinished.replace(self._part(report.symbol))
        return report

    def publish(self, symbols: Iterable[str], now: datetime) -> Snapshot:
        self._out.mkdir()
        try:
            manifest = self._assemble(sorted(set(symbols)), now)
            (self._out / layout.MANIFEST).write_bytes(manifest.encoded())
            for path in self._out.iterdir():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            _refuse_existing(self._folder)
            self._out.rename(self._folder)
        finally:
            shutil.rmtree(self._out, ignore_errors=True)
        with suppress(OSError):
            shutil.rmtree(self._work)
        return Snapshot(self._folder)

    def _assemble(self, symbols: list[str], now: datetime) -> Manifest:
        digests, incomplete, borrowed, calendars = {}, {}, {}, dict[Market, Calendar]()
        for done in map(_Finished.model_validate_json, self._pieces("finished", symbols)):
            symbol, calendar = done.report.symbol, done.calendar
            digests[symbol] = done.digest
            if done.borrowed:
                borrowed[symbol] = done.borrowed
            if not done.report.complete:
                incomplete[symbol] = done.report.status
            if calendar.last >= calendars.get(calendar.market, calendar).last:
                calendars[calendar.market] = calendar
        sessions = [
            (market, day)
            for market, calendar in sorted(calendars.items())
            for day in calendar.possible_sessions(self.start - LOOKBACK, self._end)
            if calendar.knows(day)
        ]
        files = {
            table: self._table(table, self._pieces(table, symbols))
            for table in layout.TABLES
            if table != "calendar"
        }
        files["calendar"] = self._table("calendar", [gzip.compress(as_csv(sessions))] if sessions else [])
        for table, digest in self._optional.items():
            with (self._work / f"{table}.gz").open("rb") as pieces:
                files[table], digests[table] = self._table(table, pieces), digest.hexdigest()
        return Manifest(
            id=layout.snapshot_id(self.start, self._end, sessions, digests),
            start=self.start,
            end=self._end,
            written_by=version("crossquote"),
            created_at=now.astimezone(UTC),
            made_up=self._made_up,
            symbols=symbols,
            incomplete=incomplete,
            files=files,
            calendars=calendars,
            statements=self.statements,
            datasets=self.datasets,
            borrowed=borrowed,
        )

    def _pieces(self, name: str, symbols: list[str]) -> Iterator[bytes]:
        for symbol in symbols:
            with ZipFile(self._part(symbol)) as part:
                yield part.read(name)

    def _table(self, table: str, pieces: Iterable[bytes]) -> StoredFile:
        """Write one Parquet file. The pieces come in order, so DuckDB streams them without a sort."""
        text, target = self._out / "rows.csv.gz", self._out / f"{table}.parquet"
        with text.open("wb") as file:
            file.write(gzip.compress(as_csv([list(layout.ALL_TABLES[table])])))
            file.writelines(pieces)
        group = 2048 if table == "readings" else 61440  # the least that is read to find one symbol
        with connect() as database:
            database.execute("SET threads = 1")
            [(rows,)] = database.execute(
                "COPY (FROM read_csv($text, columns = $columns, header = true, auto_detect = false, "
                "compression = 'gzip', hive_partitioning = false, "
                "delim = ',', quote = '\"', escape = '\"', new_line = '\\r\\n')) "
                f"TO $target (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {group})",
                {"text": literal(text), "columns": layout.ALL_TABLES[table], "target": str(target)},
            ).fetchall()
        text.unlink()
        return StoredFile(sha256=layout.file_sha256(target), bytes=target.stat().st_size, rows=rows)

    def _part(self, symbol: str) -> Path:
        return self._work / f"symbol-{quote(symbol, safe='')}.zip"
