"""An answer on stdout, in one of three formats."""

import json
import sys
from collections.abc import Iterable

import click

from ...contracts.answer import Answer
from ..display import summary
from ..display.spreadsheets import as_csv


def write_answer(answer: Answer, output: str, *, abridge: bool) -> None:
    write_notices(summary.notices(answer))
    if output == "json":
        write_text(answer.model_dump_json() + "\n")
    elif output == "csv":
        click.echo(f"{summary.title(answer)}: {_headline(answer)}", err=True)
        write_text(as_csv(answer.rows))
    else:
        from .tables import print_answer

        print_answer(answer, abridge=abridge)


def write_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        click.secho(notice, fg="yellow", err=True)


def write_json(report: object) -> None:
    write_text(json.dumps(report, ensure_ascii=False, indent=1) + "\n")


def _headline(answer: Answer) -> str:
    facts = summary.facts(answer)
    return "; ".join(facts[name] for name in ("status", "values", "source", "check") if name in facts)


def write_text(text: str) -> None:
    """UTF-8 whatever the console's code page."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
