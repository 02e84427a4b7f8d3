"""Exports the stored tables as they are, one file each."""

import heapq
import shutil
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

import pyarrow
from pyarrow.parquet import ParquetFile

from ..layout import ALL_TABLES
from ..parts import Block, as_arrow, blocks_of
from ..snapshot import Snapshot
from .files import CHUNK_ROWS, table_file
from .folder import export_folder

_FOR_REPLAY = ("readings", "witnesses")
_WITH_NAMES = ("instruments", "datasets")
_MERGED_ROWS = 16_384  # held of each part


def export(snapshot: Snapshot, folder: Path, kind: str) -> list[Path]:
    """Write the tables as "csv" or "parquet" to a new folder, which appears whole or not at all."""
    with export_folder(snapshot, folder) as out:
        for table, kinds in ALL_TABLES.items():
            if table in _FOR_REPLAY or not snapshot.has(table):
                continue
            files, target = snapshot.files(table), out / f"{table}.{kind}"
            if kind == "parquet" and len(files) == 1:
                shutil.copyfile(files[0], target)
                continue
            with table_file(target, kinds, has_names=table in _WITH_NAMES) as append:
                for chunk in _merged(table, files) if len(files) > 1 else _chunks(files[0], CHUNK_ROWS):
                    append(chunk)
    return sorted(folder.iterdir(), key=str)


def _merged(table: str, files: Sequence[Path]) -> Iterator[pyarrow.Table]:
    """Merge a dated table's parts into the order of symbol and day. A sort would need them all in memory."""

    def blocks_in(path: Path) -> Iterator[Block]:
        for chunk in _chunks(path, _MERGED_ROWS):
            yield from blocks_of(table, chunk)

    held, rows = [], 0
    for block in heapq.merge(*map(blocks_in, files), key=attrgetter("key")):
        held.append(block)
        if (rows := rows + len(block.rows)) >= CHUNK_ROWS:
            yield as_arrow(table, held)
            held, rows = [], 0
    if held:
        yield as_arrow(table, held)


def _chunks(path: Path, rows: int) -> Iterator[pyarrow.Table]:
    with ParquetFile(path, pre_buffer=False) as file:
        for batch in file.iter_batches(rows, use_threads=False):
            yield pyarrow.Table.from_batches([batch])
