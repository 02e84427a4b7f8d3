"""The HTTP server's limits: on work at once, and on each client's calls. Nothing over a limit is queued."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import anyio
from cachetools import LRUCache
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from pydantic_core import from_json

from ...contracts.capability import Pace
from ..routing.rate_limiter import UsageCounter
from ..settings import Client
from ..storage.store import Store
from .calls import CLIENT, TURN_AWAY, note_status
from .loop_throttle import LoopThrottle
from .tools import TOOLS

LISTEN = "subscriptions/listen"
_BUSY = -32000
_FLUSH_SECONDS = 0.1
_ITERATIONS_PER_REQUEST = 16  # of the event loop; about as many as a cached call takes
_ITERATIONS_PER_CACHED_CALL = 2
_MOST_REMEMBERED = 20_000  # calls that the cache should be able to answer
_LONGEST_PARSED = 4096  # bytes of a request
_ENDING_SECONDS = 0.004  # to compose and send one answer
_COUNTED = frozenset({"tools/call", "resources/read", "prompts/get"})  # these can reach a vendor
_GREETINGS = frozenset({"initialize", "server/discover", "tools/list"})  # a host sends these before any call


class Slots:
    """A limit on the work of one kind that runs at once. All that holds a slot can be cancelled."""

    def __init__(self, what: str, limit: int, longest_wait: float = 1) -> None:
        self._what, self._limit, self._longest_wait = what, limit, longest_wait
        self.scopes: dict[anyio.CancelScope, float] = {}  # with the time when each began, the oldest first

    @property
    def full(self) -> bool:
        return len(self.scopes) >= self._limit

    def refusal(self) -> tuple[str, int]:
        """Return the message and the seconds to wait, which are more the longer that the slots are held."""
        held_for = anyio.current_time() - next(iter(self.scopes.values()))
        wait = max(1, ceil(min(held_for, self._longest_wait)))
        step = f"Try again in {wait} s, or raise server.max_concurrent."
        return f"The limit of {self._limit} {self._what} is reached. {step}", wait

    @contextmanager
    def held(self) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope() as scope:
            self.scopes[scope] = anyio.current_time()
            try:
                yield scope
            finally:
                del self.scopes[scope]

    def cancel(self) -> None:
        for scope in self.scopes:
            scope.cancel()


class Load:
    """The limits on the work that one server does at once, whichever clients it is for."""

    def __init__(self, max_concurrent: int, deadline: float) -> None:
        self.calls = Slots("calls at once", max_concurrent, deadline / 2)
        # More than calls, so that a cached call, a cancellation or the reply that a call waits for gets in.
        self.requests = Slots("HTTP requests at once", 2 * max_concurrent)
        self.streams = Slots("listening streams and downloads", 4 * max_concurrent)
        self._cached_calls = Slots("cached calls at once", max_concurrent)
        self._longest_margin = deadline / 10
        self._throttle, self._longest_wait = LoopThrottle(_ITERATIONS_PER_REQUEST), max(1, deadline / 2)
        self._answered: LRUCache[int, None] = LRUCache(_MOST_REMEMBERED)
        self._cached_throttle = LoopThrottle(_ITERATIONS_PER_CACHED_CALL)

    async def starts_in_time(self, body: bytes) -> bool:
        """Wait for the processor, since a burst that began all at once would hold up all else.

        A call that has been answered before is probably cached, and stands in a line of its own.
        """
        throttle = self._throttle
        if len(body) <= _LONGEST_PARSED:
            with suppress(ValueError, LookupError, TypeError, AttributeError):  # The SDK says what is wrong.
                if _fingerprint(from_json(body)["params"]) in self._answered:
                    throttle = self._cached_throttle
        with anyio.move_on_after(self._longest_wait) as waiting:
            await throttle.enter()
        return not waiting.cancelled_caught

    @property
    def margin(self) -> float:
        """How much sooner a read must stop, since the calls of a burst can reach the deadline together."""
        return min(_ENDING_SECONDS * (len(self.requests.scopes) - 1), self._longest_margin)

    async def limit_calls(
        self, has_our_tools: bool, ctx: ServerRequestContext[Any], call_next: CallNext
    ) -> HandlerResult:
        """Limit the calls at once. This is MCP middleware, since a call can outlive its HTTP request."""
        if ctx.request_id is None or ctx.method in (LISTEN, "ping"):
            return await call_next(ctx)
        slots = self.calls
        if slots.full:
            text, wait = slots.refusal()
            refusal = MCPError(
                _BUSY, f"{text} This says nothing about the data.", {"retry_after_seconds": wait}
            )
            slots = self._cached_calls
            if slots.full or not ctx.request or not _needs_no_slot(ctx, has_our_tools):
                note_status("rate_limited")
                raise refusal
            ctx.request.scope[TURN_AWAY] = refusal
        with slots.held():
            result = await call_next(ctx)
            if ctx.method == "tools/call" and _needs_no_slot(ctx, has_our_tools) and isinstance(result, dict):
                self._note_answer(ctx.params or {}, result)
            return result
        raise MCPError(_BUSY, "Crossquote shut down before this call ended. The call may have run.")

    def _note_answer(self, params: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        if result.get("isError") or (params.get("arguments") or {}).get("cache") == "refresh":
            self._answered.pop(_fingerprint(params), None)
        else:
            self._answered[_fingerprint(params)] = None

    async def drain(self, seconds: float) -> None:
        """Give the calls `seconds` to finish, then cancel all that is left."""
        with anyio.move_on_after(seconds):
            while self.calls.scopes or self._cached_calls.scopes or self.requests.scopes:
                await anyio.sleep(0.02)
        self.calls.cancel()
        self._cached_calls.cancel()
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


def _fingerprint(params: Mapping[str, Any]) -> int:
    return hash(repr((params.get("name"), params.get("arguments"))))


def _needs_no_slot(ctx: ServerRequestContext[Any], has_our_tools: bool) -> bool:
    """Tell whether a request needs no vendor, or may find its answer in the cache."""
    if ctx.method != "tools/call":
        return has_our_tools and ctx.method in _GREETINGS
    tool = TOOLS.get(str((ctx.params or {}).get("name")))
    return has_our_tools and tool is not None and tool.has_cache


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
