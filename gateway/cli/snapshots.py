"""The `snapshot` commands."""

import os
from datetime import date
from pathlib import Path
from typing import get_args

import click

from ...contracts.arguments import day_argument, settled_day
from ...contracts.dates import RelativeDay
from ...contracts.market import UniverseName
from ...contracts.request import Adjust
from ..configuration import configure
from ..display.snapshots import differences_page, snapshots_page
from ..operations.freeze.contents import Contents, instrument_for
from ..snapshots import maintenance
from ..snapshots.diff import diff as differences
from ..snapshots.layout import MANIFEST
from ..snapshots.snapshot import Snapshot, SnapshotError, is_path, locate
from ..snapshots.symbol_files import read_symbols
from .output import write_json
from .shared import Command, exit_with, format_option, gateway_options, options
from .snapshot_building import build
from .snapshot_exporting import run_export
from .terminal import print_page


def _common(command: Command) -> Command:
    return format_option()(gateway_options(command))


def _building(command: Command) -> Command:
    end = "Last day, inclusive. Default: the last that is over in every market."
    partial = (
        "Publish even with partial, conflicting or missing symbols, or datasets with gaps. They stay marked."
    )
    command = click.option("--allow-partial", is_flag=True, help=partial)(_common(command))
    return click.option("--end", metavar="DATE", help=end)(command)


def _snapshots_dir() -> Path:
    return configure(options().config).snapshots_dir


def _folder(name: str) -> Path:
    folder = locate(name, _snapshots_dir())
    if options().sandbox and not is_path(name):
        raise SnapshotError(
            f"The sandbox's home is thrown away, so it keeps no snapshot. Give a folder: ./{name}"
        )
    if not folder.name:
        raise SnapshotError(f"{folder} cannot be a snapshot. Give a folder of its own, as in ./prices.")
    return folder


def _open(name: str) -> Snapshot:
    return Snapshot.open(_folder(name), _snapshots_dir())


def _day(name: str, text: str | None) -> date | RelativeDay | None:
    return day_argument(name, text) if text else None


def _show(report: object, lines: list[str], output: str) -> None:
    if output == "json":
        write_json(report)
    else:
        click.echo("\n".join(lines))


@click.group()
@gateway_options
def snapshot() -> None:
    """Frozen data for backtests. A NAME with a path separator, such as ./prices, is a folder."""


@snapshot.command()
@click.argument("name")
@click.argument("codes", nargs=-1)
@click.option("--symbols-file", type=click.Path(path_type=Path), help="A list, CSV or xlsx file of codes.")
@click.option(
    "--universe",
    type=click.Choice(get_args(UniverseName), case_sensitive=False),
    help="Every stock that belonged to it in the range, with dated membership. cn is all A shares.",
)
@click.option("--start", metavar="DATE", help="First day, or 2024, 2024-09, ytd, 6m, 3y. Default: 1y.")
@click.option(
    "--fundamentals",
    metavar="income,balance,...",
    multiple=True,
    help="Statements to freeze, in all versions.",
)
@click.option(
    "--dataset", metavar="'NAME key=value ...'", multiple=True, help="A dataset to freeze. Repeatable."
)
@_building
def create(
    name: str,
    codes: tuple[str, ...],
    symbols_file: Path | None,
    universe: UniverseName | None,
    start: str | None,
    fundamentals: tuple[str, ...],
    dataset: tuple[str, ...],
    end: str | None,
    allow_partial: bool,
    output: str,
) -> None:
    """Read prices, and NAVs of .OF symbols, into a new snapshot. Run it again to resume.

    Exit status: 0 published, 3 published with incomplete symbols or datasets, 4 not published.
    """
    instruments = [*map(instrument_for, codes), *(read_symbols(symbols_file) if symbols_file else ())]
    contents = Contents(instruments, _day("start", start), _day("end", end), universe=universe)
    build(_folder(name), contents.with_tables(fundamentals, dataset), allow_partial, output)


@snapshot.command()
@click.argument("name")
@click.argument("new_name")
@click.option(
    "--add", metavar="CODE", multiple=True, help="A symbol to add, with its whole range. Repeatable."
)
@_building
def update(
    name: str, new_name: str, add: tuple[str, ...], end: str | None, allow_partial: bool, output: str
) -> None:
    """Make NEW_NAME from NAME and the days since. Frozen days are never replaced by a poorer source."""
    contents = Contents.updating(_open(name), _day("end", end), list(map(instrument_for, add)))
    build(_folder(new_name), contents, allow_partial, output)


@snapshot.command("list")
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@_common
def list_snapshots(folder: Path | None, output: str) -> None:
    """The snapshots in your home, or in FOLDER."""
    if folder:
        found = maintenance.listed(folder.absolute())
    else:
        found = [] if options().sandbox else maintenance.listed(_snapshots_dir())
    if output == "json":
        write_json({"snapshots": found})
    else:
        print_page(snapshots_page(found))


@snapshot.command()
@click.argument("name")
@_common
def verify(name: str, output: str) -> None:
    """Check every file, and the data against the id. Exit status: 0 intact, 4 damaged."""
    folder = _folder(name)
    try:
        opened = _open(name)
        report, found = maintenance.summary(opened), maintenance.problems(opened)
    except SnapshotError as error:
        if not os.path.lexists(folder / MANIFEST):
            raise
        report, found = {"name": folder.name, "path": str(folder)}, [str(error)]
    lines = found or [f"{name} is intact. Its id is {report['id']}."]
    _show(report | {"intact": not found, "problems": found}, lines, output)
    exit_with("unavailable" if found else "available")


@snapshot.command()
@click.argument("a")
@click.argument("b")
@click.option("--limit", type=click.IntRange(0), default=1000, show_default=True, help="Revisions to list.")
@_common
def diff(a: str, b: str, limit: int, output: str) -> None:
    """Revisions by symbol, date and field, on the symbols and days that both hold."""
    report = differences(_open(a), _open(b), limit)
    if output == "json":
        write_json(report)
    else:
        print_page(differences_page(report, a, b))


@snapshot.command()
@click.argument("name")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--as",
    "kind",
    type=click.Choice(["csv", "parquet", "qlib"], case_sensitive=False),
    default="csv",
    help="The kind of files to write. Default: csv.",
)
@click.option(
    "--adjust",
    type=click.Choice(get_args(Adjust), case_sensitive=False),
    help="Write one table that needs no join, with its prices adjusted this way.",
)
@click.option("--start", metavar="DATE", help="First day, with --adjust or qlib. Default: the snapshot's.")
@click.option("--end", metavar="DATE", help="Last day, with --adjust or qlib. Default: the snapshot's.")
@_common
def export(
    name: str, folder: Path, kind: str, adjust: Adjust | None, start: str | None, end: str | None, output: str
) -> None:
    """Write each table to a file in the new FOLDER, or one adjusted table, or a data folder for qlib.

    Exit status: 0 written, 3 an adjusted table or qlib folder was written with incomplete symbols.
    """
    opened = _open(name)
    last = settled_day("end", _day("end", end), opened.end)
    first = settled_day("start", _day("start", start), opened.end, last)
    run_export(opened, folder.absolute(), kind, adjust, first, last, output)


@snapshot.command()
@click.argument("name")
@_common
def delete(name: str, output: str) -> None:
    """Remove a snapshot, or an unfinished build of one."""
    maintenance.delete(folder := _folder(name))
    _show({"deleted": str(folder)}, [f"Deleted {folder}."], output)
