"""The HTTP server's limits: on work at once, and on each client's calls. Nothing over a limit is queued."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import anyio
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.server.context import CallNext, HandlerResult

from ...contracts.capability import Pace
from ..routing.rate_limiter import UsageCounter
from ..settings import Client
from ..storage.store import Store
from .calls import CLIENT, note_status
from .tools import TOOLS

LISTEN = "subscriptions/listen"
_BUSY = -32000
_FLUSH_SECONDS = 0.1
_COUNTED = frozenset({"tools/call", "resources/read", "prompts/get"})  # these can reach a vendor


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
            raise MCPError(_BUSY, self.calls.refusal)
        with self.calls.held():
            return await call_next(ctx)
        raise MCPError(_BUSY, "Crossquote shut down before this call ended. The call may have run.")

    async def drain(self, seconds: float) -> None:
        """Give the calls `seconds` to finish, then cancel all that is left."""
        with anyio.move_on_after(seconds):
            while self.calls.scopes or self.requests.scopes:
                await anyio.sleep(0.02)
        self.calls.cancel()
        await anyio.sleep(_FLUSH_SECONDS)  # the last replies travel on the streams
        self.requests.cancel()
        self.streams.cancel()


@dataclass
class _Account:
    name: str
    limits: Client
    turn: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))
    empty_until: float = 0.0  # so that a flood of refused calls does not load the store


class Allowances:
    """Each client's allowance of calls, counted among all processes that share the state."""

    def __init__(self, clients: Mapping[str, Client], store: Store) -> None:
        self._accounts = {name: _Account(name, limits) for name, limits in clients.items()}
        self._store = store
        self._turns = UsageCounter(store, "1/client/")

    async def limit_calls(
        self, has_our_tools: bool, ctx: ServerRequestContext[Any], call_next: CallNext
    ) -> HandlerResult:
        """Count a call against its client. This is MCP middleware, once `has_our_tools` is bound."""
        client = ctx.request.scope.get(CLIENT, "") if ctx.request else ""
        if ctx.method in _COUNTED and (account := self._accounts.get(client)):
            await self._spend(account, _cost(ctx.params or {}) if has_our_tools else 1)
        return await call_next(ctx)

    async def _spend(self, account: _Account, cost: int) -> None:
        if cost > _most_at_once(account.limits):
            raise _refusal(account, f"This call counts as {cost}. Ask for fewer codes at a time")
        async with account.turn:
            wait = account.empty_until - self._store.time()
            if wait <= 0:
                wait = await self._take(account, cost)
        if wait > 0:
            raise _refusal(account, f"Try again in {ceil(wait)} s", ceil(wait))

    async def _take(self, account: _Account, cost: int) -> float:
        limits = account.limits
        pace = Pace(account.name, 60 / limits.per_minute, burst=limits.per_minute, per_day=limits.per_day)
        # Replicas that cannot see each other each count a call as if all had had one.
        count = min(cost * self._store.pace_shares, _most_at_once(limits))
        wait = await self._turns.take(pace, requests=count)
        if count == 1:
            account.empty_until = self._store.time() + wait if wait else 0.0
        return wait


def _most_at_once(limits: Client) -> int:
    return min(limits.per_minute, limits.per_day or limits.per_minute)


def _cost(params: Mapping[str, Any]) -> int:
    tool, arguments = TOOLS.get(str(params.get("name"))), params.get("arguments")
    return tool.cost(arguments) if tool and isinstance(arguments, dict) else 1


def _refusal(account: _Account, step: str, wait: int | None = None) -> MCPError:
    note_status("rate_limited")
    daily = f" and {account.limits.per_day} a day (UTC)" if account.limits.per_day else ""
    return MCPError(
        _BUSY,
        f"Client '{account.name}' may make {account.limits.per_minute} calls a minute{daily}. {step}, or "
        f"raise the limit in [clients.{account.name}]. This says nothing about the data.",
        wait and {"retry_after_seconds": wait},
    )
