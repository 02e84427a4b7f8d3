"""Puts the answer together. The same reading gives the same answer, fresh or from the cache."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile

from ..contracts.answer import (
    Adjustment,
    Answer,
    BaseValue,
    CacheInfo,
    Coverage,
    Gap,
    ListedEvent,
    Metric,
    Origin,
    Rows,
    Status,
)
from ..contracts.arrays import days_of, np
from ..contracts.day_table import DayTable
from ..contracts.instrument import Basis, Instrument
from ..contracts.notices import Notice, coded
from ..contracts.outcomes import Outcome
from ..contracts.series import Bars
from . import messages, metrics
from .adjustment import ValidFactors, adjusted, anchor_position
from .assessment import Assessment
from .checked_days import checked_days
from .column_votes import dissent_warnings
from .coverage import Covered
from .planning import Plan
from .ranking import Choice
from .resampling import resampled
from .total_return_indices import index_currency

MAX_LISTED = 50  # gaps and events; the true count stands beside each list

_COLUMNS: dict[Basis, list[str]] = {
    "market_price": ["date", "open", "high", "low", "close", "volume", "amount"],
    "unit_nav": ["date", "nav", "cumulative_nav", "announced"],
}


def without_rows(plan: Plan, origin: Origin, status: Status, reason: str, next_step: str) -> Answer:
    return Answer(
        status=status,
        reason=reason,
        next_step=next_step,
        instrument=plan.instrument,
        basis=plan.basis,
        frequency=plan.request.frequency,
        origin=origin,
        as_of=plan.request.as_of,
        requested_start=plan.start,
        requested_end=plan.end,
        metrics={name: Metric(value=None, reason="There are no rows.") for name in plan.request.metrics},
        notices=_standing_notices(plan, origin),
        rows=Rows(columns=_COLUMNS[plan.basis]),
    )


def compose(assessment: Assessment, origin: Origin) -> Answer:
    choice, reading = assessment.choice, assessment.reading
    if choice and choice.primary.bars:
        answer = _with_rows(assessment, choice, origin)
    elif choice and choice.primary.complete:
        reason = messages.no_values(choice, assessment.plan)
        answer = without_rows(
            assessment.plan, origin, "no_data", reason, messages.when_to_ask(assessment, choice)
        )
        evidence = {"instrument": _instrument(assessment.plan, choice), "source": choice.primary.name}
        answer = answer.model_copy(update=evidence | {"coverage": _coverage(choice, choice.primary.covered)})
    else:
        answer = _unread(assessment, origin)
    plan = assessment.plan
    return answer.model_copy(
        update={
            "attempts": list(reading.attempts),
            "supporting_attempts": list(reading.supporting_attempts),
            "evidence": (plan, reading, assessment.calendar) if plan.request.keeps_evidence else None,
        }
    )


def as_hit(answer: Answer, age: timedelta) -> Answer:
    """Return a copy for a request that made no attempt. The first's remain where they explain a shortfall."""
    cache = CacheInfo(state="hit", age_seconds=int(age.total_seconds()))
    if answer.status == "unavailable":
        return answer.detached(cache=cache)
    return answer.detached(cache=cache, attempts=[], supporting_attempts=[])


def as_stale(old: Answer, failed: Answer, age: timedelta) -> Answer:
    cause = messages.causes([*failed.attempts, *failed.supporting_attempts])
    reason = f"These rows were read {messages.age(age)} ago and could not be refreshed. "
    reason += f"{cause}." if cause else failed.reason or ""
    return old.with_notices(before=[Notice("stale", reason)]).model_copy(
        update={
            "status": "partial",
            "reason": reason,
            "next_step": failed.next_step,
            "cache": CacheInfo(state="stale", age_seconds=int(age.total_seconds())),
            "attempts": failed.attempts,
            "supporting_attempts": failed.supporting_attempts,
        }
    )


def _standing_notices(plan: Plan, origin: Origin) -> list[Notice]:
    applies = {
        Notice("made_up", messages.SANDBOX): origin == "sandbox",
        Notice("nav_lag", messages.NAV_LAG): plan.basis == "unit_nav" and plan.request.as_of is not None,
    }
    return [notice for notice, holds in applies.items() if holds]


def _unread(assessment: Assessment, origin: Origin) -> Answer:
    plan, attempts = assessment.plan, assessment.reading.attempts
    # One vendor knows why there is no such series, and none that ranks above it has failed to answer.
    heard = takewhile(lambda attempt: attempt.outcome.answered, attempts)
    explained = [one for one in heard if one.outcome is Outcome.UNSUPPORTED and not one.retry_at]
    outcomes = {attempt.outcome for attempt in attempts}
    is_explained = plan.basis == "unit_nav" and explained and not assessment.reading.candidates
    if outcomes == {Outcome.UNSUPPORTED} or is_explained:
        attempts = tuple(explained) if is_explained else attempts
        reason = f"No provider serves this. {messages.causes(attempts)}."
        # Only what an account may not read is put on hold.
        step = (
            "Get the permission from the vendor, or enable another provider."
            if any(attempt.retry_at for attempt in attempts)
            else "Check that this is the code you mean."
        )
        return without_rows(plan, origin, "unsupported", reason, step)
    reason = f"Could not read {plan.instrument.symbol}, which proves nothing about the data. "
    reason += f"{messages.causes(attempts) or 'No source has rows for this range'}."
    step, choice = messages.next_step(attempts), assessment.choice
    if choice and (first := messages.unproven_start(choice, choice.primary.covered)):
        reason, step = f"{reason} {messages.nothing_before(first)}", messages.step_before(first, attempts)
    return without_rows(plan, origin, "unavailable", reason, step)


