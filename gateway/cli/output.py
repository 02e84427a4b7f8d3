"""An answer on stdout, in one of three formats."""

import json
import sys
from collections.abc import Iterable

import click

from ...contracts.answer import Answer, Result, Rows
from ...contracts.fund_answer import FundAnswer
from ...contracts.quotes import QuotesAnswer
from ...contracts.search import SearchResult
from ..display import summary
from ..display.spreadsheets import as_csv

_QUOTE_COLUMNS = (
    "symbol name state last currency change_percent volume time age_seconds session source verdict "
    "previous_close open high low amount"
)


def write_result(answer: Result, output: str, offset: int | None = None, limit: int | None = None) -> None:
    """Write the notices to stderr and the rest to stdout. `offset` and `limit` page a history."""
    if output != "table":
        write_notices(summary.notices(answer))
    if isinstance(answer, Answer):
        answer = answer.with_page(offset or 0, limit)
    if output == "json":
        write_text(answer.model_dump_json() + "\n")
    elif output == "csv":
        if isinstance(answer, Answer):
            facts = summary.facts(answer)
            names = ("status", "values", "source", "closes check")
            headline = (facts[name] for name in names if name in facts)
            click.echo(f"{summary.title(answer)}: {'; '.join(headline)}", err=True)
        write_text(as_csv(_rows(answer)))
    else:
        _print(answer, abridge=offset is None and limit is None)


def _rows(answer: Result) -> Rows:
    if isinstance(answer, QuotesAnswer):
        return answer.table(*_QUOTE_COLUMNS.split())
    if isinstance(answer, FundAnswer):
        from ..display.fund import fund_rows

        return fund_rows(answer)
    rows: Rows = answer.table() if isinstance(answer, SearchResult) else vars(answer)["rows"]
    return rows


def _print(answer: Result, *, abridge: bool) -> None:
    from ..display.pages import page_of
    from .terminal import print_notices, print_page  # It loads rich, which the other formats do not need.

    print_notices(summary.notices(answer, readable=True))
    print_page(page_of(answer, abridge=abridge))


def write_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        click.secho(notice, fg="yellow", err=True)


def write_json(report: object) -> None:
    write_text(json.dumps(report, ensure_ascii=False, indent=1) + "\n")


def write_text(text: str) -> None:
    """Write UTF-8, whatever the console's code page."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
