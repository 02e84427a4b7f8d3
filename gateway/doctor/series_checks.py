"""Compares a provider's series and events, as it parsed them, with what is known."""

from collections.abc import Iterator
from datetime import date, datetime
from math import ceil, inf, isclose

from ...contracts.outcomes import VendorFailure
from ...contracts.request import Query
from ...contracts.series import Bar, Event, Factors, Series
from ...policies.checks import checked, checked_factors, is_real_day
from ...policies.event_claims import factors_by_reference
from ...providers import Provider
from ...providers.daily import within
from ..packaged_calendars import packaged_calendar
from .known_answers import KnownDay, KnownEvent, KnownHistory
from .report import Finding, Findings, mismatch

_CLOSE_SLACK = 1e-5  # vendors round an index to two or three decimals
_SKIPPED_DAYS = 0.025  # WeStock has given 244 rows for 250 days, and Yahoo has blank ones
# A ratio may be out by a tenth of the event's effect, but by no more than factors of three decimals explain.
_EFFECT_SLACK, _RATIO_SLACK = 0.1, 0.001


def series_findings(
    series: Series,
    query: Query,
    history: KnownHistory,
    provider: Provider,
    now: datetime,
    *,
    with_events: bool,
) -> Findings:
    expectations, calendar = provider.expectations, packaged_calendar(query.instrument.market)
    if history.rows and (first := expectations.adjusted_before.get(history.symbol)):
        history = _from(first, history, rows=len(calendar.possible_sessions(first, history.end)))
    in_range = within(series.bars, history.start, history.end)
    bars = [bar for bar in in_range if is_real_day(bar.date, query, calendar)]
    if history.rows:
        skipped = ceil(history.rows * _SKIPPED_DAYS) if expectations.skips_days else 0
        is_whole = 0 <= history.rows - len(bars) <= history.doubtful_rows + skipped
        found = [Finding(field="rows", expected=str(history.rows), got=str(len(bars)), ok=is_whole)]
    else:
        found = [Finding(field="rows", expected="some", got=str(len(bars)), ok=bool(bars))]
    price = "nav" if query.basis == "unit_nav" else "close"
    always = expectations.sizes.get(query.instrument.type, "").split()
    for known in history.days:
        bar = next((bar for bar in bars if bar.date == known.day), None)
        found += _day_findings(known, bar, price, always, history.size_slack)
    if series.adjusted:
        found.append(mismatch(price, "as traded", "marked as adjusted"))
    try:
        kept = checked(series, query, calendar, now)
    except VendorFailure as failure:
        found += [] if series.adjusted else [mismatch("bars", "possible values", failure.detail)]
    else:
        if all(one.ok for one in found):
            found += _unit_findings(bars, kept)
    if factors := series.factors or factors_by_reference(series):
        found += event_findings(factors, query, history, provider).fields
    elif with_events:
        found.append(mismatch("events", "a list of events", "none with the prices"))
    return Findings(found, shape_only=not history.rows)


def event_findings(factors: Factors, query: Query, history: KnownHistory, provider: Provider) -> Findings:
    events = [one for one in checked_factors(factors, query).events if one.date > history.start]
    if history.events is None:
        impossible = set(events).difference(factors.events)  # the check has taken their ratios away
        got = f"{len(events)}" + (f", {len(impossible)} impossible or repeated" if impossible else "")
        return Findings([Finding(field="events", expected="possible ones", got=got, ok=not impossible)])
    is_nav = query.basis == "unit_nav"
    # These sources size a payout by its cash. Others may give the ratio alone, but not for some payouts only.
    gives_cash = factors.in_cash or provider.factors_from_nav or is_nav or any(one.cash for one in events)
    gives_cash |= query.instrument.exchange in provider.expectations.cash.split()
    by_day, found = {one.date: one for one in events}, list[Finding]()
    for known in history.events:
        event = by_day.pop(known.day, None)
        if event is not None:
            found += _size_findings(known, event, factors, is_nav=is_nav, gives_cash=gives_cash)
        elif known.ratio - 1 > factors.rounding:
            field = "cash" if known.cash else "split" if known.split else "ratio"
            found.append(_near(field, known.day, known.cash or known.ratio, None, 0, missing="no event"))
        elif not factors.start < known.day <= factors.end:
            found.append(mismatch("events", f"known on {known.day}", f"{factors.start} to {factors.end}"))
    extra = [one for one in by_day.values() if one.cash or abs((one.ratio or inf) - 1) > factors.rounding]
    for event in extra[:3]:
        size = f"a ratio of {_number(event.ratio)}" if event.ratio else event.cause or "one of unknown size"
        found.append(Finding(field="events", on=str(event.date), expected="none", got=size, ok=False))
    count = Finding(field="events", expected=str(len(history.events)), got=str(len(events)), ok=True)
    count.ok = len(events) == len(history.events) or all(one.ok for one in found)
    return Findings([count, *found], shape_only=False)


