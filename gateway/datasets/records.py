"""Reading a vendor's rows: their numbers, their dates and their order."""

import math
import re
from collections.abc import Sequence
from datetime import date

from ...contracts.answer import Cell, Rows
from .entry import Source

Record = dict[str, Cell]

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")


def typed(source: Source, record: Record) -> Record:
    """For a vendor that sends only text. What is not plainly a number stays text."""
    if not source.numbers_as_text:
        return record
    cells: Record = {name: None if cell == "" else cell for name, cell in record.items()}
    for name in source.numbers_as_text.split():
        if isinstance(cell := cells.get(name), str) and (match := _NUMBER.fullmatch(cell)):
            cells[name] = float(cell) if match[1] else int(cell)
    return cells


def number(cell: Cell) -> float | None:
    return cell if isinstance(cell, int | float) and math.isfinite(cell) else None


def day_in(cell: Cell) -> date | None:
    match = re.match(r"([0-9]{4})-?([0-9]{2})-?([0-9]{2})", str(cell))
    try:
        return date(*map(int, match.groups())) if match else None
    except ValueError:
        return None


def period(source: Source, record: Record) -> str:
    """Text that sorts by time."""
    return "-".join(str(record.get(name) or "").zfill(2) for name in source.dated_by.split())


def falls_in(when: str, first: str, last: str) -> bool:
    """Whether a day, month or quarter touches the range of two ISO days. An unreadable one may."""
    low, high = (day.replace("-", "") for day in (first, last))
    if re.fullmatch("[0-9]{4}Q[1-4]", when):
        low, high = (f"{day[:4]}Q{(int(day[4:6]) + 2) // 3}" for day in (low, high))
        return low <= when <= high
    digits = when.replace("-", "")[:8]
    if not re.fullmatch("[0-9]{6}([0-9]{2})?", digits):
        return True
    return low[: len(digits)] <= digits <= high[: len(digits)]


def public_on(source: Source, record: Record) -> date | None:
    days = [day_in(record[name]) for name in source.public_on.split() if record.get(name) is not None]
    return max(filter(None, days)) if days and all(days) else None


def as_rows(columns: Sequence[str], records: Sequence[Record]) -> Rows:
    data = [[record.get(name) for name in columns] for record in records]
    return Rows(columns=list(columns), data=data, total=len(data), returned=len(data))
