"""WeStock, Tencent's MCP service for account holders: CN, HK and US prices."""

from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING

import anyio

from ..bridges.call import Call
from ..bridges.mcp_client import KnownServer, McpServer, bearer
from ..contracts.capability import Offer, Pace
from ..contracts.instrument import Instrument, Market, tick_decimals
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.series import Series
from .base import Provider, ProviderSettings, Toolkit
from .daily import no_rows, windows
from .parsing import decimals_seen
from .westock_replies import Node, bar_of, parse_series, shows_adjustment

if TYPE_CHECKING:
    import httpx2

_ROOT = "https://stockbuddy.qq.com/cgi/cgi-bin/openai/mcp"
_TOKEN = "WESTOCK_TOKEN"
_MAX_ROWS = 250
# Too few weekdays to pass the row cap, which the vendor applies without saying so.
_PAGE = timedelta(days=349)
_US_INDICES = {"^GSPC": "INX", "^IXIC": "IXIC", "^DJI": "DJI"}

# Each has paid dividends since that week, so its adjusted prices there cannot equal its true ones.
_PAYERS: dict[Market, str] = {"CN": "sh600519", "HK": "hk00700", "US": "usNVDA"}
# US amounts are unknown, so only this shows prices that are adjusted for splits alone: NVDA has split since.
_LEAST_RATIO: dict[Market, float] = {"CN": 1, "HK": 1, "US": 1.5}
_PAYERS_WEEK = (date(2023, 11, 6), date(2023, 11, 10))
# Values of `fq` that are each said to ask for prices as traded. None leaves it out.
_UNADJUSTED = (None, "", "bfq")
_PROOF_LASTS = timedelta(days=1)


class Westock(Provider):
    name = "westock"
    upstream = "tencent"
    priority = 40
    probe_type = "stock"  # an index would skip the trial of its adjustment
    pace = Pace("stockbuddy.qq.com", min_interval=1.6, burst=10)
    offers = (
        Offer("market_price", ("SH", "SZ", "BJ", "HK"), ("stock", "etf", "index")),
        Offer("market_price", ("US",), ("stock", "etf")),
        Offer("market_price", ("US",), ("index",), codes=tuple(_US_INDICES)),
    )

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        super().__init__(settings, toolkit)
        self._url = self.address(f"{_ROOT}/mcp")
        self._proofs: dict[Market, tuple[datetime, str | None]] = {}
        self._server = McpServer(
            self._url,
            spawn=toolkit.spawn,
            secrets=toolkit.secrets,
            use_proxy=toolkit.use_proxy,
            auth=self._auth,
        )
        self._trials = {market: anyio.Lock() for market in _PAYERS}
        known = KnownServer(
            registration_endpoint=self.address(f"{_ROOT}/oauth/register"),
            authorization_endpoint=self.address(f"{_ROOT}/oauth/authorize"),
            token_endpoint=self.address(f"{_ROOT}/oauth/token"),
            scopes=("read", "write"),
            repeats_redirect_in="connector_authorize_url",  # for signing in through WeChat
        )
        toolkit.logins.know(self._url, known)

    def missing_setup(self) -> str | None:
        if self.toolkit.secrets.get(_TOKEN):
            return self.toolkit.secrets.problem(_TOKEN)
        if self.toolkit.logins.has(self.name, self._url):
            return None
        return f"run `crossquote login {self.name}` or set {_TOKEN}"

    def login_url(self) -> str:
        return self._url

    async def series(self, query: Query, call: Call) -> Series:
        instrument, code = query.instrument, _code(query.instrument)
        adjustable = instrument.type != "index"
        fq = await self._proven_fq(instrument.market, call) if adjustable else None
        nodes: list[Node] = []
        for start, end in windows(query, _PAGE):
            reply = await self._kline(code, start, end, fq, call)
            if adjustable and any(shows_adjustment(*series) for series in reply.items()):
                self._proofs.pop(instrument.market, None)
                raise invalid("gave adjusted prices: amount over volume lies outside the days' ranges")
            nodes += (node for node in reply[code] if start <= node.date <= end)
        if not nodes:
            raise no_rows()
        return Series(
            symbol=instrument.symbol,
            basis="market_price",
            bars=tuple(bar_of(node, code) for node in nodes),
            decimals=decimals_seen((node.last for node in nodes), at_least=tick_decimals(instrument)),
        )

    async def aclose(self) -> None:
        await self._server.aclose()

    async def _proven_fq(self, market: Market, call: Call) -> str | None:
        """Return a value of `fq` that is known to give prices as traded.

        A small dividend leaves no trace in the rows, so the values are tried on a stock that has paid large
        ones.
        """
        with call.queued():
            await self._trials[market].acquire()  # reads that start together share one trial
        try:
            if (proof := self._proofs.get(market)) and call.now - proof[0] < _PROOF_LASTS:
                return proof[1]
            return await self._try_fq(market, call)
        finally:
            self._trials[market].release()

    async def _try_fq(self, market: Market, call: Call) -> str | None:
        payer = _PAYERS[market]
        adjusted = {node.date: node.last for node in await self._payers_week(payer, "qfq", call)}
        for fq in _UNADJUSTED:
            try:
                nodes = await self._payers_week(payer, fq, call)
            except VendorFailure as failure:
                if fq != "" or failure.outcome not in (Outcome.VENDOR_ERROR, Outcome.EMPTY):
                    raise
                continue  # a list of allowed values may lack the empty one
            shared = [node for node in nodes if node.date in adjusted]
            differs = shared and all(
                node.last > adjusted[node.date] * _LEAST_RATIO[market] for node in shared
            )
            if differs and not shows_adjustment(payer, shared):
                self._proofs[market] = call.now, fq
                return fq
        raise invalid(f"gives adjusted prices however it is asked, as a trial with {payer} shows")

    async def _payers_week(self, payer: str, fq: str | None, call: Call) -> list[Node]:
        first, last = _PAYERS_WEEK
        reply = await self._kline(payer, first, last, fq, call)
        if not reply[payer]:
            raise VendorFailure(Outcome.EMPTY, f"has no rows for {payer}, on which its adjustment is tried")
        return [node for node in reply[payer] if first <= node.date <= last]

    async def _kline(
        self, code: str, start: date, end: date, fq: str | None, call: Call
    ) -> dict[str, list[Node]]:
        arguments = {"code": code, "period": "day", "limit": _MAX_ROWS, "start": str(start), "end": str(end)}
        try:
            result = await self._server.call_tool(
                "data_kline", arguments | ({} if fq is None else {"fq": fq}), call
            )
        except VendorFailure as failure:
            if failure.outcome is not Outcome.AUTH_FAILED:
                raise
            step = (
                f"renew or unset {_TOKEN}"
                if self.toolkit.secrets.get(_TOKEN)
                else "run `crossquote login westock`"
            )
            raise VendorFailure(Outcome.AUTH_FAILED, f"{step}: {failure.detail}") from None
        return parse_series(result.text, code)

    def _auth(self) -> "httpx2.Auth":
        token = self.toolkit.secrets.get(_TOKEN)
        return bearer(token) if token else self.toolkit.logins.auth(self.name, self._url)


def _code(instrument: Instrument) -> str:
    return instrument.exchange.lower() + _US_INDICES.get(instrument.code, instrument.code)
