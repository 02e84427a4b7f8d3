"""Defines the answer of a comparison of several instruments."""

import datetime as dt
from operator import not_
from typing import Literal

from pydantic import Field

from .answer import Answer, Metric, Origin, Part, Result, Rows, Status, Verdict, rendered_notices
from .instrument import Basis

MAX_COMPARED = 50


class Compared(Part):
    code: str  # as given
    status: Status | Literal["bad_request"]
    reason: str | None = None
    symbol: str | None = None
    name: str | None = None
    currency: str | None = None  # of the figures
    converted_from: str | None = Field(default=None, exclude_if=not_)
    basis: Basis | None = None
    source: str | None = None
    verdict: Verdict | None = None  # on the closes
    events_verdict: Verdict | None = None
    start: dt.date | None = None
    end: dt.date | None = None
    metrics: dict[str, Metric] = {}
    # The return of each period that was asked for, and how far that lies above the benchmark's.
    periods: dict[str, Metric] = Field(default={}, exclude_if=not_)
    period_excess: dict[str, Metric] = Field(default={}, exclude_if=not_)

    @property
    def label(self) -> str:
        return self.symbol or self.code


class Correlation(Part):
    """Returns are taken between the dates that all `symbols` share. A cell is null if one never moves."""

    symbols: list[str]
    matrix: list[list[float | None]]
    start: dt.date
    end: dt.date
    days: int


class Comparison(Result):
    status: Literal["available", "partial", "unavailable"]
    origin: Origin
    snapshot_id: str | None = None
    instruments: list[Compared]
    benchmark: Compared | None = Field(default=None, exclude_if=not_)
    risk_free: float = 0.0  # the yearly rate in `sharpe`, as a fraction
    currency: str | None = Field(default=None, exclude_if=not_)  # if one was asked for
    rate_source: str | None = Field(default=None, exclude_if=not_)
    correlation: Correlation | None = None
    warnings: list[str] = rendered_notices()
    # `date`, then for each symbol its value with events undone, at 100 where its return starts; or null.
    rows: Rows
    # What the figures came from, for the chart's marks. Too large to be part of the answer's JSON.
    histories: list[Answer] = Field(default=[], exclude=True, repr=False)

    @property
    def everyone(self) -> list[Compared]:
        return with_benchmark(self.instruments, self.benchmark)


def with_benchmark(instruments: list[Compared], benchmark: Compared | None) -> list[Compared]:
    """Return the instruments, and then the benchmark unless it is one of them."""
    if benchmark is None or (benchmark.symbol and any(one.symbol == benchmark.symbol for one in instruments)):
        return instruments
    return [*instruments, benchmark]
