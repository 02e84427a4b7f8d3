"""All mounts of one process. Importing this module loads the MCP SDK, which is slow."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

import anyio
from mcp.server import Server
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from ...bridges.logins import Logins
from ...bridges.native_channel import Failure
from ...bridges.secrets import Secrets
from .call_log import CallLog
from .hosts import Host
from .merger import Merger
from .mirror import mirror_of
from .mount import Mount
from .naming import merged_names
from .vendor import Vendor


class Mounts:
    def __init__(
        self,
        mounts: Mapping[str, Mount],
        secrets: Secrets,
        logins: Logins,
        call_log: CallLog | None,
        *,
        use_proxy: bool,
    ) -> None:
        self._secrets = secrets
        self._own_names: Collection[str] = ()
        self._vendors = {
            name: Vendor(name, mount, secrets, logins, call_log, use_proxy)
            for name, mount in mounts.items()
            if mount.enabled
        }

    @property
    def names(self) -> list[str]:
        return list(self._vendors)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """A vendor is first contacted when a host arrives, so that it learns what that host can do."""
        error: Exception | None = None
        with self._secrets.kept_out_of_logs():
            async with anyio.create_task_group() as tasks:
                for vendor in self._vendors.values():
                    vendor.tasks = tasks
                try:
                    yield self
                except Exception as raised:
                    error = raised  # raised below, so that it does not come wrapped in a group
                finally:
                    for vendor in self._vendors.values():
                        vendor.tasks = None
                        while vendor.lines:
                            vendor.lines.popitem()[1].close()
                    tasks.cancel_scope.cancel()
        if error:
            raise error

    def attach(self, server: Server[Any], own_tool_names: Collection[str]) -> None:
        self._own_names = frozenset(own_tool_names)
        if self._vendors:
            Merger(self._vendors, self._own_names).attach(server)

    def server_for(self, name: str) -> Server[Any]:
        return mirror_of(self._vendors[name])

    async def discover(self, seconds: float) -> None:
        host = Host(LATEST_HANDSHAKE_VERSION, {})
        attempts = {
            vendor: (next(iter(vendor.lines.values()), None) or vendor.line_for(host)).refresh()
            for vendor in self._vendors.values()
        }
        with anyio.move_on_after(seconds):
            for attempt in attempts.values():
                await attempt.done.wait()
        for vendor, attempt in attempts.items():
            if not attempt.done.is_set():
                cause = f"it did not list its tools within {seconds:g} s"
                vendor.failure = Failure("timeout", cause, "check that the server is running")

    def state(self) -> list[dict[str, Any]]:
        """`tools` is null, never empty, while the vendor's list is unknown."""
        catalogs = {name: vendor.catalog for name, vendor in self._vendors.items() if vendor.catalog}
        tools = {name: [tool["name"] for tool in catalog.tools] for name, catalog in catalogs.items()}
        problems = merged_names(self._own_names, tools).problems
        for name, catalog in catalogs.items():
            problems[name] = catalog.problems + problems.get(name, [])
            problems[name] += [
                f"[native.{other}] also refers to {uri[:200]!r}, which is served only while both agree."
                for other in catalogs
                if other != name
                for uri in sorted(catalog.uris & catalogs[other].uris)
            ]
        return [
            {
                "name": name,
                **self._health(vendor),
                "tools": tools.get(name),
                "problems": problems.get(name, []),
            }
            for name, vendor in self._vendors.items()
        ]

    def _health(self, vendor: Vendor) -> dict[str, str | None]:
        failure = vendor.failure
        try:
            vendor.access()
        except Failure as missing:
            failure = missing
        if failure is None:
            state = "ready" if vendor.catalog else "connecting" if vendor.lines else "not_contacted"
            return {"state": state, "cause": None, "remedy": None}
        state = failure.kind if failure.kind in ("down", "not_set_up") else "failed"
        return {"state": state, "cause": self._secrets.scrub(failure.cause), "remedy": failure.remedy}
