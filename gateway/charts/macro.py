"""The chart of the dataset `macro`."""

from ...contracts.answer import TableAnswer
from ..display import summary, table_summary
from ..display.numbers import quantity
from .plotting import Chart, plotted


def macro_chart(answer: TableAnswer) -> Chart:
    """Give each kind of unit a pane, so that an index near 50 does not flatten a rate near 0.5."""
    rows, panes = answer.rows, dict[str, list[str]]()
    drawn = [name for name in (answer.plot.lines.split() if answer.plot else ()) if name in rows.columns]
    for name in drawn:
        panes.setdefault(answer.units[name].partition(",")[0], []).append(name)
    plot = {
        "panes": [{"title": f"{', '.join(lines)} ({unit})", "lines": lines} for unit, lines in panes.items()],
        "joined": True,  # a monthly series has a value in few of the rows of a daily one
    }
    facts = table_summary.facts(answer) | table_summary.unit_facts(answer)
    latest = ((name, answer.summary[name]) for name in drawn)
    return {
        "title": table_summary.title(answer),
        "warnings": summary.notices(answer),
        "figures": [
            {
                "name": name,
                "value": quantity(one["latest"]),
                "detail": f"{answer.units[name].partition(',')[0]}, {one['date']}, {one['source']}",
            }
            for name, one in latest
        ],
        "facts": summary.as_lines(facts),
        "red_up": True,
        **plotted(rows, rows.columns[0] if drawn else None, plot),
    }
