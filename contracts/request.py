"""What a caller asks of a history, and the normalized query that providers see."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, ClassVar, Literal, get_args

from pydantic import BeforeValidator, Field

from .arguments import (
    AsOf,
    Cache,
    Code,
    Count,
    End,
    InMarket,
    OfType,
    PinnedProvider,
    Request,
    Start,
    Strict,
    listed_words,
    one_of,
    whole_number,
)
from .errors import unknown_name
from .indicators import indicator_names
from .instrument import Basis, Instrument
from .market import Stock

Frequency = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]
Adjust = Literal["none", "forward", "backward"]
MetricName = Literal[
    "period_return",
    "interval_return",
    "max_drawdown",
    "volatility",
    "high",
    "low",
    "price_change",
    "price_return",
    "annualized_return",
    "highest_close",
    "lowest_close",
]

ADJUSTED_METRICS: tuple[MetricName, ...] = ("period_return", "interval_return", "max_drawdown", "volatility")
DEFAULT_METRICS: tuple[MetricName, ...] = (*ADJUSTED_METRICS, "high", "low")
# These start at the last close before the range.
METRICS_FROM_BASE = frozenset(
    {"period_return", "max_drawdown", "volatility", "price_return", "annualized_return"}
)
METRICS_WITH_EVENTS = METRICS_FROM_BASE | {"interval_return"}

MAX_LAST = 10_000

_INTRADAY = re.compile(r"\d*[ _-]?(m|min(ute)?s?|h|hours?|分钟?|小时)|\d+|minutely|hourly|intraday", re.I)


def _not_intraday(given: object) -> object:
    if _INTRADAY.fullmatch(str(given).strip()):
        raise ValueError(
            f"{unknown_name('frequency', given, get_args(Frequency))} "
            "For bars of 1 to 60 minutes of a mainland stock, use the dataset minute_bars."
        )
    return given


_OTHER_FREQUENCIES = {
    spelling: name
    for name, spellings in (
        ("daily", "d 1d day"),
        ("weekly", "w 1w 1wk week"),
        ("monthly", "1mo month"),
        ("quarterly", "q 1q 3mo quarter"),
        ("yearly", "y 1y year annual annually"),
    )
    for spelling in spellings.split()
}
_Frequency = Annotated[
    Frequency, one_of("frequency", Frequency, **_OTHER_FREQUENCIES), BeforeValidator(_not_intraday)
]
_Adjust = Annotated[Adjust, one_of("adjustment", Adjust, qfq="forward", hfq="backward")]
_Metrics = Annotated[
    tuple[
        Annotated[
            MetricName,
            one_of("metric", MetricName, cagr="annualized_return", annualised_return="annualized_return"),
        ],
        ...,
    ],
    BeforeValidator(listed_words),
]


class SeriesOptions(Request):
    """How a series is read, for one instrument or for each of many."""

    market: InMarket = None
    type: OfType = None
    start: Start = None
    end: End = None
    frequency: _Frequency = Field(
        default="daily", description="The time that one row covers. Default: daily."
    )
    adjust: _Adjust = Field(
        default="none", description="Undo splits and payouts in the rows. Default: none, as traded."
    )
    cache: Cache = "auto"
    provider: PinnedProvider = None
    as_of: AsOf = None
    strict: Strict = False


class HistoryRequest(SeriesOptions):
    when_missing = {"code": "A code is needed, such as 600519.SH, 00700.HK, AAPL or 161725.OF."}
    keeps_evidence: ClassVar[bool] = False  # the answer should carry its `evidence`

    code: Code
    metrics: _Metrics = Field(
        default=DEFAULT_METRICS, description="The figures to work out. Default: the first six."
    )
    indicators: Annotated[tuple[str, ...], BeforeValidator(indicator_names)] = Field(
        default=(), description="Columns to add, such as ma5,ma20,ema12,rsi14,atr14,macd,boll20,kdj."
    )
    last: Annotated[int, whole_number(1, MAX_LAST)] | None = Field(
        default=None, description="Only the last N rows. Without a start, they are the range."
    )
    limit: Count | None = Field(default=None, description="Show at most this many rows.")
    offset: Count | None = Field(default=None, description="Skip this many rows.")


@dataclass(frozen=True)
class Query:
    """Daily values, as traded, for both ends inclusive."""

    instrument: Instrument
    basis: Basis
    start: date
    end: date
    # Days before this one are read only to find the close that precedes it.
    shown_from: date = date.min
    # The first and last session that should have a value. If the rows reach both, no listing date is needed.
    expected: tuple[date, date] | None = None
    # The cash and split of earlier events are stored, so no extra request need be made for them.
    annotated_before: date = date.min
    wants_facts: bool = False  # the series should come with its `facts`, if the vendor has them
    listing: Stock | None = None  # from a list of all stocks, so the name and dates need not be asked for

    @property
    def key(self) -> str:
        return f"{self.instrument.symbol}/{self.basis}/{self.start}/{self.end}"

    @property
    def span(self) -> timedelta:
        """The length of the part of the range that may have values."""
        listed, delisted = (self.listing.listed, self.listing.delisted) if self.listing else (date.min, None)
        return max(timedelta(0), min(self.end, delisted or date.max) - max(self.start, listed))
