"""Reads Excel workbooks: those that some vendors publish, and users' lists of symbols.

The library fills the rectangle around a sheet's cells, and a failed allocation ends the process. So one stray
cell far from the others must be found before the library reads the file.
"""

import re
import struct
import zipfile
from collections.abc import Iterator
from functools import reduce
from io import BytesIO
from itertools import dropwhile
from typing import Any

from ..contracts.outcomes import invalid

_MOST_CELLS, _MOST_UNPACKED_BYTES = 1_000_000, 64 * 2**20  # of a vendor's workbook

# In an xlsx file, this finds the place of a cell that holds something, or of a row whose cells name none.
_FILLED_PLACE = re.compile(
    rb"""\sr=["']([A-Za-z]{0,9})([0-9]{1,20})["'][^<>]{0,400}+(?<!/)>\s*+<(?!/|[^<>]{0,400}\sr=)"""
)

# In an xls file, a record begins with its kind and length. That of a cell goes on with its row and column.
_RECORD = struct.Struct("<4H")
_FIRST_RECORD = re.compile(rb"\x09\x08.\x00\x00[\x05\x06]", re.DOTALL)
_END_OF_SHEET, _PASSWORD = 0x0A, 0x2F
_SEVERAL_NUMBERS = 0xBD  # six bytes for each column
_CELL_RECORDS = (0x06, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E, _SEVERAL_NUMBERS)


class UnreadableWorkbook(Exception):
    """The file cannot be read. The message goes on from the file's name, to make a sentence."""


class OversizeWorkbook(UnreadableWorkbook):
    """The file is over a limit."""


def first_sheet(workbook: bytes) -> list[list[Any]]:
    """Return the rows of a vendor's workbook, from the first that is filled. Call this in a thread."""
    try:
        _, rows = next(visible_sheets(workbook, _MOST_CELLS, _MOST_UNPACKED_BYTES), ("", []))
    except UnreadableWorkbook as error:
        raise invalid(f"the reply {error}") from None
    return list(dropwhile(lambda row: not any(row), rows))


def visible_sheets(
    workbook: bytes, most_cells: int, most_unpacked_bytes: int
) -> Iterator[tuple[str, list[list[Any]]]]:
    """Yield each sheet's name and its rows, which start at cell A1 and are all of one length."""
    # This is not at the top, so that a server starts without it.
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def check(cells: int) -> None:
        if cells > most_cells:
            raise OversizeWorkbook(f"spans over {most_cells:,} cells")

    try:
        is_zip = workbook.startswith(b"PK")
        check(max(_xlsx_spans(workbook, most_unpacked_bytes) if is_zip else _xls_spans(workbook), default=0))
        with CalamineWorkbook.from_filelike(BytesIO(workbook)) as opened:
            for name in (
                one.name for one in opened.sheets_metadata if one.visible == SheetVisibleEnum.Visible
            ):
                sheet = opened.get_sheet_by_name(name, load_merged_cells=False)
                check((sheet.end[0] + 1) * (sheet.end[1] + 1) if sheet.end else 0)  # for the other formats
                yield name, sheet.to_python(skip_empty_area=False)
    except (OversizeWorkbook, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a damaged file can make the library's Rust panic, which is no `Exception`
        raise UnreadableWorkbook("is not a readable workbook") from None


def _xls_spans(body: bytes) -> Iterator[int]:
    """Yield the number of cells that a sheet spans, each time that it may have grown."""
    records, at, rows, columns = _xls_records(body), 0, 0, 0
    while at + _RECORD.size <= len(records):
        kind, length, row, column = _RECORD.unpack_from(records, at)
        if kind == _PASSWORD:
            raise ValueError("the places of the cells are encrypted")
        if kind == _END_OF_SHEET:
            rows = columns = 0
        elif kind in _CELL_RECORDS:
            width = length // 6 if kind == _SEVERAL_NUMBERS else 1
            rows, columns = max(rows, row + 1), max(columns, column + width)
            yield rows * columns
        at += 4 + length


def _xls_records(body: bytes) -> bytes:
    """Join the sectors that hold the records. The file's header lists those of a table that chains them."""
    shift, *table_sectors = struct.unpack_from("<30xH44x109i", body)
    size = 1 << shift

    def sector(number: int) -> bytes:
        return body[(number + 1) * size : (number + 2) * size]

    table = b"".join(sector(number) for number in table_sectors if number >= 0)
    following = dict(enumerate(struct.unpack_from(f"<{len(table) // 4}i", table)))
    if not (first := _FIRST_RECORD.search(body, size)):
        raise ValueError("the file holds no workbook")
    number, offset = divmod(first.start() - size, size)
    sectors = []
    while number in following:
        sectors.append(sector(number))
        number = following.pop(number)  # a damaged chain can run in a circle
    return b"".join(sectors)[offset:]


def _xlsx_spans(body: bytes, most_unpacked_bytes: int) -> Iterator[int]:
    """Yield the number of cells that each part of the archive spans."""
    with zipfile.ZipFile(BytesIO(body)) as archive:
        if sum(part.file_size for part in archive.infolist()) > most_unpacked_bytes:
            raise OversizeWorkbook(f"unpacks to over {most_unpacked_bytes >> 20} MiB")
        for part in archive.infolist():
            columns, rows = {b"A"}, {b"0"}
            with archive.open(part) as file:
                for place in _FILLED_PLACE.finditer(file.read(part.file_size)):
                    columns.add(place[1])
                    rows.add(place[2])
            yield max(map(int, rows)) * max(map(_column_number, columns))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)
