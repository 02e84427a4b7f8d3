"""Queries through the `baostock` library, with its silent failures made loud."""

import socket
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

from cachetools import TTLCache

from ...contracts.outcomes import Outcome, VendorFailure, invalid
from ..wire import CONNECT_SECONDS, MAX_REPLY_BYTES, check_values, too_large, unreachable
from .messages import BaostockReply, BaostockRequest, Tape, WireReply
from .serving import serve
from .taping import is_playing, taped

_BAR_FIELDS = "date,code,open,high,low,close,preclose,volume,amount,adjustflag,tradestatus"
_FACT_FIELDS = "isST,turn,peTTM,pbMRQ"
_AS_TRADED = "3"
_NOT_LOGGED_IN = "10001001"
_PAUSES = {"10001011": 6 * 3600.0, "10001005": 600.0}  # blacklisted; too many logins
_BAD_CODE = "10004011"
_BASICS_SECONDS = 2.0
_MAX_ROWS = 120_000
_PAGE_ROWS = 2000
_HEADER_LENGTH = 21
_TABLES = frozenset(
    f"query_{name}"
    for name in (
        *("profit_data", "operation_data", "growth_data", "balance_data", "cash_flow_data", "dupont_data"),
        *("history_k_data_plus", "dividend_data", "forecast_report", "performance_express_report"),
        *("stock_basic", "stock_industry", "trade_dates", "money_supply_data_month"),
    )
)
# These come in one reply. With exactly 2,000 rows, the library would ask for a page that does not exist.
_WHOLE = frozenset(
    f"query_{name}"
    for name in (
        "daily_history_k_AStock",
        "daily_adjust_factor",
        "hs300_stocks",
        "zz500_stocks",
        "sz50_stocks",
    )
)
_MOST_WHOLE_ROWS = 20_000  # the size of the library's one page

_Columns = dict[str, list[str]]


class _LoggedOut(Exception):
    pass


class _GuardedSocket:
    """This stands in for the library's socket. The library swallows errors, so the first is kept here."""

    def __init__(self, host: str, port: int) -> None:
        self._address = f"{host}:{port}"
        try:
            self.socket = socket.create_connection((host, port), CONNECT_SECONDS)
        except OSError:
            raise unreachable(self._address, "could not connect") from None
        self.failure: VendorFailure | None = None
        self._received = 0

    def send(self, data: bytes) -> None:
        self._received = 0
        self._guarded(partial(self.socket.sendall, data))

    def recv(self, _: int) -> bytes:
        # The library copies all that it has on each read, so small reads would cost quadratic time.
        data: bytes = self._guarded(partial(self.socket.recv, 1 << 20))
        self._received += len(data)
        if not data:  # on which the library would spin for ever
            self.failure = unreachable(self._address, "the server closed the connection")
        elif self._received > MAX_REPLY_BYTES:
            self.failure = too_large()
        if self.failure:
            raise self.failure
        return data

    def _guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except TimeoutError:
            self.failure = VendorFailure(Outcome.TIMEOUT, "no reply in time")
        except OSError:
            self.failure = unreachable(self._address, "the connection broke")
        raise self.failure


@contextmanager
def _without_pandas() -> Iterator[None]:
    """Spare the worker most of its start. The library needs pandas only for `get_data`, which is not used."""
    sys.modules["pandas"] = ModuleType("pandas")
    try:
        yield
    finally:
        del sys.modules["pandas"]


