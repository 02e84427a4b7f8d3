"""What all stand-ins share, whatever their protocol: the request log and faults."""

import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from email.message import Message
from socket import socket
from typing import ClassVar, NamedTuple, Protocol

from .faults import CONTENT_FAULTS, Fault, has
from .listing import Listing, exchange_of
from .market import Market, neighbour_of
from .port import HOST, Port

# The stand-ins accept these keys. A sandbox never sees the user's own.
MADE_UP_KEYS = {
    "TUSHARE_TOKEN": "made-up-tushare-token",
    "WESTOCK_TOKEN": "made-up-westock-token",
    "WIND_API_KEY": "made-up-wind-key",
}


class Seen(NamedTuple):
    """A stand-in logs this for each request."""

    operation: str
    symbol: str | None  # as the sandbox spells it
    target: str  # path and query; for BaoStock the body, with "|" between its fields
    headers: Message
    rows: int = 0  # the daily prices or NAVs in the reply; only the vendors that are on by default count them


class Reply(Protocol):
    @property
    def rows(self) -> int: ...

    def encode(self) -> bytes: ...

    def garbled(self) -> "Reply":
        """Return the same envelope, intact, around a body that cannot be parsed."""


class StandIn(ABC):
    """A stand-in plays one vendor on a loopback port, and logs every request."""

    scheme: ClassVar[str]
    # A fault reaches the first kind of operation unless it names another, and the second kind only by name.
    data_operations: ClassVar[tuple[str, ...]]
    session_operations: ClassVar[tuple[str, ...]] = ()

    def __init__(self, market: Market, clock: Callable[[], datetime]) -> None:
        self.market = market
        self.clock = clock
        self.port = Port(self.serve)
        self._lock = threading.Lock()
        self._seen: list[Seen] = []
        self._faults: Sequence[Fault] = ()
        self._hits: Counter[int] = Counter()
        self._released = threading.Event()

    @abstractmethod
    def serve(self, connection: socket) -> None:
        """Read requests until the connection ends, passing each to `respond`."""

    @abstractmethod
    def blocked_reply(self) -> Reply: ...

    @abstractmethod
    def error_reply(self) -> Reply: ...

    @property
    def base_url(self) -> str:
        return f"{self.scheme}://{HOST}:{self.port.number}"

    def stop(self) -> None:
        self.port.close()
        self._release_held()

    def set_faults(self, faults: Sequence[Fault]) -> None:
        for fault in faults:
            self.check_operation(fault.only)
        with self._lock:
            self._faults, self._hits = faults, Counter()
        if has(faults, "refused"):
            self.port.refuse()
        else:
            self.port.listen()

    def check_operation(self, operation: str | None) -> None:
        known = self.data_operations + self.session_operations
        if operation is not None and operation not in known:
            raise ValueError(f"{type(self).__name__} has no operation {operation!r}, only {', '.join(known)}")

    def reset(self) -> None:
        self.set_faults(())
        self._release_held()
        with self._lock:
            self._seen = []  # a reply that is still being built notes its rows in the old list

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

    def respond(self, connection: socket, seen: Seen, answer: Callable[[Sequence[Fault]], Reply]) -> bool:
        """Send `answer`, or what the faults make of it. Return whether the connection may go on."""
        with self._lock:
            log, place = self._seen, len(self._seen)
            log.append(seen)
            faults = self._take_faults(seen)
            released = self._released
        if has(faults, "silent"):
            released.wait()
            return False
        delay = sum(fault.seconds for fault in faults if fault.kind == "slow")
        # The delay includes building the reply. That is done midway, where it holds up no other request.
        due = time.monotonic() + delay
        released.wait(delay / 2)
        reply = self._reply(faults, answer)
        wire, log[place] = reply.encode(), seen._replace(rows=reply.rows)
        released.wait(due - time.monotonic())
        closing = has(faults, "closed")
        connection.sendall(self.cut_short(wire) if closing else wire)
        return not closing

    def cut_short(self, wire: bytes) -> bytes:
        return wire[: len(wire) // 2]

    def _reply(self, faults: Sequence[Fault], answer: Callable[[Sequence[Fault]], Reply]) -> Reply:
        if has(faults, "blocked"):
            return self.blocked_reply()
        if has(faults, "error"):
            return self.error_reply()
        return answer(faults).garbled() if has(faults, "malformed") else answer(faults)

    def _take_faults(self, seen: Seen) -> list[Fault]:
        taken = []
        for index, fault in enumerate(self._faults):
            spent = fault.times is not None and self._hits[index] >= fault.times
            is_in_part = seen.symbol is None and fault.only == seen.operation and fault.kind in CONTENT_FAULTS
            is_aimed = fault.symbol in (None, seen.symbol) or is_in_part
            if not spent and is_aimed and self.reaches(fault, seen.operation):
                self._hits[index] += 1
                taken.append(fault)
        return taken

    def _release_held(self) -> None:
        with self._lock:
            self._released.set()
            self._released = threading.Event()
