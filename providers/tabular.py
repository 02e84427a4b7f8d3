"""What a provider adds to hand over its tables as they come."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..bridges.call import Call
from ..contracts.answer import Cell
from ..contracts.capability import Pace
from ..contracts.datasets import Statement, Table


@dataclass(frozen=True)
class VendorTable:
    columns: list[str]
    rows: list[list[Cell]]
    cut: bool = False  # the vendor may have more rows than could be read
    flawed: bool = False  # the gateway sets this where the vendor did not keep to what was asked

    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Tabular(ABC):
    """Mix this into a `Provider` to add tables to the catalog of datasets."""

    tables: ClassVar[tuple[Table, ...]] = ()
    statements: ClassVar[tuple[Statement, ...]] = ()  # only Tushare's and BaoStock's columns are understood

    @abstractmethod
    async def table(
        self, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
    ) -> VendorTable:
        """Return every page in the vendor's order. Without `fields`, return its usual columns."""

    def pace_of_table(self, api: str) -> Pace | None:
        """Return the pace of the host that has this table, if that is not the provider's usual one."""
        return None


def table_of(records: Sequence[Mapping[str, object]], *, cut: bool = False) -> VendorTable:
    columns = list(dict.fromkeys(name for record in records for name in record))
    rows = [list(map(_cell, map(record.get, columns))) for record in records]
    return VendorTable(columns, rows, cut)


def _cell(value: object) -> Cell:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or (isinstance(value, (str, int)) and not isinstance(value, bool)):
        return value
    return json.dumps(value, ensure_ascii=False)
