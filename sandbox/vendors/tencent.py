"""Tencent's public K-line, daily and unadjusted, and its latest quotes."""

import re
from collections.abc import Collection, Sequence
from datetime import date, datetime

from ..faults import Fault, has
from ..http_stand_in import HttpStandIn, Request, Response, html_page, json_response
from ..listing import CHINA, Event, Listing, exchange_of, symbol_of
from ..rows import Row, distort, live_rows, quoted

_QUOTE_PATH = "/q="
_AS_TRADED = "/appstock/app/kline/kline"
_FIREWALLED = "/appstock/app/fqkline/get"
_WITH_AMOUNTS = ("/appstock/app/newfqkline/get", "/ifzqgtimg/appstock/app/newfqkline/get")
_MAX_COUNT = 2000
_JUNK_ROW_FROM = date(2011, 6, 2)
_SPELLING = re.compile(r"(sh|sz|bj|hk)([0-9A-Z]+)|(us)([0-9A-Z.]+?)(?:\.(?:OQ|N|AM))?")


class Tencent(HttpStandIn):
    data_operations = ("history", "quote")
    # The firewall refuses by path, and this one for most clients.
    blocked_paths: Collection[str] = (_FIREWALLED,)

    def identify(self, request: Request) -> tuple[str, str | None]:
        if request.path.startswith(_QUOTE_PATH):
            return "quote", None if "," in request.path else symbol_of(request.path.removeprefix(_QUOTE_PATH))
        if request.path not in (_AS_TRADED, _FIREWALLED, *_WITH_AMOUNTS):
            return "other", None
        match = _SPELLING.fullmatch(request.query.get("param", "").split(",")[0])
        return "history", f"{match[2] or match[4]}.{(match[1] or match[3]).upper()}" if match else None

    def blocked_reply(self) -> Response:
        return html_page(501, '<a href="https://waf.tencent.com/501page.html">501</a>')

    def answer(self, request: Request) -> Response:
        if request.path in self.blocked_paths:
            return self.blocked_reply()
        if request.operation == "quote":
            return self._quotes(request.path.removeprefix(_QUOTE_PATH).split(","), request.faults)
        try:
            key, start, end, count = _parse(request.query.get("param", ""))
        except ValueError:
            return json_response({"code": 0, "msg": "param error", "data": []})
        listing, now = request.listing, self.clock()
        days: list[list[object]] = []
        quotes: dict[str, list[str]] = {}  # the reply for an unknown symbol is not recorded: made up
        if listing:
            # A wrong instrument still comes under the key that was asked for: only the quote shows it.
            quotes[key] = _quote(listing, now)
            venue = _venue(listing) if has(request.faults, "wrong_instrument") else key.rpartition(".")[2]
            if listing.suffix == "US" and request.symbol == f"{key[2:]}.US":
                history = live_rows(listing, _JUNK_ROW_FROM, date.max, now)
                rows = history[:1] + history[1:][-1:]
            elif listing.suffix == "BJ" or (listing.suffix == "US" and venue != _venue(listing)):
                rows = []
            else:
                rows = live_rows(listing, start, end, now)[-count:]
            cells = _cells_with_amount if request.path in _WITH_AMOUNTS else _cells
            days = [cells(listing, row) for row in distort(rows, request.faults)]
        quotes["market"] = [f"{now.astimezone(CHINA.zone):%Y-%m-%d %H:%M:%S}"]
        series = {"day": days, "qt": quotes, "prec": "", "version": "16"}
        return json_response({"code": 0, "msg": "", "data": {key: series}})

    def _quotes(self, keys: list[str], faults: Sequence[Fault]) -> Response:
        now, lines = self.clock(), ""
        for key in filter(_SPELLING.fullmatch, keys):
            listing = self.look_up(symbol_of(key), faults, now)
            if listing and quoted(listing, now, faults):
                lines += f'v_{key}="{"~".join(_quote(listing, now, faults))}";\n'
        return Response((lines or 'v_pv_none_match="1";\n').encode("gbk"), "text/html; charset=GBK")


