"""All mounts of one process. Importing this module loads the MCP SDK, which is slow."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from typing import Any, Self

import anyio
from mcp.server import Server
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from ...bridges.mcp_channel import McpFailure
from ...bridges.secrets import Secrets
from ..tasks import task_group
from .aggregator import Aggregator, claims_by_name, name_problem
from .hosts import Host
from .mount import SEPARATOR
from .pool import ConnectionPool
from .proxy import proxy_server
from .relay import unknown_error_fields_kept
from .vendor import Vendor


class Mounts:
    def __init__(self, vendors: Iterable[Vendor], secrets: Secrets) -> None:
        self._secrets = secrets
        self._pools = {vendor.name: ConnectionPool(vendor) for vendor in vendors}

    @property
    def names(self) -> list[str]:
        return list(self._pools)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """Run the mounts. A vendor is first contacted when a host arrives, to learn what that host can do."""
        with self._secrets.kept_out_of_logs(), unknown_error_fields_kept():
            async with task_group() as tasks:
                for pool in self._pools.values():
                    pool.vendor.tasks = tasks
                try:
                    yield self
                finally:
                    for pool in self._pools.values():
                        pool.vendor.tasks = None
                        while pool.connections:
                            pool.connections.popitem()[1].close()
                    tasks.cancel_scope.cancel()

    def attach(self, server: Server[Any], own_tool_names: Collection[str]) -> None:
        """Add the admitted tools of all mounts to our own server."""
        assert not any(SEPARATOR in name for name in own_tool_names), "a mounted tool could take its name"
        if self._pools:
            Aggregator(self._pools).attach(server)

    def server_for(self, name: str) -> Server[Any]:
        """Return a server that is a proxy for one mount."""
        return proxy_server(self._pools[name])

    async def discover(self, seconds: float) -> None:
        """List every mount's tools without waiting for a host, for `state` to report."""
        host = Host(LATEST_HANDSHAKE_VERSION, {})
        attempts = {
            pool.vendor: (next(iter(pool.connections.values()), None) or pool.connection_for(host)).refresh()
            for pool in self._pools.values()
        }
        with anyio.move_on_after(seconds):
            for attempt in attempts.values():
                await attempt.done.wait()
        for vendor, attempt in attempts.items():
            if not attempt.done.is_set():
                cause = f"it did not list its tools within {seconds:g} s"
                vendor.failure = McpFailure("timeout", cause, "check that the server is running")

    def state(self) -> list[dict[str, Any]]:
        """Describe each mount. `tools` is null, never empty, while the vendor's list is unknown."""
        catalogs = {name: pool.vendor.catalog for name, pool in self._pools.items() if pool.vendor.catalog}
        tools = {name: list(catalog.names) for name, catalog in catalogs.items()}
        problems = {name: list(catalog.problems) for name, catalog in catalogs.items()}
        for listed, claims in claims_by_name(tools).items():
            if problem := name_problem(listed, claims):
                for name in dict(claims):
                    problems[name].append(problem)
        for name, catalog in catalogs.items():
            problems[name] += [
                f"[native.{other}] also refers to {uri[:200]!r}, which is served only while both agree."
                for other in catalogs
                if other != name
                for uri in sorted(catalog.uris & catalogs[other].uris)
            ]
        return [
            {
                "name": name,
                **self._health(pool),
                "tools": tools.get(name),
                "problems": problems.get(name, []),
            }
            for name, pool in self._pools.items()
        ]

    def _health(self, pool: ConnectionPool) -> dict[str, str | None]:
        vendor, failure = pool.vendor, pool.vendor.failure
        try:
            vendor.check_setup()
        except McpFailure as missing:
            failure = missing
        if failure is None:
            state = "ready" if vendor.catalog else "connecting" if pool.connections else "not_contacted"
            return {"state": state, "cause": None, "remedy": None}
        state = failure.kind if failure.kind in ("down", "not_set_up") else "failed"
        return {"state": state, "cause": self._secrets.scrub(failure.cause), "remedy": failure.remedy}
