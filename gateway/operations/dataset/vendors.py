"""Reading a dataset from the first vendor whose table has rows."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import anyio

from ....contracts.answer import TableAnswer
from ....contracts.datasets import Table
from ....contracts.notices import Notice
from ....contracts.outcomes import Outcome
from ....policies.calendar import DAY, Calendar
from ....policies.table_rows import check_reply, filled_params
from ....policies.table_summaries import short_percentile
from ...routing.registry import ConfiguredProvider, how_to_enable
from ...routing.tables import JoinedTable, TableQuery, TableRead, by_provider
from .answer import changed, composed, not_enabled, shown, without_rows
from .builder import DatasetCall
from .request import Arguments, with_defaults

# This asks the providers in turn, and returns what each gave.
Fetch = Callable[[DatasetCall, Sequence[ConfiguredProvider], Arguments], Awaitable[dict[str, JoinedTable]]]

_FIRST_YEAR = 1990
_MOST_ROWS_ON_THE_LOOP = 300  # More are composed in a thread, so that other calls go on.
_READ = TableRead(is_enough=lambda _, joined: bool(joined.records) and not joined.failure)


async def calendar_for(call: DatasetCall) -> Calendar:
    calendars = call.context.calendars
    needs_current = "date" in call.dataset.argument_names
    return await (calendars.current("CN", call.budget) if needs_current else calendars.known("CN"))


def filled(call: DatasetCall, calendar: Calendar) -> Arguments:
    """Return the arguments with their defaults."""
    session = calendar.session_before(min(calendar.final_through(call.context.now), call.today) + DAY)
    return with_defaults(call.dataset, call.given, call.today, session, call.base.as_of)


def if_closed(base: TableAnswer, calendar: Calendar, arguments: Arguments) -> TableAnswer | None:
    """Return the answer for a `date` on which the market did not open."""
    day = arguments.get("date")
    if not day or not calendar.knows(day) or calendar.may_trade(day):
        return None
    reason, step = f"The market was closed on {day}.", f"Ask for {calendar.session_before(day)}."
    return changed(base, status="no_data", reason=reason, next_step=step, arguments=shown(arguments))


async def from_vendors(call: DatasetCall) -> TableAnswer:
    """Return a vendor's table. Without a `date`, that of the day before stands in for one not yet loaded."""
    calendar = await calendar_for(call)
    arguments = filled(call, calendar)
    answer = if_closed(call.base, calendar, arguments) or await first_with_rows(call, arguments)
    if "date" not in arguments:
        return answer
    if is_yet_to_load(call, calendar, arguments["date"], answer):
        arguments["date"] = calendar.session_before(arguments["date"])
        answer = await first_with_rows(call, arguments)
    return with_default_day(call, answer, arguments["date"])


def is_yet_to_load(call: DatasetCall, calendar: Calendar, day: date, answer: TableAnswer) -> bool:
    """Tell whether the default day has no rows only because vendors have yet to load it."""
    is_early = "date" not in call.given and day > calendar.due_through("market_price", call.context.now)
    is_empty = all(one.outcome is Outcome.EMPTY for one in answer.attempts)
    return answer.status == "unavailable" and is_early and is_empty


def with_default_day(call: DatasetCall, answer: TableAnswer, day: date) -> TableAnswer:
    """Say so if no day was asked for and the rows are not today's."""
    if answer.rows.data and day != call.today and "date" not in call.given:
        return answer.with_notices(after=[Notice("stale", f"These rows are for {day}, not {call.today}.")])
    return answer


async def other_dataset(
    call: DatasetCall, name: str, fields: Sequence[str] = (), **given: Any
) -> TableAnswer:
    """Return another dataset's table under this call's deadline, `cache` and `as_of`, for a builder."""
    request = call.request.model_copy(update={"fields": tuple(fields)})
    base = changed(call.base, name=name, notices=(), warnings=[])
    dataset = call.context.catalog.dataset(name)
    return await from_vendors(replace(call, dataset=dataset, given=given, request=request, base=base))


async def vendor_tables(
    call: DatasetCall, providers: Sequence[ConfiguredProvider], arguments: Arguments
) -> dict[str, JoinedTable]:
    tables, today = call.context.catalog.tables(call.dataset.name), call.context.today
    queries = partial(_queries, arguments=arguments, today=today, fields=call.request.fields)
    route = [[(one, query) for query in queries(tables[one.name])] for one in providers]
    return by_provider(await call.context.router.ask(_READ, route, call.budget))


async def first_with_rows(
    call: DatasetCall, arguments: Arguments, fetch: Fetch = vendor_tables
) -> TableAnswer:
    context, base = call.context, changed(call.base, arguments=shown(arguments))
    tables = context.catalog.tables(base.name)
    able = [name for name, table in tables.items() if _serves(name, table, arguments)]
    able = [name for name in able if set(call.request.fields) <= set(tables[name].columns.split())] or able
    providers = context.providers.named(able)
    if steps := how_to_enable(providers):
        reason = f"No enabled provider serves {base.name} with these arguments."
        if able:
            return not_enabled(base, reason, steps)
        step = "Check the code, and leave out `provider`."
        return changed(base, status="unsupported", reason=reason, next_step=step)
    got = await fetch(call, [one for one in providers if one.enabled], arguments)
    attempts = [attempt for one in got.values() for attempt in one.attempts or filter(None, [one.failure])]
    with_rows = [name for name, one in got.items() if one.records and not one.has_hole]
    if not with_rows:
        return changed(without_rows(base, attempts, call.budget.cache), attempts=attempts)
    first, served = next(iter(got)), min(with_rows, key=lambda name: got[name].failure is not None)
    if served != first:
        base = base.with_notices(
            after=[Notice("fallback", f"{first} failed or was empty: the fields are {served}'s.")]
        )
    compose = partial(composed, base, served, tables[served], arguments, got[served])
    is_long = len(got[served].records) > _MOST_ROWS_ON_THE_LOOP
    answer = changed(await anyio.to_thread.run_sync(compose) if is_long else compose(), attempts=attempts)
    return answer.with_notices(after=short_percentile(tables[served], arguments, answer.summary))


def _serves(provider: str, table: Table, arguments: Arguments) -> bool:
    exchange = arguments.get("code", "").rpartition(".")[2]
    return (
        arguments.get("provider", provider) == provider
        and (not exchange or table.exchanges is None or exchange in table.exchanges)
        and (table.codes is None or arguments.get("code") in table.codes)
        and (table.frequencies is None or arguments["frequency"] in table.frequencies)
    )


def _queries(table: Table, arguments: Arguments, today: date, fields: Sequence[str]) -> list[TableQuery]:
    values = [arguments]
    if table.one_read_a_year:
        start, end = arguments["start"].year, arguments["end"].year
        years = range(max(start, _FIRST_YEAR), min(end, today.year + 1) + 1)
        values = [arguments | {"year": year} for year in years or [end]]
    columns = table.columns.split()
    is_narrowed = table.narrows and set(fields) <= set(columns)
    named = columns if table.names_columns else sorted(set(fields)) if is_narrowed else []
    last_day = arguments.get("end") or arguments.get("date")
    check = partial(check_reply, table, arguments)
    return [
        TableQuery(table.api, filled_params(table.params, one), named, table.page_rows, last_day, check)
        for one in values
    ]
