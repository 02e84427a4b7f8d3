"""Lists, verifies and deletes snapshots."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import layout
from .ids import id_of_data
from .snapshot import Snapshot, SnapshotError
from .writer import locked, work_folder

_FINDER_FILE = ".DS_Store"
_PART = re.compile(rf"\d{{4}}(-\d\d)?\.parquet|{re.escape(_FINDER_FILE)}")


def summary(snapshot: Snapshot) -> dict[str, Any]:
    manifest = snapshot.manifest
    return {
        "name": snapshot.name,
        "path": str(snapshot.folder),
        **manifest.model_dump(
            mode="json", include={"id", "start", "end", "created_at", "made_up", "incomplete"}
        ),
        "universe": manifest.universe and manifest.universe.name,
        "statements": manifest.statements,
        "datasets": [one.label for one in manifest.datasets],
        "symbol_count": len(snapshot.symbols),
        "bytes": sum(file.bytes for file in manifest.files.values()),
    }


def listed(folder: Path) -> list[dict[str, Any]]:
    found = []
    for manifest in sorted(folder.glob(f"[!.]*/{layout.MANIFEST}"), key=lambda file: file.parts):
        try:
            found.append(summary(Snapshot(manifest.parent)))
        except SnapshotError as error:
            found.append({"name": manifest.parent.name, "path": str(manifest.parent), "error": str(error)})
    return found


def problems(snapshot: Snapshot) -> list[str]:
    """Check every file against the manifest, then the data against the id."""
    found = []
    for key in snapshot.manifest.files:
        try:
            snapshot.checked(key)
        except SnapshotError as error:
            found.append(str(error))
    if not found and (actual := id_of_data(snapshot)) != snapshot.id:
        found.append(f"The data has the id {actual}, not the manifest's. Restore a copy, or create it again.")
    return found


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
    if others := sorted(str(path.relative_to(folder)) for path in _strangers(folder)):
        raise SnapshotError(f"{folder} also holds {others[0]}, so nothing was deleted. Move that out first.")


def _strangers(folder: Path) -> Iterator[Path]:
    """Yield what no snapshot has. The manifest is not asked, since it may be what is damaged."""
    own = {layout.MANIFEST, _FINDER_FILE, *map(layout.file_name, layout.ALL_TABLES)}
    for path in folder.iterdir():
        if path.name in map(layout.file_name, layout.DATED_TABLES) and path.is_dir():
            yield from (one for one in path.iterdir() if not _PART.fullmatch(one.name) or one.is_dir())
        elif path.name not in own or path.is_dir():
            yield path
