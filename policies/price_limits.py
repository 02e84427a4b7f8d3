"""Gives the mainland's daily price limits, and the days on which they may not apply."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

from ..contracts.arrays import Days, dates_of
from ..contracts.instrument import MARKETS, Instrument, tick_decimals
from .calendar import DAY, Calendar

_LIMITS_BEGAN = date(1996, 12, 16)
_CHINEXT_WIDENED = date(2020, 8, 24)  # also for funds that hold ChiNext or STAR shares
_NARROW_FUNDS = ("510", "511", "512", "513", "518")
_STAR_FUNDS = ("588", "589")
_ST_LIMIT = 0.05
_ST_NARROWED = (date(1998, 4, 22), date(2026, 7, 5))  # on the main boards
# Shares that never went through the share reform have the limit of ST without its mark. One is left.
_UNREFORMED = {"600182.SH": date(2007, 1, 8)}
_FIRST_DAY_CAPPED = date(2013, 12, 13)
_MAIN_BOARDS_REGISTERED = date(2023, 4, 10)
_FREE_SESSIONS = 5  # after a listing by registration
# A stock trades without a limit on coming back from a restructuring, and on starting its last weeks.
_LONG_SUSPENSION = 5
NARROWEST_LIMIT = _ST_LIMIT
# Limit prices are rounded to a tick, and a factor is only near the exchange's own ratio.
_SLACK = 0.005
NARROWEST_BAND = (0.9 - _SLACK, 1.1 + _SLACK)  # times the reference price
SHARE_REFORM = (date(2005, 6, 1), date(2007, 12, 31))


def in_share_reform(instrument: Instrument, day: date) -> bool:
    """Tell whether a suspension that ends on this day may have paid shares that no reference price shows."""
    is_a_share = instrument.type == "stock" and instrument.exchange in ("SH", "SZ")
    return is_a_share and instrument.currency == "CNY" and SHARE_REFORM[0] <= day <= SHARE_REFORM[1]


def price_limit(instrument: Instrument, day: date) -> float | None:
    """Return the widest limit that could apply. A code does not show special treatment, which narrows it."""
    is_listed = instrument.exchange not in ("CSI", "OF")
    if not (MARKETS[instrument.market].has_price_limits and is_listed) or day < _LIMITS_BEGAN:
        return None
    code = instrument.code
    if instrument.exchange == "BJ":
        return 0.3
    if instrument.type == "index":
        return 0.2  # it cannot move further than its members
    if instrument.type == "etf":
        return 0.2 if day >= _CHINEXT_WIDENED and not code.startswith(_NARROW_FUNDS) else 0.1
    return 0.2 if code.startswith("68") or (code.startswith("30") and day >= _CHINEXT_WIDENED) else 0.1


class Band(NamedTuple):
    """How far a price may rise and fall in a day, in percent of the reference price."""

    rise: int
    fall: int

    def prices(self, instrument: Instrument, reference: int) -> tuple[int, int]:
        """Return the highest and the lowest price. All are in ticks, which keeps the rounding exact."""
        highest, lowest = reference * (100 + self.rise), reference * (100 - self.fall)
        if instrument.exchange == "BJ":  # it rounds towards the reference price
            highest, lowest = highest // 100, -(-lowest // 100)
        else:
            highest, lowest = (highest + 50) // 100, (lowest + 50) // 100
        return max(highest, reference + 1), max(min(lowest, reference - 1), 1)


_FIRST_DAY = Band(44, 36)  # of the issue price

# The first group that a day's prices allow is the one that held. A group has several bands where a fact
# that decides between them is not known. A day without a limit has no group.
DayBands = list[tuple[Band, ...]]


def day_bands(
    instrument: Instrument, day: date, st: bool | None, listed: date | None, calendar: Calendar
) -> DayBands:
    """Return the bands that may hold on one day. `st` and `listed` are None where they are not known."""
    widest = price_limit(instrument, day)
    if widest is None or instrument.type == "index":
        return []
    wide, narrow = _band(widest), _band(_ST_LIMIT)
    if instrument.type != "stock":
        # Only what a fund holds gives it the wider limit, and few codes show that.
        is_plain = widest == 0.1 or instrument.code.startswith(_STAR_FUNDS)
        return [(wide,) if is_plain else (_band(0.1), wide)]
    if listed and day <= _last_opening_day(instrument, listed, calendar):
        return [(_FIRST_DAY,)] if _caps_first_day(instrument, listed) else []
    bands: DayBands = [(wide,)]
    is_narrowed = _is_main_board(instrument) and _ST_NARROWED[0] <= day <= _ST_NARROWED[1]
    if (st and is_narrowed) or day >= _UNREFORMED.get(instrument.symbol, date.max):
        # A stock in its delisting period has the ordinary limit, though vendors may still mark it as ST.
        bands = [(narrow,), (wide,)]
    elif st is None and is_narrowed:
        bands = [(narrow, wide)]
    return [*bands, (_FIRST_DAY,)] if listed is None and _caps_first_day(instrument, day) else bands


def _band(limit: float) -> Band:
    return Band(percent := round(100 * limit), percent)


def _is_main_board(instrument: Instrument) -> bool:
    return instrument.exchange != "BJ" and not instrument.code.startswith(("68", "30"))


def _is_registered(instrument: Instrument, listed: date) -> bool:
    """Tell whether a Shanghai or Shenzhen stock was listed under the rules of registration."""
    if _is_main_board(instrument):
        return listed >= _MAIN_BOARDS_REGISTERED
    return instrument.exchange == "SH" or (instrument.exchange == "SZ" and listed >= _CHINEXT_WIDENED)


def _caps_first_day(instrument: Instrument, listed: date) -> bool:
    return (
        instrument.exchange != "BJ" and listed >= _FIRST_DAY_CAPPED and not _is_registered(instrument, listed)
    )


def _last_opening_day(instrument: Instrument, listed: date, calendar: Calendar) -> date:
    """Return the last day on which a new listing is outside its board's ordinary limit."""
    day = listed
    for _ in range(_FREE_SESSIONS - 1 if _is_registered(instrument, listed) else 0):
        day = calendar.session_from(day + DAY)
    return day


