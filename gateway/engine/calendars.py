"""The packaged calendars, extended from vendors once a request runs past them."""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, reduce

import anyio

from ...bridges.call import Call
from ...contracts.instrument import Market, market_today
from ...contracts.series import CalendarSpan
from ...policies.calendar import DAY, Calendar
from ..configuration import Clock
from ..packaged_calendars import packaged_calendar
from ..storage.store import Records, Store
from .asking import Asker, Job
from .roster import Member, Roster

_REFRESH_AFTER = 7 * 86400  # exchanges add holidays at short notice
_RETRY_AFTER = 300


@dataclass(frozen=True)
class _Extension:
    span: CalendarSpan | None = None
    read_at: float = 0.0
    asked_at: float = 0.0


class Calendars:
    def __init__(self, roster: Roster, asker: Asker, store: Store, clock: Clock, budget: float) -> None:
        self._roster, self._asker, self._clock, self._budget = roster, asker, clock, budget
        self._extensions = Records(store, "1/calendar/", _Extension, _Extension(), keep_for=3650 * 86400)
        self._jobs: dict[Market, Job[Calendar]] = {}

    async def known(self, market: Market) -> Calendar:
        spans = []
        for member in self._keepers(market):
            if span := (await self._extensions.get(_key(member, market))).span:
                spans.append(span)
        return _extended(market, tuple(spans))

    async def current(self, market: Market, patience: float) -> Calendar:
        """Through today, if it is known or a vendor gives it within `patience` seconds."""
        if job := await self.extend(market, market_today(market, self._clock()), set()):
            with anyio.move_on_after(patience):
                await job.wait()
        return await self.known(market)

    async def extend(self, market: Market, day: date, unreachable_hosts: set[str]) -> Job[Calendar] | None:
        """A read of the calendar, if `day` needs one and some provider can be asked."""
        if day <= packaged_calendar(market).last_confirmed:
            return None
        now, reaches = self._clock().timestamp(), day <= (await self.known(market)).last_confirmed
        stored = {m: await self._extensions.get(_key(m, market)) for m in self._keepers(market)}
        if reaches and any(0 <= now - one.read_at < _REFRESH_AFTER for one in stored.values()):
            return None
        for member, extension in stored.items():
            request = f"calendar/{market}/{day.year}"
            hold = await self._asker.hold(member, request)
            if (job := self._jobs.get(market)) and not job.done:
                return job
            if 0 <= now - extension.asked_at < _RETRY_AFTER or (hold and hold.kind != "avoided"):
                continue
            job = self._jobs[market] = self._start(member, market, day, request, unreachable_hosts)
            # Noted however it ends: a read that hangs must not recur with each request.
            await self._extensions.update(_key(member, market), lambda old: replace(old, asked_at=now))
            return job
        return None

    def _start(
        self, member: Member, market: Market, day: date, request: str, unreachable_hosts: set[str]
    ) -> Job[Calendar]:
        key, first = _key(member, market), packaged_calendar(market).last_confirmed + DAY

        async def ask(call: Call) -> Calendar:
            now = call.now.timestamp()
            span = await member.provider.calendar(market, first, date(day.year, 12, 31), call)
            await self._extensions.update(key, lambda old: _Extension(_longer(span, old.span), now, now))
            return await self.known(market)

        return self._asker.start(member, request, ask, anyio.current_time() + self._budget, unreachable_hosts)

    def _keepers(self, market: Market) -> list[Member]:
        keepers = (member for member in self._roster.enabled if market in member.provider.calendars)
        return sorted(keepers, key=lambda member: (member.tier, member.source(market).priority))


@lru_cache(maxsize=16)
def _extended(market: Market, spans: tuple[CalendarSpan, ...]) -> Calendar:
    return reduce(Calendar.extended, spans, packaged_calendar(market))


def _key(member: Member, market: Market) -> str:
    return f"{market}/{member.identity}"


def _longer(new: CalendarSpan, old: CalendarSpan | None) -> CalendarSpan:
    return old if old and old.end > new.end else new
