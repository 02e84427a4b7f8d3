"""The MCP client's HTTP transports: Streamable HTTP, and the legacy one with server-sent events."""

import re
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from ssl import SSLContext

import anyio
import httpcore2  # noqa: F401  # loaded here, off the event loop, and not by the first request
import httpx2
from anyio.abc import TaskGroup
from mcp.client.oauth import OAuthError, OAuthUnavailableError

from .framing import EventSplitter, Oversize
from .mcp_channel import (
    Channel,
    FailureKind,
    Json,
    Listener,
    McpFailure,
    NotJsonRpc,
    RpcReply,
    SharedStream,
    decoded,
    encoded,
    interrupted,
    oversize_reply,
    unreadable,
)
from .secrets import Secrets
from .wire import CONNECT_SECONDS, MAX_REPLY_BYTES, UNASKED_ENCODING, USER_AGENT, transport_cause

_SESSION = "mcp-session-id"
_SESSION_GONE = re.compile(r"session( id)? (not found|expired|has expired)|(invalid|unknown) session")
_CHECK_ADDRESS = "check the mount's `url` and the network"
_HEADERS = {
    "user-agent": USER_AGENT,
    "accept": "application/json, text/event-stream",
    "accept-encoding": "identity",
}


class LoginUnavailable(McpFailure):
    def __init__(self) -> None:
        super().__init__("refused", "the login could not be renewed just now", "try again later")


@cache
def trusted_certificates(use_environment: bool) -> SSLContext:
    """Load the certificates once, because that stops the event loop for tens of milliseconds."""
    return httpx2.create_ssl_context(trust_env=use_environment)


class HttpEndpoint:
    """This pools one server's connections. It follows no redirect, which could carry a key elsewhere."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        auth: httpx2.Auth | None,
        secrets: Secrets,
        *,
        use_proxy: bool,
        auth_remedy: str = "check the credentials",
        on_response: Callable[[httpx2.Response], Awaitable[None]] | None = None,
    ) -> None:
        self._headers = _HEADERS | {name.lower(): value for name, value in headers.items()}
        self._secrets, self._auth_remedy = secrets, auth_remedy
        try:
            self.url = httpx2.URL(url)
            self._client = httpx2.AsyncClient(
                auth=auth,
                verify=trusted_certificates(use_proxy),
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
                trust_env=use_proxy,
                event_hooks={
                    "request": [self._note_token] if auth else [],
                    "response": [on_response] if on_response else [],
                },
            )
        except (ValueError, OSError, httpx2.InvalidURL):
            cause = "the address, or a proxy or certificate variable, is unusable"
            raise McpFailure("not_set_up", cause, "check `url`, HTTPS_PROXY and SSL_CERT_FILE") from None

    async def ask(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], message: Json | None = None
    ) -> httpx2.Response:
        headers, body = {**self._headers, **headers}, None
        if message is not None:
            headers["content-type"], body = "application/json", encoded(message)
        request = httpx2.Request(method, url, headers=headers, content=body)
        if self._client.cookies:
            self._client.cookies.set_cookie_header(request)
        with self.failures():
            response = await self._client.send(request, stream=True)
        if response.status_code == 401:
            await release(response)
            raise self.refusal(401)
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            await release(response)
            raise unreadable(UNASKED_ENCODING)
        return response

    async def open_stream(self, headers: Mapping[str, str]) -> httpx2.Response:
        response = await self.ask("GET", self.url, headers)
        if response.status_code != 200:
            await release(response)
            raise self.refusal(response.status_code)
        return response

    def refusal(self, status: int) -> McpFailure:
        if status in (401, 403):
            # A 403 may be about one tool alone.
            kind: FailureKind = "auth_failed" if status == 401 else "refused"
            return McpFailure(kind, f"access was refused with HTTP {status}", self._auth_remedy)
        remedy = "try again later" if status == 429 or status >= 500 else "check `url` and `transport`"
        return McpFailure("refused", f"the server answered HTTP {status}", remedy)

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Translate the libraries' errors, whose own words can hold an address and with it a key."""
        try:
            yield
        except OAuthUnavailableError:
            raise LoginUnavailable from None
        except OAuthError:
            raise McpFailure(
                "auth_failed", "the login is missing or has expired", self._auth_remedy
            ) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            cause = f"{self.url.netloc.decode()}: {transport_cause(error)}"
            raise McpFailure("down", cause, _CHECK_ADDRESS) from None
        except httpx2.InvalidURL:
            raise unreadable("redirected to a malformed address") from None
        except (httpx2.HTTPError, anyio.ClosedResourceError):
            raise interrupted("the connection broke") from None
        except RuntimeError:
            if not self._client.is_closed:
                raise
            raise interrupted("the connection was closed") from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _note_token(self, request: httpx2.Request) -> None:
        self._secrets.add(request.headers.get("authorization", "").partition(" ")[2])


