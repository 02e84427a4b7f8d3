"""The `fundamentals` command."""

from typing import Any

import click

from .shared import format_option, gateway_options, snapshot_option, strict_option


@click.command()
@click.argument("code")
@click.option(
    "--statement", metavar="income|balance|cashflow|indicators", default="income", show_default=True
)
@click.option("--as-of", metavar="DATE", help="Required. Only what was public on this day is given.")
@click.option("--start", metavar="DATE", help="Earliest end of a period. Default: three calendar years back.")
@click.option("--end", metavar="DATE", help="Latest end of a period.")
@click.option("--fields", metavar="A,B|all", help="The vendor's field names. Default: the main figures.")
@click.option("--cache", metavar="auto|refresh|only", default="auto")
@format_option
@snapshot_option
@strict_option
@gateway_options
def fundamentals(output: str, **fields: Any) -> None:
    """A mainland company's statements, as they were public on a day."""
    from ..datasets.fundamentals import Fundamentals
    from .table_output import show_table

    show_table(lambda engine: engine.part(Fundamentals).query(**fields), output)


COMMANDS: list[click.Command] = [fundamentals]
