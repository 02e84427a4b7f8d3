"""Works out a listed fund's premium: its close over its unit NAV of the same day, both as published."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from math import log

from ..contracts.answer import Answer, ListedEvent, Status
from ..contracts.fund_answer import Premium

WINDOW = timedelta(days=45)  # in which a day with both values is looked for
_SATURDAY = 5  # a half year that ends on a weekend has a NAV, and rightly no close
_OTHER_UNIT = 3  # no fund has traded at this multiple of its NAV, or this part of it


def premium_of(prices: Answer, navs: Answer) -> tuple[Premium, str | None]:
    """Return the latest premium that is sure, and a remark if later values exist."""
    symbol = prices.instrument.symbol

    def without(reason: str, *, exists: bool = True) -> tuple[Premium, None]:
        status: Status = "unavailable" if exists else "no_data"
        return Premium(status=status, reason=reason, symbol=symbol, value=None), None

    for what, history in (("price", prices), ("NAV", navs)):
        if not history.rows.length:
            return without(f"No recent {what}. {history.reason}", exists=history.status != "no_data")
    closes, values = _sound(prices, "close"), _sound(navs, "nav")
    ratios = {day: closes[day] / values[day] for day in sorted(closes.keys() & values.keys())}
    unsettled = set(_around_events(ratios, [*navs.events, *prices.events]))
    if not (days := [day for day in ratios if day not in unsettled]):
        return without(f"No day since {prices.requested_start} has both a sure close and a sure NAV.")
    if not 1 / _OTHER_UNIT < ratios[day := days[-1]] < _OTHER_UNIT:
        return without(f"The close and the NAV of {day} are too far apart to be of the same unit.")
    flaw = next(filter(None, (_flaw(one, day) for one in (prices, navs))), None)
    premium = Premium(
        status="partial" if flaw else "available",
        reason=flaw,
        source=prices.source,
        symbol=symbol,
        value=round(ratios[day] - 1, 6),
        date=day,
        price=closes[day],
        nav=values[day],
        nav_source=navs.source,
        verdict=prices.corroboration.verdict if prices.corroboration else None,
    )
    return premium, _why_not_later(day, prices, navs, unsettled)


def _sound(history: Answer, column: str) -> dict[date, float]:
    rows = history.rows
    days, values = map(date.fromordinal, rows.days().tolist()), rows.numbers(column).tolist()
    volumes = rows.cells("volume") if "volume" in rows.columns else [None] * rows.length
    # On a day without trades, the close is an older one.
    return {
        day: value
        for day, value, volume in zip(days, values, volumes, strict=True)
        if volume != 0 and day not in history.doubtful_days
    }


def _around_events(ratios: Mapping[date, float], events: Sequence[ListedEvent]) -> Iterator[date]:
    """Yield the days on which a split or payout may be in only one of the two values.

    The exchange can go ex a day before or after the NAV does, and the premium then jumps by the event's size.
    """
    days = list(ratios)
    for event in events:
        at = bisect_left(days, event.date)
        if at in (0, len(days)) and not any(abs(day - event.date) < timedelta(days=5) for day in days):
            continue
        for day in days[max(0, at - 1) : at + 2]:
            if (
                at < 2
                or not event.ratio
                or abs(log(ratios[day] / ratios[days[at - 2]])) > abs(log(event.ratio)) / 2
            ):
                yield day


def _flaw(history: Answer, day: date) -> str | None:
    """Return why a later premium may have been missed. A gap before the day does not matter."""
    has_gap = any(gap.reason == "unexplained" and gap.end > day for gap in history.coverage.gaps)
    has_doubt = any(doubted > day for doubted in history.doubtful_days)
    is_short = history.cache.state == "stale" or has_gap or has_doubt
    return history.reason if is_short and history.status == "partial" else None


def _why_not_later(day: date, prices: Answer, navs: Answer, unsettled: set[date]) -> str | None:
    stop = next(
        (gap for gap in prices.coverage.gaps if gap.start > day and gap.reason != "unexplained"), None
    )
    if any(later > day for later in unsettled):
        cause = "after it, a split or payout may be in only one of the close and the NAV"
    elif stop and stop.reason in ("suspended", "delisted"):
        cause = f"the fund is {stop.reason} from {stop.start}"
    elif prices.actual_end and prices.actual_end > day and navs.actual_end == day:
        cause = f"there is no NAV yet for the close of {prices.actual_end}"
    elif navs.actual_end and navs.actual_end > day and navs.actual_end.weekday() < _SATURDAY:
        cause = f"there is no sure close for the NAV of {navs.actual_end}"
    else:
        return None
    return f"The premium is that of {day}: {cause}."
