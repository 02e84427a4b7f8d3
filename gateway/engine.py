"""A running gateway: it builds the parts, gives each what it needs, and closes them."""

from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Any

import anyio

from ..bridges.http import Http
from ..bridges.logins import Logins
from ..bridges.secrets import Secrets
from ..contracts.errors import CrossquoteError
from ..providers import Toolkit
from ..providers.catalog import Catalog
from .configuration import Configuration
from .names.abroad import NamesAbroad
from .names.index import NameIndex
from .names.resolver import NameResolver
from .operations.operation import Context
from .routing.activity import Activity
from .routing.attempts import Attempts
from .routing.calendars import Calendars
from .routing.health import Health
from .routing.overview import overview
from .routing.rate_limiter import RateLimiter
from .routing.registry import ProviderRegistry
from .routing.router import Router
from .routing.single_flight import SingleFlight
from .sql.processes import QueryProcesses
from .storage.cache import Cache
from .storage.linked_tables import LinkedTables
from .storage.stores import Stores
from .tasks import Background

if TYPE_CHECKING:
    from .routing.series.reader import SeriesReader
    from .snapshots.snapshot import Snapshot


class Engine:
    def __init__(
        self,
        configuration: Configuration,
        snapshot: "Snapshot | None" = None,
        as_of: date | None = None,
        *,
        strict: bool = False,
    ) -> None:
        settings, clock, origin = configuration.settings, configuration.clock, configuration.origin
        self.configuration = configuration
        # Only a live gateway may serve what knows nothing but the present, such as a vendor's own tools.
        self.live = snapshot is None and as_of is None
        self._background = Background()
        secrets, use_proxy = Secrets(configuration.environment), origin != "sandbox"
        spawn, http = self._background.spawn, Http(secrets, use_proxy=use_proxy)
        self.stores = Stores(configuration, secrets)
        self.cache, self.state = self.stores.cache, self.stores.state
        logins = Logins(configuration.logins_dir, secrets, use_proxy=use_proxy)
        self.toolkit = Toolkit(http, self.state, spawn, configuration.state_dir, use_proxy, secrets, logins)
        self.providers = ProviderRegistry(configuration, self.toolkit)
        self.health, self.activity = Health(self.state, clock, settings.routing.avoid_for), Activity()

        attempts = Attempts(
            configuration, RateLimiter(self.state, self.health), self.health, spawn, self.activity
        )
        flights = SingleFlight(self._background, self.cache)
        router = Router(
            settings, clock, self.providers, attempts, Cache(self.cache, self.state, clock), flights
        )
        calendars, names = Calendars(router, self.state), NameIndex(router, self.cache, live=self.live)
        abroad = NamesAbroad(router, self.cache, live=self.live)

        @cache
        def load_series() -> "SeriesReader":
            from .routing.series.reader import SeriesReader

            return SeriesReader(router, calendars, self.cache, spawn, origin)

        self.context = Context(
            configuration=configuration,
            providers=self.providers,
            router=router,
            calendars=calendars,
            load_series=load_series,
            catalog=Catalog(configuration.providers),
            names=names,
            resolver=NameResolver(names, abroad, router, snapshot.symbols if snapshot else None),
            tables=LinkedTables(self.stores, clock, scope=f"{snapshot and snapshot.id}/{as_of}"),
            activity=self.activity,
            query_processes=QueryProcesses(spawn),
            snapshot=snapshot,
            ceiling=as_of,
            strict=strict,
        )

    async def describe(self) -> dict[str, Any]:
        """Return the gateway's state under its settings. No vendor is contacted."""
        context, as_of = self.context, self.context.ceiling
        if context.snapshot is None:
            state = await overview(
                self.configuration, self.providers, self.health, context.calendars, self.cache
            )
        else:
            from .snapshots.replay import snapshot_overview

            state = snapshot_overview(context.snapshot, as_of)
        state["store"] = self.stores.report()
        state |= {"live": self.live, "as_of": as_of and str(as_of), "strict": context.strict}
        if not self.live:
            state["native_tools"] = (
                "off: they would give live data, which a snapshot or an as_of ceiling rules out"
            )
        return state

    async def clear(self, kinds: Collection[str]) -> None:
        if "pauses" in kinds:
            await self.health.clear_pauses()
        if "avoided" in kinds:
            await self.health.clear_avoided()
        if "cache" in kinds:
            for key in await self.cache.keys(""):
                await self.cache.delete(key)
            await self.cache.flush()
        if kinds and self.state.cut_off:
            raise CrossquoteError(
                "The state store is away, so only the local copy was cleared. Repeat this when it is back."
            )

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Engine"]:
        """On leaving, late reads are cancelled and every worker has ended."""
        async with self.stores.running():
            try:
                async with self._background.running():
                    yield self
            finally:
                with anyio.CancelScope(shield=True):
                    async with AsyncExitStack() as closing:  # one that fails does not keep the rest open
                        closing.push_async_callback(self.toolkit.http.aclose)
                        for provider in self.providers:
                            closing.push_async_callback(provider.adapter.aclose)
