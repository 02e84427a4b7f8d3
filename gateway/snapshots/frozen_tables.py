"""Reading back the statements and datasets that a snapshot holds."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any

from ...contracts.answer import Cell, Rows
from ...contracts.errors import quoted
from ...policies.statement_versions import Version
from .database import connect, literal
from .manifest import FrozenDataset, dataset_label
from .snapshot import Snapshot, SnapshotError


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
    query = 'SELECT "row", cell FROM read_parquet(?, hive_partitioning = false) WHERE dataset = ?'
    rows: dict[int, list[Cell]] = {}
    with connect() as database:
        for row, cell in database.execute(
            query, [literal(snapshot.file("datasets")), entry.label]
        ).fetchall():
            rows.setdefault(row, []).append(json.loads(cell))
    return Rows.whole(entry.columns, list(rows.values()))


def frozen_versions(snapshot: Snapshot, symbol: str, statement: str) -> tuple[str | None, list[Version]]:
    """Return the source, and every version."""
    if statement not in snapshot.manifest.statements or symbol not in snapshot.symbols:
        raise SnapshotError(
            f"The snapshot {quoted(snapshot.name)} does not hold the {statement} of {symbol}. "
            f"Create one with that symbol and --fundamentals {statement}."
        )
    found: dict[tuple[date, int], Version] = {}
    served = None
    for _, name, period, announced, number, source, field, value, text in snapshot.rows(
        "fundamentals", symbol
    ):
        if name == statement:
            version = found.setdefault((period, number), Version(period, announced, number, {}))
            version.row[field], served = text if value is None else value, source
    return served, list(found.values())
