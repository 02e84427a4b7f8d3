"""What all stand-ins share, whatever their protocol: the request log, faults and replays."""

import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from email.message import Message
from typing import ClassVar, NamedTuple, Protocol

from .exchanges import exchange_of
from .faults import Fault, has
from .listing import Listing
from .made_up import neighbour_of
from .market import Market
from .port import HOST, Connection, Port


class Seen(NamedTuple):
    """A stand-in's record of one request."""

    operation: str
    symbol: str | None  # as the sandbox spells it
    target: str  # path and query; for BaoStock the body, with "|" between its fields
    headers: Message


class Reply(Protocol):
    def encode(self) -> bytes: ...

    def garbled(self) -> "Reply":
        """Return the same envelope, intact, around a body that cannot be parsed."""


# A rewrite turns the true reply into what goes on the wire, piece by piece and perhaps without end.
Rewrite = Callable[[Reply], Iterable[bytes]]


class StandIn(ABC):
    scheme: ClassVar[str]
    data_operations: ClassVar[tuple[str, ...]]
    session_operations: ClassVar[tuple[str, ...]] = ()

    def __init__(self, market: Market, clock: Callable[[], datetime]) -> None:
        self.market = market
        self.clock = clock
        self.port = Port(self.serve)
        self.rewrite: Rewrite | None = None
        self._lock = threading.Lock()
        self._seen: list[Seen] = []
        self._faults: Sequence[Fault] = ()
        self._hits: Counter[int] = Counter()
        self._replays: dict[str | None, bytes] = {}
        self._released = threading.Event()

    @abstractmethod
    def serve(self, connection: Connection) -> None:
        """Read requests until the connection ends, passing each to `respond`."""

    @abstractmethod
    def blocked_reply(self) -> Reply: ...

    @abstractmethod
    def error_reply(self) -> Reply: ...

    @abstractmethod
    def encode_replay(self, body: bytes, status: int, headers: Mapping[str, str]) -> bytes: ...

    @property
    def base_url(self) -> str:
        return f"{self.scheme}://{HOST}:{self.port.number}"

    def stop(self) -> None:
        self.port.close()
        self._release_held()

    def set_faults(self, faults: Sequence[Fault]) -> None:
        for fault in faults:
            self._check_operation(fault.only)
        with self._lock:
            self._faults, self._hits = faults, Counter()
        if has(faults, "refused"):
            self.port.refuse()
        else:
            self.port.listen()

    def replay(self, body: bytes, status: int, headers: Mapping[str, str], only: str | None) -> None:
        self._check_operation(only)
        self._replays[only] = self.encode_replay(body, status, headers)

    def replays(self, operation: str) -> bool:
        return operation in self._replays

    def reset(self) -> None:
        self.set_faults(())
        self.rewrite = None
        self._release_held()
        with self._lock:
            self._seen.clear()
            self._replays.clear()
        self.port.reset_counts()

    def requests(self) -> list[Seen]:
        with self._lock:
            return list(self._seen)

    def reaches(self, fault: Fault, operation: str) -> bool:
        return operation == fault.only if fault.only else operation in self.data_operations

    def look_up(self, symbol: str | None, faults: Sequence[Fault], now: datetime) -> Listing | None:
        """Return the listing to answer with, or None if it is unknown or not listed yet."""
        listing = self.market.listing(symbol) if symbol else None
        if listing and has(faults, "wrong_instrument"):
            listing = self.market.listing(neighbour_of(listing.symbol))
        return listing if listing and listing.is_listed_by(exchange_of(listing.symbol).today(now)) else None

    def respond(self, connection: Connection, seen: Seen, answer: Callable[[Sequence[Fault]], Reply]) -> bool:
        """Send `answer`, or what the faults make of it. Return whether the connection may go on."""
        connection.busy = True
        with self._lock:
            self._seen.append(seen)
            faults = self._take_faults(seen)
            released = self._released
        if has(faults, "silent"):
            released.wait()
            return False
        delay = sum(fault.seconds for fault in faults if fault.kind == "slow")
        if rewrite := self.rewrite:
            released.wait(delay)
            connection.busy = False
            for piece in rewrite(answer(faults)):
                connection.socket.sendall(piece)
            return True
        # The delay includes building the reply. That is done midway, where it holds up no other request.
        due = time.monotonic() + delay
        released.wait(delay / 2)
        wire = self._wire_bytes(seen.operation, faults, answer)
        released.wait(due - time.monotonic())
        connection.busy = False  # before sending: a client that has its reply must find the connection idle
        closing = has(faults, "closed")
        connection.socket.sendall(self.cut_short(wire) if closing else wire)
        return not closing

    def cut_short(self, wire: bytes) -> bytes:
        return wire[: len(wire) // 2]

    def _wire_bytes(
        self, operation: str, faults: Sequence[Fault], answer: Callable[[Sequence[Fault]], Reply]
    ) -> bytes:
        if has(faults, "blocked"):
            return self.blocked_reply().encode()
        if has(faults, "error"):
            return self.error_reply().encode()
        replay = self._replays.get(operation)
        if replay is None and operation in self.data_operations:
            replay = self._replays.get(None)
        if replay is not None:
            return replay
        reply = answer(faults)
        return (reply.garbled() if has(faults, "malformed") else reply).encode()

    def _take_faults(self, seen: Seen) -> list[Fault]:
        taken = []
        for index, fault in enumerate(self._faults):
            spent = fault.times is not None and self._hits[index] >= fault.times
            if not spent and fault.symbol in (None, seen.symbol) and self.reaches(fault, seen.operation):
                self._hits[index] += 1
                taken.append(fault)
        return taken

    def _release_held(self) -> None:
        with self._lock:
            self._released.set()
            self._released = threading.Event()

    def _check_operation(self, operation: str | None) -> None:
        known = self.data_operations + self.session_operations
        if operation is not None and operation not in known:
            raise ValueError(f"{type(self).__name__} has no operation {operation!r}, only {', '.join(known)}")
