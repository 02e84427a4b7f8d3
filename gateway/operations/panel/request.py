"""What a panel is asked for."""

from typing import Annotated, Any, Literal

from ....contracts.arguments import (
    AsOf,
    Cache,
    End,
    InMarket,
    OfType,
    PinnedProvider,
    Request,
    Start,
    Strict,
    one_of,
)
from ....contracts.request import Adjusting, BarLength, HistoryRequest

PanelField = Literal["open", "high", "low", "close", "volume", "amount", "nav", "cumulative_nav"]
Output = Literal["pandas", "polars", "arrow"]


class PanelRequest(Request):
    symbols: Any  # codes, or the `Path` of a symbol file
    field: Annotated[PanelField, one_of("field", PanelField)] = "close"
    output: Annotated[Output, one_of("output", Output)] = "pandas"
    market: InMarket = None
    type: OfType = None
    start: Start = None
    end: End = None
    frequency: BarLength = "daily"
    adjust: Adjusting = "none"
    cache: Cache = "auto"
    provider: PinnedProvider = None
    as_of: AsOf = None
    strict: Strict = False

    def history(self, symbol: str, is_index: bool) -> HistoryRequest:
        """Return the request for one column. Without metrics, rows as traded wait for no factors."""
        shared = self.model_dump(exclude={"symbols", "field", "output", "type"})
        return HistoryRequest(code=symbol, type="index" if is_index else self.type, metrics=(), **shared)
