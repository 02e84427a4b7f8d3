"""Datasets that the gateway builds from other reads, and not from one vendor's table.

Each has a module in this package with a `BUILDER`, and a line in `_MODULES`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import date
from importlib import import_module
from math import inf
from typing import NamedTuple

import anyio

from ....contracts.answer import Rows, TableAnswer
from ....contracts.datasets import Dataset, Table
from ....contracts.errors import RequestError
from ....policies.selection import tier_budget
from ...routing.read import Budget
from ...routing.registry import how_to_enable
from ..operation import Context
from .request import Arguments, DatasetRequest

# They are imported on first use, so that a server starts without them.
_MODULES = {
    "listed_stocks": "lists",
    "delisted_stocks": "lists",
    "index_members": "lists",
    "market_day": "market_day",
    "sector_performance": "sectors",
    "macro": "macro",
    "fx_rates": "fx_rates",
}


@dataclass(frozen=True)
class DatasetCall:
    """One request for a dataset, after its arguments were checked."""

    context: Context
    dataset: Dataset
    given: Arguments  # without defaults
    request: DatasetRequest
    base: TableAnswer  # the answer so far: unavailable, and without rows
    budget: Budget

    @property
    def today(self) -> date:
        """The date on the mainland, or `as_of` if that is earlier."""
        return min(self.context.today, self.base.as_of or date.max)

    def refuse_future(self, day: date) -> None:
        if day > (today := self.context.today):
            raise RequestError(f"date is {day}, which is still to come. Ask for {today} or earlier.")

    def tier_share(self, *, later_tier: bool) -> Budget:
        """Return the budget of one way of reading, which leaves time for any that could follow."""
        seconds = tier_budget(self.budget.seconds_left, later_tier=later_tier)
        return self.budget.until(anyio.current_time() + seconds)

    @property
    def slow_budget(self) -> Budget:
        """The budget of a read that goes on in the background, which `wait` leaves without end."""
        return self.budget.until(inf) if self.request.wait else self.budget


class Builder(NamedTuple):
    """How one dataset is built. What is left as None follows from its tables in the catalog."""

    read: Callable[[DatasetCall], Awaitable[TableAnswer]]
    to_enable: Callable[[Context], str | None] | None = None  # as `to_enable` below
    point_in_time: bool | None = None
    # This makes the answer from the answer so far, the given arguments and a snapshot's rows.
    replay: Callable[[TableAnswer, Arguments, Rows], TableAnswer] | None = None
    sources: Callable[[Context], dict[str, Table]] | None = None  # as `sources` below


def builder_of(dataset: str) -> Builder | None:
    if dataset not in _MODULES:
        return None
    builder: Builder = import_module(f".{_MODULES[dataset]}", __package__).BUILDER
    return builder


def to_enable(context: Context, dataset: str) -> str | None:
    """Return what the user must do before the dataset can be read, or None if it works now."""
    if (builder := builder_of(dataset)) and builder.to_enable:
        return builder.to_enable(context)
    return how_to_enable(context.providers.named(context.catalog.tables(dataset)))


def sources(context: Context, dataset: str) -> dict[str, Table]:
    """Return what each provider that `provider` can name gives for the dataset, in order of preference."""
    builder = builder_of(dataset)
    return builder.sources(context) if builder and builder.sources else context.catalog.tables(dataset)


def is_point_in_time(context: Context, dataset: str) -> bool:
    if (builder := builder_of(dataset)) and builder.point_in_time is not None:
        return builder.point_in_time
    return bool(context.catalog.tables(dataset)) and context.catalog.is_point_in_time(dataset)
