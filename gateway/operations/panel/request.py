"""What a panel is asked for."""

from typing import Annotated, Any, Literal

from ....contracts.arguments import one_of
from ....contracts.request import HistoryRequest, SeriesOptions

PanelField = Literal["open", "high", "low", "close", "volume", "amount", "nav", "cumulative_nav"]
Output = Literal["pandas", "polars", "arrow"]


class PanelRequest(SeriesOptions):
    symbols: Any  # codes, or the `Path` of a symbol file
    field: Annotated[PanelField, one_of("field", PanelField)] = "close"
    output: Annotated[Output, one_of("output", Output)] = "pandas"

    def history(self, symbol: str, is_index: bool) -> HistoryRequest:
        """Return the request for one column. Without metrics, rows as traded wait for no factors."""
        shared = self.model_dump(exclude={"symbols", "field", "output", "type"})
        return HistoryRequest(code=symbol, type="index" if is_index else self.type, metrics=(), **shared)
