"""The statements and datasets that a snapshot freezes beside its prices."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

from ...contracts.answer import Rows
from ...contracts.errors import RequestError, quoted
from ...contracts.instrument import Instrument
from ...policies.calendar import DAY
from ...policies.statement_versions import Version
from ..datasets.arguments import Arguments, checked, with_defaults
from ..datasets.catalog import dataset_named
from ..datasets.fundamentals import Fundamentals, has_statements, statement_named
from ..datasets.fundamentals_reading import Found
from ..datasets.querying import Datasets
from ..datasets.records import period
from ..engine import Engine
from .frozen_tables import as_texts, dataset_entry, frozen_dataset, frozen_versions
from .identity import Row
from .manifest import FrozenDataset, dataset_label
from .snapshot import Snapshot
from .writer import Writer

_KEEP_OR_REPLACE = "Update again later, or use `snapshot create` to take what vendors have now."


@dataclass(frozen=True)
class Extras:
    statements: Sequence[str] = ()
    datasets: Sequence[tuple[str, dict[str, str]]] = ()

    @classmethod
    def parse(cls, statements: Sequence[str], datasets: Sequence[str]) -> Self:
        names = {statement_named(name) for text in statements for name in text.split(",")}
        chosen = {dataset_label(*one): one for one in map(_dataset, datasets)}
        return cls(sorted(names), [chosen[label] for label in sorted(chosen)])

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        return cls(
            snapshot.manifest.statements, [(one.name, one.given) for one in snapshot.manifest.datasets]
        )


def _dataset(text: str) -> tuple[str, dict[str, str]]:
    try:
        name, *pairs = shlex.split(text)
        return name, dict(pair.split("=", 1) for pair in pairs)
    except ValueError:
        raise RequestError(f"Cannot read --dataset {quoted(text)}. Write 'NAME key=value ...'.") from None


async def check_extras(
    engine: Engine, extras: Extras, instruments: Sequence[Instrument], start: date, end: date
) -> None:
    for name, given in extras.datasets:
        await _arguments(engine, name, given, start, end)
    if extras.statements and not any(map(has_statements, instruments)):
        raise RequestError(
            "Only mainland stocks have statements here. Name one, or leave out --fundamentals."
        )


async def _arguments(engine: Engine, name: str, given: dict[str, str], start: date, end: date) -> Arguments:
    """Checked, and with the snapshot's range for the dates that were left out."""
    dataset = dataset_named(name)
    found, _ = await checked(engine, dataset, given, download=True)
    if "start" in dataset.argument_names and start <= found.get("end", end):
        found.setdefault("start", start)
    calendar = await engine.calendars.current("CN", engine.configuration.settings.routing.grace)
    last = min(end, calendar.final_through(engine.configuration.clock()))
    return with_defaults(dataset, found, end, calendar.session_before(last + DAY), None)


async def add_extras(
    engine: Engine,
    writer: Writer,
    extras: Extras,
    instruments: Sequence[Instrument],
    end: date,
    base: Snapshot | None,
) -> str | None:
    """Gives the reason if one could not be read whole. A hole here would pass for "none exists"."""
    for name, given in extras.datasets:
        arguments = as_texts(await _arguments(engine, name, given, writer.start, end))
        answer = await engine.part(Datasets).query(name, arguments, cache="refresh")
        if answer.status not in ("available", "no_data"):
            why = answer.reason or " ".join(answer.warnings)
            return f"{dataset_label(name, given)} is {answer.status}. {why} {answer.next_step or ''}".strip()
        entry = FrozenDataset(
            name=answer.name,
            given=given,
            arguments=as_texts(answer.arguments),
            columns=answer.rows.columns,
            source=answer.source,
            units=answer.units,
            warnings=answer.warnings,
        )
        if base and (loss := _dataset_loss(base, entry, answer.rows)):
            return f"{entry.label} {loss}. {_KEEP_OR_REPLACE}"
        writer.datasets.append(entry)
        cells = (
            (entry.label, at, field, json.dumps(cell, ensure_ascii=False))
            for at, row in enumerate(answer.rows.data)
            for field, cell in zip(entry.columns, row, strict=True)
        )
        writer.append("datasets", cells)
    writer.statements = list(extras.statements)
    for symbol in sorted(one.symbol for one in instruments if has_statements(one)):
        for statement in extras.statements:
            found = await engine.part(Fundamentals).versions(symbol, statement, writer.start, end)
            if found.problem:
                return f"the {statement} of {symbol} could not be read. {found.problem}"
            if base and (loss := _statement_loss(base, symbol, statement, found)):
                return f"the {statement} of {symbol} {loss}. {_KEEP_OR_REPLACE}"
            writer.append("fundamentals", _rows(symbol, statement, found.source, found.versions, end))
    return None


def _dataset_loss(base: Snapshot, entry: FrozenDataset, rows: Rows) -> str | None:
    dataset, was = dataset_named(entry.name), dataset_entry(base, entry.name, entry.given).source
    if was and entry.source not in (was, dataset.sources[0].provider):
        return f"was frozen from {was}, and only {entry.source} answers now"
    if was is None or entry.source != was or "start" not in dataset.argument_names:
        return None
    source = next(one for one in dataset.sources if one.provider == was)
    before, after = (
        {period(source, dict(zip(table.columns, row, strict=True))) for row in table.data}
        for table in (frozen_dataset(base, entry.name, entry.given), rows)
    )
    lost = [when for when in before - after if when.strip("0-")]  # a row without a date may have got one
    return f"no longer has its frozen rows of {min(lost)}" if lost else None


def _statement_loss(base: Snapshot, symbol: str, statement: str, found: Found) -> str | None:
    was, versions = frozen_versions(base, symbol, statement)
    if was == "tushare" != found.source:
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
