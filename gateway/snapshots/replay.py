"""Answers from a snapshot alone. Neither the clock nor the network has a part in them."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any

from ...contracts.answer import Answer
from ...contracts.arrays import dates_of
from ...contracts.errors import RequestError
from ...contracts.instrument import Basis
from ...contracts.notices import coded
from ...contracts.reading import Reading
from ...contracts.request import HistoryRequest
from ...contracts.series import Event
from ...policies import answering, messages
from ...policies.adjustment import ValidFactors
from ...policies.as_of import end_of
from ...policies.assessment import Assessment, assess, factors_for
from ...policies.calendar import DAY
from ...policies.identity import resolve
from ...policies.outliers import LONGEST_SPIKE
from ...policies.planning import Plan, make_plan
from ...policies.ranking import Choice, Ranked, corroborated
from ..storage.store import codec
from .database import text_in_sql
from .snapshot import Snapshot
from .symbol_rows import request_for

_SYMBOLS_LISTED = 50


def replayed(snapshot: Snapshot, basis: Basis, request: HistoryRequest) -> Answer:
    """Return the snapshot's answer, or raise `RequestError` for what it lacks."""
    plan, assessment = judged(snapshot, basis, request)
    if assessment:
        answer = answering.compose(assessment, "snapshot")
    else:
        reason = messages.nothing_to_read(plan)
        answer = answering.without_rows(plan, "snapshot", "no_data", reason, "Ask for other dates.")
    answer, sources = _with_borrowed(snapshot, answer)
    if request.provider and sources - {request.provider}:
        raise RequestError(
            f"The snapshot holds {plan.instrument.symbol} from {' and '.join(sorted(sources))} alone. "
            "Leave out `provider`."
        )
    changes: dict[str, object] = {"snapshot_id": snapshot.id, "attempts": [], "supporting_attempts": []}
    if answer.status in ("partial", "unavailable"):
        changes["next_step"] = "A snapshot never changes: check what is named, or create another."
    return answer.model_copy(update=changes).with_notices(before=coded("made_up", _warnings(snapshot)))


def judged(snapshot: Snapshot, basis: Basis, request: HistoryRequest) -> tuple[Plan, Assessment | None]:
    """Return the request's plan, and the assessment that answers it unless none of its days can trade."""
    instrument = resolve(request.code, basis, request.market, request.type)
    request = within(snapshot, request)
    if not (
        snapshot.holds(symbol := instrument.symbol, request.as_of) and (reading := snapshot.reading(symbol))
    ):
        raise RequestError(snapshot.why_absent(symbol, request.as_of))
    calendar = snapshot.calendar(instrument.market)
    plan = make_plan(request, instrument, basis, calendar, end_of(snapshot.end, instrument.market))
    if not plan.may_have_values(calendar):
        return plan, None
    return plan, pinned(snapshot, assess(plan, reading, calendar, reading.read_at))


def _with_borrowed(snapshot: Snapshot, answer: Answer) -> tuple[Answer, set[str]]:
    """Name the days shown that an update took from a fallback. Also return all sources of the rows."""
    sources, first, last = set(filter(None, [answer.source])), answer.actual_start, answer.actual_end
    spans = snapshot.manifest.borrowed.get(answer.instrument.symbol, [])
    if not (first and last and (shown := [one for one in spans if one.start <= last and first <= one.end])):
        return answer, sources
    source = shown[0].source if shown[0].start <= first else answer.source
    said = [str(one.model_copy(update={"end": min(one.end, last)})) for one in shown]
    answer = answer.model_copy(update={"source": source}).with_notices(before=coded("fallback", said))
    return answer, {str(source), *(one.source for one in shown)}


def snapshot_overview(snapshot: Snapshot, as_of: date | None) -> dict[str, Any]:
    symbols = snapshot.symbols_on(as_of)
    return {
        "origin": "snapshot",
        "warnings": _warnings(snapshot),
        "providers": [],
        "snapshot": {
            "id": snapshot.id,
            "name": snapshot.name,
            "start": str(snapshot.start),
            "end": str(min(snapshot.end, as_of or date.max)),
            "symbols": symbols[:_SYMBOLS_LISTED],
            "symbol_count": len(symbols),
        },
    }


def inferred_suspensions(snapshot: Snapshot, as_of: date) -> Iterator[str]:
    """Yield the symbols in a suspension that no source declared. Only later trading proves it."""
    for market, calendar in snapshot.manifest.calendars.items():
        last = calendar.session_before(as_of + DAY)
        found = snapshot.select(
            f"SELECT symbol, start, reading FROM {snapshot.table('gaps')} g "
            f"JOIN {snapshot.table('instruments')} USING (symbol) "
            f"JOIN {snapshot.table('readings')} USING (symbol) "
            f"WHERE market = {text_in_sql(market)} AND g.reason = 'suspended' "
            f"""AND DATE '{last}' BETWEEN start AND "end" """
        )
        for symbol, start, text in found:
            candidates = codec(Reading).validate_json(text).candidates
            declared = {day for one in candidates for day in one.series.suspended}
            if not declared.issuperset(calendar.possible_sessions(start, last)):
                yield symbol


def _warnings(snapshot: Snapshot) -> list[str]:
    return [messages.MADE_UP_SNAPSHOT] if snapshot.made_up else []


def within(snapshot: Snapshot, request: HistoryRequest) -> HistoryRequest:
    """Return the request with both of its ends, which default to the snapshot's."""
    as_of = request.as_of or date.max
    start = request.start or snapshot.start
    end = request.end or max(min(snapshot.end, as_of), start)
    if not (snapshot.start <= min(start, end, as_of) and min(end, as_of) <= snapshot.end):
        last = min(snapshot.end, as_of) if snapshot.start <= as_of else snapshot.end
        raise RequestError(
            f"The snapshot holds only the days from {snapshot.start} to {last}. "
            "Keep start and end within them and as_of not before them, or create a snapshot with more."
        )
    return request.model_copy(update={"start": start, "end": end})


def pinned(snapshot: Snapshot, assessment: Assessment) -> Assessment:
    """Keep to the values that the id stands for. On a part of the range, another source could win."""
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
    symbol, days = plan.instrument.symbol, primary.used.dates
    start, end = snapshot.factor_span(symbol)
    rows = snapshot.rows("events", symbol, "date", "ratio", "cash", "split")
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
    frozen_days = primary.used.days[frozen.covered(primary.used.days)]
    reaches = found and found.undated.keys() >= set(dates_of(frozen_days[~found.covered(frozen_days)]))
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
