"""Statements as they were public on a day."""

from typing import Any

from ...datasets.fundamentals import Fundamentals
from ...datasets.fundamentals_catalog import STATEMENTS
from .table_reply import table_reply
from .tool import PAGING, Invocation, OwnTool, Reply, text, texts

_GUIDE = (
    "A row for each period, in the version that was public on as_of. start and end bound the periods' last "
    "days; the default is three calendar years back. Income and cash flow are year to date, not single "
    "quarters. fields=['all'] shows every field. Only `indicators` works without a Tushare token."
)


async def _fundamentals(call: Invocation) -> Reply:
    paging, strict = call.paging(), call.switch("strict", False)
    given: dict[str, Any] = {"code": None, "statement": "income", "as_of": None}
    given |= call.take(*given, "start", "end", "fields", "cache")
    return await table_reply(await call.engine.part(Fundamentals).query(**given, strict=strict), paging)


TOOLS = [
    OwnTool(
        "get_fundamentals",
        "A mainland stock's financial statements by period, as they were public on as_of.",
        {
            "code": text(),
            "statement": text() | {"enum": list(STATEMENTS)},
            "as_of": text(),
            "start": text(),
            "end": text(),
            "fields": texts("Vendor's names, or all"),
            **PAGING,
        },
        _fundamentals,
        required=("code", "statement", "as_of"),
        guide=_GUIDE,
    )
]
