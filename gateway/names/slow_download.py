"""Downloading a slow list of names page by page, in the gaps between reads of prices."""

from typing import NamedTuple, cast

import anyio

from ...contracts.answer import Attempt
from ...contracts.outcomes import Outcome
from ...contracts.search import Entry
from ...providers.listing import Page, SlowLister
from ..routing.attempts import RunningAttempt
from ..routing.names import NamePageRead
from ..routing.registry import ConfiguredProvider
from ..routing.router import Router
from ..storage.store import Records, Store

_DAY = 86400
_PAGE_SECONDS = 180.0
_MOST_PAGES = 50
_QUIET_SECONDS = 2.0
# A gateway that is never quiet must get the list too.
_LONGEST_WAIT_FOR_QUIET = 60.0
_TIMES_TO_GIVE_WAY = 3
_SHARE_OF_A_DEADLINE = 0.8  # what the page then gets, so that a read behind it still has time
_LAG_SECONDS = 1.5
_POLL_SECONDS = 0.1
_READ = NamePageRead()


class _Progress(NamedTuple):
    pages: int
    entries: list[Entry]


class SlowDownload:
    """The pages read so far are kept in the cache, so that the next process goes on where this one ended."""

    def __init__(self, router: Router, store: Store, provider: ConfiguredProvider) -> None:
        self._router, self._store, self._provider = router, store, provider
        self._progress = Records(
            store, f"1/name-pages/{provider.identity}", _Progress, _Progress(0, []), _DAY
        )
        self._lag_key = f"1/name-lag/{provider.identity}"
        self._hurried = self._lags = False
        self._attempts: list[RunningAttempt[Page]] = []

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

    async def run(self) -> tuple[Attempt, list[Entry] | None]:
        """Return the last attempt, with the whole list unless that attempt failed."""
        backoff = await self._router.attempts.backoff(_READ, self._provider, 1)
        if backoff and backoff.kind == "refused":
            return backoff.attempt, None
        progress = _Progress(0, [])
        try:
            while True:
                progress = max(progress, await self._progress.get(""), key=lambda one: one.pages)
                running = await self._read(progress.pages + 1)
                if running.value is None:
                    return running.report(), None
                progress = _Progress(progress.pages + 1, [*progress.entries, *running.value.entries])
                if running.value.is_last or progress.pages > _MOST_PAGES:
                    break
                await self._save(progress)
        finally:
            self._hurried, self._attempts = False, []
        await self._progress.delete("")
        if not running.value.is_last:
            return running.attempt(Outcome.INVALID_RESULT, f"the list runs past {_MOST_PAGES} pages"), None
        return running.report(), progress.entries

    async def _save(self, progress: _Progress) -> None:
        await self._progress.update("", lambda _: progress)

    async def _read(self, number: int) -> RunningAttempt[Page]:
        for _ in range(_TIMES_TO_GIVE_WAY):
            running = await self._start(number, _PAGE_SECONDS)
            while running.call.turn_began is None and not running.done:
                await anyio.sleep(_POLL_SECONDS)
            running.call.leave_behind()  # so the rate limiter ends it if it holds up another read
            await running.wait()
            if running.report().outcome is not Outcome.LATE:
                return running
        deadline = self._router.configuration.settings.routing.deadline
        running = await self._start(number, deadline * _SHARE_OF_A_DEADLINE)
        await running.wait()
        return running

    async def _start(self, number: int, seconds: float) -> RunningAttempt[Page]:
        await self._quiet_moment()
        deadline = anyio.current_time() + seconds
        self._attempts.append(self._router.attempts.start(_READ, self._provider, number, deadline, set()))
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