def _from(first: date, history: KnownHistory, rows: int) -> KnownHistory:
    days = tuple(one for one in history.days if one.day >= first)
    events = history.events and tuple(one for one in history.events if one.day > first)
    return history._replace(start=first, rows=rows, days=days, events=events)


def _day_findings(
    known: KnownDay, bar: Bar | None, price: str, always: list[str], slack: float
) -> Iterator[Finding]:
    yield _near(price, known.day, known.close, bar and bar.close, known.close * _CLOSE_SLACK, "no row")
    for field in ("volume", "amount") if bar else ():
        expected, got = getattr(known, field), getattr(bar, field)
        if expected and (got is not None or field in always):
            yield _near(field, known.day, expected, got, expected * slack)


def _unit_findings(bars: list[Bar], kept: Series) -> Iterator[Finding]:
    """Find the sizes that the engine would leave blank on most days, since their quotient is no price."""
    blank = {bar.date for bar in kept.bars if bar.volume is None}
    wrong = [bar for bar in bars if bar.volume and bar.amount and bar.date in blank]
    if 2 * len(wrong) > len(bars):
        bar = wrong[0]
        quotient = (bar.amount or 0) / (bar.volume or 1)
        yield _near("amount / volume", bar.date, bar.close, quotient, 0)


def _size_findings(
    known: KnownEvent, event: Event, factors: Factors, *, is_nav: bool, gives_cash: bool
) -> Iterator[Finding]:
    day, ratio = known.day, event.ratio
    slack = (
        min((known.ratio - 1) * _EFFECT_SLACK, known.ratio * _RATIO_SLACK) + known.ratio * factors.rounding
    )
    if known.cash and (gives_cash or event.cash):
        yield _near("cash", day, known.cash, event.cash, known.cash * known.slack)
    elif known.split and event.cash:
        yield Finding(field="cash", on=str(day), expected="none", got=_number(event.cash), ok=False)
    if event.split is not None:
        yield _near("split", day, known.split or 1, event.split, slack)
    # A sound source may see a distribution in kind, or a fund's split, and have no figure for it.
    if ratio is None and (known.close_before or (known.split and is_nav and not factors.by_fund)):
        yield Finding(field="ratio", on=str(day), expected=_number(known.ratio), got="not sized", ok=True)
    elif ratio and known.close_before and factors.in_cash:
        # Vendors value shares that are handed out on different days.
        worth = ratio / (1 - min((event.cash or 0) / known.close_before, 0.99))
        yield _near("ratio", day, known.ratio, worth, (known.ratio - 1) * _EFFECT_SLACK)
    elif factors.in_cash:
        yield _near("ratio", day, known.split or 1, ratio, slack, event.cause or "none")
    else:
        yield _near("ratio", day, known.ratio, ratio, slack, event.cause or "none")


def _near(
    field: str, day: date, expected: float, got: float | None, slack: float, missing: str = "none"
) -> Finding:
    ok = got is not None and isclose(got, expected, abs_tol=slack)
    shown = missing if got is None else _number(got)
    return Finding(field=field, on=str(day), expected=_number(expected), got=shown, ok=ok)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e20 else f"{value:.7g}"
