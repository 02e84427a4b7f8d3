"""Gives each query a new process, and starts the next one ahead, since starting takes longer than most."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
from anyio.abc import Process

from ...bridges.call import Spawn
from ...bridges.children import ThreadedProcess, start_program
from . import limits
from .limits import Limits

_SPARE_SECONDS = 300.0


class QueryProcesses:
    def __init__(self, spawn: Spawn) -> None:
        self.slots = anyio.Semaphore(limits.AT_ONCE)
        self._spawn = spawn
        self._has_served = False
        self._spare: Process | ThreadedProcess | None = None
        self._spare_is_taken: anyio.Event | None = None  # None unless a spare is starting or waiting

    @asynccontextmanager
    async def new(self, allowed: Limits) -> AsyncIterator[Process | ThreadedProcess]:
        """Give a process that has run no query, and kill it afterwards."""
        process, self._spare = self._spare, None
        if process and self._spare_is_taken:
            self._spare_is_taken.set()
        if process and process.returncode is not None:
            await _end(process)
            process = None
        process = process or await _start(allowed)
        try:
            yield process
        finally:
            await _end(process)
        # A command makes only one query, so the first is no sign of more.
        if self._has_served and self._spare_is_taken is None:
            self._spare_is_taken = anyio.Event()
            self._spawn(partial(self._keep_spare, allowed, self._spare_is_taken))
        self._has_served = True

    async def _keep_spare(self, allowed: Limits, is_taken: anyio.Event) -> None:
        try:
            self._spare = await _start(allowed)
            with anyio.move_on_after(_SPARE_SECONDS):
                await is_taken.wait()
        finally:
            unused, self._spare, self._spare_is_taken = self._spare, None, None
            if unused:
                await _end(unused)


async def _start(allowed: Limits) -> Process | ThreadedProcess:
    return await start_program(f"{__package__}.program", *[limits.LOAD_ARROW] * allowed.whole)


async def _end(process: Process | ThreadedProcess) -> None:
    with suppress(OSError):
        process.kill()
    with anyio.move_on_after(2, shield=True), suppress(anyio.BrokenResourceError, OSError):
        await process.aclose()
