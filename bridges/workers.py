"""Warm subprocesses for vendor libraries, which print, block and keep process-wide state."""

from contextlib import suppress
from functools import partial
from typing import Literal, TypeVar

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import BaseModel, ValidationError

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .call import Call
from .children import ThreadedProcess, start_program
from .programs.messages import READY, Envelope, WorkerRequest
from .tap import current_tap
from .wire import MAX_REPLY_BYTES, too_large

Program = Literal["akshare_nav", "baostock_query", "yahoo_chart"]
_Result = TypeVar("_Result", bound=BaseModel)

_START_SECONDS = 120
_PIPE_ERRORS = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class WorkerDefect(RuntimeError):
    """A worker's program failed by itself. That is our fault or the installation's, never a vendor's."""


class Workers:
    """Workers run one fixed program, in as many processes as there are calls at once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._idle: list[_Worker] = []

    @property
    def warm(self) -> bool:
        return any(worker.ready for worker in self._idle)

    async def ask(self, request: BaseModel, result: type[_Result], call: Call | None = None) -> _Result:
        # A request without a call is housekeeping, such as a logout, and is no part of any read.
        if call is not None and isinstance(request, WorkerRequest) and (tap := current_tap()):
            reply = await tap.worker(request, partial(self._exchange, call=call))
        else:
            reply = await self._exchange(request, call)
        if reply.defect is not None:
            raise WorkerDefect(f"The {self._program} worker failed:\n{reply.defect}")
        if failure := reply.failure:
            raise VendorFailure(**dict(failure))
        try:
            return result.model_validate(reply.result)
        except ValidationError:
            raise invalid("the reply has an unexpected shape") from None

    async def _exchange(self, request: BaseModel, call: Call | None) -> Envelope:
        worker = await self._take()
        try:
            if call is not None and not worker.ready:
                with call.queued():
                    await worker.wait_until_ready()
            return await worker.exchange(request)
        finally:
            if worker.usable:
                self._idle.append(worker)
            else:
                await worker.kill()

    async def _take(self) -> "_Worker":
        while self._idle:
            worker = self._idle.pop()
            if worker.usable:
                return worker
            await worker.kill()
        return _Worker(await start_program(f"{__package__}.programs.{self._program}"))

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().kill()


class _Worker:
    def __init__(self, process: Process | ThreadedProcess) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._requests = process.stdin
        self._replies = BufferedByteReceiveStream(process.stdout)
        self._started_at = anyio.current_time()
        self._in_sync = True
        self.ready = False

    @property
    def usable(self) -> bool:
        """Tell whether it can be reused. One left in mid-request would give its late reply to the next."""
        stuck = not self.ready and anyio.current_time() - self._started_at > _START_SECONDS
        return self._in_sync and not stuck and self._process.returncode is None

    async def wait_until_ready(self) -> None:
        # Whatever was printed before the program took its pipe comes first.
        while not self.ready:
            self.ready = (await self._line()).endswith(READY)

    async def exchange(self, request: BaseModel) -> Envelope:
        await self.wait_until_ready()
        self._in_sync = False
        with suppress(*_PIPE_ERRORS):  # a dead worker shows in the read that follows
            await self._requests.send(request.model_dump_json().encode() + b"\n")
        try:
            reply = Envelope.model_validate_json(await self._line())
        except ValidationError:  # a frame carries parts of the vendor's reply, however deeply they nest
            raise invalid("its library's result could not be read") from None
        self._in_sync = reply.defect is None
        return reply

    async def _line(self) -> bytes:
        try:
            return await self._replies.receive_until(b"\n", 2 * MAX_REPLY_BYTES)
        except anyio.DelimiterNotFound:
            self._in_sync = False
            raise too_large() from None
        except _PIPE_ERRORS:
            self._in_sync = False
            raise VendorFailure(Outcome.VENDOR_ERROR, "its library's process ended", transient=True) from None

    async def kill(self) -> None:
        with suppress(OSError):
            self._process.kill()
        with anyio.move_on_after(2, shield=True), suppress(*_PIPE_ERRORS):
            await self._process.aclose()
