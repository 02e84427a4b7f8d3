"""Putting the answer together. The same reading gives the same answer, fresh or from the cache."""

from collections.abc import Sequence
from datetime import timedelta

from ..contracts.answer import (
    Adjustment,
    Answer,
    CacheInfo,
    Cell,
    Coverage,
    ListedEvent,
    Metric,
    Origin,
    Rows,
    Status,
)
from ..contracts.instrument import Basis, Instrument
from ..contracts.outcomes import Outcome
from ..contracts.series import Bar
from . import metrics, other_columns, wording
from .adjustment import adjusted
from .assessment import Assessment
from .calendar import DAY
from .coverage import Covered
from .planning import Plan
from .ranking import Choice
from .resampling import resampled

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
        warnings=_standing_warnings(plan, origin),
        rows=Rows(columns=_COLUMNS[plan.basis]),
    )


def compose(assessment: Assessment, origin: Origin) -> Answer:
    choice, reading = assessment.choice, assessment.reading
    if choice and choice.primary.bars:
        answer = _with_rows(assessment, choice, origin)
    elif choice and choice.primary.complete:
        reason = wording.no_values(choice, assessment.plan)
        answer = without_rows(assessment.plan, origin, "no_data", reason, "Ask for other dates.")
        evidence = {"instrument": _instrument(assessment.plan, choice), "source": choice.primary.name}
        answer = answer.model_copy(update=evidence | {"coverage": _coverage(choice, choice.primary.covered)})
    else:
        answer = _unread(assessment, origin)
    return answer.model_copy(
        update={"attempts": list(reading.attempts), "supporting_attempts": list(reading.supporting_attempts)}
    )


def as_hit(answer: Answer, age: timedelta) -> Answer:
    """No attempt was made for this request. Those of the first remain where they explain a shortfall."""
    cache = CacheInfo(state="hit", age_seconds=int(age.total_seconds()))
    no_attempts: dict[str, object] = {"attempts": [], "supporting_attempts": []}
    return answer.model_copy(
        update={"cache": cache} | ({} if answer.status == "unavailable" else no_attempts)
    )


def as_stale(old: Answer, failed: Answer, age: timedelta) -> Answer:
    cause = wording.causes([*failed.attempts, *failed.supporting_attempts])
    reason = f"These rows were read {wording.age(age)} ago and could not be refreshed. "
    reason += f"{cause}." if cause else failed.reason or ""
    return old.model_copy(
        update={
            "status": "partial",
            "reason": reason,
            "next_step": failed.next_step,
            "cache": CacheInfo(state="stale", age_seconds=int(age.total_seconds())),
            "attempts": failed.attempts,
            "supporting_attempts": failed.supporting_attempts,
            "warnings": [reason, *old.warnings],
        }
    )


def _standing_warnings(plan: Plan, origin: Origin) -> list[str]:
    applies = {
        wording.SANDBOX: origin == "sandbox",
        wording.NAV_LAG: plan.basis == "unit_nav" and plan.request.as_of is not None,
    }
    return [warning for warning, holds in applies.items() if holds]


def _unread(assessment: Assessment, origin: Origin) -> Answer:
    plan, attempts = assessment.plan, assessment.reading.attempts
    if {attempt.outcome for attempt in attempts} == {Outcome.UNSUPPORTED}:
        reason = f"No provider serves this. {wording.causes(attempts)}."
        # Only what an account may not read is put on hold.
        step = (
            "Get the permission from the vendor, or enable another provider."
            if any(attempt.retry_at for attempt in attempts)
            else "Check that this is the code you mean."
        )
        return without_rows(plan, origin, "unsupported", reason, step)
    reason = f"Could not read {plan.instrument.symbol}, which proves nothing about the data. "
    reason += f"{wording.causes(attempts) or 'No source has rows for this range'}."
    step, choice = wording.next_step(attempts), assessment.choice
    if choice and (first := wording.unproven_start(choice, choice.primary.covered)):
        reason, step = f"{reason} {wording.nothing_before(first)}", wording.step_before(first, attempts)
    return without_rows(plan, origin, "unavailable", reason, step)


