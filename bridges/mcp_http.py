"""The HTTP under the MCP SDK: it keeps our limits, names each failure and tidies what sloppy servers send.

Left to itself the SDK hides the status, has no cap on a JSON reply and waits for ever on one with a wrong id.
"""

import json
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import anyio
import httpcore2  # noqa: F401  # loaded here, off the event loop, and not by the first request
import httpx2
from mcp.client.oauth import OAuthError, OAuthUnavailableError

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .certificates import trusted_certificates
from .mcp_client import SessionExpired
from .mcp_reply import read_reply
from .secrets import Secrets
from .wire import (
    CONNECT_SECONDS,
    MAX_REPLY_BYTES,
    UNASKED_ENCODING,
    UNUSABLE_PROXY,
    USER_AGENT,
    check_status,
    count_values,
    too_large,
    transport_cause,
    unreachable,
)

PROTOCOL = "2025-03-26"
_SESSION = "Mcp-Session-Id"
# The SDK sends nothing else while a notification is under way.
_NOTIFICATION_SECONDS = 1.0
_HEADERS = {"User-Agent": USER_AGENT, "Accept-Encoding": "identity"}


@dataclass
class Exchange:
    """What one request came to. The SDK sends each in its caller's context."""

    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    result: dict[str, Any] = field(default_factory=dict)
    failure: VendorFailure | None = None
    defect: Exception | None = None


EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")


class McpHttp(httpx2.AsyncClient):
    def __init__(self, secrets: Secrets, auth: httpx2.Auth | None, *, use_proxy: bool) -> None:
        self._secrets = secrets
        try:
            super().__init__(
                auth=auth,
                headers=_HEADERS,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                verify=trusted_certificates(use_proxy),
                trust_env=use_proxy,
                event_hooks={"request": [self._note_token], "response": [_cap]},
            )
        except (ValueError, OSError, httpx2.InvalidURL):
            raise VendorFailure(Outcome.UNREACHABLE, UNUSABLE_PROXY) from None

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        if request.method != "POST":
            return httpx2.Response(405, request=request)  # no provider listens for a server's own messages
        message = json.loads(request.content)
        if "id" not in message:
            await self._notify(request)
            return httpx2.Response(202, request=request)
        exchange, headers = EXCHANGE.get(), dict[str, str]()
        reply: dict[str, Any] = {"error": {"code": 0, "message": "failed"}}
        with exchange.scope:
            try:
                exchange.result, headers = await self._ask(request)
                reply = {"result": _for_the_sdk(message["method"], exchange.result)}
            except VendorFailure as failure:
                exchange.failure = failure
            except Exception as defect:
                exchange.defect = defect
        reply |= {"jsonrpc": "2.0", "id": message["id"]}
        return httpx2.Response(200, headers=headers, json=reply, request=request)

    async def _notify(self, request: httpx2.Request) -> None:
        """Servers that expect no notifications answer them in any way, or not at all."""
        with anyio.move_on_after(_NOTIFICATION_SECONDS):
            try:
                await super().send(request, follow_redirects=False)
            except (httpx2.HTTPError, httpx2.InvalidURL, OAuthError, VendorFailure):
                return

    async def _ask(self, request: httpx2.Request) -> tuple[dict[str, Any], dict[str, str]]:
        try:
            response = await super().send(request, stream=True, follow_redirects=False)
            try:
                await _check(response)
                reply = await read_reply(response.aiter_bytes(), self._secrets)
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
        except OAuthUnavailableError:
            raise VendorFailure(Outcome.UNREACHABLE, "the login could not be renewed just now") from None
        except OAuthError:
            raise VendorFailure(
                Outcome.AUTH_FAILED, "the key or login is missing, expired or refused"
            ) from None
        except httpx2.InvalidURL:
            raise invalid("redirected to a malformed address") from None
        except httpx2.RequestError as error:
            raise unreachable(request.url.netloc.decode(), transport_cause(error)) from None
        if error_reply := reply.get("error"):
            said = error_reply.get("message", error_reply) if isinstance(error_reply, dict) else error_reply
            raise VendorFailure(Outcome.VENDOR_ERROR, f"JSON-RPC error: {said}")
        if not isinstance(result := reply.get("result"), dict):
            raise invalid("the reply holds no result")
        session = response.headers.get(_SESSION, "")
        return result, {_SESSION: session} if session and session.isascii() else {}

    async def _note_token(self, request: httpx2.Request) -> None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            self._secrets.add(token)


async def _check(response: httpx2.Response) -> None:
    status = response.status_code
    # The protocol says 404, but many servers say 400.
    if _SESSION in response.request.headers and (
        status == 404 or (status == 400 and b"session" in (await response.aread()).lower())
    ):
        raise SessionExpired
    check_status(status, response.headers.get("Retry-After"))


def _for_the_sdk(method: str, result: dict[str, Any]) -> dict[str, Any]:
    """Only what it needs, since it refuses a whole result for one odd field."""
    if method != "initialize":
        return {"content": []}
    agreed = "2024-11-05" if result.get("protocolVersion") == "2024-11-05" else PROTOCOL
    return {"protocolVersion": agreed, "capabilities": {}, "serverInfo": {"name": "", "version": ""}}


async def _cap(response: httpx2.Response) -> None:
    """A hook, so that it also covers the replies that a login reads."""
    if response.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise invalid(UNASKED_ENCODING)
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Capped(response.stream)


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = values = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise too_large()
            values = count_values(chunk, values)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
