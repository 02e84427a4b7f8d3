"""JSON-RPC messages to and from an MCP server, as plain dicts. The SDK's client would reshape them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple

import anyio
import pydantic_core
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from .framing import Oversize
from .long_numbers import parsed, restored
from .secrets import Secrets
from .wire import too_large

Json = dict[str, Any]
Listener = Callable[[Json], Awaitable[None]]
FailureKind = Literal[
    "down", "broken", "expired", "not_set_up", "auth_failed", "refused", "timeout", "too_large"
]

_BACKLOG = 10_000
_CHECK_SERVER = "check the mount's address or command, or tell the vendor"
_OUR_ID = re.compile("[0-9]{1,15}")  # `int` refuses text with thousands of digits
_VERSION = rb'\s*"jsonrpc"\s*:\s*"2\.0"\s*'
_ID_FIRST = re.compile(rb'\s*\{(?:%b,)?\s*"id"\s*:\s*(\d{1,15})\s*,(?!\s*"method")' % _VERSION)
_ID_LAST = re.compile(rb'"id"\s*:\s*(\d{1,15})\s*(?:,%b)?\}\s*$' % _VERSION)


class McpFailure(Exception):
    """A request got no reply that can be used. Only the kind `down` proves the server out of reach."""

    def __init__(self, kind: FailureKind, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.kind, self.cause, self.remedy = kind, cause, remedy


class NotJsonRpc(McpFailure):
    def __init__(self) -> None:
        super().__init__("refused", "the reply is not JSON-RPC, or is nested too deeply", _CHECK_SERVER)


def oversize_reply() -> McpFailure:
    return McpFailure("too_large", too_large().detail, "ask for less at a time")


def unreadable(cause: str) -> McpFailure:
    return McpFailure("refused", cause, _CHECK_SERVER)


def interrupted(cause: str) -> McpFailure:
    return McpFailure(
        "broken", cause, "the call may have run and was not repeated; send it again if that is safe"
    )


class RpcReply(NamedTuple):
    message: Json
    size: int


def encoded(message: object) -> bytes:
    return restored(pydantic_core.to_json(message))


def decoded(text: bytes, secrets: Secrets) -> Json | None:
    """Parse a message and remove the secrets from it. Return None unless it is a JSON object."""
    try:
        # An escape could hide a secret. One byte is ruled out much faster than two.
        if b"\\u00" in text or (b"/" in text and b"\\/" in text):
            text = encoded(parsed(text))
        message = parsed(secrets.scrub_bytes(text))
    except ValueError:
        return None
    return message if isinstance(message, dict) else None


class Channel(ABC):
    """A channel carries messages to and from one server.

    `on_unsolicited` gets the messages that the server sends outside any exchange, and `on_lost` the reason
    why the connection ended. Neither may block.
    """

    on_unsolicited: Callable[[Json], None]
    on_lost: Callable[[McpFailure], None]

    @abstractmethod
    async def open(self, tasks: TaskGroup) -> None: ...

    @abstractmethod
    async def exchange(self, request: Json, headers: Mapping[str, str], listener: Listener) -> RpcReply:
        """Send a request once. `listener` gets the other messages that belong to it, in order."""

    @abstractmethod
    async def send(self, message: Json) -> None: ...

    @abstractmethod
    async def aclose(self) -> None: ...


class SharedStream(Channel):
    """On this channel all replies come over one stream, and are told apart by their ids."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._waiting: dict[int, MemoryObjectSendStream[Json | RpcReply | McpFailure]] = {}
        self._ended: McpFailure | None = None

    async def exchange(self, request: Json, headers: Mapping[str, str], listener: Listener) -> RpcReply:
        if self._ended:
            raise self._ended
        inbox, arrivals = anyio.create_memory_object_stream[Json | RpcReply | McpFailure](math.inf)
        self._waiting[request["id"]] = inbox
        try:
            await self.send(request)
            while not isinstance(arrival := await arrivals.receive(), RpcReply):
                if isinstance(arrival, McpFailure):
                    raise arrival
                await listener(arrival)
            return arrival
        finally:
            del self._waiting[request["id"]]
            inbox.close()
            arrivals.close()

    def deliver(self, request_id: int, message: Json) -> None:
        """Queue a message for a request's listener, so that a slow host holds up no other."""
        inbox = self._waiting.get(request_id)
        if inbox and inbox.statistics().current_buffer_used < _BACKLOG:
            inbox.send_nowait(message)

    def _received(self, text: bytes) -> None:
        if isinstance(text, Oversize):
            self._fail_owner(text, oversize_reply())
        elif (message := decoded(text, self._secrets)) is None:
            self._fail_owner(text, NotJsonRpc())
        elif "method" in message:
            self.on_unsolicited(message)
        elif _OUR_ID.fullmatch(str(message.get("id"))) and (inbox := self._waiting.get(int(message["id"]))):
            inbox.send_nowait(RpcReply(message, len(text)))

    def _fail_owner(self, text: bytes, failure: McpFailure) -> None:
        """Fail the request that an unusable message answers. `text` may be just its start or its end."""
        found = _ID_FIRST.match(text[:200]) or _ID_LAST.search(text[-200:])
        if found and (inbox := self._waiting.get(int(found[1]))):
            inbox.send_nowait(failure)

    def _end(self, cause: str, remedy: str) -> None:
        if self._ended is None:
            self._ended = McpFailure("down", cause, remedy)
            for inbox in self._waiting.values():
                inbox.send_nowait(interrupted(cause))
            self.on_lost(self._ended)
