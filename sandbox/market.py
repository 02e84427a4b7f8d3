"""The made-up market that every stand-in reports on."""

from collections.abc import Mapping, Sequence
from datetime import date

from .exchanges import exchange_of
from .listing import Listing
from .made_up import etf_behind, make_up, navs_of


class Market:
    """`sessions` gives the trading days of "CN", "HK" and "US", and may run into the future."""

    def __init__(self, sessions: Mapping[str, Sequence[date]], *, seed: int = 0) -> None:
        self.sessions = {market: sorted(days) for market, days in sessions.items()}
        self.seed = seed
        self._listings: dict[str, Listing | None] = {}

    def listing(self, symbol: str) -> Listing | None:
        """Return the whole history whatever the clock, or None for an unknown symbol."""
        if symbol not in self._listings:
            sessions = self.sessions.get(exchange_of(symbol).market, [])
            etf = self.listing(traded) if (traded := etf_behind(symbol)) else None
            made = navs_of(etf, symbol) if etf else make_up(symbol, sessions, self.seed)
            # Threads that race here must end up with the same object.
            self._listings.setdefault(symbol, made)
        return self._listings[symbol]

    def add(self, listing: Listing) -> None:
        """Serve this listing in place of the made-up one."""
        self._listings[listing.symbol] = listing
