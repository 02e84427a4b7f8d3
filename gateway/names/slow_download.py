"""Downloads a list of names that takes minutes. Its pages may hold the list of every stock too."""

from typing import NamedTuple, cast

import anyio

from ...contracts.answer import Attempt
from ...contracts.outcomes import Outcome
from ...providers.listing import Page, SlowLister
from ..routing.attempts import ProviderRequest, RunningAttempt
from ..routing.market_reads import MOST_PAGES, PAGE_SECONDS
from ..routing.names import NamePageRead
from ..routing.read import Budget
from ..routing.registry import ConfiguredProvider
from ..routing.router import Router
from ..routing.single_flight import Flight
from ..storage.store import Store
from .stored_value import StoredValue

_DAY = 86400
_POLL_SECONDS = 0.1
_QUIET_SECONDS = 2.0
# A gateway that is never quiet must get the list too.
_LONGEST_WAIT_FOR_QUIET = 60.0
_TIMES_TO_GIVE_WAY = 3
_SHARE_OF_A_DEADLINE = 0.8  # what the page then gets, so that a read behind it still has time
_LAG_SECONDS = 1.5
_PAGE_READ = NamePageRead()


class _Progress(NamedTuple):
    number: int = 0  # of the last page that was read
    pages: Page = Page([], is_last=False)
    began: float = 0.0


class Downloaded(NamedTuple):
    attempt: Attempt  # the last
    pages: Page | None = None  # all of them joined, unless that attempt failed
    began: float = 0.0  # when the first page was read, perhaps by an earlier process


class SlowDownload:
    """Reads a slow list page by page, in the gaps between reads of prices.

    The pages read so far are kept in the cache, so that the next process goes on where this one ended.
    """

    def __init__(self, router: Router, store: Store, provider: ConfiguredProvider) -> None:
        self._router, self._store, self._provider = router, store, provider
        self._progress = StoredValue(store, f"2/name-pages/{provider.identity}", _Progress, _Progress(), _DAY)
        self._lag_key = f"1/name-lag/{provider.identity}"
        self._hurried = self._lags = False
        self._attempts: list[RunningAttempt[Page]] = []

    def start(self) -> Flight[Downloaded]:
        """Return the download that is under way, or else start one in the background."""
        return self._router.flights.start(self, self._run)

    def hurry(self) -> None:
        """Stop waiting for a quiet moment, because a caller is waiting for the list."""
        self._hurried = True

    async def is_known_to_lag(self) -> bool:
        return self._lags or await self._store.get(self._lag_key) is not None

    async def notice_lag(self) -> bool:
        """Return whether the vendor has taken too long to be waited for, and if so tell other processes."""
        spent = (running.report().ms / 1000 - running.call.seconds_queued for running in self._attempts)
        if sum(spent) > _LAG_SECONDS:
            self._hurried, self._lags = False, True
            await self._store.put(self._lag_key, b"1", _DAY)
        return self._lags

    async def _run(self) -> Downloaded:
        backoff = await self._router.attempts.backoff(ProviderRequest(_PAGE_READ, self._provider, 1))
        if backoff and backoff.kind == "refused":
            return Downloaded(backoff.attempt)
        done = _Progress(began=self._router.clock().timestamp())
        try:
            while True:
                done = max(done, await self._progress.get(), key=lambda one: one.number)
                running = await self._read(done.number + 1)
                if running.value is None:
                    return Downloaded(running.report())
                done = _Progress(done.number + 1, done.pages.joined(running.value), done.began)
                if done.pages.is_last or done.number > MOST_PAGES:
                    break
                await self._progress.put(done)
        finally:
            self._hurried, self._attempts = False, []
        await self._progress.delete()
        if not done.pages.is_last:
            return Downloaded(
                running.attempt(Outcome.INVALID_RESULT, f"the list runs past {MOST_PAGES} pages")
            )
        return Downloaded(running.report(), done.pages, done.began)

    async def _read(self, number: int) -> RunningAttempt[Page]:
        for _ in range(_TIMES_TO_GIVE_WAY):
            running = await self._start(number, PAGE_SECONDS)
            while running.call.turn_began is None and not running.done:
                await anyio.sleep(_POLL_SECONDS)
            running.call.leave_behind()  # so the rate limiter ends it if it holds up another read
            await running.wait()
            if running.report().outcome is not Outcome.LATE:
                return running
        deadline = self._router.settings.routing.deadline
        running = await self._start(number, deadline * _SHARE_OF_A_DEADLINE)
        await running.wait()
        return running

    async def _start(self, number: int, seconds: float) -> RunningAttempt[Page]:
        await self._quiet_moment()
        request = ProviderRequest(_PAGE_READ, self._provider, number)
        self._attempts.append(self._router.attempts.start(request, Budget(anyio.current_time() + seconds)))
        return self._attempts[-1]

    async def _quiet_moment(self) -> None:
        lister = cast(SlowLister, self._provider.adapter)
        # At first, the read that asked for a name has yet to reach the connection.
        earliest = anyio.current_time() + (0 if self._attempts else _QUIET_SECONDS)
        with anyio.move_on_after(_LONGEST_WAIT_FOR_QUIET):
            while not self._hurried and (
                anyio.current_time() < earliest or lister.idle_seconds < _QUIET_SECONDS
            ):
                await anyio.sleep(_POLL_SECONDS)
