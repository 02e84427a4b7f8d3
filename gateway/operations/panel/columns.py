"""Reads one symbol of a panel as a history is read: from vendors, or by a snapshot's replay."""

from dataclasses import dataclass, field
from datetime import date
from math import nan

import anyio
import numpy as np

from ....contracts.answer import Answer
from ....contracts.arrays import Days, Floats, aligned, among, days_of, span, union
from ....contracts.errors import StrictError
from ....contracts.instrument import Instrument
from ....contracts.outcomes import Outcome
from ....contracts.request import Adjust, HistoryRequest
from ....policies import answering, messages
from ....policies.adjustment import scaled_prices, scales_of
from ....policies.assessment import Assessment
from ....policies.daily_facts import DAILY_FACTS, daily_facts
from ....policies.planning import make_plan
from ....policies.strictness import insist
from ...snapshots.replay import judged
from ..compare import HISTORIES
from ..freeze.reading import BulkReader
from ..operation import Context
from .fields import COLUMNS, OFFERED, as_factors
from .grid import Grid
from .request import PanelRequest

# These come from the evidence behind an answer, and not from its rows.
_JUDGED = ("factor", "suspended", "previous_close")


@dataclass
class Column:
    """One symbol's days with a bar, and each field's own days and values."""

    status: str
    problem: str | None = None
    days: Days = field(default_factory=lambda: days_of(()))
    values: dict[str, tuple[Days, Floats]] = field(default_factory=dict)
    scales: Floats | None = None  # what `adjust` multiplies the prices of `days` by

    def put(self, grid: Grid, symbol: str) -> None:
        """Replace what a scan has left in the grid, but for the facts that only a snapshot's tables hold."""
        place = grid.places[symbol]
        at = grid.days.searchsorted(self.days)
        grid.traded[place] = False
        grid.traded[place, at] = True
        for name, rows in grid.fields.items():
            if name in self.values:
                days, values = self.values[name]
                rows[place] = aligned(values, days, grid.days)
            elif name not in (*DAILY_FACTS, "member"):
                rows[place] = nan
        if (references := grid.fields.get("previous_close")) is not None:
            own = references[place, at]
            references[place] = nan
            references[place, at] = own if self.scales is None else scaled_prices(own, self.scales)


async def read_column(context: Context, instrument: Instrument, panel: PanelRequest) -> Column:
    fields = [name for name in panel.fields if name in OFFERED[instrument.basis]]
    request = panel.history(instrument.symbol, instrument.type == "index")
    assessment = None
    if context.snapshot and any(name in _JUDGED for name in fields):
        _, assessment = await anyio.to_thread.run_sync(judged, context.snapshot, instrument.basis, request)
    elif not context.snapshot and needs_fresh_read(fields):
        assessment = await _read_afresh(context, instrument, request)
    answer, refusal = await _answer(context, instrument, request, assessment)
    # A symbol that is known to have had no value on these days is no hole in the data.
    if (answer.status == "no_data" and answer.coverage.gaps) or (
        answer.status == "unavailable" and await _is_before_listing(context, request, answer)
    ):
        column = Column("no_data")
    elif refusal:
        raise refusal
    else:
        days, names = answer.rows.days(), COLUMNS[instrument.basis]
        values = {name: (days, answer.rows.numbers(names[name])) for name in fields if name in names}
        column = Column(answer.status, _problem(answer), days, values)
    if assessment and assessment.choice:
        flaws = _add_evidence(column, assessment, fields, panel.adjust, with_facts=not context.snapshot)
        if flaws:
            reason = " ".join(filter(None, [column.problem, *flaws]))
            step = "Leave out that field, or read without strict to get what there is."
            column.status, column.problem = "partial", reason
            if context.strict:
                insist(
                    "panel",
                    answer.model_copy(update={"status": "partial", "reason": reason, "next_step": step}),
                )
    return column


def needs_fresh_read(fields: list[str]) -> bool:
    """Tell whether any of the fields is one that the cache's answers do not hold."""
    return any(name in (*_JUDGED, *DAILY_FACTS) for name in fields)


