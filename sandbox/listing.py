"""An instrument with its exchange and its true history, before any vendor's quirks."""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

Kind = Literal["stock", "index", "etf", "fund", "money_fund"]
_B_SHARES = {("SH", "90"): "USD", ("SZ", "20"): "HKD"}
_COUNTERS_IN_DOLLARS = ("00770.HK", "02821.HK", "09834.HK")


class Exchange(NamedTuple):
    market: str
    zone: ZoneInfo
    opens: dt.time
    closes: dt.time
    currency: str

    def today(self, now: dt.datetime) -> dt.date:
        return now.astimezone(self.zone).date()

    def last_day_past(self, hour: dt.time, now: dt.datetime) -> dt.date:
        """Return the latest calendar day on which the local clock has reached `hour`."""
        local = now.astimezone(self.zone)
        return local.date() - dt.timedelta(days=local.time() < hour)

    def timestamp(self, day: dt.date, hour: dt.time) -> int:
        return int(dt.datetime.combine(day, hour, self.zone).timestamp())


CHINA = Exchange("CN", ZoneInfo("Asia/Shanghai"), dt.time(9, 30), dt.time(15), "CNY")
HONG_KONG = Exchange("HK", ZoneInfo("Asia/Hong_Kong"), dt.time(9, 30), dt.time(16), "HKD")
NEW_YORK = Exchange("US", ZoneInfo("America/New_York"), dt.time(9, 30), dt.time(16), "USD")


def exchange_of(symbol: str) -> Exchange:
    return {"HK": HONG_KONG, "US": NEW_YORK}.get(symbol.rpartition(".")[2], CHINA)


class Bar(NamedTuple):
    """A bar is one day as traded. Volume is in shares, amount in whole currency units."""

    date: dt.date
    open: float | None
    high: float | None
    low: float | None
    close: float
    volume: float | None
    amount: float | None

    @property
    def prices(self) -> dict[str, float | None]:
        return {"open": self.open, "high": self.high, "low": self.low, "close": self.close}

    def repriced(self, change: Callable[[float], float]) -> "Bar":
        """Return the bar with `change` applied to each price that it has."""
        open_, high, low = (price and change(price) for price in (self.open, self.high, self.low))
        return self._replace(open=open_, high=high, low=low, close=change(self.close))


@dataclass(frozen=True)
class Event:
    """On its ex-date, an event pays `cash` per share held before, and makes each share `split` shares."""

    date: dt.date
    cash: float = 0.0
    split: float = 1.0

    def reference_price(self, previous_close: float) -> float:
        return (previous_close - self.cash) / self.split


@dataclass
class Listing:
    """A listing's `bars` are its traded days, oldest first. A fund's close is its unit NAV."""

    symbol: str
    kind: Kind
    name: str
    bars: Sequence[Bar]
    events: list[Event] = field(default_factory=list)
    suspended: list[dt.date] = field(default_factory=list)
    listed: dt.date | None = None
    delisted: dt.date | None = None
    st: list[tuple[dt.date, dt.date]] = field(default_factory=list)  # each spell's first and last day

    def __post_init__(self) -> None:
        if self.listed is None and self.bars:
            self.listed = self.bars[0].date

    @property
    def code(self) -> str:
        return self.symbol.rpartition(".")[0]

    @property
    def suffix(self) -> str:
        return self.symbol.rpartition(".")[2]

    @property
    def decimals(self) -> int:
        """Return the decimal places of one price tick."""
        if self.suffix == "OF":
            return 4
        if self.kind == "index" or self.suffix == "US":
            return 2
        return 3 if self.kind == "etf" or self.suffix == "HK" or self.currency == "USD" else 2

    @property
    def currency(self) -> str:
        if self.suffix == "HK" and self.code.startswith("8"):
            return "CNY"
        if self.symbol in _COUNTERS_IN_DOLLARS:
            return "USD"
        return _B_SHARES.get((self.suffix, self.code[:2]), exchange_of(self.symbol).currency)

    @property
    def lot(self) -> int:
        """Return the unit of Tencent's volumes: 100 shares on the mainland except STAR, and else one."""
        is_star = self.suffix == "SH" and self.code.startswith(("688", "689"))
        return 100 if self.suffix in ("SH", "SZ", "BJ") and not is_star else 1

    def in_lots(self, shares: float | None) -> int:
        return round((shares or 0) / self.lot)

    def is_st_on(self, day: dt.date) -> bool:
        return any(first <= day <= last for first, last in self.st)

    def name_on(self, day: dt.date) -> str:
        """Return the name that a quote shows, which has the exchange's mark of special treatment."""
        return f"ST {self.name}" if self.is_st_on(day) else self.name

    def is_listed_by(self, day: dt.date) -> bool:
        return self.listed is None or self.listed <= day

    def is_delisted_by(self, day: dt.date) -> bool:
        return self.delisted is not None and self.delisted <= day


def symbol_of(key: str) -> str:
    """Return the symbol for a code with its exchange in front, such as sh600519."""
    return f"{key[2:]}.{key[:2].upper()}"
