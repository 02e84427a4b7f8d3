"""The `stream` command, which polls quotes."""

import json
import select
import sys
from functools import partial

import anyio
import click

from ...contracts.quotes import QuotesAnswer
from ..engine import Engine
from ..operations.quote import OPERATION, QuoteRequest
from ..operations.streaming import follow
from .commands import request_options, with_engine
from .output import write_notices, write_text
from .shared import exit_with, gateway_options

_INTERRUPTED = 130


@click.command()
@click.option("--interval", type=float, default=5, help="Seconds between polls: 3 or more. Default: 5.")
@click.option("--polls", type=click.IntRange(min=1), help="Stop after this many polls. Default: never.")
@request_options(OPERATION, without=["strict"])
@gateway_options
def stream(interval: float, polls: int | None, **fields: object) -> None:
    """Poll quotes, and print a line of JSON whenever one changes."""
    request = QuoteRequest.parse(fields)

    async def run(engine: Engine) -> QuotesAnswer:
        return await follow(partial(engine.context.run, OPERATION, request), _show, _sleep, interval, polls)

    try:
        exit_with(with_engine(run).status)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        pass  # The reader has had enough, which is how a stream usually ends.


def _show(answer: QuotesAnswer) -> None:
    write_notices(answer.warnings)
    for one in answer.quotes:
        line = json.dumps(one.model_dump(mode="json") | {"origin": answer.origin}, ensure_ascii=False)
        write_text(line + "\n")


async def _sleep(seconds: float) -> None:
    """Sleep, but notice a closed pipe where the system can: on a closed market a write may be days away."""
    with anyio.move_on_after(seconds):
        while True:
            if sys.platform != "win32":
                watch = select.poll()
                watch.register(sys.stdout, select.POLLERR | select.POLLHUP)
                if any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0)):
                    raise BrokenPipeError
            await anyio.sleep(0.5)
