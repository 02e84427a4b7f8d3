"""An answer on stdout, in one of three formats."""

import csv
import io
import json
import sys

import click

from ...contracts.answer import Answer
from .. import summary


def write_answer(answer: Answer, output: str, *, abridge: bool) -> None:
    for notice in summary.notices(answer):
        click.secho(notice, fg="yellow", err=True)
    if output == "json":
        _write(answer.model_dump_json() + "\n")
    elif output == "csv":
        click.echo(f"{summary.title(answer)}: {_headline(answer)}", err=True)
        _write(_csv(answer))
    else:
        from .tables import print_answer

        print_answer(answer, abridge=abridge)


def write_json(report: object) -> None:
    _write(json.dumps(report, ensure_ascii=False, indent=1) + "\n")


def _headline(answer: Answer) -> str:
    facts = summary.facts(answer)
    return "; ".join(facts[name] for name in ("status", "values", "source", "check") if name in facts)


def _csv(answer: Answer) -> str:
    text = io.StringIO()
    rows = ([summary.cell_text(cell) for cell in row] for row in answer.rows.data)
    csv.writer(text, lineterminator="\n").writerows([answer.rows.columns, *rows])
    return text.getvalue()


def _write(text: str) -> None:
    """UTF-8 whatever the console's code page."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
