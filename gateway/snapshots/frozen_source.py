"""Holds a replay to the values that the id stands for. On a sub-range, another source could win."""

from bisect import bisect_left
from dataclasses import replace
from datetime import date

from ...contracts.series import Event
from ...policies.adjustment import ValidFactors
from ...policies.as_of import end_of
from ...policies.assessment import Assessment, assess, factors_for
from ...policies.outliers import LONGEST_SPIKE
from ...policies.planning import Plan, make_plan
from ...policies.ranking import Choice, Ranked, corroborated
from .snapshot import Snapshot
from .symbol_rows import request_for


def pinned(snapshot: Snapshot, assessment: Assessment) -> Assessment:
    if assessment.choice is None:
        return assessment
    plan, reading = assessment.plan, assessment.reading
    [(source,)] = snapshot.rows("readings", plan.instrument.symbol, "source")
    choice, factors = _led_by(source, assessment.choice), assessment.factors
    if choice and choice.primary.bars and plan.has_events:
        if choice is not assessment.choice:
            factors = factors_for(choice, reading.factors, reading.candidates)
        factors = _frozen_factors(snapshot, plan, choice.primary, factors)
    return replace(assessment, choice=choice, factors=factors)


def _led_by(source: str, choice: Choice) -> Choice | None:
    if choice.primary.name == source:
        return choice
    own = next((one for one in choice.ranked if one.name == source), None)
    if own is None:  # it had nothing by the `as_of` day
        return None if choice.primary.bars else choice
    ranked = [own, *(one for one in choice.ranked if one is not own)]
    finding = corroborated(ranked)
    if finding.primary != source:  # outvoted, which leaves its values in conflict
        finding = corroborated([one for one in ranked if one.name in (source, finding.primary)])
    return replace(choice, primary=own, ranked=ranked, finding=finding)


def _frozen_factors(
    snapshot: Snapshot, plan: Plan, primary: Ranked, found: ValidFactors | None
) -> ValidFactors | None:
    """Return `found` if it agrees with the snapshot's tables on these days, and else the tables' factors."""
    symbol, days = plan.instrument.symbol, [bar.date for bar in primary.used]
    [(start, end)] = snapshot.rows("factors", symbol, 'min(start), max("end")')
    rows = snapshot.rows("events", symbol, "date, ratio, cash, split")
    events = [Event(day, ratio=ratio, cash=cash, split=split) for day, ratio, cash, split in rows]
    frozen = ValidFactors(
        "", start or date.max, min(end or date.min, days[-1]), [e for e in events if e.date <= days[-1]]
    )
    # The tables step over a spike, but a range that ends on it cannot see its way back.
    spikes = [
        doubt
        for doubt in (found.doubts if found else ())
        if doubt.of_closes
        and doubt.date >= days[-LONGEST_SPIKE:][0]
        and not any(doubt.since < event.date <= doubt.date for event in events)
    ]
    if spikes:
        frozen = replace(frozen, end=min(frozen.end, spikes[0].since), doubts=spikes)
    # The table of factors ends at the first doubt. The events go on, and settle a range that lies past it.
    frozen_days = filter(frozen.covers, days)
    reaches = found and all(found.covers(day) or day in found.undated for day in frozen_days)
    if found and reaches and _events_of(found, days) == _events_of(frozen, days):
        return found
    if frozen.start > days[-1] or frozen.end < days[0]:
        return None
    return replace(frozen, source=_factor_source(snapshot, plan), undated=found.undated if found else {})


def _events_of(factors: ValidFactors, days: list[date]) -> list[tuple[int, float | None]]:
    """Return each event with the close that it precedes. Its date may be anywhere in a suspension."""
    events = (one for one in factors.events if days[0] < one.date <= days[-1])
    return [(bisect_left(days, one.date), one.ratio) for one in events]


def _factor_source(snapshot: Snapshot, plan: Plan) -> str:
    """Return the source of events that wins on the snapshot's whole range."""
    instrument, calendar = plan.instrument, snapshot.calendar(plan.instrument.market)
    request = request_for(instrument, snapshot.start, snapshot.end)
    whole = make_plan(request, instrument, plan.basis, calendar, end_of(snapshot.end, instrument.market))
    reading = snapshot.reading(instrument.symbol)
    factors = reading and assess(whole, reading, calendar, reading.read_at).factors
    return factors.source if factors else "snapshot"