class _Session:
    def __init__(self) -> None:
        with _without_pandas():
            import baostock
        from baostock.common import context
        from baostock.util import socketutil

        self._library, self._context = baostock, context
        self._connection: _GuardedSocket | None = None
        self._tape: Tape | None = None
        # A stock's name and listing dates cost a second round trip, and seldom change.
        self._basics: TTLCache[str, dict[str, str]] = TTLCache(maxsize=20_000, ttl=3600)
        # The library has no public way to set its address or any limit, or to report a failed exchange.
        self._send_msg = socketutil.send_msg
        socketutil.send_msg = self._exchange
        socketutil.SocketUtil.connect = lambda *_: None  # `_log_in` connects, with a time limit
        socketutil.zlib = SimpleNamespace(
            decompress=lambda data: zlib.decompressobj().decompress(data, MAX_REPLY_BYTES)
        )

    def __call__(self, request: BaostockRequest) -> BaostockReply:
        library, code, start, end = self._library, request.code, str(request.start), str(request.end)
        self._tape = request.tape
        if request.operation == "logout":
            self._log_out(request.seconds)
            return BaostockReply()
        if request.operation == "calendar":
            return BaostockReply(columns=self._query(request, partial(library.query_trade_dates, start, end)))
        if request.operation == "names":
            names = self._query(request, partial(self._names_page, request.page), _columns_of_page)
            return BaostockReply(columns=names, has_more=len(names.get("code", ())) == _PAGE_ROWS)
        if request.operation in ("table", "whole"):
            apis, read = (_TABLES, None) if request.operation == "table" else (_WHOLE, _columns_of_whole)
            if request.api not in apis:
                raise VendorFailure(Outcome.UNSUPPORTED, f"{request.api} is not among the tables read here")
            table = partial(getattr(library, request.api), **request.params)
            return BaostockReply(columns=self._query(request, table, read))
        fields = f"{_BAR_FIELDS},{_FACT_FIELDS}" if request.with_facts else _BAR_FIELDS
        bars = partial(library.query_history_k_data_plus, code, fields, start, end, "d", _AS_TRADED)
        reply = BaostockReply(columns=self._query(request, bars))
        if not request.with_basics:
            return reply
        reply.basics = self._basics.get(code, {})
        if not (reply.basics or _reaches_both_ends(reply.columns.get("date", []), request.expected)):
            reply.basics = self._read_basics(request)
        return reply

    def _read_basics(self, request: BaostockRequest) -> dict[str, str]:
        """Read the name and listing dates. A failure is passed over, so that the bars are not lost."""
        briefly = request.model_copy(update={"seconds": min(request.seconds / 4, _BASICS_SECONDS)})
        try:
            columns = self._query(briefly, partial(self._library.query_stock_basic, request.code))
        except VendorFailure as failure:
            if failure.pause_for is not None:  # but a ban must be heard, or the next read would prolong it
                raise
            return {}
        basics = {name: cells[0] for name, cells in columns.items()}
        if basics.get("code") == request.code:
            self._basics[request.code] = basics
        return basics

    def _names_page(self, number: int) -> Any:
        """Ask for one page by patching the request: the public way reads all the pages before it."""
        from baostock.util import stringutil

        organize = stringutil.organize_msg_body
        stringutil.organize_msg_body = lambda fields: organize(fields.replace(",1,", f",{number},", 1))
        try:
            result = self._library.query_stock_basic()
        finally:
            stringutil.organize_msg_body = organize
        _check(result)
        if int(result.cur_page_num) != number:
            raise invalid(f"answered with page {result.cur_page_num} of the names, not {number}")
        return result

    def _query(
        self, request: BaostockRequest, ask: Callable[[], Any], read: Callable[[Any], _Columns] | None = None
    ) -> _Columns:
        for _ in range(2):  # the server drops logins unpredictably
            try:
                self._connect(request)
                return read(ask()) if read else _all_pages(ask(), request.code)
            except Exception as error:
                # A reply may still be on its way, and would answer the next query.
                self._disconnect()
                if isinstance(error, ValueError | LookupError | TypeError | AttributeError | RecursionError):
                    raise invalid("the reply could not be parsed") from None
                if not isinstance(error, _LoggedOut):
                    raise
        raise VendorFailure(Outcome.VENDOR_ERROR, "the server keeps dropping the login")

    def _connect(self, request: BaostockRequest) -> None:
        if is_playing(self._tape):
            self._context.user_id = "anonymous"  # all that the library keeps of a login
            return
        if self._connection is None:
            self._tape = None  # a login is never recorded
            try:
                self._log_in(request)
            finally:
                self._tape = request.tape
        assert self._connection
        self._connection.socket.settimeout(request.seconds)

    def _log_in(self, request: BaostockRequest) -> None:
        self._connection = self._context.default_socket = _GuardedSocket(request.host, request.port)
        self._connection.socket.settimeout(request.seconds)
        _check(self._library.login())

    def _log_out(self, seconds: float) -> None:
        if self._connection:
            self._connection.socket.settimeout(seconds)
            with suppress(Exception):  # a courtesy; closing is what frees the connection
                self._library.logout()
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.socket.close()
        self._connection = None

    def _exchange(self, message: str) -> str:
        if self._tape is None:
            return self._send(message)
        # The header and the checksum depend on the library's version.
        asked = "|".join(message[_HEADER_LENGTH:].split("\1")[:-1])
        reply = taped(self._tape, asked, lambda: WireReply(request=asked, body=self._send(message).encode()))
        return reply.body.decode(errors="replace")

    def _send(self, message: str) -> str:
        """Raise where the library returns None, which on a later page would pass for the end of the rows."""
        reply: str | None = self._send_msg(message)
        if reply is None or not reply.strip():
            raise (self._connection and self._connection.failure) or invalid("the reply could not be decoded")
        check_values(reply.encode())
        return reply


def _reaches_both_ends(days: list[str], expected: tuple[date, date] | None) -> bool:
    """Tell whether the days reach both ends, so that a listing date would have no gap to explain."""
    return bool(days and expected and days[0] <= str(expected[0]) and days[-1] >= str(expected[1]))


def _columns_of(fields: list[str], rows: list[Any]) -> _Columns:
    """A row that is too short or too long raises a `ValueError`."""
    columns = zip(fields, zip(*rows, strict=True), strict=True) if rows else ()
    return {name: list(map(str, cells)) for name, cells in columns}


def _columns_of_page(result: Any) -> _Columns:
    return _columns_of(result.fields, result.data)


def _columns_of_whole(result: Any) -> _Columns:
    _check(result)
    if len(result.data) >= _MOST_WHOLE_ROWS:
        raise invalid(f"the reply may be cut short, at {_MOST_WHOLE_ROWS:,} rows")
    return _columns_of_page(result)


def _all_pages(result: Any, code: str) -> _Columns:
    _check(result)
    if result.code and result.code != code:
        raise invalid(f"answered for {result.code}, not {code}")
    rows = []
    while result.next():
        rows.append(result.get_row_data())
        if len(rows) > _MAX_ROWS:
            raise too_large()
    _check(result)  # an error on a later page also just ends the loop
    if result.data and len(result.data) == _PAGE_ROWS:  # a full last page means that the next never came
        raise invalid("a page of the reply is missing")
    return _columns_of(result.fields, rows)


def _check(result: Any) -> None:
    code = str(result.error_code)
    detail = f"error {code}: {result.error_msg}"
    if code == _NOT_LOGGED_IN:
        raise _LoggedOut
    if code in _PAUSES:
        raise VendorFailure(
            Outcome.RATE_LIMITED, f"refused this client with {detail}", pause_for=_PAUSES[code]
        )
    if code == _BAD_CODE:
        raise VendorFailure(Outcome.EMPTY, detail)
    if not code.isdecimal():
        raise invalid("the reply could not be parsed")
    if code != "0":
        raise VendorFailure(Outcome.VENDOR_ERROR, detail)


if __name__ == "__main__":
    serve(BaostockRequest, _Session)
