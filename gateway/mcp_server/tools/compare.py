"""Several instruments side by side."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ....contracts.comparison import MAX_COMPARED, Comparison
from ...comparing import compare, listed_codes
from ...display import summary
from ...storage.linked_tables import Caveats
from .history import RANGE, to_enable
from .text import compact
from .tool import PAGING, Invocation, OwnTool, Reply, text, texts


async def _compare(call: Invocation) -> Reply:
    paging, codes = call.paging(), listed_codes(call.arguments.pop("codes", None))
    call.total = len(codes)

    def count() -> None:
        call.done += 1

    whole = await compare(call.engine, codes, call.arguments, count)
    # The figures are the answer. The rebased series comes only when a page of it is asked for.
    unasked = paging.limit is None and paging.offset is None
    caveats = Caveats(whole.status, tuple(summary.comparison_notices(whole)))
    rows = await (replace(paging, limit=0) if unasked else paging).of(whole.rows, caveats)
    comparison = whole.model_copy(update={"rows": rows})
    return Reply(
        compact(summary.comparison_notices(comparison), _facts(comparison), rows),
        comparison.model_dump(mode="json"),
        is_error=comparison.status == "unavailable",
        link=rows.link,
        chart=partial(_chart, whole) if whole.rows.data else None,
    )


def _facts(comparison: Comparison) -> Iterator[str]:
    lines = [summary.compared_facts(one) for one in comparison.instruments]
    yield f"status: {comparison.status}"
    yield from ("|".join(cells) for cells in (lines[0], *(line.values() for line in lines)))
    if related := comparison.correlation:
        yield f"correlation with each above, on {related.days} shared days from {related.start}:"
        for index, (symbol, row) in enumerate(zip(related.symbols, related.matrix, strict=True)):
            yield " ".join([symbol, *("-" if value is None else f"{value:.2f}" for value in row[:index])])


def _chart(comparison: Comparison) -> dict[str, Any]:
    from ...charts import comparison_chart

    return comparison_chart(comparison)


TOOLS = [
    OwnTool(
        "compare_performance",
        f"Return, drawdown, volatility and correlations of up to {MAX_COMPARED} instruments, prices and "
        "NAVs mixed.",
        {"codes": texts("Codes or names; 161725.OF for a NAV"), **RANGE, "as_of": text(), **PAGING},
        _compare,
        required=("codes",),
        to_enable=lambda engine: to_enable("market_price", engine) and to_enable("unit_nav", engine),
        counts_as=lambda arguments: len(listed_codes(arguments.get("codes"))),
        has_chart=True,
        guide="Each instrument's figures are those of its own history, in its own currency. Correlations use "
        "the dates that all share. The rows, given with limit or offset, are the series, each at 100 where "
        "its return starts.",
    )
]
