"""Reads a vendor's table: its parameters, numbers and dates, and whether it is the right one."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from operator import itemgetter
from typing import Any

from ..contracts.answer import Cell
from ..contracts.datasets import Table
from ..contracts.outcomes import invalid

Record = dict[str, Cell]

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")
_DECIMALS = re.compile(r"(?:-?[0-9]{1,18}\.[0-9]++(?:,(?=.)|\Z))++")
_DAY = re.compile("([0-9]{4})[^0-9]?([0-9]{2})[^0-9]?([0-9]{2})")
_LONE_DIGIT = re.compile("(?<![0-9Q])[0-9](?![0-9])")  # as in 2024/9/3


def filled_params(templates: Mapping[str, str], arguments: Mapping[str, Any]) -> dict[str, str]:
    """Fill in a table's templates, which may also spell the code as sh.600519 and a day as its quarter."""
    values, params = dict(arguments), {}
    if "code" in values:
        code, _, exchange = values["code"].rpartition(".")
        values["prefixed_code"] = f"{exchange.lower()}.{code}"
    for name in {"start", "end"} & arguments.keys():
        values[f"{name}_quarter"] = f"{values[name].year}Q{(values[name].month + 2) // 3}"
    for name, template in templates.items():
        with suppress(KeyError):
            params[name] = template.format_map(values)
    return params


def typed(table: Table, records: Sequence[Record]) -> Sequence[Record]:
    """Read the numbers of a vendor that sends only text. What is not plainly a number stays text."""
    if not (columns := table.numbers_as_text.split()):
        return records
    rows = [
        {name: None if cell == "" else cell for name, cell in one.items()} if "" in one.values() else {**one}
        for one in records
    ]
    for name in columns:
        texts = [one for one in rows if isinstance(one.get(name), str)]
        for one, cell in zip(texts, _numbers_in(list(map(itemgetter(name), texts))), strict=True):
            one[name] = cell
    return rows


def _numbers_in(texts: Sequence[Any]) -> Iterable[Cell]:
    if _DECIMALS.fullmatch(joined := ",".join(texts)) and joined.count(",") < len(texts):
        return map(float, texts)  # the usual column, which one search settles in a third of the time
    matches = zip(texts, map(_NUMBER.fullmatch, texts), strict=True)
    return (text if not match else float(text) if match[1] else int(text) for text, match in matches)


def number(cell: Cell) -> float | None:
    return cell if isinstance(cell, (int, float)) and math.isfinite(cell) else None


def day_in(cell: Cell) -> date | None:
    return _day_at_start(str(cell)[:10])


@lru_cache(maxsize=8192)  # an answer reads each row's day several times, and most tables share their days
def _day_at_start(text: str) -> date | None:
    match = _DAY.match(text)
    try:
        return date.fromisoformat("-".join(match.groups())) if match else None
    except ValueError:
        return None


def period(dated_by: str, record: Record) -> str:
    """Return the record's day, month or quarter, as text that sorts by time."""
    if isinstance(cell := record.get(dated_by), str) and _DAY.fullmatch(cell):
        return cell
    text = "-".join([str(record.get(name) or "").zfill(2) for name in dated_by.split()])
    return _LONE_DIGIT.sub(lambda digit: f"0{digit[0]}", text)


def month_in(when: str) -> int | None:
    """Count the months from year 0 to a day, a month, or the last month of a quarter."""
    if match := re.match("([0-9]{4})(?:Q([1-4])|[^0-9]?(0[1-9]|1[0-2]))", when):
        return 12 * int(match[1]) + (3 * int(match[2]) if match[2] else int(match[3])) - 1
    return None


def month_of(day: date) -> int:
    """Count the months from year 0 to this day, as `month_in` does for text."""
    return 12 * day.year + day.month - 1


def month_text(month: int) -> str:
    return f"{month // 12:04}-{month % 12 + 1:02}"


def falls_in(when: str, first: str, last: str) -> bool:
    """Return whether a day, month or quarter touches the range of two ISO days. An unreadable one may."""
    low, high = (day.replace("-", "") for day in (first, last))
    if re.fullmatch("[0-9]{4}Q[1-4]", when):
        low, high = (f"{day[:4]}Q{(int(day[4:6]) + 2) // 3}" for day in (low, high))
        return low <= when <= high
    digits = re.sub("[^0-9]", "", when)[:8]
    if not re.fullmatch("[0-9]{6}([0-9]{2})?", digits):
        return True
    return low[: len(digits)] <= digits <= high[: len(digits)]


def public_on(table: Table, record: Record) -> date | None:
    days = [day_in(record[name]) for name in table.public_on.split() if record.get(name) is not None]
    return max(filter(None, days)) if days and all(days) else None


def is_same_code(cell: Cell, symbol: str) -> bool:
    """Return whether a cell names the symbol, as 600519.SH and sh.600519 both do."""
    return set(str(cell).upper().split(".")) == set(symbol.split("."))


def check_reply(table: Table, arguments: Mapping[str, Any], records: Sequence[Record]) -> bool:
    """Raise `VendorFailure` for another table. Return False for the right one with a flaw."""
    identities = {"code": table.code_column, "industry": table.industry_column}
    for name in filter(arguments.__contains__, identities):
        asked = arguments[name]
        for cell in filter(None, dict.fromkeys(record.get(identities[name]) for record in records)):
            if not is_same_code(cell, asked):
                raise invalid(f"answered for {str(cell)[:20]}, not {asked}")
    is_about_the_days = any(within_dates(table, arguments, [record]) for record in records)
    if records and table.is_asked_for_days and not is_about_the_days:
        raise invalid("answered for other dates")
    return not unkept_terms(table, records)


def within_dates(table: Table, arguments: Mapping[str, Any], records: Sequence[Record]) -> list[Record]:
    """Return, oldest first, the records that fall on the days asked for or have no readable period."""
    first = arguments.get("start") or arguments.get("date") or date.min
    last = arguments.get("end") or arguments.get("date") or date.max

    def is_within(when: str) -> bool:
        return first <= day <= last if (day := day_in(when)) else falls_in(when, str(first), str(last))

    periods = (period(table.dated_by, one) for one in records)
    return [
        one for when, one in sorted(zip(periods, records, strict=True), key=itemgetter(0)) if is_within(when)
    ]


def unkept_terms(table: Table, records: Sequence[Record]) -> list[str]:
    return [
        f"{column} = {value}"
        for column, value in table.expects.items()
        if any(one.get(column) not in (value, None) for one in records)
    ]
