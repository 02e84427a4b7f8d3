"""Lists what vendors revised between two snapshots, by symbol, date and field."""

import json
from collections.abc import Iterator
from datetime import date
from itertools import chain, groupby, zip_longest
from math import isclose
from operator import itemgetter
from typing import Any

from ...contracts.answer import Cell
from ...contracts.instrument import basis_of_symbol
from ...policies.calendar import DAY
from ...policies.planning import LOOKBACK
from ...policies.table_rows import falls_in
from ...policies.table_rows import period as period_of
from ...providers.catalog import Catalog
from ...providers.registry import installed_providers
from .database import connect, streamed
from .layout import TABLES, VALUE_TABLES, FrozenDataset
from .parts import Part
from .snapshot import Snapshot, frozen_dataset

Revision = tuple[str, str | None, str, str, object, object]  # symbol, day, table, field, and both values

_BATCH = 100  # symbols joined at once, which bounds the memory
_COMPARED = {
    "bars": ("date", list(TABLES["bars"])[2:]),
    "navs": ("date", list(TABLES["navs"])[2:]),
    "daily": ("date", ["st", "turnover", "pe_ttm", "pb"]),  # the others follow from what is compared
    "events": ("date", list(TABLES["events"])[2:]),
    "gaps": ("date", ["reason"]),
    "members": ("date", ["member"]),
    "instruments": ("NULL::DATE", ["listed", "delisted"]),
}
_DAYS = """unnest(generate_series(start, least("end", $last), INTERVAL 1 DAY))::DATE AS date
    FROM {} WHERE start <= least("end", $last)"""
# Spans are compared day by day, and a delisting after the shared days is news.
_AS_COMPARED = {
    "gaps": f"(SELECT symbol, reason, {_DAYS})",
    "members": f"(SELECT symbol, true AS member, {_DAYS})",
    "instruments": "(SELECT symbol, listed, if(delisted <= $last, delisted, NULL) AS delisted FROM {})",
}


def diff(a: Snapshot, b: Snapshot, limit: int) -> dict[str, Any]:
    """Compare two snapshots on the symbols and days that both cover, listing up to `limit` revisions."""
    shared = sorted(set(a.symbols) & set(b.symbols))
    start, end = max(a.start, b.start), min(a.end, b.end)
    revisions: list[dict[str, Any]] = []
    counts: dict[str, int] = {}
    for symbol, day, table, field, old, new in chain(
        _daily_revisions(a, b, shared, start, end),
        _factor_revisions(a, b, shared, start, end),
        _statement_revisions(a, b, shared, end),
        _dataset_revisions(a, b),
    ):
        counts[symbol] = counts.get(symbol, 0) + 1
        if len(revisions) < limit:
            revisions.append(
                {"symbol": symbol, "date": day, "table": table, "field": field, "a": old, "b": new}
            )
    return {
        "a": {"name": a.name, "id": a.id, "start": str(a.start), "end": str(a.end)},
        "b": {"name": b.name, "id": b.id, "start": str(b.start), "end": str(b.end)},
        "same": a.id == b.id,
        "only_in_a": sorted(set(a.symbols) - set(shared)),
        "only_in_b": sorted(set(b.symbols) - set(shared)),
        "tables_only_in_a": sorted(_optional_tables(a) - _optional_tables(b)),
        "tables_only_in_b": sorted(_optional_tables(b) - _optional_tables(a)),
        "revision_count": sum(counts.values()),
        "revised_symbols": counts,
        "revisions": sorted(revisions, key=lambda one: (one["symbol"], one["date"] or "")),
    }


def _daily_revisions(
    a: Snapshot, b: Snapshot, shared: list[str], start: date, end: date
) -> Iterator[Revision]:
    tables = (table for table in _COMPARED if a.has(table) and b.has(table))
    queries = {table: query for table in tables if (query := _query(a, b, table))}
    with connect() as database:
        for at in range(0, len(shared), _BATCH):
            batch = shared[at : at + _BATCH]
            for table, query in queries.items():
                # Events before a snapshot's start are kept only from its first bar on.
                looks_back = table in ("bars", "navs") or (
                    table in ("daily", "events") and a.start == b.start
                )
                first = start - LOOKBACK if looks_back else start
                bounds = {"low": batch[0], "high": batch[-1], "symbols": batch, "first": first, "last": end}
                for symbol, day, field, old, new in streamed(database.execute(query, bounds)):
                    yield symbol, day, table, field, _value(table, field, old), _value(table, field, new)


def _value(table: str, field: str, text: str | None) -> object:
    if table == "members":
        return text is not None
    return text if text is None or TABLES[table][field] in ("VARCHAR", "DATE") else json.loads(text)


