"""The European Central Bank's reference rates: one file of all days, and one of the last 90."""

import csv
import zlib
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from io import BytesIO

import anyio
from pydantic import Field

from ..bridges.call import Call
from ..bridges.wire import MAX_REPLY_BYTES, too_large
from ..contracts.capability import Pace
from ..contracts.outcomes import invalid
from ..contracts.rates import CURRENCIES, RatePart, Rates
from .base import Provider
from .parsing import DayColumn, ListOf, OptionalNumber, Shape, parse
from .rates import RateSource, rate_table

_FOLDER = "https://www.ecb.europa.eu/stats/eurofxref/"
_ALL_DAYS, _RECENT = "eurofxref-hist.zip", "eurofxref-hist-90d.xml"
_FIRST_DAY = date(1999, 1, 4)
_SURELY_RECENT = timedelta(days=80)
_CUBE = "{http://www.ecb.int/vocabulary/2002-08-01/eurofxref}Cube"
_NOTE = "The ECB's reference rates are taken at about 14:10 in Frankfurt, after the Asian closes."


class _Columns(Shape):
    days: DayColumn = Field(alias="Date")
    per_euro: dict[str, ListOf[OptionalNumber]]


class Ecb(Provider, RateSource):
    name = upstream = "ecb"
    priority = 10
    pace = Pace("www.ecb.europa.eu", min_interval=1.0, burst=4, concurrency=2)
    tables = (rate_table("eurofxref", _FIRST_DAY, _NOTE),)
    zone, published_at = "Europe/Berlin", time(16)

    def holidays(self, year: int) -> Sequence[date]:
        from dateutil.easter import easter

        fixed = [(1, 1), (5, 1), (12, 25), (12, 26), *([(12, 31)] if year in (1999, 2001) else [])]
        return [*(date(year, *day) for day in fixed), *(easter(year) + timedelta(days) for days in (-2, 1))]

    def rate_parts(self, start: date, end: date, today: date) -> list[RatePart]:
        recent = RatePart(_RECENT, today - _SURELY_RECENT, today)
        if start >= recent.start:
            return [recent]
        return [RatePart(_ALL_DAYS, _FIRST_DAY, recent.start), recent]

    async def rates(self, part: RatePart, call: Call) -> Rates:
        body = await self.fetch(_FOLDER + part.name, call)
        return await anyio.to_thread.run_sync(_from_zip if part.name == _ALL_DAYS else _from_xml, body)


def _from_zip(body: bytes) -> Rates:
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(BytesIO(body)) as archive, archive.open("eurofxref-hist.csv") as file:
            content = file.read(MAX_REPLY_BYTES + 1)
        if len(content) > MAX_REPLY_BYTES:
            raise too_large()
        header, *rows = filter(None, csv.reader(content.decode("utf-8-sig").splitlines()))
    except (BadZipFile, KeyError, ValueError, EOFError, RuntimeError, OSError, zlib.error, csv.Error):
        raise invalid("the reply is not a zip file with the rates in it") from None
    if any(len(row) != len(header) for row in rows):
        raise invalid("unexpected reply: a row's length is not the header's")
    wanted = ((at, name) for at, name in enumerate(header) if name == "Date" or name in CURRENCIES)
    return _rates({name: [None if row[at] == "N/A" else row[at] for row in rows] for at, name in wanted})


def _from_xml(body: bytes) -> Rates:
    from xml.etree import ElementTree

    try:
        # A document type could declare entities, which can expand without limit.
        root = None if b"<!DOCTYPE" in body else ElementTree.fromstring(body.decode("utf-8-sig"))
    except (ElementTree.ParseError, ValueError):
        root = None
    if root is None or (cubes := root.find(_CUBE)) is None:
        raise invalid("the reply is not XML with the rates in it")
    rows = [
        {"Date": day.get("time"), **{one.get("currency"): one.get("rate") for one in day}} for day in cubes
    ]
    return _rates({name: [row.get(name) for row in rows] for name in ("Date", *CURRENCIES) if name != "EUR"})


def _rates(columns: Mapping[str, Sequence[str | None]]) -> Rates:
    per_euro = {name: cells for name, cells in columns.items() if name != "Date"}
    read = parse(_Columns, {"Date": columns.get("Date"), "per_euro": per_euro})
    return Rates("EUR", read.days.tolist(), {f"EUR/{name}": rates for name, rates in read.per_euro.items()})
