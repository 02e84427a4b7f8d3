"""Checking that a vendor's table is the one that was asked for, before it is stored."""

from collections.abc import Sequence
from datetime import date

from ...contracts.outcomes import invalid
from .arguments import Arguments
from .entry import Source
from .records import Record, day_in, period


def check_reply(source: Source, arguments: Arguments, records: Sequence[Record]) -> bool:
    """Raises `VendorFailure` for another table. Gives False for the right one with a flaw."""
    identities = {"code": source.code_column, "industry": source.industry_column}
    for name in identities.keys() & arguments.keys():
        asked = arguments[name]
        for cell in filter(None, (record.get(identities[name]) for record in records)):
            if set(str(cell).upper().split(".")) != set(asked.split(".")):
                raise invalid(f"answered for {str(cell)[:20]}, not {asked}")
    if records and source.is_asked_for_days and not within_dates(source, arguments, records):
        raise invalid("answered for other dates")
    return not unkept_terms(source, records)


def within_dates(source: Source, arguments: Arguments, records: Sequence[Record]) -> list[Record]:
    """The records that fall on the days asked for, or have no readable day."""
    first = arguments.get("start") or arguments.get("date") or date.min
    last = arguments.get("end") or arguments.get("date") or date.max
    return [one for one in records if first <= (day_in(period(source, one)) or first) <= last]


def unkept_terms(source: Source, records: Sequence[Record]) -> list[str]:
    return [
        f"{column} = {value}"
        for column, value in source.expects.items()
        if any(one.get(column) not in (value, None) for one in records)
    ]
