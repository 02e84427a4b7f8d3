"""What vendors revised between two snapshots, by symbol, date and field."""

from collections.abc import Iterator
from datetime import date
from itertools import chain
from typing import Any

from ...policies.planning import LOOKBACK
from .database import connect, literal
from .diff_tables import Revision, dataset_revisions, factor_revisions, held, statement_revisions
from .layout import TABLES
from .snapshot import Snapshot

_BATCH = 100  # symbols joined at once, which bounds the memory
_COMPARED = {
    "bars": ("date", list(TABLES["bars"])[2:]),
    "navs": ("date", list(TABLES["navs"])[2:]),
    "events": ("date", list(TABLES["events"])[2:]),
    "gaps": ("date", ["reason"]),
    "instruments": ("NULL::DATE", ["listed", "delisted"]),
}
_GAP_DAYS = """(SELECT symbol, reason, unnest(generate_series(start, "end", INTERVAL 1 DAY))::DATE AS date
    FROM {} WHERE date_diff('day', start, "end") >= 0)"""


def diff(a: Snapshot, b: Snapshot, limit: int) -> dict[str, Any]:
    """Only the symbols and days that both cover are compared."""
    shared = sorted(set(a.symbols) & set(b.symbols))
    start, end = max(a.start, b.start), min(a.end, b.end)
    revisions: list[dict[str, Any]] = []
    counts: dict[str, int] = {}
    for symbol, day, table, field, old, new in chain(
        _daily_revisions(a, b, shared, start, end),
        factor_revisions(a, b, shared, start, end),
        statement_revisions(a, b, shared, end),
        dataset_revisions(a, b),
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
        "tables_only_in_a": sorted(held(a) - held(b)),
        "tables_only_in_b": sorted(held(b) - held(a)),
        "revision_count": sum(counts.values()),
        "revised_symbols": counts,
        "revisions": sorted(revisions, key=lambda one: (one["symbol"], one["date"] or "")),
    }


def _daily_revisions(
    a: Snapshot, b: Snapshot, shared: list[str], start: date, end: date
) -> Iterator[Revision]:
    with connect() as database:
        for at in range(0, len(shared), _BATCH):
            batch = shared[at : at + _BATCH]
            for table in _COMPARED:
                # Events before a snapshot's start are kept only from its first bar on.
                first = (
                    start - LOOKBACK
                    if table in ("bars", "navs") or (table, a.start) == ("events", b.start)
                    else start
                )
                files = {"a": literal(a.file(table)), "b": literal(b.file(table))}
                bounds = {"low": batch[0], "high": batch[-1], "symbols": batch, "first": first, "last": end}
                database.execute(_query(table), files | bounds)
                while rows := database.fetchmany(10_000):
                    for symbol, day, field, old, new in rows:
                        yield symbol, day, table, field, _value(table, field, old), _value(table, field, new)


def _value(table: str, field: str, text: str | None) -> object:
    kind = TABLES[table].get(field)
    if text is None or kind not in ("DOUBLE", "BIGINT"):
        return text
    return float(text) if kind == "DOUBLE" else int(text)


def _query(table: str) -> str:
    day, fields = _COMPARED[table]

    def side(name: str) -> str:
        source = f"read_parquet(${name}, hive_partitioning = false)"
        return f"""{name} AS (SELECT symbol, coalesce({day}::VARCHAR, '') AS day, {", ".join(fields)}
            FROM {_GAP_DAYS.format(source) if table == "gaps" else source}
            WHERE symbol BETWEEN $low AND $high AND list_contains($symbols, symbol)
            AND coalesce({day} BETWEEN $first AND $last, true))"""

    changes = " UNION ALL ".join(
        f"SELECT symbol, nullif(day, '') AS day, '{field}' AS field, a.{field}::VARCHAR, b.{field}::VARCHAR "
        f"FROM a FULL JOIN b USING (symbol, day) WHERE a.{field} IS DISTINCT FROM b.{field}"
        for field in fields
    )
    return f"WITH {side('a')}, {side('b')} FROM ({changes}) ORDER BY 1, 2, 3"
