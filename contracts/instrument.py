"""An instrument, and the one table of what differs between the markets that it can trade in."""

from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict

Market = Literal["CN", "HK", "US"]
ServedType = Literal["stock", "index", "etf", "fund"]
# "other" is what else an exchange lists, such as bonds and repos. It is recognised only to say so.
InstrumentType = Literal[ServedType, "other"]
Basis = Literal["market_price", "unit_nav"]


class MarketFacts(NamedTuple):
    """Times are local, on a day without an early close."""

    zone: str
    currency: str  # of most instruments
    closes: time
    opens: time = time(9, 30)
    opening_auction: time | None = None  # when it starts
    lunch_break: tuple[time, time] | None = None
    closing_auction: timedelta = timedelta()  # how long it runs on after the close
    has_price_limits: bool = False  # `policies.price_limits` has their sizes
    counter_currencies: tuple[str, ...] = ()  # a security may trade in any, and its code does not show which
    tick_decimals: int = 2  # of a stock's price
    whole_cents_from: float | None = None  # the price above which finer ticks end, where it is relied on
    trades_off_tick: bool = False  # away from the exchanges, a trade can print at any fraction


MARKETS: dict[Market, MarketFacts] = {
    "CN": MarketFacts(
        zone="Asia/Shanghai",
        currency="CNY",
        closes=time(15),
        opening_auction=time(9, 15),
        lunch_break=(time(11, 30), time(13)),
        has_price_limits=True,
    ),
    "HK": MarketFacts(
        zone="Asia/Hong_Kong",
        currency="HKD",
        closes=time(16),
        opening_auction=time(9),
        lunch_break=(time(12), time(13)),
        closing_auction=timedelta(minutes=10),
        counter_currencies=("HKD", "CNY", "USD"),
        tick_decimals=3,
        whole_cents_from=10,
    ),
    "US": MarketFacts(zone="America/New_York", currency="USD", closes=time(16), trades_off_tick=True),
}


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

    @property
    def is_mainland_stock(self) -> bool:
        return (self.market, self.type) == ("CN", "stock")


def tick_decimals(instrument: Instrument) -> int:
    is_shanghai_b_share = (instrument.exchange, instrument.currency) == ("SH", "USD")
    return 3 if instrument.type == "etf" or is_shanghai_b_share else MARKETS[instrument.market].tick_decimals
