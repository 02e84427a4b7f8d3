"""The one table of what differs between markets. Times are local, on a day without an early close."""

from datetime import time, timedelta
from typing import Literal, NamedTuple

Market = Literal["CN", "HK", "US"]


class MarketFacts(NamedTuple):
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
