"""Queues the requests for one host. Those that an answer cannot do without go first."""

from bisect import bisect_left, insort
from collections import deque
from math import inf
from typing import Protocol

import anyio

from ...contracts.capability import Pace

_FEWEST_DURATIONS = 3
_RANKS_KEPT = 0.1  # seconds


class Caller(Protocol):
    late: bool

    def give_way(self) -> None: ...

    @property
    def rank(self) -> tuple[float, ...]:
        """The lowest goes first. It may change during the wait."""


class Ticket:
    def __init__(self, call: Caller) -> None:
        self.call = call
        self.called = anyio.Event()
        self.is_turned_away = False


class HostQueue:
    """One ticket at a time is at the head, where it takes its turn from the pace that processes share."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self.waiting: list[Ticket] = []
        self.holders: list[Ticket] = []
        self.next_turn_at = -inf  # as the pace last gave it
        self.durations: deque[float] = deque(maxlen=8)  # of the latest turns
        self._head: Ticket | None = None
        self._ranks: list[tuple[float, ...]] = []  # of those that waited a moment ago, or have come since
        self._ranked_at = -inf

    @property
    def is_full(self) -> bool:
        return len(self.holders) >= self._pace.concurrency

    def join(self, ticket: Ticket) -> None:
        if not self.waiting:
            self._ranks.clear()
        self.waiting.append(ticket)
        insort(self._ranks, ticket.call.rank)

    async def reach_head(self, ticket: Ticket) -> None:
        """Wait until the ticket is the best in line and a place is free, or until it is turned away."""
        if self._head is ticket:  # a better one may have come meanwhile
            self._head, ticket.called = None, anyio.Event()
        self._call_next()
        if self._head is not ticket and not ticket.is_turned_away:
            await ticket.called.wait()

    def begin(self, ticket: Ticket) -> None:
        self.holders.append(ticket)
        self.waiting.remove(ticket)
        self._head = None
        self._call_next()

    def leave(self, ticket: Ticket) -> None:
        (self.holders if ticket in self.holders else self.waiting).remove(ticket)
        if self._head is ticket:
            self._head = None
        self._call_next()

    def expected_turn(self, ticket: Ticket) -> float:
        """Estimate, on the hopeful side, when the ticket's turn will come."""
        pace, now, rank = self._pace, anyio.current_time(), ticket.call.rank
        if now - self._ranked_at > _RANKS_KEPT:  # every waiting read asks this, again and again
            self._ranks, self._ranked_at = sorted(other.call.rank for other in self.waiting), now
        ahead = bisect_left(self._ranks, rank)
        unused = min(pace.burst - 1, (now - self.next_turn_at) / (pace.min_interval or 1))
        rounds = max(0, (ahead + len(self.holders)) // pace.concurrency - 1)
        # The first turns may include a worker's start and a login.
        duration = min(self.durations) if len(self.durations) >= _FEWEST_DURATIONS else 0
        return now + max(0, (ahead - unused) * pace.min_interval, rounds * duration)

    def _call_next(self) -> None:
        if self._head is None and self.waiting and not self.is_full:
            self._head = min(self.waiting, key=lambda ticket: ticket.call.rank)
            self._head.called.set()
