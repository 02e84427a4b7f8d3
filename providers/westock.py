"""WeStock, Tencent's MCP service for account holders: CN, HK and US prices."""

import re
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING

import anyio

from ..bridges.call import Call
from ..bridges.mcp_client import KnownServer, McpServer, bearer
from ..contracts.capability import Effort, Expectations, Offer, Pace
from ..contracts.instrument import Instrument, Market, tick_decimals
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.series import Bar, Bars, Series
from .as_traded import stray_averages
from .base import Provider, ProviderSettings, Toolkit
from .daily import no_rows, windows
from .parsing import Day, ListOf, Number, OptionalNumber, Shape, decimals_seen, in_shares, parse

if TYPE_CHECKING:
    import httpx2

_ROOT = "https://stockbuddy.qq.com/cgi/cgi-bin/openai/mcp"
_TOKEN = "WESTOCK_TOKEN"
_MAX_ROWS = 250
# Too few weekdays to pass the row cap, which the vendor applies without saying so.
_PAGE = timedelta(days=349)
_US_INDICES = {"^GSPC": "INX", "^IXIC": "IXIC", "^DJI": "DJI"}
_THROTTLED = "服务限频"
_THROTTLE_PAUSE = 120.0  # it lasts a minute at the least
_NO_ROWS = ("数据为空", "暂无数据")
_INDEX = re.compile(r"sh000\d+|sz(399|98)\d+|bj899\d+|hk[A-Z].*")
_MAINLAND_AMOUNT_STEP = 10_000
# Trades reported from off the order book can pull one day's average outside its range.
_STRAY_DAYS = 2

# Each has paid dividends since that week, so its adjusted prices there cannot equal its true ones.
_PAYERS: dict[Market, str] = {"CN": "sh600519", "HK": "hk00700", "US": "usNVDA"}
# US amounts are unknown, so only this shows prices that are adjusted for splits alone: NVDA has split since.
_LEAST_RATIO: dict[Market, float] = {"CN": 1, "HK": 1, "US": 1.5}
_PAYERS_WEEK = (date(2023, 11, 6), date(2023, 11, 10))
# Values of `fq` that are each said to ask for prices as traded. None leaves it out.
_UNADJUSTED = (None, "", "bfq")
_PROOF_LASTS = timedelta(days=1)


class Node(Shape):
    date: Day
    last: Number  # the close
    open: OptionalNumber = None
    high: OptionalNumber = None
    low: OptionalNumber = None
    volume: OptionalNumber = None
    amount: OptionalNumber = None


class _Nodes(Shape):
    nodes: ListOf[Node]


class _Member(Shape):
    symbol: str
    data: _Nodes


class _Error(Shape):
    symbol: str
    message: str = ""


class _Data(Shape):
    """A reply for one code has `nodes` and does not echo the code. A batch has the other fields."""

    nodes: ListOf[Node] | None = None
    data: ListOf[_Member] | None = None
    errors: ListOf[_Error] = []


class _KLineReply(Shape):
    ok: bool
    message: str | None = None
    data: _Data | None = None


class Westock(Provider):
    name = "westock"
    upstream = "tencent"
    priority = 40
    expectations = Expectations(
        sizes={"stock": "amount", "etf": "amount"}, skips_days=True, tests_by_amount=True
    )
    probe_type = "stock"  # an index would skip the trial of its adjustment
    is_rationed = True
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
        toolkit.logins.register_server(self._url, known)

    def missing_setup(self) -> str | None:
        if self.toolkit.secrets.get(_TOKEN):
            return self.toolkit.secrets.problem(_TOKEN)
        if self.toolkit.logins.has(self.name, self._url):
            return None
        return f"run `crossquote login {self.name}` or set {_TOKEN}"

    def login_url(self) -> str:
        return self._url

    def effort_of(self, query: Query, *, factors: bool) -> Effort:
        return Effort(_PAGE)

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
            bars=Bars.of(_bar_of(node, code) for node in nodes),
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
        return _parse_series(result.text, code)

    def _auth(self) -> "httpx2.Auth":
        token = self.toolkit.secrets.get(_TOKEN)
        return bearer(token) if token else self.toolkit.logins.auth(self.name, self._url)


def _code(instrument: Instrument) -> str:
    return instrument.exchange.lower() + _US_INDICES.get(instrument.code, instrument.code)


def _parse_series(text: str, code: str) -> dict[str, list[Node]]:
    """Return every series in the reply, oldest row first. That of `code` is among them, even if empty."""
    if not text.lstrip().startswith(("{", "[")):
        return _without_rows(text, code)
    reply = parse(_KLineReply, text.encode(errors="replace"))
    if not reply.ok:
        return _without_rows(reply.message or "failed without a message", code)
    data = reply.data or _Data()
    if data.nodes is not None:
        return {code: data.nodes[::-1]}
    for error in data.errors:
        if error.symbol == code:
            return _without_rows(error.message, code)
    series = {member.symbol: member.data.nodes[::-1] for member in data.data or ()}
    if code not in series:
        raise invalid(f"the reply has no series for {code}")
    return series


def _without_rows(message: str, code: str) -> dict[str, list[Node]]:
    if _THROTTLED in message:
        raise VendorFailure(Outcome.RATE_LIMITED, message, pause_for=_THROTTLE_PAUSE)
    if any(words in message for words in _NO_ROWS):
        return {code: []}
    if not message.strip():
        raise invalid("the reply has no text")
    raise VendorFailure(Outcome.VENDOR_ERROR, message)


def _bar_of(node: Node, code: str) -> Bar:
    shares = _shares_per_volume_unit(code)
    volume = in_shares(node.volume, shares) if shares else None
    amount = None if code.startswith("us") else node.amount
    return Bar(node.date, node.last, node.open or None, node.high or None, node.low or None, volume, amount)


def _shares_per_volume_unit(code: str) -> int | None:
    """Return None where no recording shows the unit. For an index it can change within one series."""
    if _INDEX.fullmatch(code) or code.startswith(("bj", "us")):
        return None
    return 1 if code.startswith(("hk", "sh68")) else 100


def shows_adjustment(code: str, nodes: list[Node]) -> bool:
    """Tell whether amount over volume shows these prices to be adjusted.

    This is stricter than `check_amounts`, since the vendor gives no average price to show a small payout.
    """
    if (shares := _shares_per_volume_unit(code)) is None:
        return False
    rounding = 1 if code.startswith("hk") else _MAINLAND_AMOUNT_STEP
    bars = (_bar_of(node, code) for node in nodes)
    strays = list(stray_averages(bars, volume_step=shares, amount_step=rounding))
    return sum(strays) > _STRAY_DAYS or sum(strays) == len(strays) > 0
