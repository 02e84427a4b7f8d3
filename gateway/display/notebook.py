"""An answer as Python shows it: in a few lines at a prompt, and as HTML in a notebook."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from ...contracts.answer import Answer, Result, Rows, TableAnswer
from ...contracts.comparison import Comparison
from ...contracts.errors import counted, first_few, one_line
from ...contracts.fund_answer import FundAnswer
from ...contracts.quotes import QuotesAnswer
from ...contracts.search import SearchResult
from . import fund, summary, table_summary
from .page import Block, LeftOut, Note, Table, Title, rows_page
from .pages import page_of

# There are no colours, so that a dark theme reads as well as a light one.
_NOTICE = "border-left:3px solid #d90;padding-left:.5em"
# Jupyter would typeset what stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_MOST_LINES = 120  # of a table that its page leaves whole, such as a fund's holdings


def short_repr(shown: Result | Rows) -> str:
    """Say in one line what the answer holds, and add a line for each of its warnings."""
    if isinstance(shown, Rows):
        columns = one_line(first_few(shown.columns, 10))
        return f"<Rows: {_row_count(shown)}{columns and f' of {columns}'}>"
    subject, *contents = _outline(shown)
    headline = f"{type(shown).__name__} {subject}: {', '.join(filter(None, (shown.status, *contents)))}"
    lines = (headline, *summary.notices(shown, readable=True))
    return "<" + "\n  ! ".join(one_line(line, len(line)) for line in lines) + ">"


def _outline(answer: Result) -> Sequence[str | None]:
    """Return what the answer is about, and then what it holds."""
    match answer:
        case Answer():
            days = f"{answer.actual_start} to {answer.actual_end}" if answer.actual_start else None
            closes = answer.corroboration.verdict if answer.corroboration else None
            checks = summary.checks(closes, answer.adjustment.verdict)
            return summary.title(answer), days, _row_count(answer.rows), *checks
        case Comparison():
            return [first_few([one.label for one in answer.everyone])]
        case FundAnswer():
            return fund.title(answer), f"with {', '.join(answer.parts)}" if answer.parts else None
        case QuotesAnswer():
            return [first_few([one.symbol or one.code for one in answer.quotes])]
        case SearchResult():
            return repr(answer.query), first_few([one.symbol for one in answer.matches])
    assert isinstance(answer, TableAnswer)
    return table_summary.title(answer), _row_count(answer.rows)


def _row_count(rows: Rows) -> str:
    return f"{rows.length:,} of " * (rows.length < rows.total) + counted(rows.total, "row")


def as_html(shown: Result | Rows) -> str:
    """Lay out the warnings, and then the page that the terminal prints. All text is escaped."""
    if isinstance(shown, Rows):
        parts = list(map(_block_html, rows_page(shown, {}))) or ["<p>No rows.</p>"]
    else:
        parts = [f'<p style="{_NOTICE}">{escape(one)}</p>' for one in summary.notices(shown, readable=True)]
        parts += map(_block_html, page_of(shown))
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


def _block_html(block: Block) -> str:
    match block:
        case Title(text):
            return f"<p><strong>{escape(text)}</strong></p>"
        case Note(text):
            return f"<p>{escape(text)}</p>"
        case LeftOut(text):
            return f"<p>{escape(text)} For all, use <code>to_pandas()</code> on the answer.</p>"
        case Table(lines=lines) if len(lines) > _MOST_LINES:
            cut = Note(f"The first {_MOST_LINES} of {len(lines):,} rows shown. `model_dump()` has them all.")
            return _block_html(block._replace(lines=lines[:_MOST_LINES])) + _block_html(cut)
        case Table():
            head = _row_html(_cells("th", block.full_headings, block))
            body = "".join(_row_html(_cells("td", line, block)) for line in block.lines)
            return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    facts = "".join(_row_html((_cell("th", name), _cell("td", fact))) for name, fact in block.items())
    return facts and f"<table><tbody>{facts}</tbody></table>"


def _row_html(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>"


def _cells(tag: str, texts: Sequence[str], table: Table) -> Iterator[str]:
    return (_cell(tag, text, "right" if at in table.numbers else "left") for at, text in enumerate(texts))


def _cell(tag: str, text: str, side: str = "left") -> str:
    return f'<{tag} style="text-align:{side};white-space:pre-line">{escape(text)}</{tag}>'