def _parse(param: str) -> tuple[str, date, date, int]:
    key, period, start, end, count, *adjust = param.split(",")
    # The vendor does serve other periods and adjusted prices. Refusing them keeps a wrong request visible.
    if period != "day" or any(adjust) or not 0 < int(count) <= _MAX_COUNT:
        raise ValueError(param)
    first = date.fromisoformat(start) if start else date.min
    return key, first, date.fromisoformat(end) if end else date.max, int(count)


def _venue(listing: Listing) -> str:
    """Choose a US symbol's exchange suffix, by a made-up rule that yields all three."""
    if listing.code == "SPY":
        return "AM"
    return "N" if listing.kind == "stock" and len(listing.code.partition(".")[0]) <= 3 else "OQ"


def _cells(listing: Listing, row: Row) -> list[object]:
    bar = row.bar
    prices = (bar.open or bar.close, bar.close, bar.high or bar.close, bar.low or bar.close)
    cells: list[object] = [bar.date.isoformat()]
    cells += [f"{number:.3f}" for number in (*prices, listing.in_lots(bar.volume))]
    return cells + [_event_note(event) for event in row.events[:1]]


def _cells_with_amount(listing: Listing, row: Row) -> list[object]:
    """The seventh cell is always there. The turnover rate follows, then the amount in 10,000 yuan."""
    return [*[*_cells(listing, row), {}][:7], "0.00", f"{(row.bar.amount or 0) / 1e4:.2f}", "0.00", "0.00"]


def _event_note(event: Event) -> dict[str, str]:
    """The keys are those of a recorded Hong Kong buyback; the wording of the plan is made up."""
    plan = f"派{event.cash * 10:g}元" if event.cash else ""
    plan += f"转{(event.split - 1) * 10:g}股" if event.split != 1 else ""
    blank = dict.fromkeys(("HGcontent", "paixiri", "hgcgContent", "ggContent"), "")
    return {"cqr": event.date.isoformat(), "FHcontent": f"10{plan}", **blank}


def _quote(listing: Listing, now: datetime, faults: Sequence[Fault] = ()) -> list[str]:
    """Lay out today's quote as recorded for each market. Cells that no client reads are left blank."""
    exchange = exchange_of(listing.symbol)
    kind = {"index": "ZS", "etf": "ETF"}.get(listing.kind, "GP")
    if listing.suffix == "US":
        size, stamp = 71, "%Y-%m-%d %H:%M:%S"
        cells = {0: "delay", 2: f"{listing.code}.{_venue(listing)}", 35: exchange.currency, 56: kind}
    elif listing.suffix == "HK":
        size, stamp = 78, "%Y/%m/%d %H:%M:%S"
        cells = {0: "100", 2: listing.code, 63: kind, 75: exchange.currency}
    else:
        size, stamp = 87 if listing.suffix == "BJ" else 88, "%Y%m%d%H%M%S"
        if kind == "GP" and listing.suffix != "BJ":
            kind = "GP-A-CYB" if listing.code.startswith("30") else "GP-A"
        venue = {"SH": "1", "SZ": "51", "BJ": "62"}[listing.suffix]
        cells = {0: venue, 2: listing.code, 61: kind, 82: listing.currency}
    cells[1] = listing.name
    if quote := quoted(listing, now, faults):
        bar = quote.bar
        prices = {3: bar.close, 4: quote.previous_close, 5: bar.open, 33: bar.high, 34: bar.low}
        cells |= {index: f"{price or 0:.{listing.decimals}f}" for index, price in prices.items()}
        cells[6] = cells[36] = str(listing.in_lots(bar.volume))
        cells[30], amount = quote.time.strftime(stamp), bar.amount or 0
        if exchange is CHINA:
            cells |= {35: f"{cells[3]}/{cells[6]}/{amount:.0f}", 37: f"{amount / 1e4:.0f}", 40: quote.mark}
        else:
            cells[37] = f"{amount:.0f}"
    return [cells.get(index, "") for index in range(size)]
