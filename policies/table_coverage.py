"""Counts a vendor's table against the days or months that it should have."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from ..contracts.answer import Gap, Rows
from ..contracts.datasets import Schedule, Table
from ..contracts.errors import counted, first_few
from ..contracts.notices import Notice, coded
from .calendar import DAY, Calendar
from .table_rows import day_in, month_in, month_of, month_text, period

_WITHOUT_TRADE = ("suspended", "not_listed", "delisted")


def shortfalls(
    provider: str, table: Table, arguments: Mapping[str, Any], rows: Rows, today: date
) -> list[Notice]:
    """Say which part of the range the rows are known not to cover. `missing_days` counts a daily table."""
    start, texts = arguments["start"], []
    if table.since and start < table.since:
        texts.append(f"{provider}'s rows begin on {table.since}, so earlier ones are missing.")
    last = day_in(period(table.dated_by, dict(zip(rows.columns, rows.data[-1], strict=True))))
    if table.latest_only and last and (last - start).days > table.dataset.default_days:
        texts.append(f"{provider} keeps only its latest list, of {last}, so earlier ones are missing.")
    if table.months_apart:
        present = {month for one in rows.records() if (month := month_in(period(table.dated_by, one)))}
        due = months_due(max(start, table.since or start), arguments["end"], today, is_period=not last)
        texts += about_months(provider, present, due, table.months_apart)
    return coded("incomplete", texts)


def months_due(start: date, end: date, today: date, *, is_period: bool) -> range:
    """Return the range's whole months whose figures must be out by now.

    A period's figure is due by the end of the month after it, and a fixing by the end of its own.
    """
    return range(
        month_of(start) + (start.day > 1), min(month_of(min(end, today) + DAY), month_of(today) - is_period)
    )


def about_months(provider: str, present: Collection[int], due: range, months_apart: int) -> list[str]:
    """Name the months that lack a figure, though it is due or a later one is there."""
    latest = max(present, default=0)
    expected = range(due.start, max(due.stop, latest))
    missing = [one for one in expected if (latest - one) % months_apart == 0 and one not in present]
    return [f"{provider} has no figure for {first_few(list(map(month_text, missing)))}."] if missing else []


def missing_days(
    table: Table,
    rows: Rows,
    fields: Sequence[str],
    asked: tuple[date, date],
    calendars: Mapping[Schedule, Calendar],
    now: datetime,
) -> list[date]:
    """Return the days asked for that lack a row or a figure, though it is due or a later one is there."""
    if table.dated_by not in rows.columns:
        return []
    days = [day_in(cell) for cell in rows.cells(table.dated_by)]
    named = {schedule: set(fields) & set(columns.split()) for schedule, columns in table.daily.items()}
    missing: set[date] = set()
    for schedule, columns in table.daily.items():
        if named[schedule]:
            present = set.intersection(*(_days_with(rows, days, name) for name in named[schedule]))
        elif any(named.values()):
            continue
        else:
            present = set().union(*(_days_with(rows, days, name) for name in columns.split()))
        calendar = calendars[schedule]
        first = max(asked[0], table.since or date.min, calendar.first)
        # Vendors load some tables a day or two late, as funds do their NAVs.
        last = min(asked[1], max([calendar.due_through("unit_nav", now), *present]))
        missing.update(day for day in _scheduled(schedule, calendar, first, last) if day not in present)
    return sorted(missing)


def _days_with(rows: Rows, days: Sequence[date | None], column: str) -> set[date]:
    cells = rows.cells(column) if column in rows.columns else ()
    return {day for day, cell in zip(days, cells, strict=False) if day and cell is not None}


def _scheduled(schedule: Schedule, calendar: Calendar, first: date, last: date) -> Iterable[date]:
    if schedule == "every_day":
        return map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))
    sessions = calendar.possible_sessions(first, last)
    return [day for day in sessions if not _closes_us_bonds(day)] if schedule == "us_bonds" else sessions


def _closes_us_bonds(day: date) -> bool:
    """Tell whether this is Columbus Day or Veterans Day, or stands in for one. Stocks trade on both."""
    if day.month == 10:
        return day.weekday() == 0 and 8 <= day.day <= 14
    return day.month == 11 and (day.day == 11 or (day.day, day.weekday()) in ((10, 4), (12, 0)))


def with_trade(days: Sequence[date], gaps: Sequence[Gap]) -> list[date]:
    """Leave out the days on which, by the gaps of its price history, the instrument did not trade."""
    closed = (gap for gap in gaps if gap.reason in _WITHOUT_TRADE)
    idle = {day for gap in closed for day in range(gap.start.toordinal(), gap.end.toordinal() + 1)}
    return [day for day in days if day.toordinal() not in idle]


def about_days(provider: str, missing: Sequence[date], first_row: date) -> list[Notice]:
    """Name the missing days. Those before the first row may be older than the vendor's records."""
    later, texts = [str(day) for day in missing if day >= first_row], []
    if later:
        texts.append(
            f"{provider} has no figure for {first_few(later)}. "
            "Ask again with `cache = refresh`, or for another provider or range."
        )
    if earlier := len(missing) - len(later):
        days = counted(earlier, "earlier day is", "earlier days are")
        texts.append(f"{provider}'s rows begin on {first_row}, so {days} missing.")
    return coded("incomplete", texts)
