"""Reads vendors' replies by declared shape. Whatever does not fit is `invalid_result`."""

from collections.abc import Iterable
from datetime import date
from functools import cache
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
from pydantic_core import core_schema

from ..contracts.outcomes import VendorFailure, invalid


class Shape(BaseModel):
    """The expected form of a reply. Fields that a vendor adds later are ignored."""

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


def whole(quantity: float | None, unit: int = 1) -> int | None:
    return None if quantity is None else round(quantity * unit)


def decimals_seen(values: Iterable[float], at_least: int) -> int:
    """Return the most decimals that any value has, for a vendor whose rounding varies by instrument."""
    decimals = at_least
    for value in values:
        while decimals < 6 and round(value, decimals) != value:
            decimals += 1
    return decimals
