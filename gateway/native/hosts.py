"""The host's side of a relayed request. This is the one place that reaches under the SDK's session."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio
from mcp import MCPError
from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.shared.dispatcher import DispatchContext
from mcp_types import ErrorData, JSONRPCError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from ...bridges.native_channel import Json
from ...bridges.native_session import CAPABILITIES_KEY, LOG_LEVEL_KEY, SUBSCRIPTION_KEY, part

Context = ServerRequestContext[Any, Any]

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
LIST_CHANGES = {
    f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "prompts", "resources")
}
UPDATED = "notifications/resources/updated"
_STATE = "crossquote.host"

# The SDK writes every error through these models, which would otherwise drop a vendor's own fields.
ErrorData.model_config["extra"] = "allow"
ErrorData.model_rebuild(force=True)
JSONRPCError.model_rebuild(force=True)


def as_it_came(error: Json) -> MCPError:
    raised = MCPError(0, "")
    raised.error = ErrorData.model_validate(error | {"message": str(error.get("message", ""))})
    return raised


def connection_of(ctx: Context) -> Connection:
    return ctx.session._connection


def back_channel(ctx: Context) -> DispatchContext[Any]:
    """The SDK's public ways to send drop unknown fields."""
    return ctx.session._request_outbound


class Host:
    """A handshake host lasts as long as its connection; a stateless one, for one request."""

    def __init__(self, version: str, capabilities: Json, ctx: Context | None = None) -> None:
        self.version, self.capabilities = version, capabilities
        self.stateless = version in MODERN_PROTOCOL_VERSIONS
        self.connection = connection_of(ctx) if ctx else None
        # Stateless requests over one pipe come from one host. Over HTTP each could be anyone's.
        over_pipe = self.stateless and self.connection and self.connection.has_standalone_channel
        self.identity: object = self.connection.outbound if self.connection and over_pipe else self
        self.log_level: object = None
        self.uris: set[str] = set()
        self._listening: Context | None = None

    @classmethod
    def greeted(cls, ctx: Context) -> "Host":
        asked = part(ctx.params).get("protocolVersion")
        version = asked if asked in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION
        host = cls(str(version), part(ctx.params, "capabilities"), ctx)
        connection_of(ctx).state[_STATE] = host
        return host

    @classmethod
    def of(cls, ctx: Context) -> "Host | None":
        """None before the handshake."""
        if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            connection = connection_of(ctx)
            return connection.state.get(_STATE) if connection.initialize_accepted else None
        meta = part(ctx.params, "_meta")
        host = cls(ctx.protocol_version, part(meta, CAPABILITIES_KEY), ctx)
        host.log_level = meta.get(LOG_LEVEL_KEY)
        return host

    @classmethod
    def passing(cls, ctx: Context) -> "Host | None":
        """A handshake host whose session is with another replica. It can be asked nothing from here."""
        served = ctx.request is not None and connection_of(ctx).initialize_accepted
        return cls(ctx.protocol_version, {}, ctx) if served else None

    @property
    def takes_questions(self) -> bool:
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

    async def announce(self, method: str, params: Json | None) -> None:
        """A notification that belongs to no call."""
        if method == "notifications/message" and not self.wants_log(params or {}):
            return
        with anyio.move_on_after(10), suppress(MCPError):
            if (ctx := self._listening) is not None:
                if method == UPDATED or part(ctx.params, "notifications").get(LIST_CHANGES.get(method, "")):
                    meta = part(params, "_meta") | {SUBSCRIPTION_KEY: ctx.request_id}
                    await back_channel(ctx).notify(method, (params or {}) | {"_meta": meta})
            elif self.connection and self.connection.initialize_accepted and not self.stateless:
                await self.connection.notify(method, params)
