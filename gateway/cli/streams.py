"""Standard streams that are closed, or that cannot take what is written to them."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import click

_FAILED = 2


class _Output(io.FileIO):
    """A stream that drops everything after its first failure, so that Python's flush at exit stays quiet."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        if self.failure is None:
            try:
                return super().write(data)
            except OSError as error:
                # Windows reports a closed pipe as an invalid argument.
                closed_pipe = sys.platform == "win32" and error.errno == errno.EINVAL
                self.failure = (
                    BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) if closed_pipe else error
                )
                if self.fileno() == 1:  # a notice that cannot be shown must not cost the answer
                    raise self.failure from None
        return len(data)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """End a command whose output is lost with one clear error, whichever library did the writing."""
    _fill_closed_streams()
    if _is_redirected(sys.stderr, sys.__stderr__):
        sys.stderr = _text_stream(_Output(2, "w", closefd=False), sys.stderr)
    if not _is_redirected(sys.stdout, sys.__stdout__):
        yield
        return
    output = _Output(1, "w", closefd=False)
    stdout = sys.stdout = _text_stream(output, sys.stdout)
    try:
        yield
    except Exception:
        if output.failure is None:
            raise
        sys.exit(1)  # quietly for a closed pipe: its reader has had enough, as `head` has
    finally:
        with suppress(OSError):
            stdout.flush()
        if output.failure and not isinstance(output.failure, BrokenPipeError):
            cause = "it is closed" if sys.__stdout__ is None else output.failure.strerror
            step = "Free some space, or send" if output.failure.errno == errno.ENOSPC else "Send"
            click.echo(f"Error: Cannot write to stdout: {cause}. {step} the output elsewhere.", err=True)
            sys.exit(_FAILED)


def _fill_closed_streams() -> None:
    """Open the null device for a closed stream, or the next file to be opened would get its output."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Writing to this stdout fails, as it should.
            opened = os.open(os.devnull, os.O_WRONLY if name == "stderr" else os.O_RDONLY)
            if opened != number:
                os.dup2(opened, number)
                os.close(opened)
            file = io.FileIO(number, "w" if number else "r", closefd=False)
            setattr(sys, name, io.TextIOWrapper(file, "utf-8", "replace"))


def _is_redirected(stream: TextIO, original: TextIO | None) -> bool:
    """Return whether we may replace a stream. A Windows console and an embedding program need their own."""
    return original is None or (stream is original and not stream.isatty())


def _text_stream(output: _Output, like: TextIO) -> TextIO:
    return io.TextIOWrapper(io.BufferedWriter(output), like.encoding, like.errors, line_buffering=True)
