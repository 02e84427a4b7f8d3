"""Starting the stand-in vendors, and a configuration that reaches no real one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from ..contracts.instrument import Market
from ..providers.registry import BUILT_IN
from ..sandbox import MADE_UP_KEYS, MADE_UP_SETTINGS, USUAL_SIZE, Fault, Sandbox
from ..sandbox import Market as MadeUpMarket
from .configuration import Clock, Configuration, Location, configure, system_clock
from .native.mount import Mount
from .packaged_calendars import packaged_calendar

__all__ = ["Fault", "Sandbox", "sandbox_configuration", "stand_ins"]

_FIRST_DAY = date(2005, 1, 1)


@cache
def _sessions(market: Market, last_year: int) -> list[date]:
    days = packaged_calendar(market).possible_sessions(_FIRST_DAY, date(last_year, 12, 31))
    return [day for day in days if (day.month, day.day) != (1, 1)]


def stand_ins(clock: Clock = system_clock, seed: int = 0, stocks: int = USUAL_SIZE) -> Sandbox:
    """Return the stand-in vendors. Past the packaged calendar, they trade all weekdays but January 1.

    `stocks` is the number of made-up stocks in the whole market, beside eight with real names.
    """
    sessions = {market: _sessions(market, max(clock().year, 2026) + 2) for market in get_args(Market)}
    return Sandbox(MadeUpMarket(sessions, seed=seed, stocks=stocks), clock=clock)


@contextmanager
def sandbox_configuration(
    running: Sandbox, config: Location | Mapping[str, Any] | None, clock: Clock
) -> Iterator[Configuration]:
    """Point every provider and preset at its stand-in. Plug-ins stay out, because they have none."""
    with TemporaryDirectory(prefix="crossquote-sandbox-", ignore_cleanup_errors=True) as home:
        given = configure(config, home, clock, BUILT_IN)
        tables = dict(given.settings.providers)
        for provider in BUILT_IN:
            made_up = {"base_url": running.base_urls[provider.name]} | MADE_UP_SETTINGS.get(provider.name, {})
            tables[provider.name] = {"min_interval": 0} | tables.get(provider.name, {}) | made_up
        mounts = {name: _on_stand_in(mount, running) for name, mount in given.settings.native.items()}
        settings = given.settings.model_copy(update={"providers": tables, "native": mounts})
        yield replace(
            given,
            settings=settings,
            cache_dir=Path(home) / "cache",
            origin="sandbox",
            environment={**given.environment, **MADE_UP_KEYS},
        )


def _on_stand_in(mount: Mount, running: Sandbox) -> Mount:
    """Point a preset at its stand-in. Any other mount is the user's own server, and stays as it is."""
    if mount.preset is None:
        return mount
    return mount.model_copy(update={"base_url": running.base_urls[mount.preset.lower().partition("_")[0]]})
