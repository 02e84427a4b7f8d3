"""An instrument, and the clock of the market that it trades in."""

from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict

from .markets import MARKETS
from .markets import Market as Market

ServedType = Literal["stock", "index", "etf", "fund"]
# "other" is what else an exchange lists, such as bonds and repos. It is recognised only to say so.
InstrumentType = Literal[ServedType, "other"]
Basis = Literal["market_price", "unit_nav"]


def market_zone(market: Market) -> ZoneInfo:
    return ZoneInfo(MARKETS[market].zone)


def market_today(market: Market, now: datetime) -> date:
    return now.astimezone(market_zone(market)).date()


def seconds_to_midnight(market: Market, now: datetime) -> float:
    tomorrow = market_today(market, now) + timedelta(days=1)
    return datetime.combine(tomorrow, time(), market_zone(market)).timestamp() - now.timestamp()


def basis_of_symbol(symbol: str) -> Basis:
    """Return whether a resolved symbol stands for a fund's NAV or for a price."""
    return "unit_nav" if symbol.endswith(".OF") else "market_price"


class Instrument(BaseModel):
    model_config = ConfigDict(frozen=True)

    symbol: str
    market: Market
    type: InstrumentType
    name: str | None = None
    currency: str | None = None

    @property
    def code(self) -> str:
        return self.symbol.rpartition(".")[0]

    @property
    def exchange(self) -> str:
        """The symbol's suffix: SH, SZ, BJ, HK, US, CSI (an unlisted index) or OF (a fund's NAV)."""
        return self.symbol.rpartition(".")[2]

    @property
    def basis(self) -> Basis:
        return basis_of_symbol(self.symbol)


def tick_decimals(instrument: Instrument) -> int:
    is_shanghai_b_share = (instrument.exchange, instrument.currency) == ("SH", "USD")
    return 3 if instrument.type == "etf" or is_shanghai_b_share else MARKETS[instrument.market].tick_decimals
