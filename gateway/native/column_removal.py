"""Removing named columns from tables, in which a value stands apart from its name."""

import re
from collections.abc import Collection, Sequence
from typing import Any

_HEADER_KEY = re.compile(
    r".*(field|column|header)s?(_?(names?|list))?|cols|head|keys|names|titles|labels|schema|meta|字段|列名|表头",
    re.IGNORECASE,
)
_ROWS_KEY = re.compile(
    r"items?|(data_?)?rows?|data|values|records|list|results?|body|klines|数据", re.IGNORECASE
)
_PER_COLUMN_KEY = re.compile(r".*(types|units|descriptions|labels|titles|names)", re.IGNORECASE)
_NAME_KEYS = ("name", "field", "key", "column", "item", "id", "prop", "dataIndex", "title", "label")
_CELLS = {
    "|": re.compile(r"\|((?:\\.|[^|\\])*+)"),
    "\t": re.compile(r"\t([^\t]*+)"),
    ",": re.compile(r',((?: *"[^"]*+")*+[^,]*+)'),
}


def without_columns(table: dict[Any, Any], names: Collection[str]) -> tuple[dict[Any, Any], set[Any]]:
    """Takes an object such as `{"fields": [...], "items": [[...]]}`. Also returns the keys of its rows."""
    changed, with_header = dict(table), set[Any]()
    for header_key, value in table.items():
        if not isinstance(value, list | dict | str) or len(table) < 2:
            continue
        is_header = bool(_HEADER_KEY.fullmatch(str(header_key)))
        if not (header := _header(value) if is_header or isinstance(value, list) else []):
            continue
        unwanted = {at for at, column in enumerate(header) if _is_named(column, names)}
        for key, item in table.items():
            holds_rows = bool(_ROWS_KEY.fullmatch(str(key)))
            if key == header_key or key == "index":
                continue
            fits = _is_grid(item) and all(len(row) == len(header) for row in item)
            if (is_header and holds_rows) or (fits and (is_header or holds_rows)):
                with_header.add(key)
                kept = _without_cells(item, unwanted, len(header)) if unwanted else item
            elif is_header and _PER_COLUMN_KEY.fullmatch(str(key)) and _is_row(item, len(header)):
                kept = _without(item, unwanted) if unwanted else item
            else:
                continue
            if kept is not item:
                changed[key], changed[header_key] = kept, _without_names(value, unwanted)
    return changed, with_header


def without_labelled_rows(rows: list[Any], names: Collection[str]) -> list[Any]:
    """Takes a list that names its values itself: in a first row, or as pairs of a name and a value."""
    if _is_grid(rows) and rows[0]:
        is_header = all(isinstance(cell, str) and not re.search(r"\d{3}", cell) for cell in rows[0])
        if all(len(row) == 2 for row in rows) and not is_header:
            return [row for row in rows if not _is_named(row[0], names)]
        if len(rows) > 1 and all(isinstance(cell, str) for cell in rows[0]):
            unwanted = {at for at, cell in enumerate(rows[0]) if cell in names}
            rows = [_without(row, unwanted) for row in rows] if unwanted else rows
        return [row for row in rows if not (len(row) == 2 and _is_named(row[0], names))]
    return [row for row in rows if not (isinstance(row, dict) and "value" in row and _is_named(row, names))]


def without_text_columns(text: str, names: Collection[str]) -> str:
    """Takes text with tables in Markdown, CSV or TSV."""
    lines, at = text.split("\n"), 0
    while at < len(lines) - 1:
        for separator in _CELLS if any(name in lines[at] for name in names) else ():
            header = _cells(lines[at], separator)
            unwanted = {n for n, cell in enumerate(header) if cell.strip(' "*`\ufeff') in names}
            if unwanted and len(_cells(lines[at + 1], separator)) == len(header) > 1:
                while at < len(lines) and separator in lines[at]:
                    ending = "\r" * lines[at].endswith("\r")
                    lines[at] = separator.join(_without(_cells(lines[at], separator), unwanted)) + ending
                    at += 1
                break
        at += 1
    return "\n".join(lines)


def _cells(line: str, separator: str) -> list[str]:
    # Each pattern starts with the separator, so that an empty first cell counts.
    return _CELLS[separator].findall(separator + line.removesuffix("\r"))


def _header(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")] if "," in value else []
    if isinstance(value, dict):
        inner = _inner_header(value)
        return _header(value[inner]) if inner else []
    return value if isinstance(value, list) and all(isinstance(one, str | dict) for one in value) else []


def _inner_header(schema: dict[Any, Any]) -> str | None:
    return next((key for key in ("fields", "columns") if key in schema), None)


def _without_names(header: Any, unwanted: set[int]) -> Any:
    if isinstance(header, dict):
        inner = _inner_header(header)
        return header | {inner: _without_names(header[inner], unwanted)}
    return (
        ",".join(_without(header.split(","), unwanted))
        if isinstance(header, str)
        else _without(header, unwanted)
    )


def _without_cells(rows: Any, unwanted: set[int], width: int) -> Any:
    if isinstance(rows, dict):  # rows for each symbol, or one level down
        return {
            key: _without_cells(item, unwanted, width) if _is_grid(item) or _is_row(item, width) else item
            for key, item in rows.items()
        }
    if not isinstance(rows, list):
        return rows
    if _is_grid(rows) and len(rows) == width and all(len(row) == len(rows[0]) != width for row in rows):
        return _without(rows, unwanted)  # a list for each column
    if width > 1 and all(isinstance(row, str) and len(_cells(row, ",")) == width for row in rows):
        return [",".join(_without(_cells(row, ","), unwanted)) for row in rows]
    if _is_row(rows, width):
        return _without(rows, unwanted)
    return [_without(row, unwanted) if isinstance(row, list) else row for row in rows]


def _is_named(column: Any, names: Collection[str]) -> bool:
    labels = map(column.get, _NAME_KEYS) if isinstance(column, dict) else [column]
    return any(isinstance(label, str) and label in names for label in labels)


def _is_grid(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, list) for row in value)


def _is_row(value: Any, width: int) -> bool:
    return (
        isinstance(value, list) and len(value) == width and not any(isinstance(c, list | dict) for c in value)
    )


def _without(cells: Sequence[Any], unwanted: set[int]) -> list[Any]:
    return [cell for at, cell in enumerate(cells) if at not in unwanted]
