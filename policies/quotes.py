"""Tells whether a market is open, and chooses which vendor's quote is shown."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta

from ..contracts.errors import one_line
from ..contracts.instrument import MARKETS, Instrument, market_today, market_zone
from ..contracts.quotes import Quote, Session, State, Tick
from .calendar import DAY, Calendar
from .checks import LARGEST, LARGEST_SIZE, SMALLEST
from .corroboration import CONFLICT_ABOVE, exceeds, verdict_on

MIN_INTERVAL = 3.0  # the mainland exchanges publish no faster
CLOSED_INTERVAL = 60.0
LONGEST_BACK_OFF = 300.0

_FEED_DELAY = timedelta(minutes=30)  # free feeds abroad run about 15 minutes behind
_STEP = timedelta(minutes=5)
_SAME_MOMENT = timedelta(seconds=3)
_REASONS: dict[State, str] = {
    "stale": "The vendor's quote is older than the market's latest trading. It may be suspended or delisted.",
    "no_trade": "No trade on the quote's day: trading has not begun, or it is suspended.",
    "suspended": "Trading is suspended.",
    "delisted": "It is delisted.",
    "not_listed": "It is not listed yet.",
}


def session(calendar: Calendar, now: datetime) -> Session:
    market = MARKETS[calendar.market]
    local = now.astimezone(market_zone(calendar.market))
    day, hour = local.date(), local.time()
    ends = _trading_ends(calendar, now)
    if not calendar.may_trade(day) or hour < (market.opening_auction or market.opens) or now >= ends:
        return "closed"
    if not calendar.knows(day):
        return "unknown"
    if hour < market.opens or now >= calendar.close(day):
        return "auction"
    lunch = market.lunch_break
    return "break" if lunch and lunch[0] <= hour < lunch[1] else "open"


def _trading_ends(calendar: Calendar, moment: datetime) -> datetime:
    close = calendar.close(market_today(calendar.market, moment))
    return close + MARKETS[calendar.market].closing_auction


def shows_close_of(day: date, calendar: Calendar, moment: datetime) -> bool:
    """Tell whether a quote of this moment has the day's close: the day is over, and no other has begun."""
    market, following = MARKETS[calendar.market], calendar.session_from(day + DAY)
    begins = datetime.combine(following, market.opening_auction or market.opens, market_zone(calendar.market))
    return _trading_ends(calendar, calendar.close(day)) <= moment < begins


def is_possible(tick: Tick) -> bool:
    prices = (tick.last, tick.previous_close, tick.open, tick.high, tick.low)
    if not all(price is None or SMALLEST < price < LARGEST for price in prices):
        return False
    if not all(0 <= (size or 0) < LARGEST_SIZE for size in (tick.volume, tick.amount)):
        return False
    return not (tick.last and not (tick.low or tick.last) <= tick.last <= (tick.high or tick.last))


def is_stale(tick: Tick, calendar: Calendar, now: datetime) -> bool:
    """Tell whether the market has traded for longer than a feed's delay since the vendor's stamp."""
    if now - tick.time > timedelta(days=15):  # longer than any holiday, even on an unknown calendar
        return True
    moments = _steps_in_trading_hours(calendar, tick.time.astimezone(UTC), now)
    traded = (moment for moment in moments if session(calendar, moment) == "open")
    return any(count > _FEED_DELAY // _STEP for count, _ in enumerate(traded, 1))


def _steps_in_trading_hours(calendar: Calendar, start: datetime, end: datetime) -> Iterator[datetime]:
    """Yield the start of each whole step up to `end`, but for those in nights, weekends and holidays."""
    steps, day = (end - start) // _STEP, market_today(calendar.market, start)
    while calendar.opening(day) < end:
        if calendar.may_trade(day):
            first, last = ((edge - start) // _STEP for edge in (calendar.opening(day), calendar.close(day)))
            yield from (start + _STEP * n for n in range(max(first, 0), min(last + 1, steps)))
        day += DAY


def compose(
    code: str,
    instrument: Instrument,
    ticks: Mapping[str, Tick],
    upstreams: Mapping[str, str],
    calendar: Calendar,
    now: datetime,
) -> Quote:
    """Choose one vendor's tick and check it against the others. Both maps are by provider, best first."""
    stale = {name: is_stale(tick, calendar, now) for name, tick in ticks.items()}
    # A delisted line's stamp stands still, and only some vendors give marks.
    source = min(ticks, key=lambda name: (not ticks[name].mark, stale[name], ticks[name].last is None))
    tick = ticks[source]
    state: State = tick.mark or ("stale" if stale[source] else "traded" if tick.last else "no_trade")
    witnesses = {
        name: other.last
        for name, other in ticks.items()
        if tick.last
        and other.last
        and _same_moment(tick, other, calendar)
        # A provider with the same upstream can contradict the price, but cannot confirm it.
        and (upstreams[name] != upstreams[source] or exceeds(abs(other.last / tick.last - 1), CONFLICT_ABOVE))
    }
    last, previous, market = tick.last, tick.previous_close, session(calendar, now)
    worst = max((abs(price / last - 1) for price in witnesses.values() if last), default=None)
    return Quote(
        code=code,
        state=state,
        symbol=instrument.symbol,
        name=one_line(tick.name or "", 80) or instrument.name,
        currency=one_line(tick.currency or "", 8) or instrument.currency,
        last=last,
        previous_close=previous,
        change_percent=round((last / previous - 1) * 100, 2) if last and previous else None,
        open=tick.open,
        high=tick.high,
        low=tick.low,
        volume=tick.volume,
        amount=tick.amount,
        time=tick.time,
        age_seconds=max(0, round((now - tick.time).total_seconds())),
        session=market,
        market_open=None if market == "unknown" else market == "open",
        source=source,
        verdict=verdict_on(worst) if last else None,
        witnesses=witnesses,
        reason=_REASONS.get(state),
    )


def _same_moment(one: Tick, other: Tick, calendar: Calendar) -> bool:
    earlier, later = sorted((one.time, other.time))
    both_after_the_close = _trading_ends(calendar, later) <= earlier
    return both_after_the_close or later - earlier <= _SAME_MOMENT


def next_wait(interval: float, failures: int, *, quiet: bool) -> float:
    """Return the seconds until the next poll, after `failures` failed ones in a row."""
    backed_off = min(interval * 2.0 ** min(failures, 10), LONGEST_BACK_OFF)
    return max(interval, backed_off, CLOSED_INTERVAL if quiet else 0)
