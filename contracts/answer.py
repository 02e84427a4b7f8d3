"""The answers that the library, the CLI and the MCP server return for a history or a table."""

import datetime as dt
from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    field_serializer,
    model_serializer,
)

from .arrays import EPOCH, Days, Floats, np
from .day_table import Cell as Cell
from .day_table import DayTable, LazyRows
from .frames import optional_library, pandas_frame
from .instrument import Basis, Instrument
from .notices import Notice
from .outcomes import Outcome
from .request import Adjust, Frequency
from .series import Provenance

if TYPE_CHECKING:
    import pandas
    import polars

Status = Literal["available", "partial", "no_data", "unsupported", "unavailable"]
Origin = Literal["live", "snapshot", "sandbox"]
GapReason = Literal["suspended", "not_listed", "delisted", "not_published", "unexplained"]
Verdict = Literal["confirmed", "minor_difference", "conflict", "majority", "partly_checked", "single_source"]

_DATES = ("date", "announced")  # among the columns of a history


class Part(BaseModel):
    """A part of an answer. Its validator is built on first use, which keeps the start quick."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Result(Part):
    """What an operation returns. It is built with `notices`, whose texts become its `warnings`."""

    notices: Sequence[Notice] = Field(default=(), exclude=True, repr=False)

    if TYPE_CHECKING:  # Each subclass declares these itself, which gives them their place in its JSON.
        status: str
        warnings: list[str] = []

    def with_notices(self, *, before: Sequence[Notice] = (), after: Sequence[Notice] = ()) -> Self:
        texts = (*(notice.text for notice in before), *self.warnings, *(notice.text for notice in after))
        warnings = list(dict.fromkeys(texts))
        return self.model_copy(update={"notices": (*before, *self.notices, *after), "warnings": warnings})


def rendered_notices() -> Any:
    """Return the default of a result's `warnings`."""
    return Field(default_factory=lambda fields: list(dict.fromkeys(one.text for one in fields["notices"])))


class Sparse(Part):
    """Optional fields that do not apply are left out of the JSON."""

    @model_serializer(mode="wrap")
    def _without_blanks(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        required = _required_fields(type(self))
        return {k: v for k, v in serialize(self).items() if v is not None or k in required}


@cache
def _required_fields(kind: type[BaseModel]) -> frozenset[str]:
    return frozenset(name for name, field in kind.model_fields.items() if field.is_required())


class Attempt(Sparse):
    provider: str
    tier: int
    outcome: Outcome
    ms: int = 0
    detail: str | None = None
    retry_at: dt.datetime | None = None
    purpose: Literal["factors", "calendar"] | None = None
    queued: Literal[True] | None = None  # the vendor was not asked, because our own queue for it was long

    @property
    def cause(self) -> str:
        """The outcome with its detail, as in "timeout: no answer within the deadline"."""
        return f"{self.outcome}: {self.detail}" if self.detail else str(self.outcome)

    def with_outcome(self, outcome: Outcome, detail: str | None) -> "Attempt":
        return self.model_copy(update={"outcome": outcome, "detail": detail})


class Adjustment(Part):
    method: Adjust = "none"
    anchor: dt.date | None = None
    factor_source: str | None = None
    factor_start: dt.date | None = None
    factor_end: dt.date | None = None
    verdict: Verdict | None = None  # on the events; an index has none
    witnesses: list[str] = []


class Gap(Part):
    start: dt.date
    end: dt.date
    reason: GapReason


class Coverage(Part):
    expected: int = 0
    present: int = 0
    gaps: list[Gap] = []
    gap_count: int = 0
    calendar_known: bool = True
    calendar_provisional: bool = False  # the exchanges have yet to confirm the holidays of some of the days


class Metric(Sparse):
    value: float | None
    kind: Literal["total", "price"] | None = None
    start: dt.date | None = None
    end: dt.date | None = None
    date: dt.date | None = None
    reason: str | None = None
    note: str | None = None
    # No such figure exists, as with a return from before the listing. No better read would give one.
    undefined: bool = Field(default=False, exclude=True, repr=False)


class Dispute(Part):
    date: dt.date
    values: dict[str, float]


class Corroboration(Part):
    verdict: Verdict
    witnesses: list[str] = []
    days_compared: int = 0
    worst_difference: float | None = None
    disputes: list[Dispute] = []
    dispute_count: int = 0


class ListedEvent(Sparse):
    date: dt.date
    ratio: float | None
    cash: float | None = None
    split: float | None = None
    sources: list[str] = []


class BaseValue(Part):
    date: dt.date
    value: float


class CacheInfo(Part):
    state: Literal["miss", "hit", "stale"] = "miss"
    age_seconds: int = 0

    @classmethod
    def of_parts(cls, parts: "Sequence[CacheInfo]", age_seconds: int | None = None) -> Self:
        """Return a hit only if all parts are, and stale if any is. The age defaults to the oldest part's."""
        state = max((one.state for one in parts), key=("hit", "miss", "stale").index)
        oldest = max(one.age_seconds for one in parts)
        return cls(state=state, age_seconds=oldest if age_seconds is None else age_seconds)


class Rows(Part):
    """A table. One that is made of columns builds its `data` when that is first read."""

    columns: list[str]
    data: list[list[Cell]] = []
    total: int = 0
    returned: int = 0
    truncated: bool = False
    offset: int = 0
    link: str | None = Field(default=None, exclude_if=lambda link: link is None)  # to all rows, over MCP
    # With this, `data` is no page, but the rows that are largest in this column.
    largest_by: str | None = Field(default=None, exclude_if=lambda column: column is None)

    @classmethod
    def whole(cls, columns: Iterable[str], data: list[list[Cell]]) -> "Rows":
        return cls(columns=list(columns), data=data, total=len(data), returned=len(data))

    @classmethod
    def of_records(cls, columns: Sequence[str], records: Iterable[Mapping[str, Cell]]) -> "Rows":
        return cls.whole(columns, [list(map(record.get, columns)) for record in records])

    @classmethod
    def of_table(cls, table: DayTable) -> "Rows":
        return cls.of_lazy(["date", *table.names], table)

    @classmethod
    def of_lazy(cls, columns: Sequence[str], table: LazyRows) -> "Rows":
        rows = cls(columns=list(columns), data=[], total=len(table), returned=len(table))
        vars(rows)["data"] = table
        return rows

    @property
    def unbuilt(self) -> DayTable | None:
        """The columns, until `data` is read. From then on only `data` counts, which may be changed."""
        held = vars(self)["data"]
        return held if isinstance(held, DayTable) else None

    @property
    def length(self) -> int:
        """The length of `data`, which this does not build."""
        return len(vars(self)["data"])

    def cells(self, column: str) -> list[Cell]:
        if (table := self.unbuilt) is not None:
            return table.cells(column)
        at = self.columns.index(column)
        return [row[at] for row in self.data]

    def days(self) -> Days:
        """Return the column `date`, as ordinals."""
        if (table := self.unbuilt) is not None:
            return table.days
        return np.array(self.cells("date"), "datetime64[D]").astype(np.int64) + EPOCH

    def numbers(self, column: str) -> Floats:
        """Return a column of numbers, with NaN for a cell that holds none. It may be read-only."""
        if (table := self.unbuilt) is not None:
            numbers: Floats = table.values[table.names.index(column)]
            return numbers
        return np.array([None if isinstance(cell, str) else cell for cell in self.cells(column)], np.float64)

    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.data]

    def page(self, offset: int, limit: int | None) -> "Rows":
        data = vars(self)["data"][offset : None if limit is None else offset + limit]
        changes = {"data": data, "returned": len(data), "truncated": len(data) < self.total, "offset": offset}
        return self.model_copy(update=changes)

    def detached(self) -> "Rows":
        data = self.unbuilt or list(map(list.copy, self.data))
        return self.model_copy(update={"columns": list(self.columns), "data": data})

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        return ((name, getattr(self, name)) for name in vars(self))

    @field_serializer("data")
    def _as_lists(self, held: Any) -> list[list[Any]]:
        return held.rows() if isinstance(held, LazyRows) else held


