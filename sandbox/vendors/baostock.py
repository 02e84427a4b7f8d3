"""BaoStock's TCP service: login, bars, basics, the calendar, and the calls on the whole market."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from email.message import Message
from functools import partial
from socket import socket
from weakref import WeakSet

from ..faults import CONTENT_FAULTS, ROW_FAULTS, Fault, has
from ..http_stand_in import compact_json
from ..indices import Index
from ..listing import CHINA, Listing
from ..market import Market
from ..rows import distort, rows_between
from ..stand_in import Seen, StandIn
from . import datasets, statements
from .baostock_frames import SEPARATOR, Frame, baostock_code, decode_request, error_frame
from .baostock_market import (
    BAR_FIELDS,
    BARS_LOADED_AT,
    FACTOR_FIELDS,
    MEMBER_FIELDS,
    Records,
    bar_records,
    day_records,
    factor_records,
    member_records,
    name_records,
)
from .made_up_tables import BaostockTable, TableQuery

_FIRST_DAY = {"index": date(2006, 1, 1), "etf": date(2026, 1, 5)}
_INDICES: dict[str, Index] = {"61": "csi300", "63": "sse50", "65": "csi500"}
_OPERATIONS = {"00": "login", "02": "logout", "15": "factors", "33": "calendar", "45": "basic", "95": "bars"}
_OPERATIONS |= {"98": "market_day", "9C": "day_factors", **dict.fromkeys(_INDICES, "members")}
_WHOLE_DAYS = ("market_day", "day_factors")
_TABLES = datasets.BAOSTOCK_TABLES | statements.BAOSTOCK_TABLES
_SECURITY_TYPES = {"stock": "1", "index": "2", "etf": "5"}
_BASIC_FIELDS = "code, code_name, ipoDate, outDate, type, status"
_CODE = re.compile(r"(sh|sz|bj)\.(\d{6})")

# The codes are the client library's and the frame is as recorded; the texts are made up.
_BAD_ARGUMENTS = error_frame("10004006", "参数错误")
_BAD_TYPE = error_frame("10004020", "消息类型有误")
_BAD_FRAME = error_frame("10004019", "消息格式有误")
_BAD_CODE = error_frame("10004011", "证券代码无效")
_BAD_FIELD = error_frame("10004012", "指标无效")
_NOT_LOGGED_IN = error_frame("10001001", "尚未登录")
_BLACKLISTED = error_frame("10001011", "已列入黑名单")
_SYSTEM_ERROR = error_frame("10005001", "系统错误")


class BaoStock(StandIn):
    scheme = "tcp"
    data_operations = (
        "bars",
        "page2",
        "factors",
        "basic",
        "names",
        "calendar",
        "members",
        *_WHOLE_DAYS,
        *_TABLES,
    )
    session_operations = ("login", "logout")

    def __init__(self, market: Market, clock: Callable[[], datetime]) -> None:
        super().__init__(market, clock)
        self.logged_in: WeakSet[socket] = WeakSet()

    def serve(self, connection: socket) -> None:
        with connection.makefile("rb") as lines:
            for line in lines:
                request = decode_request(line)
                if request is None:
                    connection.sendall(_BAD_FRAME.encode())
                    continue
                seen = _identify(request)
                if not self.respond(connection, seen, partial(self._answer, connection, request, seen)):
                    return

    def blocked_reply(self) -> Frame:
        return _BLACKLISTED

    def error_reply(self) -> Frame:
        return _SYSTEM_ERROR

    def reaches(self, fault: Fault, operation: str) -> bool:
        if fault.only is None and fault.kind in ROW_FAULTS:
            return operation in ("bars", "page2", "market_day")
        if fault.only == "bars":
            return operation in ("bars", "page2")
        if fault.only == "basic":  # the list of names is that query without a code
            return operation in ("basic", "names")
        # A broken or hostile server is so at login too, whereas a login has no content to get wrong.
        return (fault.only is None and fault.kind not in CONTENT_FAULTS) or super().reaches(fault, operation)

    def _answer(self, connection: socket, request: Frame, seen: Seen, faults: Sequence[Fault]) -> Frame:
        now = self.clock()
        if seen.operation in ("other", "factors"):  # no provider should ask for the table of factors
            return _BAD_TYPE
        if seen.operation in self.session_operations:
            (self.logged_in.add if seen.operation == "login" else self.logged_in.discard)(connection)
            return _success(request, *request.fields[:2], f"{now.astimezone(CHINA.zone):%Y%m%d%H%M%S%f}"[:-3])
        if connection not in self.logged_in:
            return _NOT_LOGGED_IN
        try:
            if table := _TABLES.get(seen.operation):
                params = dict(zip(table.arguments.split(), request.fields[4:], strict=True))
                asked = TableQuery(params, self.look_up(seen.symbol, faults, now), self.market, now)
                return _table(request, table, asked, faults)
            if seen.operation == "calendar":
                return _calendar(request, self.market.sessions.get("CN", []), faults)
            if seen.operation == "names":
                records = name_records(self.market, CHINA.today(now), faults)
                return _records_reply(request, records[_page_of(request)], "", "", _BASIC_FIELDS)
            if seen.operation == "members":
                return _members(request, self.market, CHINA.today(now), faults)
            if seen.operation in _WHOLE_DAYS:
                return _whole_day(request, self.market, now, faults)
            if seen.symbol is None or seen.symbol.endswith(".BJ"):
                return _BAD_CODE
            query = _basic if seen.operation == "basic" else _bars
            return query(request, self.look_up(seen.symbol, faults, now), now, faults)
        except ValueError:
            return _BAD_ARGUMENTS


def _identify(request: Frame) -> Seen:
    operation, fields = _OPERATIONS.get(request.type, "other"), request.fields
    if operation == "other" and fields[0] in _TABLES:
        operation = fields[0]
    if operation == "bars" and fields[2:3] != ["1"]:
        operation = "page2"
    if operation == "basic" and not any(fields[4:]):
        operation = "names"
    code = _CODE.fullmatch(fields[4]) if len(fields) > 4 else None
    return Seen(operation, f"{code[2]}.{code[1].upper()}" if code else None, "|".join(fields), Message())


def _success(request: Frame, *fields: str) -> Frame:
    reply_type = "9D" if request.type == "9C" else f"{int(request.type) + 1:02d}"
    return Frame(reply_type, SEPARATOR.join(["0", "success", *fields]))


def _page_of(request: Frame) -> slice:
    page, size = map(int, request.fields[2:4])
    return slice((page - 1) * size, page * size)


def _records_reply(request: Frame, records: Records, *trailer: str) -> Frame:
    return _success(request, *request.fields[:4], _slot(records), *trailer)


def _slot(records: Records) -> str:
    return compact_json({"record": records}) if records else ""


def _table(request: Frame, table: BaostockTable, asked: TableQuery, faults: Sequence[Fault]) -> Frame:
    columns, found = table.columns.split(), [] if has(faults, "empty") else table.records(asked)
    code = {"code": asked.params.get("code", "")}
    records = [[str({**code, **one}.get(name, "")) for name in columns] for one in found]
    return _records_reply(request, records[_page_of(request)], *request.fields[4:], ",".join(columns))


def _bars(request: Frame, listing: Listing | None, now: datetime, faults: Sequence[Fault]) -> Frame:
    code, fields, start, end, frequency, adjustflag = request.fields[4:]
    names = [name.strip() for name in fields.split(",")]
    if "time" in names and frequency in ("5", "15", "30", "60") and adjustflag == "3":
        last = min(date.fromisoformat(end), CHINA.last_day_past(BARS_LOADED_AT, now))
        bars = [
            {"date": at.date(), "time": f"{at:%Y%m%d%H%M%S}000", "code": code, "adjustflag": "3", **bar}
            for at, bar in datasets.minute_bars(
                listing, date.fromisoformat(start), last, int(frequency), faults
            )
        ]
        cells = [[str(bar.get(name, "")) for name in names] for bar in bars[_page_of(request)]]
        return _records_reply(request, cells, *request.fields[4:])
    if not all(name in BAR_FIELDS for name in names):
        return _BAD_FIELD
    # The vendor does serve other frequencies and adjusted prices. Refusing keeps a wrong request visible.
    if (frequency, adjustflag) != ("d", "3"):
        return _BAD_ARGUMENTS
    records: Records = []
    if listing:
        first = max(date.fromisoformat(start), _FIRST_DAY.get(listing.kind, date.min))
        last = min(date.fromisoformat(end), CHINA.last_day_past(BARS_LOADED_AT, now))
        rows = distort(rows_between(listing, first, last, fillers=True), faults)[_page_of(request)]
        records = bar_records(listing, rows, names)
        code = baostock_code(listing.symbol)
    reply = _records_reply(request, records, code, fields, start, end, frequency, adjustflag)
    return reply._replace(rows=len(records))


def _basic(request: Frame, listing: Listing | None, now: datetime, faults: Sequence[Fault]) -> Frame:
    code, name = request.fields[4:]
    records = []
    if listing and not has(faults, "empty"):
        code = baostock_code(listing.symbol)
        out_date, status = (
            (str(listing.delisted), "0") if listing.is_delisted_by(CHINA.today(now)) else ("", "1")
        )
        records = [
            [code, listing.name, str(listing.listed or ""), out_date, _SECURITY_TYPES[listing.kind], status]
        ]
    return _records_reply(request, records[_page_of(request)], code, name, _BASIC_FIELDS)


def _members(request: Frame, market: Market, today: date, faults: Sequence[Fault]) -> Frame:
    (asked,) = request.fields[4:]
    day = min(date.fromisoformat(asked), today) if asked else today
    records = member_records(market, _INDICES[request.type], day, faults)
    return _records_reply(request, records[_page_of(request)], asked, MEMBER_FIELDS)


def _whole_day(request: Frame, market: Market, now: datetime, faults: Sequence[Fault]) -> Frame:
    """No raw frame is recorded: this follows the library's reading of one."""
    method, user, asked = request.fields
    is_bars = _OPERATIONS[request.type] == "market_day"
    records = (day_records if is_bars else factor_records)(market, date.fromisoformat(asked), now, faults)
    reply = _success(
        request, method, user, _slot(records), ",".join(BAR_FIELDS) if is_bars else FACTOR_FIELDS
    )
    return reply._replace(rows=len(records) if is_bars else 0)


def _calendar(request: Frame, sessions: Sequence[date], faults: Sequence[Fault]) -> Frame:
    start, end = request.fields[4:]
    records = []
    if sessions and not has(faults, "empty"):
        # Years before the first given session are unknown, which is not the same as closed.
        first = max(date.fromisoformat(start), date(sessions[0].year, 1, 1))
        count = (min(date.fromisoformat(end), sessions[-1]) - first).days + 1
        trading = set(sessions)
        days = (first + timedelta(days=offset) for offset in range(count)[_page_of(request)])
        records = [[day.isoformat(), "1" if day in trading else "0"] for day in days]
    return _records_reply(request, records, start, end, "calendar_date, is_trading_day")
