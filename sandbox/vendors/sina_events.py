"""Sina's factor files, in their four kinds, and its page of a mainland stock's dividends."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from operator import attrgetter

from ..faults import Fault, has, kept, truncated
from ..http_stand_in import Response, compact_json, html_page
from ..listing import Event, Listing, exchange_of

_DATE = attrgetter("date")
_Row = dict[str, str]
_COMMENT = "/* bWFkZSB1cA== */"  # the real one is longer, and means as little
_HEADINGS = (
    "<tr><th colspan='9'>分红</td></tr>"
    "<tr><th rowspan='2'>公告日期</td><th colspan='3'>分红方案(每10股)</td><th rowspan='2'>进度</td>"
    "<th rowspan='2'>除权除息日</td><th rowspan='2'>股权登记日</td><th rowspan='2'>红股上市日</td>"
    "<th rowspan='2'>查看详细</td></tr>"
    "<tr><th>送股(股)</td><th>转增(股)</td><th>派息(税前)(元)</td></tr>"
)


def factor_file(listing: Listing | None, faults: Sequence[Fault], now: datetime) -> Response:
    if listing is None or (listing.suffix == "HK" and listing.kind != "stock"):
        return html_page(404, "404 Not Found")
    events, key = _newest_first(listing, faults, now), listing.suffix.lower() + listing.code
    if listing.suffix == "US":
        declaration, rows = f"var {listing.code}_qfq= ", list(_us_rows(events))
    else:
        rows = list(_fund_rows(events) if listing.kind == "etf" else _ratio_rows(listing, events))
        declaration = f"var {key}qfq="
    if has(faults, "empty") or listing.kind == "index":
        rows = []
    value = compact_json({"total": len(rows), "data": truncated(rows, faults)})
    return Response(f"{declaration}{value}\n{_COMMENT}".encode(), "application/x-javascript")


def _newest_first(listing: Listing, faults: Sequence[Fault], now: datetime) -> list[Event]:
    """Return the events up to today. A `gap` loses those of its days, and `wrong_values` scales the cash."""
    today = exchange_of(listing.symbol).today(now)
    events = [event for event in listing.events if event.date <= today]
    for fault in faults:
        if fault.kind == "gap":
            events = [event for event in events if event.date not in fault.days]
        elif fault.kind == "wrong_values":
            events = [
                replace(one, cash=one.cash * fault.factor)
                if one.date in fault.days or not fault.days
                else one
                for one in events
            ]
    return sorted(events, key=_DATE, reverse=True)


def _ratio_rows(listing: Listing, events: Sequence[Event]) -> Iterator[_Row]:
    """A mainland price is divided by its factor, and a Hong Kong price multiplied."""
    is_hk, later = listing.suffix == "HK", 1.0

    def row(day: date | None) -> _Row:
        return {"d": str(day), "f": f"{1 / later:.10f}" if is_hk else f"{later:.16f}"}

    for event in events:
        if at := bisect_left(listing.bars, event.date, key=_DATE):
            yield row(event.date)
            later *= listing.bars[at - 1].close / event.reference_price(listing.bars[at - 1].close)
    if not is_hk:
        yield row(listing.listed)
    yield row(date(1900, 1, 1))


def _fund_rows(events: Sequence[Event]) -> Iterator[_Row]:
    """No recording has a payout before a split. Restating it for that split is made up."""
    units, paid = 1.0, 0.0
    for event in [*events, Event(date(1900, 1, 1))]:
        yield {"d": str(event.date), "f": "1", "s": f"{units:.16f}", "u": f"{paid:.16f}"}
        units *= event.split
        paid += event.cash / units


def _us_rows(events: Sequence[Event]) -> Iterator[_Row]:
    """No recording has a payout on the day of a split. Counting it for the old shares is made up."""
    scale, offset = 1.0, 0.0
    for event in [*events, Event(date(1970, 1, 1))]:
        yield {"d": str(event.date), "f": f"{scale:.17g}", "c": f"{offset:.17g}"}
        scale /= event.split
        offset -= event.cash * scale


def dividends_page(listing: Listing | None, faults: Sequence[Fault], now: datetime) -> Response:
    """The table is laid out as recorded. Its notice and record days, and the page around it, are made up."""
    events = _newest_first(listing, faults, now) if listing else []
    rows = [_plan(listing, event) for event in kept(events, faults) if listing]
    body = "".join(rows) or "<tr><td colspan='9'>暂时没有数据！</td></tr>"
    table = f'<table id="sharebonus_1"><thead>{_HEADINGS}</thead><tbody>{body}</tbody></table>'
    return Response(f"<html><body>{table}</body></html>".encode("gbk"), "text/html; charset=gb2312")


def _plan(listing: Listing, event: Event) -> str:
    before = date.fromordinal(event.date.toordinal() - 1)
    link = f'<a href="/corp/view/vISSUE_ShareBonusDetail.php?stockid={listing.code}&type=1">查看</a>'
    plan = (0, f"{(event.split - 1) * 10:.10g}", f"{event.cash * 10:.10g}")
    cells = (before, *plan, "实施", event.date, before, "--", link)
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
