"""Every version of a company's statement, from one vendor."""

from dataclasses import dataclass, field
from datetime import date
from functools import partial

from ...contracts.answer import Attempt, CacheInfo
from ...contracts.outcomes import Outcome, invalid
from ...policies.statement_versions import (
    REPORT_TYPES,
    Record,
    Version,
    due_day,
    period_of,
    quarter_ends,
    versions_of,
)
from .fundamentals_catalog import BAOSTOCK_API, STATEMENTS
from .reader import TableRead, TableReader

_BAOSTOCK_BEGINS = date(2007, 1, 1)


@dataclass
class Found:
    source: str | None
    versions: list[Version] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    cache: CacheInfo = field(default_factory=CacheInfo)
    problem: str | None = None  # with versions, they are stale or some periods are lacking
    unsupported: bool = False


async def from_tushare(
    reader: TableReader, symbol: str, statement: str, today: date, cache: str, deadline: float | None
) -> Found:
    """The whole history: its date arguments would hide versions."""
    entry, reads = STATEMENTS[statement], []
    for kind in [{}] if statement == "indicators" else [{"report_type": one} for one in sorted(REPORT_TYPES)]:
        read = await reader.read(
            "tushare",
            entry.api,
            {"ts_code": symbol, **kind},
            fields=entry.fields.split(),
            page_rows=entry.page_rows,
            cache=cache,
            last_day=today,
            deadline=deadline,
            check=partial(_check, symbol, None),
        )
        reads.append(read)
        if read.cut or (read.failure and not read.rows):
            # Without every type of report, a restated figure could pass for the original.
            return _gathered("tushare", reads, [])
    return _gathered("tushare", reads, [row for read in reads for row in read.records()])


async def from_baostock(
    reader: TableReader, symbol: str, first: date, last: date, cache: str, deadline: float | None
) -> Found:
    code, reads, rows = f"{symbol[-2:].lower()}.{symbol[:6]}", [], list[Record]()
    for period in reversed(quarter_ends(max(first, _BAOSTOCK_BEGINS), last)):
        params = {"code": code, "year": str(period.year), "quarter": str(period.month // 3)}
        check = partial(_check, code, period)
        read = await reader.read(
            "baostock",
            BAOSTOCK_API,
            params,
            cache=cache,
            last_day=due_day(period),
            deadline=deadline,
            check=check,
        )
        reads.append(read)
        rows += map(_with_numbers, read.records())
        if read.failure and not read.rows and cache != "only":
            break
    return _gathered("baostock", reads, rows)


def _check(code: str, period: date | None, rows: list[Record]) -> bool:
    if any((row.get("ts_code") or row.get("code")) != code or not period_of(row) for row in rows):
        raise invalid("sent rows that name another company or no period")
    if period and any(period_of(row) != period for row in rows):
        raise invalid(f"answered for another period than {period}")
    return True


def _with_numbers(row: Record) -> Record:
    for name, cell in row.items():
        try:
            row[name] = float(cell) if cell else None
        except ValueError:
            continue
    return row


def _gathered(source: str, reads: list[TableRead], rows: list[Record]) -> Found:
    found = Found(source, attempts=[attempt for read in reads for attempt in read.attempts])
    if states := {read.cache.state for read in reads}:
        age = max(read.cache.age_seconds for read in reads)
        state = "stale" if "stale" in states else "miss" if "miss" in states else "hit"
        found.cache = CacheInfo.model_validate({"state": state, "age_seconds": age})
    if failure := next((read.failure for read in reversed(reads) if read.failure), None):
        found.problem = f"{source}: {failure.outcome.value} ({failure.detail or 'no detail'})."
        found.unsupported = failure.outcome is Outcome.UNSUPPORTED
    elif any(read.cut for read in reads):
        found.problem = f"{source} has more rows than could be read."
    found.versions = versions_of(rows)
    return found
