"""A mounted server that is a local command."""

import logging
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TextIO, cast

import anyio
from anyio.abc import TaskGroup

# The SDK's own transport parses into models and has no size limit, but its process handling is portable.
from mcp.client.stdio import (
    _create_platform_compatible_process,
    _get_executable_command,
    _get_server_environment,
    _stop_server_process,
    _terminate_process_tree,
)
from mcp.os.win32.utilities import FallbackProcess

from .framing import Lines, Oversize
from .native_channel import Failure, Json, SharedStream, encoded, over_budget
from .secrets import Secrets
from .threaded_process import ThreadedProcess

_REMEDY = "run the mount's command by hand to see why"
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)

_log = logging.getLogger("crossquote")


class StdioChannel(SharedStream):
    def __init__(
        self, command: Sequence[str], cwd: str | None, environment: Mapping[str, str], secrets: Secrets
    ) -> None:
        super().__init__(secrets)
        self._command, self._cwd, self._environment = command, cwd, environment
        self._process: Any = None
        self._last_words = ""
        self._outbox, self._unsent = anyio.create_memory_object_stream[bytes](64)

    async def open(self, tasks: TaskGroup) -> None:
        try:
            with anyio.CancelScope(shield=True):
                self._process = await self._start()
        except (OSError, ValueError) as error:
            cause = self._secrets.scrub(f"the command could not be started ({error})")
            raise Failure("down", cause, "correct the mount's `command` or `cwd`") from None
        for job in (self._read, self._write, self._read_errors):
            tasks.start_soon(job)

    async def send(self, message: Json) -> None:
        # One writer, so that a cancelled call never leaves half a line behind.
        try:
            await self._outbox.send(encoded(message) + b"\n")
        except _CLOSED:
            raise Failure("down", "the command has ended", _REMEDY) from None

    async def aclose(self) -> None:
        self._end("the command was stopped", "send the call again")
        self._outbox.close()
        self._unsent.close()
        if self._process is not None:
            await _stop_server_process(self._process)
            with suppress(*_CLOSED):
                await self._process.stderr.aclose()
            if sys.platform != "win32":  # where closing the job has already ended the command's own children
                await _terminate_process_tree(self._process)

    async def _start(self) -> Any:
        program, arguments = await _get_executable_command(self._command[0]), list(self._command[1:])
        environment, errors = _get_server_environment(dict(self._environment)), cast(TextIO, subprocess.PIPE)
        try:
            process: Any = await _create_platform_compatible_process(
                program, arguments, environment, errors, self._cwd
            )
        except NotImplementedError:
            return ThreadedProcess.start(
                [program, *arguments], stderr=errors, env=environment, cwd=self._cwd, start_new_session=True
            )
        if isinstance(process, FallbackProcess):
            # The SDK's own way round such a loop on Windows has no stderr, and its reads cannot be cancelled.
            pipes = ThreadedProcess(process.popen)
            vars(process).update(stdin=pipes.stdin, stdout=pipes.stdout, stderr=pipes.stderr)
        return process

    async def _write(self) -> None:
        with suppress(*_CLOSED):
            async for line in self._unsent:
                await self._process.stdin.send(line)

    async def _read(self) -> None:
        lines = Lines()
        with suppress(*_CLOSED):
            async for chunk in self._process.stdout:
                for line in lines.feed(chunk):
                    if isinstance(line, Oversize):
                        self._fail_owner(line, over_budget())
                    else:
                        self._received(line)
        with anyio.move_on_after(0.2):
            await self._process.wait()
        status = "" if self._process.returncode is None else f" with status {self._process.returncode}"
        said = f", after writing {self._last_words!r}" if self._last_words else ""
        self._end(f"the command ended{status}{said}", _REMEDY)

    async def _read_errors(self) -> None:
        """Not inherited, because a server may print the key that it was given."""
        lines = Lines(64 * 1024)
        with suppress(*_CLOSED):
            async for chunk in self._process.stderr:
                for line in lines.feed(chunk):
                    if line.strip() and not isinstance(line, Oversize):
                        text = self._secrets.scrub(line.decode(errors="replace"))
                        self._last_words = text[:300]
                        _log.info("%s: %s", self._command[0], text)
