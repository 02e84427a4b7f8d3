"""One question as an attempt of the router's, with a deadline for each request and none for their sum."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from math import inf

import anyio

from ...bridges.call import Call
from ...bridges.tap import tapped
from ...contracts.capability import Pace
from ...contracts.outcomes import VendorFailure
from ..routing.market_reads import DayRead
from ..routing.rate_limiter import HeldBack
from ..routing.read import Read
from ..routing.registry import ConfiguredProvider
from .asking import ask
from .questions import Question
from .record_replay import Player, Recorder, no_answer
from .report import Findings


class QuestionRead(Read[Question, Findings]):
    purpose = "doctor"

    def __init__(self, tap: Recorder | Player, now: datetime, deadline: float, *, made_up: bool) -> None:
        self._tap, self._now, self._deadline, self._made_up = tap, now, deadline, made_up
        self.was_held_back = False  # by our own pacing, or by a refusal that is still in force

    async def fetch(self, provider: ConfiguredProvider, query: Question, call: Call) -> Findings:
        is_slow = query.kind in ("market_day", "industries")
        deadline = max(self._deadline, DayRead.own_seconds if is_slow else 0)
        patient = _PatientCall(call, self._tap, self._now, deadline)
        try:
            with tapped(self._tap):
                return await ask(provider.adapter, query, patient, made_up=self._made_up)
        except VendorFailure as failure:
            self.was_held_back = isinstance(failure, HeldBack)
            raise

    def key(self, query: Question) -> str:
        return f"{self.purpose}/{query}"


class _PatientCall:
    """A `Call` with a deadline for each turn. Its clock stands still, so a replay asks for the same days."""

    late = False

    def __init__(self, call: Call, tap: Recorder | Player, now: datetime, deadline: float) -> None:
        self._call, self._tap, self._deadline = call, tap, deadline
        self._limits: set[anyio.CancelScope] = set()
        self.now = now
        self.seconds_left = deadline + 1  # a library's own time limit must not come before ours

    @asynccontextmanager
    async def turn(self, pace: Pace | None = None) -> AsyncIterator[None]:
        async with self._tap.turn(self._call, pace):
            with anyio.move_on_after(self._deadline) as limit:
                self._limits.add(limit)
                try:
                    yield
                finally:
                    self._limits.discard(limit)
            if limit.cancelled_caught:
                raise no_answer()

    @contextmanager
    def queued(self) -> Iterator[None]:
        limits = list(self._limits)
        for limit in limits:
            limit.deadline = inf
        try:
            with self._call.queued():
                yield
        finally:
            for limit in limits:
                limit.deadline = anyio.current_time() + self._deadline

    def give_way(self) -> None:
        self._call.give_way()
