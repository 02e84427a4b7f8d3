"""A gateway's two stores: in its home, or in Redis or Valkey where `state.url` is set."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import anyio

from ...bridges.secrets import Secrets
from ...contracts.errors import SettingsError
from ..configuration import Configuration
from .embedded import EmbeddedStore
from .store import Store

if TYPE_CHECKING:
    from .redis_connection import RedisConnection


class Stores:
    """The `cache`, whose loss only costs reads, and the `state` that protects vendors, such as pauses."""

    def __init__(self, configuration: Configuration, secrets: Secrets) -> None:
        self._embedded = EmbeddedStore(configuration.cache_dir), EmbeddedStore(configuration.state_dir)
        self.cache: Store = self._embedded[0]
        self.state: Store = self._embedded[1]
        self._redis: RedisConnection | None = None
        shared = configuration.settings.state
        if shared.url:
            # Made-up data never meets a team's real state.
            self._share(shared.url, shared.prefix + ":sandbox" * (configuration.origin == "sandbox"), secrets)

    def report(self) -> dict[str, Any]:
        return self._redis.report() if self._redis else {"kind": "embedded", "state": "ok"}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with self._redis.running() if self._redis else nullcontext():
                yield
        finally:
            with anyio.CancelScope(shield=True):
                for store in self._embedded:
                    await store.aclose()

    def _share(self, url: str, prefix: str, secrets: Secrets) -> None:
        try:
            from .redis_connection import RedisConnection
            from .redis_store import RedisStore
        except ModuleNotFoundError as error:
            raise SettingsError(
                f"state.url needs the package {error.name}. Install Crossquote with its `redis` extra."
            ) from None
        self._redis = RedisConnection(url, prefix, secrets)
        self.cache = RedisStore("cache", self.cache, self._redis)
        self.state = RedisStore("state", self.state, self._redis)
