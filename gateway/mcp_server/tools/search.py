"""From a name to a code."""

from typing import Any

from ....contracts.instrument import Market, ServedType
from ...search.directory import MAX_MATCHES, Directory
from ...search.summary import notices, rows
from .text import compact
from .tool import Invocation, OwnTool, Reply, choice, text


async def _search(call: Invocation) -> Reply:
    given: dict[str, Any] = {"query": ""} | call.take("query", "market", "type", "limit")
    if "limit" in given and (limit := call.paging().limit) is not None:
        given["limit"] = limit
    result = await call.engine.part(Directory).search(**given)
    return Reply(
        compact(notices(result), [f"status: {result.status}"], rows(result)),
        result.model_dump(mode="json"),
        is_error=result.status == "unavailable",
    )


TOOLS = [
    OwnTool(
        "search_instruments",
        "Find the codes of stocks, indices, ETFs and funds, best match first.",
        {
            "query": text("Code, name or part of one, pinyin or initials"),
            "market": choice(Market),
            "type": choice(ServedType),
            "limit": {"type": "integer", "maximum": MAX_MATCHES},
        },
        _search,
        required=("query",),
        guide="Mainland lists come from vendors; of HK and US names only the best known are built in. Unless "
        "`status` is available, a list is missing and an absent match proves nothing. `delisted` is null "
        "where no list says. A name with one clear match also works as `code` in other tools.",
    )
]
