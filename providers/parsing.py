"""Reading vendors' replies by declared shape. Whatever does not fit is `invalid_result`."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..contracts.outcomes import invalid


class Shape(BaseModel):
    """Fields that a vendor adds later are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


_Shape = TypeVar("_Shape", bound=Shape)
_Item = TypeVar("_Item")


def _blank_is_unknown(cell: object) -> object:
    return None if cell == "" else cell


def _iso_date(cell: object) -> date:
    """Also YYYYMMDD, which pydantic alone would take for a count of seconds."""
    return date.fromisoformat(str(cell))


# A report on every bad row of a long list would take gigabytes.
ListOf = Annotated[list[_Item], Field(fail_fast=True)]
Number = Annotated[float, Field(gt=-1e18, lt=1e18)]
OptionalNumber = Annotated[Number | None, BeforeValidator(_blank_is_unknown)]
Day = Annotated[date, BeforeValidator(_iso_date)]
OptionalDay = Annotated[Day | None, BeforeValidator(_blank_is_unknown)]


def parse(shape: type[_Shape], reply: object) -> _Shape:
    """`reply` is JSON as bytes, or data already decoded."""
    try:
        return shape.model_validate_json(reply) if isinstance(reply, bytes) else shape.model_validate(reply)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise invalid(f"unexpected reply{place and ' at ' + place}: {first['msg']}") from None


def whole(quantity: float | None, unit: int = 1) -> int | None:
    return None if quantity is None else round(quantity * unit)


def decimals_seen(values: Iterable[float], at_least: int) -> int:
    """For a vendor whose rounding varies by instrument."""
    decimals = at_least
    for value in values:
        while decimals < 6 and round(value, decimals) != value:
            decimals += 1
    return decimals