def _query(a: Snapshot, b: Snapshot, table: str) -> str | None:
    """Return the query for a table's differences. Parts with equal digests have none, and are not read."""
    ours, theirs = ({key: one.manifest.files[key].digest for key in one.keys(table)} for one in (a, b))
    equal = {key for key, digest in ours.items() if "/" in key and digest and digest == theirs.get(key)}
    unequal = [Part.named(key.partition("/")[2]).first for key in {*ours, *theirs} - equal if "/" in key]
    if equal and not unequal:
        return None
    since = min(unequal) if equal else date.min
    day, fields = _COMPARED[table]

    def side(name: str, snapshot: Snapshot) -> str:
        source = _AS_COMPARED.get(table, "{}").format(snapshot.table(table, since))
        return f"""{name} AS (SELECT symbol, coalesce({day}::VARCHAR, '') AS day, {", ".join(fields)}
            FROM {source}
            WHERE symbol BETWEEN $low AND $high AND list_contains($symbols, symbol)
            AND coalesce({day} BETWEEN greatest($first, DATE '{since}') AND $last, true))"""

    changes = " UNION ALL ".join(
        f"SELECT symbol, nullif(day, '') AS day, '{field}' AS field, a.{field}::VARCHAR, b.{field}::VARCHAR "
        f"FROM a FULL JOIN b USING (symbol, day) WHERE a.{field} IS DISTINCT FROM b.{field}"
        for field in fields
    )
    return f"WITH {side('a', a)}, {side('b', b)} FROM ({changes}) ORDER BY 1, 2, 3"


def _optional_tables(snapshot: Snapshot) -> set[str]:
    held = (table for table in ("daily", "members") if snapshot.has(table))
    return {*held, *snapshot.manifest.statements, *(one.label for one in snapshot.manifest.datasets)}


def _factor_revisions(
    a: Snapshot, b: Snapshot, symbols: list[str], start: date, end: date
) -> Iterator[Revision]:
    """Compare the factors. They start at 1 in each snapshot, so both are scaled to the first shared day."""
    tables = [_factors_up_to(one, end) for one in (a, b)]
    for symbol in symbols:
        if (sides := [table.get(symbol, []) for table in tables])[0] == sides[1]:
            continue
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


def _factors_up_to(snapshot: Snapshot, end: date) -> dict[str, list[tuple[Any, ...]]]:
    columns = 'symbol, start, least("end", $1), factor'
    rows = snapshot.select(f"SELECT {columns} FROM {snapshot.table('factors')} WHERE start <= $1", end)
    return {symbol: [row[1:] for row in own] for symbol, own in groupby(rows, itemgetter(0))}


def _days(snapshot: Snapshot, symbol: str) -> set[date]:
    return {day for (day,) in snapshot.rows(VALUE_TABLES[basis_of_symbol(symbol)], symbol, "date")}


def _factor(spans: list[tuple[Any, ...]], day: date) -> float | None:
    return next((factor for first, last, factor in spans if first <= day <= last), None)


def _statement_revisions(a: Snapshot, b: Snapshot, symbols: list[str], end: date) -> Iterator[Revision]:
    """Compare the statements. What was announced after the earlier end is news, and not a revision."""
    statements = set(a.manifest.statements) & set(b.manifest.statements)

    def figures(snapshot: Snapshot, symbol: str) -> dict[tuple[str, str], Cell]:
        rows = snapshot.rows(
            "fundamentals", symbol, "statement", "period", "announced", "field", "value", "text"
        )
        return {
            (str(period), f"{statement}.{field} announced {announced}"): text if value is None else value
            for statement, period, announced, field, value, text in rows
            if statement in statements and announced and announced <= end
        }

    for symbol in symbols if statements else ():
        old, new = figures(a, symbol), figures(b, symbol)
        for key in sorted(old.keys() | new.keys()):
            if old.get(key) != new.get(key):
                yield symbol, key[0], "fundamentals", key[1], old.get(key), new.get(key)


def _dataset_revisions(a: Snapshot, b: Snapshot) -> Iterator[Revision]:
    """Compare the datasets. Rows have no key, so those that only one side has are paired in order."""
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
    """Return a dataset's rows within the dates that `other` asked for too."""
    if dataset.arguments.get("date") != other.arguments.get("date"):
        return []
    rows = frozen_dataset(snapshot, dataset.name, dataset.given).records()
    first, last = other.arguments.get("start"), other.arguments.get("end")
    if rows and first and last and dataset.arguments != other.arguments:
        source = Catalog(installed_providers()).tables(dataset.name).get(dataset.source or "")
        dated_by = source.dated_by if source else dataset.columns[0]  # as in a table that the gateway builds
        rows = [row for row in rows if falls_in(period_of(dated_by, row), first, last)]
    return [tuple(row.items()) for row in rows]
