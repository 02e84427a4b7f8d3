"""One vendor's table from the catalog, under that vendor's field names."""

from ....contracts.answer import TableAnswer
from ..operation import Operation, Tool
from .reading import read_dataset, to_enable
from .request import DatasetRequest

OPERATION = Operation(
    "dataset",
    DatasetRequest,
    TableAnswer,
    run=read_dataset,
    replay=read_dataset,
    summary="Valuation, money flow, funds, macro series and more. Without NAME, lists the datasets.",
    tool=Tool(
        "query_dataset",
        "Mainland tables: valuation, market_day, money_flow, cpi, pmi, etc. See describe topic=datasets.",
        use="valuation, flows, macro, market breadth and more (describe topic=datasets)",
        guide="Rows are one vendor's, oldest first, with its field names and `units`. `fields` narrows "
        "them. `summary` covers all rows: percentiles for valuation, breadth for market_day. `as_of` "
        "keeps what was public on that day, and is refused for a dataset that cannot tell.",
        unlisted=("cache",),
    ),
    has_chart=True,
    to_enable=to_enable,
)
