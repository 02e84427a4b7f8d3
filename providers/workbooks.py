"""Reads the Excel workbooks that some vendors publish."""

import re
import struct
import zipfile
from io import BytesIO
from typing import Any

from ..contracts.outcomes import VendorFailure, invalid

_MOST_CELLS = 1_000_000
_MAX_UNPACKED_BYTES = 64 * 2**20
_CHUNK = 2**18
# The reader fills the rectangle around all cells, so one beyond column AZ or row 99,999 could take gigabytes.
_FAR_CELL = re.compile(rb""" r=["'](?:[B-Z][A-Z]|[A-Z]{3}|[A-Z]{0,2}[0-9]{6})""")
# In an xls file, a record begins with its kind and length. That of a cell goes on with its row and column.
_RECORD = struct.Struct("<4H")
_FIRST_RECORD = b"\x09\x08\x10\x00\x00\x06"
_SEVERAL_NUMBERS = 0xBD  # six bytes for each column
_CELL_RECORDS = (0x06, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E, _SEVERAL_NUMBERS)


def first_sheet(workbook: bytes) -> list[list[Any]]:
    """Return the rows of an xls or xlsx file, all of one length. Call this in a thread."""
    from python_calamine import CalamineWorkbook  # not at the top: a server starts without it

    try:
        if workbook.startswith(b"PK"):  # an xlsx file is a zip archive
            _check_xlsx_size(workbook)
        else:
            _check_xls_size(workbook)
        with CalamineWorkbook.from_filelike(BytesIO(workbook)) as opened:
            sheet = opened.get_sheet_by_index(0, load_merged_cells=False)
            if sheet.height * sheet.width > _MOST_CELLS:
                raise _too_many_cells()
            return sheet.to_python()
    except (VendorFailure, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a damaged file can make the library's Rust panic, which is no `Exception`
        raise invalid("the reply is not a workbook") from None


def _too_many_cells() -> VendorFailure:
    return invalid(f"the workbook has over {_MOST_CELLS:,} cells")


def _check_xls_size(body: bytes) -> None:
    """Refuse a far cell before the reader allocates for it, since a failed allocation ends the process."""
    records, at, rows, columns = _xls_records(body), 0, 0, 0
    while at + _RECORD.size <= len(records):
        kind, length, row, column = _RECORD.unpack_from(records, at)
        if kind in _CELL_RECORDS:
            width = length // 6 if kind == _SEVERAL_NUMBERS else 1
            rows, columns = max(rows, row + 1), max(columns, column + width)
        at += 4 + length
    if rows * columns > _MOST_CELLS:
        raise _too_many_cells()


def _xls_records(body: bytes) -> bytes:
    """Join the sectors that hold the records. The file's header lists those of a table that chains them."""
    shift, *table_sectors = struct.unpack_from("<30xH44x109i", body)
    size = 1 << shift

    def sector(number: int) -> bytes:
        return body[(number + 1) * size : (number + 2) * size]

    table = b"".join(sector(number) for number in table_sectors if number >= 0)
    following = dict(enumerate(struct.unpack_from(f"<{len(table) // 4}i", table)))
    number, offset = divmod(body.index(_FIRST_RECORD, size) - size, size)
    sectors = []
    while number in following:
        sectors.append(sector(number))
        number = following.pop(number)  # a damaged chain can run in a circle
    return b"".join(sectors)[offset:]


def _check_xlsx_size(body: bytes) -> None:
    with zipfile.ZipFile(BytesIO(body)) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise invalid(f"the workbook unpacks to over {_MAX_UNPACKED_BYTES >> 20} MiB")
        for name in archive.namelist():
            with archive.open(name) as part:
                tail = b""
                while chunk := part.read(_CHUNK):
                    if name.endswith(".xml") and _FAR_CELL.search(tail + chunk):
                        raise invalid("the workbook spans too many cells")
                    tail = chunk[-16:]