async def release(response: httpx2.Response) -> None:
    if not response.is_closed:
        with anyio.CancelScope(shield=True):
            await response.aclose()


async def _whole(chunks: AsyncIterator[bytes], start: bytes = b"") -> bytes:
    body = bytearray(start)
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise oversize_reply()
    return bytes(body)


async def _drain(response: httpx2.Response, chunks: AsyncIterator[bytes]) -> None:
    """Read a reply to its end, which alone leaves its connection fit for the next call."""
    try:
        with anyio.move_on_after(1), suppress(httpx2.HTTPError, anyio.ClosedResourceError, McpFailure):
            await _whole(chunks)
    finally:
        await release(response)


class HttpChannel(Channel):
    """Over Streamable HTTP, each request gets its reply as JSON or in a stream of events."""

    def __init__(self, endpoint: HttpEndpoint, secrets: Secrets) -> None:
        self._endpoint, self._secrets = endpoint, secrets
        self._session: dict[str, str] = {}
        self._closed = False

    async def open(self, tasks: TaskGroup) -> None:
        self._tasks = tasks

    def begin_session(self, version: str) -> None:
        self._session["mcp-protocol-version"] = version

    async def listen(self) -> None:
        """Open the stream for the server's own messages, and wait briefly: it drops any that come earlier."""
        opened = anyio.Event()
        self._tasks.start_soon(self._listen, opened)
        with anyio.move_on_after(0.5):
            await opened.wait()

    async def exchange(self, request: Json, headers: Mapping[str, str], listener: Listener) -> RpcReply:
        response = await self._endpoint.ask("POST", self._endpoint.url, {**self._session, **headers}, request)
        if request["method"] == "initialize" and (session := response.headers.get(_SESSION, "")).isascii():
            self._session = {_SESSION: session} if session else {}
        if response.status_code != 200:
            return await self._rejection(response, request["id"])
        events = EventSplitter()
        while (reply := await self._read(response, events, listener, request["id"])) is None:
            response = await self._resume(events)
        return reply

    async def send(self, message: Json) -> None:
        response = await self._endpoint.ask("POST", self._endpoint.url, self._session, message)
        await _drain(response, response.aiter_raw())

    async def aclose(self) -> None:
        self._closed = True
        if _SESSION in self._session:
            with anyio.move_on_after(1), suppress(McpFailure):
                await release(await self._endpoint.ask("DELETE", self._endpoint.url, self._session))
        await self._endpoint.aclose()

    def _decoded(self, text: bytes) -> Json | None:
        return decoded(text, self._secrets)

    def _answers(self, message: Json, request_id: int | None) -> bool:
        """Tell whether this is the request's reply. A server that could not read the request omits the id."""
        return message.get("id") is None or str(message["id"]) == str(request_id)

    async def _resume(self, events: EventSplitter) -> httpx2.Response:
        """Ask for the rest of a reply that ended early. This does not repeat the call."""
        if events.last_id and self._session:
            await anyio.sleep(events.retry_seconds)
            with suppress(McpFailure):
                return await self._stream(events)
        raise interrupted("the reply ended early")

    async def _rejection(self, response: httpx2.Response, request_id: int) -> RpcReply:
        """Return the request's own error from a response whose status is not 200, or else raise."""
        status, body = response.status_code, await self._body(response)
        message = self._decoded(body) or {}
        if message.get("id") != request_id or "error" not in message:
            self._check_session(status, body)
            raise self._endpoint.refusal(status)
        # A call that has its own error may have run, so it is repeated only if that error is the session's.
        if status == 404 and _SESSION_GONE.search(str(message["error"]).lower()):
            self._check_session(status, body)
        return RpcReply(message, len(body))

    def _check_session(self, status: int, body: bytes) -> None:
        """Raise if the server has forgotten the session. The protocol says 404, but many servers say 400."""
        if _SESSION in self._session and (status == 404 or (status == 400 and b"session" in body.lower())):
            raise McpFailure(
                "expired", "the server does not keep the session that it opened", "try again later"
            )

    async def _body(self, response: httpx2.Response) -> bytes:
        try:
            with self._endpoint.failures():
                return await _whole(response.aiter_raw())
        finally:
            await release(response)

    async def _read(
        self, response: httpx2.Response, events: EventSplitter, listener: Listener, request_id: int | None
    ) -> RpcReply | None:
        chunks, draining = response.aiter_raw(), False
        try:
            with self._endpoint.failures():
                # Some servers label JSON as events, or events as JSON.
                chunk = (await anext(chunks, b"")).removeprefix(BOM_UTF8)
                while chunk.isspace():  # sent to keep a slow call's connection open
                    chunk = await anext(chunks, b"")
                if chunk.lstrip().startswith((b"{", b"[", b"<")):
                    body = await _whole(chunks, chunk)
                    if (message := self._decoded(body)) is None:
                        raise NotJsonRpc
                    if not self._answers(message, request_id):
                        raise unreadable("the reply is not to this call, and may be to another request")
                    return RpcReply(message, len(body))
                ended = False
                while (
                    reply := await self._reply_among(events.feed(chunk), listener, request_id)
                ) is None and not ended:
                    chunk = await anext(chunks, b"")
                    if ended := not chunk:
                        chunk = b"\n\n"
            if draining := not ended and not self._closed:
                self._tasks.start_soon(_drain, response, chunks)
            return reply
        finally:
            if not draining:
                await release(response)

    async def _reply_among(
        self, events: Iterator[tuple[bytes, bytes]], listener: Listener, request_id: int | None
    ) -> RpcReply | None:
        for _, data in events:
            if isinstance(data, Oversize):
                raise oversize_reply()
            whole = self._decoded(data)
            # Some servers put several messages in one event, the reply last.
            messages = [whole] if whole else [self._decoded(line) for line in data.split(b"\n")]
            reply = None
            for message in filter(None, messages):
                if "method" in message:
                    await listener(message)
                elif ("result" in message or "error" in message) and self._answers(message, request_id):
                    reply = message
            if reply:
                return RpcReply(reply, len(data))
            if None in messages and data.startswith(b"{"):
                raise NotJsonRpc
        return None

    async def _stream(self, events: EventSplitter) -> httpx2.Response:
        events.restart()
        resume = {"last-event-id": events.last_id} if events.last_id else {}
        return await self._endpoint.open_stream(self._session | resume)

    async def _listen(self, opened: anyio.Event) -> None:
        async def on_message(message: Json) -> None:
            self.on_unsolicited(message)

        events, worked = EventSplitter(), False
        while True:
            try:
                response = await self._stream(events)
            except McpFailure as failure:
                if worked and failure.kind == "down":
                    self.on_lost(failure)
                elif worked:
                    self.on_lost(McpFailure("expired", "the session has ended", "try again"))
                return  # a server need not offer this stream
            finally:
                opened.set()
            worked = True
            with suppress(McpFailure):
                await self._read(response, events, on_message, None)
            await anyio.sleep(events.retry_seconds)


