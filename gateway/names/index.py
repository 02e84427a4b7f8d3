"""All providers' lists of one market's names as one index, and how long a missing list is waited for."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
from functools import cache
from typing import Any, cast

import anyio

from ...contracts.instrument import Market
from ...contracts.search import Entry, ListState
from ...policies.matching import Hit, SearchIndex, built_in_entries, is_well_known, merged
from ...policies.selection import tier_budget
from ...providers.listing import Lister
from ..routing.registry import ConfiguredProvider
from ..routing.router import Router
from ..storage.store import Store
from ..tasks import task_group
from .name_list import NameList
from .slow_download import SlowDownload

LONGEST_NAME = 64


@cache
def built_in(market: Market = "CN") -> SearchIndex:
    return _index_of(market, [])


def _index_of(market: Market, lists: list[list[Entry]]) -> SearchIndex:
    if market == "CN":  # with the best-known names abroad, which are rivals to a part of a mainland name
        return SearchIndex(merged(lists))
    # A list names a company's second listing better than the built-in table, which has one name for all.
    own = [entry for entry in built_in_entries() if entry.market == market]
    return SearchIndex(merged([*lists, own], [entry for entry in own if is_well_known(entry)]))


def filtered(hits: Iterable[Hit], market: str | None, type: str | None) -> Iterator[Hit]:
    return (hit for hit in hits if type in (None, hit.entry.type) and market in (None, hit.entry.market))


class NameIndex:
    def __init__(self, router: Router, store: Store, market: Market = "CN", *, live: bool) -> None:
        self._market = market
        self.live = live  # otherwise today's names and delistings are knowledge of the future
        self._deadline = router.settings.routing.deadline
        listers = sorted(router.providers.having(Lister), key=lambda one: one.source(market).priority)
        own = (one for one in listers if cast(Lister, one.adapter).lists_market == market)
        self._lists = [NameList(router, store, provider) for provider in own]
        self._index: SearchIndex | None = None
        self._indexed: list[float] = []
        self._indexing = anyio.Lock()

    def _enabled(self) -> list[NameList]:
        return [one for one in self._lists if self.live and one.provider.enabled]

    @property
    def has_provider(self) -> bool:
        return bool(self._enabled())

    def slow_download(self, provider: ConfiguredProvider) -> SlowDownload | None:
        """Return what downloads this provider's list, if that takes minutes."""
        return next((one.slow for one in self._lists if one.provider is provider), None)

    def mainland_stock_lists(self) -> list[NameList]:
        """Return the enabled lists that hold stocks, best first and the slow ones last."""
        lists = (one for one in self._enabled() if "stock" in one.state.holds)
        return sorted(lists, key=lambda one: one.slow is not None)

    async def entries(self) -> list[list[Entry]]:
        """Return the lists in hand, without the cost of an index."""
        lists = self._enabled()
        await _each(NameList.load, lists)
        return [one.entries for one in lists if one.entries]

    def begin(self) -> None:
        """Start the downloads that are due, in the background."""
        for one in self._enabled():
            one.begin()

    async def load_whole(self) -> None:
        """Wait for every list, however long it takes."""
        lists = self._enabled()
        await _each(NameList.load, lists)
        self.begin()
        await _each(NameList.wait, lists)

    async def loaded(
        self, *, download: bool, is_settled: Callable[[SearchIndex], bool] | None = None
    ) -> tuple[SearchIndex, list[ListState]]:
        """Return the lists in hand. Missing ones are waited for only until `is_settled` is satisfied."""
        lists = self._enabled()
        if not all(one.is_current for one in lists):
            await _each(NameList.load, lists)
            if download:
                await self._download(lists, is_settled)
        return await self._in_hand(lists)

    async def _download(
        self, lists: list[NameList], is_settled: Callable[[SearchIndex], bool] | None
    ) -> None:
        async def is_enough() -> bool:
            return is_settled is not None and is_settled((await self._in_hand(lists))[0])

        quick, slow = [one for one in lists if not one.slow], [one for one in lists if one.slow]
        # Most names are of stocks, whose lists are far shorter than that of funds.
        first = [one for one in quick if is_settled is None or "stock" in one.state.holds]
        deadline = anyio.current_time() + self._deadline
        with anyio.move_on_after(tier_budget(self._deadline, later_tier=True) if slow else None):
            for stage in (first, quick):
                for one in stage:
                    one.begin()
                if any(one.is_outdated for one in stage) or not await is_enough():
                    await _each(NameList.wait, stage)
                if await is_enough():
                    break
        for one in slow:
            one.begin()
        if not await is_enough():
            has_stocks = any(one.entries and "stock" in one.state.holds for one in lists)
            with anyio.CancelScope(deadline=deadline):
                await _each(NameList.wait_briefly if has_stocks else NameList.wait, slow)
        if not await is_enough():
            for one in quick:
                one.begin()
            await _each(NameList.wait, quick)

    async def _in_hand(self, lists: list[NameList]) -> tuple[SearchIndex, list[ListState]]:
        async with self._indexing:
            states, versions = [one.state for one in lists], [one.read_at for one in lists]
            if versions != self._indexed:
                entries = [one.entries for one in lists]
                self._index = await anyio.to_thread.run_sync(_index_of, self._market, entries)
                self._indexed = versions
            return self._index or built_in(self._market), states

    def gaps(self, lists: list[ListState], type: str | None) -> list[str]:
        """Return the reasons why a mainland instrument of this type could be missing."""
        if not self.live:
            return ["With `snapshot` or `as_of`, only the built-in names are known. Give the code."]
        held = {kind for one in lists if one.entries for kind in one.holds}
        # No provider need list indices, but where one does, its absence hides them.
        usual = ["stock", "fund", *(["index"] if any("index" in one.holds for one in lists) else [])]
        missing = [kind for kind in ([type] if type else usual) if kind not in held]
        if not missing:
            return []
        causes = [failure_of(one) for one in lists if not one.entries and set(one.holds) & set(missing)]
        was_asked = any(one.failure or one.loading for one in lists)
        step = "try again later" if was_asked else "search for the name once, which loads the lists"
        step = f"Give the code, or {step if causes else 'enable a provider of one'}."
        return [f"No list of {' or '.join(missing)} names is loaded.", *causes, step]


async def _each(step: Callable[[NameList], Coroutine[Any, Any, None]], lists: Iterable[NameList]) -> None:
    async with task_group() as tasks:
        for one in lists:
            tasks.start_soon(step, one)


def shortcomings(lists: list[ListState]) -> list[str]:
    """Return a warning for each list that has failed or is still to come."""
    return [failure_of(one) for one in lists if one.failure is not None or (one.loading and not one.entries)]


def failure_of(state: ListState) -> str:
    if state.loading and not state.entries and not state.failure:
        return (
            f"The list from {state.provider} takes minutes, and loads while the gateway runs. "
            "On the command line, search once with --wait."
        )
    if state.age_seconds is not None:
        days = state.age_seconds / 86400
        return f"The list from {state.provider} is {days:.1f} days old: its refresh failed ({state.failure})."
    return (
        f"The list from {state.provider} could not be loaded ({state.failure or 'it is not in the cache'})."
    )
