"""All that a gateway is started with: settings, folders, clock and providers."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from platformdirs import PlatformDirs

from ..contracts.answer import Origin
from ..providers import Provider
from ..providers.registry import installed_providers
from .settings import Settings, checked_section, read_table

Clock = Callable[[], datetime]
Location = str | os.PathLike[str]


def system_clock() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    settings_file: Path | None
    settings_origin: str  # how an error names the settings
    settings_dir: Path
    cache_dir: Path
    state_dir: Path
    logins_dir: Path
    clock: Clock
    providers: Sequence[type[Provider]]
    environment: Mapping[str, str] = field(repr=False)  # where keys are looked up
    origin: Origin = "live"

    def located(self, path: str) -> Path:
        """Resolve a path from the settings against their folder, never against the working one."""
        return self.settings_dir / os.path.expanduser(path)  # noqa: PTH111

    @property
    def snapshots_dir(self) -> Path:
        return self.logins_dir.with_name("snapshots")


def configure(
    config: Location | Mapping[str, Any] | None = None,
    home: Location | None = None,
    clock: Clock = system_clock,
    providers: Sequence[type[Provider]] | None = None,
) -> Configuration:
    config_dir, cache_dir, state_dir, logins_dir = _folders(home or os.environ.get("CROSSQUOTE_HOME"))
    if config is None and not os.path.lexists(config_dir / "config.toml"):
        config = {}
    if isinstance(config, Mapping):
        table, file = config, None
    else:
        file = absolute(config or config_dir / "config.toml")
        table, config_dir = read_table(file), file.parent
    origin = str(file or "the settings")
    settings = checked_section(Settings, table, origin)
    if settings.cache.dir:
        # The cache gets a folder of its own inside the user's, which may hold other things.
        cache_dir = config_dir / os.path.expanduser(settings.cache.dir) / "crossquote"  # noqa: PTH111
    kinds = installed_providers() if providers is None else providers
    return Configuration(
        settings, file, origin, config_dir, cache_dir, state_dir, logins_dir, clock, kinds, os.environ
    )


def _folders(home: Location | None) -> tuple[Path, Path, Path, Path]:
    if home:
        root = absolute(home)
        return root, root / "cache", root / "state", root / "logins"
    user = PlatformDirs("crossquote", appauthor=False)
    return (
        user.user_config_path,
        user.user_cache_path,
        user.user_state_path / "state",
        user.user_data_path / "logins",
    )


def absolute(path: Location) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's version raises for an unknown user)
