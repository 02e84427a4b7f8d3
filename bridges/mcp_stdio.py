"""The MCP client's transport to a local command.

The SDK's own transport parses messages into models and has no size limit, so only its process handling is
used.
"""

import logging
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TextIO, cast

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32 import utilities as windows

from .children import ThreadedProcess, open_process
from .framing import LineSplitter, Oversize
from .mcp_channel import Json, McpFailure, SharedStream, encoded
from .secrets import Secrets

_EXIT_SECONDS = 2.0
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
        self._last_stderr = ""
        self._outbox, self._unsent = anyio.create_memory_object_stream[bytes](64)

    async def open(self, tasks: TaskGroup) -> None:
        try:
            with anyio.CancelScope(shield=True):
                await self._start()
        except (OSError, ValueError) as error:
            cause = self._secrets.scrub(f"the command could not be started ({error})")
            raise McpFailure("down", cause, "correct the mount's `command` or `cwd`") from None
        for job in (self._read, self._write, self._read_errors):
            tasks.start_soon(job)

    async def send(self, message: Json) -> None:
        # One writer, so that a cancelled call never leaves half a line behind.
        try:
            await self._outbox.send(encoded(message) + b"\n")
        except _CLOSED:
            raise McpFailure("down", "the command has ended", _REMEDY) from None

    async def aclose(self) -> None:
        self._end("the command was stopped", "send the call again")
        self._outbox.close()
        self._unsent.close()
        if self._process is None:
            return
        # The protocol's order: close stdin, give the command time to exit, then end it with its children.
        with anyio.move_on_after(_EXIT_SECONDS), suppress(*_CLOSED):
            await self._process.stdin.aclose()
            await self._process.wait()
        if sys.platform == "win32":
            await windows.terminate_windows_process_tree(self._job_owner)
        else:
            await terminate_posix_process_tree(self._process, _EXIT_SECONDS)
        with anyio.move_on_after(_EXIT_SECONDS), suppress(*_CLOSED):
            await self._process.aclose()

    async def _start(self) -> None:
        if sys.platform == "win32":
            program = await anyio.to_thread.run_sync(windows.get_windows_executable_command, self._command[0])
            # Names ignore case here, and the SDK's are in capitals.
            named = {name.upper(): value for name, value in self._environment.items()}
            self._process = self._job_owner = await windows.create_windows_process(
                program,
                list(self._command[1:]),
                get_default_environment() | named,
                cast(TextIO, subprocess.PIPE),
                self._cwd,
            )
            if isinstance(self._process, windows.FallbackProcess):
                # That has no stderr, and its reads cannot be cancelled.
                self._process = ThreadedProcess(self._process.popen)
        else:
            environment = {**get_default_environment(), **self._environment}
            self._process = await open_process(
                self._command, stderr=subprocess.PIPE, env=environment, cwd=self._cwd, start_new_session=True
            )

    async def _write(self) -> None:
        with suppress(*_CLOSED):
            async for line in self._unsent:
                await self._process.stdin.send(line)

    async def _read(self) -> None:
        lines = LineSplitter()
        with suppress(*_CLOSED):
            async for chunk in self._process.stdout:
                for line in lines.feed(chunk):
                    self._received(line)
        with anyio.move_on_after(0.2):
            await self._process.wait()
        status = "" if self._process.returncode is None else f" with status {self._process.returncode}"
        said = f", after writing {self._last_stderr!r}" if self._last_stderr else ""
        self._end(f"the command ended{status}{said}", _REMEDY)

    async def _read_errors(self) -> None:
        """Log the command's stderr. It is not inherited, because a server may print its key there."""
        lines = LineSplitter(64 * 1024)
        with suppress(*_CLOSED):
            async for chunk in self._process.stderr:
                for line in lines.feed(chunk):
                    if line.strip() and not isinstance(line, Oversize):
                        text = self._secrets.scrub(line.decode(errors="replace"))
                        self._last_stderr = text[:300]
                        _log.info("%s: %s", self._command[0], text)
