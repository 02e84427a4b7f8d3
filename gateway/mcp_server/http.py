"""Serving over HTTP: from an address to a listening socket, and on to a clean stop."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import anyio
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ...contracts.errors import SettingsError, quoted
from ..starting import Options, started
from .access import MAKE_A_TOKEN, TOKEN_VARIABLE, Access, is_loopback, read_tokens, refuse_stray_tokens
from .downloads import BREAK_OFF
from .guard import Guard
from .monitoring import HealthChecks
from .routes import http_app

DRAIN_SECONDS = 5
HEADER_SECONDS = 30
_UNSENT_BYTES = 64 << 10
_ACCEPTED_PER_ITERATION = 6  # of the event loop, so that a burst of connections holds up no open one
_BACKLOG = 2048


async def serve_http(
    options: Options, host: str, port: int, announce: Callable[[str], None], stop: anyio.Event
) -> None:
    """Serve until `stop` is set. `announce` is given the server's address, once it can be reached."""
    async with started(options) as engine:
        settings = engine.configuration.settings
        tokens = read_tokens(engine.toolkit.secrets, settings.clients)
        if not tokens:
            refuse_stray_tokens(engine.configuration.environment)
        access, health = Access(settings.server, tokens, host), HealthChecks(engine)
        with listening(host, port, has_token=bool(tokens)) as listener:
            async with http_app(engine, access, health) as app:
                address, port = listener.getsockname()[:2]
                announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
                await serve_app(app, listener, health, stop)


async def serve_app(app: Guard, listener: socket.socket, health: HealthChecks, stop: anyio.Event) -> None:
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # an address can hold a secret
        proxy_headers=False,
        server_header=False,
        backlog=_ACCEPTED_PER_ITERATION,
        timeout_graceful_shutdown=DRAIN_SECONDS + 2,
    )
    server = _Uvicorn(config)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.serve, [listener])
        await stop.wait()
        await health.give_notice()
        server.should_exit = True
        await app.load.drain(DRAIN_SECONDS)


class _Uvicorn(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Lengthen the system's queue. asyncio takes one number for it and for the accepts at a time."""
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(_BACKLOG)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals alone. Uvicorn has no setting for that, and would exit ahead of our children."""
        yield


class _Connection(H11Protocol):
    """A connection that closes if its headers do not arrive in time, and that a download can break off.

    Uvicorn has no setting for either, and the guard sees nothing until the headers arrive, so this relies on
    the undocumented `cycle`, `app_state` and `on_response_complete` of its protocol class.
    """

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {BREAK_OFF: self._break_off}
        self._deadline = self.loop.call_later(HEADER_SECONDS, self._close_if_waiting)

    def on_response_complete(self) -> None:
        self._deadline.cancel()
        self._deadline = self.loop.call_later(HEADER_SECONDS, self._close_if_waiting)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def _break_off(self) -> None:
        """Drop the connection at once. Closing it would wait for a client that has stopped reading."""
        self.cycle.disconnected = True
        self.transport.abort()

    def _close_if_waiting(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


def listening(host: str, port: int, *, has_token: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise SettingsError(
            f"--host {quoted(host)} is not a known address. Give one like 127.0.0.1, with the port in --port."
        ) from None
    family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    if not has_token and not is_loopback(str(address[0])):
        raise SettingsError(
            f"Other machines can reach {host}, so it needs a token: set {TOKEN_VARIABLE}. {MAKE_A_TOKEN}"
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = (
                f"Port {port} on {host} is in use. Stop the program that has it, or give another --port."
            )
        else:
            cause = os.strerror(error.errno or 0)
            problem = f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port."
        raise SettingsError(problem) from None
    # Connections inherit this. asyncio sets it only on sockets of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        with suppress(OSError):  # Without it, the system takes megabytes of a download that nobody reads.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    return listener
