"""The HTTP routes. One that is added here needs the token, unless OPEN_PATHS names it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from mcp.server import Server
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from ..engine import Engine
from .access import Access
from .allowances import Allowances
from .app import HttpApp
from .calls import AttemptLog, Calls
from .downloads import download
from .guard import Guard
from .health import HealthChecks
from .load import Load
from .metrics import Metrics
from .server import OWN_TOOLS, build_server, running_mounts
from .sessions import ReplicaSessions
from .tools import TOOLS

OPEN_PATHS = frozenset({"/healthz", "/readyz"})


@asynccontextmanager
async def http_app(engine: Engine, access: Access, load: Load) -> AsyncIterator[HttpApp]:
    settings, metrics, health = engine.configuration.settings, Metrics(engine), HealthChecks(engine.stores)
    engine.activity.watchers += [AttemptLog(), metrics]
    allowances = Allowances(settings.clients, engine.state)
    async with running_mounts(engine) as mounts, AsyncExitStack() as stack:
        names = mounts.names if mounts else []
        servers = {"": (build_server(engine, mounts), Calls(OWN_TOOLS, names, count=metrics.called))}
        if mounts:
            servers |= {
                f"/native/{name}": (mounts.server_for(name), Calls(proxied=name, count=metrics.called))
                for name in names
            }
        routes = [
            Route("/healthz", health.alive),
            Route("/readyz", health.ready),
            Route("/metrics", metrics.scrape),
            Route("/tables/{file}", partial(download, engine.context.tables)),
        ]
        for prefix, (server, calls) in servers.items():
            server.middleware[:0] = [
                load.limit_calls,
                partial(allowances.limit_calls, {} if prefix else TOOLS),
            ]
            calls.around(server)
            # Only a mount needs sessions: for list changes, cancellation and its requests to the host.
            manager = ReplicaSessions if settings.state.url and not prefix else StreamableHTTPSessionManager
            sessions = manager(server, stateless=mounts is None)
            await stack.enter_async_context(sessions.run())
            legacy = _LegacySse(server, f"{prefix}/messages")
            routes += [
                Route(f"{prefix}/mcp", StreamableHTTPASGIApp(sessions), methods=["GET", "POST", "DELETE"]),
                Route(f"{prefix}/sse", legacy, methods=["GET"]),
                Route(f"{prefix}/messages", legacy, methods=["POST"]),
            ]
        guard = Guard(Router(routes, redirect_slashes=False), OPEN_PATHS, access, load)
        yield HttpApp(guard, health, metrics.refused)


class _LegacySse:
    def __init__(self, server: Server[Any], messages_path: str) -> None:
        self._server = server
        self._transport = SseServerTransport(messages_path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET":
            await self._transport.handle_post_message(scope, receive, send)
            return
        async with self._transport.connect_sse(scope, receive, send) as (reader, writer):
            await self._server.run(reader, writer, self._server.create_initialization_options())
