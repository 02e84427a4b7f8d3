"""Which rows of a long answer a model is shown."""

from heapq import nlargest
from typing import Annotated

from pydantic import AfterValidator, Field

from ...contracts.answer import Preview, Rows
from ...contracts.arguments import Count, Request

MAX_ROWS = 2000
INLINE_ROWS = 200


def _at_most_a_page(limit: int) -> int:
    if limit > MAX_ROWS:
        raise ValueError(f"a page has {MAX_ROWS} rows at most. Use offset to read on.")
    return limit


class Presentation(Request):
    """The arguments of every tool that gives rows. The server's instructions explain them once."""

    limit: Annotated[Count, AfterValidator(_at_most_a_page)] | None = Field(
        default=None,
        description=f"Give this many rows, up to {MAX_ROWS:,}.",
        json_schema_extra={"maximum": MAX_ROWS},
    )
    offset: Count | None = Field(default=None, description="Skip this many rows.")
    as_file: bool = Field(default=False, description="Give a few rows and a link, however short the table.")
    include_ui: bool = Field(default=True, description="With false, the user is shown no chart.")

    @property
    def is_paged(self) -> bool:
        return self.limit is not None or self.offset is not None

    def page(self, rows: Rows, preview: Preview) -> Rows:
        """Return the page that was asked for, or else all rows, or else those that matter most."""
        if self.is_paged:
            return rows.page(self.offset or 0, INLINE_ROWS if self.limit is None else self.limit)
        if not self.as_file and rows.length <= (preview.whole_up_to or INLINE_ROWS):
            return rows
        if preview.largest in rows.columns and rows.length > preview.rows:
            return _largest(rows, preview)
        return rows.page(0 if preview.first else max(0, rows.length - preview.rows), preview.rows)


def _largest(rows: Rows, preview: Preview) -> Rows:
    sizes = rows.cells(preview.largest)
    days = [str(day or "") for day in rows.cells(preview.latest)] if preview.latest in rows.columns else []
    last = max(days, default="")
    ranked = {
        at: size
        for at, size in enumerate(sizes)
        if isinstance(size, int | float) and (not days or days[at] == last)
    }
    data = [rows.data[at] for at in nlargest(preview.rows, ranked, key=ranked.__getitem__)]
    changes = {"data": data, "returned": len(data), "truncated": True, "largest_by": preview.largest}
    return rows.model_copy(update=changes) if data else rows.page(0, preview.rows)
