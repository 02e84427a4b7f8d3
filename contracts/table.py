"""An answer that is a table: a dataset, a company's statements, or the result of a query."""

import datetime as dt
from typing import TYPE_CHECKING, Any

from .answer import Attempt, CacheInfo, Origin, Part, Rows, Status

if TYPE_CHECKING:
    import pandas


class TableAnswer(Part):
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
    warnings: list[str] = []
    rows: Rows

    def with_page(self, offset: int, limit: int | None) -> "TableAnswer":
        return self.model_copy(update={"rows": self.rows.page(offset, limit)})

    def to_pandas(self) -> "pandas.DataFrame":
        """`attrs` holds the rest of the answer."""
        import pandas

        frame = pandas.DataFrame(self.rows.data, columns=self.rows.columns)
        frame.attrs.update(self.model_dump(mode="json", exclude={"rows"}).items())
        return frame
