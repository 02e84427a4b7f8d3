"""The command that sets instruments side by side."""

import sys
from typing import TYPE_CHECKING

import click

from .shared import (
    EXIT_STATUS,
    NO_ANSWER,
    chart_option,
    format_option,
    gateway_options,
    snapshot_option,
    strict_option,
    with_engine,
)

if TYPE_CHECKING:
    from ...contracts.comparison import Comparison


@click.command()
@click.argument("codes", nargs=-1, required=True)
@click.option("--start", metavar="DATE", help="First day. Default: a year before the end.")
@click.option("--end", metavar="DATE", help="Last day, inclusive. Default: today.")
@click.option("--cache", metavar="auto|refresh|only", help="Default: auto.")
@click.option("--as-of", metavar="DATE", help="Leave out what came after this day.")
@format_option
@chart_option
@snapshot_option
@strict_option
@gateway_options
def compare(codes: tuple[str, ...], output: str, chart: str | None, **fields: object) -> None:
    """Return, drawdown, volatility and correlations of up to 50 instruments. For a NAV, write 161725.OF.

    CSV holds the series, each at 100 on the close that its return starts from.
    """
    from .. import comparing
    from ..display import summary
    from ..display.spreadsheets import as_csv
    from .output import write_notices, write_text

    comparison = with_engine(lambda engine: comparing.compare(engine, codes, fields))
    write_notices(summary.comparison_notices(comparison))
    if output == "table":
        _print(comparison)
    else:
        write_text(comparison.model_dump_json() + "\n" if output == "json" else as_csv(comparison.rows))
    if chart and comparison.rows.data:
        from ..charts import comparison_chart, write_chart

        write_chart(comparison_chart(comparison), chart)
    sys.exit(EXIT_STATUS.get(comparison.status, NO_ANSWER))


def _print(comparison: "Comparison") -> None:
    from ..display import summary
    from .tables import print_whole, text_table

    lines = [summary.compared_facts(one) for one in comparison.instruments]
    print_whole(text_table(list(lines[0]), [list(line.values()) for line in lines], numbers=range(1, 4)))
    if related := comparison.correlation:
        rows = [
            [symbol, *("-" if value is None else f"{value:.2f}" for value in row)]
            for symbol, row in zip(related.symbols, related.matrix, strict=True)
        ]
        heading = f"correlation, {related.days} shared days"
        print_whole(text_table([heading, *related.symbols], rows, numbers=range(1, len(rows) + 1)))


COMMANDS: list[click.Command] = [compare]
