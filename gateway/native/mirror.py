"""One vendor under its own names."""

from importlib.metadata import version
from typing import Any

from mcp import MCPError
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, methods
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...bridges.native_channel import Failure, Json
from ...bridges.native_session import SERVER_KEY, SUBSCRIPTION_KEY, Session, part
from .catalog import Catalog
from .hosts import LOG_LEVELS, Context, Host, connection_of
from .line import Line
from .relay import Relay, not_admitted
from .vendor import Vendor

MAX_SUBSCRIPTIONS = 256


def mirror_of(vendor: Vendor) -> Server[Any]:
    server: Server[Any] = Server(
        vendor.name,
        version=version("crossquote"),
        get_tool_input_schema=lambda name: vendor.catalog.schema(name) if vendor.catalog else None,
        on_subscriptions_listen=ListenHandler(InMemorySubscriptionBus()),
    )
    server.middleware[:] = [_Mirror(vendor)]
    return server


class _Mirror:
    def __init__(self, vendor: Vendor) -> None:
        self._vendor = vendor

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        try:
            if ctx.method == "initialize" and ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                return await self._greet(ctx, part(await call_next(ctx)))
            host = Host.of(ctx)
            if host is None or ctx.method == "ping" or not _exists_in_era(ctx):
                return await call_next(ctx)
            if ctx.request_id is None:
                await pass_on_notification(ctx, host, self._vendor)
                return await call_next(ctx)
            return await self._serve(ctx, host, self._vendor.line_for(host), call_next)
        except Failure as failure:
            raise self._vendor.error(failure) from None

    async def _greet(self, ctx: Context, ours: Json) -> Json:
        host = Host.greeted(ctx)
        line = self._vendor.line_for(host)
        line.mirrors.add(host)
        connection_of(ctx).exit_stack.callback(self._vendor.release, host, line)
        session = await line.connected()
        if not session.stateless:
            return ours | session.hello | {"protocolVersion": ours["protocolVersion"]}
        envelope = ("supportedVersions", "resultType", "ttlMs", "cacheScope", "_meta")
        hello = {key: value for key, value in session.hello.items() if key not in envelope}
        meta = dict(part(session.hello, "_meta"))
        hello["serverInfo"] = meta.pop(SERVER_KEY, ours["serverInfo"])
        return ours | hello | ({"_meta": meta} if meta else {})

    async def _serve(self, ctx: Context, host: Host, line: Line, call_next: CallNext) -> HandlerResult:
        params = dict(ctx.params or {})
        match ctx.method:
            case "tools/call":
                if not isinstance(name := params.get("name"), str):
                    raise MCPError(INVALID_PARAMS, "Name the tool to call in `name`.")
                if not self._vendor.mount.admits(name):
                    raise not_admitted(self._vendor, params)
            case "tools/list":
                result = await Relay(ctx, host, line).result()
                catalog = Catalog(self._vendor.mount, result["tools"])
                if "cursor" not in params:
                    line.adopt(catalog)
                return result | {"tools": catalog.tools}
            case "server/discover" if not (session := await line.connected()).stateless:
                return _as_discovery(session, part(await call_next(ctx)))
            case "subscriptions/listen" if not (await line.connected()).stateless:
                return await self._listen(ctx, host, line, call_next)
            case "subscriptions/listen":
                result = await Relay(ctx, host, line).result()
                return result | {"_meta": part(result, "_meta") | {SUBSCRIPTION_KEY: ctx.request_id}}
            case "logging/setLevel" if params.get("level") in LOG_LEVELS:
                host.log_level = params["level"]
                if (await line.connected()).stateless:
                    return {}
                params["level"] = line.log_level()
            case "resources/subscribe" if isinstance(uri := params.get("uri"), str):
                _check_room(len(host.uris) + 1)
                stateless = (await line.connected()).stateless
                result = {} if stateless else await Relay(ctx, host, line).result()
                host.uris.add(uri)
                if stateless:
                    await line.watch(uri)
                return result
            case "resources/unsubscribe" if isinstance(uri := params.get("uri"), str):
                host.uris.discard(uri)
                if (await line.connected()).stateless or any(uri in other.uris for other in line.mirrors):
                    line.unwatch({uri})
                    return {}
            case "tasks/list" if line.owner is None:  # it would show other hosts' tasks
                raise MCPError(METHOD_NOT_FOUND, "Method not found", ctx.method)
        return await Relay(ctx, host, line, params).result()

    async def _listen(self, ctx: Context, host: Host, line: Line, call_next: CallNext) -> HandlerResult:
        uris = part(ctx.params, "notifications").get("resourceSubscriptions")
        host.uris = set(map(str, uris)) if isinstance(uris, list) else set()
        _check_room(len(host.uris))
        line.mirrors.add(host)
        try:
            for uri in host.uris:
                await line.watch(uri)
            with host.listening(ctx):
                return await call_next(ctx)
        finally:
            self._vendor.release(host, line)


async def pass_on_notification(ctx: Context, host: Host, vendor: Vendor) -> None:
    line = vendor.lines.get(host)
    session = line.session if line else None
    if ctx.method == "notifications/roots/list_changed" and session and not session.stateless:
        await session.tell({"method": ctx.method} | ({"params": ctx.params} if ctx.params else {}))


def _check_room(subscriptions: int) -> None:
    if subscriptions > MAX_SUBSCRIPTIONS:
        raise MCPError(INVALID_PARAMS, f"A host may subscribe to {MAX_SUBSCRIPTIONS} resources at most.")


def _exists_in_era(ctx: Context) -> bool:
    known = ctx.method in methods.SPEC_CLIENT_METHODS
    return not known or (ctx.method, ctx.protocol_version) in methods.CLIENT_REQUESTS


def _as_discovery(session: Session, ours: Json) -> Json:
    hello = {
        key: value for key, value in session.hello.items() if key not in ("protocolVersion", "serverInfo")
    }
    stamp = {SERVER_KEY: session.hello["serverInfo"]} if "serverInfo" in session.hello else {}
    return ours | hello | {"_meta": part(ours, "_meta") | part(hello, "_meta") | stamp}