async def _read_afresh(
    context: Context, instrument: Instrument, request: HistoryRequest
) -> Assessment | None:
    """Return None where there is nothing to ask a vendor for. The usual read then says why."""
    calendar = await context.calendars.known(instrument.market)
    plan = make_plan(request, instrument, instrument.basis, calendar, context.now)
    if instrument.type == "other" or not plan.may_have_values(calendar):
        return None
    reader = BulkReader(context)
    return await reader.read(plan) if reader.route(plan).series else None


async def _answer(
    context: Context, instrument: Instrument, request: HistoryRequest, assessment: Assessment | None
) -> tuple[Answer, StrictError | None]:
    try:
        if context.snapshot or assessment is None:
            return await context.run(HISTORIES[instrument.basis], request), None
        answer = answering.compose(assessment, context.origin)
        if context.strict:
            insist("panel", answer)
        return answer, None
    except StrictError as error:
        return error.answer, error


def _add_evidence(
    column: Column, assessment: Assessment, fields: list[str], adjust: Adjust, *, with_facts: bool
) -> list[str]:
    """Add the fields that an answer's rows lack, and return what falls short in them."""
    choice, factors, plan, flaws = assessment.choice, assessment.factors, assessment.plan, []
    assert choice is not None
    if "suspended" in fields:
        traded, suspended = choice.primary.bars.days, days_of(choice.primary.covered.suspended)
        days = union(traded, suspended)
        column.values["suspended"] = days, among(days, suspended).astype(float)
    if len(days := column.days):
        known, scales = np.full(len(days), not plan.has_events), np.ones(len(days))
        if factors and plan.has_events:
            known = factors.covered(days)
            scales = scales_of(factors.multipliers(days), known, adjust)
        column.scales = None if adjust == "none" else scales
        if "factor" in fields:
            column.values["factor"] = days[known], as_factors(scales[known])
            if not known.all():
                flaws.append(f"Some days have no factor. {messages.why_not_adjusted(assessment, choice)}")
    if with_facts and (wanted := [name for name in fields if name in DAILY_FACTS]):
        facts = daily_facts(assessment)
        facts = facts[span(facts.days, plan.start, plan.last_day)]
        column.values |= {name: (facts.days, facts.values[facts.names.index(name)]) for name in wanted}
        given = any(one.series.facts for one in assessment.reading.candidates)
        if plan.instrument.is_mainland_stock and len(column.days) and not given:
            flaws.append(f"No source that answered gives {', '.join(wanted)}.")
    return flaws


def _problem(answer: Answer) -> str | None:
    if answer.status in ("available", "no_data"):
        return None
    said = (answer.reason, *(notice.text for notice in answer.notices if notice.code != "made_up"))
    return " ".join(dict.fromkeys(filter(None, said)))


async def _is_before_listing(context: Context, request: HistoryRequest, unread: Answer) -> bool:
    """Return whether every day of an `unavailable` answer comes before the listing.

    The proof lies after those days, so this looks past the range and past `as_of`. Only the yes or no
    leaves here, and that much was known on the day.
    """
    last = min(unread.requested_end, unread.as_of or date.max)
    if snapshot := context.snapshot:
        return unread.instrument.symbol in await anyio.to_thread.run_sync(snapshot.listed_after, last)
    if not any(attempt.outcome is Outcome.EMPTY for attempt in unread.attempts):
        return False
    # One vendor's register can settle it within the same days. Otherwise the first values must be seen.
    for end in (last, None) if unread.as_of else (None,):
        days = {"start": unread.requested_start, "end": end, "as_of": None}
        wider = request.model_copy(update=days | {"adjust": "none"})
        later = await context.series.answer(unread.basis, wider, context.budget())
        reasons = {gap.reason for gap in later.coverage.gaps if gap.start <= last}
        if reasons == {"not_listed"} and (later.actual_start or date.max) > last:
            return True
    return False
