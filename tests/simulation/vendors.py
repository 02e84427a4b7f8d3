"""Providers that tell the true market as their conduct bends it, and a record of what each read was sent."""

from bisect import bisect_left, bisect_right
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cache, partial
from math import inf

import anyio
from crossquote.contracts.capability import Offer, Pace
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.contracts.series import Bar, Factors, Series
from crossquote.providers import Provider
from crossquote.providers.daily import with_references

from .faults import believed, told_events, told_rows
from .market import history
from .schedule import ADMITTED_LIES, STALLS, Conduct, Vendor

PAUSE, AVOIDED_FOR = 600, 10800
_OFFERS = (
    Offer("market_price", ("SH", "HK", "US"), ("stock", "index")),
    Offer("unit_nav", ("OF",), ("fund",)),
)

# Tasks inherit both from the caller whose request began the read.
current_world = ContextVar("world")
current_caller = ContextVar("caller")


@cache
def provider(vendor, rank):
    class Simulated(Provider):
        name, upstream, tier, priority = vendor.name, vendor.upstream, vendor.tier, rank
        pace, offers = Pace(f"{vendor.name}.invalid"), _OFFERS
        factor_offers = _OFFERS if vendor.factors else ()
        factors_come_with_series = vendor.factors in ("together", "official")

        async def series(self, query, call):
            return await current_world.get().series(vendor, query, call)

        async def factors(self, query, call):
            return await current_world.get().factors(vendor, query, call)

    return Simulated


@dataclass(frozen=True, eq=False)
class Reply:
    vendor: Vendor
    bars: dict
    references: dict
    suspended: frozenset  # as far as it says so
    listed: date | None
    is_adjusted: bool
    conduct: Conduct
    days: tuple  # that it was asked for


@dataclass(eq=False)
class Read:
    """What vendors had delivered to one read by the time that it ended."""

    began: datetime
    ended: float | None = None
    days: tuple = (date.max, date.min)
    replies: list = field(default_factory=list)
    lists: list = field(default_factory=list)  # a vendor and its factors
    conduct: dict = field(default_factory=dict)
    sound_sources: list = field(default_factory=list)  # of events, whether or not they were asked
    reading: object = None  # what the engine made of them, and of the store
    unsent: list = field(default_factory=list)  # values that the store gave, but no vendor ever did

    def gave_all(self, reading):
        """Whether each of the reading's values came whole in one reply to this read."""
        sent = {one.vendor.name: one for one in self.replies}
        listed = {vendor.name for vendor, _ in self.lists}
        return (
            len(sent) == len(self.replies)
            and all(one.source.name in sent for one in reading.candidates)
            and all(one.days == self.days for one in self.replies)
            and all(one.source in listed or one.factors.by_reference for one in reading.factors)
        )

    def within(self, first, last):
        """Return what a read of only these days would have been sent."""

        def cut(reply):
            bars = {day: bar for day, bar in reply.bars.items() if first <= day <= last}
            references = {day: price for day, price in reply.references.items() if day in bars}
            suspended = frozenset(day for day in reply.suspended if first <= day <= last)
            return replace(reply, bars=bars, references=references, suspended=suspended)

        lists = [(vendor, factors.up_to(last)) for vendor, factors in self.lists]
        return replace(self, days=(first, last), replies=list(map(cut, self.replies)), lists=lists)

    def forget_adjusted(self, kept):
        """Adjusted prices may be refused, and with them the events that they came with. No others may."""
        refused = {one.vendor for one in self.replies if one.is_adjusted and one.vendor.name not in kept}
        lost = {vendor for vendor in refused if vendor.factors != "apart"}
        self.replies = [one for one in self.replies if one.vendor not in refused]
        self.lists = [(vendor, factors) for vendor, factors in self.lists if vendor not in lost]


