"""Exports a snapshot's tables as files for other programs."""

import os
import shutil
from pathlib import Path

import duckdb

from .database import connect, parquet
from .disk import appearing_whole, cause_of
from .layout import ALL_TABLES
from .snapshot import Snapshot, SnapshotError

_FOR_REPLAY = ("readings", "witnesses")


def export(snapshot: Snapshot, folder: Path, kind: str) -> list[Path]:
    """Write the tables to a new folder, which appears whole or not at all."""
    if os.path.lexists(folder):
        raise SnapshotError(f"{folder} exists, and an export never overwrites. Name a new folder.")
    if folder.resolve().is_relative_to(snapshot.folder.resolve()):
        raise SnapshotError("A snapshot is never changed. Name a folder outside it.")
    files = {table: snapshot.file(table) for table in snapshot.manifest.files if table not in _FOR_REPLAY}
    try:
        with appearing_whole(folder) as out:
            for table, file in files.items():
                if kind == "csv":
                    _write_csv(table, file, out / f"{table}.csv")
                else:
                    shutil.copyfile(file, out / file.name)
            if snapshot.made_up:
                (out / "MADE-UP.txt").write_bytes(b"These numbers are made up: they are from the sandbox.\n")
    except (OSError, duckdb.IOException) as error:
        raise SnapshotError(
            f"Cannot write {folder}: {cause_of(error)}. Nothing was exported. Free some space or name "
            "another folder."
        ) from None
    return sorted(folder.iterdir())


def _write_csv(table: str, file: Path, target: Path) -> None:
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads.
    columns = ", ".join(
        rf"""regexp_replace("{name}", '^(\s*[=+@-]|[\t\r])', '''\1') AS "{name}" """
        if kind == "VARCHAR" and name != "cell"  # JSON, where only a number starts with a sign
        else f'"{name}"'
        for name, kind in ALL_TABLES[table].items()
    )
    with connect() as database:
        database.execute(f"COPY (SELECT {columns} FROM {parquet(file)}) TO ? (FORMAT csv)", [str(target)])
    if table in ("instruments", "datasets"):  # Excel needs the mark to read Chinese names as UTF-8
        target.write_bytes(b"\xef\xbb\xbf" + target.read_bytes())
