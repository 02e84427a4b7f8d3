"""A mounted server behind Streamable HTTP, or behind the legacy HTTP with server-sent events."""

import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress

import anyio
import httpcore2  # noqa: F401  # loaded here, off the event loop, and not by the first request
import httpx2
from anyio.abc import TaskGroup
from mcp.client.oauth import OAuthError, OAuthUnavailableError

from .certificates import trusted_certificates
from .framing import Events, Oversize
from .native_channel import (
    Channel,
    Failure,
    Json,
    Kind,
    Listener,
    Reply,
    SharedStream,
    decoded,
    encoded,
    interrupted,
    over_budget,
    unreadable,
)
from .secrets import Secrets
from .wire import CONNECT_SECONDS, MAX_REPLY_BYTES, UNASKED_ENCODING, USER_AGENT

_SESSION = "mcp-session-id"
_SESSION_GONE = re.compile(r"session( id)? (not found|expired|has expired)|(invalid|unknown) session")
_CHECK_ADDRESS = "check the mount's `url` and the network"
_HEADERS = {
    "user-agent": USER_AGENT,
    "accept": "application/json, text/event-stream",
    "accept-encoding": "identity",
}


class Web:
    """Pooled connections to one server. It follows no redirect, which could carry a key elsewhere."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        auth: httpx2.Auth | None,
        secrets: Secrets,
        *,
        use_proxy: bool,
        on_refusal: str,
    ) -> None:
        self._headers = _HEADERS | {name.lower(): value for name, value in headers.items()}
        self._secrets, self._on_refusal = secrets, on_refusal
        try:
            self.url = httpx2.URL(url)
            self._client = httpx2.AsyncClient(
                auth=auth,
                verify=trusted_certificates(use_proxy),
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
                trust_env=use_proxy,
                event_hooks={"request": [self._note_token]} if auth else None,
            )
        except (ValueError, OSError, httpx2.InvalidURL):
            cause = "the address, or a proxy or certificate variable, is unusable"
            raise Failure("not_set_up", cause, "check `url`, HTTPS_PROXY and SSL_CERT_FILE") from None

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

    def refusal(self, status: int) -> Failure:
        if status in (401, 403):
            # A 403 may be about one tool alone.
            kind: Kind = "auth_failed" if status == 401 else "refused"
            return Failure(kind, f"access was refused with HTTP {status}", self._on_refusal)
        remedy = "try again later" if status == 429 or status >= 500 else "check `url` and `transport`"
        return Failure("refused", f"the server answered HTTP {status}", remedy)

    @contextmanager
    def failures(self) -> Iterator[None]:
        """In our own words: the library's can hold an address, and with it a key."""
        try:
            yield
        except OAuthUnavailableError:
            raise Failure("refused", "the login could not be renewed just now", "try again later") from None
        except OAuthError:
            raise Failure("auth_failed", "the login is missing or has expired", self._on_refusal) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            cause = "its certificate is not trusted" if "CERTIFICATE" in str(error) else "could not connect"
            raise Failure("down", f"{self.url.netloc.decode()}: {cause}", _CHECK_ADDRESS) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, anyio.ClosedResourceError):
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
            raise over_budget()
    return bytes(body)


async def _drain(response: httpx2.Response, chunks: AsyncIterator[bytes]) -> None:
    """Only a reply that was read to its end leaves its connection fit for the next call."""
    try:
        with anyio.move_on_after(1), suppress(httpx2.HTTPError, anyio.ClosedResourceError, Failure):
            await _whole(chunks)
    finally:
        await release(response)


def _answers(message: Json, request_id: int | None) -> bool:
    """A server that could not read the request sends its error without the id."""
    return message.get("id") is None or str(message["id"]) == str(request_id)


