"""Keeps the finished symbols of a build in one file, so that a stopped build can go on."""

import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import SEEK_END
from pathlib import Path

from pydantic import BaseModel

from ...contracts.arrays import np
from ...contracts.instrument import Market
from ...policies.calendar import Calendar
from .layout import bar_columns
from .parts import Block, Part
from .symbol_rows import FrozenSymbol

_PREFIX = struct.Struct("<IIQ")  # a record's checksum, and the sizes of its header and its rows


@dataclass(frozen=True)
class Change:
    """A symbol's rows of one dated table from a day on, which replace those of the parent snapshot."""

    since: int
    blocks: Sequence[Block]


class _StoredChange(BaseModel):
    since: int
    blocks: list[tuple[tuple[str, ...], list[int]]]  # each key, with the byte at which each part's rows start


class _Header(BaseModel):
    symbol: FrozenSymbol
    changes: dict[str, _StoredChange]
    calendar: Calendar | None  # only where it is not the one last recorded for its market


class Journal:
    """Records are only ever added. One that was cut off fails its checksum, and ends the journal."""

    def __init__(self, path: Path, parts: Sequence[Part]) -> None:
        self._edges = [*(part.first.toordinal() for part in parts), parts[-1].last.toordinal() + 1]
        self._records: dict[str, tuple[_Header, int]] = {}  # with where the rows start
        self.calendars: dict[Market, Calendar] = {}
        path.touch()
        self._file = path.open("r+b", buffering=0)
        self._size = 0
        self._read_records()

    def get(self, symbol: str) -> FrozenSymbol | None:
        return self._records[symbol][0].symbol if symbol in self._records else None

    def __getitem__(self, symbol: str) -> FrozenSymbol:
        return self._records[symbol][0].symbol

    def add(self, symbol: FrozenSymbol, changes: Mapping[str, Change], calendar: Calendar) -> None:
        rows, stored = bytearray(), {}
        for table, change in changes.items():
            blocks = []
            for block in change.blocks:
                starts = len(rows) + block.days.searchsorted(self._edges) * block.rows.shape[1] * 8
                blocks.append((block.key, starts.tolist()))
                rows += block.rows.tobytes()
            stored[table] = _StoredChange(since=change.since, blocks=blocks)
        known = self.calendars.get(calendar.market)
        is_news = known is None or (
            calendar is not known and calendar.last >= known.last and calendar != known
        )
        header = _Header(symbol=symbol, changes=stored, calendar=calendar if is_news else None)
        text = header.model_dump_json().encode()
        record = memoryview(
            _PREFIX.pack(zlib.crc32(rows, zlib.crc32(text)), len(text), len(rows)) + text + rows
        )
        self._file.seek(self._size)
        while record:  # a full disk takes a part, and refuses the rest
            record = record[self._file.write(record) :]
        self._note(header, len(text), len(rows))

    def since(self, table: str, symbols: Sequence[str]) -> dict[str, int]:
        """Return the first day that has changed, for each of the symbols that has such a day."""
        changes = ((symbol, self._records[symbol][0].changes.get(table)) for symbol in symbols)
        return {symbol: change.since for symbol, change in changes if change}

    def blocks(self, table: str, symbols: Sequence[str], part: int) -> Iterator[Block]:
        """Yield the symbols' changed rows in the part that has this position."""
        width = 1 + len(bar_columns(table))
        for header, offset in map(self._records.__getitem__, symbols):
            for key, starts in header.changes[table].blocks if table in header.changes else ():
                if size := starts[part + 1] - starts[part]:
                    self._file.seek(offset + starts[part])
                    yield Block(key, np.frombuffer(self._file.read(size)).reshape(-1, width))

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self._file.truncate(self._size)  # what a failed write left

    def _read_records(self) -> None:
        file = self._file
        whole = file.seek(0, SEEK_END)
        file.seek(0)
        while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
            checksum, text_size, rows_size = _PREFIX.unpack(prefix)
            if not 0 < text_size <= whole - file.tell() - rows_size:
                break
            text = file.read(text_size)
            if zlib.crc32(file.read(rows_size), zlib.crc32(text)) != checksum:
                break
            self._note(_Header.model_validate_json(text), text_size, rows_size)
        file.truncate(self._size)

    def _note(self, header: _Header, text_size: int, rows_size: int) -> None:
        offset = self._size + _PREFIX.size + text_size
        self._records[header.symbol.instrument.symbol], self._size = (header, offset), offset + rows_size
        if header.calendar:
            self.calendars[header.calendar.market] = header.calendar
