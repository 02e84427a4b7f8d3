"""The mainland's daily price limits. A larger move is an event that nobody listed, or a wrong price."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from ..contracts.instrument import Instrument
from ..contracts.series import Bar

_LIMITS_BEGAN = date(1996, 12, 16)
_CHINEXT_WIDENED = date(2020, 8, 24)  # also for funds that hold ChiNext or STAR shares
_NARROW_FUNDS = ("510", "511", "512", "513", "518")
_FREE_SESSIONS = 5  # after a listing
# Limit prices are rounded to a tick, and a factor is only near the exchange's own ratio.
_SLACK = 0.005


def price_limit(instrument: Instrument, day: date) -> float | None:
    """The widest limit that could apply: a code does not show special treatment, which narrows it."""
    code = instrument.code
    if instrument.exchange not in ("SH", "SZ", "BJ") or instrument.type == "index" or day < _LIMITS_BEGAN:
        return None
    if instrument.exchange == "BJ":
        return 0.3
    if instrument.type == "etf":
        return 0.2 if day >= _CHINEXT_WIDENED and not code.startswith(_NARROW_FUNDS) else 0.1
    return 0.2 if code.startswith("68") or (code.startswith("30") and day >= _CHINEXT_WIDENED) else 0.1


@dataclass(frozen=True)
class Limits:
    instrument: Instrument
    listed: date | None
    sessions: Sequence[date]
    unread: Sequence[date]  # days that may have traded, each with a limit of its own

    def breaches(self, bars: Sequence[Bar], multipliers: Sequence[float]) -> list[date]:
        """Days on which the close, with known events undone, moved by more than the limit."""
        tick = 0.001 if self.instrument.type == "etf" else 0.01
        found = []
        for (before, was), (bar, now) in pairwise(zip(bars, multipliers, strict=True)):
            reference = before.close * was / now
            if 0.9 <= (move := bar.close / reference) <= 1.1:
                continue
            if (limit := price_limit(self.instrument, bar.date)) is None or self._newly_listed(bar.date):
                continue
            days = min(1 + _between(self.unread, before.date, bar.date), 100)
            slack = _SLACK + tick / reference
            if not (1 - limit) ** days - slack <= move <= (1 + limit) ** days + slack:
                found.append(bar.date)
        return found

    def _newly_listed(self, day: date) -> bool:
        if self.listed is None or self.listed < self.sessions[0]:
            return False  # the sessions start weeks before any close that is used
        return _between(self.sessions, self.listed, day) < _FREE_SESSIONS


def _between(days: Sequence[date], first: date, before: date) -> int:
    return bisect_left(days, before) - bisect_left(days, first)


def unexplained_jump(day: date) -> str:
    return f"The close on {day} moves past the daily price limit, and no known split or payout explains it."
