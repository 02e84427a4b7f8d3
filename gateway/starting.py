"""From a shell's options to a running engine."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from ..contracts.dates import parse_date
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
    snapshot: Location | None = None
    as_of: date | str | None = None
    strict: bool = False


@asynccontextmanager
async def started(options: Options) -> AsyncIterator[Engine]:
    if options.clock().utcoffset() is None:
        raise SettingsError("The clock must give times with a time zone, as datetime.now(UTC) does.")
    try:
        as_of = None if options.as_of is None else parse_date(options.as_of)
    except ValueError as error:
        raise SettingsError(f"as_of: {error}") from None
    with ExitStack() as stack:
        if options.sandbox:
            from .sandboxed import sandbox_configuration

            running = None if options.sandbox is True else options.sandbox
            configuration = stack.enter_context(sandbox_configuration(running, options.config, options.clock))
        else:
            configuration = configure(options.config, options.home, options.clock, options.providers)
        snapshot = None
        if options.snapshot is not None:
            from .snapshots.snapshot import Snapshot

            snapshot = Snapshot.open(options.snapshot, configuration.snapshots_dir)
        engine = Engine(configuration, snapshot, as_of, strict=options.strict)
        stack.enter_context(engine.toolkit.secrets.kept_out_of_logs())
        async with engine.running():
            yield engine
