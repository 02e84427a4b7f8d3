"""Reads vendors' replies by declared shape. Whatever does not fit is `invalid_result`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import zip_longest
from operator import itemgetter, methodcaller
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    Tag,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import core_schema, from_json

from ..contracts.arrays import Days, Floats, np
from ..contracts.outcomes import VendorFailure, invalid


class Shape(BaseModel):
    """A shape declares the expected form of a reply. Fields that a vendor adds later are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


_Shape = TypeVar("_Shape", bound=Shape)
_Item = TypeVar("_Item")


def between(low: float, high: float) -> GetPydanticSchema:
    """Accept a number, or text that spells one. pydantic alone would read true as 1, and "1_0" as 10."""
    written = core_schema.union_schema(
        [core_schema.float_schema(strict=True), core_schema.str_schema(strict=True, pattern="^[^_]*$")],
        mode="left_to_right",
        custom_error_type="float_type",
    )
    return GetPydanticSchema(
        lambda *_: core_schema.chain_schema([written, core_schema.float_schema(gt=low, lt=high)])
    )


def _iso_date(cell: object) -> date:
    """Read an ISO date, including YYYYMMDD, which pydantic alone would take for a count of seconds."""
    return date.fromisoformat(str(cell))


# A report on every bad row of a long list would take gigabytes.
ListOf = Annotated[list[_Item], Field(fail_fast=True)]
Number = Annotated[float, between(-1e18, 1e18)]
Day = Annotated[date, PlainValidator(_iso_date)]
# A blank is unknown. It is tried last, so that an ordinary number costs no call into Python.
_Blank = Annotated[None, BeforeValidator(lambda cell: None if cell == "" else cell)]
_IN_ORDER = Field(union_mode="left_to_right")
OptionalNumber = Annotated[Annotated[Number, Tag("number")] | _Blank | None, _IN_ORDER]
OptionalDay = Annotated[Annotated[Day, Tag("date")] | _Blank | None, _IN_ORDER]


def column_of(cell: Any) -> GetPydanticSchema:
    """Read a list of numbers into an array, with NaN for a blank. `cell` gives their range."""

    def read(cells: Any, checked: Callable[[Any], Any]) -> Floats:
        # Cells of one kind are converted at once, which is several times faster than one by one.
        with suppress(TypeError, ValidationError):
            if isinstance(cells, list | tuple) and cells and not cells[0] and {*cells} <= {None, ""}:
                checked([*{*cells}])
                return np.full(len(cells), np.nan)
            if cells and _are_alike(cells):
                column = np.fromiter(_list_of(float).validate_python(cells), np.float64, len(cells))
                checked([float(column.min()), float(column.max())])  # either is NaN if any cell is
                return column
        return np.array(checked(cells), np.float64)

    return _around(read, cell)


def _are_alike(cells: Any) -> bool:
    """Tell whether all cells are numbers, or all are text without an underscore. A mix may raise."""
    if isinstance(cells, list | tuple) and not isinstance(cells[0], str):
        return {*map(type, cells)} <= {float, int}
    return "_" not in "".join(cells)


def _ordinals(cells: Any, checked: Callable[[Any], Any]) -> Days:
    try:
        days = list(map(date.fromisoformat, cells))
    except (TypeError, ValueError):
        days = checked(cells)
    return np.fromiter(map(date.toordinal, days), np.int64, len(days))


def _optional_ordinals(cells: Any, checked: Callable[[Any], Any]) -> Floats:
    return np.array([day and day.toordinal() for day in checked(cells)], np.float64)


def _around(read: Callable[[Any, Any], object], cell: Any) -> GetPydanticSchema:
    return GetPydanticSchema(
        lambda _, handler: core_schema.no_info_wrap_validator_function(
            read, handler.generate_schema(ListOf[cell])
        )
    )


# A shape for a table has one of these for each column, or else a `ListOf`.
NumberColumn = Annotated[Floats, column_of(Number)]
OptionalNumberColumn = Annotated[Floats, column_of(OptionalNumber)]
DayColumn = Annotated[Days, _around(_ordinals, Day)]
OptionalDayColumn = Annotated[Floats, _around(_optional_ordinals, OptionalDay)]
MAY_LACK: Any = None  # the default of a column whose cell a row may leave out


