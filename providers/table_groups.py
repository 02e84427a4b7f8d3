"""A provider whose tables are on several hosts, with a module for each."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.datasets import Table
from .base import Provider
from .tabular import Tabular, VendorTable


class TableGroup(NamedTuple):
    """A group has one host's tables. `read` takes the provider, then the arguments of `Tabular.table`."""

    tables: tuple[Table, ...]
    pace: Pace
    read: Callable[[Provider, str, Mapping[str, str], Sequence[str], int, Call], Awaitable[VendorTable]]


class GroupedTables(Provider, Tabular):
    """This provider hands each table to the group that declares it."""

    groups: ClassVar[tuple[TableGroup, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.tables = tuple(table for group in cls.groups for table in group.tables)

    def pace_of_table(self, api: str) -> Pace | None:
        return self._group_of(api).pace

    async def table(
        self, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
    ) -> VendorTable:
        return await self._group_of(api).read(self, api, params, fields, page_rows, call)

    def _group_of(self, api: str) -> TableGroup:
        return next(group for group in self.groups if any(table.api == api for table in group.tables))
