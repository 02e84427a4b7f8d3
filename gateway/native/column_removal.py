"""Removing named columns from tables, in which a value stands apart from its name."""

import re
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Any

_HEADER_KEY = re.compile(
    r".*(field|column|header)s?(_?(names?|list))?|cols|head|keys|names|titles|labels|schema|meta|字段|列名|表头",
    re.IGNORECASE,
)
_ROWS_KEY = re.compile(
    r"items?|(data_?)?rows?|data|values|records|list|results?|body|klines|数据", re.IGNORECASE
)
_ONLY_ROWS_KEY = re.compile(r"items?|(data_?)?rows?|records|klines", re.IGNORECASE)
_PER_COLUMN_KEY = re.compile(r".*(types|units|descriptions|labels|titles|names)", re.IGNORECASE)
_UNCLEAR = "[withheld: a table with a field to redact, which may be stored by row or by column]"
_NAME_KEYS = ("name", "field", "key", "column", "item", "id", "prop", "dataIndex", "title", "label")
_CELLS = {
    "|": re.compile(r"\|((?:\\.|[^|\\])*+)"),
    "\t": re.compile(r"\t([^\t]*+)"),
    ",": re.compile(r',((?: *"[^"]*+")*+[^,]*+)'),
}


def without_columns(table: dict[Any, Any], names: Collection[str]) -> tuple[dict[Any, Any], set[Any]]:
    """Remove columns from an object like `{"fields": [...], "items": [[...]]}`.

    Return what is left, and the keys that hold its rows.
    """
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
            holds_cells = holds_rows or (_is_grid(item) and len(item) == len(header))
            if (is_header and holds_cells) or (fits and (is_header or holds_rows)):
                with_header.add(key)
                by_row = "index" in table or bool(_ONLY_ROWS_KEY.fullmatch(str(key)))  # pandas has an index
                kept = _without_cells(item, unwanted, len(header), by_row) if unwanted else item
            elif is_header and _PER_COLUMN_KEY.fullmatch(str(key)) and _is_row(item, len(header)):
                kept = _without(item, unwanted) if unwanted else item
            else:
                continue
            if kept is not item:
                changed[key], changed[header_key] = kept, _without_names(value, unwanted)
    return changed, with_header


def without_labelled_rows(rows: list[Any], names: Collection[str]) -> list[Any]:
    """Remove fields from a list that names its values in a first row, or at the start of each row."""
    if _is_grid(rows) and rows[0]:
        is_header = all(isinstance(cell, str) and not re.search(r"\d{3}", cell) for cell in rows[0])
        starts_with_name = all(len(row) == 2 for row in rows) or _starts_with_names(rows)
        if starts_with_name and not is_header:
            return [row for row in rows if not _is_named(row[0], names)]
        labels = [row[0] for row in rows if len(row) == 2]
        are_words = all(isinstance(label, str) and not re.search(r"\d", label) for label in labels)
        if len(labels) == len(rows) > 1 and are_words and _is_named(labels[0], names):
            return [_UNCLEAR]  # pairs of a name and a value look just like two columns under a header
        if len(rows) > 1 and all(isinstance(cell, str) for cell in rows[0]):
            unwanted = {at for at, cell in enumerate(rows[0]) if cell in names}
            rows = [_without(row, unwanted) for row in rows] if unwanted else rows
        return [row for row in rows if not (len(row) == 2 and _is_named(row[0], names))]
    return [row for row in rows if not (isinstance(row, dict) and "value" in row and _is_named(row, names))]


def without_text_columns(text: str, names: Collection[str]) -> str:
    """Remove columns from the Markdown, CSV and TSV tables in a text."""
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


def _without_cells(rows: Any, unwanted: set[int], width: int, by_row: bool) -> Any:
    if isinstance(rows, dict):  # rows for each symbol, or one level down
        return {
            key: _without_cells(item, unwanted, width, by_row)
            if _is_grid(item) or _is_row(item, width)
            else item
            for key, item in rows.items()
        }
    if not isinstance(rows, list):
        return rows
    if _is_grid(rows) and len(rows) == width:
        by_column = _is_by_column(rows)
        if by_column or (by_column is None and not by_row):
            return _without(rows, unwanted) if by_column else _UNCLEAR
    if width > 1 and all(isinstance(row, str) and len(_cells(row, ",")) == width for row in rows):
        return [",".join(_without(_cells(row, ","), unwanted)) for row in rows]
    if _is_row(rows, width):
        return _without(rows, unwanted)
    return [_without(row, unwanted) if isinstance(row, list) else row for row in rows]


def _is_by_column(grid: list[list[Any]]) -> bool | None:
    """Tell how a table with as many lists as names is stored, or return None if its cells do not show it."""
    lengths = {len(row) for row in grid}
    if max(lengths) > len(grid) or (len(lengths) == 1 and len(grid) not in lengths):
        return True
    # The cells of one column are alike.
    for kind_of in (_pattern, _is_text):
        along, across = (
            all(len({kind_of(cell) for cell in line if cell is not None}) < 2 for line in lines)
            for lines in (grid, zip_longest(*grid))
        )
        if along != across:
            return along
    return None


def _pattern(cell: Any) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"-?[\d.]+", "0", cell)) if isinstance(cell, str) else ""


def _is_text(cell: Any) -> bool:
    return isinstance(cell, str)


def _starts_with_names(grid: list[list[Any]]) -> bool:
    """Tell whether each list is a name, followed by values of one kind."""
    return all(
        row and _is_text(row[0]) and len({_pattern(cell) for cell in row[1:] if cell is not None}) < 2
        for row in grid
    )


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
