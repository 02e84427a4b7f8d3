"""From a shell's options to a running engine."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..contracts.errors import SettingsError
from ..providers import Provider
from .configuration import Clock, Location, configure, system_clock
from .engine import Engine

if TYPE_CHECKING:
    from .sandboxed import Sandbox


@dataclass(frozen=True)
class Options:
    config: Location | Mapping[str, Any] | None = None
    home: Location | None = None
    sandbox: "bool | Sandbox" = False
    clock: Clock = system_clock
    providers: Sequence[type[Provider]] | None = None


@asynccontextmanager
async def started(options: Options) -> AsyncIterator[Engine]:
    if options.clock().utcoffset() is None:
        raise SettingsError("The clock must give times with a time zone, as datetime.now(UTC) does.")
    with ExitStack() as stack:
        if options.sandbox:
            from .sandboxed import sandbox_configuration

            running = None if options.sandbox is True else options.sandbox
            configuration = stack.enter_context(sandbox_configuration(running, options.config, options.clock))
        else:
            configuration = configure(options.config, options.home, options.clock, options.providers)
        engine = Engine(configuration)
        stack.enter_context(engine.toolkit.secrets.kept_out_of_logs())
        async with engine.running():
            yield engine
