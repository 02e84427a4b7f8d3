"""What a provider adds to hand over its tables as they come."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..bridges.call import Call
from ..contracts.answer import Cell


@dataclass(frozen=True)
class VendorTable:
    columns: list[str]
    rows: list[list[Cell]]
    cut: bool = False  # the vendor may have more rows than could be read


class Tabular(ABC):
    @abstractmethod
    async def table(
        self, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
    ) -> VendorTable:
        """Every page in the vendor's order, or a `VendorFailure`. Without `fields`, the usual columns."""


def table_of(records: Sequence[Mapping[str, object]], *, cut: bool = False) -> VendorTable:
    columns = list(dict.fromkeys(name for record in records for name in record))
    rows = [[_cell(record.get(name)) for name in columns] for record in records]
    return VendorTable(columns, rows, cut)


def _cell(value: object) -> Cell:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or (isinstance(value, str | int) and not isinstance(value, bool)):
        return value
    return json.dumps(value, ensure_ascii=False)
