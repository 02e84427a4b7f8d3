"""A mainland company's statement, from a vendor or a snapshot."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import anyio

from ....contracts.errors import RequestError
from ....contracts.notices import coded
from ....policies.statement_versions import quarter_ends
from ....providers.catalog import Catalog
from ..operation import Context
from .answer import answer_parts
from .request import AMOUNTS, RATIOS, FundamentalsRequest, usual_start
from .sources import FoundVersions, joined, read_tables, read_versions

if TYPE_CHECKING:
    from ...snapshots.snapshot import Snapshot

# Each table takes a request a quarter, and about thirty of those fit in the usual deadline.
_FEW_TABLES = 2
_FIVE_QUARTERS = timedelta(days=457)


async def mainland_parts(
    context: Context, request: FundamentalsRequest, symbol: str, day: date
) -> dict[str, Any]:
    """Return the fields of a `TableAnswer`, with the `start` that applied."""
    statement, snapshot = _statement(context.catalog, request), context.snapshot
    last = min(request.end or day, day)
    by_table = _ratio_tables(context.catalog, request.fields) if statement not in AMOUNTS else {}
    is_yearly = request.frequency == "yearly"
    is_costly = len(by_table) > _FEW_TABLES and not is_yearly
    first = request.start or (last - _FIVE_QUARTERS if is_costly else usual_start(last))
    if request.frequency == "quarterly" and statement not in ("balance", "balance_ratios"):
        raise RequestError("Mainland flows are year to date, not single quarters. Leave out `frequency`.")
    if request.end and not _periods(first, request.end, is_yearly):
        unit = "year" if is_yearly else "quarter"
        raise RequestError(f"No {unit} ends from {first} to {request.end}. Give a range that holds one.")
    is_elsewhere = bool(by_table.keys() - {statement})
    if snapshot:
        names = list(by_table) if is_elsewhere else [statement]
        found = await anyio.to_thread.run_sync(_frozen, context, snapshot, symbol, names, first, day)
        day = min(day, snapshot.end)
    elif is_elsewhere:
        found = await read_tables(
            context, symbol, by_table, _periods(first, last, is_yearly), context.budget()
        )
    else:
        periods = _periods(first, last, is_yearly)
        found = await read_versions(context, symbol, statement, periods, request.fields, context.budget())
    periods = _periods(first, min(last, day), is_yearly)
    parts = answer_parts(found, day, periods, request.fields)
    if parts["status"] == "unsupported" and statement in AMOUNTS:
        parts["next_step"] = f"{parts['next_step']} {_without_a_key(context, symbol)}".strip()
    if parts["status"] == "partial" and found.problem and found.table.quarterly_since and not snapshot:
        parts["next_step"] = "Ask again to read on: the quarters that were read are kept."
    parts["notices"] = [*coded("fallback", [found.fallback]), *parts["notices"]]
    return parts | {
        "name": statement,
        "as_of": day,
        "start": first,
        "cache": found.cache,
        "attempts": found.attempts,
    }


def _periods(first: date, last: date, is_yearly: bool) -> list[date]:
    return [one for one in quarter_ends(first, last) if one.month == 12 or not is_yearly]


def _statement(catalog: Catalog, request: FundamentalsRequest) -> str:
    """Return the statement that is meant. A ratio never comes under the name of a statement of amounts."""
    by_table = _ratio_tables(catalog, request.fields)
    if by_table and request.statement in AMOUNTS:
        table, (field, *_) = next(iter(by_table.items()))
        raise RequestError(
            f"{field} is a field of {table}, not of {request.statement}. Ask for that statement."
        )
    if not by_table:
        return request.statement or "income"
    return next(iter(by_table)) if len(by_table) == 1 else "indicators"


def _ratio_tables(catalog: Catalog, fields: Sequence[str]) -> dict[str, list[str]]:
    """Return the named fields by statement, for those that are in the tables which are read by quarter."""
    by_table = {
        name: [field for field in fields if field in table.usual_fields.split()]
        for name in ("indicators", *RATIOS)
        for table in catalog.statements(name).values()
        if table.quarterly_since
    }
    return {name: found for name, found in by_table.items() if found}


def _without_a_key(context: Context, symbol: str) -> str:
    """Return what can be had instead of a statement of amounts, if anything."""
    for name, table in context.catalog.statements("indicators").items():
        is_served = table.exchanges is None or symbol.rpartition(".")[2] in table.exchanges
        if table.is_fallback and is_served and any(one.enabled for one in context.providers.named([name])):
            return (
                "With the present settings, statement = indicators gives net profit, revenue, earnings per "
                f"share and margins, and these give ratios: {', '.join(RATIOS)}."
            )
    return ""


def _frozen(
    context: Context, snapshot: "Snapshot", symbol: str, statements: Sequence[str], first: date, day: date
) -> FoundVersions:
    from ...snapshots.snapshot import frozen_versions

    parts = []
    for statement in statements:
        source, versions = frozen_versions(snapshot, symbol, statement, day)
        tables = context.catalog.statements(statement)
        if source and source not in tables:
            raise RequestError(f"The snapshot's {statement} is from the provider {source}. Install it.")
        parts.append(FoundVersions(source, tables[source or next(iter(tables))], versions))
        if len(statements) > 1 and not parts[-1].table.quarterly_since:
            raise RequestError(
                f"The snapshot's {statement} is from {source}. Ask for its fields by themselves."
            )
    found = joined(parts)
    if found.table.quarterly_since and first < (begins := usual_start(snapshot.start)):
        found.problem = f"The snapshot holds no periods before {begins}."
    if day > snapshot.end:
        found.problem = f"The snapshot ends on {snapshot.end}, and knows of no later announcement."
    return found
