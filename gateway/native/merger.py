"""Mounted tools beside our own, as NAME__tool."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...bridges.native_channel import Failure, Json
from ...bridges.native_session import part
from .catalog import Catalog
from .hosts import Context, Host, connection_of
from .line import Line
from .mirror import pass_on_notification
from .naming import SEPARATOR, merged_names
from .relay import Relay, not_admitted, record
from .vendor import Vendor


class Merger:
    def __init__(self, vendors: Mapping[str, Vendor], own_names: Collection[str]) -> None:
        self._vendors, self._own = vendors, own_names

    def attach(self, server: Server[Any]) -> None:
        own_schema = server.get_tool_input_schema

        def schema(name: str) -> Mapping[str, Any] | None:
            for vendor, tool in self._claimants(name):
                if vendor.catalog and tool in vendor.catalog.by_name:
                    return vendor.catalog.schema(tool)
            return own_schema(name) if own_schema else None

        server.get_tool_input_schema = schema
        listen = ListenHandler(InMemorySubscriptionBus())
        defaults: list[tuple[str, Any, Any]] = [
            ("subscriptions/listen", types.SubscriptionsListenRequestParams, listen),
            ("resources/list", types.PaginatedRequestParams, _no_resources),
            ("resources/templates/list", types.PaginatedRequestParams, _no_templates),
            ("resources/read", types.ReadResourceRequestParams, _no_such_resource),
        ]
        for method, params, handler in defaults:
            if server.get_request_handler(method) is None:
                server.add_request_handler(method, params, handler)
        server.middleware.insert(0, self)

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "initialize" and ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return self._greet(ctx, part(await call_next(ctx)))
        name = part(ctx.params).get("name") if ctx.method == "tools/call" else None
        claimants = self._claimants(name) if isinstance(name, str) else []
        if (ctx.method == "tools/call" and not claimants) or (
            host := Host.of(ctx) or Host.passing(ctx)
        ) is None:
            return await call_next(ctx)
        if ctx.request_id is None:
            for vendor in self._vendors.values():
                await pass_on_notification(ctx, host, vendor)
            return await call_next(ctx)
        match ctx.method:
            case "tools/call":
                return await self._call(ctx, host, str(name), claimants)
            case "tools/list" | "resources/list":
                return await self._list(ctx, host, part(await call_next(ctx)))
            case "resources/read":
                try:
                    return await call_next(ctx)
                except MCPError:
                    if not (holders := await self._holders(host, str(part(ctx.params).get("uri")))):
                        raise
                return await _read(ctx, host, holders)
            case "subscriptions/listen" if host.stateless:
                with ExitStack() as stack, host.listening(ctx):
                    self._join(host, stack)
                    return await call_next(ctx)
            case "server/discover" if host.stateless:
                for line in self._lines(host):
                    if line.catalog is None:
                        line.refresh()
        return await call_next(ctx)

    def _greet(self, ctx: Context, result: Json) -> Json:
        self._join(Host.greeted(ctx), connection_of(ctx).exit_stack)
        offers = result["capabilities"]
        changing = {kind: part(offers, kind) | {"listChanged": True} for kind in ("tools", "resources")}
        return result | {"capabilities": offers | changing}

    def _join(self, host: Host, until: Any) -> None:
        for line in self._lines(host):
            line.mergers.add(host)
            until.callback(line.vendor.release, host, line)
            if line.catalog is None:
                line.refresh()

    def _lines(self, host: Host) -> list[Line]:
        return [vendor.line_for(host) for vendor in self._vendors.values()]

    def _claimants(self, name: str) -> list[tuple[Vendor, str]]:
        if SEPARATOR not in name or name in self._own:
            return []
        prefixes = ((vendor, mount + SEPARATOR) for mount, vendor in self._vendors.items())
        return [(vendor, name.removeprefix(prefix)) for vendor, prefix in prefixes if name.startswith(prefix)]

    async def _catalogs(self, host: Host) -> dict[str, Catalog]:
        """A vendor that is down keeps its last list: a call then says what is wrong."""
        lines = self._lines(host)
        async with anyio.create_task_group() as tasks:
            for line in lines:
                tasks.start_soon(line.refresh_briefly)
        known = {line.vendor.name: line.catalog or line.vendor.catalog for line in lines}
        return {name: catalog for name, catalog in known.items() if catalog}

    async def _list(self, ctx: Context, host: Host, ours: Json) -> Json:
        if ours.get("nextCursor"):
            return ours
        catalogs = await self._catalogs(host)
        fresh = {"ttlMs": 0, "cacheScope": "private"} if host.stateless else {}
        if ctx.method == "resources/list":
            theirs = [resource for catalog in catalogs.values() for resource in catalog.resources]
            taken = {resource["uri"] for resource in ours["resources"]}
            theirs = list({item["uri"]: item for item in theirs if item["uri"] not in taken}.values())
            return ours | fresh | {"resources": ours["resources"] + theirs}
        names = {mount: [tool["name"] for tool in catalog.tools] for mount, catalog in catalogs.items()}
        routes = merged_names(self._own, names).routes
        theirs = [catalogs[mount].by_name[tool][0] | {"name": name} for name, (mount, tool) in routes.items()]
        return ours | fresh | {"tools": ours["tools"] + theirs}

    async def _call(self, ctx: Context, host: Host, name: str, claimants: list[tuple[Vendor, str]]) -> Json:
        params, offered = dict(ctx.params or {}), dict[str, list[str]]()
        admitted = [(vendor, tool) for vendor, tool in claimants if vendor.mount.admits(tool)]
        if not admitted:
            raise not_admitted(claimants[0][0], params | {"name": claimants[0][1]})
        for vendor, tool in admitted:
            line = vendor.line_for(host)
            try:
                if line.catalog and tool not in line.catalog.by_name:
                    await line.refresh_briefly()  # it may be newer than our list
                offered[vendor.name] = [tool] * len((await line.listed()).by_name.get(tool, ()))
            except Failure as failure:
                record(vendor, params | {"name": tool}, failure.kind)
                raise vendor.error(failure) from None
        merged = merged_names(self._own, offered)
        if name not in merged.routes:
            unknown = f"Unknown tool {name[:100]!r}. List the tools again."
            raise MCPError(types.INVALID_PARAMS, merged.refused.get(name, unknown))
        mount, tool = merged.routes[name]
        line = self._vendors[mount].line_for(host)
        result = await Relay(ctx, host, line, params | {"name": tool}).result()
        for block in content if isinstance(content := result.get("content"), list) else ():
            if isinstance(uri := part(block).get("uri") or part(block, "resource").get("uri"), str):
                line.links[uri] = True
        return result

    async def _holders(self, host: Host, uri: str) -> list[Line]:
        lines = self._lines(host)
        if any(line.catalog is None for line in lines):
            await self._catalogs(host)
        return [
            line
            for line in lines
            if uri in line.links or ((catalog := line.catalog or line.vendor.catalog) and uri in catalog.uris)
        ]


async def _read(ctx: Context, host: Host, holders: list[Line]) -> Json:
    """A read does not say which tool it is for, so mounts that share an address must agree on its content."""
    first, *others = [await Relay(ctx, host, line).result() for line in holders]
    if others and any(
        "contents" not in first or other.get("contents") != first["contents"] for other in others
    ):
        names = " and ".join(f"[native.{line.vendor.name}]" for line in holders)
        problem = f"{names} hold different resources at this address. Use `crossquote mount` for one."
        raise MCPError(types.INVALID_PARAMS, problem)
    return first


async def _no_resources(ctx: Context, params: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=[])


async def _no_templates(ctx: Context, params: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _no_such_resource(ctx: Context, params: types.ReadResourceRequestParams) -> HandlerResult:
    raise MCPError(types.INVALID_PARAMS, "No admitted tool refers to this resource.", {"uri": params.uri})
