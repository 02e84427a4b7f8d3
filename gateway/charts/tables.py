"""The chart of a dataset."""

import re

from ...contracts.answer import Rows, TableAnswer
from ...policies.table_rows import day_in, period
from ..display import summary, table_summary
from .macro import macro_chart
from .plotting import Chart, plotted
from .ranking import ranking_of

_DRAWN = ("breadth", "stocks_by_pct_chg", "top_gainers", "top_losers", "best", "worst")


def table_chart(answer: TableAnswer) -> Chart:
    """Show the table, and draw it too where its definition names columns to plot."""
    if answer.name == "macro":
        return macro_chart(answer)
    rows, plot, x, lines, bars = answer.rows, answer.plot, None, list[str](), list[str]()
    if ranking := ranking_of(answer):
        undrawn = {name: part for name, part in answer.summary.items() if name not in _DRAWN}
        answer = answer.model_copy(update={"summary": undrawn})
    elif plot and (plot.lines or plot.bars) and set(plot.dated_by.split()) <= set(rows.columns):
        x = "period"
        lines, bars = ([n for n in names.split() if n in rows.columns] for names in (plot.lines, plot.bars))
        labelled = (one | {x: _label(period(plot.dated_by, one))} for one in rows.records())
        rows = Rows.of_records([x, *rows.columns], labelled)
    facts = (
        table_summary.facts(answer) | table_summary.unit_facts(answer) | table_summary.summary_facts(answer)
    )
    return {
        "title": table_summary.title(answer),
        "warnings": summary.notices(answer),
        "facts": [line.replace("\n", "; ") for line in summary.as_lines(facts)],
        "red_up": True,
        **plotted(rows, x if lines or bars else None, {"lines": lines, "bars": bars}),
        **ranking,
    }


def _label(text: str) -> str:
    return str(day_in(text) or re.sub(r"^(\d{4})(\d\d)$", r"\1-\2", text))
