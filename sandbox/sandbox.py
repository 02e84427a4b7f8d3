"""Starts the stand-in vendors together, and steers them."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Self

from .faults import Fault
from .market import Market
from .stand_in import Rewrite, Seen, StandIn
from .vendors.baostock import BaoStock
from .vendors.cninfo import Cninfo
from .vendors.csindex import CSIndex
from .vendors.eastmoney import Eastmoney
from .vendors.huatai import Huatai
from .vendors.sina import Sina
from .vendors.southern import Southern
from .vendors.tencent import Tencent
from .vendors.tushare import Tushare
from .vendors.westock import Westock
from .vendors.wind import Wind
from .vendors.yahoo import Yahoo


class Sandbox:
    """A sandbox serves each vendor on a loopback port, showing what exists of `market` at `clock()`."""

    def __init__(self, market: Market, *, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self.market = market
        self.base_urls: dict[str, str] = {}  # filled while running
        self._baostock = BaoStock(market, clock)
        self._stand_ins: dict[str, StandIn] = {
            "csindex": CSIndex(market, clock),
            "tencent": Tencent(market, clock),
            "eastmoney": Eastmoney(market, clock),
            "akshare": Eastmoney(market, clock),
            "yfinance": Yahoo(market, clock),
            "westock": Westock(market, clock),
            "wind": Wind(market, clock),
            "tushare": Tushare(market, clock),
            "huatai": Huatai(market, clock),
            "southern": Southern(market, clock),
            "sina": Sina(market, clock),
            "cninfo": Cninfo(market, clock),
            "baostock": self._baostock,
        }

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Self:
        for vendor, stand_in in self._stand_ins.items():
            stand_in.port.listen()
            self.base_urls[vendor] = stand_in.base_url
        return self

    def stop(self) -> None:
        for stand_in in self._stand_ins.values():
            stand_in.stop()
        self.base_urls = {}

    def set_fault(self, vendor: str, *faults: Fault) -> None:
        """Replace the vendor's faults; none clears them. A request suffers every fault that matches it."""
        self._require_running()
        self.stand_in(vendor).set_faults(faults)

    def replay(
        self,
        vendor: str,
        body: bytes,
        *,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        only: str | None = None,
    ) -> None:
        """Answer data requests, or the operation `only`, with these bytes. BaoStock needs a whole frame."""
        self.stand_in(vendor).replay(body, status, headers or {}, only)

    def rewrite(self, vendor: str, change: Rewrite | None) -> None:
        """Pass every reply through `change`, those of a login or handshake too."""
        self.stand_in(vendor).rewrite = change

    def reset(self) -> None:
        """Clear faults, replays, rewrites, the request log and the counts, and release held handlers."""
        self._require_running()
        for stand_in in self._stand_ins.values():
            stand_in.reset()

    def requests(self, vendor: str) -> list[Seen]:
        return self.stand_in(vendor).requests()

    def peak_connections(self, vendor: str) -> int:
        """Return the most connections that were open at once since the last reset."""
        return self.stand_in(vendor).port.peak

    def connections(self, vendor: str) -> int:
        """Return the number of connections accepted since the last reset."""
        return self.stand_in(vendor).port.accepted

    def drop_logins(self) -> None:
        """Make BaoStock answer "not logged in" until the next login."""
        self._baostock.drop_logins()

    def drop_connections(self, vendor: str) -> None:
        """Close the vendor's idle connections cleanly."""
        self.stand_in(vendor).port.hang_up(busy_too=False)

    def stand_in(self, vendor: str) -> StandIn:
        if vendor not in self._stand_ins:
            raise ValueError(f"no stand-in for {vendor!r}; choose from {', '.join(self._stand_ins)}")
        return self._stand_ins[vendor]

    def _require_running(self) -> None:
        if not self.base_urls:
            raise RuntimeError("the sandbox is not running")