def _built_data(rows: Rows) -> Any:
    if isinstance(held := vars(rows)["data"], LazyRows):
        vars(rows)["data"] = held.rows()
    return vars(rows)["data"]


# Inside the class, pydantic would take the property for the field's default.
Rows.data = property(_built_data)  # type: ignore[assignment]


class Preview(NamedTuple):
    """The rows of a long table that matter most, for a reader who is shown only a few."""

    largest: str = ""  # the column by which they are the largest; without one they are the last rows
    rows: int = 5
    first: bool = False  # the first rows, and not the last
    latest: str = ""  # a column of dates: only the rows of its last one are ranked
    whole_up_to: int | None = None  # rows, for a table that its summary tells better than the usual 200 would


class Answer(Result):
    status: Status
    reason: str | None = None
    next_step: str | None = None
    instrument: Instrument
    basis: Basis
    frequency: Frequency
    adjustment: Adjustment = Field(default_factory=Adjustment)
    source: str | None = None
    origin: Origin
    snapshot_id: str | None = None
    as_of: dt.date | None = None
    requested_start: dt.date
    requested_end: dt.date
    actual_start: dt.date | None = None
    actual_end: dt.date | None = None
    coverage: Coverage = Field(default_factory=Coverage)
    metrics: dict[str, Metric] = {}
    # The last row's value of each indicator's column. The JSON has it only if some were asked for.
    indicators: dict[str, Metric] = Field(default={}, exclude_if=lambda latest: not latest)
    events: list[ListedEvent] = []
    event_count: int = 0
    corroboration: Corroboration | None = None
    cache: CacheInfo = Field(default_factory=CacheInfo)
    attempts: list[Attempt] = []
    supporting_attempts: list[Attempt] = []
    provenance: Provenance | None = None
    warnings: list[str] = rendered_notices()
    rows: Rows
    preview: Preview = Field(default=Preview(), exclude=True, repr=False)
    # For a comparison: the value that `period_return` starts from, on the rows' scale, and what is unsure.
    base: BaseValue | None = Field(default=None, exclude=True, repr=False)
    has_earlier_values: bool = Field(default=True, exclude=True, repr=False)
    doubtful_days: tuple[dt.date, ...] = Field(default=(), exclude=True, repr=False)
    # The plan, reading and calendar, if the request keeps them. A part of the range can be judged from these.
    evidence: Any = Field(default=None, exclude=True, repr=False)
    # The `CheckedDays`, until indicators have been computed from them.
    checked_days: Any = Field(default=None, exclude=True, repr=False)

    def with_page(self, offset: int, limit: int | None) -> "Answer":
        if not offset and limit is None and not self.rows.truncated:
            return self
        return self.model_copy(update={"rows": self.rows.page(offset, limit)})

    def detached(self, **changes: object) -> "Answer":
        """Return a copy that shares no list or dict with this one, much faster than a deep copy would."""
        adjustment, coverage, check = self.adjustment, self.coverage, self.corroboration
        if check:
            disputes = [one.model_copy(update={"values": dict(one.values)}) for one in check.disputes]
            check = check.model_copy(update={"witnesses": list(check.witnesses), "disputes": disputes})
        return self.model_copy(
            update={
                "coverage": coverage.model_copy(update={"gaps": list(coverage.gaps)}),
                "metrics": dict(self.metrics),
                "indicators": dict(self.indicators),
                "adjustment": adjustment.model_copy(update={"witnesses": list(adjustment.witnesses)}),
                "events": [one.model_copy(update={"sources": list(one.sources)}) for one in self.events],
                "corroboration": check,
                "attempts": list(self.attempts),
                "supporting_attempts": list(self.supporting_attempts),
                "notices": tuple(self.notices),
                "warnings": list(self.warnings),
                "rows": self.rows.detached(),
                **changes,
            }
        )

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the rows, indexed by date. `attrs` holds the rest of the answer, warnings included."""
        import pandas

        def column(name: str) -> Any:
            if name in _DATES:
                return pandas.DatetimeIndex(self.rows.cells(name), name=name)
            numbers: Any = self.rows.numbers(name)
            return pandas.array(numbers, "Int64") if _are_counts(name, numbers) else numbers

        columns = {name: column(name) for name in self.rows.columns if name != "date"}
        frame = pandas.DataFrame(columns, column("date"), copy=True)
        frame.attrs.update(_without_rows(self).items())
        return frame

    def to_polars(self) -> "polars.DataFrame":
        """Return the rows, with null for what is unknown. `attrs` holds the rest of the answer."""
        library = optional_library("polars", "to_polars()")

        def column(name: str) -> Any:
            if name in _DATES:
                return library.Series(name, self.rows.cells(name), library.String).str.to_date("%Y-%m-%d")
            numbers = self.rows.numbers(name)
            series = library.Series(name, numbers.copy(), nan_to_null=True)
            return series.cast(library.Int64) if _are_counts(name, numbers) else series

        return _with_attrs(library.DataFrame(list(map(column, self.rows.columns))), self)


def _are_counts(column: str, numbers: Floats) -> bool:
    """Tell whether these are volumes that integers can hold. A vendor can give a fraction of a share."""
    return column == "volume" and not ((np.floor(numbers) < numbers) | (np.abs(numbers) >= 2.0**63)).any()


def _without_rows(answer: Result) -> dict[str, Any]:
    return answer.model_dump(mode="json", exclude={"rows"})


def _with_attrs(frame: Any, answer: Result) -> "polars.DataFrame":
    frame.attrs = _without_rows(answer)
    labelled: polars.DataFrame = frame
    return labelled


class Plot(NamedTuple):
    """The columns that a chart of a table draws, with spaces between their names."""

    dated_by: str
    lines: str
    bars: str


class TableAnswer(Result):
    """This holds a dataset, a company's statements, or the result of a query."""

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
    preview: Preview = Field(default=Preview(), exclude=True, repr=False)
    # A query's result with its types: a `LazyRows` that has `to_arrow()`.
    typed_rows: Any = Field(default=None, exclude=True, repr=False)

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the rows, a query's with its own types. `attrs` holds the rest of the answer."""
        import pandas

        if (table := self._as_arrow()) is None:
            frame = pandas.DataFrame(self.rows.data, columns=self.rows.columns)
        else:
            frame = pandas_frame(table)
        frame.attrs.update(_without_rows(self).items())
        return frame

    def to_polars(self) -> "polars.DataFrame":
        """Return the rows, a query's with its own types. `attrs` holds the rest of the answer."""
        library = optional_library("polars", "to_polars()")
        if (table := self._as_arrow()) is not None:
            return _with_attrs(library.from_arrow(table), self)
        columns = [library.Series(name, self.rows.cells(name), strict=False) for name in self.rows.columns]
        return _with_attrs(library.DataFrame(columns), self)

    def _as_arrow(self) -> Any:
        """Return the typed rows, unless there are none or `rows` has been changed since."""
        typed = self.typed_rows
        return typed.to_arrow() if typed is not None and typed == vars(self.rows)["data"] else None
