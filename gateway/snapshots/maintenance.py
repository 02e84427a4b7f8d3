"""Lists, verifies and deletes snapshots."""

import os
import shutil
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from . import layout
from .database import connect, streamed
from .snapshot import Snapshot, SnapshotError
from .writer import locked, work_folder


def summary(snapshot: Snapshot) -> dict[str, Any]:
    manifest = snapshot.manifest
    return {
        "name": snapshot.name,
        "path": str(snapshot.folder),
        **manifest.model_dump(
            mode="json", include={"id", "start", "end", "created_at", "made_up", "incomplete"}
        ),
        "statements": manifest.statements,
        "datasets": [one.label for one in manifest.datasets],
        "symbol_count": len(snapshot.symbols),
        "bytes": sum(file.bytes for file in manifest.files.values()),
    }


def listed(folder: Path) -> list[dict[str, Any]]:
    found = []
    for manifest in sorted(folder.glob(f"[!.]*/{layout.MANIFEST}")):
        try:
            found.append(summary(Snapshot(manifest.parent)))
        except SnapshotError as error:
            found.append({"name": manifest.parent.name, "path": str(manifest.parent), "error": str(error)})
    return found


def problems(snapshot: Snapshot) -> list[str]:
    """Check every file against the manifest, then the data against the id."""
    found = []
    for table in snapshot.manifest.files:
        try:
            snapshot.file(table)
        except SnapshotError as error:
            found.append(str(error))
    if not found and (actual := _id_of_data(snapshot)) != snapshot.id:
        found.append(f"The data has the id {actual}, not the manifest's. Restore a copy, or create it again.")
    return found


def _id_of_data(snapshot: Snapshot) -> str:
    def stream(table: str, columns: str = "*") -> Iterator[layout.Row]:
        with connect() as database:
            yield from streamed(database.execute(f"SELECT {columns} FROM {snapshot.table(table)}"))

    groups = {table: groupby(stream(table), itemgetter(0)) for table in layout.DATA_TABLES}
    heads = {table: next(group, None) for table, group in groups.items()}
    digests = {}
    for symbol, listed_on, delisted_on in stream("instruments", "symbol, listed, delisted"):
        texts = dict.fromkeys(layout.DATA_TABLES, b"")
        for table, head in heads.items():
            if head and head[0] == symbol:
                texts[table], heads[table] = layout.as_csv(head[1]), next(groups[table], None)
        digests[symbol] = layout.symbol_digest(symbol, listed_on, delisted_on, texts)
    digests |= {f"stray {table}": head[0] for table, head in heads.items() if head}
    digests |= {
        table: layout.table_digest(stream(table)) for table in layout.OPTIONAL_TABLES if snapshot.has(table)
    }
    return layout.snapshot_id(snapshot.start, snapshot.end, stream("calendar"), digests)


def delete(folder: Path) -> None:
    """Remove a snapshot, even a damaged or unfinished one, but never a file that is not its own."""
    work = work_folder(folder)
    try:
        if os.path.lexists(folder):
            _require_snapshot(folder)
        elif not work.is_dir():
            raise SnapshotError(f"There is no snapshot in {folder}. See `crossquote snapshot list`.")
        with locked(folder):
            if work.is_dir():
                shutil.rmtree(work)
            if folder.exists():
                # It is renamed first, so that a crash leaves no half of it under its name.
                shutil.rmtree(folder.rename(work))
    except OSError as error:
        raise SnapshotError(f"Cannot delete {folder}: {error.strerror}. Check its permissions.") from None


def _require_snapshot(folder: Path) -> None:
    manifest = folder / layout.MANIFEST
    if folder.is_symlink():
        raise SnapshotError(f"{folder} is a link. Remove it yourself, or name the folder that it leads to.")
    if not manifest.is_file() or f'"kind": "{layout.KIND}"'.encode() not in manifest.read_bytes()[:200]:
        raise SnapshotError(f"{folder} is not a snapshot, so nothing was deleted. Check the name.")
    own = {layout.MANIFEST, ".DS_Store", *(f"{table}.parquet" for table in layout.ALL_TABLES)}
    if others := sorted(path.name for path in folder.iterdir() if path.name not in own or path.is_dir()):
        raise SnapshotError(f"{folder} also holds {others[0]}, so nothing was deleted. Move that out first.")