def decoded(body: bytes, *, repeats_text: bool = False) -> Any:
    """Decode JSON. For a long table, this is faster than giving the bytes to `parse`."""
    try:
        return from_json(body, cache_strings="all" if repeats_text else "keys")
    except ValueError:
        raise invalid("the reply is not JSON") from None


def parse(shape: type[_Shape], reply: object) -> _Shape:
    """Read a reply, which is JSON as bytes or data that is already decoded."""
    try:
        return shape.model_validate_json(reply) if isinstance(reply, bytes) else shape.model_validate(reply)
    except ValidationError as error:
        raise _unexpected(error) from None


def parse_rows(shape: type[_Shape], rows: Iterable[object]) -> list[_Shape]:
    try:
        return _list_of(shape).validate_python(rows)
    except ValidationError as error:
        raise _unexpected(error) from None


def parse_columns(shape: type[_Shape], columns: Mapping[str, Sequence[object]]) -> _Shape:
    """Read a table that is given as the cells of each column."""
    count, *others = {*map(len, columns.values())} or {0}
    if others:
        raise invalid("unexpected reply: the columns differ in length")
    blank = {name: [None] * count for name, is_required in _columns(shape) if not (is_required and count)}
    return parse(shape, {**blank, **columns})


def parse_records(shape: type[_Shape], rows: Sequence[Any]) -> _Shape:
    """Read a table whose rows are objects, into columns."""
    if {*map(type, rows)} - {dict}:
        raise invalid("unexpected reply: a row is not an object")
    columns = {}
    for name, is_required in _columns(shape):
        try:
            columns[name] = list(map(itemgetter(name), rows))
        except KeyError:
            if is_required:
                raise invalid(f"unexpected reply: a row has no {name}") from None
            columns[name] = list(map(methodcaller("get", name), rows))
    return parse(shape, columns)


def parse_cells(shape: type[_Shape], rows: Sequence[Any]) -> _Shape:
    """Read a table whose rows are lists, into columns. The shape has them in the order of the cells."""
    if {*map(type, rows)} - {list}:
        raise invalid("unexpected reply: a row is not a list")
    names = _columns(shape)
    for name, is_required in names[min(map(len, rows), default=len(names)) :]:
        if is_required:
            raise invalid(f"unexpected reply: a row has no {name}")
    columns = zip(names, zip_longest(*rows), strict=False)
    return parse_columns(shape, {name: cells for (name, _), cells in columns})


@cache
def _columns(shape: type[Shape]) -> list[tuple[str, bool]]:
    """Return the vendor's name for each column, and whether every row must have it."""
    return [(field.alias or name, field.is_required()) for name, field in shape.model_fields.items()]


@cache
def _list_of(shape: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(ListOf[shape])


def _unexpected(error: ValidationError) -> VendorFailure:
    first = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(map(str, first["loc"]))
    return invalid(f"unexpected reply{place and ' at ' + place}: {first['msg']}")


def check_codes(reported: Iterable[str], asked: str) -> None:
    for code in reported:
        if code != asked:
            raise invalid(f"answered for {code or 'no code'}, not {asked}")


def in_shares(quantity: float | None, unit: int = 1) -> int | None:
    """Return a volume as a whole number of shares. The vendor counts in lots of `unit`."""
    return None if quantity is None else round(quantity * unit)


def zero_as_blank(column: Floats) -> Floats:
    return np.where(column == 0, np.nan, column)


def rounded(column: Floats, decimals: int = 0) -> Floats:
    """Round each value just as Python does. numpy alone can go the other way at a half."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = column * 10.0**decimals
        nearest = np.rint(scaled)
        is_close = (0.5 - np.abs(scaled - nearest) <= np.abs(scaled) * 2.0**-52) | np.isinf(scaled)
    result: Floats = nearest / 10.0**decimals + 0.0  # the addition takes the sign from a zero
    result[is_close] = [round(value, decimals) + 0.0 for value in column[is_close].tolist()]
    return result


def decimals_seen(values: Floats | Iterable[float], at_least: int) -> int:
    """Return the most decimals that any value has, for a vendor whose rounding varies by instrument."""
    column = values if isinstance(values, np.ndarray) else np.fromiter(values, np.float64)
    column = column[~np.isnan(column)]
    return next((n for n in range(at_least, 6) if (rounded(column, n) == column).all()), max(6, at_least))
