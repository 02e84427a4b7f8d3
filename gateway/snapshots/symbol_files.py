"""Reads symbols from a file as people have it: a plain list, a CSV, a workbook or a broker's export."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TypeVar

from ...contracts.errors import RequestError, quoted
from ...contracts.instrument import Instrument, InstrumentType, Market
from ...policies.identity import basis_of, is_name, not_served, resolve
from ...policies.matching import known_by
from ...policies.renumbered import NEW_SYMBOLS
from ...providers.workbooks import OversizeWorkbook, UnreadableWorkbook, visible_sheets
from ..text_decoding import decode_text

MAX_FILE_BYTES = 10 * 2**20
MAX_UNPACKED_BYTES = 100 * 2**20
MAX_ROWS = 100_000
MAX_CELLS = 2_000_000

_MAX_TITLE_ROWS = 50
_MAX_PROBLEMS = 10
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SEPARATORS = "\t,;|、 "

# The best comes first: a table with both `ts_code` and `symbol` has the exchange only in the former.
_CODE_HEADERS = (
    *("tscode", "windcode", "wind代码", "orderbookid", "证券代码", "證券代碼", "股票代码", "股票代碼"),
    *("股份代号", "股份代號", "基金代码", "成分券代码", "成份券代码"),
    *("symbol", "symbols", "ticker", "tickers"),
    *("tickersymbol", "stockcode", "securitycode", "fundcode", "代码", "代碼", "code", "codes", "指数代码"),
)
_PLACE_HEADERS = re.compile(r"(交易)?(市[场場]|所)(名称|类别|代码)?(exchange)?|market|exchange|venue")
_TYPE_HEADERS = re.compile(r"(证券|资产)?(类型|类别|品种)|(security|asset)?type")
_TYPE_BY_HEADER = {"基金代码": "基金", "fundcode": "fund", "指数代码": "指数"}
_PLACES = {
    "HK": r".*港.*|hk|hkg|hkex|xhkg|sehk|hongkong",  # first: 沪港通 trades Hong Kong's stocks
    "SH": r"(沪|上海|上交|上证).*|sh|ss|sse|shse|shh|sha|xshg|cnsesh|shanghai.*",
    "SZ": r"深.*|创业板|sz|szse|shz|she|sza|xshe|cnsesz|shenzhen.*",
    "BJ": r"(北|京).*|bj|bse|bjse|xbei|beijing.*",
    "US": r"美.*|us|usa|nyse.*|nasdaq.*|amex|arca|bats|纳斯达克|纽交所|纽约.*",
    "OF": r"场外.*|of",
    "CN": r"cn|a股|中国|china",
    # Their codes are digits too: Seoul's 000660 is not Shenzhen's.
    "other": r"krx|ksc|xkrx|kospi|kosdaq|korea.*|韩国.*|tse|jpx|tokyo.*|日本.*|twse|taiwan.*|台湾.*",
}
_TYPES: dict[InstrumentType, str] = {
    "stock": r"stock|equity|股票|[ab]股",
    "index": r"index|指数",
    "etf": r"etf|lof|场内基金",
    "fund": r"fund|(场外|开放式)?基金",
}
# In these columns, a code that begins with 000 is the stock, and not the index.
_STOCK_HEADERS = ("股票代码", "股票代碼", "stockcode", "成分券代码", "成份券代码")
# A watchlist of the TDX terminal (.EBK, .blk) puts the market's number before each code.
_TDX_CODE = re.compile(r"([012])([0-9]{6})|([0-9]{1,2})#(.+)")
_TDX_MARKETS = {"0": "SZ", "1": "SH", "2": "BJ", "31": "HK", "74": "US"}
_TDX_SYMBOLS = {"999999.SH": "000001.SH"}
_TOTAL = re.compile(
    r"(合计|总计|小计|汇总|合計|總計|共\s*\d|数据来源).*|(grand |sub|account )?totals?\b.*", re.I
)

_Row = tuple[int, list[str]]
_Name = TypeVar("_Name", bound=str)


def read_symbols(path: str | PathLike[str]) -> list[Instrument]:
    """Return the file's instruments in order, each once. A `RequestError` names each unreadable line."""
    file = Path(path)
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise RequestError(f"Cannot read the symbols in {file}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise RequestError(f"{file} is over 10 MiB, the limit for a symbol file. Keep only the codes.")
    rows = (_workbook_rows if content.startswith((_ZIP, _OLD_EXCEL)) else _text_rows)(content, file)
    found: dict[str, Instrument] = {}
    problems = []
    for line, cells in _entries(rows, file):
        try:
            instrument = _instrument(*cells)
            if instrument.type == "other":
                raise RequestError(f"{not_served(instrument)} Remove it.")
            if instrument.symbol in NEW_SYMBOLS:
                instrument = resolve(NEW_SYMBOLS[instrument.symbol], "market_price")
            found.setdefault(instrument.symbol, instrument)
        except RequestError as error:
            problems.append(f"line {line}: {error}")
    if problems:
        more = [f"and {len(problems) - _MAX_PROBLEMS} more."] if len(problems) > _MAX_PROBLEMS else []
        raise RequestError("\n".join([f"Correct {file}.", *problems[:_MAX_PROBLEMS], *more]))
    if not found:
        raise RequestError(f"{file} holds no symbols. Put one on each line, such as 600519.SH.")
    return list(found.values())


def resolve_symbol(code: str, market: Market | None = None, type: InstrumentType | None = None) -> Instrument:
    """Return the instrument for a code, or for a built-in name that is too long for a ticker."""
    if is_name(code) or (code.isalpha() and len(code) >= (6 if code.isupper() else 5)):
        named = [e for e, _ in known_by(code) if market in (None, e.market) and type in (None, e.type)]
        if len(named) > 1:
            candidates = " or ".join(entry.symbol for entry in named)
            raise RequestError(f"{quoted(code)} could be {candidates}. Give one of these codes.")
        if named:
            return resolve(named[0].symbol, "market_price", None, named[0].type)
    return _resolve_code(code, market, type)


def _resolve_code(code: str, market: Market | None, type: InstrumentType | None) -> Instrument:
    """Return a fund's NAV for a code that ends in `.OF`, and otherwise a price."""
    return resolve(code, basis_of(code), market, type)


def _workbook_rows(content: bytes, file: Path) -> list[_Row]:
    try:
        read = visible_sheets(content, MAX_CELLS, MAX_UNPACKED_BYTES)
        sheets = {name: rows for name, table in read if (rows := _tidy(table, file))}
    except OversizeWorkbook as error:
        raise RequestError(f"{file} {error}, the limit. Keep only the codes.") from None
    except UnreadableWorkbook as error:
        raise RequestError(f"{file} {error}. Save it again as xlsx or CSV, without a password.") from None
    sheets = {name: rows for name, rows in sheets.items() if _header(rows)} or sheets
    if len(sheets) > 1:
        names = ", ".join(map(quoted, sheets))
        raise RequestError(f"{file} has several sheets that may hold codes: {names}. Keep one.")
    return next(iter(sheets.values()), [])


def _text_rows(content: bytes, file: Path) -> list[_Row]:
    decoded = decode_text(content)
    if decoded is None or "\0" in decoded:
        raise RequestError(f"{file} is not text in a known encoding. Save it as UTF-8 CSV, or as xlsx.")
    text = unicodedata.normalize("NFKC", decoded).lstrip("\ufeff")
    if text.lstrip().startswith("<"):
        raise RequestError(f"{file} is HTML or XML. Open it in a spreadsheet and save it as xlsx or CSV.")
    lines = io.StringIO(text, newline=None).readlines()
    lines = [
        "\n" if re.match(r"\s*#(\s|#|\w+\.?\w*\s*$)|sep=.$|```\w*\s*$", line) else line for line in lines
    ]

    def split(lines: Iterable[str], separator: str) -> list[_Row]:
        try:
            return _tidy(csv.reader(lines, delimiter=separator, skipinitialspace=True), file)
        except csv.Error as error:
            raise RequestError(f"{file} is not readable as CSV ({error}). Check its quotes.") from None

    headers = {one: _header(split(lines[:_MAX_TITLE_ROWS], one)) for one in _SEPARATORS}
    # A title such as "My symbols" would pass for a header if split at spaces, so those come last.
    widths = {one: len(header[1]) for one, header in headers.items() if header}
    if widths:
        separator = max(widths, key=lambda one: (one != " ", widths[one]))
        rows = split(lines, separator)
        if widths[separator] > 1:
            return rows
    uncommented = (re.sub(r"(^|\s)#(?![A-Z/0]+[!?]|N/A).*", "", line) for line in lines)
    return split((re.sub(f"[{_SEPARATORS}]", " ", line) for line in uncommented), " ")


def _tidy(table: Iterable[Iterable[object]], file: Path) -> list[_Row]:
    rows = []
    for number, row in enumerate(table, 1):
        if number > MAX_ROWS:
            raise RequestError(f"{file} has over {MAX_ROWS:,} rows, the limit. Keep each code once.")
        cells = [_clean(cell) for cell in row]
        if any(cell.count("\n") > 5 for cell in cells):
            raise RequestError(f"{file}, line {number}: a cell runs over many lines. Close its quote.")
        if any(cells):
            rows.append((getattr(table, "line_num", number), cells))
    return rows


def _clean(cell: object) -> str:
    text = unicodedata.normalize("NFKC", str(cell)).replace("\u200b", "").replace("\ufeff", "").strip()
    # Brokers guard leading zeros with ="000001" or an apostrophe; a spreadsheet's numbers end in .0.
    text = re.sub(r'^="(.*)"$|^[\'`](.*?)\'?$', r"\1\2", text).strip()
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


def _key(cell: str) -> str:
    return re.sub(r"\(.*\)|[\s_:*-]", "", cell).lower()


def _header_key(cell: str) -> str:
    # Bilingual headers, as in 成份券代码Constituent Code, go by their Chinese part.
    return re.sub(r"(?<=[码碼号號])[a-z]+$", "", _key(cell))


def _code_column(cells: list[str]) -> int | None:
    keys = [_header_key(cell) for cell in cells]
    return next((keys.index(name) for name in _CODE_HEADERS if name in keys), None)


def _header(rows: list[_Row]) -> _Row | None:
    return next((row for row in rows[:_MAX_TITLE_ROWS] if _code_column(row[1]) is not None), None)


def _entries(rows: list[_Row], file: Path) -> list[_Row]:
    """Return each code with its column's name, and what its row says of the place and the type."""
    rows = [row for row in rows if not _is_total(row[1])]
    header = _header(rows)
    if header is None:
        codes = _unlabelled(rows, file)
        # Outside a TDX watchlist, seven digits are a typing error.
        is_tdx = 2 * sum(bool(_TDX_CODE.fullmatch(code)) for _, code in codes) > len(codes)
        return [(line, [_from_tdx(code) if is_tdx else code]) for line, code in codes]
    above = [(line, cell) for line, cells in rows if line < header[0] for cell in cells[:1]]
    if stray := [line for line, cell in above if re.search(r"\d", cell) and _looks_like_code(cell)]:
        raise RequestError(f"{file}, line {stray[0]}: a code stands above the header. Move it below.")
    names, column = [_header_key(cell) for cell in header[1]], _code_column(header[1]) or 0
    entries = []
    for line, cells in rows:
        if line <= header[0] or cells == header[1] or re.fullmatch(r"[-=_ ]+", "".join(cells)):
            continue
        if len(names) == 1 and sum(map(_looks_like_code, cells)) > 1:
            raise RequestError(f"{file}, line {line}: several codes under one header. Put one on each line.")
        row = list(zip(names, cells, strict=False))
        places = [cell for name, cell in row if _PLACE_HEADERS.fullmatch(name)]
        types = [cell for name, cell in row if _TYPE_HEADERS.fullmatch(name)]
        types.append(_TYPE_BY_HEADER.get(names[column], ""))
        code = cells[column] if column < len(cells) else ""
        place = _named(_PLACES, places)
        if not place and any(places) and code.isalpha():
            place = "other"
        entries.append((line, [code, names[column], place, _named(_TYPES, types)]))
    return entries


def _from_tdx(code: str) -> str:
    match = _TDX_CODE.fullmatch(code)
    if not match or not (exchange := _TDX_MARKETS.get(match[1] or match[3])):
        return code
    symbol = f"{match[2] or match[4]}.{exchange}"
    return _TDX_SYMBOLS.get(symbol, symbol)


def _is_total(cells: list[str]) -> bool:
    # Total is also how some companies' names begin.
    return bool(_TOTAL.fullmatch(next(filter(None, cells)))) and not any(
        _looks_like_code(cell) and not cell.isdigit() and cell != "TOTAL" for cell in cells
    )


def _unlabelled(rows: list[_Row], file: Path) -> list[tuple[int, str]]:
    filled = [(line, list(filter(None, cells))) for line, cells in rows]
    every = [(line, cell) for line, cells in filled for cell in cells]
    if len(every) == len(filled) or all(re.search(r"\d\.[A-Za-z]", cell) for _, cell in every):
        return every
    # Names beside the codes are told apart; numbers and words in capitals could be codes too.
    codes = [(line, [cell for cell in cells if _looks_like_code(cell)]) for line, cells in filled]
    if len(filled) == 1 and len(codes[0][1]) != 1:
        return every
    for line, cells in codes:
        if len(cells) != 1:
            raise RequestError(
                f"{file}, line {line}: cannot tell which cell is the code. Put one code on each line, "
                "or give its column the header 'code' or '证券代码'."
            )
    return [(line, cells[0]) for line, cells in codes]


def _looks_like_code(cell: str) -> bool:
    return bool(
        re.fullmatch(r"\d{1,6}|\^?[A-Z]{1,6}([.-][A-Z]{1,2})*|[A-Za-z]+\.?\d{4,6}|\d+\.[A-Za-z]+", cell)
    )


def _named(patterns: Mapping[_Name, str], cells: list[str]) -> str:
    matches = (name for name, pattern in patterns.items() for c in cells if re.fullmatch(pattern, _key(c)))
    return next(matches, "")


def _instrument(code: str, column: str = "", place: str = "", kind: str = "") -> Instrument:
    if not code:
        raise RequestError("the code is empty. Fill it in, or remove the row.")
    if not column and code.isalpha() and len(code) > 1 and code.istitle():
        raise RequestError(f"{quoted(code)} reads as a word. Remove it, or write a ticker in capitals.")
    if code.isalpha() and place not in ("", "US", "HK"):  # London's AAL is not New York's
        raise RequestError(
            f"{quoted(code)} is not marked as a US ticker in its row. Remove it, or add '.US' if it is one."
        )
    if place == "other" and code.isdigit():
        raise RequestError(f"{quoted(code)} is not listed in CN, HK or US, by its row. Remove it.")
    type = next((name for name in _TYPES if name == kind), None)
    if not re.fullmatch(r"[0-9]{1,6}", code):
        market: Market | None = "HK" if place == "HK" else "US" if place == "US" else None
        return _resolve_code(code, market, type if type == "index" else None)
    if place == "HK":
        return resolve(code, "market_price", "HK", type)
    # A spreadsheet drops every leading zero, so a short code that still has one was written for Hong Kong.
    if not place and code.startswith("0") and len(code) in (4, 5):
        return resolve(code, "market_price", None, type)
    full = code.zfill(6)
    if full != code and not (place or type == "index" or column == "基金代码"):
        raise RequestError(
            f"{quoted(code)} may have lost its leading zeros, as numbers do in a spreadsheet. Write it with "
            f"its exchange, as in {full}.SZ or {code:0>5}.HK, or add a 'market' column."
        )
    if place in ("SH", "SZ", "BJ", "OF"):
        return _resolve_code(f"{full}.{place}", None, type)
    if type == "fund" and place != "US":
        return resolve(full, "unit_nav")
    if type is None and full.startswith("000") and column in _STOCK_HEADERS:
        type = "stock"
    return resolve(full, "market_price", "US" if place == "US" else "CN", type)
