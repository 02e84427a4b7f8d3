"""The MCP client as providers use it: within tighter limits, and with every failure turned into an outcome.

Importing this module loads the MCP SDK, which is slow.
"""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
import httpx2

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from . import wire
from .call import Spawn
from .framing import EventSplitter
from .mcp_channel import Json, Listener, McpFailure, NotJsonRpc, RpcReply, interrupted, unreadable
from .mcp_http import HttpChannel, HttpEndpoint, LoginUnavailable, release
from .mcp_session import Session, dict_at
from .secrets import Secrets
from .tap import current_tap

_PROTOCOL = "2025-03-26"


@dataclass(eq=False)
class VendorConnection:
    """The first call opens a session, and all calls share it. `auth` is asked for each new one."""

    url: str
    spawn: Spawn
    secrets: Secrets
    auth: Callable[[], httpx2.Auth | None]
    use_proxy: bool
    _opening: anyio.Lock = field(default_factory=anyio.Lock, init=False)
    _session: Session | None = field(default=None, init=False)

    async def request(self, method: str, params: Json) -> Json:
        """Return the request's result, or raise `VendorFailure`."""
        try:
            try:
                return await self._request(method, params)
            except McpFailure as failure:
                if failure.kind != "expired":
                    raise
            # The server turned the request away unread, so sending it again costs nothing.
            return await self._request(method, params)
        except McpFailure as failure:
            raise self._as_outcome(failure) from None

    async def aclose(self) -> None:
        if self._session is not None:
            await self._session.aclose()

    async def _request(self, method: str, params: Json) -> Json:
        session = await self._connected()
        try:
            return dict_at((await session.request(method, params)).message, "result")
        except McpFailure as failure:
            if failure.kind in ("expired", "auth_failed"):
                session.retire()
            raise

    async def _connected(self) -> Session:
        async with self._opening:
            if self._session is None or self._session.retired:
                endpoint = HttpEndpoint(
                    self.url, {}, self.auth(), self.secrets, use_proxy=self.use_proxy, on_response=_limit
                )
                self._session = Session(_VendorChannel(endpoint, self.secrets), {})
                async with self._session.opening(self.spawn):
                    await self._session.initialize(_PROTOCOL, patience=1)
            return self._session

    def _as_outcome(self, failure: McpFailure) -> VendorFailure:
        match failure:
            case NotJsonRpc():
                return invalid("the reply is not a JSON-RPC message")
            case LoginUnavailable():
                return VendorFailure(Outcome.UNREACHABLE, failure.cause)
            case McpFailure(kind="down"):
                return VendorFailure(Outcome.UNREACHABLE, failure.cause, transient=True)
            case McpFailure(kind="broken"):
                return wire.unreachable(httpx2.URL(self.url).netloc.decode(), failure.cause)
            case McpFailure(kind="not_set_up"):
                return VendorFailure(Outcome.UNREACHABLE, wire.UNUSABLE_PROXY)
            case McpFailure(kind="auth_failed"):
                return VendorFailure(Outcome.AUTH_FAILED, "the key or login is missing, expired or refused")
            case McpFailure(kind="expired"):
                return VendorFailure(Outcome.VENDOR_ERROR, failure.cause)
        return invalid(failure.cause)


class _VendorChannel(HttpChannel):
    """This forgives sloppy replies, and sends only what calls need: vendors pace or charge for requests."""

    async def exchange(self, request: Json, headers: Mapping[str, str], listener: Listener) -> RpcReply:
        reply: RpcReply | Exception = interrupted("the connection was closed")
        exchange, scope, done = super().exchange, anyio.CancelScope(), anyio.Event()

        async def run() -> None:
            nonlocal reply
            with scope:
                try:
                    reply = await exchange(request, headers, listener)
                except Exception as error:
                    reply = error
                finally:
                    done.set()

        # A login's refresh ignores cancellation, so in the caller's task it could outlast the deadline.
        self._tasks.start_soon(run)
        try:
            await done.wait()
        finally:
            scope.cancel()
        if isinstance(reply, Exception):
            raise reply
        if reply.message.keys().isdisjoint(("result", "error")):
            raise NotJsonRpc
        if error := reply.message.get("error"):
            said = error.get("message", error) if isinstance(error, dict) else error
            raise VendorFailure(Outcome.VENDOR_ERROR, f"JSON-RPC error: {said}")
        if not isinstance(reply.message.get("result"), dict):
            raise invalid("the reply holds no result")
        return reply

    async def listen(self) -> None:
        """Open no stream, because no provider needs a server's own messages."""

    async def aclose(self) -> None:
        self._session.clear()  # the server is left to expire it
        await super().aclose()

    def _decoded(self, text: bytes) -> Json:
        """Repair half a surrogate pair. Anything else that is broken counts as empty, and is passed over."""
        if (message := super()._decoded(text)) is None:
            with suppress(ValueError, RecursionError):
                repaired = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
                message = super()._decoded(repaired)
        return message or {}

    def _answers(self, message: Json, request_id: int | None) -> bool:
        """Accept any id: vendors are careless with it, and a provider checks what the reply holds."""
        return True

    async def _resume(self, events: EventSplitter) -> httpx2.Response:
        raise NotJsonRpc

    async def _rejection(self, response: httpx2.Response, request_id: int) -> RpcReply:
        """Go by the status alone, so that a refusal pauses the vendor whatever its body says."""
        status = response.status_code
        try:
            self._check_session(status, await self._body(response) if status == 400 else b"")
        finally:
            await release(response)
        raise wire.status_failure(status, response.headers.get("Retry-After"))


async def _limit(response: httpx2.Response) -> None:
    """Limit a whole reply's bytes and values. As a hook, this also covers the replies that a login reads."""
    if tap := current_tap():
        headers = response.headers
        tap.hide([*wire.cookie_values(headers.get_list("Set-Cookie")), *headers.get_list("Mcp-Session-Id")])
    if response.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise unreadable(wire.UNASKED_ENCODING)
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(response.stream)


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = values = 0
        async for chunk in self._stream:
            try:
                if (size := size + len(chunk)) > wire.MAX_REPLY_BYTES:
                    raise wire.too_large()
                values = wire.count_values(chunk, values)
            except VendorFailure as failure:
                raise unreadable(failure.detail) from None  # the channel handles only its own failures
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
