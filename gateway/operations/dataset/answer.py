"""A dataset's answer: one vendor's rows, with what is unsure about them."""

from collections.abc import Sequence
from typing import Any

from ....contracts.answer import Attempt, Plot, Rows, TableAnswer
from ....contracts.arguments import CacheMode
from ....contracts.datasets import Table
from ....contracts.errors import RequestError, unknown_name
from ....contracts.notices import Notice, coded
from ....contracts.outcomes import Outcome
from ....policies import messages
from ....policies.breadth import breadth
from ....policies.table_rows import public_on, typed, unkept_terms, within_dates
from ....policies.table_summaries import none_in_range, summarized
from ...routing.tables import JoinedTable
from .request import Arguments

_STILL_LOADING = (
    "The download goes on while the gateway runs, so ask again in two minutes, without `cache = refresh`. "
    "On the command line, add --wait."
)


def composed(
    base: TableAnswer, provider: str, table: Table, arguments: Arguments, got: JoinedTable
) -> TableAnswer:
    """Return `base` with one provider's rows, their summary, and a notice of each flaw."""
    records, flaws = within_dates(table, arguments, typed(table, got.records)), list(got.flaws)
    if base.as_of:
        dated = [(public_on(table, one), one) for one in records]
        records = [one for day, one in dated if day and day <= base.as_of]
        # A blank date marks a stage that is not final; the count of those would itself be later knowledge.
        if any(day is None for day, _ in dated) and table.public_on in ("", table.dated_by):
            flaws.append(
                Notice("incomplete", "Rows without a readable date of publication were left out under as_of.")
            )
    if got.cut:
        flaws.append(
            Notice("incomplete", f"{provider} may have more rows than it gave. Ask for a shorter range.")
        )
    if got.failure:
        flaws.append(
            Notice(
                "stale",
                f"These rows are from an earlier read. The refresh failed: {messages.causes([got.failure])}.",
            )
        )
    for term in unkept_terms(table, records):
        flaws.append(Notice("outliers", f"{provider} did not keep to {term}: prices may not be as traded."))
    plot = Plot(table.dated_by, table.lines, table.bars)
    answer = changed(base, source=provider, cache=got.cache, plot=plot, preview=table.preview or base.preview)
    answer = answer.with_notices(before=flaws, after=coded("remark", [table.note]))
    if not records:
        reason, step = none_in_range(provider, table, got.records)
        return changed(answer, reason=reason, next_step=step)
    columns = [name for name in got.columns if not (base.as_of and name in table.hindsight.split())]
    figures = breadth if table.change_column else summarized
    return changed(
        answer,
        status="partial" if flaws else "available",
        units={name: unit for name, unit in table.unit_of.items() if name in columns},
        summary={} if got.cut else figures(table, records),
        rows=Rows.of_records(columns, records),
    )


def without_rows(base: TableAnswer, attempts: Sequence[Attempt], cache: CacheMode) -> TableAnswer:
    failed = [one for one in attempts if one.outcome is not Outcome.OK]
    said = messages.causes(failed) or "the reply was empty a moment ago"
    if failed and all(one.outcome is Outcome.UNSUPPORTED for one in failed):
        step = "Check the arguments. If the vendor names a permission, get that from it."
        return changed(base, status="unsupported", reason=f"{said}.", next_step=step)
    reason = f"No rows could be read: {said}. This does not prove that there are none."
    step = "Ask again with `cache = auto`." if cache == "only" else "Check the arguments, or try again later."
    if any(one.outcome is Outcome.LATE and one.retry_at for one in failed):
        step = _STILL_LOADING
    return changed(base, reason=reason, next_step=step)


def not_enabled(base: TableAnswer, reason: str, steps: str) -> TableAnswer:
    """Return the answer for a dataset whose providers are all off. `steps` would turn one on."""
    return changed(base, status="unsupported", reason=reason, next_step=f"Enable a provider: {steps}.")


def narrowed(answer: TableAnswer, fields: Sequence[str]) -> TableAnswer:
    """Keep only these fields, and those that date a row."""
    columns = answer.rows.columns
    if not (fields and answer.rows.data and answer.plot):
        return answer
    for name in fields:
        if name not in columns:
            raise RequestError(unknown_name(f"field of {answer.source}'s {answer.name}", name, columns))
    kept = [
        *(name for name in answer.plot.dated_by.split() if name in columns and name not in fields),
        *fields,
    ]
    with_figures = {*kept, *_summarized_columns(answer)}
    units = {name: unit for name, unit in answer.units.items() if name in with_figures}
    return changed(answer, rows=Rows.of_records(kept, answer.rows.records()), units=units)


def _summarized_columns(answer: TableAnswer) -> set[str]:
    """Return the names under which the summary has figures. These need their units, even without rows."""
    nested = (name for part in answer.summary.values() if isinstance(part, dict) for name in part)
    return {*answer.summary, *nested, answer.preview.largest} if answer.summary else set()


def changed(answer: TableAnswer, **changes: Any) -> TableAnswer:
    """Return a copy of the answer with these fields replaced."""
    return answer.model_copy(update=changes)


def shown(arguments: Arguments) -> dict[str, str]:
    return {name: str(value) for name, value in arguments.items()}
