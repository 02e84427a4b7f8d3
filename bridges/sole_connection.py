"""One connection among all processes, for a vendor that bans clients who open two."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from hashlib import sha256
from itertools import count
from pathlib import Path

import anyio
from platformdirs import user_runtime_dir

from ..contracts.outcomes import Outcome, VendorFailure
from .call import Call, Locks, Release, Spawn

_POLL_SECONDS = 0.05
# Each change of holder costs a login, and too many logins stall the service.
_SHORTEST_HOLD = 1.0
_URGENT_AFTER = 0.5
_IDLE_SECONDS = 300.0
_WATCH_SECONDS = 0.2  # between the holder's looks
_POLLS_FOR_OTHER_MACHINES = 5  # their waiting shows only in the store
_PAST_TICK = 0.02  # a timer can fire early, by 16 ms on Windows
_CUT_OFF = "allows one connection in all, which replicas cannot share while the state store is away"
_NO_LOCK = (
    "allows one connection in all, and neither the home nor the temporary folder can hold a lock for that; "
    "set CROSSQUOTE_HOME to a writable folder"
)


class SoleConnection:
    """The connection passes from process to process by means of three locks.

    One process holds the `connection` lock. Another that needs it takes the `waiting` lock, on which the
    holder disconnects between calls. If the wait goes on, it also takes the `urgent` lock, on which the
    holder cuts short a read that nobody waits for.
    """

    def __init__(
        self, name: str, locks: Locks, spawn: Spawn, disconnect: Callable[[], Awaitable[None]]
    ) -> None:
        self._connection_lock, self._waiting_lock = f"{name}.connection", f"{name}.waiting"
        self._urgent_lock = f"{name}.urgent"
        self._locks, self._spawn, self._disconnect = locks, spawn, disconnect
        self._in_use = anyio.Lock()
        self._release: Release | None = None
        self._last_used = 0.0
        self._use = anyio.CancelScope()
        self._user: Call | None = None
        self._release_urgent: Release | None = None

    @asynccontextmanager
    async def held(self, call: Call) -> AsyncIterator[None]:
        with call.queued():
            await self._in_use.acquire()
        try:
            self._refuse_if_cut_off()
            if self._release is None:
                with call.queued():
                    await self._take(call)
            self._user = call
            with anyio.CancelScope() as self._use:
                yield
            if self._use.cancelled_caught:
                raise VendorFailure(Outcome.RATE_LIMITED, _CUT_OFF)
        finally:
            self._user, self._last_used = None, anyio.current_time()
            self._in_use.release()

    async def aclose(self) -> None:
        if release := self._release:
            with anyio.CancelScope(shield=True):
                await self._disconnect()
                self._release = None
                await release()

    async def _take(self, call: Call) -> None:
        release_waiting = None
        try:
            release_waiting = await self._lock(self._waiting_lock, call)
            self._release = await self._lock(self._connection_lock, call)
            for watch in (self._give_way_when_asked, self._hurry_when_asked, self._stop_when_cut_off):
                self._spawn(partial(watch, self._release))
        finally:
            releases, self._release_urgent = (release_waiting, self._release_urgent), None
            with anyio.CancelScope(shield=True):
                for release in filter(None, releases):
                    await release()

    async def _lock(self, name: str, call: Call) -> Release:
        urgent_from = anyio.current_time() + _URGENT_AFTER
        while (release := await self._try_lock(name)) is None:
            # Two downloads in the background must not keep cutting each other short.
            if not (self._release_urgent or call.late) and anyio.current_time() > urgent_from:
                self._release_urgent = await self._try_lock(self._urgent_lock)
            self._refuse_if_cut_off()
            await anyio.sleep(_POLL_SECONDS)
        if self._locks.cut_off:
            await release()
            raise VendorFailure(Outcome.RATE_LIMITED, _CUT_OFF)
        return release

    async def _try_lock(self, name: str) -> Release | None:
        """Take the store's lock and the machine's, since a ban falls on an address that all homes share."""
        if (release_shared := await self._locks.try_lock(name)) is None:
            return None
        try:
            release_here = _try_machine_lock(name)
        except (OSError, NotImplementedError):
            if not self._locks.locks_are_private:
                return release_shared
            await release_shared()
            raise VendorFailure(Outcome.RATE_LIMITED, _NO_LOCK) from None
        if release_here is None:
            with anyio.CancelScope(shield=True):
                await release_shared()
            return None

        async def release() -> None:
            release_here()
            await release_shared()

        return release

    def _refuse_if_cut_off(self) -> None:
        if self._locks.cut_off:
            raise VendorFailure(Outcome.RATE_LIMITED, _CUT_OFF)

    async def _stop_when_cut_off(self, held: Release) -> None:
        """Disconnect when the store is lost, because the lock expires and another replica may connect."""
        while self._release is held:
            if self._locks.cut_off:
                self._use.cancel()
                async with self._in_use:
                    await self.aclose()
            await _next_tick(_WATCH_SECONDS)

    async def _hurry_when_asked(self, held: Release) -> None:
        while self._release is held:
            if (user := self._user) and user.late and await self._is_taken(self._urgent_lock):
                user.give_way()
            await _next_tick(2 * _WATCH_SECONDS)

    async def _is_taken(self, name: str) -> bool:
        # The machine's lock is a file only while it is held, and taking it costs far more than looking.
        may_be_here = self._locks.locks_are_private or _machine_lock_file(name).exists()
        try:
            release = await (self._try_lock(name) if may_be_here else self._locks.try_lock(name))
        except VendorFailure:  # nobody could tell us that they wait
            return True
        if release is not None:
            await release()
        return release is None

    async def _give_way_when_asked(self, held: Release) -> None:
        await anyio.sleep(_SHORTEST_HOLD)
        polls, file = count(), _machine_lock_file(self._waiting_lock)
        while self._in_use.locked() or anyio.current_time() - self._last_used < _IDLE_SECONDS:
            if self._release is not held:
                return
            # Taking two locks at every look would cost more than most reads. A file is cheap to see.
            is_due = next(polls) % _POLLS_FOR_OTHER_MACHINES == 0 or file.exists()
            if is_due and await self._is_taken(self._waiting_lock):
                break
            await _next_tick(_WATCH_SECONDS)
        async with self._in_use:
            await self.aclose()


async def _next_tick(seconds: float) -> None:
    """Sleep until the next multiple of this time, so that all watchers share one waking of the process."""
    await anyio.sleep_until((anyio.current_time() // seconds + 1) * seconds + _PAST_TICK)


def _machine_lock_file(name: str) -> Path:
    # TMPDIR is ignored, because an MCP host does not pass it on. On Windows this is the temporary folder.
    folder = user_runtime_dir() if sys.platform == "win32" else "/tmp"
    return Path(folder, f"crossquote-{sha256(name.encode()).hexdigest()[:24]}.lock")


def _try_machine_lock(name: str) -> Callable[[], None] | None:
    """Take a lock among all processes of this machine, whatever their homes and users.

    Return what releases it, or None while it is taken. Raise `OSError` if it cannot be locked.
    """
    import filelock  # not at the top: an answer from the cache takes no lock

    file = _machine_lock_file(name)
    lock = filelock.FileLock(file, mode=0o666, thread_local=False, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        return None

    def release() -> None:
        with suppress(OSError):  # Windows removes no open file, and filelock does it there
            file.unlink()
        lock.release()

    return release
