"""The rows that were public on a day, and what is unsure about them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any

from ....contracts.answer import Rows
from ....contracts.errors import RequestError, unknown_name
from ....contracts.notices import coded
from ....policies.statement_versions import (
    LACKS_A_TABLE,
    REMARK,
    Version,
    due_day,
    may_be_restated,
    public_on,
)
from .sources import FoundVersions

_LEADING = ["period", "announced"]
_LISTED = 6
_RATIOS = "Flows and their ratios cover the year so far, and are not annualised. A fraction of 0.1 is 10%."


def answer_parts(
    found: FoundVersions, day: date, periods: Sequence[date], names: Sequence[str]
) -> dict[str, Any]:
    """Return the fields of a `TableAnswer` that follow from the versions."""
    held = [one for one in found.versions if one.period in periods]
    public, fields = public_on(held, day), _fields(found, names)
    served, dated = {one.period for one in public}, {one.period for one in held if one.announced}
    undated, unsure = {one.period for one in held if not one.announced}, list(filter(may_be_restated, public))
    absent = [one for one in periods if one not in dated | undated and due_day(one) < day]
    # Before its first report a company was not listed, so only later periods are holes.
    holes = [one for one in absent if any(version.period < one for version in found.versions)]
    lacking = [
        *filter(None, [found.problem]),
        *_said(undated - dated, "Left out, because nothing shows when the figures became public"),
        *_said(holes, f"{found.source} sent nothing for periods that were due"),
        *_said((one.period for one in public if LACKS_A_TABLE in one.row), "Some fields' tables gave no row"),
    ]
    remarks = [
        *_said(set(absent) - set(holes) if public else (), f"{found.source} has no reports as early as"),
        *_said(
            (one.period for one in unsure), f"May be restated, since {found.source} keeps no earlier version"
        ),
        *_said(
            undated & served,
            "The vendor also has other figures, with no date of their own, which are left out",
        ),
        *_providers_remarks(public, fields),
        *([_RATIOS] if public and found.table.quarterly_since else []),
    ]
    data = [[str(one.period), str(one.announced), *map(one.row.get, fields)] for one in public]
    parts: dict[str, Any] = {
        "status": "partial" if lacking else "available",
        "source": found.source if found.versions else None,
        "point_in_time": not unsure,
        "units": {field: unit for field in fields if (unit := found.table.unit_of(field))},
        "notices": [*coded("incomplete", lacking), *coded("remark", remarks)],
        "rows": Rows.whole([*_LEADING, *fields], data),
    }
    return parts if public else parts | _no_rows(found, lacking, bool(absent), held, day)


def _no_rows(
    found: FoundVersions, lacking: list[str], overdue: bool, held: list[Version], day: date
) -> dict[str, Any]:
    if found.unsupported:
        step = found.table.needs or f"Turn on {found.source}, or get its permission for this table."
        return {"status": "unsupported", "reason": found.problem, "next_step": step, "notices": []}
    if lacking or (overdue and not held):
        why = " ".join(lacking) or f"{found.source} has no rows for these periods."
        return {
            "status": "unavailable",
            "reason": f"{why} This does not show that nothing was public.",
            "next_step": "Check the code and the dates, or try again.",
            "notices": [],
        }
    known = "was public yet" if held else "was due yet, or is known to have been public,"
    return {
        "status": "no_data",
        "reason": f"No report for these periods {known} on {day}.",
        "next_step": "Give an earlier start or a later as_of.",
    }


def _fields(found: FoundVersions, names: Sequence[str]) -> list[str]:
    known = sorted({field for one in found.versions for field in one.row} - {REMARK, LACKS_A_TABLE})
    if list(names) == ["all"]:
        return known
    for name in names:
        if known and name not in (*known, *_LEADING, *found.table.usual_fields.split()):
            raise RequestError(unknown_name("field", name, known))
    return [name for name in names or found.table.usual_fields.split() if name not in _LEADING]


def _providers_remarks(public: Sequence[Version], fields: Sequence[str]) -> Iterator[str]:
    """Yield each remark once, if the field that it begins with is shown."""
    for remark in sorted({str(text) for one in public if (text := one.row.get(REMARK))}):
        if remark.split()[0] in fields:
            yield from _said((one.period for one in public if one.row.get(REMARK) == remark), remark)


def _said(periods: Iterable[date], what: str) -> list[str]:
    days = sorted(map(str, periods))
    listed = ", ".join(days) if len(days) <= _LISTED else f"{len(days)} periods from {days[0]} to {days[-1]}"
    return [f"{what}: {listed}."] if days else []
