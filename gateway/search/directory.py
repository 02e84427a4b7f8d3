"""Search, and names in the place of codes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any, get_args

import anyio

from ...contracts.errors import RequestError, quoted, unknown_name
from ...contracts.instrument import Basis, Instrument, InstrumentType, Market
from ...contracts.search import Entry, ListState, Match, SearchResult
from ...policies.identity import basis_of, is_name, resolve
from ...policies.matching import Hit, Index, best, folded, may_be_pinyin, merged
from ...providers.listing import Lister
from .name_lists import NameList

if TYPE_CHECKING:
    from ..engine import Engine

MAX_MATCHES = 100
_LONGEST_QUERY = 64
_CANDIDATES_SHOWN = 8
_LONGEST_TICKER = 5
_ABROAD = (
    "Only the best-known HK and US names are listed. Any other works by its code, as in 00388.HK or IBM."
)


@cache
def _built_in() -> Index:
    return Index(merged(()))


class Directory:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._lists: dict[str, NameList] = {}
        self._index, self._indexed = _built_in(), list[float]()
        self._indexing = anyio.Lock()
        self._no_tickers: set[str] = set()

    async def search(
        self, query: object, market: str | None = None, type: str | None = None, limit: int = 10
    ) -> SearchResult:
        # A number may be part of a name, as 300 is, so search takes any.
        query = str(query) if isinstance(query, Integral) and not isinstance(query, bool) else query
        if not isinstance(query, str) or not folded(query) or len(query) > _LONGEST_QUERY:
            raise RequestError(f"query: give a code, name or pinyin of up to {_LONGEST_QUERY} characters.")
        if not isinstance(limit, int) or not 1 <= limit <= MAX_MATCHES:
            raise RequestError(f"limit: give a whole number from 1 to {MAX_MATCHES}, not {quoted(limit)}.")
        market, type = _chosen("market", market, Market), _chosen("type", type, InstrumentType)
        index, lists = (_built_in(), []) if market in ("HK", "US") else await self._loaded(download=True)
        symbols = []
        if not query.strip().isdigit() or len(query.strip()) == 5:
            with suppress(RequestError):
                symbols.append(resolve(query, basis_of(query)).symbol)
        hits = list(islice(_among(index.find(query, symbols), market, type), limit + 1))
        gaps = [] if market in ("HK", "US") else self._gaps(lists, type)
        warnings = [*gaps, *(_failure(one) for one in lists if one.failure and not gaps)]
        if market in ("HK", "US") or (not hits and market is None):
            warnings.append(_ABROAD)
        incomplete = gaps or any(not one.entries and type in (None, *one.holds) for one in lists)
        return SearchResult(
            query=query,
            status="available" if not incomplete else "partial" if hits else "unavailable",
            origin=self._engine.configuration.origin,
            matches=[
                Match(
                    symbol=e.symbol,
                    name=e.name,
                    market=e.market,
                    type=e.type,
                    delisted=e.delisted,
                    matched=kind,
                )
                for e, kind in hits[:limit]
            ],
            truncated=len(hits) > limit,
            lists=lists,
            warnings=warnings,
        )

    async def identify(
        self,
        given: str,
        basis: Basis | None,
        market: Market | None,
        type: InstrumentType | None,
        *,
        download: bool = True,
    ) -> tuple[Instrument, Basis]:
        """The instrument has a `name` only if it was reached through one."""
        given = given.strip()
        entry = await self._meant(given, basis, market, type, download)
        if entry is None:
            basis = basis or basis_of(given, type)
            return resolve(given, basis, market, type), basis
        basis = basis or basis_of(entry.symbol)
        return resolve(entry.symbol, basis, None, entry.type).model_copy(update={"name": entry.name}), basis

    async def _meant(
        self, given: str, basis: Basis | None, market: Market | None, type: str | None, download: bool
    ) -> Entry | None:
        """None for what is to be read as a code."""
        only_a_name = is_name(given) or (basis == "unit_nav" and given.isalpha() and given.islower())
        if type == "index" and given.isascii() and given.isalnum() and given.isupper():
            only_a_name = False  # as in SP400
        if len(given) > _LONGEST_QUERY or not (only_a_name or given.isalpha()):
            return None
        type = "fund" if basis == "unit_nav" else "etf" if basis and type == "fund" else type
        hits = best(list(_among(_built_in().find(given), market, type)))
        # Up to four letters, or five capitals, are a ticker whatever they spell.
        wordy = only_a_name or len(given) > _LONGEST_TICKER - (not given.isupper())
        if hits and hits[0].kind == "name" and wordy:
            return _only(given, hits)
        if not only_a_name and not (may_be_pinyin(given) and market in (None, "CN")):
            return None
        if market in ("HK", "US"):
            raise RequestError(f"{quoted(given)} is not a code or a known name. {_ABROAD}")
        index, lists = await self._loaded(download=download)
        found = list(_among(index.find(given), market, type))
        if type is None:  # an ETF is listed as a fund too, and its name means its price
            traded = {hit.entry.symbol[:6] for hit in found if hit.entry.type == "etf"}
            found = [hit for hit in found if hit.entry.type != "fund" or hit.entry.symbol[:6] not in traded]
        hits = best(found)
        ticker_too = not only_a_name and market is None and len(given) <= _LONGEST_TICKER
        if ticker_too:
            # Against a ticker, only a stock's exact initials or pinyin count.
            hits = [h for h in hits if h.entry.type == "stock" and h.kind != "part"]
            if not hits:
                return None
        # A part of a name is only known to be clear once its rivals have been seen.
        gaps = self._gaps(lists, type or ("stock" if hits and hits[0].entry.type == "stock" else None))
        if gaps and not (hits and hits[0].kind == "name"):
            raise RequestError(f"{quoted(given)} could not be looked up as a name. {' '.join(gaps)}")
        if ticker_too and len(hits) == 1:
            await self._rule_out_ticker(given, hits, ask=download)
        if hits:
            return _only(given, hits)
        near = f" Nearest: {_listed(found)}." if found else ""
        raise RequestError(
            f"{quoted(given)} is not a code, and no listed name clearly matches it.{near} "
            f"Search for a part of the name, or give a code such as 600519.SH or 161725.OF. {_ABROAD}"
        )

    async def _rule_out_ticker(self, given: str, hits: list[Hit], *, ask: bool) -> None:
        """No list of US tickers is held, so a vendor of quotes must say that there is no such one."""
        from ..quotes.latest import Quotes

        if given in self._no_tickers:
            return
        ticker = resolve(given, "market_price", "US")
        exists = await self._engine.part(Quotes).is_quoted(ticker) if ask else None
        if exists is not False:
            doubt = "" if exists else ", which could not be checked"
            raise RequestError(
                f"{quoted(given)} could be {_listed(hits)} or the US ticker {ticker.symbol}{doubt}. "
                "Give one of these codes, or the market."
            )
        self._no_tickers.add(given)

    async def probe(self, provider: str) -> dict[str, Any]:
        return await self._enabled()[provider].probe()

    def _enabled(self) -> dict[str, NameList]:
        members = sorted(self._engine.roster.enabled, key=lambda member: member.source("CN").priority)
        for member in members:
            if isinstance(member.provider, Lister) and member.name not in self._lists:
                self._lists[member.name] = NameList(self._engine, member, member.provider)
        return {member.name: self._lists[member.name] for member in members if member.name in self._lists}

    async def _loaded(self, *, download: bool) -> tuple[Index, list[ListState]]:
        if not self._engine.live:  # today's names and delistings are knowledge of the future
            return _built_in(), []
        lists = self._enabled().values()
        async with anyio.create_task_group() as tasks:
            for one in lists:
                tasks.start_soon(partial(one.load, download=download))
        async with self._indexing:
            states, versions = [one.state for one in lists], [one.read_at for one in lists]
            if versions != self._indexed:
                entries = [one.entries for one in lists]
                self._index = await anyio.to_thread.run_sync(lambda: Index(merged(entries)))
                self._indexed = versions
            return self._index, states

    def _gaps(self, lists: list[ListState], type: str | None) -> list[str]:
        """Why a mainland instrument of this type could be missing."""
        if not self._engine.live:
            return ["With `snapshot` or `as_of`, only the built-in names are known. Give the code."]
        held = {kind for one in lists if one.entries for kind in one.holds}
        missing = [kind for kind in ((type,) if type else ("stock", "fund")) if kind not in held]
        if not missing:
            return []
        causes = [_failure(one) for one in lists if not one.entries and set(one.holds) & set(missing)]
        step = (
            "Give the code, or try again later." if causes else "Give the code, or enable a provider of one."
        )
        return [f"No list of {' or '.join(missing)} names is loaded.", *causes, step]


def _failure(state: ListState) -> str:
    if state.age_seconds is not None:
        days = state.age_seconds / 86400
        return f"The list from {state.provider} is {days:.1f} days old: its refresh failed ({state.failure})."
    return (
        f"The list from {state.provider} could not be loaded ({state.failure or 'it is not in the cache'})."
    )


def _among(hits: Iterator[Hit], market: str | None, type: str | None) -> Iterator[Hit]:
    return (hit for hit in hits if type in (None, hit.entry.type) and market in (None, hit.entry.market))


def _only(given: str, hits: list[Hit]) -> Entry:
    if len(hits) > 1:
        raise RequestError(f"{quoted(given)} could be {_listed(hits)}. Give one of these codes.")
    return hits[0].entry


def _listed(hits: list[Hit]) -> str:
    shown = " or ".join(
        f"{entry.symbol} ({entry.name}{', delisted' if entry.delisted else ''})"
        for entry, _ in hits[:_CANDIDATES_SHOWN]
    )
    return shown + (f" or {len(hits) - _CANDIDATES_SHOWN} more" if len(hits) > _CANDIDATES_SHOWN else "")


def _chosen(what: str, given: object, choices: Any) -> str | None:
    if given in (None, ""):
        return None
    known: dict[str, str] = {name.lower(): name for name in get_args(choices)}
    if str(given).lower() not in known:
        raise RequestError(unknown_name(what, given, known.values()))
    return known[str(given).lower()]
