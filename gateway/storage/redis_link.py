"""The connection to Redis or Valkey: its leases, the replicas on it, and whether it can be reached."""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from secrets import token_hex
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

import anyio
import redis
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.exceptions import AuthenticationError, LockError, RedisError
from redis.lock import Lock
from redis.retry import Retry

from ...bridges.call import Release
from ...bridges.secrets import Secrets
from ...contracts.errors import SettingsError
from ...contracts.text import one_line

PASSWORD_VARIABLE = "CROSSQUOTE_STATE_PASSWORD"
LEASE_SECONDS = 4.0
_REPLY_SECONDS = 0.5
_WRITE_SECONDS = 60.0  # a table can be large. If the server is silent, a beat tells long before.
_BEAT_SECONDS = 0.5
# Long enough for every other holder of a lease to learn that it is void.
_SHORTEST_OUTAGE = 2.0
_REPLICAS_ASSUMED = 4  # by one that has never reached the store
_RELEASE_WAIT = 0.05
_CLOSING_WAIT = 2.0  # for uploads

_log = logging.getLogger("crossquote")
_Result = TypeVar("_Result")


class CutOff(Exception):
    """The store cannot be used now."""


class RedisLink:
    """The client runs in threads, so a busy event loop is never taken for a silent server."""

    def __init__(self, url: str, prefix: str, secrets: Secrets) -> None:
        self.prefix, self._secrets = prefix, secrets
        self._client, self._writer, self.address = _clients(url, secrets)
        self.replicas = _REPLICAS_ASSUMED
        self.outage: tuple[datetime, str] | None = None  # since when, and why
        self.clock_offset = 0.0
        self.before_return: Callable[[], Awaitable[None]] = anyio.lowlevel.checkpoint
        self.after_return: Callable[[], Coroutine[Any, Any, None]] = anyio.lowlevel.checkpoint
        self._name, self._starting, self._joined = token_hex(8), True, False
        self._back_at = 0.0
        self._returning = False
        # A server that has lost its data has another epoch.
        self.epoch: bytes | None = None
        self._unfinished: set[anyio.Event] = set()
        self._leases: set[Lock] = set()
        self._pending: set[anyio.CancelScope] = set()
        # Leases have threads of their own, where they wait behind no table.
        self._data_threads, self._lease_threads = anyio.CapacityLimiter(8), anyio.CapacityLimiter(8)
        self._write_threads, self._beat_thread = anyio.CapacityLimiter(8), anyio.CapacityLimiter(1)
        self._tasks = anyio.create_task_group()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._first_beat()
        try:
            async with self._tasks:
                self._tasks.start_soon(self._keep_beating)
                yield
                with anyio.move_on_after(_CLOSING_WAIT):
                    for ended in list(self._unfinished):
                        await ended.wait()
                self._tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            with anyio.move_on_after(_REPLY_SECONDS, shield=True), suppress(CutOff):
                await self.run(partial(self._leave, list(self._leases)))
            self._client.connection_pool.disconnect()
            self._writer.connection_pool.disconnect()

    async def run(self, action: Callable[[redis.Redis], _Result]) -> _Result:
        """Raises `CutOff`, and at once while an outage lasts."""
        return await self._run(action, self._data_threads)

    async def write(self, action: Callable[[redis.Redis], _Result], *, in_outage: bool = False) -> _Result:
        """Like `run`, with time for a large value."""
        return await self._run(lambda _: action(self._writer), self._write_threads, in_outage=in_outage)

    async def begin(self, work: Callable[[], Awaitable[None]], patience: float) -> None:
        """Waits for so long at most. The work goes on whatever becomes of its caller."""
        ended = anyio.Event()

        async def run() -> None:
            await work()
            self._unfinished.remove(ended)
            ended.set()

        self._unfinished.add(ended)
        self._tasks.start_soon(run)
        with anyio.move_on_after(patience):
            await ended.wait()

    def execute(self, calls: redis.client.Pipeline) -> list[Any]:
        """Their results, unless the server has restarted since the last beat and lost what we know."""
        calls.zscore(self._roll, self._name)
        *results, on_roll = calls.execute()
        if on_roll is None:
            raise _forgotten()
        return results

    async def lease(self, name: str) -> Release | None:
        """A lock that ends by itself `LEASE_SECONDS` after its holder. Raises `CutOff`."""
        lock = self._client.lock(f"{self.prefix}:lock:{name}", LEASE_SECONDS, thread_local=False)

        def acquire(client: redis.Redis) -> bool:
            if not lock.acquire(blocking=False):
                return False
            # A server that restarted between two beats has forgotten who held this.
            if client.zscore(self._roll, self._name) is None:
                lock.release()
                raise _forgotten()
            return True

        with anyio.CancelScope(shield=True):  # a lease that nobody knows of would block others to its end
            if not await self._run(acquire, self._lease_threads):
                return None
        self._leases.add(lock)
        return partial(self._release, lock)

    @property
    def _roll(self) -> str:
        return f"{self.prefix}:replicas"

    async def _release(self, lock: Lock) -> None:
        self._leases.discard(lock)

        async def give_back() -> None:
            with anyio.move_on_after(LEASE_SECONDS, shield=True), suppress(CutOff):
                await self._run(lambda _: _release_if_held(lock), self._lease_threads)

        with anyio.CancelScope(shield=True):
            await self.begin(give_back, _RELEASE_WAIT)  # no answer waits for a server that has frozen

    async def _run(
        self,
        action: Callable[[redis.Redis], _Result],
        threads: anyio.CapacityLimiter,
        *,
        in_outage: bool = False,
    ) -> _Result:
        if self.outage and not in_outage:
            raise CutOff
        with anyio.CancelScope() as scope:
            self._pending.add(scope)
            try:
                return await anyio.to_thread.run_sync(
                    action, self._client, abandon_on_cancel=True, limiter=threads
                )
            except (RedisError, OSError) as error:
                self._lose(error)
                raise CutOff from error
            finally:
                self._pending.remove(scope)
        raise CutOff

    async def _first_beat(self) -> None:
        """A server that is down may come back, but a mistake in the settings will not pass."""
        try:
            with suppress(CutOff):
                await self._beat()
        except (TypeError, ValueError, LookupError):
            raise SettingsError(
                "Correct state.url: the client does not take an option after its '?'."
            ) from None
        self._starting = False

    async def _keep_beating(self) -> None:
        while True:
            await anyio.sleep(_BEAT_SECONDS)
            with suppress(CutOff):
                await self._beat()
                if self.outage and anyio.current_time() >= self._back_at and not self._returning:
                    self._returning = True
                    self._tasks.start_soon(self._return, self._back_at)

    async def _return(self, back_at: float) -> None:
        """Beside the beats, since it can take longer than the roll remembers."""
        with suppress(CutOff):
            await self.before_return()
            if self._back_at == back_at:  # nothing has failed meanwhile
                self.outage = None
                _log.warning("The state store at %s is back.", self.address)
                self._tasks.start_soon(self.after_return)
        self._returning = False

    async def _beat(self) -> None:
        held = list(self._leases)
        # A name that does not resolve can hold a thread for longer than any socket's limit.
        with anyio.move_on_after(LEASE_SECONDS):
            present = await self._run(partial(self._renew, held), self._beat_thread, in_outage=True)
            self.replicas = max(present, self.replicas) if self.outage else present
            return
        self._lose(TimeoutError("no reply"))
        raise CutOff

    def _renew(self, held: list[Lock], client: redis.Redis) -> int:
        """Answers the roll call, and returns how many have."""
        before = time.time()
        seconds, microseconds = client.time()
        now = seconds + microseconds / 1e6
        if (after := time.time()) - before < 0.01 or not self._joined:  # a slow reply tells the time badly
            self.clock_offset = now - (before + after) / 2
        calls = client.pipeline()
        calls.zadd(self._roll, {self._name: now})
        calls.zremrangebyscore(self._roll, 0, now - 3 * LEASE_SECONDS)
        calls.expire(self._roll, 60)
        calls.set(f"{self.prefix}:epoch", token_hex(8), nx=True)
        calls.get(f"{self.prefix}:epoch")
        calls.zcard(self._roll)
        is_new, *_, self.epoch, present = calls.execute()
        had_joined, self._joined = self._joined, True
        if is_new and had_joined:
            raise _forgotten()
        # In one round trip: one for each of hundreds would outlast the leases.
        tokens = {lock: token for lock in held if (token := lock.local.token)}
        for lock, token in tokens.items():
            renew = cast(Script, lock.lua_reacquire)
            renew(keys=[lock.name], args=[token, int(LEASE_SECONDS * 1000)], client=calls)
        for lock, renewed in zip(tokens, calls.execute(), strict=True):
            if not renewed and lock in self._leases:  # and not given back meanwhile
                raise _forgotten()
        return int(present)

    def _leave(self, held: list[Lock], client: redis.Redis) -> None:
        for lock in held:
            _release_if_held(lock)
        client.zrem(self._roll, self._name)

    def _lose(self, error: Exception) -> None:
        if self._starting and isinstance(error, AuthenticationError):
            raise SettingsError(
                f"The state store at {self.address} refused the login. "
                f"Give its password in {PASSWORD_VARIABLE}, and any user name in state.url."
            ) from None
        self._back_at = anyio.current_time() + _SHORTEST_OUTAGE
        self._leases.clear()
        for scope in self._pending:
            scope.cancel()
        if self.outage is None:
            cause = one_line(self._secrets.scrub(str(error)), 200).rstrip(".")
            self.outage = (datetime.now(UTC), cause)
            _log.warning(
                "The state store at %s cannot be used (%s). Reads go on, at a slower pace.",
                self.address,
                cause,
            )


def _clients(url: str, secrets: Secrets) -> tuple[redis.Redis, redis.Redis, str]:
    """A quick one, a patient one, and their address without a login."""
    try:
        given: dict[str, Any] = redis.connection.parse_url(url)  # type: ignore[no-untyped-call]
        if "path" not in given and (database := urlsplit(url).path.strip("/")):
            int(database)  # the client would take anything else for 0
        if password := secrets.get(PASSWORD_VARIABLE) or given.get("password"):
            given["password"] = secrets.add(password)
        given = {"socket_timeout": _REPLY_SECONDS, "socket_connect_timeout": _REPLY_SECONDS} | given
        given |= {"decode_responses": False, "retry": Retry(NoBackoff(), 0)}
        quick, patient = (
            redis.Redis(connection_pool=redis.ConnectionPool(**options))
            for options in (given, given | {"socket_timeout": _WRITE_SECONDS})
        )
    except ValueError:
        raise SettingsError("Correct state.url. Write it like redis://HOST:6379/0.") from None
    return quick, patient, given.get("path") or f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"


def _release_if_held(lock: Lock) -> None:
    with suppress(LockError):
        lock.release()


def _forgotten() -> RedisError:
    return RedisError("it has lost this replica's leases")