def _with_rows(assessment: Assessment, choice: Choice, origin: Origin) -> Answer:
    plan, factors, primary = assessment.plan, assessment.factors, choice.primary
    traded, covered = primary.bars, primary.covered
    shown, adjustment = traded, Adjustment()
    if factors and plan.has_events:
        adjustment = Adjustment(
            factor_source=factors.source, factor_start=factors.start, factor_end=factors.end
        )
    if plan.request.adjust != "none" and plan.has_events:
        shown = [bar for bar in traded if factors and factors.covers(bar.date)]
        if factors is None or not shown:
            reason = f"The rows cannot be adjusted. {wording.no_factors(assessment)}"
            step = "Ask for rows as traded (adjust none), or try again later."
            return without_rows(plan, origin, "unavailable", reason, step)
        anchor = shown[-1 if plan.request.adjust == "forward" else 0].date
        shown = adjusted(shown, factors, anchor)
        covered = choice.evidence.cover(bar.date for bar in shown)
        adjustment = adjustment.model_copy(update={"method": plan.request.adjust, "anchor": anchor})

    dissents = other_columns.dissents(choice)
    since = primary.base.date if primary.base else plan.start
    inputs = metrics.Inputs(
        basis=plan.basis,
        traded=traded,
        shown=shown,
        base=primary.base,
        why_no_base=wording.no_base(choice, plan),
        factors=factors,
        why_no_factors=wording.no_factors(assessment),
        kind="total"
        if plan.has_events or any(r.candidate.series.reinvests for r in choice.ranked)
        else "price",
        sessions=[*assessment.calendar.possible_sessions(since, plan.start - DAY), *covered.expected],
        unexplained=primary.covered.unexplained,
        disputed=choice.finding.unsettled,
        dissents=dissents,
    )
    events = [e for e in factors.events if plan.start <= e.date <= plan.last_day] if factors else []
    sound = choice.settled and not covered.unexplained
    doubts = [*wording.doubts(assessment, choice, covered), *other_columns.warnings(dissents, primary.name)]
    why, next_step = (None, None) if sound else _shortfall(assessment, choice, covered)
    return Answer(
        status="available" if sound else "partial",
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
        actual_start=shown[0].date,
        actual_end=shown[-1].date,
        coverage=_coverage(choice, covered),
        metrics=metrics.compute(plan.request.metrics, inputs),
        events=[
            ListedEvent(date=e.date, ratio=e.ratio and round(e.ratio, 8), cash=e.cash, split=e.split)
            for e in events[-MAX_LISTED:]
        ],
        event_count=len(events),
        corroboration=choice.finding.report,
        provenance=primary.candidate.series.provenance,
        warnings=[*_standing_warnings(plan, origin), *doubts],
        rows=_rows(resampled(shown, plan.request.frequency), plan.basis),
    )


def _shortfall(assessment: Assessment, choice: Choice, covered: Covered) -> tuple[str, str]:
    """Why the answer is partial, and the next step."""
    in_conflict = choice.finding.report.verdict == "conflict"
    flaws = {"Vendors disagree.": in_conflict, "Trading days are missing.": bool(covered.unexplained)}
    reason = " ".join(flaw for flaw, applies in flaws.items() if applies)
    if not in_conflict and (first := wording.unproven_start(choice, covered)):
        step = wording.step_before(first, assessment.reading.attempts)
        return f"{reason} {wording.nothing_before(first)}", step
    return reason, "Check the days named before relying on them, or try again in five minutes."


def _instrument(plan: Plan, choice: Choice) -> Instrument:
    series = [one.candidate.series for one in (choice.primary, *choice.ranked)]
    known = plan.instrument
    # Mainland code ranges give the type. Elsewhere only a vendor can tell a stock from an ETF.
    types = [one.type for one in series if one.type and known.market != "CN"]
    return known.model_copy(
        update={
            "name": next((one.name for one in series if one.name), None),
            "currency": next((one.currency for one in series if one.currency), known.currency),
            "type": "etf" if "etf" in types else next(iter(types), known.type),
        }
    )


def _coverage(choice: Choice, covered: Covered) -> Coverage:
    gaps = covered.gaps()
    gravest = sorted(gaps, key=lambda gap: (gap.reason != "unexplained", gap.start - gap.end))[:MAX_LISTED]
    return Coverage(
        expected=len(covered.expected),
        present=covered.present,
        gaps=sorted(gravest, key=lambda gap: gap.start),
        gap_count=len(gaps),
        calendar_known=not choice.evidence.unknown_days,
    )


def _rows(bars: Sequence[Bar], basis: Basis) -> Rows:
    data: list[list[Cell]]
    if basis == "unit_nav":
        data = [
            [b.date.isoformat(), b.close, b.cumulative_nav, b.announced.isoformat() if b.announced else None]
            for b in bars
        ]
    else:
        data = [[b.date.isoformat(), b.open, b.high, b.low, b.close, b.volume, b.amount] for b in bars]
    return Rows.whole(_COLUMNS[basis], data)
