"""Starting child processes."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process

_POLL_SECONDS = 0.005
# A list of what to keep, because no list of what is secret could be complete.
_INHERITED = frozenset(
    {"APPDATA", "CURL_CA_BUNDLE", "DYLD_LIBRARY_PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "LOCALAPPDATA"}
    | {"PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"}
    | {"SSL_CERT_FILE", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "TZ", "USERPROFILE", "WINDIR"}
)


async def start_program(module: str, *arguments: str) -> "Process | ThreadedProcess":
    """Start one of our fixed programs in a process that sees no key."""
    environment = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    environment |= {"PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}
    # -P: a file in the working folder must not stand in for a library.
    return await open_process(
        [sys.executable, "-P", "-m", module, *arguments], stderr=DEVNULL, env=environment
    )


async def open_process(command: Sequence[str], **options: Any) -> "Process | ThreadedProcess":
    """Start a command with pipes to its stdin and stdout, on any event loop."""
    process: Process | ThreadedProcess
    with anyio.CancelScope(shield=True):  # a cancellation would leave the process without an owner
        try:
            process = await anyio.open_process(command, **options)
        except NotImplementedError:
            process = ThreadedProcess(Popen(command, bufsize=0, stdin=PIPE, stdout=PIPE, **options))
    return process


class ThreadedProcess:
    """This process serves an event loop that cannot start one, such as Jupyter's on Windows.

    It wraps a `Popen` with unbuffered pipes, which threads read and write.
    """

    def __init__(self, popen: Popen[bytes]) -> None:
        self._popen, self.pid = popen, popen.pid
        self.stdin = _Pipe(popen.stdin) if popen.stdin else None
        self.stdout = _Pipe(popen.stdout) if popen.stdout else None
        self.stderr = _Pipe(popen.stderr) if popen.stderr else None

    @property
    def returncode(self) -> int | None:
        return self._popen.poll()

    async def wait(self) -> int:
        while (status := self.returncode) is None:
            await anyio.sleep(_POLL_SECONDS)
        return status

    def kill(self) -> None:
        self._popen.kill()

    async def aclose(self) -> None:
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            await pipe.aclose()
        await self.wait()


class _Pipe(ByteReceiveStream, ByteSendStream):
    """A pipe carries bytes one way. A cancelled read goes on in its thread, and the next gets its bytes."""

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