class SseChannel(SharedStream):
    """Over the legacy transport, messages are posted and all replies come over one event stream."""

    def __init__(self, endpoint: HttpEndpoint, secrets: Secrets) -> None:
        super().__init__(secrets)
        self._endpoint, self._messages_url, self._ready = endpoint, endpoint.url, anyio.Event()

    async def open(self, tasks: TaskGroup) -> None:
        tasks.start_soon(self._read, await self._endpoint.open_stream({"accept": "text/event-stream"}))
        await self._ready.wait()
        if self._ended:
            raise self._ended

    async def send(self, message: Json) -> None:
        response = await self._endpoint.ask("POST", self._messages_url, {}, message)
        await _drain(response, response.aiter_raw())
        if not response.is_success:
            raise self._endpoint.refusal(response.status_code)

    async def aclose(self) -> None:
        self._end("the connection was closed", "send the call again")
        await self._endpoint.aclose()

    async def _read(self, response: httpx2.Response) -> None:
        events, cause = EventSplitter(), "the server closed its event stream"
        try:
            with self._endpoint.failures():
                async for chunk in response.aiter_raw():
                    for name, data in events.feed(chunk):
                        if name == b"endpoint":
                            self._post_to(self._endpoint.url.join(data.decode(errors="replace")))
                        else:
                            self._received(data)
        except McpFailure as failure:
            cause = failure.cause
        finally:
            await release(response)
        self._end(cause, _CHECK_ADDRESS)
        self._ready.set()

    def _post_to(self, url: httpx2.URL) -> None:
        if (url.scheme, url.netloc) != (self._endpoint.url.scheme, self._endpoint.url.netloc):
            raise unreadable("the server named another host for its messages, where no key is sent")
        self._messages_url = url
        self._ready.set()
