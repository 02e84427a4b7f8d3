"""The `doctor` command, which reports why sources do or do not work, with no secret and no user name."""

import platform
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires, version
from typing import Any

import anyio
import click
from rich.filesize import decimal

from ...contracts.errors import counted
from ..display.page import Table, words
from ..engine import Engine
from ..routing.overview import without_user
from ..routing.probes import probe_all
from ..starting import running_mounts
from .commands import with_engine
from .output import write_json
from .shared import FILE, exit_with, format_option, gateway_options, options
from .terminal import print_notices, print_page

_AGREEMENT = {
    "confirmed": "agrees with",
    "partly_checked": "agrees on shared days with",
    "minor_difference": "differs slightly from",
    "conflict": "CONFLICTS with",
    "single_source": "has no independent check from",
}


@click.command()
@click.option("--offline", is_flag=True, help="Contact nobody.")
@click.option(
    "--clear",
    type=click.Choice(["pauses", "avoided", "cache"], case_sensitive=False),
    multiple=True,
    help="Forget this, and contact nobody. Asking a vendor that has refused you can lengthen its ban.",
)
@click.option("--deep", is_flag=True, help="Check all that each provider offers against known answers.")
@click.option(
    "--paid", is_flag=True, help="With --deep, also make the calls that cost money, are rationed or are slow."
)
@click.option(
    "--record", type=FILE, metavar="FOLDER", help="Run --deep, and save the replies in a new folder."
)
@click.option(
    "--replay", type=FILE, metavar="FOLDER", help="Run --deep on saved replies, and contact nobody."
)
@format_option()
@gateway_options
def doctor(
    offline: bool,
    clear: tuple[str, ...],
    deep: bool,
    paid: bool,
    record: str | None,
    replay: str | None,
    output: str,
) -> None:
    """Check each provider with one small read. The output is safe to paste into a bug report.

    Exit status: 0 all that are on work, 3 some fail, conflict or have changed, 4 none works.
    """
    if "" in (record, replay):
        raise click.UsageError("Name a folder for the recording.")
    if replay is not None:
        _refuse("--replay", clear=clear, paid=paid, record=record, sandbox=options().sandbox)
        from .doctor_deep import run_replay

        run_replay(replay, output)
    if deep or record is not None:
        _refuse("--deep" if deep else "--record", offline=offline, clear=clear)
        from .doctor_deep import run_deep

        run_deep(_versions, record, paid, output)
    if paid:
        raise click.UsageError("--paid goes with --deep or --record. Add one of them.")
    report = with_engine(lambda engine: _examine(engine, offline or bool(clear), clear))
    (write_json if output == "json" else _print_report)(report)
    checks = [provider["check"] for provider in report["providers"] if "check" in provider]
    mounts = [] if report["offline"] else [mount["state"] == "ready" for mount in report["mounts"]]
    if not all((*map(_is_healthy, checks), *mounts)):
        some_work = any(mounts) or any("agreement" in check for check in checks)
        exit_with("partial" if some_work else "unavailable")


def _refuse(option: str, **others: object) -> None:
    for name, given in others.items():
        if given:
            raise click.UsageError(f"{option} does not go with --{name}. Leave one of them out.")


async def _examine(engine: Engine, offline: bool, clear: Collection[str]) -> dict[str, Any]:
    await engine.clear(clear)
    checks: dict[str, dict[str, Any]] = {}
    async with running_mounts(engine) as mounts:
        if not offline:
            async with anyio.create_task_group() as tasks:
                if mounts:
                    tasks.start_soon(mounts.discover, engine.configuration.settings.routing.deadline)
                checks = await probe_all(engine.context.router, engine.context.calendars)
        # The state is described after the reads, to show the pauses that they caused.
        report = await engine.describe() | {"mounts": mounts.state() if mounts else []}
    for provider in report["providers"]:
        if check := checks.get(provider["name"]):
            provider["check"] = check
    report |= {"offline": offline, "cleared": sorted(clear), "versions": _versions(engine)}
    safe: dict[str, Any] = _each_text(report, lambda text: without_user(engine.toolkit.secrets.scrub(text)))
    return safe


def _versions(engine: Engine) -> dict[str, str]:
    """Return the versions that matter. A vendor's library is a dependency that has its provider's name."""
    providers = {provider.name for provider in engine.configuration.providers}
    dependencies = [re.split(r"[^\w-]", requirement)[0] for requirement in requires("crossquote") or ()]
    versions = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
    for package in ("crossquote", "mcp", "httpx", *(name for name in dependencies if name in providers)):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


def _is_healthy(check: dict[str, Any]) -> bool:
    return check["outcome"] == "ok" and "conflict" not in check.get("agreement", {}).values()


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _print_report(report: dict[str, Any]) -> None:
    print_notices(report["warnings"], stderr=False)
    lines = []
    for provider in report["providers"]:
        check = provider.get("check", {})
        state = check.get("outcome") or ("on" if provider["enabled"] else "off")
        finding = "\n".join(_findings(provider, check))
        taken = f"{check['ms']:,}" if "ms" in check else ""
        lines.append((provider["name"], state, check.get("symbol") or "", taken, finding))
    for mount in report["mounts"]:
        tools = [] if mount["tools"] is None else [f"{counted(len(mount['tools']), 'tool')} admitted"]
        findings = filter(None, (*tools, mount["cause"], mount["remedy"], *mount["problems"]))
        lines.append((f"native.{mount['name']}", mount["state"], "", "", "\n".join(findings)))
    print_page([Table(("provider", "state", "read", "ms", "finding"), lines, numbers=[3]), _state(report)])


def _findings(provider: dict[str, Any], check: dict[str, Any]) -> Iterator[str]:
    if step := provider.get("to_enable"):
        yield f"To enable: {step}."
    yield from filter(None, (check.get("detail"), check.get("remedy")))
    for verdict, phrase in _AGREEMENT.items():
        if others := [name for name, found in check.get("agreement", {}).items() if found == verdict]:
            yield f"{phrase} {', '.join(others)}"


def _state(report: dict[str, Any]) -> dict[str, str]:
    pauses = [f"{p['host']} until {p['paused_until']}: {p['paused_because']}" for p in report["pauses"]]
    avoided = [f"{one['request']} until {one['until']}: {one['cause']}" for one in report["avoided"]]
    if unlisted := report["avoided_count"] - len(avoided):
        avoided.append(f"and {unlisted} more")
    facts = {words(name): path or "none" for name, path in report["paths"].items()}
    facts["cache"] += f" ({decimal(report['cache_bytes'])})"
    if (store := report["store"])["kind"] != "embedded":
        state = f"CUT OFF, {store['cause']}" if "cause" in store else counted(store["replicas"], "replica")
        facts["store"] = f"{store['address']}: {state}"
    facts["calendars"] = ", ".join(f"{m} to {day}" for m, day in report["calendar_known_through"].items())
    for name, lines in (("pauses", pauses), ("avoided", avoided)):
        facts[name] = "\n".join([*lines, f"To lift: crossquote doctor --clear {name}"]) if lines else "none"
    if report["cleared"]:
        facts["cleared"] = ", ".join(report["cleared"])
    return facts | {"versions": ", ".join(f"{name} {number}" for name, number in report["versions"].items())}
