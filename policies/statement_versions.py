"""Tells which version of a company's statement was public on a day."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby
from typing import NamedTuple

from ..contracts.answer import Cell
from ..contracts.dates import parse_date
from .table_rows import Record

# In the order in which they arise: the figures kept from before a change, the report, and the comparative
# that a later report restates. Other types are single quarters or the parent company alone.
REPORT_TYPES = ("5", "1", "4")
# These two members of a row are the gateway's own: what a provider says of it, and a mark of a part missing.
REMARK, LACKS_A_TABLE = "remark", "lacks_a_table"
NOT_FIGURES = frozenset(
    ("ts_code", "ann_date", "f_ann_date", "end_date", "report_type", "comp_type", "end_type", "update_flag")
) | {"code", "pubDate", "statDate", REMARK}


class Version(NamedTuple):
    period: date
    announced: date | None  # None if nothing shows when these figures came out
    number: int  # from 1, rising with the announcement; below 1 without one
    row: Record


def period_of(row: Record) -> date | None:
    return _day(row.get("end_date") or row.get("statDate"))


def versions_of(rows: Iterable[Record]) -> list[Version]:
    """Return the versions by period and number. Rows that repeat earlier figures are no new version."""
    periods: dict[date, list[Record]] = {}
    for row in rows:
        if (period := period_of(row)) and _type(row) in REPORT_TYPES:
            periods.setdefault(period, []).append(row)
    return [version for period in sorted(periods) for version in _numbered(period, periods[period])]


def public_on(versions: Iterable[Version], day: date) -> list[Version]:
    ordered = sorted(versions, key=lambda one: (one.period, one.number))
    return list({one.period: one for one in ordered if one.announced and one.announced <= day}.values())


def may_be_restated(version: Version) -> bool:
    """Return whether the vendor may have written newer figures over those first announced."""
    if "f_ann_date" not in version.row:
        return True
    kept = _type(version.row) == "5" or _stage(version.row) == (1, False)
    return version.number == 1 and not kept


def _numbered(period: date, rows: list[Record]) -> Iterator[Version]:
    dated = [(day, row) for row in rows if (day := _announced(row)) and day >= period]
    undated = [row for row in rows if not any(row is other for _, other in dated)]
    originals = [row for row in rows if _type(row) == "5"]
    first = min((day for day, row in dated if _type(row) == "5"), default=date.max)
    kept: list[tuple[date, Record]] = []
    dated.sort(key=lambda one: (one[0], _stage(one[1]), -len(_figures(one[1])), repr(sorted(one[1].items()))))
    for day, group in groupby(dated, lambda one: one[0]):
        lead, *rest = (row for _, row in group)
        if kept:  # a row that repeats what was already public does not compete with the news of its day
            news = [row for row in (lead, *rest) if not _repeats(row, kept[-1][1])]
            if not news:
                continue
            lead, *rest = news
        # Of figures dated alike, only the earliest stage is known to have been public on that day.
        rivals = [row for row in rest if _differ(lead, row)]
        undated += rivals
        tied = any(_stage(row) == _stage(lead) for row in rivals)
        backdated = day < first and originals and all(_differ(lead, row) for row in originals)
        if tied or (backdated and first != date.max) or (backdated and not kept and _type(lead) == "1"):
            undated.append(lead)
        else:
            kept.append((day, lead))
    unknown = [row for row in undated if all(_differ(row, known) for _, known in kept)]
    unknown.sort(key=lambda row: repr(sorted(row.items())))
    for number, row in enumerate(unknown, 1 - len(unknown)):
        yield Version(period, None, number, row)
    for number, (day, row) in enumerate(kept, 1):
        yield Version(period, day, number, row)


def _announced(row: Record) -> date | None:
    return _day(row.get("f_ann_date") or row.get("ann_date") or row.get("pubDate"))


def _day(cell: Cell) -> date | None:
    try:
        return parse_date(str(cell)) if cell else None
    except ValueError:
        return None


def _type(row: Record) -> str:
    return str(row.get("report_type") or "1")


def _stage(row: Record) -> tuple[int, bool]:
    return REPORT_TYPES.index(_type(row)), str(row.get("update_flag")) != "0"


def _figures(row: Record) -> Record:
    return {name: cell for name, cell in row.items() if name not in NOT_FIGURES and cell is not None}


def _differ(one: Record, other: Record) -> bool:
    return any(other.get(name) not in (None, cell) for name, cell in _figures(one).items())


def _repeats(row: Record, earlier: Record) -> bool:
    return _figures(row).items() <= earlier.items()


def quarter_ends(first: date, last: date) -> list[date]:
    years = range(first.year, last.year + 1)
    ends = (date(year, month, 31 if month in (3, 12) else 30) for year in years for month in (3, 6, 9, 12))
    return [day for day in ends if first <= day <= last]


def due_day(period: date) -> date:
    """Return the last day on which a mainland company may report the period."""
    if period.month == 12:
        return date(period.year + 1, 4, 30)
    return date(period.year, *{3: (4, 30), 6: (8, 31), 9: (10, 31)}[period.month])
