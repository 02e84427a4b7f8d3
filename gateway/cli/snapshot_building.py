"""Running `snapshot create` and `update`: their arguments, progress and report."""

import sys
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import click

from ...contracts.dates import parse_date
from ...contracts.errors import RequestError
from ...contracts.instrument import Instrument, InstrumentType
from ...policies.identity import basis_of, resolve
from ..operations.freeze.symbols import Created, create
from ..operations.freeze.tables import Extras
from ..snapshots.snapshot import Snapshot
from ..snapshots.symbol_rows import SymbolReport
from ..snapshots.writer import how_to_go_on
from .output import write_json
from .shared import EXIT_STATUS, NO_ANSWER, with_engine
from .snapshot_stopping import stoppable


def instrument_of(code: str, kind: InstrumentType | None = None) -> Instrument:
    return resolve(code, basis_of(code), None, kind if kind == "index" else None)


def parse_day(name: str, text: str | None) -> date | None:
    try:
        return parse_date(text) if text else None
    except ValueError as error:
        raise RequestError(f"{name}: {error}") from None


def build(
    folder: Path,
    instruments: list[Instrument],
    start: date | None,
    end: date | None,
    allow_partial: bool,
    output: str,
    base: Snapshot | None = None,
    extras: Extras | None = None,
) -> None:
    with stoppable(lambda: how_to_go_on(folder), runs_event_loop=True):
        created = with_engine(
            lambda engine: create(
                engine.context,
                folder,
                instruments,
                start,
                end,
                allow_partial=allow_partial,
                base=base,
                extras=extras,
                progress=_Progress(),
            )
        )
    snapshot, incomplete = created.snapshot, sum(not one.complete for one in created.symbols)
    if output == "json":
        write_json(_report(folder, created) | ({"read_in_full": created.read_in_full} if base else {}))
    else:
        click.echo("\n".join(map(_line, created.symbols)))
        if snapshot:
            for symbol, spans in snapshot.manifest.borrowed.items():
                click.echo(f"{symbol}: {' '.join(map(str, spans))}")
            click.echo(f"Published {folder}, {created.start} to {created.end}, with the id {snapshot.id}.")
    if created.unread:
        click.secho(f"Not published: {created.unread}", fg="yellow", err=True)
        sys.exit(NO_ANSWER)
    if snapshot is None:
        some = any(one.source for one in created.symbols)
        step = ", or add --allow-partial to publish them marked" if some else ""
        problem = f"Not published: {incomplete} of {len(created.symbols)} symbols are incomplete."
        click.secho(f"{problem} Run it again to read only those{step}.", fg="yellow", err=True)
        sys.exit(NO_ANSWER)
    if snapshot.made_up:
        click.secho("The numbers are made up: they are from the sandbox.", fg="yellow", err=True)
    sys.exit(EXIT_STATUS["partial" if incomplete else "available"])


def _report(folder: Path, created: Created) -> dict[str, Any]:
    snapshot = created.snapshot
    return {
        "name": folder.name,
        "path": str(folder),
        "published": snapshot is not None,
        "id": snapshot.id if snapshot else None,
        "made_up": snapshot.made_up if snapshot else None,
        "start": str(created.start),
        "end": str(created.end),
        "unread": created.unread,
        "borrowed": snapshot.manifest.model_dump(mode="json", include={"borrowed"})["borrowed"]
        if snapshot
        else {},
        "resumed": created.resumed,
        "symbols": [one.model_dump(mode="json") for one in created.symbols],
    }


def _line(one: SymbolReport) -> str:
    line = f"{one.symbol:<11} {one.status:<11} {one.source or '-':<10} "
    line += f"{one.verdict or '-':<16} {one.rows:>5} rows"
    notes = [f"{gap.reason} {gap.start} to {gap.end}" for gap in one.gaps[:3]]
    notes += [f"{one.gap_count} gaps in all"] if one.gap_count > 3 else []
    notes += [f"fallback for {name} ({outcome})" for name, outcome in one.fallback_for.items()]
    return f"{line}  {'; '.join(filter(None, [*notes, one.reason]))}".rstrip()


class _Progress:
    """One line that a terminal redraws; a log gets a new one every ten seconds."""

    def __init__(self) -> None:
        self._began = self._shown = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        now, redraws = time.monotonic(), sys.stderr.isatty()
        text = f"Read {done} of {total} symbols"
        if 0 < done < total:
            text += f", about {timedelta(seconds=round((now - self._began) / done * (total - done)))} left"
        if redraws:
            click.echo(f"\r{text:<60}", err=True, nl=done == total)
        elif done in (0, 1, total) or now - self._shown >= 10:
            self._shown = now
            click.echo(text, err=True)
