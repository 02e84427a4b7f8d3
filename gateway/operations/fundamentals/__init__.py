"""A company's statements as they were public on a day."""

from ....contracts.answer import TableAnswer
from ..operation import Operation, Tool
from .reading import FundamentalsRequest, read_statement

OPERATION = Operation(
    "fundamentals",
    FundamentalsRequest,
    TableAnswer,
    run=read_statement,
    replay=read_statement,
    summary="A mainland company's statements, as they were public on a day.",
    tool=Tool(
        "get_fundamentals",
        "A mainland stock's financial statements by period, as they were public on as_of.",
        use="statements as public on a day",
        guide="A row for each period, in the version that was public on as_of. start and end bound the "
        "periods' last days; the default is three calendar years back. Income and cash flow are year to "
        "date, not single quarters. fields=['all'] shows every field. Only `indicators` works without a key.",
        hints={"fields": "Vendor's names, or all"},
        unlisted=("cache",),
    ),
)
