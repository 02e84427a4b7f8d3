"""Checks that a vendor's table covers the range that was asked for."""

from collections.abc import Sequence
from datetime import date, timedelta

from ....contracts.answer import Answer, TableAnswer
from ....contracts.datasets import Table
from ....contracts.errors import RequestError, counted
from ....contracts.notices import Notice
from ....contracts.request import HistoryRequest
from ....policies import table_coverage
from ....policies.calendar import Calendar
from ....policies.table_rows import day_in
from ....policies.table_summaries import without_unsure_percentiles
from ...packaged_calendars import packaged_calendar
from .answer import changed
from .builder import DatasetCall

_MARGIN = timedelta(days=366)  # a suspension shows between two bars, which may lie outside the range
_MAY_BE_SUSPENDED = "The stock may have been suspended then, which more vendors' prices could show."
_MAY_BE_HOLIDAYS = "The holidays of those days are not confirmed. With BaoStock or Tushare on, they can be."


async def with_coverage(call: DatasetCall, answer: TableAnswer, fields: Sequence[str]) -> TableAnswer:
    """Make a vendor's table `partial` if it lacks a day or a month that should have these figures."""
    provider, rows = answer.source, answer.rows
    is_known_to_be_short = any(one.code == "incomplete" for one in answer.notices)
    if not (provider and rows.length and "start" in answer.arguments) or is_known_to_be_short:
        return answer
    table = call.context.catalog.tables(answer.name)[provider]
    asked = date.fromisoformat(answer.arguments["start"]), date.fromisoformat(answer.arguments["end"])
    flaws = table_coverage.notices_of_reach(provider, table, rows, asked[0])
    if table.months_apart:
        months = table_coverage.missing_months(table, rows, fields, asked, call.today)
        flaws += table_coverage.notices_of_months(provider, months)
    if table.daily:
        missing, doubt = await _missing_days(call, answer, table, fields, asked)
        if missing and "code" in answer.arguments and table.dataset.code_type == "stock":
            answer, missing, doubt = await _checked_against_prices(call, answer, missing)
        if missing:
            first_row = min(filter(None, map(day_in, rows.cells(table.dated_by))), default=date.min)
            flaws += table_coverage.notices_of_days(provider, missing, first_row, doubt)
            answer = changed(answer, summary=without_unsure_percentiles(table, answer.summary, missing))
    return changed(answer, status="partial").with_notices(before=flaws) if flaws else answer


async def _missing_days(
    call: DatasetCall, answer: TableAnswer, table: Table, fields: Sequence[str], asked: tuple[date, date]
) -> tuple[list[date], str | None]:
    """Return the missing days, and why they may not be the vendor's loss."""

    def missing_by(mainland: Calendar) -> list[date]:
        calendars = {one: packaged_calendar("US") if one == "us_bonds" else mainland for one in table.daily}
        return table_coverage.missing_days(table, answer.rows, fields, asked, calendars, call.context.now)

    missing = missing_by(calendar := await call.context.calendars.known("CN"))
    if not missing or missing[-1] <= calendar.last_confirmed or "trading_days" not in table.daily:
        return missing, None
    missing = missing_by(calendar := await call.context.calendars.current("CN", call.budget))
    return missing, _MAY_BE_HOLIDAYS if missing and missing[0] > calendar.last_confirmed else None


async def _checked_against_prices(
    call: DatasetCall, answer: TableAnswer, missing: list[date]
) -> tuple[TableAnswer, list[date], str | None]:
    """Excuse the days without trade. A table alone cannot tell them from days that its vendor lost."""
    if (history := await _history(call, answer, missing[0] - _MARGIN, missing[-1] + _MARGIN)) is None:
        return answer, missing, _MAY_BE_SUSPENDED
    answer, gaps = changed(answer, attempts=[*answer.attempts, *history.attempts]), history.coverage.gaps
    if suspended := table_coverage.days_in_gaps(missing, gaps, "suspended"):
        days = counted(len(suspended), "day", "days")
        remark = f"The stock was suspended on {days} without a row, first on {min(suspended)}."
        answer = answer.with_notices(after=[Notice("remark", remark)])
    left = set(missing) - suspended - table_coverage.days_in_gaps(missing, gaps, "not_listed", "delisted")
    is_unsure = not history.rows.length or table_coverage.days_in_gaps(left, gaps, "unexplained")
    return answer, sorted(left), _MAY_BE_SUSPENDED if is_unsure else None


async def _history(call: DatasetCall, answer: TableAnswer, start: date, end: date) -> Answer | None:
    days = {"start": start, "end": min(end, call.today), "as_of": answer.as_of}
    try:
        request = HistoryRequest.parse({"code": answer.arguments["code"], "cache": call.budget.cache, **days})
        return await call.context.series.answer("market_price", request, call.budget)
    except RequestError:  # a dataset takes a few codes that a history does not
        return None
