"""A table answer as a tool's reply."""

from collections.abc import Sequence
from typing import Any

from ....contracts.table import TableAnswer
from ...display import summary
from ...storage.linked_tables import Caveats
from .text import compact
from .tool import Paging, Reply


async def table_reply(
    whole: TableAnswer,
    paging: Paging,
    *,
    first: bool = False,
    x: str | None = None,
    lines: Sequence[str] = (),
    bars: Sequence[str] = (),
) -> Reply:
    """`first`: of many rows, the first matter most. `x`, `lines` and `bars` name the columns to draw."""

    def chart() -> dict[str, Any]:
        from ...charts import table_chart

        return table_chart(whole.name, whole.rows, facts=facts, warnings=notices, x=x, lines=lines, bars=bars)

    notices = summary.notices(whole)
    rows = await paging.of(whole.rows, Caveats(whole.status, tuple(notices)), first=first)
    facts = [f"{name}: {fact}" for name, fact in summary.table_facts(whole).items()]
    return Reply(
        compact(notices, facts, rows),
        whole.model_copy(update={"rows": rows}).model_dump(mode="json"),
        is_error=whole.status in ("unavailable", "unsupported"),
        link=rows.link,
        chart=chart if whole.rows.data else None,
    )
