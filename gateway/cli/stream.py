"""The `stream` command, which polls quotes."""

import json
import select
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count

import anyio
import click

from ...contracts.errors import RequestError
from ...contracts.quotes import QuotesAnswer
from ...policies.quotes import MIN_INTERVAL, next_wait
from ..engine import Engine
from ..operations.quote import OPERATION, QuoteRequest
from .commands import request_options, with_engine
from .output import write_notices, write_text
from .shared import exit_with, gateway_options

_INTERRUPTED = 130
# The time is left out, since vendors' stamps run on while nothing trades.
_VALUES = {"state", "session", "last", "previous_close", "open", "high", "low", "volume", "amount"}
_LONGEST_INTERVAL = 86400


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


async def follow(
    read: Callable[[], Awaitable[QuotesAnswer]],
    show: Callable[[QuotesAnswer], None],
    sleep: Callable[[float], Awaitable[None]],
    interval: float,
    polls: int | None = None,
) -> QuotesAnswer:
    """Give `show` each answer with only its changed quotes and new warnings, and return the last whole."""
    if not MIN_INTERVAL <= interval <= _LONGEST_INTERVAL:
        raise RequestError(
            f"interval: give {MIN_INTERVAL:g} to {_LONGEST_INTERVAL} seconds. Vendors ban faster polling."
        )
    shown: dict[str, object] = {}
    warned: list[str] = []
    failures = 0
    for poll in count(1):
        answer = await read()
        changed = []
        for quote in answer.quotes:
            values = quote.model_dump(include=_VALUES), quote.verdict == "conflict"
            if quote.source and shown.get(quote.code) != values:
                shown[quote.code] = values
                changed.append(quote)
        news = [warning for warning in answer.warnings if warning not in warned]
        warned = answer.warnings
        show(answer.model_copy(update={"quotes": changed, "warnings": news}))
        if poll == polls or answer.status == "unsupported":
            break
        failures = failures + 1 if answer.status == "unavailable" else 0
        sessions = {quote.session for quote in answer.quotes if quote.source}
        await sleep(next_wait(interval, failures, quiet=bool(sessions) and sessions <= {"closed", "break"}))
    return answer
