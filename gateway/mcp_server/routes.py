"""The HTTP routes. One that is added here needs the token, unless OPEN_PATHS names it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from mcp.server import Server
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from ..engine import Engine
from .access import Access
from .downloads import download
from .guard import Guard
from .load import Load
from .server import build_server, running_mounts

OPEN_PATHS = frozenset({"/healthz"})


@asynccontextmanager
async def http_app(engine: Engine, access: Access, load: Load) -> AsyncIterator[Guard]:
    async with running_mounts(engine) as mounts, AsyncExitStack() as stack:
        servers = {"": build_server(engine, mounts)}
        if mounts:
            names = engine.configuration.settings.native
            servers |= {f"/native/{name}": mounts.server_for(name) for name in names}
        routes = [Route("/healthz", _health), Route("/tables/{file}", partial(download, engine))]
        for prefix, server in servers.items():
            server.middleware.insert(0, load.limit_calls)
            # Only a mount needs sessions: for list changes, cancellation and its questions to the host.
            sessions = StreamableHTTPSessionManager(server, stateless=mounts is None)
            await stack.enter_async_context(sessions.run())
            legacy = _LegacySse(server, f"{prefix}/messages")
            routes += [
                Route(f"{prefix}/mcp", StreamableHTTPASGIApp(sessions), methods=["GET", "POST", "DELETE"]),
                Route(f"{prefix}/sse", legacy, methods=["GET"]),
                Route(f"{prefix}/messages", legacy, methods=["POST"]),
            ]
        yield Guard(Router(routes, redirect_slashes=False), OPEN_PATHS, access, load)


async def _health(_: Request) -> Response:
    return PlainTextResponse("ok\n")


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
