"""Reads one symbol from vendors into a new snapshot, whole or as the tail of an earlier one."""

from datetime import timedelta

from ....policies.assessment import Assessment, assess
from ....policies.planning import Plan
from ...snapshots.snapshot import Snapshot
from ...snapshots.symbol_rows import SymbolReport, failures
from ...snapshots.updating import FrozenDays, spliced
from ...snapshots.writer import Writer
from ..operation import Context
from .contents import plan_for
from .reading import BulkReader, is_sound

OVERLAP = timedelta(days=30)  # besides the days that every read looks back


def first_read(context: Context, base: Snapshot | None, plan: Plan) -> Plan:
    """Return the plan of the days that are read first. Of a frozen symbol, they are only the last."""
    if base is None or plan.instrument.symbol not in base.symbols:
        return plan
    return plan_for(context, plan.instrument, max(base.end - OVERLAP, plan.start), plan.end)


async def add_by_symbol(
    context: Context, reader: BulkReader, writer: Writer, base: Snapshot | None, plan: Plan
) -> tuple[SymbolReport, bool]:
    """Add a symbol without losing any day that `base` holds. Also return whether all were read anew."""

    def added(assessment: Assessment, *, is_extended: bool = False) -> SymbolReport:
        return writer.add(assessment, reader.ahead(assessment), is_extended=is_extended)

    symbol = plan.instrument.symbol
    if base is None or symbol not in base.symbols or (frozen := FrozenDays.of(base, symbol)) is None:
        return added(await reader.read(plan)), True
    route, tail = reader.route(plan), await reader.read(first_read(context, base, plan))
    cut = tail.plan.start
    was_incomplete, poorer = symbol in base.manifest.incomplete, frozen.outrank(tail, route)
    if not (was_incomplete or poorer or frozen.borrowed or frozen.lack_facts_of(tail)) and cut > plan.start:
        whole = _extended(base, frozen, plan, tail)
        if whole and frozen.survive_in(whole):
            return added(whole, is_extended=True), False
    if was_incomplete or not poorer:
        whole = tail if cut == plan.start else await reader.read(plan)
        mends = was_incomplete and is_sound(whole)
        if frozen.survive_in(whole) and (mends or not frozen.outrank(whole, route)):
            return added(whole), True
    kept = frozen.continued(plan, tail)
    ahead = reader.ahead(tail) or list(failures(tail))
    report = writer.add(kept.assessment, ahead, kept.borrowed, is_extended=True)
    if not report.complete:
        report = report.model_copy(update={"reason": f"{report.reason} {kept.obstacle}"})
    return report, False


def _extended(base: Snapshot, frozen: FrozenDays, plan: Plan, tail: Assessment) -> Assessment | None:
    """Join the tail to the frozen days, or return None where only a whole read will do."""
    source = frozen.source
    if not base.is_current or not tail.choice or tail.choice.primary.name != source:
        return None
    if (reading := spliced(frozen.as_read, tail.reading, tail.plan.start)) is None:
        return None
    whole = assess(plan, reading, tail.calendar, reading.read_at)
    return whole if is_sound(whole) and whole.choice and whole.choice.primary.name == source else None
