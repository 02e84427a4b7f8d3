"""What a model is told: a few lines at the start, an overview on request, and detail by topic."""

import json
from functools import partial
from typing import TYPE_CHECKING, Any

from ...contracts.errors import RequestError, unknown_name
from ..datasets.catalog import CATALOG
from ..datasets.describing import by_category, in_detail
from ..engine import Engine
from ..mounting import described
from .tools import TOOLS
from .tools.tool import INLINE_ROWS, LAST_ROWS, Invocation, OwnTool, Reply, text

if TYPE_CHECKING:
    from ..native.mounts import Mounts

_USES = {
    "search_instruments": "name to code",
    "get_price_history": "a stock, index or ETF over time",
    "get_nav_history": "a fund's NAV",
    "compare_performance": "several at once",
    "get_quotes": "the latest prices",
    "get_fundamentals": "statements as public on a day",
    "query_dataset": "valuation, flows, macro, market breadth and more (describe topic=datasets)",
    "run_sql": "SELECT over a snapshot or a linked table",
}
_DETAIL = ("serves", "upstream", "tier")
_STATE = ("pauses", "avoided", "paths", "cache_bytes")
_TOPICS = {
    "codes": "600519.SH, 000001.SZ, 920748.BJ, 00700.HK, AAPL, ^GSPC; 161725.OF is a fund's NAV. Usual "
    "spellings work, and so does a name with one clear match. A bare 000xxx needs `type`: it is both a "
    "stock and an index. An ETF's price (510300.SH) and its NAV (510300.OF) are different series.",
    "answers": "status: available; partial (days missing, vendors in conflict, or stale); no_data (with "
    "evidence); unsupported (says what to enable); unavailable (could not read, which proves nothing). "
    "verdict: confirmed (an independent vendor is within 0.05% on every day); minor_difference (0.5%); "
    "majority (two against one); conflict (unsettled); partly_checked; single_source. A withheld metric is "
    "null, with its reason. Volume is in shares, amount in whole currency units.",
    "tables": f"Up to {INLINE_ROWS} rows come inline; past that, or with as_file, {LAST_ROWS} and a "
    "data://table/ link that lasts 24 hours. Page with limit and offset, or read the link as a resource, "
    "with ?offset=&limit=. Over HTTP, /tables/ID.csv and /tables/ID.jsonl download it.",
}


def instructions(engine: Engine) -> str:
    uses = "; ".join(
        f"{name}: {use}" for name, use in _USES.items() if name in TOOLS and not TOOLS[name].to_enable(engine)
    )
    return (
        f"CN, HK and US market data, checked across vendors. {uses}. describe: sources, and help by topic. "
        "Take returns from the metrics, since rows are as traded. Pass warnings on. 'unavailable' means "
        f"could not read, never that there is no data. Past {INLINE_ROWS} rows, or with as_file, you get "
        f"{LAST_ROWS} rows and a link; page with limit and offset. include_ui=false turns a chart off."
    )


def describe_tool(mounts: "Mounts | None") -> OwnTool:
    return OwnTool(
        "describe",
        "Sources, their state and how to enable more; detail by topic. Contacts no vendor.",
        {"topic": text("providers, state, codes, answers, tables, datasets, or a tool or dataset")},
        partial(_describe, mounts),
    )


async def _describe(mounts: "Mounts | None", call: Invocation) -> Reply:
    topic = str(call.take("topic").get("topic", "")).strip().lower()
    guides = _TOPICS | {name: f"{tool.description} {tool.guide}".strip() for name, tool in TOOLS.items()}
    if topic in guides:
        step = TOOLS[topic].to_enable(call.engine) if topic in TOOLS else None
        guide = guides[topic] + (f" It is off. To enable it: {step}." if step else "")
        return Reply(guide, {"topic": topic, "text": guide})
    state, topics = await described(call.engine, mounts), ["providers", "state", "datasets", *guides]
    shown: dict[str, Any]
    if topic == "datasets":
        shown = {"datasets": by_category(), "more": "Give a dataset as the topic for its fields and units."}
    elif topic in CATALOG:
        shown = in_detail(CATALOG[topic])
    elif topic == "providers":
        shown = {name: state[name] for name in ("providers", "mounts") if name in state}
    elif topic == "state":
        shown = {name: value for name, value in state.items() if name != "providers"}
    elif topic in ("", "overview"):
        shown = _overview(state, call.engine) | {"topics": topics}
    else:
        raise RequestError(unknown_name("topic", topic, [*topics, *CATALOG]))
    return Reply(json.dumps(shown, ensure_ascii=False, separators=(",", ":")), shown)


def _overview(state: dict[str, Any], engine: Engine) -> dict[str, Any]:
    brief = {name: value for name, value in state.items() if name not in _STATE}
    providers = state.get("providers", ())
    brief["providers"] = [{k: v for k, v in one.items() if k not in _DETAIL} for one in providers]
    brief["pause_count"] = len(state.get("pauses", ()))
    steps = {name: tool.to_enable(engine) for name, tool in TOOLS.items()}
    return brief | {"tools_off": {name: step for name, step in steps.items() if step}}
