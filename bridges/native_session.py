"""One connection to a mounted server, in whichever protocol era the two sides share."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION, MODERN_PROTOCOL_VERSIONS

from .native_channel import Channel, Failure, Json, Listener, Reply, SharedStream, unreadable
from .native_http import HttpChannel, SseChannel

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

_ENVELOPE = (VERSION_KEY, CAPABILITIES_KEY, CLIENT_KEY, LOG_LEVEL_KEY)
_CLIENT = {"name": "crossquote", "version": version("crossquote")}
_PROBE_SECONDS = 5.0  # some handshake servers never answer a method that they do not know
_ECHO_SECONDS = 30.0  # for which a cancelled call may still send messages


def part(value: Any, *path: str) -> Json:
    """The object at `path`, or an empty one: nothing here has been validated."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


async def ignore(_: Json) -> None:
    return None


@dataclass
class _Call:
    caller: object
    token: object  # the caller's own progress token


class Session:
    tasks: TaskGroup

    def __init__(
        self,
        channel: Channel,
        unasked: Callable[["Session", Json], None],
        lost: Callable[["Session", Failure], None],
    ) -> None:
        self.stateless = False
        self.hello: Json = {}
        self._channel, self._unasked = channel, unasked
        channel.unasked, channel.lost = self._sort, lambda failure: lost(self, failure)
        self._ids = count(1)
        self._calls: dict[int, _Call] = {}
        self._listeners: dict[int, Listener] = {}
        self._abandoned: dict[object, float] = {}
        self._retired, self._finished = False, anyio.Event()

    @property
    def busy(self) -> bool:
        return any(call.caller is not self for call in self._calls.values())

    async def hold(self, ready: anyio.Event) -> None:
        """Owns the connection's tasks until it is retired."""
        try:
            async with anyio.create_task_group() as self.tasks:
                ready.set()
                try:
                    await self._finished.wait()
                finally:
                    self._retired = True
                    self._finished.set()
                    self.tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await self._channel.aclose()
            self._channel.lost(Failure("expired", "the connection was closed", "try again"))

    def spawn(self, job: Callable[..., Any], *args: object) -> None:
        if not self._finished.is_set():
            self.tasks.start_soon(job, *args)

    def retire(self) -> None:
        """Calls that are under way finish first."""
        self._retired = True
        if not self.busy:
            self._finished.set()

    async def open(self, wanted: str, capabilities: Json) -> None:
        """Prefers the host's own era, in which nothing needs translating."""
        self._capabilities = capabilities
        await self._channel.open(self.tasks)
        if wanted in MODERN_PROTOCOL_VERSIONS:
            wanted = LATEST_HANDSHAKE_VERSION
            if not isinstance(self._channel, SseChannel):
                with anyio.move_on_after(_PROBE_SECONDS):
                    if await self._discover():
                        return
        try:
            await self._shake_hands(wanted)
        except Failure as failure:
            if failure.kind != "refused" or not await self._discover():
                raise

    async def request(
        self,
        method: str,
        params: Mapping[str, Any] | None,
        listener: Listener = ignore,
        *,
        caller: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """`caller` is the host that asks, or the session itself for what may be cut off at any time."""
        number, body = next(self._ids), dict(params or {})
        meta = dict(part(body, "_meta"))
        call = _Call(caller, meta.get("progressToken"))
        if call.token is not None:
            meta["progressToken"] = number  # two hosts may choose the same token
        if self.stateless:
            envelope = {VERSION_KEY: LATEST_MODERN_VERSION, CAPABILITIES_KEY: self._capabilities}
            meta = meta if VERSION_KEY in meta else envelope | {CLIENT_KEY: _CLIENT} | meta
            headers = {**(headers or {}), "mcp-protocol-version": meta[VERSION_KEY]}
            headers["mcp-method"] = encode_header_value(method)
            if isinstance(name := body.get(NAME_BEARING_METHODS.get(method, "")), str):
                headers["mcp-name"] = encode_header_value(name)
        elif VERSION_KEY in meta:
            meta = {key: value for key, value in meta.items() if key not in _ENVELOPE}
            del body["_meta"]
        if meta:
            body["_meta"] = meta
        request = {"jsonrpc": "2.0", "id": number, "method": method}
        if body or params is not None:
            request["params"] = body

        async def heard(message: Json) -> None:
            if message["method"] == "notifications/progress":
                if call.token is None or part(message, "params").get("progressToken") != number:
                    return
                message["params"]["progressToken"] = call.token
            await listener(message)

        self._calls[number], self._listeners[number] = call, heard
        try:
            reply = await self._channel.exchange(request, headers or {}, heard)
        except anyio.get_cancelled_exc_class():
            self._abandon(number, method, caller)
            raise
        finally:
            del self._calls[number], self._listeners[number]
            if self._retired:
                self.retire()
        error = part(reply.message, "error")
        if not (isinstance(reply.message.get("result"), dict) or isinstance(error.get("code"), int)):
            raise unreadable("the reply holds neither a result nor an error")
        return reply

    async def tell(self, message: Json) -> None:
        """For a notification or an answer, to which some servers never respond."""
        with anyio.move_on_after(2 if "method" in message else 30), suppress(Failure):
            await self._channel.send({"jsonrpc": "2.0"} | message)

    def _abandon(self, number: int, method: str, caller: object) -> None:
        if caller not in (None, self):
            now = anyio.current_time()
            self._abandoned = {who: until for who, until in self._abandoned.items() if until > now}
            self._abandoned[caller] = now + _ECHO_SECONDS
        closing_says_it = self.stateless and isinstance(self._channel, HttpChannel)
        if not closing_says_it and method not in ("initialize", "server/discover"):
            self.spawn(self.tell, {"method": "notifications/cancelled", "params": {"requestId": number}})

    def _sort(self, message: Json) -> None:
        number = self._call_behind(message)
        if number is None:
            self._unasked(self, message)
        elif isinstance(self._channel, SharedStream):
            self._channel.hand_to(number, message)
        elif listener := self._listeners.get(number):
            self.spawn(listener, message)

    def _call_behind(self, message: Json) -> int | None:
        """A question or a log line names no call, so it goes to one only if a single host can be meant."""
        params = part(message, "params")
        if message["method"] == "notifications/progress":
            return token if isinstance(token := params.get("progressToken"), int) else 0
        if isinstance(subscription := part(params, "_meta").get(SUBSCRIPTION_KEY), int):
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
            self.hello = part((await self.request("server/discover", None)).message, "result")
        except Failure as failure:
            if failure.kind != "refused":
                raise
        finally:
            versions = self.hello.get("supportedVersions")
            self.stateless = isinstance(versions, list) and LATEST_MODERN_VERSION in versions
        return self.stateless

    async def _shake_hands(self, wanted: str) -> None:
        params = {"protocolVersion": wanted, "capabilities": self._capabilities, "clientInfo": _CLIENT}
        reply = (await self.request("initialize", params)).message
        if error := part(reply, "error"):
            raise unreadable(f"the server refused the handshake: {str(error.get('message'))[:300]}")
        self.hello = reply["result"]
        if isinstance(self._channel, HttpChannel):
            self._channel.begin_session(encode_header_value(str(self.hello.get("protocolVersion", wanted))))
        await self.tell({"method": "notifications/initialized"})
        if isinstance(self._channel, HttpChannel):
            await self._channel.listen()
