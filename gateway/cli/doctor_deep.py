"""`doctor --deep`, `--record` and `--replay`: running them, and their report as text."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NoReturn

import anyio
import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from ..configuration import absolute
from ..display.page import Table
from ..doctor import recording, runs
from ..doctor.report import LEFT_OUT, PASSED, Check, Finding, Report, State
from ..engine import Engine
from ..routing.probes import DEFECT_REMEDY
from .commands import with_engine
from .output import write_json
from .shared import exit_with
from .terminal import print_notices, print_page

_STEPS: dict[State, str] = {
    "changed": "Report it, with the folder that `crossquote doctor --record FOLDER` writes.",
    "worked_around": "Nothing to do: this change is known, and the answers are still right.",
    "failed": "Try again later.",
    "unreachable": "Check the network and the proxy. If they are slow, raise `deadline` under [routing].",
    "refused": "Renew the key, or wait for the pause that `crossquote doctor --offline` shows.",
    "defect": DEFECT_REMEDY,
    "not_recorded": "Record again with this version.",
    "skipped": "Add --paid to ask these too.",
}
_PLURALS = {"series": "series", "events": "lists of events", "members": "lists of members"}
_NAMED = 3  # so many questions with one outcome are named, and more are counted


def run_deep(
    versions: Callable[[Engine], dict[str, str]], record: str | None, paid: bool, output: str
) -> NoReturn:
    folder = None if record is None else absolute(record)
    if folder:
        recording.check_unused(folder)
    with _progress() as progress:
        report, recorded = with_engine(
            lambda engine: runs.examine(engine, versions(engine), paid=paid, progress=progress)
        )
    # Neither a closed pipe may cost the recording, nor a full disk the report.
    try:
        if folder:
            recording.write(recorded, report, folder)
            click.echo(f"The replies are recorded in {record}.", err=True)
    finally:
        _show(report, output)
    exit_with(report.status)


def run_replay(folder: str, output: str) -> NoReturn:
    with _progress() as progress:
        report = anyio.run(runs.replay, folder, progress)
    click.echo(f"This is a replay of {report.clock.isoformat()}. No vendor was contacted.", err=True)
    _show(report, output)
    exit_with(report.status)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)
    columns = ("Checking", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _show(report: Report, output: str) -> None:
    if output == "json":
        write_json(report.model_dump(mode="json"))
        return
    print_notices(report.warnings, stderr=False)
    passed = [check for check in report.checks if check.state in PASSED]
    compared = [check for check in passed if not check.shape_only]
    changed = [check for check in report.checks if check.state == "changed"]
    others = [check for check in report.checks if check.state not in (*PASSED, "changed")]
    tables = (
        (("provider", "passed", "expected", "got"), [_passed(check) for check in compared]),
        (("provider", "passed, by shape only"), list(_shapes([one for one in passed if one.shape_only]))),
        (("provider", "not checked", "state", "why"), list(_not_checked(others))),
        (("provider", "changed, but worked around", "field", "expected", "got"), list(_changes(passed))),
        (("provider", "CHANGED", "field", "expected", "got"), list(_changes(changed))),
    )
    print_page([*(Table(headings, rows) for headings, rows in tables if rows), _summary(report)])


def _passed(check: Check) -> tuple[str, ...]:
    """Give the counts and the first price. The other fields are in the JSON form."""
    shown: dict[str, Finding] = {}
    for finding in check.findings:
        if finding.field in ("rows", "close", "nav", "sessions", "events") and finding.expected[0].isdigit():
            shown.setdefault(finding.field, finding)

    def cell(side: str) -> str:
        values = ((field, getattr(finding, side)) for field, finding in shown.items())
        return ", ".join(
            v if f in ("close", "nav") else f"{v} {f[:-1] if v == '1' else f}" for f, v in values
        )

    return check.provider, check.question, cell("expected"), cell("got")


def _shapes(checks: Sequence[Check]) -> Iterator[tuple[str, str]]:
    for provider, own in groupby(checks, key=lambda check: check.provider):
        kinds: dict[str, list[str]] = {}
        for check in own:
            kinds.setdefault("series" if check.kind == "history" else check.kind, []).append(check.question)
        yield provider, ", ".join(_some(kind, questions) for kind, questions in kinds.items())


def _some(kind: str, questions: Sequence[str]) -> str:
    if len(questions) == 1 or (kind in ("series", "events") and len(questions) <= _NAMED):
        return ", ".join(questions)
    return f"{len(questions)} {_PLURALS.get(kind, f'{kind}s')}"


def _not_checked(checks: Sequence[Check]) -> Iterator[tuple[str, ...]]:
    """Give one row for each cause. The questions that were not asked go with the failure that ended them."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    failure = ("", "", "")
    for check in checks:
        cause = (check.provider, str(check.state), check.detail or "")
        if check.state in ("unreachable", "refused"):
            failure = cause
        groups.setdefault(failure if check.state == "not_asked" else cause, []).append(check.question)
    for (provider, state, detail), questions in groups.items():
        named = ", ".join(questions) if len(questions) <= _NAMED else f"{len(questions)} questions"
        yield provider, named, state, detail


def _changes(checks: Sequence[Check]) -> Iterator[tuple[str, ...]]:
    """Give each field's first difference."""
    for check in checks:
        first: dict[str, Finding] = {}
        for finding in check.findings:
            if not finding.ok:
                first.setdefault(finding.field, finding)
        for field, finding in first.items():
            dated = f"{field} on {finding.on}" if finding.on else field
            yield check.provider, check.question, dated, finding.expected, finding.got


def _summary(report: Report) -> dict[str, str]:
    states = Counter(check.state for check in report.checks)
    counts = (
        f"{states[state]} {state}" for state in sorted(states, key=lambda s: (s != "ok", s in LEFT_OUT, s))
    )
    facts = {"checks": ", ".join(counts) or "none, since no provider is on"}
    facts |= {str(state): step for state, step in _STEPS.items() if state in states}
    if report.off:
        facts["off"] = ", ".join(report.off)
    versions = ", ".join(f"{name} {number}" for name, number in report.versions.items())
    return facts | {"asked at": report.clock.isoformat(), "versions": versions}
