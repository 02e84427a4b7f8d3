"""The proxy, which serves one mount under the vendor's own names."""

from importlib.metadata import version
from typing import Any

from mcp import MCPError
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, methods
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...bridges.mcp_channel import Json, McpFailure
from ...bridges.mcp_session import SERVER_KEY, SUBSCRIPTION_KEY, Session, dict_at, without_keys
from .catalog import Catalog
from .connection import UpstreamConnection
from .hosts import LOG_LEVELS, Context, Host, downstream_of
from .pool import ConnectionPool
from .relay import UNCACHED, Relay, not_admitted

MAX_SUBSCRIPTIONS = 256


def proxy_server(pool: ConnectionPool) -> Server[Any]:
    vendor = pool.vendor
    server: Server[Any] = Server(
        vendor.name,
        version=version("crossquote"),
        get_tool_input_schema=lambda name: vendor.catalog.schema(name) if vendor.catalog else None,
        on_subscriptions_listen=ListenHandler(InMemorySubscriptionBus()),
    )
    server.middleware[:] = [_Proxy(pool)]
    return server


class _Proxy:
    def __init__(self, pool: ConnectionPool) -> None:
        self._pool, self._vendor = pool, pool.vendor

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        try:
            if ctx.method == "initialize" and ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                return await self._initialize(ctx, dict_at(await call_next(ctx)))
            host = Host.of(ctx)
            if host is None or ctx.method == "ping" or not _exists_in_era(ctx):
                return await call_next(ctx)
            if ctx.request_id is None:
                await pass_on_notification(ctx, host, self._pool)
                return await call_next(ctx)
            return await self._serve(ctx, host, self._pool.connection_for(host), call_next)
        except McpFailure as failure:
            raise self._vendor.error(failure) from None

    async def _initialize(self, ctx: Context, ours: Json) -> Json:
        host = Host.from_initialize(ctx)
        upstream = self._pool.connection_for(host)
        upstream.proxied_hosts.add(host)
        downstream_of(ctx).exit_stack.callback(self._pool.release, host, upstream)
        session = await upstream.connected()
        if not session.stateless:
            return ours | session.server_info | {"protocolVersion": ours["protocolVersion"]}
        server_info = without_keys(session.server_info, "supportedVersions", "resultType", "_meta", *UNCACHED)
        meta = dict(dict_at(session.server_info, "_meta"))
        server_info["serverInfo"] = meta.pop(SERVER_KEY, ours["serverInfo"])
        return ours | server_info | ({"_meta": meta} if meta else {})

    async def _serve(
        self, ctx: Context, host: Host, upstream: UpstreamConnection, call_next: CallNext
    ) -> HandlerResult:
        params = dict(ctx.params or {})
        match ctx.method:
            case "tools/call":
                if not isinstance(name := params.get("name"), str):
                    raise MCPError(INVALID_PARAMS, "Name the tool to call in `name`.")
                if not self._vendor.mount.admits(name):
                    raise not_admitted(self._vendor, params)
            case "tools/list":
                result = await Relay(ctx, host, upstream).result()
                catalog = Catalog(self._vendor.mount, result["tools"])
                if "cursor" not in params:
                    upstream.adopt(catalog)
                return result | {"tools": catalog.tools}
            case "server/discover" if not (session := await upstream.connected()).stateless:
                return _as_discovery(session, dict_at(await call_next(ctx)))
            case "subscriptions/listen" if not (await upstream.connected()).stateless:
                return await self._listen(ctx, host, upstream, call_next)
            case "subscriptions/listen":
                result = await Relay(ctx, host, upstream).result()
                return result | {"_meta": dict_at(result, "_meta") | {SUBSCRIPTION_KEY: ctx.request_id}}
            case "logging/setLevel" if params.get("level") in LOG_LEVELS:
                host.log_level = params["level"]
                if (await upstream.connected()).stateless:
                    return {}
                params["level"] = upstream.log_level()
            case "resources/subscribe" if isinstance(uri := params.get("uri"), str):
                _check_room(len(host.uris) + 1)
                stateless = (await upstream.connected()).stateless
                result = {} if stateless else await Relay(ctx, host, upstream).result()
                host.uris.add(uri)
                if stateless:
                    await upstream.watch(uri)
                return result
            case "resources/unsubscribe" if isinstance(uri := params.get("uri"), str):
                host.uris.discard(uri)
                stateless = (await upstream.connected()).stateless
                if stateless or any(uri in other.uris for other in upstream.proxied_hosts):
                    upstream.unwatch({uri})
                    return {}
            case "tasks/list" if upstream.owner is None:  # it would show other hosts' tasks
                raise MCPError(METHOD_NOT_FOUND, "Method not found", ctx.method)
        return await Relay(ctx, host, upstream, params).result()

    async def _listen(
        self, ctx: Context, host: Host, upstream: UpstreamConnection, call_next: CallNext
    ) -> HandlerResult:
        uris = dict_at(ctx.params, "notifications").get("resourceSubscriptions")
        host.uris = set(map(str, uris)) if isinstance(uris, list) else set()
        _check_room(len(host.uris))
        upstream.proxied_hosts.add(host)
        try:
            for uri in host.uris:
                await upstream.watch(uri)
            with host.listening(ctx):
                return await call_next(ctx)
        finally:
            self._pool.release(host, upstream)


async def pass_on_notification(ctx: Context, host: Host, pool: ConnectionPool) -> None:
    upstream = pool.connections.get(host)
    session = upstream.session if upstream else None
    if ctx.method == "notifications/roots/list_changed" and session and not session.stateless:
        await session.send({"method": ctx.method} | ({"params": ctx.params} if ctx.params else {}))


def _check_room(subscriptions: int) -> None:
    if subscriptions > MAX_SUBSCRIPTIONS:
        raise MCPError(INVALID_PARAMS, f"A host may subscribe to {MAX_SUBSCRIPTIONS} resources at most.")


def _exists_in_era(ctx: Context) -> bool:
    known = ctx.method in methods.SPEC_CLIENT_METHODS
    return not known or (ctx.method, ctx.protocol_version) in methods.CLIENT_REQUESTS


def _as_discovery(session: Session, ours: Json) -> Json:
    server_info = without_keys(session.server_info, "protocolVersion", "serverInfo")
    stamp = {SERVER_KEY: session.server_info["serverInfo"]} if "serverInfo" in session.server_info else {}
    return ours | server_info | {"_meta": dict_at(ours, "_meta") | dict_at(server_info, "_meta") | stamp}
