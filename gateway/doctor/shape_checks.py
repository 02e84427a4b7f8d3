"""Checks of quotes, calendars, lists of names and tables."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from ...contracts.answer import Rows
from ...contracts.datasets import Statement, Table
from ...contracts.errors import first_few
from ...contracts.instrument import Market
from ...contracts.outcomes import VendorFailure
from ...contracts.quotes import Tick
from ...contracts.search import Entry
from ...contracts.series import CalendarSpan
from ...policies import table_rows
from ...policies.quotes import is_possible
from ...policies.statement_versions import period_of
from ...policies.table_coverage import missing_months
from ...policies.table_rows import Record
from ...providers.datasets import STANDARD
from ...providers.quoting import checked_volume
from ...providers.tabular import VendorTable
from ..packaged_calendars import packaged_calendar
from ..routing.names import whole_list
from .report import Finding, Findings, equal, mismatch

_TABLE_DAY = date(2024, 9, 30)
_MOST_DAYS = {"companies": 1095}  # by category; a year of any other table has rows
_STATEMENT_PERIOD = date(2023, 12, 31)
_CODES = {
    "stock": ("600519.SH", "000001.SZ", "920002.BJ"),
    "index": ("000300.SH", "399001.SZ"),
    "fund": ("510300.SH", "159915.SZ", "161725.OF"),
}


def quote_findings(tick: Tick, now: datetime, *, is_index: bool) -> Findings:
    price = tick.last or tick.previous_close
    found = [Finding(field="last", expected="a price", got=str(price or "none"), ok=bool(price))]
    if tick.time > now + timedelta(days=1):
        found.append(mismatch("time", "one that has passed", tick.time.isoformat()))
    if not is_possible(tick):
        found.append(mismatch("last", "within the day's range", f"{tick.last}, in {tick.low} to {tick.high}"))
    if tick.last and tick.amount and not (is_index or checked_volume(tick.volume, tick.amount, tick.last)):
        found.append(mismatch("volume", f"about {tick.amount / tick.last:,.0f}", str(tick.volume or "none")))
    return Findings(found)


def calendar_findings(span: CalendarSpan, market: Market, start: date, end: date) -> Findings:
    known = set(packaged_calendar(market).possible_sessions(start, end))
    given = {day for day in span.sessions if start <= day <= end}
    found = [equal("sessions", len(known), len(given))]
    for day in sorted(known ^ given)[:3]:
        expected, got = ("open", "closed") if day in known else ("closed", "open")
        found.append(Finding(field="sessions", on=str(day), expected=expected, got=got, ok=False))
    return Findings(found, shape_only=False)


def name_findings(entries: list[Entry]) -> Findings:
    try:
        sound = whole_list(entries, len({entry.symbol for entry in entries}) // 2)
    except VendorFailure:
        return Findings([mismatch("names", "codes with names", f"few or none in {len(entries)} entries")])
    found = [Finding(field="names", expected="codes with names", got=str(len(sound)), ok=True)]
    # A wrong encoding shows only in a known name. On an ex-date, a mark takes the place of its last letter.
    for name in (entry.name for entry in sound if entry.symbol == "600519.SH"):
        found.append(Finding(field="name", expected="贵州茅台", got=name, ok="贵州茅" in name))
    return Findings(found)


def table_arguments(table: Table) -> dict[str, Any]:
    """Return the arguments of a small read that has rows."""
    dataset = table.dataset
    start = _TABLE_DAY - timedelta(days=min(dataset.default_days, _MOST_DAYS.get(dataset.category, 365)))
    arguments = {
        "start": _TABLE_DAY.replace(month=1, day=1) if table.one_read_a_year else start,
        "end": _TABLE_DAY,
        "date": _TABLE_DAY,
        "frequency": (table.frequencies or ("5",))[0],
    }
    # An optional code keeps a list short, but would leave one day's table empty.
    if "code!" in dataset.arguments or "date" not in dataset.argument_names:
        arguments["code"] = table.example or _code(dataset.code_type, table.exchanges)
    given = {name: value for name, value in arguments.items() if name in dataset.argument_names}
    return given | ({"year": str(_TABLE_DAY.year)} if table.one_read_a_year else {})


def table_findings(reply: VendorTable, table: Table) -> Findings:
    records = table_rows.typed(table, reply.records())
    # Over several years, a company may have made no report of the kind.
    if not records and (table.dataset.name not in STANDARD or _is_occasional(table)):
        return Findings([])
    declared = table.columns.split()
    figures = f"{table.ranked} {table.lines} {table.bars} {table.change_column}".split()
    keys = f"{table.dated_by} {table.public_on} {table.code_column} {table.industry_column}".split()
    needed = [name for name in declared if name in (*keys, *figures, *table.expects)]
    found = list(_column_findings(reply, declared, needed))
    numbers = [*table.unit_of, *table.numbers_as_text.split(), *figures]
    found += _cell_findings(
        records, numbers, filled=[*figures, *table.dated_by.split(), *table.public_on.split()[:1]]
    )
    try:
        table_rows.check_reply(table, table_arguments(table), records)
    except VendorFailure as failure:
        found.append(mismatch("rows", "those asked for", failure.detail))
    if table.months_apart:
        asked = table_arguments(table)
        in_range = table_rows.within_dates(table, asked, records)
        if records and not in_range:
            found.append(mismatch("rows", f"some from {asked['start']} to {asked['end']}", "none"))
        rows, days = Rows.of_records(reply.columns, in_range), (asked["start"], asked["end"])
        if in_range and (missing := missing_months(table, rows, (), days, asked["end"])):
            found.append(mismatch("rows", "one for each period", f"none for {first_few(missing)}"))
    found += (mismatch("rows", term, "another value") for term in table_rows.unkept_terms(table, records))
    return Findings(found)


def _is_occasional(table: Table) -> bool:
    return table.dataset.category == "companies" and "start" in table.dataset.argument_names


def statement_arguments(statement: Statement) -> dict[str, str]:
    return {"code": _code("stock", statement.exchanges), "year": str(_STATEMENT_PERIOD.year), "quarter": "4"}


def statement_findings(reply: VendorTable, statement: Statement) -> Findings:
    usual, symbol = statement.usual_fields.split(), statement_arguments(statement)["code"]
    records = reply.records()
    found = list(_column_findings(reply, [statement.code_column, *usual], [statement.code_column, *usual]))
    if not statement.numbers_as_text:
        found += _cell_findings(records, usual, filled=())
    codes = (record.get(statement.code_column) for record in records)
    if other := next((code for code in codes if not table_rows.is_same_code(code, symbol)), None):
        found.append(mismatch(statement.code_column, symbol, str(other)))
    if records and _STATEMENT_PERIOD not in map(period_of, records):
        found.append(mismatch("period", str(_STATEMENT_PERIOD), "no such row"))
    return Findings(found)


def _code(code_type: str, exchanges: Sequence[str] | None) -> str:
    codes = _CODES[code_type]
    return next((code for code in codes if code[7:] in (exchanges or ("SH",))), codes[0])


def _column_findings(reply: VendorTable, declared: Sequence[str], needed: Sequence[str]) -> Iterator[Finding]:
    """Require the columns that the gateway reads. The others are only handed on, and may come and go."""
    yield Finding(field="rows", expected="some", got=str(len(reply.rows)), ok=bool(reply.rows))
    if reply.rows:
        present = sum(name in reply.columns for name in declared)
        got = f"{present} of the {len(declared)} declared"
        yield Finding(field="columns", expected=", ".join(needed) or "some", got=got, ok=present > 0)
        yield from (mismatch(name, "a column", "none") for name in needed if name not in reply.columns)


def _cell_findings(
    records: Sequence[Record], numbers: Sequence[str], filled: Sequence[str]
) -> Iterator[Finding]:
    first: Mapping[str, object] = records[0] if records else {}
    for name in filter(first.__contains__, dict.fromkeys([*numbers, *filled])):
        cells = [cell for record in records if (cell := record[name]) is not None]
        if name in filled and not cells:
            yield mismatch(name, "values", "only blanks")
        elif name in numbers and (text := next((cell for cell in cells if isinstance(cell, str)), None)):
            yield mismatch(name, "numbers", f"the text {text[:40]!r}")