class HttpChannel(Channel):
    def __init__(self, web: Web, secrets: Secrets) -> None:
        self._web, self._secrets = web, secrets
        self._session: dict[str, str] = {}
        self._closed = False

    async def open(self, tasks: TaskGroup) -> None:
        self._tasks = tasks

    def begin_session(self, version: str) -> None:
        self._session["mcp-protocol-version"] = version

    async def listen(self) -> None:
        """A server drops what it sends before this stream is open, so give it a moment."""
        opened = anyio.Event()
        self._tasks.start_soon(self._listen, opened)
        with anyio.move_on_after(0.5):
            await opened.wait()

    async def exchange(self, request: Json, headers: Mapping[str, str], listener: Listener) -> Reply:
        response = await self._web.ask("POST", self._web.url, {**self._session, **headers}, request)
        if request["method"] == "initialize" and (session := response.headers.get(_SESSION, "")).isascii():
            self._session = {_SESSION: session} if session else {}
        if response.status_code != 200:
            return await self._rejection(response, request["id"])
        events = Events()
        while (reply := await self._read(response, events, listener, request["id"])) is None:
            if not (events.last_id and self._session):
                raise interrupted("the reply ended early")
            # This asks for the rest of the reply; it does not repeat the call.
            await anyio.sleep(events.retry_seconds)
            try:
                response = await self._stream(events)
            except Failure:
                raise interrupted("the reply ended early") from None
        return reply

    async def send(self, message: Json) -> None:
        response = await self._web.ask("POST", self._web.url, self._session, message)
        await _drain(response, response.aiter_raw())

    async def aclose(self) -> None:
        self._closed = True
        if _SESSION in self._session:
            with anyio.move_on_after(1), suppress(Failure):
                await release(await self._web.ask("DELETE", self._web.url, self._session))
        await self._web.aclose()

    async def _rejection(self, response: httpx2.Response, request_id: int) -> Reply:
        try:
            with self._web.failures():
                body = await _whole(response.aiter_raw())
        finally:
            await release(response)
        status, message = response.status_code, decoded(body, self._secrets) or {}
        answered = message.get("id") == request_id and "error" in message
        # The protocol says 404, but many servers say 400. A call that has its own error may have run.
        if answered:
            said = str(message["error"]).lower()
            expired = status == 404 and _SESSION_GONE.search(said) is not None
        else:
            expired = status == 404 or (status == 400 and b"session" in body.lower())
        if expired and _SESSION in self._session:
            raise Failure("expired", "the server does not keep the session that it opened", "try again later")
        if answered:
            return Reply(message, len(body))
        raise self._web.refusal(status)

    async def _read(
        self, response: httpx2.Response, events: Events, listener: Listener, request_id: int | None
    ) -> Reply | None:
        chunks, draining = response.aiter_raw(), False
        try:
            with self._web.failures():
                # Some servers label JSON as events, or events as JSON.
                chunk = await anext(chunks, b"")
                while chunk.isspace():  # sent to keep a slow call's connection open
                    chunk = await anext(chunks, b"")
                if chunk.lstrip().startswith((b"{", b"[", b"<")):
                    body = await _whole(chunks, chunk)
                    if (message := decoded(body, self._secrets)) is None:
                        raise unreadable()
                    if not _answers(message, request_id):
                        raise unreadable("the reply is not to this call, and may be to another request")
                    return Reply(message, len(body))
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
    ) -> Reply | None:
        for _, data in events:
            if isinstance(data, Oversize):
                raise over_budget()
            whole = decoded(data, self._secrets)
            # Some servers put several messages in one event.
            for message in [whole] if whole else [decoded(line, self._secrets) for line in data.split(b"\n")]:
                if message is None:
                    if data.startswith(b"{"):
                        raise unreadable()
                elif "method" in message:
                    await listener(message)
                elif ("result" in message or "error" in message) and _answers(message, request_id):
                    return Reply(message, len(data))
        return None

    async def _stream(self, events: Events) -> httpx2.Response:
        events.restart()
        resume = {"last-event-id": events.last_id} if events.last_id else {}
        response = await self._web.ask("GET", self._web.url, self._session | resume)
        if response.status_code != 200:
            await release(response)
            raise self._web.refusal(response.status_code)
        return response

    async def _listen(self, opened: anyio.Event) -> None:
        async def heard(message: Json) -> None:
            self.unasked(message)

        events, worked = Events(), False
        while True:
            try:
                response = await self._stream(events)
            except Failure as failure:
                if worked and failure.kind == "down":
                    self.lost(failure)
                elif worked:
                    self.lost(Failure("expired", "the session has ended", "try again"))
                return  # a server need not offer this stream
            finally:
                opened.set()
            worked = True
            with suppress(Failure):
                await self._read(response, events, heard, None)
            await anyio.sleep(events.retry_seconds)


class SseChannel(SharedStream):
    def __init__(self, web: Web, secrets: Secrets) -> None:
        super().__init__(secrets)
        self._web, self._endpoint, self._ready = web, web.url, anyio.Event()

    async def open(self, tasks: TaskGroup) -> None:
        response = await self._web.ask("GET", self._web.url, {"accept": "text/event-stream"})
        if response.status_code != 200:
            await release(response)
            raise self._web.refusal(response.status_code)
        tasks.start_soon(self._read, response)
        await self._ready.wait()
        if self._ended:
            raise self._ended

    async def send(self, message: Json) -> None:
        response = await self._web.ask("POST", self._endpoint, {}, message)
        await _drain(response, response.aiter_raw())
        if not response.is_success:
            raise self._web.refusal(response.status_code)

    async def aclose(self) -> None:
        self._end("the connection was closed", "send the call again")
        await self._web.aclose()

    async def _read(self, response: httpx2.Response) -> None:
        events, cause = Events(), "the server closed its event stream"
        try:
            with self._web.failures():
                async for chunk in response.aiter_raw():
                    for name, data in events.feed(chunk):
                        if isinstance(data, Oversize):
                            self._fail_owner(data, over_budget())
                        elif name == b"endpoint":
                            self._post_to(self._web.url.join(data.decode(errors="replace")))
                        else:
                            self._received(data)
        except Failure as failure:
            cause = failure.cause
        finally:
            await release(response)
        self._end(cause, _CHECK_ADDRESS)
        self._ready.set()

    def _post_to(self, endpoint: httpx2.URL) -> None:
        if (endpoint.scheme, endpoint.netloc) != (self._web.url.scheme, self._web.url.netloc):
            raise unreadable("the server named another host for its messages, where no key is sent")
        self._endpoint = endpoint
        self._ready.set()
