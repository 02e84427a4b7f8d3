"""The command that finds a code from a name."""

import sys
from typing import TYPE_CHECKING

import click

from .shared import EXIT_STATUS, NO_ANSWER, gateway_options, with_engine

if TYPE_CHECKING:
    from ...contracts.search import SearchResult
    from ..engine import Engine


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--market", metavar="CN|HK|US", help="Only this market.")
@click.option("--type", "kind", metavar="stock|index|etf|fund", help="Only this type.")
@click.option("--limit", type=int, default=10, show_default=True, help="Show at most this many.")
@click.option("--wait", is_flag=True, help="First load the slow lists too, which can take two minutes.")
@click.option(
    "--format",
    "output",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    show_default=True,
)
@gateway_options
def search(
    query: tuple[str, ...], market: str | None, kind: str | None, limit: int, wait: bool, output: str
) -> None:
    """Find instruments by code, name, pinyin or initials, such as 茅台, maotai or gzmt."""
    from ..display.spreadsheets import as_csv
    from ..search.directory import Directory
    from ..search.name_index import NameIndex
    from ..search.summary import notices, rows
    from .output import write_text

    async def run(engine: "Engine") -> "SearchResult":
        if wait:
            await engine.part(NameIndex).load_whole()
        return await engine.part(Directory).search(" ".join(query), market, kind, limit)

    result = with_engine(run)
    for notice in notices(result):
        click.secho(notice, fg="yellow", err=True)
    if output == "json":
        write_text(result.model_dump_json() + "\n")
    elif output == "csv":
        write_text(as_csv(rows(result)))
    else:
        for match in result.matches:
            mark = "  (delisted)" if match.delisted else ""
            write_text(f"{match.symbol:<11} {match.type:<6} {match.name}{mark}\n")
    sys.exit(EXIT_STATUS.get(result.status, NO_ANSWER))


COMMANDS: list[click.Command] = [search]
