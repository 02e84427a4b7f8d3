"""The catalog of datasets."""

from dataclasses import replace
from typing import Any

from ....contracts.errors import RequestError
from ...datasets.querying import Datasets
from .table_reply import table_reply
from .tool import PAGING, Invocation, OwnTool, Reply, text

_ARGUMENTS = ("code", "start", "end", "date", "frequency", "industry", "provider")
_GUIDE = (
    "Rows are one vendor's, oldest first, with its field names and `units`. `fields` narrows "
    "them. `summary` covers all rows: percentiles for valuation, breadth for market_day. `as_of` "
    "keeps what was public on that day, and is refused for a dataset that cannot tell."
)


async def _query(call: Invocation) -> Reply:
    paging, strict = call.paging(), call.switch("strict", False)
    given = call.take("dataset", "fields", "as_of", "cache", "from", "to", *_ARGUMENTS)
    if "dataset" not in given:
        raise RequestError("Give `dataset`. To list them, call describe with topic=datasets.")
    name, fields = str(given.pop("dataset")), given.pop("fields", None)
    as_of, cache = given.pop("as_of", None) or None, str(given.pop("cache", "auto"))
    answer = await call.engine.part(Datasets).query(
        name, given, fields=fields, as_of=as_of, cache=cache, strict=strict
    )

    def chart() -> dict[str, Any]:
        from ...datasets.drawing import dataset_chart

        return dataset_chart(answer)

    return replace(await table_reply(answer, paging), chart=chart if answer.rows.data else None)


TOOLS = [
    OwnTool(
        "query_dataset",
        "Mainland tables: valuation, market_day, money_flow, cpi, pmi, etc. See describe topic=datasets.",
        {
            **{name: text() for name in ("dataset", *_ARGUMENTS, "as_of")},
            "fields": {"type": "array", "items": text()},
            **PAGING,
        },
        _query,
        required=("dataset",),
        to_enable=lambda engine: engine.part(Datasets).to_enable(),
        has_chart=True,
        guide=_GUIDE,
    )
]
