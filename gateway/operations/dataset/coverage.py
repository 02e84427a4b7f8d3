"""Checks that a vendor's table covers the range that was asked for."""

from contextlib import suppress
from datetime import date

from ....contracts.answer import TableAnswer
from ....contracts.datasets import Table
from ....contracts.errors import RequestError
from ....contracts.request import HistoryRequest
from ....policies.calendar import DAY, Calendar
from ....policies.table_coverage import about_days, missing_days, shortfalls, with_trade
from ....policies.table_rows import day_in
from ....policies.table_summaries import despite_holes
from ...packaged_calendars import packaged_calendar
from .answer import changed
from .builder import DatasetCall
from .request import Arguments


async def with_coverage(
    call: DatasetCall, answer: TableAnswer, table: Table, arguments: Arguments
) -> TableAnswer:
    """Make the answer `partial` if it lacks a day or a month that should have figures."""
    if not (answer.rows.length and answer.source and "start" in arguments):
        return answer
    provider = answer.source
    flaws = shortfalls(provider, table, arguments, answer.rows, call.today)
    if table.daily and (missing := await _missing_days(call, answer, table, arguments)):
        if "code" in arguments and call.dataset.code_type != "fund":
            answer, missing = await _by_price_history(call, answer, arguments["code"], missing)
        if missing:
            first_row = min(filter(None, map(day_in, answer.rows.cells(table.dated_by))), default=date.min)
            flaws += about_days(provider, missing, first_row)
            answer = changed(answer, summary=despite_holes(table, answer.summary, missing))
    return changed(answer, status="partial").with_notices(before=flaws) if flaws else answer


async def _missing_days(
    call: DatasetCall, answer: TableAnswer, table: Table, arguments: Arguments
) -> list[date]:
    calendars, asked = call.context.calendars, (arguments["start"], min(arguments["end"], call.today))

    def missing_by(mainland: Calendar) -> list[date]:
        by_schedule = {one: packaged_calendar("US") if one == "us_bonds" else mainland for one in table.daily}
        return missing_days(table, answer.rows, call.request.fields, asked, by_schedule, call.context.now)

    missing = missing_by(known := await calendars.known("CN"))
    if missing and missing[-1] > known.last_confirmed:  # it may be a holiday that a vendor knows of
        return missing_by(await calendars.current("CN", call.budget))
    return missing


async def _by_price_history(
    call: DatasetCall, answer: TableAnswer, symbol: str, missing: list[date]
) -> tuple[TableAnswer, list[date]]:
    """Excuse the days without trade. A table alone cannot tell them from days that its vendor lost."""
    calendar = await call.context.calendars.known("CN")
    # A suspension shows between two bars, so the history reaches a day further on each side.
    start, end = (
        calendar.session_before(missing[0]),
        min(calendar.session_from(missing[-1] + DAY), call.today),
    )
    with suppress(RequestError):
        request = HistoryRequest(
            code=symbol,
            type=call.dataset.code_type,
            start=start,
            end=end,
            as_of=answer.as_of,
            cache=call.budget.cache,
        )
        history = await call.context.series.answer("market_price", request, call.budget)
        answer = changed(answer, attempts=[*answer.attempts, *history.attempts])
        missing = with_trade(missing, history.coverage.gaps)
    return answer, missing
