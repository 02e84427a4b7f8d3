"""The aggregator, which serves mounted tools beside our own, as NAME__tool."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import anyio
from mcp import MCPError
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp_types import INVALID_PARAMS, SubscriptionsListenRequestParams
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...bridges.mcp_channel import Json, McpFailure
from ...bridges.mcp_session import dict_at
from .catalog import Catalog
from .connection import UpstreamConnection
from .hosts import Context, Host, downstream_of
from .mount import SEPARATOR
from .pool import ConnectionPool
from .proxy import pass_on_notification
from .relay import UNCACHED, Relay, not_admitted

MAX_NAME_LENGTH = 64  # of the strictest model APIs

Claim = tuple[str, str]  # a mount, and its own name for a tool


class Aggregator:
    def __init__(self, pools: Mapping[str, ConnectionPool]) -> None:
        self._pools = pools

    def attach(self, server: Server[Any]) -> None:
        listen = ListenHandler(InMemorySubscriptionBus())
        server.add_request_handler("subscriptions/listen", SubscriptionsListenRequestParams, listen)
        server.get_tool_input_schema = self._schema
        server.middleware.insert(0, self)

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "initialize" and ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return self._initialize(ctx, dict_at(await call_next(ctx)))
        name = dict_at(ctx.params).get("name") if ctx.method == "tools/call" else None
        candidates = self._candidates(name) if isinstance(name, str) else []
        if (ctx.method == "tools/call" and not candidates) or (
            host := Host.of(ctx) or Host.without_session(ctx)
        ) is None:
            return await call_next(ctx)
        if ctx.request_id is None:
            for pool in self._pools.values():
                await pass_on_notification(ctx, host, pool)
            return await call_next(ctx)
        match ctx.method:
            case "tools/call":
                return await self._call(ctx, host, str(name), candidates)
            case "tools/list" | "resources/list":
                return await self._list(ctx, host, dict_at(await call_next(ctx)))
            case "resources/read":
                try:
                    return await call_next(ctx)
                except MCPError:
                    if not (holders := await self._holders(host, str(dict_at(ctx.params).get("uri")))):
                        raise
                return await _read(ctx, host, holders)
            case "subscriptions/listen" if host.stateless:
                with ExitStack() as stack, host.listening(ctx):
                    self._join(host, stack)
                    return await call_next(ctx)
            case "server/discover" if host.stateless:
                for upstream in self._connections(host):
                    if upstream.catalog is None:
                        upstream.refresh()
        return await call_next(ctx)

    def _initialize(self, ctx: Context, result: Json) -> Json:
        self._join(Host.from_initialize(ctx), downstream_of(ctx).exit_stack)
        offers = result["capabilities"]
        changing = {kind: dict_at(offers, kind) | {"listChanged": True} for kind in ("tools", "resources")}
        return result | {"capabilities": offers | changing}

    def _join(self, host: Host, until: Any) -> None:
        for upstream in self._connections(host):
            upstream.aggregated_hosts.add(host)
            until.callback(self._pools[upstream.vendor.name].release, host, upstream)
            if upstream.catalog is None:
                upstream.refresh()

    def _connections(self, host: Host) -> list[UpstreamConnection]:
        return [pool.connection_for(host) for pool in self._pools.values()]

    def _candidates(self, name: str) -> list[tuple[ConnectionPool, str]]:
        """Return each mount, with the name of its tool, that an aggregated name could stand for."""
        prefixes = ((pool, mount + SEPARATOR) for mount, pool in self._pools.items())
        return [(pool, name.removeprefix(prefix)) for pool, prefix in prefixes if name.startswith(prefix)]

    def _schema(self, name: str) -> Json | None:
        for pool, tool in self._candidates(name):
            if (catalog := pool.vendor.catalog) and tool in catalog.by_name:
                return catalog.schema(tool)
        return None

    async def _catalogs(self, host: Host) -> dict[str, Catalog]:
        """Return each mount's tools. A vendor that is down keeps its last list, and a call says why."""
        connections = self._connections(host)
        async with anyio.create_task_group() as tasks:
            for upstream in connections:
                tasks.start_soon(upstream.refresh_briefly)
        return {upstream.vendor.name: known for upstream in connections if (known := upstream.last_catalog)}

    async def _list(self, ctx: Context, host: Host, ours: Json) -> Json:
        catalogs = await self._catalogs(host)
        fresh = UNCACHED if host.stateless else {}
        if ctx.method == "resources/list":
            theirs = [resource for catalog in catalogs.values() for resource in catalog.resources]
            taken = {resource["uri"] for resource in ours["resources"]}
            theirs = list({item["uri"]: item for item in theirs if item["uri"] not in taken}.values())
            return ours | fresh | {"resources": ours["resources"] + theirs}
        theirs = []
        for name, claims in claims_by_name({mount: known.names for mount, known in catalogs.items()}).items():
            if not name_problem(name, claims):
                mount, tool = claims[0]
                theirs.append(catalogs[mount].by_name[tool][0] | {"name": name})
        return ours | fresh | {"tools": ours["tools"] + theirs}

    async def _call(
        self, ctx: Context, host: Host, name: str, candidates: list[tuple[ConnectionPool, str]]
    ) -> Json:
        params, claims = dict(ctx.params or {}), list[Claim]()
        admitted = [(pool, tool) for pool, tool in candidates if pool.vendor.mount.admits(tool)]
        if not admitted:
            raise not_admitted(candidates[0][0].vendor, params | {"name": candidates[0][1]})
        for pool, tool in admitted:
            upstream = pool.connection_for(host)
            try:
                if upstream.catalog and tool not in upstream.catalog.by_name:
                    await upstream.refresh_briefly()  # it may be newer than our list
                claims += [(pool.vendor.name, tool)] * len((await upstream.listed()).by_name.get(tool, ()))
            except McpFailure as failure:
                pool.vendor.log_call(params | {"name": tool}, failure.kind)
                raise pool.vendor.error(failure) from None
        if not claims:
            raise MCPError(INVALID_PARAMS, f"Unknown tool {name[:100]!r}. List the tools again.")
        if problem := name_problem(name, claims):
            raise MCPError(INVALID_PARAMS, problem)
        mount, tool = claims[0]
        upstream = self._pools[mount].connection_for(host)
        result = await Relay(ctx, host, upstream, params | {"name": tool}).result()
        for block in content if isinstance(content := result.get("content"), list) else ():
            if isinstance(uri := dict_at(block).get("uri") or dict_at(block, "resource").get("uri"), str):
                upstream.links[uri] = True
        return result

    async def _holders(self, host: Host, uri: str) -> list[UpstreamConnection]:
        connections = self._connections(host)
        if any(upstream.catalog is None for upstream in connections):
            await self._catalogs(host)
        return [
            upstream
            for upstream in connections
            if uri in upstream.links or (upstream.last_catalog and uri in upstream.last_catalog.uris)
        ]


