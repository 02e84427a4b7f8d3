"""One provider's list of instruments: kept on disk, and replaced only by a sound download."""

from typing import cast

import anyio

from ...contracts.answer import Attempt
from ...contracts.outcomes import VendorFailure
from ...contracts.search import Entry, ListState
from ...providers.listing import Lister, SlowLister
from ..routing.names import NameListRead, whole_list
from ..routing.registry import ConfiguredProvider
from ..routing.router import Router
from ..routing.single_flight import Flight
from ..storage.cache import Cached
from ..storage.store import Store
from .slow_download import Downloaded, SlowDownload
from .spelling import spelled
from .stored_value import StoredValue

_DAY = 86400
_REFRESH_AFTER = _DAY
_WAIT_AFTER = 7 * _DAY  # a short-lived process ends before a refresh in the background does
_RETRY_AFTER = 60
_POLL_SECONDS = 0.1
_KEEP_FOR = 90 * _DAY
_READ = NameListRead()


class NameList:
    def __init__(self, router: Router, store: Store, provider: ConfiguredProvider) -> None:
        self.provider, self._router = provider, router
        self.entries: list[Entry] = []
        self.read_at = 0.0
        self._stored = StoredValue(
            store, f"3/names/{provider.identity}", Cached[list[Entry]], Cached(), _KEEP_FOR
        )
        self._failure: Attempt | None = None
        self._asked_at = 0.0
        self._download: Flight[None] | None = None
        self.slow = (
            SlowDownload(router, store, provider) if isinstance(provider.adapter, SlowLister) else None
        )

    @property
    def _now(self) -> float:
        return self._router.clock().timestamp()

    @property
    def state(self) -> ListState:
        return ListState(
            provider=self.provider.name,
            holds=cast(Lister, self.provider.adapter).lists,
            entries=len(self.entries),
            age_seconds=max(0, round(self._now - self.read_at)) if self.entries else None,
            failure=self._failure.cause if self._failure else None,
            loading=self._download is not None,
        )

    @property
    def is_outdated(self) -> bool:
        """Whether there is a list, but one too old to answer from while a new one may be had."""
        return bool(self.entries) and not self._is_younger(_WAIT_AFTER)

    @property
    def is_current(self) -> bool:
        """Whether the list in hand is too young to be renewed."""
        return self._is_younger(_REFRESH_AFTER)

    async def load(self) -> None:
        """Take the list from the cache, where another process may have put a newer one."""
        if not self.is_current:
            cached = await self._stored.get()
            if cached.read_at > self.read_at:
                self._take(cached)

    def begin(self) -> None:
        """Start a download in the background, if one is due."""
        is_due = not self.is_current and not 0 <= self._now - self._asked_at < _RETRY_AFTER
        if is_due:
            self._download = self._router.flights.start(self, self._refresh)

    async def wait(self) -> None:
        """Wait for the download, but only where there is no list, or a very old one."""
        if self._download and not self._is_younger(_WAIT_AFTER):
            if self.slow:
                self.slow.hurry()
            await self._download.wait_quietly()  # a defect in one list must not sink the others

    async def wait_for_renewal(self) -> None:
        """Wait for the download, however young the list in hand is."""
        if self._download:
            await self._download.wait_quietly()

    async def wait_briefly(self) -> None:
        """Wait for a list that may take minutes, until that is seen to be so."""
        if self.slow and self._download and not self.entries and not await self.slow.is_known_to_lag():
            self.slow.hurry()
            while self._download and not await self.slow.notice_lag():
                with anyio.move_on_after(_POLL_SECONDS):
                    await self._download.wait_quietly()

    def _is_younger(self, seconds: float) -> bool:
        return bool(self.entries) and 0 <= self._now - self.read_at < seconds

    def _take(self, cached: Cached[list[Entry]]) -> None:
        if cached.value:
            self.entries, self.read_at, self._failure = cached.value, cached.read_at, None

    async def _refresh(self) -> None:
        try:
            attempt, entries = await self._ask()
            if entries is None:
                self._failure = attempt
            else:
                new = Cached(await anyio.to_thread.run_sync(spelled, entries), self._now)
                await self._stored.put(new)
                self._take(new)
        finally:
            self._download, self._asked_at = None, self._now

    async def _ask(self) -> tuple[Attempt | None, list[Entry] | None]:
        router, in_hand = self._router, len(self.entries)
        if self.slow is None:
            (got,) = await router.ask(_READ, [[(self.provider, in_hand)]], router.budget())
            return got.attempt, got.value
        await (download := self.slow.start()).wait()
        attempt, pages, _ = cast(Downloaded, download.value)
        try:
            return attempt, pages and await anyio.to_thread.run_sync(whole_list, pages.entries, in_hand)
        except VendorFailure as failure:
            return attempt.with_outcome(failure.outcome, failure.detail), None