class World:
    def __init__(self, schedule):
        self.schedule, self.truth = schedule, history(schedule.history)
        self.conduct = {}
        self.running, self.peak = Counter(), 0  # reads of prices, by caller and tier
        self.asked_by = set()
        self.troubled_at = {}  # when each vendor was last asked while out of order
        self.reads, self._open = [], {}
        self.sent, self.sent_lists = [], []  # to any read, in time or not
        self.behind = []  # the evidence of each answer, which its provenance names
        self.rows_sent = 0

    def now(self):
        return self.moment(anyio.current_time())

    def moment(self, seconds):
        """Return the time in the instrument's own market, so long after the schedule's start."""
        return (self.schedule.begins + timedelta(seconds=seconds)).astimezone(self.truth.kind.zone)

    @contextmanager
    def reading(self, query):
        read = self._open[current_caller.get()] = Read(self.now(), days=(query.start, query.end))
        self.reads.append(read)
        read.conduct = self.conduct
        read.sound_sources = [one for one in self.schedule.vendors if self._has_sound_events(one)]
        try:
            yield read
        finally:
            self._open.pop(current_caller.get()).ended = anyio.current_time()

    async def series(self, vendor, query, call):
        async with call.turn(), self._counted(vendor):
            conduct = await self._reach(vendor)
        kind, now, read = self.truth.kind, self.now(), self._read()
        truth = believed(self.schedule.history, conduct)
        first = bisect_left(kind.sessions, query.start)
        days = kind.sessions[first : bisect_right(kind.sessions, min(query.end, now.date()))]
        rows = told_rows(truth, conduct, [] if conduct.reach == "empty" else days, now)
        traded = {day: row[0] for day, row in rows.items() if row}
        if kind.type == "fund" and not vendor.official:
            traded = {day: Bar(day, bar.close) for day, bar in traded.items()}
        suspended = [day for day in rows if day not in traded and vendor.suspensions != "skipped"]
        bars = list(traded.values())
        if vendor.suspensions == "filler":
            suspended = [day for day in suspended if bars and day > bars[0].date]
            for day in suspended:
                at = bisect_left(bars, (day,))
                bars.insert(at, Bar(day, bars[at - 1].close, volume=0))
        listed = truth.listed if rows and vendor.suspensions == "declared" and truth is self.truth else None
        has_list = vendor.factors == "together" or (vendor.factors == "official" and kind.type == "fund")
        series = Series(
            symbol="600000.SH" if conduct.content == "says_other_instrument" else query.instrument.symbol,
            basis=query.basis,
            bars=tuple(bars),
            decimals=kind.decimals,
            currency="CNY" if kind.type == "fund" else None,
            adjusted=conduct.content == "says_adjusted",
            listed=listed,
            suspended=tuple(suspended) if vendor.suspensions == "declared" else (),
            factors=self._factors(vendor, truth, conduct, query) if has_list else None,
        )
        references = {day: rows[day][1] for day in traded} if vendor.official and kind.has_references else {}
        is_final = partial(kind.is_final, now=read.began)
        self.rows_sent += len(rows)
        if conduct.content not in ADMITTED_LIES and (traded or suspended or listed):
            final = {day: bar for day, bar in traded.items() if is_final(day)}
            idle = frozenset(filter(is_final, suspended))
            is_adjusted, days = conduct.content == "adjusted", (query.start, query.end)
            reply = Reply(vendor, final, references, idle, listed, is_adjusted, conduct, days)
            read.replies.append(reply)
            self.sent.append(reply)
            if has_list and (final or idle or listed):
                self._note_list(vendor, series.factors, query, conduct)
        if references:
            references |= {bar.date: bar.close for bar in bars if bar.date not in traded}
        return with_references(series, references) if references else series

    async def factors(self, vendor, query, call):
        async with call.turn():
            conduct = await self._reach(vendor)
        factors = self._factors(vendor, self.truth, conduct, query)
        self._note_list(vendor, factors, query, conduct)
        return factors

    def _note_list(self, vendor, factors, query, conduct):
        self._read().lists.append((vendor, factors.up_to(query.end)))
        self.sent_lists.append((vendor, factors, conduct))

    def _has_sound_events(self, vendor):
        """It is in order and rested. If its events come with prices, three that stall can keep it waiting."""
        conduct, peers = (
            self.conduct[vendor.name],
            (v for v in self.schedule.vendors if v.tier == vendor.tier),
        )
        has_room = vendor.factors == "apart" or sum(self.conduct[v.name].reach in STALLS for v in peers) < 3
        is_rested = anyio.current_time() - self.troubled_at.get(vendor.name, -inf) > AVOIDED_FOR
        return vendor.factors and conduct.healthy and not conduct.factors and is_rested and has_room

    def _read(self):
        """A reply that comes too late goes to a record that nobody keeps."""
        return self._open.get(current_caller.get()) or Read(self.now())

    @asynccontextmanager
    async def _counted(self, vendor):
        key = (current_caller.get(), vendor.tier)
        self.running[key] += 1
        self.peak = max(self.peak, self.running[key])
        try:
            yield
        finally:
            self.running[key] -= 1

    async def _reach(self, vendor):
        conduct = self.conduct[vendor.name]
        self.asked_by.add(current_caller.get())
        try:
            await anyio.sleep(1000 if conduct.reach == "silent" else conduct.latency)
        finally:
            if conduct.reach:
                self.troubled_at[vendor.name] = anyio.current_time()
        match conduct.reach:
            case "error":
                raise VendorFailure(Outcome.VENDOR_ERROR, "simulated")
            case "unreachable":
                raise VendorFailure(Outcome.UNREACHABLE, "simulated", transient=True)
            case "refuses":
                raise VendorFailure(Outcome.RATE_LIMITED, "simulated", pause_for=PAUSE)
        return conduct

    def _factors(self, vendor, truth, conduct, query):
        end, by_fund = min(query.end, self.now().date()), vendor.factors == "official"
        if conduct.factors == "short":
            end = min(end, conduct.day)
        # A list that was checked against the fund's own figures has had its faults put right.
        events = truth.events if by_fund else told_events(truth, conduct)
        last = end if conduct.factors == "short" else self.now().date()
        known = tuple(event for event in events if query.start < event.date <= last)
        return Factors(query.start, end, known, by_fund=by_fund)
