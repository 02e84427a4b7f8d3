"""Where the two paths meet: the mounts of a running engine's settings, and one description of both."""

from typing import TYPE_CHECKING, Any

from .engine import Engine

if TYPE_CHECKING:
    from .native.mounts import Mounts


def mounts_of(engine: Engine) -> "Mounts":
    from .native.call_log import CallLog
    from .native.mounts import Mounts

    configuration, toolkit = engine.configuration, engine.toolkit
    file = configuration.settings.server.call_log
    call_log = CallLog(configuration.located(file), toolkit.secrets, configuration.clock) if file else None
    # A command starts in the settings' folder, so that its relative paths never depend on the host's.
    mounts = {
        name: mount.model_copy(update={"cwd": _folder(engine, mount.cwd)} if mount.command else {})
        for name, mount in configuration.settings.native.items()
    }
    return Mounts(mounts, toolkit.secrets, toolkit.logins, call_log, use_proxy=toolkit.use_proxy)


def _folder(engine: Engine, given: str | None) -> str | None:
    folder = engine.configuration.located(given or ".")
    return str(folder) if given or folder.is_dir() else None


async def described(engine: Engine, mounts: "Mounts | None") -> dict[str, Any]:
    return await engine.describe() | {"mounts": mounts.state() if mounts else []}
