"""CSIndex's daily index history, and its workbooks of weights."""

import re
import zlib
from datetime import date, timedelta
from decimal import Decimal

from ..faults import kept
from ..http_stand_in import HttpStandIn, Request, Response, compact_json, html_page
from ..indices import Index
from ..listing import CHINA, Listing
from ..rows import Row, distort, percent_change, rows_between
from ..xls import workbook
from .economy import wave

_YI = 1e8  # 亿, the unit of tradingValue
_WEIGHTS = re.compile(r"/static/html/csindex/public/uploads/file/autofile/closeweight/(\w+)closeweight\.xls")
_TITLES = (
    "日期Date,指数代码 Index Code,指数名称 Index Name,指数英文名称Index Name(Eng),成份券代码Constituent Code,"
    "成份券名称Constituent Name,成份券英文名称Constituent Name(Eng),交易所Exchange,"
    "交易所英文名称Exchange(Eng),权重(%)weight"
)
_EXCHANGES = {
    "SH": ("上海证券交易所", "Shanghai Stock Exchange"),
    "SZ": ("深圳证券交易所", "Shenzhen Stock Exchange"),
}
# Any other index has the members of SSE 50, in a file whose codes and dates are numbers.
_INDICES: dict[str, Index] = {"000300": "csi300", "000905": "csi500", "000016": "sse50"}


class CSIndex(HttpStandIn):
    data_operations = ("history", "weights")

    def identify(self, request: Request) -> tuple[str, str | None]:
        if match := _WEIGHTS.fullmatch(request.path):
            operation, code = "weights", match[1]
        elif request.path == "/csindex-home/perf/index-perf":
            operation, code = "history", request.query.get("indexCode", "")
        else:
            return "other", None
        return operation, f"{code}.{ {'000': 'SH', '399': 'SZ'}.get(code[:3], 'CSI') }"

    def answer(self, request: Request) -> Response:
        return self._weights(request) if request.operation == "weights" else self._history(request)

    def _weights(self, request: Request) -> Response:
        """Only the list of the last month's end is served."""
        listing, faults, market = request.listing, request.faults, self.market
        if not listing or listing.kind != "index" or listing.suffix == "SZ":
            return html_page(404, "404 Not Found")  # the real reply is not recorded
        month_ends = CHINA.today(self.clock()).replace(day=1) - timedelta(days=1)
        day = max(day for day in market.sessions["CN"] if day <= month_ends)
        members = market.members(_INDICES.get(listing.code, "sse50"), day)
        sizes = {symbol: 1 / (0.02 + zlib.crc32(symbol.encode()) / 2**32) for symbol in members}
        whole = sum(sizes.values()) / 100
        for fault in faults:
            whole /= fault.factor if fault.kind == "wrong_values" else 1

        def spelled(digits: str) -> str | float:
            return int(digits) if digits.isdecimal() and listing.code not in _INDICES else digits

        index = (spelled(f"{day:%Y%m%d}"), spelled(listing.code), listing.name, listing.name)
        rows = [
            [*index, spelled(one[:6]), *[market.stocks[one].name] * 2, *_EXCHANGES[one[7:]], weight]
            for one in sorted(kept(members, faults))
            for weight in [round(sizes[one] / whole, 3)]
        ]
        return Response(workbook([_TITLES.split(","), *rows]), "application/vnd.ms-excel")

    def _history(self, request: Request) -> Response:
        listing, published = request.listing, CHINA.last_day_past(CHINA.closes, self.clock())
        start = date.fromisoformat(request.query.get("startDate", ""))
        end = min(date.fromisoformat(request.query.get("endDate", "")), published)
        records = []
        if listing and listing.kind == "index" and listing.suffix != "SZ":
            true_rows = rows_between(listing, start, end)
            rows, identity = distort(true_rows, request.faults), _identity(listing)
            if rows and true_rows[0].bar.date != start:
                # The vendor invents a row for startDate, with the values of the next day that it has.
                records.append(_record(rows[0], start, identity))
            records += (_record(row, row.bar.date, identity) for row in rows)
        body = f'{{"code":"200","msg":"Success","data":[{",".join(records)}],"success":true}}'
        return Response(body.encode(), rows=len(records))


def _identity(listing: Listing) -> str:
    names = dict.fromkeys(("indexNameCnAll", "indexNameCn", "indexNameEnAll", "indexNameEn"), listing.name)
    return compact_json({"indexCode": listing.code, **names})[1:-1]


def _record(row: Row, day: date, identity: str) -> str:
    """The record is written by hand, because the json module cannot spell numbers as Java does."""
    bar = row.bar
    numbers = {
        **bar.prices,
        "change": row.reference and bar.close - row.reference,
        "changePct": percent_change(row),
        "tradingVol": bar.volume,
        "tradingValue": bar.amount and bar.amount / _YI,
        "consNumber": 300,
        "peg": wave("index pe", bar.date, 12.5, 2.5),
    }
    cells = ",".join(f'"{name}":{_java_double(value)}' for name, value in numbers.items())
    return f'{{"tradeDate":"{day.isoformat().replace("-", "")}",{identity},{cells}}}'


def _java_double(value: float | None) -> str:
    if value is None:
        return "null"
    text = repr(round(float(value), 2))
    if abs(value) < 1e7:
        return text
    mantissa, exponent = f"{Decimal(text).normalize():E}".split("E+")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{exponent}"
