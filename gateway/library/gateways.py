"""`Gateway` and `AsyncGateway`."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import date
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypedDict, TypeVar, Unpack

from ...contracts.answer import Answer
from ...contracts.comparison import Comparison
from ...contracts.errors import CrossquoteError, PanelWarning, RequestError, SettingsError, StrictError
from ...contracts.instrument import Basis
from ...contracts.quotes import QuotesAnswer
from ...contracts.request import HistoryRequest
from ...contracts.search import SearchResult
from ...contracts.table import TableAnswer
from ...providers import Provider
from ..comparing import compare
from ..configuration import Clock, Location, system_clock
from ..engine import Engine
from ..quotes.latest import Quotes
from ..search.directory import Directory
from ..starting import Options
from .engine_thread import EngineThread

if TYPE_CHECKING:
    from ..sandboxed import Sandbox
    from ..snapshots.panel import Panel

__all__ = [
    "Answer",
    "AsyncGateway",
    "CrossquoteError",
    "Gateway",
    "PanelWarning",
    "RequestError",
    "SettingsError",
    "StrictError",
]

_Result = TypeVar("_Result")
_Work = Callable[[Engine], Awaitable[_Result]]
_Day = date | str | None


class _Fields(TypedDict, total=False):
    market: str | None
    type: str | None
    frequency: str | None
    cache: str | None
    provider: str | None
    as_of: _Day
    strict: bool


class PanelFields(_Fields, total=False):
    output: str


class HistoryFields(_Fields, total=False):
    adjust: str | None
    metrics: Sequence[str] | None
    limit: int | None
    offset: int | None


class StatementFields(TypedDict, total=False):
    start: _Day
    end: _Day
    fields: Sequence[str] | str | None
    cache: str
    strict: bool


def _history(basis: Basis, code: str, start: _Day, end: _Day, fields: Mapping[str, object]) -> _Work[Answer]:
    request = HistoryRequest.parse({"code": code, "start": start, "end": end, **fields})

    async def read(engine: Engine) -> Answer:
        return (await engine.history(basis, request)).with_page(request.offset or 0, request.limit)

    return read


def _range(start: _Day, end: _Day, cache: str | None, as_of: _Day, strict: bool) -> dict[str, object]:
    return {"start": start, "end": end, "cache": cache, "as_of": as_of, "strict": strict}


def _panel(
    symbols: Sequence[str] | PathLike[str], field: str, fields: Mapping[str, object]
) -> _Work["Panel"]:
    from ..snapshots.panel import read_panel

    return lambda engine: read_panel(engine, symbols, field, fields)


def _fundamentals(code: str, statement: str, as_of: _Day, options: StatementFields) -> _Work[TableAnswer]:
    from ..datasets.fundamentals import Fundamentals

    return lambda engine: engine.part(Fundamentals).query(code, statement, as_of, **options)


def _dataset(
    name: str, arguments: Mapping[str, object], fields: object, as_of: _Day, cache: str, strict: bool
) -> _Work[TableAnswer]:
    from ..datasets.querying import Datasets

    return lambda engine: engine.part(Datasets).query(
        name, arguments, fields=fields, as_of=as_of, cache=cache, strict=strict
    )


def _sql(query: str, as_of: _Day, snapshot: str | None, strict: bool) -> _Work[TableAnswer]:
    from ..sql import Sql

    return lambda engine: engine.part(Sql).run(query, as_of=as_of, snapshot=snapshot, strict=strict)


class _Base:
    def __init__(
        self,
        config: Location | Mapping[str, Any] | None = None,
        *,
        home: Location | None = None,
        sandbox: "bool | Sandbox" = False,
        clock: Clock = system_clock,
        providers: Sequence[type[Provider]] | None = None,
        snapshot: Location | None = None,
        as_of: _Day = None,
        strict: bool = False,
    ) -> None:
        """
        config: a settings file, or its tables as a mapping. Default: `config.toml` in the home, if any.
        home: the folder of settings, cache and state. Default: `CROSSQUOTE_HOME`, or the user's folders.
        sandbox: use stand-in vendors with made-up numbers, and a throwaway home.
        clock: gives the time, with its zone.
        providers: provider classes to use in place of the installed ones.
        snapshot: answer from this snapshot alone, given by name or folder.
        as_of: show nothing that was not public by the end of this day. No read can lift it.
        strict: every read raises `StrictError` unless it is complete, fresh and without an open conflict.
        """
        self._thread = EngineThread(Options(config, home, sandbox, clock, providers, snapshot, as_of, strict))
        self._close = weakref.finalize(self, self._thread.close)


class Gateway(_Base):
    """Safe to share between threads. Keep one for many reads: its connections and workers stay warm.

    A read raises `RequestError` for a bad request. Whatever vendors do ends in an answer with a `status`.
    """

    def price_history(
        self, code: str, start: _Day = None, end: _Day = None, **fields: Unpack[HistoryFields]
    ) -> Answer:
        """Prices of a stock, index or ETF, both ends inclusive."""
        return self._run(_history("market_price", code, start, end, fields))

    def nav_history(
        self, code: str, start: _Day = None, end: _Day = None, **fields: Unpack[HistoryFields]
    ) -> Answer:
        """Unit NAVs of a mainland fund, both ends inclusive."""
        return self._run(_history("unit_nav", code, start, end, fields))

    def panel(
        self,
        symbols: Sequence[str] | PathLike[str],
        field: str = "close",
        start: _Day = None,
        end: _Day = None,
        *,
        adjust: str = "none",
        **fields: Unpack[PanelFields],
    ) -> "Panel":
        """One field of many symbols, aligned on dates. A symbol that fails does not sink the rest."""
        return self._run(_panel(symbols, field, {"start": start, "end": end, "adjust": adjust, **fields}))

    def compare(
        self,
        codes: Sequence[str],
        start: _Day = None,
        end: _Day = None,
        *,
        cache: str | None = None,
        as_of: _Day = None,
        strict: bool = False,
    ) -> Comparison:
        """Up to 50 instruments side by side. For a NAV, write 161725.OF."""
        return self._run(partial(compare, codes=codes, fields=_range(start, end, cache, as_of, strict)))

    def search(
        self, query: str, *, market: str | None = None, type: str | None = None, limit: int = 10
    ) -> SearchResult:
        """Instruments by code, name, pinyin or initials, best first."""
        return self._run(lambda engine: engine.part(Directory).search(query, market, type, limit))

    def quotes(
        self,
        codes: Sequence[str],
        *,
        market: str | None = None,
        type: str | None = None,
        provider: str | None = None,
        strict: bool = False,
    ) -> QuotesAnswer:
        """The latest prices of up to 100 instruments."""
        return self._run(
            lambda engine: engine.part(Quotes).latest(codes, market, type, provider, strict=strict)
        )

    def fundamentals(
        self, code: str, statement: str, as_of: _Day = None, **options: Unpack[StatementFields]
    ) -> TableAnswer:
        """Each period's statement as it was public on `as_of`, which is required."""
        return self._run(_fundamentals(code, statement, as_of, options))

    def dataset(
        self,
        name: str,
        *,
        fields: Sequence[str] | None = None,
        as_of: _Day = None,
        cache: str = "auto",
        strict: bool = False,
        **arguments: object,
    ) -> TableAnswer:
        """A table of the catalog, with the vendor's own columns."""
        return self._run(_dataset(name, arguments, fields, as_of, cache, strict))

    def sql(
        self, query: str, *, as_of: _Day = None, snapshot: str | None = None, strict: bool = False
    ) -> TableAnswer:
        """One SELECT over the gateway's snapshot, or the one named."""
        return self._run(_sql(query, as_of, snapshot, strict))

    def describe(self) -> dict[str, Any]:
        """The providers, their state and the calendars' reach. No vendor is contacted."""
        return self._run(Engine.describe)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, work: _Work[_Result]) -> _Result:
        future = self._thread.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C


