"""China Securities Index: daily history, P/E and weights of its own and the Shanghai exchange's indices."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, TypeVar
from urllib.parse import quote

import anyio
from pydantic import Field

from ..bridges.call import Call
from ..contracts.answer import Cell, Preview
from ..contracts.arrays import dates_of, np
from ..contracts.capability import EVERY_SIZE, Expectations, Offer, Pace
from ..contracts.datasets import Table
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.series import Bars, Series
from .base import Provider
from .csindex_weights import WEIGHT_COLUMNS, weights_in
from .daily import no_rows
from .datasets import STANDARD
from .parsing import (
    MAY_LACK,
    DayColumn,
    ListOf,
    NumberColumn,
    OptionalNumberColumn,
    Shape,
    check_codes,
    decoded,
    parse,
    parse_records,
    rounded,
    zero_as_blank,
)
from .tabular import Tabular, VendorTable

_SITE = "https://www.csindex.com.cn/"
_FILES_PACE = Pace("oss-ch.csindex.com.cn", min_interval=1.0, burst=3, concurrency=2)
_FILES = f"https://{_FILES_PACE.host}/static/html/csindex/public/uploads/file/autofile"
_EXCHANGES = ("SH", "CSI")
_YUAN_PER_VALUE_UNIT = 100_000_000
# The volume's unit has changed before. In shares, it gives an average share price in this range.
_PLAUSIBLE_PRICES = (1, 1000)

# The vendor calls the P/E "peg", and gives the weights Chinese titles, so the columns are named as Tushare's.
# fmt: off
_VALUATION = Table(
    STANDARD["index_valuation"], "index-perf", {"code": "{code}", "start": "{start}", "end": "{end}"},
    "ts_code trade_date close pe_ttm", {}, "trade_date", "trade_date", "ts_code", page_rows=10_000,
    exchanges=_EXCHANGES, ranked="pe_ttm", lines="pe_ttm", is_fallback=True,
    daily={"trading_days": "trade_date"},
)
_WEIGHTS = Table(
    STANDARD["index_weights"], "closeweight", {"code": "{code}"}, WEIGHT_COLUMNS, {"%": "weight"},
    "trade_date", code_column="index_code", page_rows=10_000, exchanges=_EXCHANGES, is_fallback=True,
    latest_only=True, bars="weight",
    named_by="con_name", preview=Preview("weight", 10, latest="trade_date", whole_up_to=20),
)
# fmt: on


class _Rows(Shape):
    day: DayColumn = Field(alias="tradeDate")
    code: ListOf[str] = Field(alias="indexCode")
    name: ListOf[str | None] = Field(MAY_LACK, alias="indexNameCn")
    full_name: ListOf[str | None] = Field(MAY_LACK, alias="indexNameCnAll")
    open: OptionalNumberColumn = MAY_LACK
    high: OptionalNumberColumn = MAY_LACK
    low: OptionalNumberColumn = MAY_LACK
    close: NumberColumn
    volume: OptionalNumberColumn = Field(MAY_LACK, alias="tradingVol")
    value: OptionalNumberColumn = Field(MAY_LACK, alias="tradingValue")


class _ValuedRows(_Rows):
    change: OptionalNumberColumn = MAY_LACK
    pe: OptionalNumberColumn = Field(alias="peg")


_AnyRows = TypeVar("_AnyRows", bound=_Rows)


class _Reply(Shape):
    code: str | int
    msg: str | None = None
    data: ListOf[Any] | None = None


class Csindex(Provider, Tabular):
    name = upstream = "csindex"
    priority = 10
    expectations = Expectations(sizes=EVERY_SIZE)
    # Its firewall has refused a client at about 15 requests a minute.
    pace = Pace("www.csindex.com.cn", min_interval=4.0, burst=3, concurrency=2)
    offers = (Offer("market_price", _EXCHANGES, ("index",)),)
    tables = (_VALUATION, _WEIGHTS)

    def pace_of_table(self, api: str) -> Pace | None:
        return _FILES_PACE if api == _WEIGHTS.api else None

    async def table(
        self, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
    ) -> VendorTable:
        symbol = params["code"]
        code = symbol.rpartition(".")[0]
        if api == _VALUATION.api:
            start, end = (date.fromisoformat(params[name]) for name in ("start", "end"))
            body = await self._history(code, start, end, call)
            return await anyio.to_thread.run_sync(_valuation, body, symbol, start)
        async with call.turn(_FILES_PACE):
            reply = await self.toolkit.http.get(
                self.address(f"{_FILES}/{api}/{quote(code, safe='')}{api}.xls")
            )
            if reply.status == 404:
                raise VendorFailure(Outcome.EMPTY, "has no file of weights for this code")
            body = reply.ok()
        return await anyio.to_thread.run_sync(weights_in, body, symbol)

    async def _history(self, code: str, start: date, end: date, call: Call) -> bytes:
        params = {"indexCode": code, "startDate": f"{start:%Y%m%d}", "endDate": f"{end:%Y%m%d}"}
        return await self.fetch(f"{_SITE}csindex-home/perf/index-perf", call, params, {"Referer": _SITE})

    async def series(self, query: Query, call: Call) -> Series:
        code = query.instrument.code
        rows = _parsed(_Rows, await self._history(code, query.start, query.end, call), code)
        if not rows.code:
            raise no_rows()
        title, bars = f"{rows.name[-1]}{rows.full_name[-1]}", _bars(rows)
        return Series(
            symbol=query.instrument.symbol,
            basis="market_price",
            bars=bars[1:] if _starts_with_invented_row(rows, query.start) else bars,
            decimals=2,
            name=rows.name[-1],
            type="index",
            reinvests="全收益" in title or "净收益" in title,
        )


def _parsed(shape: type[_AnyRows], body: bytes, code: str) -> _AnyRows:
    reply = parse(_Reply, decoded(body, repeats_text=True))
    if str(reply.code) != "200":
        raise VendorFailure(Outcome.VENDOR_ERROR, f"code {reply.code}: {reply.msg}")
    rows = parse_records(shape, reply.data or [])
    check_codes(map(str.upper, dict.fromkeys(rows.code)), code)
    return rows


def _valuation(body: bytes, symbol: str, start: date) -> VendorTable:
    """Return the trading days from the first that has a P/E. Any other row would count in the percentile."""
    rows = _parsed(_ValuedRows, body, symbol.rpartition(".")[0])
    # A holiday's row has no prices but the last close, or else repeats the day before.
    same_close, same_volume = (np.diff(one, prepend=np.nan) == 0 for one in (rows.close, rows.volume))
    is_idle = np.isnan(rows.open) & ~(rows.volume > 0) & (same_close | (rows.change == 0))
    is_repeat = same_close & same_volume
    if _starts_with_invented_row(rows, start):
        is_repeat[:2] = True, False
    kept = ~is_idle & ~is_repeat & np.logical_or.accumulate(~np.isnan(rows.pe))
    days = zip(dates_of(rows.day[kept]), rows.close[kept].tolist(), rows.pe[kept].tolist(), strict=True)
    cells: list[list[Cell]] = [
        [symbol, f"{day:%Y%m%d}", close, None if math.isnan(pe) else pe] for day, close, pe in days
    ]
    if len(set(rows.day[kept].tolist())) < len(cells):
        raise invalid("gave two rows for one day")
    return VendorTable(_VALUATION.columns.split(), cells)


def _starts_with_invented_row(rows: _Rows, start: date) -> bool:
    """For a start without data, the vendor repeats the next day's row under that date: a future price."""
    pairs = (column[:2] for name, column in rows if name != "day")
    # NaN, which stands for a blank, differs from itself.
    if len(rows.day) < 2 or any(a != b and (a == a or b == b) for a, b in pairs):
        return False
    return bool(rows.day[0] == start.toordinal() or abs(rows.volume[0]) > 0)


def _bars(rows: _Rows) -> Bars:
    amount = rounded(zero_as_blank(rows.value) * _YUAN_PER_VALUE_UNIT)
    with np.errstate(all="ignore"):
        average = amount / rows.volume
    lowest, highest = _PLAUSIBLE_PRICES
    volume = np.where((lowest <= average) & (average <= highest), rounded(rows.volume), np.nan)
    prices = {name: getattr(rows, name) for name in ("close", "open", "high", "low")}
    return Bars.of_columns(rows.day, **prices, volume=volume, amount=amount)
