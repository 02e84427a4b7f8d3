"""The stand-ins' process: `speed_vendors.py SEED [STOCKS]`. It also runs on release 0.1.0's sandbox."""

import random
import sys
import time
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from datetime import date
from email.message import Message

from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.sandboxed import stand_ins
from crossquote.sandbox import Fault, Sandbox
from crossquote.sandbox.listing import Bar, Listing
from crossquote.sandbox.rows import live_rows
from speed_remote import Clock, obey

_LEFT_TO_LIBRARIES = {"login", "logout", "page2", "cookie", "crumb"}


def _own_headers(headers: Message) -> dict[str, str]:
    return {name: headers[name] for name in ("User-Agent", "Referer") if name in headers}


class StandIns:
    def __init__(self, sandbox: Sandbox, clock: Clock) -> None:
        self._sandbox, self._clock = sandbox, clock

    def urls(self) -> dict[str, str]:
        return self._sandbox.base_urls

    def set_clock(self, ahead: float) -> None:
        self._clock.ahead = ahead

    def set_faults(self, vendor: str, *faults: dict) -> None:
        self._sandbox.set_fault(vendor, *(Fault(**fault) for fault in faults))

    def lengthen(self, index: str) -> None:
        """Give an index a history from 1992, because the sandbox's own have too few rows."""
        chance, close, bars = random.Random(index), 3000.0, []
        for day in packaged_calendar("CN").possible_sessions(date(1992, 1, 1), date(2025, 12, 31)):
            opened, close = close, round(close * chance.uniform(0.99, 1.01), 2)
            high, low = round(max(opened, close) + 5, 2), round(min(opened, close) - 5, 2)
            volume = chance.randrange(10_000, 50_000) * 1_000_000
            bars.append(Bar(day, opened, high, low, close, volume, volume * 12))
        self._sandbox.market.add(Listing(index, "index", "Made-up index", bars))

    def truth(self, symbol: str, start: str, end: str) -> dict:
        """Return the true closes of a range, and its total return from the close before it."""
        listing, first, last = self._sandbox.market.listing(symbol), *map(date.fromisoformat, (start, end))
        events, closes, growth, before = {event.date: event for event in listing.events}, [], 1.0, None
        for bar in listing.bars:
            if first <= bar.date <= last:
                closes.append((bar.date, bar.close))
                cash, split = (event.cash, event.split) if (event := events.get(bar.date)) else (0, 1)
                if before and listing.kind == "fund":  # a payout is reinvested at the day's NAV
                    growth *= (bar.close * split + cash) / before
                elif before:
                    growth *= bar.close * split / (before - cash)
            before = bar.close
        return {"closes": closes, "growth": growth}

    def price(self, symbol: str, day: str) -> float:
        """Return a day's close, or its latest price while it is being traded."""
        days = [date.fromisoformat(day)] * 2
        return live_rows(self._sandbox.market.listing(symbol), *days, self._clock())[0].bar.close

    def names(self) -> list[tuple[str, str]]:
        """Return each symbol and name of the whole market, as BaoStock's list spells them."""
        stocks = (one for one in self._sandbox.market.stocks.values() if one.listed <= self._clock().date())
        return [(one.symbol, one.name.replace(" ", "")) for one in stocks]

    def make_up_market(self) -> None:
        """Make up every stock now, so that no timed read waits for that."""
        for symbol in self._sandbox.market.stocks:
            self._sandbox.market.listing(symbol)

    def outside_the_market(self, symbols: list[str]) -> list[str]:
        return [symbol for symbol in symbols if symbol not in self._sandbox.market.stocks]

    def members(self, index: str, day: str) -> list[str]:
        return self._sandbox.market.members(index, date.fromisoformat(day))

    def take_requests(self) -> list[list]:
        """Return each distinct request since the last call, but for those that a library sends by itself."""
        taken = {
            (vendor, seen.target): [vendor, url, seen.operation, seen.target, _own_headers(seen.headers)]
            for vendor, url in self._sandbox.base_urls.items()
            for seen in self._sandbox.requests(vendor)
            if seen.operation not in _LEFT_TO_LIBRARIES
        }
        self._sandbox.reset()
        return list(taken.values())

    def listed_days(self, start: str, end: str) -> dict[str, int]:
        """Count the sessions of a range on which each stock of the whole market is listed, if it has any."""
        market, first, last = self._sandbox.market, *map(date.fromisoformat, (start, end))
        days = [day for day in market.sessions["CN"] if first <= day <= last]
        counts = {
            symbol: bisect_right(days, stock.delisted or last) - bisect_left(days, stock.listed)
            for symbol, stock in market.stocks.items()
        }
        return {symbol: count for symbol, count in counts.items() if count > 0}

    def served(self, symbol: str | None = None) -> dict[str, dict]:
        """Return each vendor's requests and rows by operation, for one symbol or for all."""
        served = defaultdict(lambda: {"requests": Counter(), "rows": Counter()})
        for vendor in self._sandbox.base_urls:
            for seen in self._sandbox.requests(vendor):
                if symbol in (None, seen.symbol):
                    served[vendor]["requests"][seen.operation] += 1
                    served[vendor]["rows"][seen.operation] += seen.rows
        return served

    def requests(self) -> int:
        return sum(len(self._sandbox.requests(vendor)) for vendor in self._sandbox.base_urls)

    def settle(self, seconds: float) -> None:
        """Wait until no request has come for that long, so that late reads have ended."""
        before = None
        while before != (before := self.requests()):
            time.sleep(seconds)


if __name__ == "__main__":
    clock = Clock()
    with stand_ins(clock, *map(int, sys.argv[1:])) as running:
        obey(StandIns(running, clock))
