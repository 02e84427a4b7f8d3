"""Ending a snapshot command cleanly when it is told to stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

import click

_REQUESTS_TO_END = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stoppable(next_step: Callable[[], str], *, runs_event_loop: bool = False) -> Iterator[None]:
    """Treats `kill` and a closed terminal as Ctrl-C, so that the block cleans up and the user is told."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        on_ctrl_c = signal.getsignal(signal.SIGINT)
        if not (runs_event_loop and callable(on_ctrl_c)):
            raise KeyboardInterrupt
        on_ctrl_c(signal.SIGINT, frame)  # the loop's own, which cancels its tasks in good order

    wanted = _REQUESTS_TO_END if runs_event_loop else [*_REQUESTS_TO_END, signal.SIGINT]
    in_main_thread = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, stays so.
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
