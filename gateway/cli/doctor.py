"""The doctor's report, for a person."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.filesize import decimal
from rich.table import Table

from .tables import coloured, facts_table, terminal

_AGREEMENT = {
    "confirmed": "agrees with",
    "partly_checked": "agrees on shared days with",
    "minor_difference": "differs slightly from",
    "conflict": "CONFLICTS with",
    "single_source": "has no independent check from",
}


def print_report(report: dict[str, Any]) -> None:
    console = terminal()
    for warning in report["warnings"]:
        console.print(warning, style="yellow")
    table = Table("provider", "state", "read", "ms", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("finding", overflow="fold")
    for provider in report["providers"]:
        check = provider.get("check", {})
        state = check.get("outcome") or ("on" if provider["enabled"] else "off")
        finding = "\n".join(_findings(provider, check))
        table.add_row(
            provider["name"], coloured(state), check.get("symbol"), str(check.get("ms", "")), finding
        )
    for mount in report["mounts"]:
        tools = [] if mount["tools"] is None else [f"{len(mount['tools'])} tool(s) admitted"]
        findings = filter(None, (*tools, mount["cause"], mount["remedy"], *mount["problems"]))
        table.add_row(f"native.{mount['name']}", coloured(mount["state"]), "", "", "\n".join(findings))
    console.print(table)
    console.print(facts_table(_state(report)))


def _findings(provider: dict[str, Any], check: dict[str, Any]) -> Iterator[str]:
    if step := provider.get("to_enable"):
        yield f"To enable: {step}."
    yield from filter(None, (check.get("detail"), check.get("remedy")))
    for verdict, words in _AGREEMENT.items():
        if others := [name for name, found in check.get("agreement", {}).items() if found == verdict]:
            yield f"{words} {', '.join(others)}"


def _state(report: dict[str, Any]) -> dict[str, str]:
    pauses = [f"{p['host']} until {p['paused_until']}: {p['paused_because']}" for p in report["pauses"]]
    avoided = [f"{one['request']} until {one['until']}: {one['cause']}" for one in report["avoided"]]
    if unlisted := report["avoided_count"] - len(avoided):
        avoided.append(f"and {unlisted} more")
    facts = {name: path or "none" for name, path in report["paths"].items()}
    facts["cache"] += f" ({decimal(report['cache_bytes'])})"
    if (store := report["store"])["kind"] != "embedded":
        state = f"CUT OFF, {store['cause']}" if "cause" in store else f"{store['replicas']} replica(s)"
        facts["store"] = f"{store['address']}: {state}"
    facts["calendars"] = ", ".join(f"{m} to {day}" for m, day in report["calendar_known_through"].items())
    for name, lines in (("pauses", pauses), ("avoided", avoided)):
        facts[name] = "\n".join([*lines, f"To lift: crossquote doctor --clear {name}"]) if lines else "none"
    if report["cleared"]:
        facts["cleared"] = ", ".join(report["cleared"])
    return facts | {"versions": ", ".join(f"{name} {number}" for name, number in report["versions"].items())}
