"""Runs `snapshot export`, and reports what it wrote and what that lacks."""

from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import click

from ...contracts.request import Adjust
from ..snapshots.snapshot import Snapshot
from ..starting import started
from .output import write_json, write_notices
from .shared import exit_with, options
from .snapshot_building import stoppable

if TYPE_CHECKING:
    from ..operations.export.ranges import Exported

_NAMED = 5
_NOT_FINISHED = "The export is not finished. Run the same command to start again."


def run_export(
    snapshot: Snapshot,
    folder: Path,
    kind: str,
    adjust: Adjust | None,
    start: date | None,
    end: date | None,
    output: str,
) -> None:
    async def of_range() -> "Exported":
        from ..operations.export.ranges import export_range  # which loads pandas

        # An export reads all that the snapshot holds.
        chosen = replace(options(), snapshot=snapshot.folder, as_of=None, strict=False)
        async with started(chosen) as engine:
            return await export_range(engine.context, folder, kind, adjust, start, end)

    copies_tables = kind != "qlib" and not (adjust or start or end)
    with stoppable(lambda: _NOT_FINISHED, runs_event_loop=not copies_tables):
        if copies_tables:
            from ..snapshots.exporting import export

            export(snapshot, folder, kind)
            incomplete, warnings = snapshot.manifest.incomplete, list[str]()
        else:
            incomplete, warnings = anyio.run(of_range)
    if incomplete:
        named = ", ".join(f"{symbol} ({status})" for symbol, status in islice(incomplete.items(), _NAMED))
        reasons = f"instruments.{kind}" if copies_tables else "INCOMPLETE.csv"
        warnings.append(f"Incomplete symbols: {len(incomplete)}, such as {named}. {reasons} has each reason.")
    files = sorted(map(str, folder.iterdir()))  # as text, since Windows sorts paths without their case
    if output == "json":
        report = {"id": snapshot.id, "made_up": snapshot.made_up, "files": files}
        write_json(report | {"incomplete": incomplete, "warnings": warnings})
    else:
        click.echo("\n".join(files))
    write_notices(warnings)
    exit_with("partial" if incomplete and not copies_tables else "available")
