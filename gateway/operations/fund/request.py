"""The arguments of a question about a fund."""

from typing import Annotated, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from ....contracts.arguments import AsOf, Cache, Code, Day, Request, Strict, check_order, listed_words, one_of
from ....contracts.fund_answer import PartName
from ....contracts.periods import period_names

_Part = Annotated[
    PartName, one_of("part", PartName, scope="profile", returns="performance", yields="performance")
]


def _part_names(given: object) -> list[str]:
    names = listed_words(given)
    return [] if "all" in map(str.lower, names) else names


class FundRequest(Request):
    when_missing = {"code": "A fund's code or name is needed, such as 510300 or 161725."}

    code: Code
    parts: Annotated[tuple[_Part, ...], BeforeValidator(_part_names)] = Field(
        default=(), description="The parts to read. Default: all."
    )
    benchmark: Code | None = Field(default=None, description="Compare with this. Default: the tracked index.")
    periods: Annotated[tuple[str, ...], BeforeValidator(period_names)] = Field(
        default=(), description="The periods of the returns. Default: 1m,3m,ytd,1y,3y,5y,years."
    )
    start: Day | None = Field(
        default=None,
        description="First day of the tracking error and the chart. Default: a year before the end.",
    )
    end: Day | None = Field(
        default=None, description="Last day of the returns and the premium. Default: today."
    )
    cache: Cache = "auto"
    as_of: AsOf = None
    strict: Strict = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        check_order(self.start, self.end)
        return self

    @property
    def wanted(self) -> tuple[PartName, ...]:
        return self.parts or get_args(PartName)
