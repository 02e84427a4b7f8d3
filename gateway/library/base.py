"""What `Gateway` and `AsyncGateway` share: how they start, and how they run an operation."""

import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypeVar

from anyio.from_thread import start_blocking_portal

from ...contracts.answer import Answer, Result, Rows
from ...contracts.errors import CrossquoteError
from ...providers import Provider
from ..configuration import Clock, Location, system_clock
from ..display import notebook
from ..engine import Engine
from ..operations.operation import A, Operation, R
from ..starting import Options, started
from .keywords import Day

if TYPE_CHECKING:
    from ..sandboxed import Sandbox

_Result = TypeVar("_Result")

# The contracts lie below the code that displays them, so the library gives them these methods.
for _kind in (Result, Rows):
    for _name in ("__repr__", "__str__"):
        setattr(_kind, _name, notebook.short_repr)
    _kind._repr_html_ = notebook.as_html  # type: ignore[union-attr]


class EngineThread:
    """An engine on a thread of its own, so that it works from any thread and inside any event loop."""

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


class BaseGateway:
    def __init__(
        self,
        config: Location | Mapping[str, Any] | None = None,
        *,
        home: Location | None = None,
        sandbox: "bool | Sandbox" = False,
        clock: Clock = system_clock,
        providers: Sequence[type[Provider]] | None = None,
        snapshot: Location | None = None,
        as_of: Day = None,
        strict: bool = False,
    ) -> None:
        """Start a gateway.

        Args:
            config: A settings file, or its tables as a mapping. Default: `config.toml` in the home, if any.
            home: The folder of settings, cache and state. Default: `CROSSQUOTE_HOME`, or the user's folders.
            sandbox: Use stand-in vendors with made-up numbers, and a throwaway home.
            clock: Gives the time, with its zone.
            providers: Provider classes to use in place of the installed ones.
            snapshot: Answer from this snapshot alone, given by name or folder.
            as_of: Show nothing that was not public by the end of this day. No read can lift it.
            strict: Every read raises `StrictError` unless it is complete, fresh and without an open conflict.
        """
        self._thread = EngineThread(Options(config, home, sandbox, clock, providers, snapshot, as_of, strict))
        self._close = weakref.finalize(self, self._thread.close)

    def _submit(self, operation: Operation[R, A], fields: Mapping[str, object]) -> Future[A]:
        request: Any = operation.request.parse(fields)

        async def run(engine: Engine) -> Any:
            answer = await engine.context.run(operation, request)
            if isinstance(answer, Answer):
                return answer.with_page(request.offset or 0, request.limit)
            return answer

        return self._thread.submit(run)
