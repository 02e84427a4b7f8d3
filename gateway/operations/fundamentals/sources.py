"""Every version of a company's statement, from the first vendor that has one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from ....contracts.answer import Attempt, CacheInfo
from ....contracts.datasets import Statement
from ....contracts.errors import RequestError
from ....contracts.outcomes import Outcome, invalid
from ....policies import messages
from ....policies.statement_versions import LACKS_A_TABLE, Version, due_day, period_of, public_on, versions_of
from ....policies.table_rows import Record, filled_params, is_same_code
from ...routing.read import Budget
from ...routing.tables import JoinedTable, TableQuery, TableRead, by_provider
from ..operation import Context


@dataclass
class FoundVersions:
    """The versions of a statement that one source gave, and what fell short in reading them."""

    source: str | None
    table: Statement
    versions: list[Version] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    cache: CacheInfo = field(default_factory=CacheInfo)
    problem: str | None = None  # with versions, they are stale or some periods are lacking
    unsupported: bool = False
    fallback: str | None = None  # why the first vendor did not serve


async def read_versions(
    context: Context,
    symbol: str,
    statement: str,
    periods: Sequence[date],
    fields: Sequence[str],
    budget: Budget,
) -> FoundVersions:
    tables = _tables_for(context.catalog.statements(statement), symbol, fields)
    if not (enabled := [one for one in context.providers.named(tables) if one.enabled]):
        return _off(context, *next(iter(tables.items())))
    today = context.today
    route = [
        [(one, query) for query in _queries(tables[one.name], symbol, periods, today)] for one in enabled
    ]
    read = TableRead(is_enough=lambda name, joined: bool(_found(name, tables[name], joined).versions))
    got = by_provider(await context.router.ask(read, route, budget))
    # A vendor that is asked by quarter has no request for a range before its first.
    asked = [_found(one.name, tables[one.name], got.get(one.name, JoinedTable())) for one in enabled]
    found = next((one for one in asked if one.versions), asked[-1])
    if found is not asked[0] and asked[0].attempts:
        why = asked[0].problem or f"{asked[0].source} sent no rows."
        found.fallback = f"{why} {found.source} was asked instead; its fields differ."
    found.attempts = [attempt for one in asked for attempt in one.attempts]
    return found


async def read_tables(
    context: Context,
    symbol: str,
    fields: Mapping[str, Sequence[str]],
    periods: Sequence[date],
    budget: Budget,
) -> FoundVersions:
    """Read the tables that hold these fields of each statement. One vendor has them all, by quarter."""
    named = [_tables_for(context.catalog.statements(name), symbol, some) for name, some in fields.items()]
    source = next(iter(named[-1]))
    if not all(source in one for one in named):
        raise RequestError(
            f"{source} does not have all these fields for {symbol}. Ask for each table by itself."
        )
    tables = [one[source] for one in named]
    if not (enabled := [one for one in context.providers.named([source]) if one.enabled]):
        return _off(context, source, tables[0])
    # A quarter is read whole before the one before it, so that the deadline costs only the oldest.
    by_quarter = zip(*(_queries(table, symbol, periods, context.today) for table in tables), strict=True)
    route = [[(enabled[0], query) for queries in by_quarter for query in queries]]
    got = await context.router.ask(TableRead(is_enough=lambda *_: False), route, budget)
    own = (by_provider([one for one in got if one.query.api == table.api]) for table in tables)
    return joined(
        [
            _found(source, table, one.get(source, JoinedTable()))
            for table, one in zip(tables, own, strict=True)
        ]
    )


def joined(parts: Sequence[FoundVersions]) -> FoundVersions:
    """Join one vendor's tables by period. A row is public once all its parts are."""
    if len(parts) == 1:
        return parts[0]
    by_period: dict[date, list[Version]] = {}
    for version in (version for part in parts for version in public_on(part.versions, date.max)):
        by_period.setdefault(version.period, []).append(version)
    versions = []
    for period, some in sorted(by_period.items()):
        row = {name: cell for one in some for name, cell in one.row.items()}
        row |= {LACKS_A_TABLE: 1} if len(some) < len(parts) else {}
        versions.append(Version(period, max(one.announced or period for one in some), 1, row))
    fields = " ".join(part.table.usual_fields for part in parts)
    return FoundVersions(
        parts[0].source,
        parts[0].table._replace(usual_fields=fields),
        versions,
        attempts=[attempt for part in parts for attempt in part.attempts],
        cache=CacheInfo.of_parts([part.cache for part in parts]),
        problem=next((part.problem for part in parts if part.problem), None),
    )


def _off(context: Context, source: str, table: Statement) -> FoundVersions:
    step = next((one.to_enable for one in context.providers.named([source])), "install it")
    return FoundVersions(source, table, problem=f"{source}: unsupported (is off: {step}).", unsupported=True)


def _tables_for(tables: dict[str, Statement], symbol: str, fields: Sequence[str]) -> dict[str, Statement]:
    """Return the tables to ask. Vendors name their figures differently, so naming some settles which."""
    exchange = symbol.rpartition(".")[2]
    able = [(name, one) for name, one in tables.items() if one.exchanges is None or exchange in one.exchanges]
    if not able:
        raise RequestError(
            f"No provider has this table for {symbol}. Ask for `indicators`, without its fields."
        )
    if list(fields) in ([], ["all"]):
        return dict(able)
    has_them = [(name, one) for name, one in able[1:] if set(one.usual_fields.split()).intersection(fields)]
    return dict((has_them or able)[:1])


def _queries(table: Statement, symbol: str, periods: Sequence[date], today: date) -> list[TableQuery]:
    since, queries = table.quarterly_since, []
    asked: Sequence[date | None] = [one for one in reversed(periods) if one >= since] if since else [None]
    for period in asked:
        values = {"code": symbol}
        if period:
            values |= {"year": str(period.year), "quarter": str(period.month // 3)}
        last_day, check = due_day(period) if period else today, partial(_check, table, symbol, period)
        for templates in table.params:
            params = filled_params(templates, values)
            queries.append(
                TableQuery(table.api, params, table.fields.split(), table.page_rows, last_day, check)
            )
    return queries


def _check(table: Statement, symbol: str, period: date | None, rows: list[Record]) -> bool:
    if not all(is_same_code(row.get(table.code_column), symbol) and period_of(row) for row in rows):
        raise invalid("sent rows that name another company or no period")
    if period and any(period_of(row) != period for row in rows):
        raise invalid(f"answered for another period than {period}")
    return True


def _found(source: str, table: Statement, got: JoinedTable) -> FoundVersions:
    found = FoundVersions(source, table, attempts=got.attempts, cache=got.cache)
    if got.failure:
        found.problem = f"{messages.causes([got.failure])}."
        found.unsupported = got.failure.outcome is Outcome.UNSUPPORTED
    elif got.cut:
        found.problem = f"{source} has more rows than could be read."
    # Without every type of report, a restated figure could pass for the original.
    if table.quarterly_since or not (got.has_hole or got.cut):
        found.versions = versions_of(
            map(_with_numbers, got.records) if table.numbers_as_text else got.records
        )
    return found


def _with_numbers(row: Record) -> Record:
    for name, cell in row.items():
        with suppress(ValueError):
            row[name] = float(cell) if cell else None
    return row
