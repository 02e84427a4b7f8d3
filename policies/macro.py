"""Lines up monthly, quarterly and daily series in one table. No value is carried to another date."""

from calendar import monthrange
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from ..contracts.answer import Cell, Rows
from .table_rows import day_in, month_in, month_of, month_text

Points = Mapping[date, float]

FIXING_DAY = "lpr_date"  # in a table of months, the column that keeps the day of each fixing


def dated(cells: Iterable[tuple[str, float | None]], first: date, last: date) -> dict[date, float]:
    """Date each value of the range by its own day, or by the last day of its month or quarter."""
    points = {}
    for when, value in cells:
        if value is None or (month := month_in(when)) is None or month < 12:
            continue
        opens = date(month // 12, month % 12 + 1, 1)
        closes = opens.replace(day=monthrange(opens.year, opens.month)[1])
        if day := day_in(when):
            opens = closes = day
        if first <= closes and opens <= last:
            points[closes] = value
    return points


def by_day(series: Mapping[str, Points]) -> Rows:
    days = sorted({day for points in series.values() for day in points})
    data: list[list[Cell]] = [[str(day), *(points.get(day) for points in series.values())] for day in days]
    return Rows.whole(["date", *series], data)


def by_month(series: Mapping[str, Points], fixings: Sequence[str]) -> Rows:
    """Give each month one row. The series named in `fixings` are set on one day of it, which is kept."""
    months: dict[str, dict[str, Cell]] = {}
    for name, points in series.items():
        for day in sorted(points):
            label = month_text(month_of(day))
            record = months.setdefault(label, {"month": label})
            record[name] = points[day]
            if name in fixings:
                record[FIXING_DAY] = str(day)
    columns = ["month", *series, *([FIXING_DAY] if fixings else [])]
    return Rows.of_records(columns, (months[label] for label in sorted(months)))


def latest(rows: Rows, name: str, *, is_period: bool) -> dict[str, Cell]:
    """Return a series' last value, with its day or else its month."""
    at = rows.columns.index(name)
    if (row := next((row for row in reversed(rows.data) if row[at] is not None), None)) is None:
        return {"latest": None}
    if is_period:
        return {"latest": row[at], "date": str(row[0])[:7]}
    return {"latest": row[at], "date": row[-1 if rows.columns[-1] == FIXING_DAY else 0]}
