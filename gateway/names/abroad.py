"""HK and US names: from the exchanges' lists, and from a vendor's suggestions where those have none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import islice
from typing import NamedTuple

import anyio

from ...contracts.instrument import Market
from ...contracts.search import Entry, ListState
from ...policies.company_names import is_chinese, plain_name
from ...policies.matching import Hit, SearchIndex, folded, standing
from ...providers.listing import Suggester
from ..routing.names import SuggestionRead
from ..routing.read import Budget
from ..routing.registry import ranked
from ..routing.router import Router
from ..storage.store import Store
from ..tasks import task_group
from .index import NameIndex, built_in, failure_of, filtered
from .spelling import tidied

ABROAD: tuple[Market, ...] = ("HK", "US")
_MOST_HITS = 101  # from one market; a search shows at most a hundred
_READ = SuggestionRead()


class LookupLimits(NamedTuple):
    """What one look-up may do."""

    download: bool  # lists
    suggest: bool  # which sends the user's words to a vendor
    deadline: float  # on anyio's clock


@dataclass
class HitsAbroad:
    """The HK and US securities that match a name, and the lists that were searched."""

    hits: list[Hit] = field(default_factory=list)  # best first
    lists: list[ListState] = field(default_factory=list)
    # For each market whose names were not seen, what failed. Nothing did if no source could be asked.
    unseen: dict[Market, list[str]] = field(default_factory=dict)

    @property
    def failures(self) -> list[str]:
        return list(dict.fromkeys(cause for causes in self.unseen.values() for cause in causes))


class NamesAbroad:
    def __init__(self, router: Router, store: Store, *, live: bool) -> None:
        self._router, self._live = router, live
        self.lists = {market: NameIndex(router, store, market, live=live) for market in ABROAD}

    async def find(
        self,
        query: str,
        markets: Sequence[Market],
        type: str | None,
        limits: LookupLimits,
        symbols: Sequence[str] = (),
    ) -> HitsAbroad:
        """Return what the lists have. For Chinese, suggestions are added where a market's list has none."""
        chinese, found = is_chinese(query), HitsAbroad()
        # No US list has Chinese names.
        listed = [market for market in markets if not (chinese and market == "US")]
        if limits.download:
            with anyio.CancelScope(deadline=limits.deadline):
                async with task_group() as tasks:
                    for market in listed:
                        tasks.start_soon(self.lists[market].load_whole)
        indexes = {}
        for market in markets:
            index, states = built_in(market), list[ListState]()
            if market in listed:
                index, states = await self.lists[market].loaded(download=False)
            indexes[market] = index
            found.lists += states
            if not any(one.entries for one in states) or (chinese and not await self._has_chinese(market)):
                asked = (one for one in states if not one.entries and limits.download)
                found.unseen[market] = [failure_of(one) for one in asked]
        found.hits = _best_first(_hits_in(index, query, symbols, type) for index in indexes.values())
        if chinese and found.unseen:
            await self.add_suggestions(found, query, markets, type, limits)
        return found

    async def in_hand(
        self, query: str, markets: Sequence[Market], type: str | None, symbols: Sequence[str]
    ) -> HitsAbroad:
        """Return what costs little: the hits in Hong Kong's list if it is in hand, and built-in ones."""
        index, states = await self.lists["HK"].loaded(download=False) if "HK" in markets else (None, [])
        indexes = [index if market == "HK" and index else built_in(market) for market in markets]
        return HitsAbroad(_best_first(_hits_in(one, query, symbols, type) for one in indexes), states)

    async def add_suggestions(
        self, found: HitsAbroad, query: str, markets: Sequence[Market], type: str | None, limits: LookupLimits
    ) -> None:
        """Add what a vendor suggests, or has lately suggested. That makes up for a list's lack of Chinese."""
        able = [one for one in self._router.providers.having(Suggester) if one.enabled and self._live]
        route = [[(provider, plain_name(query))] for provider in ranked(able, "HK")]
        got = await self._router.ask(
            _READ, route, Budget(limits.deadline, "auto" if limits.suggest else "only")
        )
        entries = next((one.value for one in got if one.value is not None), None)
        if entries is None:
            for one in (one.attempt for one in got if one.attempt):
                cause = f"{one.provider} gave no suggestions ({one.cause})."
                for causes in found.unseen.values():
                    causes.append(cause)
            return
        if is_chinese(query):
            found.unseen.clear()
        seen = {hit.entry.symbol for hit in found.hits if hit.kind in ("code", "name")}
        fresh = [
            await self._as_listed(tidied(e)) for e in entries if e.market in markets and e.symbol not in seen
        ]
        matched = list(_hits_in(SearchIndex(fresh), query, (), type))
        guesses = filtered((Hit(entry, "suggested") for entry in fresh), None, type)
        found.hits = _best_first([found.hits, matched, guesses])

    async def namesakes(self, entry: Entry, given: str = "") -> list[Entry] | None:
        """Return the HK stocks with a mainland stock's name, or None if their list is not in hand."""
        lists, names = await self.lists["HK"].entries(), (entry.name, f"{entry.name}股份")
        if not lists and self.lists["HK"].has_provider:
            return None
        english = given.upper() if given.isascii() else None  # pinyin can be an English name too

        def is_namesake(one: Entry) -> bool:
            is_alike = one.name.startswith(entry.name) and plain_name(one.name) in names
            return is_alike or english == one.name or english in one.aliases

        return [one for listed in lists for one in listed if not one.secondary and is_namesake(one)]

    async def listed(self, symbol: str) -> Entry | None:
        """Return a HK symbol's entry in the lists in hand."""
        lists = await self.lists["HK"].entries()
        return next((entry for entries in lists for entry in entries if entry.symbol == symbol), None)

    async def _as_listed(self, entry: Entry) -> Entry:
        """A suggestion does not tell a stock from an ETF, nor give a currency."""
        known = await self.listed(entry.symbol) if entry.market == "HK" else None
        return known._replace(name=entry.name, aliases=(*entry.aliases, *known.aliases)) if known else entry

    async def _has_chinese(self, market: Market) -> bool:
        lists = await self.lists[market].entries()
        return any(not entry.name.isascii() for entries in lists for entry in entries)


def _hits_in(index: SearchIndex, query: str, symbols: Sequence[str], type: str | None) -> Iterable[Hit]:
    """Look for the name as it was typed, and without a mark or legal form that a list may lack."""
    as_typed = list(islice(filtered(index.find(query, symbols), None, type), _MOST_HITS))
    if (plain := folded(plain_name(query))) in ("", folded(query)):
        return as_typed
    # Dow Inc. is a company, and neither the index Dow nor whatever has the ticker DOW.
    stocks = islice(filtered(filtered(index.find(plain), None, "stock"), None, type), _MOST_HITS)
    named = (Hit(e, "name" if plain in map(folded, (e.name, *e.aliases)) else "part") for e, _ in stocks)
    return merge(as_typed, sorted(named, key=standing), key=standing)


def _best_first(streams: Iterable[Iterable[Hit]]) -> list[Hit]:
    hits: dict[str, Hit] = {}
    for hit in merge(*streams, key=standing):
        hits.setdefault(hit.entry.symbol, hit)
    return list(hits.values())
