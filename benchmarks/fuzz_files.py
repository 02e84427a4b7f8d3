"""Chooses the damage for a reply. In an archive or a workbook, most of it must fall inside the packing."""

from io import BytesIO
from zipfile import ZipFile

from crossquote.providers.workbooks import first_sheet
from crossquote.sandbox import xls
from fuzz_bytes import mutated
from fuzz_structure import BLANKS, NONSENSE, PLAUSIBLE, Damage, restructured

_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CELLS = [one for one in (*NONSENSE, *BLANKS, *PLAUSIBLE) if isinstance(one, str | int | float)]


def damaged(body, chance, *, by_bytes):
    """`by_bytes` is the share of the damage that ignores the format."""
    if chance.random() < by_bytes:
        return Damage(mutated(body, chance), "other", "bytes")
    if body.startswith(_ZIP):
        return _in_archive(body, chance, by_bytes)
    return _in_workbook(body, chance) if body.startswith(_XLS) else restructured(body, chance)


def _in_archive(body, chance, by_bytes):
    with ZipFile(BytesIO(body)) as archive, ZipFile(packed := BytesIO(), "w") as changed:
        parts = archive.infolist()
        (chosen,) = chance.choices(parts, weights=[part.file_size for part in parts])
        damage = damaged(archive.read(chosen), chance, by_bytes=by_bytes)
        for part in parts:
            changed.writestr(part.filename, damage.body if part is chosen else archive.read(part))
    return Damage(packed.getvalue(), damage.kind, f"{chosen.filename}: {damage.what}")


def _in_workbook(body, chance):
    if chance.random() < 0.3:  # a record's kind, length, row or column
        at = chance.randrange(len(body))
        new = chance.choice([b"\xff\xff", b"\xff\x7f", b"\0\0", chance.randbytes(2)])
        return Damage(body[:at] + new + body[at + 2 :], "other", f"{new!r} at {at}")
    rows = first_sheet(body)
    row, column = chance.randrange(len(rows)), chance.randrange(len(rows[0]))
    rows[row][column] = value = chance.choice(_CELLS)
    return Damage(xls.workbook(rows), "other", f"row {row}, column {column} to {value!r}")
