"""What an entry of the catalog declares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Source:
    """One vendor's table. Lists of columns are written with spaces between the names."""

    provider: str
    api: str
    params: Mapping[str, str]  # templates over the arguments; one whose argument is absent is left out
    columns: str
    units: Mapping[str, str] = field(default_factory=dict)  # unit: columns
    dated_by: str = ""
    public_on: str = ""  # a row was public on the latest of these dates; with none, it is not point-in-time
    code_column: str = ""
    industry_column: str = ""
    page_rows: int = 2000
    permission: str = "none"
    exchanges: tuple[str, ...] | None = None
    frequencies: tuple[str, ...] | None = None
    names_columns: bool = False  # the vendor gives them only when they are named
    one_read_a_year: bool = False
    numbers_as_text: str = ""  # columns, where the vendor sends every cell as text
    expects: Mapping[str, str] = field(default_factory=dict)  # column: the value that was asked for
    ranked: str = ""  # columns whose latest value gets a percentile
    lines: str = ""
    bars: str = ""
    note: str = ""

    @property
    def is_asked_for_days(self) -> bool:
        """Whether the vendor itself is told the days, and so must keep to them."""
        return any(template.startswith(("{start", "{date")) for template in self.params.values())

    @property
    def unit_of(self) -> dict[str, str]:
        return {column: unit for unit, columns in self.units.items() for column in columns.split()}


@dataclass(frozen=True)
class Dataset:
    name: str
    category: str
    about: str
    arguments: str  # "!" after one that is required
    sources: tuple[Source, ...]  # in order of preference
    code_type: Literal["stock", "index", "fund"] = "stock"
    default_days: int = 365  # from `start` to `end`
    has_breadth: bool = False
    counterpart: str = ""  # the dataset with the same figures for another type of code

    @property
    def argument_names(self) -> list[str]:
        return [name.rstrip("!") for name in self.arguments.split()]

    @property
    def point_in_time(self) -> bool:
        return all(source.public_on for source in self.sources)
