"""HKEX's list of securities, in English and in Chinese. As recorded, a sheet declares only eight rows."""

from collections.abc import Sequence
from html import escape
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from ..faults import kept
from ..http_stand_in import HttpStandIn, Request, Response
from ..names_abroad import HONG_KONG_NAMES, HkSecurity

_FOLDER = "services/trading/securities/securitieslists"
_OPERATIONS = {
    f"/eng/{_FOLDER}/ListOfSecurities.xlsx": "names",
    f"/chi/{_FOLDER}/ListOfSecurities_c.xlsx": "chinese_names",
}
_ENGLISH = (
    "Stock Code",
    "Name of Securities",
    "Category",
    "Sub-Category",
    "Board Lot",
    "ISIN",
    "Trading Currency",
)
_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATIONSHIP = (
    f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="rId1" Type="{_SCHEMAS}/officeDocument/2006/relationships/{{}}" Target="{{}}"/>'
    "</Relationships>"
)
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_XLSX}.sheet.main+xml"/>'
    f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_XLSX}.worksheet+xml"/></Types>',
    "_rels/.rels": _RELATIONSHIP.format("officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": _RELATIONSHIP.format("worksheet", "worksheets/sheet1.xml"),
    "xl/workbook.xml": f'<workbook xmlns="{_SCHEMAS}/spreadsheetml/2006/main" '
    f'xmlns:r="{_SCHEMAS}/officeDocument/2006/relationships">'
    '<sheets><sheet name="ListOfSecurities" sheetId="1" r:id="rId1"/></sheets></workbook>',
}


class Hkex(HttpStandIn):
    data_operations = tuple(_OPERATIONS.values())

    def identify(self, request: Request) -> tuple[str, str | None]:
        return _OPERATIONS.get(request.path, "other"), None

    def answer(self, request: Request) -> Response:
        securities, day = kept(HONG_KONG_NAMES, request.faults), f"{self.clock():%d/%m/%Y}"
        rows: list[Sequence[str]]
        if request.operation == "names":
            rows = [["List of Securities"], [f"Updated as at {day}"], _ENGLISH, *map(_in_english, securities)]
        else:  # no reply is recorded, so the first two rows are made up
            rows = [
                ["證券名單"],
                [day],
                ["股份代號", "股份名稱"],
                *([one.code, one.traditional] for one in securities),
            ]
        return Response(workbook(rows), f"{_XLSX}.sheet")


def _in_english(one: HkSecurity) -> list[str]:
    return [
        one.code,
        one.english,
        one.category,
        "",
        "1,000",
        f"XX00000{one.counter_of or one.code}",
        one.currency,
    ]


def workbook(rows: Sequence[Sequence[str]]) -> bytes:
    """Return a workbook as HKEX writes one: with prefixed tags, text in place, and a false size."""
    data = "".join(f'<x:row r="{n}">{_cells(row, n)}</x:row>' for n, row in enumerate(rows, 1))
    sheet = (
        f'<x:worksheet xmlns:x="{_SCHEMAS}/spreadsheetml/2006/main"><x:dimension ref="A1:R8" />'
        f"<x:sheetData>{data}</x:sheetData></x:worksheet>"
    )
    with ZipFile(packed := BytesIO(), "w") as archive:
        for name, text in (_PARTS | {"xl/worksheets/sheet1.xml": sheet}).items():
            archive.writestr(ZipInfo(name), text, ZIP_DEFLATED)
    return packed.getvalue()


def _cells(row: Sequence[str], number: int) -> str:
    return "".join(
        f'<x:c r="{chr(ord("A") + place)}{number}" t="str"><x:v>{escape(text)}</x:v></x:c>'
        for place, text in enumerate(row)
    )
