"""Counts a vendor's table against the days or months that it should have."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from ..contracts.answer import Gap, GapReason, Rows
from ..contracts.datasets import Schedule, Table
from ..contracts.errors import counted, first_few
from ..contracts.notices import Notice, coded
from .calendar import DAY, Calendar
from .table_rows import day_in, month_in, month_of, month_text, number, period


def notices_of_reach(provider: str, table: Table, rows: Rows, start: date) -> list[Notice]:
    """Say so if the vendor is known to keep no rows from as far back as `start`."""
    texts = []
    if table.since and start < table.since:
        texts.append(f"{provider}'s rows begin on {table.since}, so earlier ones are missing.")
    last = day_in(period(table.dated_by, dict(zip(rows.columns, rows.data[-1], strict=True))))
    if table.latest_only and last and (last - start).days > table.dataset.default_days:
        texts.append(f"{provider} keeps only its latest list, of {last}, so earlier ones are missing.")
    return coded("incomplete", texts)


def missing_months(
    table: Table, rows: Rows, fields: Sequence[str], asked: tuple[date, date], today: date
) -> list[str]:
    """Return the months that lack a row or one of the `fields`, though it is due or a later one is there.

    The figure of a month or a quarter is due by the end of the month after it. A fixing, which is dated
    by its day, is due by the end of its own month.
    """
    named = set(fields).intersection(rows.columns).difference(table.dated_by.split())
    dated = [(period(table.dated_by, one), one) for one in rows.records()]
    months = {month for when, _ in dated if (month := month_in(when))}
    present = {month_in(when) for when, one in dated if all(number(one[name]) is not None for name in named)}
    is_fixing, start = any(day_in(when) for when, _ in dated), max(asked[0], table.since or date.min)
    first = month_of(start) + (is_fixing and start.day > 1)  # that month's may have come before the start
    stop = min(month_of(asked[1] + DAY), month_of(today) - (not is_fixing))
    latest = max(months, default=0)
    expected = (one for one in range(first, max(stop, latest)) if (latest - one) % table.months_apart == 0)
    return [month_text(one) for one in expected if one not in present]


def missing_days(
    table: Table,
    rows: Rows,
    fields: Sequence[str],
    asked: tuple[date, date],
    calendars: Mapping[Schedule, Calendar],
    now: datetime,
) -> list[date]:
    """Return the days that lack a row or one of the `fields`, though it is due or a later one is there."""
    if table.dated_by not in rows.columns:
        return []
    days = list(map(day_in, rows.cells(table.dated_by)))

    def days_with(column: str) -> set[date]:
        if column == table.dated_by:
            return set(filter(None, days))
        cells = rows.cells(column) if column in rows.columns else ()
        return {day for day, cell in zip(days, cells, strict=False) if day and number(cell) is not None}

    named = {schedule: set(fields) & set(columns.split()) for schedule, columns in table.daily.items()}
    missing: set[date] = set()
    for schedule, columns in table.daily.items():
        if named[schedule]:
            present = set.intersection(*map(days_with, named[schedule]))
        elif any(named.values()):
            continue
        else:
            present = set().union(*map(days_with, columns.split()))
        calendar = calendars[schedule]
        # Vendors load some tables a day or two late, as funds do their NAVs. A calendar is out in advance.
        due = date.max if schedule == "every_day" else calendar.due_through("unit_nav", now)
        first, last = (
            max(asked[0], table.since or date.min, calendar.first),
            min(asked[1], max([due, *present])),
        )
        missing.update(day for day in _scheduled(schedule, calendar, first, last) if day not in present)
    return sorted(missing)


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


def days_in_gaps(days: Iterable[date], gaps: Sequence[Gap], *reasons: GapReason) -> set[date]:
    """Return those of the days that a price history lacks for one of these reasons."""
    spans = (range(gap.start.toordinal(), gap.end.toordinal() + 1) for gap in gaps if gap.reason in reasons)
    lacking = {day for span in spans for day in span}
    return {day for day in days if day.toordinal() in lacking}


def notices_of_months(provider: str, missing: Sequence[str]) -> list[Notice]:
    return coded("gaps", [f"{provider} has no figure for {first_few(missing)}."] if missing else [])


def notices_of_days(
    provider: str, missing: Sequence[date], first_row: date, doubt: str | None
) -> list[Notice]:
    """Name the missing days. `doubt` says why they may not be the vendor's loss."""
    later, texts = [str(day) for day in missing if day >= first_row], []
    if later:
        step = doubt or "Ask again with `cache = refresh`, or for another provider or range."
        texts.append(f"{provider} has no figure for {first_few(later)}. {step}")
    if earlier := len(missing) - len(later):
        days = counted(earlier, "earlier day is", "earlier days are")
        texts.append(
            f"{provider}'s rows begin on {first_row}, so {days} missing. To accept that, start there."
        )
    return coded("gaps", texts)