def _with_rows(assessment: Assessment, choice: Choice, origin: Origin) -> Answer:
    plan, factors, primary = assessment.plan, assessment.factors, choice.primary
    shown, covered, adjustment = primary.bars, primary.covered, Adjustment()
    if factors and plan.has_events:
        adjustment = Adjustment(
            factor_source=factors.source,
            factor_start=factors.start,
            factor_end=factors.end,
            verdict=factors.check.verdict,
            witnesses=list(factors.check.witnesses),
        )
    if plan.request.adjust != "none" and plan.has_events:
        if factors is None or not (adjustable := factors.covered(shown.days)).any():
            reason = f"The rows cannot be adjusted. {messages.why_not_adjusted(assessment, choice)}"
            return without_rows(plan, origin, "unavailable", reason, messages.AS_TRADED)
        if not adjustable.all():
            shown = shown.where(adjustable)
            covered = choice.evidence.cover(shown.days)
        shown = adjusted(shown, factors, plan.request.adjust)
        anchor = shown.day(anchor_position(plan.request.adjust))
        adjustment = adjustment.model_copy(update={"method": plan.request.adjust, "anchor": anchor})

    dissents, first, last = choice.dissents(), shown.day(0), shown.day(-1)
    inputs = metrics.Inputs(assessment, choice, shown, dissents)
    events = _listed_events(factors, plan) if factors else []
    # A close that is not yet due may wait for its factor, but not be dropped for a doubt in silence.
    doubted = factors and factors.doubt_between(last, inputs.last_day)
    cut_short = doubted or covered.unexplained != primary.covered.unexplained
    unadjusted = len(primary.bars) - len(shown) if cut_short else 0
    why, next_step = messages.shortfall(assessment, choice, unadjusted)
    doubts = messages.doubts(assessment, choice)
    doubts += coded("witnesses", dissent_warnings(dissents, primary.name))
    return Answer(
        status="partial" if why else "available",
        reason=why,
        next_step=next_step,
        instrument=_instrument(plan, choice),
        basis=plan.basis,
        frequency=plan.request.frequency,
        adjustment=adjustment,
        source=primary.name,
        origin=origin,
        as_of=plan.request.as_of,
        requested_start=plan.start,
        requested_end=plan.end,
        actual_start=first,
        actual_end=last,
        coverage=_coverage(choice, covered),
        metrics=metrics.compute(plan.request.metrics, inputs),
        events=events[-MAX_LISTED:],
        event_count=len(events),
        corroboration=choice.finding.report,
        provenance=primary.candidate.series.provenance,
        notices=[*_standing_notices(plan, origin), *doubts],
        rows=_rows(resampled(shown, plan.request.frequency), plan.basis),
        base=_adjusted_base(inputs),
        has_earlier_values=not inputs.starts_in_range,
        doubtful_days=tuple(sorted(inputs.doubtful)),
        checked_days=checked_days(assessment, choice, dissents) if plan.request.indicators else None,
    )


def _listed_events(factors: ValidFactors, plan: Plan) -> list[ListedEvent]:
    return [
        ListedEvent(
            date=event.date,
            ratio=event.ratio and round(event.ratio, 8),
            cash=event.cash,
            split=event.split,
            sources=list(factors.sources.get(event.date, [factors.source])),
        )
        for event in factors.events
        if plan.start <= event.date <= plan.last_day
    ]


def _adjusted_base(inputs: metrics.Inputs) -> BaseValue | None:
    """Return the value that `period_return` starts from, on the scale of the rows."""
    factors, first = inputs.factors, inputs.traded[0]
    base = inputs.base or inputs.resumed_from
    if not (base and factors and first.date == inputs.shown.day(0)) or base.date in inputs.doubtful:
        return None
    if inputs.base and not factors.covers(base.date):
        return None
    days = days_of([base.date if inputs.base else first.date, first.date])
    before, after = factors.multipliers(days).tolist()
    return BaseValue(
        date=base.date, value=base.close * before / after * inputs.shown.close.item(0) / first.close
    )


def _instrument(plan: Plan, choice: Choice) -> Instrument:
    series = [one.candidate.series for one in (choice.primary, *choice.ranked)]
    known = plan.instrument
    # Mainland code ranges give the type. Elsewhere only a vendor can tell a stock from an ETF.
    types = [one.type for one in series if one.type and known.market != "CN"]
    return known.model_copy(
        update={
            "name": next((one.name for one in series if one.name), None),
            "currency": index_currency(known.symbol)
            or next((one.currency for one in series if one.currency), known.currency),
            "type": "etf" if "etf" in types else next(iter(types), known.type),
        }
    )


def listed_gaps(gaps: Sequence[Gap]) -> list[Gap]:
    """Return the gravest gaps, in order of date."""
    gravest = sorted(gaps, key=lambda gap: (gap.reason != "unexplained", gap.start - gap.end))[:MAX_LISTED]
    return sorted(gravest, key=lambda gap: gap.start)


def _coverage(choice: Choice, covered: Covered) -> Coverage:
    gaps = covered.gaps()
    return Coverage(
        expected=len(covered.expected),
        present=covered.present,
        gaps=listed_gaps(gaps),
        gap_count=len(gaps),
        calendar_known=not choice.evidence.unknown_days,
        calendar_provisional=choice.evidence.provisional,
    )


def _rows(bars: Bars, basis: Basis) -> Rows:
    names = _COLUMNS[basis][1:]
    values = np.array([bars.column("close" if name == "nav" else name) for name in names])
    return Rows.of_table(DayTable(bars.days, names, values))
