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
def stoppable(next_step: Callable[[], str]) -> Iterator[None]:
    """Treats `kill` and a closed terminal as Ctrl-C, so that the block cleans up and the user is told."""
    stopped_by: int = signal.SIGINT

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal stopped_by
        stopped_by = number
        on_ctrl_c = signal.getsignal(signal.SIGINT)  # a running event loop has its own
        (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(signal.SIGINT, frame)

    in_main_thread = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, stays so.
    taken = [one for one in _REQUESTS_TO_END if in_main_thread and signal.getsignal(one) == signal.SIG_DFL]
    for one in taken:
        signal.signal(one, interrupt)
    try:
        yield
    except BaseException as error:
        # DuckDB turns an interruption into an error of its own.
        if not any(isinstance(one, KeyboardInterrupt) for one in (error, error.__cause__, error.__context__)):
            raise
        click.echo(f"\nStopped. {next_step()}", err=True)
        sys.exit(128 + stopped_by)
    finally:
        for one in taken:
            signal.signal(one, signal.SIG_DFL)
