"""How much the HTTP server takes on at once. What is over a limit is refused, never queued."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.server.context import CallNext, HandlerResult

LISTEN = "subscriptions/listen"
BUSY = -32000
_FLUSH_SECONDS = 0.1


class Slots:
    def __init__(self, what: str, limit: int) -> None:
        self._limit = limit
        self.scopes: set[anyio.CancelScope] = set()
        self.refusal = f"The limit of {limit} {what} is reached. Try again, or raise server.max_concurrent."

    @property
    def full(self) -> bool:
        return len(self.scopes) >= self._limit

    @contextmanager
    def held(self) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope() as scope:
            self.scopes.add(scope)
            try:
                yield scope
            finally:
                self.scopes.remove(scope)

    def cancel(self) -> None:
        for scope in self.scopes:
            scope.cancel()


class Load:
    def __init__(self, max_concurrent: int) -> None:
        self.calls = Slots("calls at once", max_concurrent)
        # More than calls, so that a cancellation, or the reply that a call waits for, still gets in.
        self.requests = Slots("HTTP requests at once", 2 * max_concurrent)
        self.streams = Slots("listening streams", 4 * max_concurrent)

    async def limit_calls(self, ctx: ServerRequestContext[Any], call_next: CallNext) -> HandlerResult:
        """Limit the calls at once. This is MCP middleware, since a call can outlive its HTTP request."""
        if ctx.request_id is None or ctx.method in (LISTEN, "ping"):
            return await call_next(ctx)
        if self.calls.full:
            raise MCPError(BUSY, self.calls.refusal)
        with self.calls.held():
            return await call_next(ctx)
        raise MCPError(BUSY, "Crossquote shut down before this call ended. The call may have run.")

    async def drain(self, seconds: float) -> None:
        """Give the calls so long to finish, then cancel all that is left."""
        with anyio.move_on_after(seconds):
            while self.calls.scopes or self.requests.scopes:
                await anyio.sleep(0.02)
        self.calls.cancel()
        await anyio.sleep(_FLUSH_SECONDS)  # the last replies travel on the streams
        self.requests.cancel()
        self.streams.cancel()
