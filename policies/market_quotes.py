"""Tells from the quotes of every stock which traded on a day, which did not, and which are unknown."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cache
from itertools import chain, groupby
from typing import Literal

from ..contracts.errors import one_line
from ..contracts.instrument import market_today
from ..contracts.market import StockDay, TradedDay
from ..contracts.outcomes import Outcome, VendorFailure
from ..contracts.quotes import Tick
from .calendar import Calendar
from .corroboration import CONFLICT_ABOVE, exceeds
from .membership import CODE_CHANGES, is_a_share
from .quotes import is_stale, shows_close_of

# One request's quotes by symbol. A request that failed has None for each.
Batch = Mapping[str, Tick | VendorFailure | None]
# An idle code has no trade that day and no mark that says why.
_State = StockDay | Literal["suspended", "unlisted", "idle", "unknown"]

# About one code in fifteen is of a delisted stock. Far more idle ones mean that the reply is cut short,
# that the feed stands still, or that it has been cleared for the next day.
_MOST_IDLE = 0.25
# A batch is spread over the market, so this many idle codes in a row are a lost board or a reply's lost end.
_LONG_IDLE_RUN = 8
_CLOSING_CALL = timedelta(minutes=3)


def quoted_symbols(symbols: Iterable[str]) -> list[str]:
    """Return the A shares, without old codes, under which a company could be counted twice."""
    current = (one for one in symbols if one not in CODE_CHANGES and (one[-2:] != "BJ" or one[:2] == "92"))
    return sorted(filter(is_a_share, current))


def quotes_show(day: date, calendar: Calendar, now: datetime) -> bool:
    """Tell whether quotes are of this day: it has opened, and the next has not begun."""
    is_today = day == market_today("CN", now) and now >= calendar.opening(day)
    return is_today or shows_close_of(day, calendar, now)


def judged(
    sweeps: Mapping[str, Sequence[Batch]], day: date, calendar: Calendar, now: datetime
) -> dict[str, TradedDay]:
    """Return the day according to each vendor. The others are its witnesses, and lend it no price."""
    is_final = day <= calendar.final_through(now)

    @cache
    def is_current(minute: datetime) -> bool:
        if is_final:
            return minute >= calendar.close(day) - _CLOSING_CALL
        return not is_stale(Tick(minute), calendar, now)

    states = {name: _states(batches, day, is_current) for name, batches in sweeps.items()}
    days = {}
    for name, own in states.items():
        others = [one for one in states.values() if one is not own]
        days[name] = _witnessed(own, others, is_final)._replace(so_far_at=None if is_final else now)
    return days


def _states(batches: Sequence[Batch], day: date, is_current: Callable[[datetime], bool]) -> dict[str, _State]:
    states: dict[str, _State] = {}
    for batch in batches:
        found = {symbol: _state(symbol, tick, day, is_current) for symbol, tick in batch.items()}
        is_idle = {symbol: state == "idle" for symbol, state in found.items()}
        runs = [list(run) for idle, run in groupby(found, is_idle.get) if idle]
        is_mostly_sound = sum(map(len, runs)) <= _MOST_IDLE * len(found)
        lost = (run for run in runs if len(run) >= _LONG_IDLE_RUN or not is_mostly_sound)
        states |= found | dict.fromkeys(chain.from_iterable(lost), "unknown")
    return states


def _state(
    symbol: str, tick: Tick | VendorFailure | None, day: date, is_current: Callable[[datetime], bool]
) -> _State:
    if not isinstance(tick, Tick):
        return "idle" if tick and tick.outcome is Outcome.EMPTY else "unknown"
    if tick.mark:
        return "suspended" if tick.mark == "suspended" else "unlisted"
    stamped = market_today("CN", tick.time)
    if tick.last is None or stamped < day:
        return "idle"
    if stamped > day or not tick.previous_close or not is_current(tick.time.replace(second=0)):
        return "unknown"
    name = one_line(tick.name or "", 80) or None
    prices = (tick.open, tick.high, tick.low, tick.last, tick.previous_close)
    return StockDay(symbol, *prices, tick.volume, tick.amount, "ST" in name if name else None, name)


def _witnessed(
    own: Mapping[str, _State], others: Sequence[Mapping[str, _State]], is_final: bool
) -> TradedDay:
    stocks, counts = [], Counter[str]()
    for symbol, state in own.items():
        said = [other.get(symbol, "unknown") for other in others]
        trades = [one for one in said if isinstance(one, StockDay)]
        if isinstance(state, StockDay):
            if any(_disagree(state, one, is_final) for one in trades):
                counts.update(("unknown", "disputed"))
            else:
                stocks.append(state)
        elif trades:
            counts["unknown"] += 1
        else:
            counts[next((one for one in ("suspended", "unlisted") if one in (state, *said)), state)] += 1
    stocks.sort(key=lambda stock: stock.symbol)
    return TradedDay(stocks, counts["suspended"], counts["idle"], counts["unknown"], counts["disputed"])


def _disagree(one: StockDay, other: StockDay, is_final: bool) -> bool:
    """Tell whether two vendors conflict. Before the close, their last prices are of different moments."""
    ratios = [one.previous_close / other.previous_close, *([one.close / other.close] if is_final else [])]
    return any(exceeds(abs(ratio - 1), CONFLICT_ABOVE) for ratio in ratios)