class AsyncGateway(_Base):
    """`Gateway` for asyncio. Cancelling a read does not fail an identical one."""

    async def price_history(
        self, code: str, start: _Day = None, end: _Day = None, **fields: Unpack[HistoryFields]
    ) -> Answer:
        return await self._run(_history("market_price", code, start, end, fields))

    async def nav_history(
        self, code: str, start: _Day = None, end: _Day = None, **fields: Unpack[HistoryFields]
    ) -> Answer:
        return await self._run(_history("unit_nav", code, start, end, fields))

    async def panel(
        self,
        symbols: Sequence[str] | PathLike[str],
        field: str = "close",
        start: _Day = None,
        end: _Day = None,
        *,
        adjust: str = "none",
        **fields: Unpack[PanelFields],
    ) -> "Panel":
        return await self._run(
            _panel(symbols, field, {"start": start, "end": end, "adjust": adjust, **fields})
        )

    async def compare(
        self,
        codes: Sequence[str],
        start: _Day = None,
        end: _Day = None,
        *,
        cache: str | None = None,
        as_of: _Day = None,
        strict: bool = False,
    ) -> Comparison:
        return await self._run(partial(compare, codes=codes, fields=_range(start, end, cache, as_of, strict)))

    async def search(
        self, query: str, *, market: str | None = None, type: str | None = None, limit: int = 10
    ) -> SearchResult:
        return await self._run(lambda engine: engine.part(Directory).search(query, market, type, limit))

    async def quotes(
        self,
        codes: Sequence[str],
        *,
        market: str | None = None,
        type: str | None = None,
        provider: str | None = None,
        strict: bool = False,
    ) -> QuotesAnswer:
        return await self._run(
            lambda engine: engine.part(Quotes).latest(codes, market, type, provider, strict=strict)
        )

    async def fundamentals(
        self, code: str, statement: str, as_of: _Day = None, **options: Unpack[StatementFields]
    ) -> TableAnswer:
        return await self._run(_fundamentals(code, statement, as_of, options))

    async def dataset(
        self,
        name: str,
        *,
        fields: Sequence[str] | None = None,
        as_of: _Day = None,
        cache: str = "auto",
        strict: bool = False,
        **arguments: object,
    ) -> TableAnswer:
        return await self._run(_dataset(name, arguments, fields, as_of, cache, strict))

    async def sql(
        self, query: str, *, as_of: _Day = None, snapshot: str | None = None, strict: bool = False
    ) -> TableAnswer:
        return await self._run(_sql(query, as_of, snapshot, strict))

    async def describe(self) -> dict[str, Any]:
        return await self._run(Engine.describe)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _run(self, work: _Work[_Result]) -> _Result:
        return await asyncio.wrap_future(self._thread.submit(work))
