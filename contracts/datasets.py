"""Defines how a provider declares its tables. Lists of columns have spaces between the names."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import Literal, NamedTuple

from .answer import Preview

# The arguments that a dataset can take.
ARGUMENTS = ("code", "start", "end", "date", "frequency", "industry", "pair", "series")
# The other names that a template can use, and the argument that each comes from.
DERIVED = {"prefixed_code": "code", "start_quarter": "start", "end_quarter": "end"}
# The days on which a daily table has figures. Interbank rates have the trading days, and a few more.
Schedule = Literal["trading_days", "us_bonds", "every_day"]


class Dataset(NamedTuple):
    """An entry of the catalog. Several vendors may have a table for it."""

    name: str
    category: str
    about: str
    arguments: str  # from ARGUMENTS, with "!" after a required code
    code_type: Literal["stock", "index", "fund"] = "stock"
    default_days: int = 365  # from `start` to `end`
    counterpart: str = ""  # the dataset with the same figures for another type of code

    @property
    def argument_names(self) -> list[str]:
        return [name.rstrip("!") for name in self.arguments.split()]


class Table(NamedTuple):
    """One vendor's table for a dataset."""

    dataset: Dataset
    api: str  # this, the filled `params` and `page_rows` are passed to `Tabular.table`
    params: Mapping[str, str]  # templates over the arguments; one whose argument is absent is left out
    columns: str
    units: Mapping[str, str] = {}  # unit: columns
    dated_by: str = ""
    public_on: str = ""  # a row was public on the latest of these dates; with none, it is not point-in-time
    code_column: str = ""
    industry_column: str = ""
    change_column: str = ""  # of each stock's move in percent, which gives the market's breadth
    page_rows: int = 2000
    permission: str = "none"
    exchanges: tuple[str, ...] | None = None
    frequencies: tuple[str, ...] | None = None
    names_columns: bool = False  # the vendor gives them only when they are named
    one_read_a_year: bool = False
    numbers_as_text: str = ""  # columns, where the vendor sends every cell as text
    expects: Mapping[str, str] = {}  # column: the value that was asked for
    ranked: str = ""  # columns whose latest value gets a percentile
    lines: str = ""  # columns that a chart draws as lines
    bars: str = ""
    note: str = ""
    codes: tuple[str, ...] | None = None  # only these symbols, where the vendor has a fixed list
    hindsight: str = ""  # columns that hold today's knowledge, and so are left out under `as_of`
    # The gateway builds the rows from the provider's lists of stocks or members, and never asks for a table.
    from_lists: bool = False
    is_fallback: bool = False  # it is asked after the others, or for its own fields
    preview: Preview | None = None  # the rows that matter, where the last ones say little
    since: date | None = None  # the vendor's first day, where others have earlier ones
    latest_only: bool = False  # the vendor keeps only its newest list, whatever days are asked for
    months_apart: int = 0  # from one row to the next, so that a missing one can be seen
    daily: Mapping[Schedule, str] = {}  # on each day of a schedule, one of its columns is filled
    narrows: bool = False  # each column costs requests, so the vendor is asked only for the `fields` given
    named_by: str = ""  # the column that names a row, where the preview ranks them
    example: str = ""  # a code that has rows, for `doctor`, where the usual ones have none

    @property
    def is_asked_for_days(self) -> bool:
        """Whether the vendor itself is told the days, and so must keep to them."""
        return any(template.startswith(("{start", "{date")) for template in self.params.values())

    @property
    def unit_of(self) -> dict[str, str]:
        return {column: unit for unit, columns in self.units.items() for column in columns.split()}


class Statement(NamedTuple):
    """One vendor's table of a company's financial statement."""

    name: str
    api: str
    params: tuple[Mapping[str, str], ...]  # templates, one set for each request
    usual_fields: str
    unit_of: Callable[[str], str | None]  # by field; None where it is not known
    code_column: str
    fields: str = ""  # to ask for; none means the vendor's default
    page_rows: int = 2000
    exchanges: tuple[str, ...] | None = None
    # With this day, each quarter from then on is a request of its own. Without, the whole history is read.
    quarterly_since: date | None = None
    numbers_as_text: bool = False
    is_fallback: bool = False  # it is asked after the others, or for its own fields
    needs: str = ""  # what a user without access is told
