"""One vendor's table from the catalog, under that vendor's field names."""

from typing import TYPE_CHECKING

import anyio

from ....contracts.answer import Rows, TableAnswer
from ....contracts.errors import RequestError
from ....contracts.notices import coded
from ....policies import messages
from ....providers.catalog import Catalog
from ...routing.registry import how_to_enable
from ...routing.tables import JoinedTable
from ..operation import Context, Operation, Tool
from .answer import changed, composed, narrowed
from .builder import DatasetCall, builder_of, is_point_in_time, sources
from .coverage import with_coverage
from .request import Arguments, DatasetRequest, as_typed, checked, if_index_was_meant
from .vendors import from_vendors

if TYPE_CHECKING:
    from ...snapshots.snapshot import Snapshot


def _to_enable(context: Context) -> str | None:
    names = {provider for dataset in context.catalog.datasets for provider in context.catalog.tables(dataset)}
    return how_to_enable([one for one in context.providers if one.name in names])


async def _read(request: DatasetRequest, context: Context) -> TableAnswer:
    """Return every row, oldest first. Whatever vendors do ends in an answer."""
    dataset = context.catalog.dataset(request.dataset)
    point_in_time = is_point_in_time(context, dataset.name)
    if request.as_of and not point_in_time:
        raise RequestError(
            f"{dataset.name} is not point-in-time: its rows do not say when they became public, so under "
            f"as_of ({request.as_of}) it could show later knowledge. Read it without as_of."
        )
    given, notices = await checked(context, dataset, request, sources(context, dataset.name))
    base = TableAnswer(
        status="unavailable",
        name=dataset.name,
        origin=context.origin,
        as_of=request.as_of,
        point_in_time=point_in_time,
        notices=[*context.made_up, *notices],
        rows=Rows(columns=[]),
    )
    if context.snapshot:
        answer = await anyio.to_thread.run_sync(
            _frozen, context.catalog, context.snapshot, request, given, base
        )
    else:
        call = DatasetCall(context, dataset, given, request, base, context.budget())
        if builder := builder_of(dataset.name):
            answer = await builder.read(call)
        else:
            answer = await with_coverage(call, await from_vendors(call), request.fields)
    hint = if_index_was_meant(context.catalog, dataset, request.code or "")
    if answer.status == "unavailable" and hint:
        answer = changed(answer, next_step=f"{hint} {answer.next_step}")
    return narrowed(answer, request.fields)


def _frozen(
    catalog: Catalog, snapshot: "Snapshot", request: DatasetRequest, given: Arguments, base: TableAnswer
) -> TableAnswer:
    from ...snapshots.snapshot import dataset_entry, frozen_dataset

    same_name = (one for one in snapshot.manifest.datasets if one.name == base.name)
    for entry in same_name:
        if DatasetRequest.parse({**as_typed(entry.given), "dataset": entry.name}).given == request.given:
            break
    else:
        entry = dataset_entry(snapshot, base.name, given)
    rows = frozen_dataset(snapshot, entry.name, entry.given)
    base = changed(base, snapshot_id=snapshot.id, arguments=entry.arguments)
    if (builder := builder_of(base.name)) and builder.replay:
        answer = builder.replay(changed(base, source=entry.source, units=entry.units), given, rows)
    else:
        tables = catalog.tables(base.name)
        if (provider := entry.source or next(iter(tables))) not in tables:
            raise RequestError(f"The snapshot's {base.name} is from the provider {provider}. Install it.")
        answer = composed(base, provider, tables[provider], given, JoinedTable(rows.columns, rows.records()))
    if entry.has_gaps and answer.rows.length:  # and the rows do not show how far a percentile is off
        answer = changed(answer, status="partial", summary=answer.summary if builder else {})
    if not answer.rows.length or snapshot.manifest.format == 1:  # whose warnings have other words
        return answer
    # The rows alone do not show all that the live answer warned of, such as a fallback.
    unsaid = (text for text in entry.warnings if text not in (*answer.warnings, messages.SANDBOX))
    return answer.with_notices(after=coded("remark", unsaid))


OPERATION = Operation(
    "dataset",
    DatasetRequest,
    TableAnswer,
    run=_read,
    replays=True,
    summary="Valuation, money flow, funds, macro series and more. Without NAME, lists the datasets.",
    tool=Tool(
        "query_dataset",
        "Mainland tables: valuation, market_day (breadth, movers), sector_performance, macro, fx_rates, etc. "
        "See describe topic=datasets.",
        use="valuation, flows, macro, breadth, sectors and more (describe topic=datasets)",
        guide="Rows are one vendor's, oldest first, with its field names and `units`. `fields` narrows "
        "them. `summary` covers all rows: percentiles for valuation, breadth and movers for market_day, "
        "the best and worst for sector_performance; `is_final` is false while the day trades. `as_of` "
        "keeps what was public on that day, and is refused for a dataset that cannot tell.",
        unlisted=("cache", "wait"),
    ),
    has_chart=True,
    to_enable=_to_enable,
)
