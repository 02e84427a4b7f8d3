"""Answers from a snapshot alone. Neither the clock nor the network has a part in them."""

from datetime import date
from typing import Any

from ...contracts.answer import Answer
from ...contracts.errors import RequestError
from ...contracts.instrument import Basis
from ...contracts.notices import coded
from ...contracts.request import HistoryRequest
from ...policies import answering, messages
from ...policies.as_of import end_of
from ...policies.assessment import assess
from ...policies.identity import resolve
from ...policies.planning import make_plan
from .frozen_source import pinned
from .snapshot import Snapshot

_SYMBOLS_LISTED = 50


def replayed(snapshot: Snapshot, basis: Basis, request: HistoryRequest) -> Answer:
    """Return the snapshot's answer, or raise `RequestError` for what it lacks."""
    instrument = resolve(request.code, basis, request.market, request.type)
    request = _within(snapshot, request)
    if (reading := snapshot.reading(instrument.symbol)) is None:
        raise RequestError(
            f"The snapshot does not hold {instrument.symbol}. Create one that does, or read without it."
        )
    calendar = snapshot.calendar(instrument.market)
    plan = make_plan(request, instrument, basis, calendar, end_of(snapshot.end, instrument.market))
    if plan.may_have_values(calendar):
        assessment = pinned(snapshot, assess(plan, reading, calendar, reading.read_at))
        answer = answering.compose(assessment, "snapshot")
    else:
        reason = messages.nothing_to_read(plan)
        answer = answering.without_rows(plan, "snapshot", "no_data", reason, "Ask for other dates.")
    answer, sources = _with_borrowed(snapshot, answer)
    if request.provider and sources - {request.provider}:
        raise RequestError(
            f"The snapshot holds {instrument.symbol} from {' and '.join(sorted(sources))} alone. "
            "Leave out `provider`."
        )
    changes: dict[str, object] = {"snapshot_id": snapshot.id, "attempts": [], "supporting_attempts": []}
    if answer.status in ("partial", "unavailable"):
        changes["next_step"] = "A snapshot never changes: check what is named, or create another."
    return answer.model_copy(update=changes).with_notices(before=coded("made_up", _warnings(snapshot)))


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
    symbols = sorted(set(snapshot.symbols) - (snapshot.listed_after(as_of) if as_of else set()))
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


def _warnings(snapshot: Snapshot) -> list[str]:
    return [messages.MADE_UP_SNAPSHOT] if snapshot.made_up else []


def _within(snapshot: Snapshot, request: HistoryRequest) -> HistoryRequest:
    """Return the request with both of its ends, which default to the snapshot's."""
    as_of = request.as_of or date.max
    start = request.start or snapshot.start
    end = request.end or max(min(snapshot.end, as_of), start)
    if not (snapshot.start <= min(start, end, as_of) and min(end, as_of) <= snapshot.end):
        raise RequestError(
            f"The snapshot holds only the days from {snapshot.start} to {snapshot.end}. "
            "Keep start and end within them and as_of not before them, or create a snapshot with more."
        )
    return request.model_copy(update={"start": start, "end": end})
