"""An answer that is a table: a dataset, a company's statements, or the result of a query."""

import datetime as dt
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from .answer import Attempt, CacheInfo, Origin, Result, Rows, Status, rendered_notices

if TYPE_CHECKING:
    import pandas


class Plot(NamedTuple):
    """The columns that a chart of a table draws, with spaces between their names."""

    dated_by: str
    lines: str
    bars: str


class TableAnswer(Result):
    status: Status
    reason: str | None = None
    next_step: str | None = None
    name: str  # of the dataset or statement
    arguments: dict[str, Any] = {}
    source: str | None = None
    origin: Origin
    snapshot_id: str | None = None
    as_of: dt.date | None = None
    point_in_time: bool | None = None
    units: dict[str, str] = {}  # by column
    summary: dict[str, Any] = {}  # figures over all the rows, whatever page is shown
    cache: CacheInfo = CacheInfo()
    attempts: list[Attempt] = []
    warnings: list[str] = rendered_notices()
    rows: Rows
    plot: Plot | None = Field(default=None, exclude=True, repr=False)

    def with_page(self, offset: int, limit: int | None) -> "TableAnswer":
        return self.model_copy(update={"rows": self.rows.page(offset, limit)})

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the rows. `attrs` holds the rest of the answer."""
        import pandas

        frame = pandas.DataFrame(self.rows.data, columns=self.rows.columns)
        frame.attrs.update(self.model_dump(mode="json", exclude={"rows"}).items())
        return frame
