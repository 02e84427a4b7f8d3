"""Takes a fund's returns, and those of its index, from a comparison of the two."""

from datetime import date

from ..contracts.answer import Answer, Metric
from ..contracts.comparison import Compared, Comparison
from ..contracts.fund_answer import Performance, PeriodReturn
from .total_return_indices import total_return_index


def last_sound_nav(navs: Answer) -> tuple[date, float] | None:
    """Return the last NAV that is not in doubt. Returns are measured up to it."""
    days, values = navs.rows.days(), navs.rows.numbers("nav")
    latest_first = ((date.fromordinal(days[at]), float(values[at])) for at in reversed(range(len(days))))
    return next((one for one in latest_first if one[0] not in navs.doubtful_days), None)


def performance_of(comparison: Comparison, navs: Answer, *, same_currency: bool) -> Performance:
    """Return the fund's part of the answer.

    Without `same_currency`, a difference would include exchange rates, so none is given.
    """
    fund, index = comparison.instruments[0], comparison.benchmark
    periods = {
        name: _period(name, fund, index, same_currency)
        for name, own in fund.periods.items()
        if fund.source and not (name.isdecimal() and own.undefined and _is_before(int(name), navs))
    }
    if own := fund.metrics.get("interval_return"):  # a comparison has it only if the NAVs begin in its range
        periods["since_launch"] = PeriodReturn(
            fund=own.value, start=own.start, end=own.end, reason=own.reason
        )
    figures = (*index.metrics.values(), *index.periods.values()) if index else ()
    kind = next((one.kind for one in figures if one.kind), None)
    day, nav = last_sound_nav(navs) or (None, None)
    of_rates = (one.text for one in comparison.notices if one.code in ("incomplete", "stale"))
    flaw = (
        _flaw_of_navs(navs, day, is_measured=bool(fund.source)) or _flaw(fund, index) or next(of_rates, None)
    )
    return Performance(
        status="partial" if flaw else "available",
        reason=flaw,
        source=fund.source or navs.source,
        verdict=fund.verdict or (navs.corroboration.verdict if navs.corroboration else None),
        nav=nav,
        nav_date=day,
        currency=fund.currency,
        index=index.symbol if index else None,
        index_kind=kind,
        index_source=index.source if index else None,
        index_verdict=index.verdict if index else None,
        total_return_index=total_return_index(str(index.symbol)) if index and kind == "price" else None,
        periods=periods,
        tracking_error=fund.metrics.get("tracking_error") if same_currency else None,
        max_drawdown=fund.metrics.get("max_drawdown"),
        volatility=fund.metrics.get("volatility"),
    )


def _is_before(year: int, navs: Answer) -> bool:
    return navs.actual_start is not None and year < navs.actual_start.year


def _period(name: str, fund: Compared, index: Compared | None, same_currency: bool) -> PeriodReturn:
    own, absent = fund.periods[name], Metric(value=None)
    theirs = index.periods.get(name, absent) if index else absent
    excess = fund.period_excess.get(name, absent) if same_currency and index and index.periods else absent
    return PeriodReturn(
        fund=own.value,
        index=theirs.value,
        excess=excess.value,
        start=own.start,
        end=own.end,
        index_start=None if theirs.start == own.start else theirs.start,
        index_end=None if theirs.end == own.end else theirs.end,
        reason=own.reason or (theirs.reason and f"The index: {theirs.reason}") or excess.reason,
        note=own.note,
    )


def _flaw_of_navs(navs: Answer, last_sound: date | None, *, is_measured: bool) -> str | None:
    if navs.cache.state == "stale":
        return navs.reason
    if last_sound != navs.actual_end:
        return f"The NAV of {navs.actual_end} is in doubt, so the returns end on {last_sound}."
    lacking = (gap for gap in navs.coverage.gaps if gap.reason == "unexplained")
    if last_sound and (gap := next((one for one in lacking if one.start > last_sound), None)):
        return f"The NAVs from {gap.start} on are missing, so the returns end on {last_sound}."
    return None if is_measured else navs.metrics["period_return"].reason


def _flaw(fund: Compared, index: Compared | None) -> str | None:
    """Return the first reason why a figure that exists is missing or unsure."""
    for one in filter(None, (fund, index)):
        subject = "" if one is fund else "The index: "
        if one.status != "available":
            return f"{subject}{one.reason}"
        shown = (one.metrics.get(name) for name in ("max_drawdown", "volatility") if one is fund)
        if lack := _withheld(*shown, *one.periods.values()):
            return f"{subject}{lack}"
    return _withheld(fund.metrics.get("tracking_error"), *fund.period_excess.values())


def _withheld(*figures: Metric | None) -> str | None:
    return next((one.reason for one in figures if one and one.value is None and not one.undefined), None)
