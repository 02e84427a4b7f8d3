"""An engine on a thread of its own, so that it works from any thread and inside any event loop."""

import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TypeVar

from anyio.from_thread import start_blocking_portal

from ...contracts.errors import CrossquoteError
from ..engine import Engine
from ..starting import Options, started

_Result = TypeVar("_Result")


class EngineThread:
    def __init__(self, options: Options) -> None:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._engine = stack.enter_context(self._portal.wrap_async_context_manager(started(options)))
            self._stack: ExitStack | None = stack.pop_all()
        self._process = os.getpid()
        self._thread = self._portal.call(threading.get_ident)

    def submit(self, work: Callable[[Engine], Awaitable[_Result]]) -> Future[_Result]:
        if self._process != os.getpid():
            raise CrossquoteError("A gateway does not survive a fork. Create one in each process.")
        if self._stack is None:
            raise CrossquoteError("This gateway is closed. Create another.")
        return self._portal.start_task_soon(work, self._engine)

    def close(self) -> None:
        stack, self._stack = self._stack, None
        if stack is None or self._process != os.getpid():
            return
        if threading.get_ident() == self._thread:  # the garbage collector runs on any thread
            threading.Thread(target=stack.close).start()
        else:
            stack.close()
