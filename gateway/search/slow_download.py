"""Downloading a slow list of names page by page, in the gaps between reads of prices."""

from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import anyio
from pydantic import TypeAdapter, ValidationError

from ...contracts.answer import Attempt
from ...contracts.outcomes import Outcome
from ...contracts.search import Entry
from ...providers.listing import Page, SlowLister

if TYPE_CHECKING:
    from ..engine import Engine
    from ..engine.asking import Job
    from ..engine.roster import Member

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


class _Progress(NamedTuple):
    pages: int
    entries: list[Entry]


@cache
def _codec() -> TypeAdapter[_Progress]:
    return TypeAdapter(_Progress)


class SlowDownload:
    """The pages read so far are kept in the cache, so that the next process goes on where this one ended."""

    def __init__(self, engine: "Engine", member: "Member", lister: SlowLister) -> None:
        self._engine, self._member, self._lister = engine, member, lister
        self._progress_key = f"1/name-pages/{member.identity}"
        self._lag_key = f"1/name-lag/{member.identity}"
        self._hurried = self._lags = False
        self._jobs: list[Job[Page]] = []

    def hurry(self) -> None:
        """Stop waiting for a quiet moment, because a caller is waiting for the list."""
        self._hurried = True

    async def is_known_to_lag(self) -> bool:
        return self._lags or await self._engine.cache.get(self._lag_key) is not None

    async def notice_lag(self) -> bool:
        """Return whether the vendor has taken too long to be waited for, and if so tell other processes."""
        spent = (job.report().ms / 1000 - job.call.seconds_queued for job in self._jobs)
        if sum(spent) > _LAG_SECONDS:
            self._hurried, self._lags = False, True
            await self._engine.cache.put(self._lag_key, b"1", _DAY)
        return self._lags

    async def run(self) -> tuple[Attempt, list[Entry] | None]:
        """Return the last attempt, with the whole list unless that attempt failed."""
        store, progress = self._engine.cache, _Progress(0, [])
        try:
            while True:
                progress = max(progress, await self._kept(), key=lambda one: one.pages)
                job = await self._read(progress.pages + 1)
                if job.value is None:
                    return job.report(), None
                progress = _Progress(progress.pages + 1, [*progress.entries, *job.value.entries])
                if job.value.is_last or progress.pages > _MOST_PAGES:
                    break
                await store.put(self._progress_key, _codec().dump_json(progress), _DAY)
        finally:
            self._hurried, self._jobs = False, []
        await store.delete(self._progress_key)
        if not job.value.is_last:
            return job.attempt(Outcome.INVALID_RESULT, f"the list runs past {_MOST_PAGES} pages"), None
        return job.report(), progress.entries

    async def _kept(self) -> _Progress:
        try:
            return _codec().validate_json(await self._engine.cache.get(self._progress_key) or b"")
        except ValidationError:
            return _Progress(0, [])

    async def _read(self, number: int) -> "Job[Page]":
        for _ in range(_TIMES_TO_GIVE_WAY):
            job = await self._start(number, _PAGE_SECONDS)
            while job.call.turn_began is None and not job.done:
                await anyio.sleep(_POLL_SECONDS)
            job.call.leave_behind()  # so the pacer ends it if it holds up another read
            await job.wait()
            if job.report().outcome is not Outcome.LATE:
                return job
        deadline = self._engine.configuration.settings.routing.deadline
        job = await self._start(number, deadline * _SHARE_OF_A_DEADLINE)
        await job.wait()
        return job

    async def _start(self, number: int, seconds: float) -> "Job[Page]":
        await self._quiet_moment()
        ask, deadline = partial(self._lister.page, number), anyio.current_time() + seconds
        self._jobs.append(self._engine.asker.start(self._member, "names", ask, deadline, set()))
        return self._jobs[-1]

    async def _quiet_moment(self) -> None:
        # At first, the read that asked for a name has yet to reach the connection.
        earliest = anyio.current_time() + (0 if self._jobs else _QUIET_SECONDS)
        with anyio.move_on_after(_LONGEST_WAIT_FOR_QUIET):
            while not self._hurried and (
                anyio.current_time() < earliest or self._lister.idle_seconds < _QUIET_SECONDS
            ):
                await anyio.sleep(_POLL_SECONDS)
