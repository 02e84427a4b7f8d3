"""The request for a company's statement."""

from datetime import date
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from ....contracts.arguments import Cache, Day, Request, Strict, Words, code_text, one_of

StatementName = Literal[
    "income", "balance", "cashflow", "indicators",
    "operation_ratios", "growth_ratios", "balance_ratios", "cashflow_ratios", "dupont_ratios",
]  # fmt: skip
AMOUNTS = ("income", "balance", "cashflow")
RATIOS = tuple(name for name in get_args(StatementName) if name.endswith("_ratios"))
_OTHER_NAMES = {
    **{name: f"{name}_ratios" for name in ("operation", "growth", "dupont")},
    **{name.replace("_", "-"): name for name in RATIOS},
    "cash_flow": "cashflow",
    "cash_flow_ratios": "cashflow_ratios",
    "cash-flow": "cashflow",
    "cash flow": "cashflow",
    "balance_sheet": "balance",
    "balance-sheet": "balance",
    "balance sheet": "balance",
    "income_statement": "income",
    "profitability": "indicators",
    "solvency": "balance_ratios",
}
_Frequency = Literal["yearly", "quarterly", "all"]

_YEARS_BACK = 3
_EARLIEST = date(1990, 1, 1)


def usual_start(day: date) -> date:
    return date(day.year - _YEARS_BACK, 1, 1)


def _since_1990(day: date) -> date:
    if day < _EARLIEST:
        raise ValueError(f"give a day from 1990 on, not {day}.")
    return day


_Day = Annotated[Day, AfterValidator(_since_1990)]
_FREQUENCY = one_of("frequency", _Frequency, annual="yearly", year="yearly", quarter="quarterly")


class FundamentalsRequest(Request):
    when_missing = {
        "as_of": "as_of is required: reports come out months after their period and can be restated, so the "
        "figures depend on the day of asking. Give the day of the decision, or today's date.",
        "code": "A code is needed, such as 600519.SH or AAPL.",
    }
    never_blank = ("statement",)

    code: Annotated[str, BeforeValidator(code_text)]
    statement: Annotated[StatementName, one_of("statement", StatementName, **_OTHER_NAMES)] | None = Field(
        default=None, description="The table to read. Default: income, or the table of the named fields."
    )
    as_of: _Day = Field(description="Required. Only what was public on this day is given.")
    start: _Day | None = Field(
        default=None, description="Earliest end of a period. Default: three calendar years back."
    )
    end: _Day | None = Field(default=None, description="Latest end of a period.")
    frequency: Annotated[_Frequency, _FREQUENCY] | None = Field(
        default=None,
        description="Which periods. Default: all, but for US flows the years and what follows the last.",
    )
    fields: Words = Field(
        default=(), description="The vendor's field names, US concepts, or all. Default: the main figures."
    )
    cache: Cache = "auto"
    strict: Strict = False
