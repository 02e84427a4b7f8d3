"""A report on why sources do or do not work. It holds no secret and no user name."""

import platform
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import anyio

from .engine import Engine
from .mounting import described, mounts_of
from .routing.overview import without_user
from .routing.probes import probe_all

_PACKAGES = ("crossquote", "mcp", "httpx", "baostock", "yfinance", "akshare")


async def examine(engine: Engine, *, offline: bool, clear: Collection[str] = ()) -> dict[str, Any]:
    await engine.clear(clear)
    settings = engine.configuration.settings
    mounts = mounts_of(engine) if settings.native else None
    checks: dict[str, dict[str, Any]] = {}
    async with AsyncExitStack() as stack:
        if not offline:
            if mounts:
                await stack.enter_async_context(mounts.running())
            async with anyio.create_task_group() as tasks:
                if mounts:
                    tasks.start_soon(mounts.discover, settings.routing.deadline)
                checks = await probe_all(engine.context.router, engine.context.calendars)
        report = await described(engine, mounts)  # afterwards, to show the pauses that the reads caused
    for provider in report["providers"]:
        if check := checks.get(provider["name"]):
            provider["check"] = check
    versions = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    report |= {"offline": offline, "cleared": sorted(clear), "versions": versions}
    safe: dict[str, Any] = _each_text(report, lambda text: without_user(engine.toolkit.secrets.scrub(text)))
    return safe


def is_healthy(check: dict[str, Any]) -> bool:
    return check["outcome"] == "ok" and "conflict" not in check.get("agreement", {}).values()


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
