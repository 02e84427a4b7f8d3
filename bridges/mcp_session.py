"""The MCP client's session with one server, in whichever protocol era the two sides share."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from itertools import count
from typing import Any, NamedTuple

import anyio
from anyio.abc import TaskGroup
from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION, MODERN_PROTOCOL_VERSIONS

from .call import Spawn
from .mcp_channel import Channel, Json, Listener, McpFailure, RpcReply, SharedStream, unreadable
from .mcp_http import HttpChannel, SseChannel

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

_CLIENT = {"name": "crossquote", "version": version("crossquote")}
_NOTIFICATION_SECONDS = 2.0
_PROBE_SECONDS = 5.0  # some handshake servers never answer a method that they do not know
_LINGER_SECONDS = 30.0  # how long a cancelled call may still send messages


def dict_at(value: Any, *path: str) -> Json:
    """Return the object at `path`, or an empty one, since nothing in a message has been validated."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def without_keys(value: Json, *keys: str) -> Json:
    return {key: item for key, item in value.items() if key not in keys}


async def ignore(_: Json) -> None:
    return None


class _Call(NamedTuple):
    caller: object
    listener: Listener


class Session:
    """A session numbers requests, and routes the server's other messages to the one that they belong to."""

    _tasks: TaskGroup

    def __init__(
        self,
        channel: Channel,
        capabilities: Json,
        on_unsolicited: Callable[["Session", Json], None] = lambda *_: None,
        on_lost: Callable[["Session", McpFailure], None] = lambda *_: None,
    ) -> None:
        self.stateless = self.retired = False
        self.server_info: Json = {}  # the result of `initialize` or `server/discover`
        self._channel, self._capabilities = channel, capabilities
        self._on_unsolicited = on_unsolicited
        channel.on_unsolicited, channel.on_lost = self._route, lambda failure: on_lost(self, failure)
        self._ids = count(1)
        self._calls: dict[int, _Call] = {}
        self._abandoned: dict[object, float] = {}
        self._started, self._finished, self._closed = anyio.Event(), anyio.Event(), anyio.Event()

    @property
    def busy(self) -> bool:
        return any(call.caller is not self for call in self._calls.values())

    async def _run(self) -> None:
        """Run the session's tasks until it is retired."""
        try:
            async with anyio.create_task_group() as self._tasks:
                self._started.set()
                try:
                    await self._finished.wait()
                finally:
                    self.retired = True
                    self._finished.set()
                    self._tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await self._channel.aclose()
            self._closed.set()
            self._channel.on_lost(McpFailure("expired", "the connection was closed", "try again"))

    @asynccontextmanager
    async def opening(self, spawn: Spawn) -> AsyncIterator[None]:
        """Open the transport for a block that does the handshake. If either fails, the session is retired.

        `spawn` must start a task that outlives any call.
        """
        spawn(self._run)
        try:
            await self._started.wait()
            await self._channel.open(self._tasks)
            yield
        except BaseException:
            self.retire()
            raise

    def spawn(self, job: Callable[..., Any], *args: object) -> None:
        if not self._finished.is_set():
            self._tasks.start_soon(job, *args)

    def retire(self) -> None:
        """Close the session as soon as the calls that are under way have finished."""
        self.retired = True
        if not self.busy:
            self._finished.set()

    async def aclose(self) -> None:
        self.retired = True
        self._finished.set()
        await self._closed.wait()

    async def negotiate(self, wanted: str) -> None:
        """Agree on the era of the `wanted` version, in which nothing needs translating, or else the other."""
        if wanted in MODERN_PROTOCOL_VERSIONS:
            wanted = LATEST_HANDSHAKE_VERSION
            if not isinstance(self._channel, SseChannel):
                with anyio.move_on_after(_PROBE_SECONDS):
                    if await self._discover():
                        return
        try:
            await self.initialize(wanted)
        except McpFailure as failure:
            if failure.kind != "refused" or not await self._discover():
                raise

    async def initialize(self, wanted: str, *, patience: float = _NOTIFICATION_SECONDS) -> None:
        """Do the handshake. `patience` is how long the server may take to accept its closing notification."""
        params = {"protocolVersion": wanted, "capabilities": self._capabilities, "clientInfo": _CLIENT}
        reply = (await self.request("initialize", params)).message
        if error := dict_at(reply, "error"):
            raise unreadable(f"the server refused the handshake: {str(error.get('message'))[:300]}")
        self.server_info = reply["result"]
        if isinstance(self._channel, HttpChannel):
            agreed = str(self.server_info.get("protocolVersion", wanted))
            self._channel.begin_session(encode_header_value(agreed))
        with anyio.move_on_after(patience):
            await self.send({"method": "notifications/initialized"})
        if isinstance(self._channel, HttpChannel):
            await self._channel.listen()

    async def request(
        self,
        method: str,
        params: Mapping[str, Any] | None,
        listener: Listener = ignore,
        *,
        caller: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> RpcReply:
        """Send a request once, and return its result or error.

        `caller` is the host that asks, or the session itself for a request that may be cut off at any time.
        """
        number, body = next(self._ids), dict(params or {})
        meta = dict(dict_at(body, "_meta"))
        if (token := meta.get("progressToken")) is not None:
            meta["progressToken"] = number  # two hosts may choose the same token
        if self.stateless:
            envelope = {VERSION_KEY: LATEST_MODERN_VERSION, CAPABILITIES_KEY: self._capabilities}
            meta = meta if VERSION_KEY in meta else envelope | {CLIENT_KEY: _CLIENT} | meta
            headers = {**(headers or {}), "mcp-protocol-version": meta[VERSION_KEY]}
            headers["mcp-method"] = encode_header_value(method)
            if isinstance(name := body.get(NAME_BEARING_METHODS.get(method, "")), str):
                headers["mcp-name"] = encode_header_value(name)
        elif VERSION_KEY in meta:
            meta = without_keys(meta, VERSION_KEY, CAPABILITIES_KEY, CLIENT_KEY, LOG_LEVEL_KEY)
            del body["_meta"]
        if meta:
            body["_meta"] = meta
        request = {"jsonrpc": "2.0", "id": number, "method": method}
        if body or params is not None:
            request["params"] = body

        async def on_message(message: Json) -> None:
            if message["method"] == "notifications/progress":
                if token is None or dict_at(message, "params").get("progressToken") != number:
                    return
                message["params"]["progressToken"] = token
            await listener(message)

        self._calls[number] = _Call(caller, on_message)
        try:
            reply = await self._channel.exchange(request, headers or {}, on_message)
        except anyio.get_cancelled_exc_class():
            self._abandon(number, method, caller)
            raise
        finally:
            del self._calls[number]
            if self.retired:
                self.retire()
        error = dict_at(reply.message, "error")
        if not (isinstance(reply.message.get("result"), dict) or isinstance(error.get("code"), int)):
            raise unreadable("the reply holds neither a result nor an error")
        return reply

    async def send(self, message: Json) -> None:
        """Send a notification or a response, without waiting long: some servers never accept one."""
        with anyio.move_on_after(_NOTIFICATION_SECONDS if "method" in message else 30), suppress(McpFailure):
            await self._channel.send({"jsonrpc": "2.0"} | message)

    def _abandon(self, number: int, method: str, caller: object) -> None:
        if caller not in (None, self):
            now = anyio.current_time()
            self._abandoned = {who: until for who, until in self._abandoned.items() if until > now}
            self._abandoned[caller] = now + _LINGER_SECONDS
        cancelled_by_closing = self.stateless and isinstance(self._channel, HttpChannel)
        if not cancelled_by_closing and method not in ("initialize", "server/discover"):
            self.spawn(self.send, {"method": "notifications/cancelled", "params": {"requestId": number}})

    def _route(self, message: Json) -> None:
        number = self._related_call(message)
        if number is None:
            self._on_unsolicited(self, message)
        elif isinstance(self._channel, SharedStream):
            self._channel.deliver(number, message)
        elif call := self._calls.get(number):
            self.spawn(call.listener, message)

    def _related_call(self, message: Json) -> int | None:
        """Find the call that a message from the server belongs to.

        A server-to-client request or a log line names no call, so it gets one only if a single host can be
        meant.
        """
        params = dict_at(message, "params")
        if message["method"] == "notifications/progress":
            return token if isinstance(token := params.get("progressToken"), int) else 0
        if isinstance(subscription := dict_at(params, "_meta").get(SUBSCRIPTION_KEY), int):
            return subscription
        if "id" not in message and message["method"] != "notifications/message":
            return None
        calls = {
            number: call.caller for number, call in self._calls.items() if call.caller not in (None, self)
        }
        recent = {who for who, until in self._abandoned.items() if until > anyio.current_time()}
        return max(calls) if calls and len({*calls.values(), *recent}) == 1 else None

    async def _discover(self) -> bool:
        self.stateless = True
        try:
            self.server_info = dict_at((await self.request("server/discover", None)).message, "result")
        except McpFailure as failure:
            if failure.kind != "refused":
                raise
        finally:
            versions = self.server_info.get("supportedVersions")
            self.stateless = isinstance(versions, list) and LATEST_MODERN_VERSION in versions
        return self.stateless
