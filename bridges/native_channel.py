"""Plain JSON-RPC messages to and from a mounted server. The SDK's client would validate and reshape them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple

import anyio
import pydantic_core
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from .long_numbers import parsed, restored
from .secrets import Secrets
from .wire import MAX_REPLY_BYTES

Json = dict[str, Any]
Listener = Callable[[Json], Awaitable[None]]
Kind = Literal["down", "broken", "expired", "not_set_up", "auth_failed", "refused", "timeout", "too_large"]

_BACKLOG = 10_000
_VERSION = rb'\s*"jsonrpc"\s*:\s*"2\.0"\s*'
_ID_FIRST = re.compile(rb'\s*\{(?:%b,)?\s*"id"\s*:\s*(\d{1,15})\s*,(?!\s*"method")' % _VERSION)
_ID_LAST = re.compile(rb'"id"\s*:\s*(\d{1,15})\s*(?:,%b)?\}\s*$' % _VERSION)


class Failure(Exception):
    """No reply can be handed on. Only `down` proves that the server is out of reach."""

    def __init__(self, kind: Kind, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.kind, self.cause, self.remedy = kind, cause, remedy


def over_budget() -> Failure:
    cause = f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB"
    return Failure("too_large", cause, "ask for less at a time")


def unreadable(what: str = "the reply is not JSON-RPC, or is nested too deeply") -> Failure:
    return Failure("refused", what, "check the mount's address or command, or tell the vendor")


def interrupted(cause: str) -> Failure:
    return Failure(
        "broken", cause, "the call may have run and was not repeated; send it again if that is safe"
    )


class Reply(NamedTuple):
    message: Json
    size: int


def encoded(message: object) -> bytes:
    return restored(pydantic_core.to_json(message))


def decoded(text: bytes, secrets: Secrets) -> Json | None:
    try:
        # An escape could hide a secret. One byte is ruled out much faster than two.
        if b"\\u00" in text or (b"/" in text and b"\\/" in text):
            text = encoded(parsed(text))
        message = parsed(secrets.scrub_bytes(text))
    except ValueError:
        return None
    return message if isinstance(message, dict) else None


class Channel(ABC):
    """`unasked` gets what the server sends outside any exchange. Neither it nor `lost` may block."""

    unasked: Callable[[Json], None]
    lost: Callable[[Failure], None]

    @abstractmethod
    async def open(self, tasks: TaskGroup) -> None: ...

    @abstractmethod
    async def exchange(self, request: Json, headers: Mapping[str, str], listener: Listener) -> Reply:
        """Sends once. `listener` gets the messages that belong to this request, in order."""

    @abstractmethod
    async def send(self, message: Json) -> None: ...

    @abstractmethod
    async def aclose(self) -> None: ...


class SharedStream(Channel):
    """All replies come over one stream, and are told apart by their ids."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._waiting: dict[int, MemoryObjectSendStream[Json | Reply | Failure]] = {}
        self._ended: Failure | None = None

    async def exchange(self, request: Json, headers: Mapping[str, str], listener: Listener) -> Reply:
        if self._ended:
            raise self._ended
        inbox, arrivals = anyio.create_memory_object_stream[Json | Reply | Failure](math.inf)
        self._waiting[request["id"]] = inbox
        try:
            await self.send(request)
            while not isinstance(arrival := await arrivals.receive(), Reply):
                if isinstance(arrival, Failure):
                    raise arrival
                await listener(arrival)
            return arrival
        finally:
            del self._waiting[request["id"]]
            inbox.close()
            arrivals.close()

    def hand_to(self, request_id: int, message: Json) -> None:
        """Queued, so that a slow host holds up no other."""
        inbox = self._waiting.get(request_id)
        if inbox and inbox.statistics().current_buffer_used < _BACKLOG:
            inbox.send_nowait(message)

    def _received(self, text: bytes) -> None:
        if (message := decoded(text, self._secrets)) is None:
            self._fail_owner(text, unreadable())
        elif "method" in message:
            self.unasked(message)
        elif str(message.get("id")).isdecimal() and (inbox := self._waiting.get(int(message["id"]))):
            inbox.send_nowait(Reply(message, len(text)))

    def _fail_owner(self, text: bytes, failure: Failure) -> None:
        """`text` may be just the start or the end of a message."""
        found = _ID_FIRST.match(text[:200]) or _ID_LAST.search(text[-200:])
        if found and (inbox := self._waiting.get(int(found[1]))):
            inbox.send_nowait(failure)

    def _end(self, cause: str, remedy: str) -> None:
        if self._ended is None:
            self._ended = Failure("down", cause, remedy)
            for inbox in self._waiting.values():
                inbox.send_nowait(interrupted(cause))
            self.lost(self._ended)
