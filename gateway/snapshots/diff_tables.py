"""Revisions in the tables that have no row a day: factors, statements and datasets."""

from collections.abc import Iterator
from datetime import date
from itertools import zip_longest
from math import isclose
from typing import Any

from ...contracts.answer import Cell
from ...policies.calendar import DAY
from ..datasets.catalog import dataset_named
from ..datasets.records import falls_in
from ..datasets.records import period as period_of
from .frozen_tables import frozen_dataset
from .manifest import FrozenDataset
from .snapshot import Snapshot

Revision = tuple[str, str | None, str, str, object, object]  # symbol, day, table, field, and both values


def held(snapshot: Snapshot) -> set[str]:
    return {*snapshot.manifest.statements, *(one.label for one in snapshot.manifest.datasets)}


def factor_revisions(
    a: Snapshot, b: Snapshot, symbols: list[str], start: date, end: date
) -> Iterator[Revision]:
    """Each snapshot starts its factors at 1, so both are scaled to the first day that both vouch for."""
    for symbol in symbols:
        sides = [one.rows("factors", symbol, 'start, "end", factor') for one in (a, b)]
        edges = {day for spans in sides for first, last, _ in spans for day in (first, last + DAY)}
        # Factors are cut to the bars, so a day without a bar in both says nothing of them.
        traded = _days(a, symbol) & _days(b, symbol)
        shared = sorted(day for day in traded if start <= day <= end)
        days = sorted({next((day for day in shared if day >= edge), date.max) for edge in edges} - {date.max})
        pairs = [[_factor(spans, day) for spans in sides] for day in days]
        old_base, new_base = next(((old, new) for old, new in pairs if old and new), (1.0, 1.0))
        for day, (old, new) in zip(days, pairs, strict=True):
            old, new = old and old / old_base, new and new / new_base
            if not (isclose(old, new, rel_tol=1e-9) if old and new else old == new):
                yield symbol, str(day), "factors", "factor", old, new


def _days(snapshot: Snapshot, symbol: str) -> set[date]:
    return {day for (day,) in snapshot.rows("navs" if symbol.endswith(".OF") else "bars", symbol, "date")}


def _factor(spans: list[tuple[Any, ...]], day: date) -> float | None:
    return next((factor for first, last, factor in spans if first <= day <= last), None)


def statement_revisions(a: Snapshot, b: Snapshot, symbols: list[str], end: date) -> Iterator[Revision]:
    """What was announced after the earlier end is news, not a revision."""
    if not (statements := set(a.manifest.statements) & set(b.manifest.statements)):
        return
    columns = "statement, period, announced, field, value, text"
    for symbol in symbols:
        old, new = (
            {
                (str(period), f"{statement}.{field} announced {announced}"): text if value is None else value
                for statement, period, announced, field, value, text in one.rows(
                    "fundamentals", symbol, columns
                )
                if statement in statements and announced and announced <= end
            }
            for one in (a, b)
        )
        for key in sorted(old.keys() | new.keys()):
            if old.get(key) != new.get(key):
                yield symbol, key[0], "fundamentals", key[1], old.get(key), new.get(key)


def dataset_revisions(a: Snapshot, b: Snapshot) -> Iterator[Revision]:
    """Rows have no key, so those that both hold are set aside and the rest are paired in order."""
    theirs = {one.label: one for one in b.manifest.datasets}
    for dataset in a.manifest.datasets:
        if (other := theirs.get(dataset.label)) is None:
            continue
        old, new = _rows_also_asked(a, dataset, other), _rows_also_asked(b, other, dataset)
        both = set(old) & set(new)
        left = ([dict(row) for row in rows if row not in both] for rows in (old, new))
        for before, after in zip_longest(*left):
            yield dataset.label, None, "datasets", "row", before, after


def _rows_also_asked(
    snapshot: Snapshot, dataset: FrozenDataset, other: FrozenDataset
) -> list[tuple[tuple[str, Cell], ...]]:
    """A row outside the dates that `other` asked for is no revision."""
    rows = frozen_dataset(snapshot, dataset.name, dataset.given)
    cells = [tuple(zip(rows.columns, row, strict=True)) for row in rows.data]
    source = next(
        (one for one in dataset_named(dataset.name).sources if one.provider == dataset.source), None
    )
    if source is None or dataset.arguments == other.arguments:
        return cells
    first, last = (other.arguments.get(name) or other.arguments.get("date") for name in ("start", "end"))
    if not first or not last:
        return cells
    return [row for row in cells if falls_in(period_of(source, dict(row)), first, last)]
