"""A child process for an event loop that cannot start one, such as the one that Jupyter sets on Windows."""

import asyncio
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from signal import Signals
from typing import IO, Any

import anyio
from anyio.abc import ByteStream, Process

_POLL_SECONDS = 0.005


class ThreadedProcess(Process):
    """Wraps a `Popen` with unbuffered pipes, which threads read and write."""

    def __init__(self, popen: subprocess.Popen[bytes]) -> None:
        self._popen = popen
        self._pipes = [_Pipe(pipe) if pipe else None for pipe in (popen.stdin, popen.stdout, popen.stderr)]

    @property
    def stdin(self) -> ByteStream | None:
        return self._pipes[0]

    @property
    def stdout(self) -> ByteStream | None:
        return self._pipes[1]

    @property
    def stderr(self) -> ByteStream | None:
        return self._pipes[2]

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def returncode(self) -> int | None:
        return self._popen.poll()

    async def wait(self) -> int:
        while (status := self.returncode) is None:
            await anyio.sleep(_POLL_SECONDS)
        return status

    def terminate(self) -> None:
        self._popen.terminate()

    def kill(self) -> None:
        self._popen.kill()

    def send_signal(self, signal: Signals) -> None:
        self._popen.send_signal(signal)

    async def aclose(self) -> None:
        for pipe in filter(None, self._pipes):
            await pipe.aclose()
        await self.wait()


class _Pipe(ByteStream):
    """Carries bytes one way. A cancelled read goes on in its thread, and the next read gets its bytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pending: Future[Any] | None = None
        self._closed = False

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if chunk := await self._finish(self._pending or self._start(lambda: self._file.read(max_bytes))):
            return bytes(chunk)
        raise anyio.EndOfStream

    async def send(self, item: bytes) -> None:
        def write() -> None:
            rest = memoryview(item)
            while rest:
                rest = rest[self._file.write(rest) :]

        if self._pending:
            await self._finish(self._pending)
        await self._finish(self._start(write))

    async def send_eof(self) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._closed = True
        if self._pending:  # on Windows, closing a file waits for the thread that uses it
            self._pending.add_done_callback(lambda _: self._file.close())
        else:
            self._file.close()

    def _start(self, work: Callable[[], object]) -> Future[Any]:
        if self._closed:
            raise anyio.ClosedResourceError
        future = self._pending = Future[Any]()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work())
            except OSError as error:
                future.set_exception(error)

        # Not from a pool, which idle children would use up, and for which Python waits at exit.
        threading.Thread(target=run, name="crossquote-pipe", daemon=True).start()
        return future

    async def _finish(self, future: Future[Any]) -> Any:
        result = await asyncio.wrap_future(future)
        self._pending = None
        return result
