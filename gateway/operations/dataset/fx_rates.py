"""The dataset `fx_rates`: one pair's daily rates, all from one source."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from ....contracts.answer import Plot, Preview, Rows, TableAnswer
from ....contracts.arguments import naming
from ....contracts.arrays import Days, among, np
from ....contracts.day_table import DayTable
from ....contracts.errors import counted
from ....contracts.notices import Notice, coded
from ....contracts.rates import USUAL_PAIR, Pair
from ....policies import messages
from ....policies.conversion import without_spikes
from ...routing.rates import STALE, RateReading, publishers_of, rate_providers, read_rates
from ...routing.registry import how_to_enable
from .answer import changed, not_enabled, shown, without_rows
from .builder import Builder, DatasetCall
from .request import Arguments
from .vendors import calendar_for, filled

_PREVIEW = Preview(whole_up_to=70)


async def _read(call: DatasetCall) -> TableAnswer:
    context, arguments = call.context, filled(call, await calendar_for(call))
    with naming("pair"):
        pair = Pair.parse(arguments["pair"]) if "pair" in arguments else USUAL_PAIR
    base = changed(call.base, arguments=shown(arguments | {"pair": pair}))
    able = [
        one for one in rate_providers(context.providers) if arguments.get("provider", one.name) == one.name
    ]
    if steps := how_to_enable(able):
        return not_enabled(base, "No enabled provider has exchange rates.", steps)
    start, end, enabled = arguments["start"], arguments["end"], [one for one in able if one.enabled]
    if not (publishers := await publishers_of(enabled, start, end, context.now, context.calendars)):
        names = " or ".join(one.name for one in enabled)
        reason = f"No rate of {names} has been published {messages.span(start, end)}."
        return changed(base, status="no_data", reason=reason, next_step="Ask for a wider range.")
    reading, attempts = await read_rates(context.router, publishers, call.budget)
    base = changed(base, attempts=attempts)
    if reading is None:
        return without_rows(base, attempts, call.budget.cache)
    source, (days, rates) = reading.publisher.provider.name, without_spikes(pair, *reading.of(pair))
    days, rates = days[~np.isnan(rates)], rates[~np.isnan(rates)]
    base = changed(base, source=source, cache=reading.cache)
    if not len(days):
        reason = f"{source} gave no {pair} rate for these days. {messages.causes(attempts)}".strip()
        return changed(base, reason=reason, next_step="Try a wider or later range, or another provider.")
    flaws, is_first_choice = list(_flaws(reading, pair, days)), reading.publisher is publishers[0]
    since, first = reading.publisher.table.since or start, date.fromordinal(days[0])
    if not flaws and (start < since or days[0] > reading.publisher.published[0]):
        begins = Notice("incomplete", f"{source}'s {pair} rates begin on {first}.")
        if is_first_choice:
            base = base.with_notices(after=[begins])
        else:  # the source that failed might have had the earlier days
            flaws.append(begins)
    failed = f"{publishers[0].provider.name}'s rates could not all be read, so these are {source}'s."
    notes = [
        *coded("fallback", [None if is_first_choice else failed]),
        Notice("remark", reading.publisher.table.note),
    ]
    answer = _with_rates(base, {}, Rows.of_table(DayTable(days, ["rate"], rates[None])))
    return changed(answer, status="partial" if flaws else "available").with_notices(before=flaws, after=notes)


def _flaws(reading: RateReading, pair: Pair, days: Days) -> Iterator[Notice]:
    due = reading.publisher.due
    begun = due >= reading.of(pair)[0][0]  # a source may have had no such rate at first
    lacking = due[~among(due, days) & (begun | among(due, reading.lost))]
    if len(lacking):
        first = date.fromordinal(lacking[0])
        days_lack = counted(len(lacking), "business day lacks", "business days lack")
        yield Notice("incomplete", f"{days_lack} a sound {pair} rate, first {first}.")
    if reading.cache.state == "stale":
        yield STALE


def _with_rates(base: TableAnswer, _: Arguments, rows: Rows) -> TableAnswer:
    """Return the answer for these rows, which are a source's or a snapshot's."""
    if base.as_of and base.snapshot_id:
        rows = Rows.whole(rows.columns, [row for row in rows.data if str(row[0]) <= str(base.as_of)])
    if not rows.length:
        reason = "The snapshot has no rates for these days."
        return changed(base, status="no_data", reason=reason, next_step="Ask for other dates.")
    pair, days, rates = Pair.parse(base.arguments["pair"]), rows.days(), rows.numbers("rate")

    def point(at: Any) -> dict[str, Any]:
        return {"date": str(date.fromordinal(days[at])), "rate": float(rates[at])}

    points = {"first": 0, "latest": -1, "highest": rates.argmax(), "lowest": rates.argmin()}
    change = round(float(rates[-1] / rates[0]) - 1, 6)
    return changed(
        base,
        status="available",
        units={"rate": f"{pair.quote} per {pair.base}"},
        summary={name: point(at) for name, at in points.items()} | {"change_from_first": change},
        plot=Plot("date", "rate", ""),
        preview=_PREVIEW,
        rows=rows,
    )


BUILDER = Builder(_read, replay=_with_rates)
