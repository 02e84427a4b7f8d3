"""A dataset's chart."""

import re
from typing import Any

from ...contracts.table import TableAnswer
from ..charts import table_chart
from ..display import summary
from .catalog import CATALOG
from .records import Record, as_rows, day_in, period


def dataset_chart(answer: TableAnswer) -> dict[str, Any]:
    rows, x, lines, bars = answer.rows, None, list[str](), list[str]()
    source = next((one for one in CATALOG[answer.name].sources if one.provider == answer.source), None)
    if bands := answer.summary.get("stocks_by_pct_chg"):
        x, bars = "change in %", ["stocks"]
        # Numbered, because a chart sorts its axis.
        rows = as_rows(
            [x, *bars], [{x: f"{at}) {band}", "stocks": bands[band]} for at, band in enumerate(bands, 1)]
        )
    elif source and (source.lines or source.bars) and set(source.dated_by.split()) <= set(rows.columns):
        x = "period"
        lines, bars = (
            [n for n in names.split() if n in rows.columns] for names in (source.lines, source.bars)
        )
        records: list[Record] = [dict(zip(rows.columns, row, strict=True)) for row in rows.data]
        rows = as_rows([x, *rows.columns], [one | {x: _label(period(source, one))} for one in records])
    facts = [f"{name}: {fact}" for name, fact in summary.table_facts(answer).items()]
    return table_chart(
        answer.name, rows, facts=facts, warnings=summary.notices(answer), x=x, lines=lines, bars=bars
    )


def _label(text: str) -> str:
    return str(day_in(text) or re.sub(r"^(\d{4})(\d\d)$", r"\1-\2", text))
