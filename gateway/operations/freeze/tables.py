"""The statements and datasets that a snapshot freezes beside its prices."""

import json
from collections.abc import Iterator
from datetime import date
from math import inf

from ....contracts.answer import TableAnswer
from ....contracts.errors import RequestError, first_few
from ....policies.calendar import DAY
from ....policies.statement_versions import Version, quarter_ends
from ....policies.table_rows import period
from ....providers.catalog import Catalog
from ...routing.read import Budget
from ...snapshots.layout import FrozenDataset, Row, dataset_label
from ...snapshots.snapshot import Snapshot, as_texts, dataset_entry, frozen_dataset, frozen_versions
from ...snapshots.writer import Writer
from ..dataset import OPERATION as DATASET
from ..dataset.builder import builder_of, sources
from ..dataset.request import DatasetRequest, as_typed, checked, refuse_unknown, with_defaults
from ..fundamentals.request import usual_start
from ..fundamentals.sources import FoundVersions, read_versions
from ..operation import Context
from .contents import Contents

_KEEP_OR_REPLACE = "Update again later, or use `snapshot create` to take what vendors have now."
_ASK_LIVE = "For a US stock, `fundamentals` with as_of gives the filings of any past day, without a snapshot."
_NAMED = 10


async def check_tables(context: Context, contents: Contents, start: date, end: date) -> None:
    for name, given in contents.datasets:
        await _request(context, name, given, start, end)
    has_stocks = contents.universe or any(one.is_mainland_stock for one in contents.instruments)
    if contents.statements and not has_stocks:
        raise RequestError(
            "Only mainland stocks' statements can be frozen. Name one, or leave out --fundamentals. "
            + _ASK_LIVE
        )


def statements_left_out(contents: Contents) -> list[str]:
    """Return a note on the stocks whose prices are frozen without the statements that were asked for."""
    stocks = sorted(one.symbol for one in contents.instruments if one.type == "stock" and one.market != "CN")
    if not (contents.statements and stocks):
        return []
    named = first_few(stocks, _NAMED)
    return [f"The snapshot has no statements of {named}: only mainland stocks' are frozen. {_ASK_LIVE}"]


async def _request(
    context: Context, name: str, given: dict[str, str], start: date, end: date
) -> DatasetRequest:
    """Return a request past the cache, with the snapshot's range for the dates that were left out."""
    dataset, given = context.catalog.dataset(name), as_typed(given)
    refuse_unknown(dataset, given)
    request = DatasetRequest.parse({**given, "dataset": name})
    found, _ = await checked(context, dataset, request, sources(context, dataset.name))
    if "start" in dataset.argument_names and start <= found.get("end", end):
        found.setdefault("start", start)
    calendar = await context.calendars.current("CN", context.budget())
    last = min(end, calendar.final_through(context.now))
    arguments = with_defaults(dataset, found, end, calendar.session_before(last + DAY), None)
    return DatasetRequest(dataset=name, cache="refresh", wait=True, **arguments)


async def add_tables(
    context: Context, writer: Writer, contents: Contents, end: date, allow_partial: bool
) -> str | None:
    """Add them, or return why one could not be read whole. A hole here would pass for "none exists"."""
    base = contents.base
    for name, given in contents.datasets:
        answer = await context.run(DATASET, await _request(context, name, given, writer.start, end))
        codes = {one.code for one in answer.notices}
        has_only_gaps = "gaps" in codes and not codes & {"incomplete", "stale", "outliers"}
        if answer.status not in ("available", "no_data") and not (has_only_gaps and allow_partial):
            why = answer.reason or " ".join(answer.warnings)
            step = "Or add --allow-partial to publish it marked." if has_only_gaps else answer.next_step or ""
            return f"{dataset_label(name, given)} is {answer.status}. {why} {step}".strip()
        if answer.summary.get("is_final") is False:
            return (
                f"{dataset_label(name, given)} is not final yet. Leave out its date, or wait for the close."
            )
        entry = FrozenDataset(
            name=answer.name,
            given=given,
            arguments=as_texts(answer.arguments),
            columns=answer.rows.columns,
            source=answer.source,
            units=answer.units,
            warnings=answer.warnings,
            has_gaps=has_only_gaps,
        )
        if base and (loss := _dataset_loss(context.catalog, base, entry, answer)):
            return f"{entry.label} {loss}. {_KEEP_OR_REPLACE}"
        writer.datasets.append(entry)
        cells = (
            (entry.label, at, field, json.dumps(cell, ensure_ascii=False))
            for at, row in enumerate(answer.rows.data)
            for field, cell in zip(entry.columns, row, strict=True)
        )
        writer.append("datasets", cells)
    writer.statements = list(contents.statements)
    for symbol in sorted({one.symbol for one in contents.instruments if one.is_mainland_stock}):
        for statement in contents.statements:
            # This reads all that a query on any of these days would, however long that takes.
            periods, budget = quarter_ends(usual_start(writer.start), end), Budget(inf, "refresh")
            found = await read_versions(context, symbol, statement, periods, (), budget)
            empty = f"{found.source} sent no rows, which does not show that there are none."
            if found.problem or not found.versions:
                return f"the {statement} of {symbol} could not be read. {found.problem or empty}"
            if base and symbol in base.symbols and (loss := _statement_loss(base, symbol, statement, found)):
                return f"the {statement} of {symbol} {loss}. {_KEEP_OR_REPLACE}"
            writer.append("fundamentals", _rows(symbol, statement, found.source, found.versions, end))
    return None


def _dataset_loss(catalog: Catalog, base: Snapshot, entry: FrozenDataset, answer: TableAnswer) -> str | None:
    tables, was = catalog.tables(entry.name), dataset_entry(base, entry.name, entry.given).source
    builder = builder_of(entry.name)
    # Such a dataset has the same columns and figures whichever vendor answers.
    is_from_any = not tables or (builder is not None and builder.sources is not None)
    if was and not is_from_any and entry.source not in (was, next(iter(tables))):
        return f"was frozen from {was}, and only {entry.source} answers now"
    is_comparable = was is not None and (is_from_any or entry.source == was)
    if not (is_comparable and answer.plot and "start" in catalog.dataset(entry.name).argument_names):
        return None
    before, after = (
        {period(answer.plot.dated_by, record) for record in table.records()}
        for table in (frozen_dataset(base, entry.name, entry.given), answer.rows)
    )
    lost = [when for when in before - after if when.strip("0-")]  # a row without a date may have got one
    return f"no longer has its frozen rows of {min(lost)}" if lost else None


def _statement_loss(base: Snapshot, symbol: str, statement: str, found: FoundVersions) -> str | None:
    was, versions = frozen_versions(base, symbol, statement)
    if was not in (None, found.source) and found.table.is_fallback:
        return f"was frozen from {was}, and only {found.source} answers now"
    lost = {one.period for one in versions} - {one.period for one in found.versions}
    return f"no longer has its frozen period {min(lost)}" if lost else None


def _rows(
    symbol: str, statement: str, source: str | None, versions: list[Version], end: date
) -> Iterator[Row]:
    for one in versions:
        if (one.announced or one.period) <= end:
            for field, cell in sorted(one.row.items()):
                value, text = (float(cell), None) if isinstance(cell, int | float) else (None, cell or None)
                yield symbol, statement, one.period, one.announced, one.number, source, field, value, text
