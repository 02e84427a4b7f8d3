"""A company's statements as they were public on a day."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import anyio

from ...contracts.dates import parse_date
from ...contracts.errors import RequestError, unknown_name
from ...contracts.instrument import Instrument, market_today
from ...contracts.request import code_text, listed_words
from ...contracts.table import TableAnswer
from ...policies import messages
from ...policies.identity import taken_as
from ...policies.statement_versions import quarter_ends
from ...policies.strictness import insist_on_table
from ..engine import Engine
from ..search.directory import Directory
from .fundamentals_answer import answer_parts
from .fundamentals_catalog import BAOSTOCK_UNITS, STATEMENTS
from .fundamentals_reading import Found, from_baostock, from_tushare
from .reader import CACHE_MODES, TableReader

_YEARS_BACK = 3
_EARLIEST = date(1990, 1, 1)


def statement_named(name: object) -> str:
    if (known := str(name).strip().lower()) not in STATEMENTS:
        raise RequestError(unknown_name("statement", str(name), STATEMENTS))
    return known


def has_statements(instrument: Instrument) -> bool:
    return (instrument.market, instrument.type) == ("CN", "stock")


class Fundamentals:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def query(
        self,
        code: str,
        statement: str,
        as_of: date | str | None,
        *,
        start: date | str | None = None,
        end: date | str | None = None,
        fields: Sequence[str] | str | None = None,
        cache: str = "auto",
        strict: bool = False,
    ) -> TableAnswer:
        """A row for each period that ends from `start` to `end`, oldest first."""
        code = code_text(code)
        engine, statement, names = self._engine, statement_named(statement), listed_words(fields)
        if (asked := _day("as_of", as_of)) is None:
            raise RequestError(
                "as_of is required: reports come out months after their period and can be restated, so the "
                "figures depend on the day of asking. Give the day of the decision, or today's date."
            )
        if cache not in CACHE_MODES:
            raise RequestError(unknown_name("cache mode", cache, CACHE_MODES))
        day, snapshot = min(asked, engine.as_of or asked, self._today()), engine.snapshot
        notes = [messages.ceiling(day)] if day == engine.as_of and day < asked else []
        last = _day("end", end)
        first = _day("start", start) or _usual_start(min(last or day, day))
        if last and not quarter_ends(first, last):
            raise RequestError(f"No quarter ends from {first} to {last}. Give a range that holds one.")
        company = await self._company(code, download=cache != "only")
        symbol = company.symbol
        if company.name:
            notes.append(taken_as(code, company))
        if snapshot:
            from ..snapshots.frozen_tables import frozen_versions

            found = Found(*await anyio.to_thread.run_sync(frozen_versions, snapshot, symbol, statement))
            if found.source == "baostock" and first < (begins := _usual_start(snapshot.start)):
                found.problem = f"The snapshot holds no periods before {begins}."
            if day > snapshot.end:
                day = snapshot.end
                found.problem = f"The snapshot ends on {day}, and knows of no later announcement."
        else:
            deadline = anyio.current_time() + engine.configuration.settings.routing.deadline
            span = (first, min(last or day, day))
            found, passed_over = await self._read(symbol, statement, *span, names, cache, deadline)
            notes += passed_over
        if snapshot.made_up if snapshot else engine.configuration.origin == "sandbox":
            notes.append("The numbers are made up: they are from the sandbox.")
        parts = answer_parts(found, statement, day, first, min(last or day, day), names)
        parts["warnings"][:0] = notes
        if cache == "only" and not snapshot and parts["status"] == "unavailable":
            parts["next_step"] = "Ask again with `cache = auto`."
        answer = TableAnswer(
            **parts,
            name=statement,
            arguments={"code": symbol, "start": str(first), "end": str(last or day)},
            origin="snapshot" if snapshot else engine.configuration.origin,
            snapshot_id=snapshot.id if snapshot else None,
            as_of=day,
            cache=found.cache,
            attempts=found.attempts,
        )
        if strict or engine.strict:
            insist_on_table(answer)
        return answer

    async def versions(self, symbol: str, statement: str, start: date, end: date) -> Found:
        """Past the cache, with all that a query on any of these days would read by default."""
        found, _ = await self._read(symbol, statement, _usual_start(start), end, [], "refresh", None)
        if not found.versions and not found.problem:
            found.problem = f"{found.source} sent no rows, which does not show that there are none."
        return found

    async def _company(self, code: str, *, download: bool) -> Instrument:
        # A bare code of digits, such as 000001, can only mean the stock here.
        instrument, _, _ = await self._engine.part(Directory).identify(
            code, "market_price", None, "stock" if code.isdigit() else None, download=download
        )
        if not has_statements(instrument):
            raise RequestError(
                f"Only mainland stocks have statements here, and {instrument.symbol} is not one."
            )
        return instrument

    async def _read(
        self,
        symbol: str,
        statement: str,
        first: date,
        last: date,
        names: list[str],
        cache: str,
        deadline: float | None,
    ) -> tuple[Found, list[str]]:
        """The vendors name their indicators differently, so `names` can settle which one is asked."""
        reader = self._engine.part(TableReader)
        keyless = statement == "indicators" and not symbol.endswith(".BJ")
        theirs = bool(BAOSTOCK_UNITS.keys() & names)
        if keyless and theirs:
            return await from_baostock(reader, symbol, first, last, cache, deadline), []
        falls_back = keyless and names in ([], ["all"]) and not reader.to_enable("baostock")
        share = deadline - 0.4 * (deadline - anyio.current_time()) if deadline and falls_back else deadline
        found = await from_tushare(reader, symbol, statement, self._today(), cache, share)
        if found.versions or not falls_back:
            return found, []
        other = await from_baostock(reader, symbol, first, last, cache, deadline)
        other.attempts[:0] = found.attempts
        why = found.problem or "tushare sent no rows."
        return other, [f"{why} baostock was asked instead; its fields differ."] if found.attempts else []

    def _today(self) -> date:
        return market_today("CN", self._engine.configuration.clock())


def _usual_start(day: date) -> date:
    return date(day.year - _YEARS_BACK, 1, 1)


def _day(name: str, given: Any) -> date | None:
    if given in (None, ""):
        return None
    try:
        day = parse_date(given.isoformat()[:10] if isinstance(given, date) else str(given))
    except ValueError as error:
        raise RequestError(f"{name}: {error}") from None
    if not _EARLIEST <= day <= date(2999, 12, 31):
        raise RequestError(f"{name}: give a day from 1990 to 2999, not {day}.")
    return day
