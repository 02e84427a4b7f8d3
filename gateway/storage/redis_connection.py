"""Sends commands to Redis or Valkey, and notes when the server cannot be used."""

import logging
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import anyio
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ...bridges.secrets import Secrets
from ...contracts.errors import SettingsError, one_line

PASSWORD_VARIABLE = "CROSSQUOTE_STATE_PASSWORD"
REPLY_SECONDS = 0.5
_WRITE_SECONDS = 60.0  # A table can be large. A heartbeat notices a silent server long before this.

_log = logging.getLogger("crossquote")
_Result = TypeVar("_Result")
# Each kind of command has threads of its own, so that leases and pacing never wait behind a large table.
Kind = Literal["heartbeat", "lease", "read", "write", "large write"]


class CutOff(Exception):
    """The server cannot be used now."""


class RedisConnection:
    """The client runs in threads, so that a busy event loop is never taken for a silent server."""

    def __init__(self, url: str, prefix: str, secrets: Secrets) -> None:
        self.prefix, self._secrets = prefix, secrets
        try:
            options = _client_options(url, secrets)
            self._quick, self._patient = (
                redis.Redis(connection_pool=redis.ConnectionPool(**each))
                for each in (options, options | {"socket_timeout": _WRITE_SECONDS})
            )
        except ValueError:
            raise SettingsError("Correct state.url. Write it like redis://HOST:6379/0.") from None
        host, port = options.get("host", "localhost"), options.get("port", 6379)
        self.address = options.get("path") or f"{host}:{port}"
        self.outage: tuple[datetime, str] | None = None  # when it began, and why
        self.failed_at = 0.0
        self.epoch = b""  # a random value on the server, which gets a new one when it loses its data
        self._threads: dict[Kind, anyio.CapacityLimiter] = defaultdict(lambda: anyio.CapacityLimiter(8))
        self._pending: set[anyio.CancelScope] = set()

    async def run(self, kind: Kind, action: Callable[[redis.Redis], _Result]) -> _Result:
        """Run `action` in a thread, or raise `CutOff`. During an outage only heartbeats are sent."""
        if self.outage and kind != "heartbeat":
            raise CutOff
        client = self._patient if kind in ("write", "large write") else self._quick
        with anyio.CancelScope() as scope:
            self._pending.add(scope)
            try:
                return await anyio.to_thread.run_sync(
                    action, client, abandon_on_cancel=True, limiter=self._threads[kind]
                )
            except (redis.RedisError, OSError) as error:
                self.fail(error)
                raise CutOff from error
            finally:
                self._pending.remove(scope)
        raise CutOff

    def execute(self, commands: redis.client.Pipeline) -> list[Any]:
        """Return the commands' results, unless the server has lost its data since the last heartbeat."""
        commands.get(f"{self.prefix}:epoch")
        *results, epoch = commands.execute()
        if epoch != self.epoch:
            raise redis.RedisError("it has lost its data")
        return results

    def fail(self, error: Exception) -> None:
        """Begin or prolong an outage, and stop waiting for the commands that are under way."""
        if isinstance(error, redis.AuthenticationError) and not (self.epoch or self.outage):  # at the start
            raise SettingsError(
                f"The state store at {self.address} refused the login. "
                f"Give its password in {PASSWORD_VARIABLE}, and any user name in state.url."
            ) from None
        self.failed_at = anyio.current_time()
        for scope in self._pending:
            scope.cancel()
        if self.outage is None:
            cause = one_line(self._secrets.scrub(str(error)), 200).rstrip(".")
            self.outage = (datetime.now(UTC), cause)
            message = "The state store at %s cannot be used (%s). Reads go on, at a slower pace."
            _log.warning(message, self.address, cause)

    def recover(self) -> None:
        self.outage = None
        _log.warning("The state store at %s is back.", self.address)

    def close(self) -> None:
        self._quick.connection_pool.disconnect()
        self._patient.connection_pool.disconnect()


def _client_options(url: str, secrets: Secrets) -> dict[str, Any]:
    given: dict[str, Any] = redis.connection.parse_url(url)  # type: ignore[no-untyped-call]
    if "path" not in given and (database := urlsplit(url).path.strip("/")):
        int(database)  # The client would take anything else for 0.
    if password := secrets.get(PASSWORD_VARIABLE) or given.get("password"):
        given["password"] = secrets.add(password)
    if any(given.get(name, 0) < 0 for name in ("socket_timeout", "socket_connect_timeout")):
        raise ValueError("a negative timeout")  # The client would leak a socket before it said so.
    defaults = {"socket_timeout": REPLY_SECONDS, "socket_connect_timeout": REPLY_SECONDS}
    return defaults | given | {"decode_responses": False, "retry": Retry(NoBackoff(), 0)}
