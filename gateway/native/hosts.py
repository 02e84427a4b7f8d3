"""The host's side of a relayed request. Only this module uses private parts of the SDK's session."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio
from mcp import MCPError
from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.shared.dispatcher import DispatchContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from ...bridges.mcp_channel import Json
from ...bridges.mcp_session import CAPABILITIES_KEY, LOG_LEVEL_KEY, SUBSCRIPTION_KEY, dict_at

Context = ServerRequestContext[Any, Any]

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
LIST_CHANGES = {
    f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "prompts", "resources")
}
UPDATED = "notifications/resources/updated"
_STATE = "crossquote.host"


def downstream_of(ctx: Context) -> Connection:
    """Return the host's connection. The SDK has no public way to keep state on it, or to learn of its end."""
    return ctx.session._connection  # noqa: SLF001


def back_channel(ctx: Context) -> DispatchContext[Any]:
    """Return the request's raw channel to the host, since the SDK's public ways drop unknown fields."""
    return ctx.session._request_outbound  # noqa: SLF001


class Host:
    """An MCP client of ours. A handshake host lasts as long as its connection, a stateless one a request."""

    def __init__(self, version: str, capabilities: Json, ctx: Context | None = None) -> None:
        self.version, self.capabilities = version, capabilities
        self.stateless = version in MODERN_PROTOCOL_VERSIONS
        self.downstream = downstream_of(ctx) if ctx else None
        # Stateless requests over one pipe come from one host. Over HTTP each could be anyone's.
        over_pipe = self.stateless and self.downstream and self.downstream.has_standalone_channel
        self.identity: object = self.downstream.outbound if self.downstream and over_pipe else self
        self.log_level: object = None
        self.uris: set[str] = set()
        self._listening: Context | None = None

    @classmethod
    def from_initialize(cls, ctx: Context) -> "Host":
        asked = dict_at(ctx.params).get("protocolVersion")
        version = asked if asked in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION
        host = cls(str(version), dict_at(ctx.params, "capabilities"), ctx)
        downstream_of(ctx).state[_STATE] = host
        return host

    @classmethod
    def of(cls, ctx: Context) -> "Host | None":
        """Return the host that sent this message, or None before its handshake."""
        if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            downstream = downstream_of(ctx)
            return downstream.state.get(_STATE) if downstream.initialize_accepted else None
        meta = dict_at(ctx.params, "_meta")
        host = cls(ctx.protocol_version, dict_at(meta, CAPABILITIES_KEY), ctx)
        host.log_level = meta.get(LOG_LEVEL_KEY)
        return host

    @classmethod
    def without_session(cls, ctx: Context) -> "Host | None":
        """Return a handshake host whose session is with another replica. No request can be sent to it."""
        served = ctx.request is not None and downstream_of(ctx).initialize_accepted
        return cls(ctx.protocol_version, {}, ctx) if served else None

    @property
    def accepts_requests(self) -> bool:
        return not self.capabilities.keys().isdisjoint(("sampling", "elicitation", "roots", "tasks"))

    def wants_log(self, params: Json) -> bool:
        if self.log_level not in LOG_LEVELS:
            return not self.stateless
        level = params.get("level")
        return level not in LOG_LEVELS[: LOG_LEVELS.index(self.log_level)]

    @contextmanager
    def listening(self, ctx: Context) -> Iterator[None]:
        self._listening = ctx
        try:
            yield
        finally:
            self._listening = None

    async def notify(self, method: str, params: Json | None) -> None:
        """Send a notification that belongs to no call."""
        if method == "notifications/message" and not self.wants_log(params or {}):
            return
        with anyio.move_on_after(10), suppress(MCPError):
            if (ctx := self._listening) is not None:
                if method == UPDATED or dict_at(ctx.params, "notifications").get(
                    LIST_CHANGES.get(method, "")
                ):
                    meta = dict_at(params, "_meta") | {SUBSCRIPTION_KEY: ctx.request_id}
                    await back_channel(ctx).notify(method, (params or {}) | {"_meta": meta})
            elif self.downstream and self.downstream.initialize_accepted and not self.stateless:
                await self.downstream.notify(method, params)
