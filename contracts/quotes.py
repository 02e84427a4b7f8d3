"""Defines a vendor's latest quote, and the answer that is made of several."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from .answer import Attempt, Origin, Part, Result, Rows, Status, rendered_notices
from .instrument import Instrument, InstrumentType

Mark = Literal["suspended", "delisted", "not_listed"]
State = Literal["traded", "stale", "no_trade", Mark, "unavailable", "unsupported", "bad_code"]
Session = Literal["open", "auction", "break", "closed", "unknown"]
QuoteVerdict = Literal["confirmed", "minor_difference", "conflict", "single_source"]


@dataclass(frozen=True)
class QuoteOffer:
    exchanges: tuple[str, ...]
    types: tuple[InstrumentType, ...] = ("stock", "etf", "index")

    def covers(self, instrument: Instrument) -> bool:
        return instrument.exchange in self.exchanges and instrument.type in self.types


@dataclass(frozen=True)
class Tick:
    """One vendor's quote. `last` is None where the day has had no trade."""

    time: datetime
    last: float | None = None
    previous_close: float | None = None
    open: float | None = None
    high: float | None = None
    low: float | None = None
    volume: int | None = None
    amount: float | None = None
    name: str | None = None
    currency: str | None = None
    mark: Mark | None = None


class Quote(Part):
    code: str  # as it was asked for
    state: State
    symbol: str | None = None
    name: str | None = None
    currency: str | None = None
    last: float | None = None
    previous_close: float | None = None
    change_percent: float | None = None
    open: float | None = None
    high: float | None = None
    low: float | None = None
    volume: int | None = None
    amount: float | None = None
    time: datetime | None = None  # the vendor's stamp, which can run on after the last trade
    age_seconds: int | None = None
    session: Session | None = None
    market_open: bool | None = None
    source: str | None = None
    verdict: QuoteVerdict | None = None
    witnesses: dict[str, float] = {}  # other vendors' prices for the same moment
    reason: str | None = None


class QuotesAnswer(Result):
    status: Status
    origin: Origin
    quotes: list[Quote]
    attempts: list[Attempt]
    warnings: list[str] = rendered_notices()

    def table(self, *columns: str) -> Rows:
        dumped = (quote.model_dump(mode="json") for quote in self.quotes)
        shown = (quote | {"symbol": quote["symbol"] or quote["code"]} for quote in dumped)
        return Rows.of_records(columns, shown)
