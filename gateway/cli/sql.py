"""The command that runs a query."""

import click

from .shared import format_option, gateway_options, snapshot_option, strict_option


@click.command()
@click.argument("query")
@click.option("--as-of", metavar="DATE", help="Leave out what was not public on this day.")
@format_option
@snapshot_option
@strict_option
@gateway_options
def sql(query: str, as_of: str | None, output: str) -> None:
    """One read-only SELECT, in DuckDB's dialect, over a snapshot or linked tables.

    A snapshot's views are bars, bars_adjusted, navs, instruments, fundamentals and fundamentals_versions.
    "DESCRIBE bars" lists the columns of one.
    """
    from ..sql import Sql
    from .table_output import show_table

    show_table(lambda engine: engine.part(Sql).run(query, as_of=as_of), output)


COMMANDS: list[click.Command] = [sql]
