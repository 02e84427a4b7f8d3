"""Running a long snapshot command: its progress, its report, and a clean end when it is told to stop."""

import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import click

from ..display.numbers import MISSING
from ..display.page import Table
from ..display.summary import gap_text
from ..engine import Engine
from ..operations.freeze.contents import Contents
from ..operations.freeze.symbols import Created, create
from ..snapshots.symbol_rows import SymbolReport
from ..snapshots.writer import how_to_go_on
from .commands import with_engine
from .output import write_json, write_notices
from .progress import showing_progress
from .shared import exit_with
from .terminal import print_page

_MOST_LISTED = 30  # symbols
_REQUESTS_TO_END = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def build(folder: Path, contents: Contents, allow_partial: bool, output: str) -> None:
    async def run(engine: Engine) -> Created:
        with showing_progress(engine.context) as context:
            return await create(context, folder, contents, allow_partial=allow_partial)

    with stoppable(lambda: how_to_go_on(folder), runs_event_loop=True):
        created = with_engine(run)
    snapshot, incomplete = created.snapshot, sum(not one.complete for one in created.symbols)
    if output == "json":
        of_update = ("read_in_full", "added", "is_unchanged") if contents.base else ()
        write_json(_report(folder, created) | {name: getattr(created, name) for name in of_update})
    else:
        _print_symbols(created.symbols)
        for line in _lines(folder, created):
            click.echo(line)
    write_notices(created.notes)
    if snapshot is None or created.unread:
        some = any(one.source for one in created.symbols)
        step = ", or add --allow-partial to publish them marked" if some else ""
        problem = f"{incomplete} of {len(created.symbols)} symbols are incomplete."
        cause = created.unread or f"{problem} Run it again to read only those{step}."
        write_notices([f"Not published: {cause}", *([how_to_go_on(folder)] if created.is_stopped else ())])
        exit_with("unavailable")
    if snapshot.made_up:
        write_notices(["The numbers are made up: they are from the sandbox."])
    has_gaps = any(one.has_gaps for one in snapshot.manifest.datasets)
    exit_with("partial" if incomplete or has_gaps else "available")


def _print_symbols(symbols: Sequence[SymbolReport]) -> None:
    """List a few symbols one by one. Of many, list only those with a problem."""
    if listed := [
        one for one in symbols if len(symbols) <= _MOST_LISTED or not one.complete or one.fallback_for
    ]:
        headings = ("symbol", "status", "source", "verdict", "rows", "notes")
        print_page([Table(headings, list(map(_cells, listed)), numbers=[headings.index("rows")])])
        click.echo()


def _lines(folder: Path, created: Created) -> Iterator[str]:
    snapshot = created.snapshot
    if snapshot:
        for symbol, spans in snapshot.manifest.borrowed.items():
            yield f"{symbol}: {' '.join(map(str, spans))}"
    if len(created.symbols) > _MOST_LISTED:
        yield _summary(created)
    if created.is_unchanged:
        yield f"No trading day after {created.end} is due yet, so the data is the same."
    if snapshot:
        yield f"Published {folder}, {created.start} to {created.end}, with the id {snapshot.id}."


def _summary(created: Created) -> str:
    symbols = created.symbols
    kinds = Counter((one.complete and one.verdict) or one.status for one in symbols)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    added = f" New in this snapshot: {len(created.added):,}." if created.added else ""
    return f"{len(symbols):,} symbols with {sum(one.rows for one in symbols):,} rows: {counts}.{added}"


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
        "notes": created.notes,
        "borrowed": snapshot.manifest.model_dump(mode="json")["borrowed"] if snapshot else {},
        "resumed": created.resumed,
        "symbols": [one.model_dump(mode="json") for one in created.symbols],
    }


def _cells(one: SymbolReport) -> tuple[str, ...]:
    notes = [gap_text(gap, readable=True) for gap in one.gaps[:3]]
    notes += [f"{one.gap_count} gaps in all"] if one.gap_count > 3 else []
    notes += [f"fallback for {name} ({outcome})" for name, outcome in one.fallback_for.items()]
    said = "; ".join(filter(None, [*notes, one.reason]))
    return one.symbol, one.status, one.source or MISSING, one.verdict or MISSING, f"{one.rows:,}", said


@contextmanager
def stoppable(next_step: Callable[[], str], *, runs_event_loop: bool = False) -> Iterator[None]:
    """Treat `kill` and a closed terminal as Ctrl-C, so that the block cleans up and the user is told."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        on_ctrl_c = signal.getsignal(signal.SIGINT)
        if not (runs_event_loop and callable(on_ctrl_c)):
            raise KeyboardInterrupt
        on_ctrl_c(signal.SIGINT, frame)  # The loop's own handler cancels its tasks in good order.

    wanted = _REQUESTS_TO_END if runs_event_loop else [*_REQUESTS_TO_END, signal.SIGINT]
    in_main_thread = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under nohup, stays ignored.
    taken = [one for one in wanted if in_main_thread and signal.getsignal(one) != signal.SIG_IGN]
    before = {one: signal.signal(one, interrupt) for one in taken}
    try:
        yield
    except BaseException as error:
        # DuckDB turns an interruption into an error of its own.
        if not (received or isinstance(error, KeyboardInterrupt)):
            raise
        click.echo(f"\nStopped. {next_step()}", err=True)
        sys.exit(128 + (received[0] if received else signal.SIGINT))
    finally:
        for one, handler in before.items():
            signal.signal(one, handler)
