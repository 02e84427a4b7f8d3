"""One instrument's prices, or one fund's NAVs."""

from functools import partial
from typing import Any

from ....contracts.answer import Answer
from ....contracts.instrument import Basis, Market
from ....contracts.request import Adjust, CacheMode, Frequency, HistoryRequest, MetricName
from ...display import summary
from ...engine import Engine
from ...storage.linked_tables import Caveats
from .text import compact
from .tool import PAGING, Invocation, OwnTool, Reply, choice, text

_EVENTS_LISTED = 10

RANGE = {"start": text("YYYY-MM-DD. Default: a year before end"), "end": text("Inclusive. Default: today")}
_HISTORY = {
    **RANGE,
    "frequency": choice(Frequency),
    "adjust": choice(Adjust),
    "metrics": {"type": "array", "items": choice(MetricName)},
    "cache": choice(CacheMode),
    "provider": text(),
    "as_of": text(),
    **PAGING,
}
_GUIDE = (
    "Rows are as traded unless `adjust` is forward (anchored on the last day) or backward (on the first). "
    "Metrics cover the whole range and always include splits and payouts: period_return runs from the last "
    "close before start, interval_return from the first close in the range. price_change is as traded. "
    "`provider` pins one source, `as_of` leaves out what came after that day, and cache=refresh asks the "
    "vendors again."
)


async def _history(basis: Basis, call: Invocation) -> Reply:
    paging = call.paging()
    whole = await call.engine.history(basis, HistoryRequest.parse(call.arguments))
    rows = await paging.of(whole.rows, Caveats(whole.status, tuple(summary.notices(whole))))
    answer = whole.model_copy(update={"rows": rows} | (_brief(whole) if rows.link else {}))
    facts = (f"{name}: {fact}" for name, fact in summary.facts(answer).items())
    return Reply(
        compact(summary.notices(answer), (summary.title(answer), *facts), rows),
        _as_json(answer),
        is_error=answer.status in ("unavailable", "unsupported"),
        link=rows.link,
        chart=partial(_chart, whole) if whole.rows.data else None,
    )


def _as_json(answer: Answer) -> dict[str, Any]:
    """Cells are JSON as they are, so they are spared the conversion."""
    dumped = answer.model_copy(update={"rows": answer.rows.model_copy(update={"data": []})}).model_dump(
        mode="json"
    )
    dumped["rows"]["data"] = answer.rows.data
    return dumped


def _brief(answer: Answer) -> dict[str, Any]:
    """Beside a pointer, long lists are cut too. Their counts stay, and a narrower range shows them all."""
    gaps = sorted(answer.coverage.gaps, key=lambda gap: gap.reason != "unexplained")[:_EVENTS_LISTED]
    coverage = answer.coverage.model_copy(update={"gaps": sorted(gaps, key=lambda gap: gap.start)})
    return {"events": answer.events[-_EVENTS_LISTED:], "coverage": coverage}


def _chart(answer: Answer) -> dict[str, Any]:
    from ...charts import history_chart

    return history_chart(answer)


def to_enable(basis: Basis, engine: Engine) -> str | None:
    able = [m for m in engine.roster if any(offer.basis == basis for offer in m.provider.offers)]
    if engine.snapshot or any(member.enabled for member in able):
        return None
    return (
        "; or ".join(f"for {member.name}, {member.to_enable}" for member in able[:3]) or "install a provider"
    )


TOOLS = [
    OwnTool(
        "get_price_history",
        "Cross-checked bars, return, drawdown and volatility of one CN, HK or US stock, index or ETF.",
        {
            "code": text("600519.SH, 000300.SH, 00700.HK, AAPL, ^GSPC, or a name"),
            "market": choice(Market),
            "type": {"type": "string", "enum": ["stock", "index", "etf"]},
            **_HISTORY,
        },
        partial(_history, "market_price"),
        required=("code",),
        to_enable=partial(to_enable, "market_price"),
        has_chart=True,
        guide=_GUIDE,
    ),
    OwnTool(
        "get_nav_history",
        "Unit NAVs of one mainland fund, with payouts, splits and total return. Not an ETF's price.",
        {"code": text("161725, or a name"), **_HISTORY},
        partial(_history, "unit_nav"),
        required=("code",),
        to_enable=partial(to_enable, "unit_nav"),
        has_chart=True,
        guide=_GUIDE,
    ),
]
