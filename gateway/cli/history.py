"""The commands that read one series."""

import sys

import click

from .shared import (
    EXIT_STATUS,
    NO_ANSWER,
    Command,
    chart_option,
    format_option,
    gateway_options,
    loading,
    snapshot_option,
    strict_option,
    with_engine,
)


def _history_options(command: Command) -> Command:
    for option in reversed(
        (
            click.argument("code"),
            click.option("--start", metavar="DATE", help="First day. Default: a year before the end."),
            click.option("--end", metavar="DATE", help="Last day, inclusive. Default: today."),
            click.option("--from", "from_", hidden=True),
            click.option("--to", hidden=True),
            click.option("--market", metavar="CN|HK|US", help="Settles an ambiguous code."),
            click.option("--type", metavar="stock|index|etf|fund", help="Settles an ambiguous code."),
            click.option("--frequency", metavar="daily|weekly|monthly", help="Default: daily."),
            click.option("--adjust", metavar="none|forward|backward", help="Default: none, as traded."),
            click.option(
                "--metrics",
                metavar="LIST",
                multiple=True,
                help="From period_return, interval_return, max_drawdown, volatility, high, low and "
                "price_change, with commas between. Default: all but the last.",
            ),
            click.option("--cache", metavar="auto|refresh|only", help="Default: auto."),
            click.option("--provider", metavar="NAME", help="Take the values from this provider alone."),
            click.option("--as-of", metavar="DATE", help="Leave out what came after this day."),
            click.option("--limit", type=int, help="Show at most this many rows."),
            click.option("--offset", type=int, help="Skip this many rows."),
            format_option,
            chart_option,
            snapshot_option,
            strict_option,
            gateway_options,
        )
    ):
        command = option(command)
    return command


def _show_history(nav: bool, output: str, metrics: tuple[str, ...], fields: dict[str, object]) -> None:
    with loading():
        from ...contracts.request import HistoryRequest
        from .output import write_answer

    chart = fields.pop("chart")
    request = HistoryRequest.parse(fields | {"metrics": metrics if any(map(str.strip, metrics)) else None})
    answer = with_engine(lambda engine: engine.history("unit_nav" if nav else "market_price", request))
    paged = request.limit is not None or request.offset is not None
    write_answer(answer.with_page(request.offset or 0, request.limit), output, abridge=not paged)
    if chart and answer.rows.data:
        from ..charts import history_chart, write_chart

        write_chart(history_chart(answer), str(chart))
    sys.exit(EXIT_STATUS.get(answer.status, NO_ANSWER))


@click.command()
@_history_options
def history(output: str, metrics: tuple[str, ...], **fields: object) -> None:
    """Prices of a stock, index or ETF, such as 600519.SH, 000300.SH, 00700.HK or AAPL."""
    _show_history(False, output, metrics, fields)


@click.command()
@_history_options
def nav(output: str, metrics: tuple[str, ...], **fields: object) -> None:
    """Unit NAVs of a mainland fund, such as 161725."""
    _show_history(True, output, metrics, fields)


COMMANDS: list[click.Command] = [history, nav]