async def _read(ctx: Context, host: Host, holders: list[UpstreamConnection]) -> Json:
    """Read a resource. The request names no tool, so all mounts that have it must agree on its content."""
    first, *others = [await Relay(ctx, host, upstream).result() for upstream in holders]
    if others and any(
        "contents" not in first or other.get("contents") != first["contents"] for other in others
    ):
        names = " and ".join(f"[native.{upstream.vendor.name}]" for upstream in holders)
        problem = f"{names} hold different resources at this address. Use `crossquote mount` for one."
        raise MCPError(INVALID_PARAMS, problem)
    return first


def claims_by_name(tools: Mapping[str, Sequence[str]]) -> dict[str, list[Claim]]:
    """Name each mounted tool NAME__tool, and return the tools that claim each of those names."""
    claims: dict[str, list[Claim]] = {}
    for mount, names in tools.items():
        for name in names:
            claims.setdefault(f"{mount}{SEPARATOR}{name}", []).append((mount, name))
    return claims


def name_problem(listed: str, claims: Sequence[Claim]) -> str | None:
    """Say why a name is neither listed nor called, if so. A name that two tools claim goes to neither."""
    rivals = [f"{name!r} of [native.{mount}]" for mount, name in claims]
    if len(rivals) > 1:
        return f"{' and '.join(rivals)} would share the name {listed!r}. Rename a mount, or admit only one."
    if len(listed) > MAX_NAME_LENGTH:
        return (
            f"{listed[:100]!r} is longer than the {MAX_NAME_LENGTH} characters that hosts take. "
            f"Shorten the mount's name, or use `crossquote mount {claims[0][0]}`."
        )
    return None
