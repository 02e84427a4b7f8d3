"""One mount at run time: how to reach its server, and what is known of its tools and health."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

import anyio.to_thread
from anyio.abc import TaskGroup
from mcp import MCPError

from ...bridges.logins import Logins
from ...bridges.mcp_channel import Channel, Json, McpFailure
from ...bridges.mcp_http import HttpChannel, HttpEndpoint, SseChannel
from ...bridges.mcp_stdio import StdioChannel
from ...bridges.secrets import Secrets
from ..logs import CAUSE, Cause
from .call_log import CallLog
from .catalog import Catalog
from .field_removal import without_fields
from .mount import Access, Mount, NotSetUp
from .server_requests import SuspendedCall

GATEWAY_ERROR = -32050  # JSON-RPC leaves this range to the server

_log = logging.getLogger("crossquote")


class Vendor:
    def __init__(
        self, name: str, mount: Mount, secrets: Secrets, logins: Logins, log: CallLog | None, use_proxy: bool
    ) -> None:
        self.name, self.mount, self._call_log = name, mount, log
        self.tasks: TaskGroup | None = None
        self.catalog: Catalog | None = None  # the latest that any connection has read
        self.failure: McpFailure | None = None
        self.suspended: dict[str, SuspendedCall] = {}
        self._secrets, self._logins, self._use_proxy = secrets, logins, use_proxy
        mount.register_pasted_keys(secrets)

    def spawn(self, job: Callable[..., Awaitable[object]], *args: Any) -> None:
        async def contained() -> None:
            CAUSE.set(Cause(confidential=True))  # a connection outlives the request that opened it
            try:
                await job(*args)
            except Exception:
                _log.exception("A defect in relaying [native.%s]", self.name)

        if self.tasks is not None:
            self.tasks.start_soon(contained)

    def access(self) -> Access:
        try:
            access = self.mount.access(self._secrets)
        except NotSetUp as step:
            raise McpFailure("not_set_up", "it is not set up", str(step)) from None
        if access.uses_login and not self._logins.has(self.name, self.mount.address):
            raise McpFailure("not_set_up", "nobody has logged in", f"run `crossquote login {self.name}`")
        return access

    async def channel(self) -> Channel:
        access, mount = self.access(), self.mount
        if mount.command:
            return StdioChannel(mount.command, mount.cwd, access.environment, self._secrets)

        def endpoint() -> HttpEndpoint:
            auth = self._logins.auth(self.name, mount.address) if access.uses_login else None
            step = f"check {mount.token_env or 'the credentials of the mount'}"
            step = f"run `crossquote login {self.name}`" if auth else step
            return HttpEndpoint(
                access.url, access.headers, auth, self._secrets, use_proxy=self._use_proxy, auth_remedy=step
            )

        kind = SseChannel if mount.transport == "sse" else HttpChannel
        return kind(await anyio.to_thread.run_sync(endpoint), self._secrets)  # loading certificates blocks

    def log_call(self, params: Json, outcome: str, sent: bool = False, size: int = 0, ms: float = 0) -> None:
        """Add a tool call to the call log, if there is one. `size` is the reply's, in bytes."""
        if self._call_log is not None:
            arguments = without_fields(params.get("arguments", {}), self.mount.redact)
            self._call_log.record(
                vendor=self.name,
                tool=str(params.get("name")),
                arguments=arguments,
                sent_arguments=arguments if sent else None,
                bytes=size,
                ms=round(ms, 1),
                outcome=outcome,
            )

    def explain(self, failure: McpFailure) -> str:
        return self._secrets.scrub(f"[native.{self.name}]: {failure.cause}. Next step: {failure.remedy}.")

    def error(self, failure: McpFailure) -> MCPError:
        return MCPError(GATEWAY_ERROR, self.explain(failure), {"mount": self.name, "outcome": failure.kind})
