"""A gateway's two stores: in its home, or in Redis or Valkey where `state.url` is set."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import anyio

from ...bridges.secrets import Secrets
from ...contracts.errors import SettingsError
from ..configuration import Configuration
from .embedded import EmbeddedStore
from .store import Store

if TYPE_CHECKING:
    from .redis_link import RedisLink


class Stores:
    """Losing `cache` costs reads. `state` holds what protects the vendors: pacing, pauses and avoidance."""

    def __init__(self, configuration: Configuration, secrets: Secrets) -> None:
        self.cache: Store = EmbeddedStore(configuration.cache_dir)
        self.state: Store = EmbeddedStore(configuration.state_dir)
        self._link: RedisLink | None = None
        shared = configuration.settings.state
        if shared.url:
            # Made-up data never meets a team's real state.
            self._share(shared.url, shared.prefix + ":sandbox" * (configuration.origin == "sandbox"), secrets)

    def report(self) -> dict[str, Any]:
        if (link := self._link) is None:
            return {"kind": "embedded", "state": "ok"}
        known = {"kind": "redis", "address": link.address}
        if link.outage is None:
            return known | {"state": "ok", "replicas": link.replicas}
        since, cause = link.outage
        return known | {"state": "cut_off", "since": since.isoformat(timespec="seconds"), "cause": cause}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close)
            if self._link:
                await stack.enter_async_context(self._link.running())
            yield

    async def _close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.cache.aclose()
            await self.state.aclose()

    def _share(self, url: str, prefix: str, secrets: Secrets) -> None:
        try:
            from .redis_link import CutOff, RedisLink
            from .redis_store import RedisStore
        except ModuleNotFoundError as error:
            raise SettingsError(
                f"state.url needs the package {error.name}. Install Crossquote with its `redis` extra."
            ) from None
        link = self._link = RedisLink(url, prefix, secrets)
        cache = self.cache = RedisStore(link, "cache", self.cache)
        state = self.state = RedisStore(link, "state", self.state)

        async def before_return() -> None:
            await state.restore()
            await state.catch_up()

        async def after_return() -> None:
            with suppress(CutOff):
                await state.catch_up()
                await cache.catch_up(expendable=True)

        link.before_return, link.after_return = before_return, after_return
