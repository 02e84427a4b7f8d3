"""Exports prices in qlib's own format, with a folder for each market, since a folder has one calendar."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from math import nan
from pathlib import Path

from ....contracts.arrays import Days, Floats, aligned, dates_of, days_of, np, positions, span, union
from ....contracts.errors import RequestError, counted
from ....contracts.instrument import Instrument, Market
from ....policies.adjustment import ADJUSTED_COLUMNS
from ....policies.calendar import DAY
from ...snapshots.database import text_in_sql
from ...snapshots.panel_scan import read_table
from .batches import Batches

_FUTURE = timedelta(days=31)  # longer than any holiday
_AS_STORED = (
    "amount",
    "suspended",
    "st",
    "limit_up",
    "limit_down",
    "turnover",
    "pe_ttm",
    "pb",
    "float_value",
)
# Windows keeps the first names for devices, with any extension, and qlib reads the others as a missing value.
_UNUSABLE = re.compile(r"(CON|PRN|AUX|NUL|COM\d|LPT\d)(\..*)?|NA|NULL")
_RENAMED = "US_"


def qlib_name(instrument: Instrument) -> str:
    """Return the name that qlib's users know, such as SH600519, AAPL or 00700.HK."""
    code = re.sub(r"[^\w.^-]|^\.", "_", instrument.code.upper())  # it names a folder
    if instrument.market == "CN":
        return f"{instrument.exchange}{code}"
    if instrument.market == "US":
        return _RENAMED + code if _UNUSABLE.fullmatch(code) else code
    return f"{code}.{instrument.exchange}"


async def write_qlib(batches: Batches, folder: Path) -> list[str]:
    """Write the export, and return what the user should know of it."""
    snapshot, end, instruments = batches.snapshot, batches.end, batches.instruments("market_price")
    calendars = {market: _calendar(batches, market) for market in sorted({one.market for one in instruments})}
    markets = {
        market: _MarketFolder(folder / market.lower() if len(calendars) > 1 else folder, days)
        for market, days in calendars.items()
        if len(days)
    }
    if not markets:
        cause = f"Nothing trades from {batches.start} to {end}. Ask for other days."
        raise RequestError(cause if instruments else "qlib takes no NAVs. Export these with --adjust.")
    async for batch in batches.each("market_price"):
        for instrument, held, *values in zip(
            batch.instruments, batch.held, *batch.fields.values(), strict=True
        ):
            if held.any():
                columns = {name: cells[held] for name, cells in zip(batch.fields, values, strict=True)}
                markets[instrument.market].add(instrument, batch.days[held], columns)
    if (universe := snapshot.manifest.universe) and (home := markets.get("CN")):
        by_symbol = {one.symbol: one for one in instruments}
        home.lists[universe.name] = []
        for stay in read_table(snapshot, "members").to_pylist():
            home.add_to_list(universe.name, by_symbol[stay["symbol"]], stay["start"], stay["end"] or end)
    for market, written in markets.items():
        written.finish(snapshot.calendar(market).sessions(end + DAY, end + _FUTURE))

    renamed = (one for one in instruments if qlib_name(one).startswith(_RENAMED))
    notes = [f"qlib cannot use the name {one.code}, so it is {qlib_name(one)}." for one in renamed]
    if len(calendars) > 1:
        notes.append(f"A qlib folder has one calendar, so open one of {', '.join(map(str.lower, markets))}.")
    if funds := batches.instruments("unit_nav"):
        funds_are = counted(len(funds), "fund is", "funds are")
        notes.append(f"qlib takes no NAVs, so {funds_are} left out. Export funds with --adjust.")
    return notes


class _MarketFolder:
    def __init__(self, folder: Path, calendar: Days) -> None:
        self._folder, self._calendar = folder, calendar
        self.lists: dict[str, list[str]] = {"all": []}
        (folder / "features").mkdir(parents=True)

    def add(self, instrument: Instrument, days: Days, columns: dict[str, Floats]) -> None:
        fields, (first, last) = _features(instrument, columns), dates_of(days[[0, -1]])
        self.add_to_list("indices" if instrument.type == "index" else "all", instrument, first, last)
        (folder := self._folder / "features" / qlib_name(instrument).lower()).mkdir()
        place = span(self._calendar, first, last)
        values = aligned(np.array(list(fields.values())), days, self._calendar[place])
        # A file starts with the position of its first day in the calendar.
        for name, cells in zip(fields, np.insert(values, 0, place.start, axis=1).astype("<f4"), strict=True):
            (folder / f"{name}.day.bin").write_bytes(cells.tobytes())

    def add_to_list(self, name: str, instrument: Instrument, first: date, last: date) -> None:
        if len(days := self._calendar[span(self._calendar, first, last)]):
            first, last = dates_of(days[[0, -1]])
            self.lists.setdefault(name, []).append(f"{qlib_name(instrument)}\t{first}\t{last}")

    def finish(self, later: Days) -> None:
        """Write the lists and calendars. A backtest that ends on the last day needs the `later` ones."""
        for name, lines in self.lists.items():
            _write_lines(self._folder / "instruments" / f"{name}.txt", sorted(lines))
        _write_lines(self._folder / "calendars" / "day.txt", dates_of(self._calendar))
        _write_lines(self._folder / "calendars" / "day_future.txt", dates_of(union(self._calendar, later)))


def _features(instrument: Instrument, columns: dict[str, Floats]) -> dict[str, Floats]:
    """Return qlib's fields from backward-adjusted columns, scaled so that the first close is 1."""
    is_index, count = instrument.type == "index", len(columns["close"])
    # qlib trades on every day that has a close, so a bar without a trade gets none.
    traded = positions(~np.isnan(columns["close"]) & (is_index | (columns["volume"] != 0)))
    closes, unit, change = columns["close"][traded], np.full(count, nan), np.full(count, nan)
    if traded:
        unit[traded] = closes[0]
        before = columns["previous_close"][traded[0]] if "previous_close" in columns else nan
        change[traded] = closes / np.insert(closes[:-1], 0, before) - 1
    fields = {name: columns[name] / unit for name in (*ADJUSTED_COLUMNS, "factor")}
    fields |= {"volume": columns["volume"] / fields["factor"], "change": change}
    if not is_index:  # its amount over its volume is the price of an average share
        fields["vwap"] = columns["amount"] / fields["volume"]
    return fields | {name: columns[name] for name in _AS_STORED if name in columns}


def _calendar(batches: Batches, market: Market) -> Days:
    """Return the range's known sessions, and any other day on which something traded."""
    snapshot, start, end = batches.snapshot, batches.start, batches.end
    calendar = snapshot.calendar(market)
    traded = snapshot.select(
        f"SELECT DISTINCT date FROM {snapshot.table('bars', start, end)} "
        f"WHERE date BETWEEN {text_in_sql(start)} AND {text_in_sql(end)} AND symbol IN "
        f"(SELECT symbol FROM {snapshot.table('instruments')} WHERE market = {text_in_sql(market)})"
    )
    known = calendar.sessions(max(start, calendar.first), min(end, calendar.last))
    return union(known, days_of(day for (day,) in traded))


def _write_lines(path: Path, lines: Iterable[object]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
