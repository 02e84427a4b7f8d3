"""The commands that read latest quotes."""

import json
import os
import select
import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from .shared import (
    EXIT_STATUS,
    NO_ANSWER,
    Command,
    format_option,
    gateway_options,
    strict_option,
    with_engine,
)

if TYPE_CHECKING:
    from ...contracts.quotes import QuotesAnswer
    from ..engine import Engine

_INTERRUPTED = 130
_SHOWN = ("symbol", "name", "state", "last", "currency", "change_percent", "volume", "time", "age_seconds")
_SHOWN_TOO = ("session", "source", "verdict")


def _quote_options(command: Command) -> Command:
    for option in (
        gateway_options,
        click.option("--provider", metavar="NAME", help="Ask this provider alone."),
        click.option("--type", metavar="stock|index|etf", help="Settles an ambiguous code."),
        click.option("--market", metavar="CN|HK|US", help="Settles an ambiguous code."),
        click.argument("codes", nargs=-1, required=True),
    ):
        command = option(command)
    return command


@click.command()
@format_option
@strict_option
@_quote_options
def quote(output: str, **fields: object) -> None:
    """Latest quotes of up to 100 stocks, indices or ETFs."""
    from ..display.spreadsheets import as_csv
    from ..quotes.latest import Quotes
    from .output import write_notices, write_text

    answer = with_engine(lambda engine: engine.part(Quotes).latest(**fields))
    write_notices(answer.warnings)
    if output == "json":
        write_text(answer.model_dump_json() + "\n")
    elif output == "csv":
        rest = ("previous_close", "open", "high", "low", "amount")
        write_text(as_csv(answer.table(*_SHOWN, *_SHOWN_TOO, *rest)))
    else:
        from ..display.summary import cell_text
        from .tables import print_whole, text_table

        rows = answer.table(*_SHOWN, *_SHOWN_TOO)
        lines = [["-" if cell is None else cell_text(cell) for cell in row] for row in rows.data]
        print_whole(text_table(rows.columns, lines, numbers=(3, 5, 6, 8)))
    sys.exit(EXIT_STATUS.get(answer.status, NO_ANSWER))


@click.command()
@click.option("--interval", type=float, default=5, help="Seconds between polls: 3 or more. Default: 5.")
@click.option("--polls", type=click.IntRange(min=1), help="Stop after this many polls. Default: never.")
@_quote_options
def stream(interval: float, polls: int | None, **fields: object) -> None:
    """Poll quotes, and print a line of JSON whenever one changes."""
    from ..quotes.latest import Quotes
    from ..quotes.streaming import follow

    async def run(engine: "Engine") -> "QuotesAnswer":
        return await follow(partial(engine.part(Quotes).latest, **fields), _show, _sleep, interval, polls)

    try:
        sys.exit(EXIT_STATUS.get(with_engine(run).status, NO_ANSWER))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again on exit


def _show(answer: "QuotesAnswer") -> None:
    from .output import write_notices, write_text

    write_notices(answer.warnings)
    for one in answer.quotes:
        line = json.dumps(one.model_dump(mode="json") | {"origin": answer.origin}, ensure_ascii=False)
        try:
            write_text(line + "\n")
        except OSError as error:
            if sys.platform == "win32":  # it reports a closed pipe as an invalid argument
                raise BrokenPipeError from error
            raise


async def _sleep(seconds: float) -> None:
    """Watches the pipe where the system can: on a closed market the next write may be days away."""
    import anyio

    with anyio.move_on_after(seconds):
        while True:
            if sys.platform != "win32":
                watch = select.poll()
                watch.register(sys.stdout, select.POLLERR | select.POLLHUP)
                if any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0)):
                    raise BrokenPipeError
            await anyio.sleep(0.5)


COMMANDS: list[click.Command] = [quote, stream]
