"""Providers that tell the true market as their conduct bends it, and a record of what they sent."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import replace
from datetime import timedelta
from functools import cache

import anyio
from crossquote.contracts.capability import Offer, Pace
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.contracts.series import Bar, Factors, Series
from crossquote.providers import Provider

from .market import HISTORIES, SESSIONS, bell, history
from .schedule import FACTOR_LIES

PAUSE = 600
_OFFERS = (Offer("market_price", ("SH",), ("stock", "index")),)
_SETTLES_AFTER = timedelta(minutes=20)

# Tasks inherit both from the caller whose request began the read.
current_world = ContextVar("world")
current_caller = ContextVar("caller")


@cache
def provider(vendor, rank):
    class Simulated(Provider):
        name, upstream, tier, priority = vendor.name, vendor.upstream, vendor.tier, rank
        pace, offers = Pace(f"{vendor.name}.invalid"), _OFFERS
        factor_offers = _OFFERS if vendor.factors else ()
        factors_come_with_series = vendor.factors == "together"

        async def series(self, query, call):
            return await current_world.get().series(vendor, query, call)

        async def factors(self, query, call):
            return await current_world.get().factors(vendor, query, call)

    return Simulated


class World:
    def __init__(self, schedule):
        self.schedule, self.truth = schedule, history(schedule.history)
        self.conduct = {}
        self.running, self.peak = Counter(), 0  # reads of prices, by caller and tier
        self.asked_by = set()
        self.troubled_at = {}  # when each vendor was last asked while out of order
        self.sent = defaultdict(list)  # vendor: the closes of each reply
        self.called_suspended = set()
        self.bent = set()  # vendors that have sent a faulty series
        self.false_factors = set()

    def now(self):
        return self.schedule.begins + timedelta(seconds=anyio.current_time())

    async def series(self, vendor, query, call):
        async with call.turn(), self._counted(vendor):
            conduct = await self._reach(vendor)
        closes, suspended = self._closes(conduct, query)
        self.sent[vendor.name].append(closes)
        if conduct.content:
            self.bent.add(vendor.name)
        if vendor.suspensions != "skipped":
            self.called_suspended.update(suspended)
        bars = [Bar(day, close, volume=1000) for day, close in closes.items()]
        for day in suspended if vendor.suspensions == "filler" else ():
            if at := bisect_left(bars, (day,)):
                bars.insert(at, Bar(day, bars[at - 1].close, volume=0))
        if query.instrument.type == "index":  # which is never suspended, so every row counts as a close
            self.sent[vendor.name][-1] = {bar.date: bar.close for bar in bars}
        return Series(
            symbol="600000.SH" if conduct.content == "says_other_instrument" else query.instrument.symbol,
            basis=query.basis,
            bars=tuple(bars),
            decimals=2,
            adjusted=conduct.content == "says_adjusted",
            suspended=tuple(suspended) if vendor.suspensions == "declared" else (),
            reference_ratios=self._references(closes) if vendor.references else {},
            factors=self._factors(vendor, conduct, query) if vendor.factors == "together" else None,
        )

    async def factors(self, vendor, query, call):
        async with call.turn():
            return self._factors(vendor, await self._reach(vendor), query)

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

    def _closes(self, conduct, query):
        """The closes that a vendor sends, and the sessions on which it sees no trade."""
        now, truth, fault, at = self.now(), self.truth, conduct.content, conduct.day
        first, last = bisect_left(SESSIONS, query.start), bisect_right(SESSIONS, min(query.end, now.date()))
        if conduct.reach == "empty":
            return {}, []
        if fault in ("other_instrument", "says_other_instrument"):
            truth = history((self.schedule.history + 1 + int(abs(conduct.size) * 1e6) % 400) % HISTORIES)
        shift = (1 if conduct.size > 0 else -1) if fault == "shifted" else 0
        told = {SESSIONS[index]: truth.closes.get(SESSIONS[index + shift]) for index in range(first, last)}
        if fault in ("head_cut", "tail_cut", "hole"):
            kept = {"head_cut": at.__lt__, "tail_cut": at.__gt__, "hole": at.__ne__}[fault]
            told = {day: close for day, close in told.items() if kept(day)}
        closes = {day: close for day, close in told.items() if close}
        if fault in ("scaled", "one_tick"):
            bent = [day for day in closes if fault == "scaled" or day == at]
            closes |= {day: round(closes[day] * (1 + conduct.size), 2) for day in bent}
        elif fault in ("adjusted", "says_adjusted"):
            closes = {day: round(close / truth.growth(day, now.date()), 2) for day, close in closes.items()}
        elif fault == "frozen" and (before := [close for day, close in closes.items() if day < at]):
            closes = {day: close if day < at else before[-1] for day, close in closes.items()}
        if (today := now.date()) in closes and now < bell(today) + _SETTLES_AFTER:
            closes[today] = round(closes[today] * 1.01, 2)  # still moving, and alike at every vendor
        return closes, [day for day, close in told.items() if not close]

    def _references(self, closes):
        days, ratios = list(closes), {}
        for event in self.truth.events:
            if 0 < (at := bisect_left(days, event.date)) < len(days):
                ratios[days[at]] = ratios.get(days[at], 1) * event.ratio
        return ratios

    def _factors(self, vendor, conduct, query):
        events, end = self.truth.events, min(query.end, self.now().date())
        if conduct.factors == "short":
            end = min(end, conduct.day)
        elif conduct.factors == "forgets":
            events = [event for event in events if event.date < conduct.day]
        elif conduct.factors == "misdated":
            shift = 1 if conduct.size > 0 else -1
            events = [replace(event, date=SESSIONS[SESSIONS.index(event.date) + shift]) for event in events]
        if conduct.factors in FACTOR_LIES:
            self.false_factors.add(vendor.name)
        return Factors(query.start, end, tuple(event for event in events if query.start < event.date <= end))