@dataclass(frozen=True, eq=False)
class Limits:
    """The limits that hold between the closes of one series."""

    instrument: Instrument
    listed: date | None
    sessions: Days
    unread: Days  # days that may have traded, each with a limit of its own

    @cached_property
    def tick(self) -> float:
        return 10.0 ** -tick_decimals(self.instrument)

    @property
    def _first_session(self) -> date:
        return date.fromordinal(self.sessions.item(0))

    def limit(self, day: date) -> float | None:
        limit = price_limit(self.instrument, day)
        return None if limit is None or self.newly_listed(day) else limit

    def band(self, before: date, day: date, reference: float) -> tuple[float, float] | None:
        """Return the lowest and highest price that `day` allows, or None where it has no limit."""
        if (limit := self.limit(day)) is None:
            return None
        days = min(1 + _between(self.unread, before, day), 100)
        slack = _SLACK * reference + self.tick
        return reference * (1 - limit) ** days - slack, reference * (1 + limit) ** days + slack

    def unread_between(self, before: date, day: date) -> list[date]:
        count = _between(self.unread, before, day)
        return dates_of(self.unread[: _before(self.unread, day)][-count:]) if count > 0 else []

    def sessions_between(self, one: date, other: date) -> int:
        return _between(self.sessions, min(one, other), max(one, other))

    def newly_listed(self, day: date) -> bool:
        if self.listed is None or self.listed < self._first_session or self.instrument.basis == "unit_nav":
            return False  # the sessions start weeks before any close that is used
        return _before(self.sessions, day) - _before(self.sessions, self.listed) < _FREE_SESSIONS

    def may_be_new(self, first: date, day: date) -> bool:
        """Tell whether a series that begins on `first` may be of a listing that has no limit yet on `day`."""
        is_early = _between(self.sessions, first, day) < _FREE_SESSIONS - 1
        return self.listed is None and first > self._first_session and is_early

    def resumes(self, before: date, day: date) -> bool:
        """Tell whether `day` ends a suspension that is long enough to lift the limit."""
        return _between(self.sessions, before, day) - _between(self.unread, before, day) >= _LONG_SUSPENSION

    def may_resume(self, before: date, day: date) -> bool:
        """Tell whether `day` ends a long suspension, if the days that no source explains were part of it."""
        return _between(self.sessions, before, day) >= _LONG_SUSPENSION


def _before(days: Days, day: date) -> int:
    return int(days.searchsorted(day.toordinal()))


def _between(days: Days, after: date, before: date) -> int:
    return _before(days, before) - int(days.searchsorted(after.toordinal(), "right")) if len(days) else 0
