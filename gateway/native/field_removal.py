"""Removing named fields from a vendor's data: from objects, from tables, and from both inside text."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from .column_removal import without_columns, without_labelled_rows, without_text_columns

_TOO_DEEP = "[withheld: nested too deeply to redact]"
_BROKEN = "[withheld: broken JSON with a field to redact]"
_MARKUP = "[withheld: HTML or XML with a field to redact]"

_IS = r"[*`]*+[ \t]*+[:\uff1a=]"
_SEPARATOR = r"[,;|&\uff0c\uff1b][ \t]*+"
_NEXT_PAIR = rf"{_SEPARATOR}(?=[*`]*+\w++{_IS})"
# The start of an object or array that can hold a name, or of a string that holds one of those.
_START = re.compile(r"""\{\s*\\*["']|\[\s*(?:[\[{]|\\*["'])|"(?=[\[{][\[{ ]{0,9}\\")""")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|\\.|[\[\]{}]""", re.DOTALL)
_as_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class _Verbatim:
    """Holds a value as the vendor wrote it, since a number would lose digits as a float."""

    text: str


def without_fields(value: Any, names: Collection[str]) -> Any:
    """Remove the fields at any depth. Whatever holds none of them comes back unchanged."""
    return _cleaned(value, names) if names else value


def _cleaned(value: Any, names: Collection[str], *, has_header: bool = False) -> Any:
    if isinstance(value, dict):
        value, tables = without_columns(value, names)
        return {
            key: _cleaned(item, names, has_header=has_header or key in tables)
            for key, item in value.items()
            if key not in names
        }
    if isinstance(value, list):
        return [
            _cleaned(item, names) for item in (value if has_header else without_labelled_rows(value, names))
        ]
    if isinstance(value, str) and ("\\u" in value or any(name in value for name in names)):
        return "".join(_cleaned_pieces(value, names))
    return value


def _cleaned_pieces(text: str, names: Collection[str]) -> Iterator[str]:
    """Clean a text piece by piece, since vendors put words or a code fence around their JSON."""
    done = 0
    while found := _START.search(text, done):
        end = _end_of_value(text, found.start())
        yield _cleaned_words(words := text[done : found.start()], names)
        if not _ends_with_label(words, names):
            yield _cleaned_json(text[found.start() : end], names)
        done = end
    yield _cleaned_words(text[done:], names)


def _cleaned_words(text: str, names: Collection[str]) -> str:
    """Clean text that is not JSON: tables, pairs such as `account: A1`, and markup."""
    if not any(name in text for name in names):
        return text
    name = _any_of(names)
    if re.search(rf"""<{name}[\s>]|<t[hd]\b[^<>]*+>\s*+{name}\s*+<|<\w[^<>]*\s{name}\s*=\s*["']""", text):
        return _MARKUP
    # Lines that are indented further than the name belong to the field.
    whole_line = rf"^([ \t]*+)([-*] )?[*`]*+{name}{_IS}(?!.*{_NEXT_PAIR}).*\n?(?:\1(?(2)  )[ \t].*\n?)*+"
    within_line = rf"(?<![\w*`])[*`]*+{name}{_IS}.*?(?:{_NEXT_PAIR}|$)"
    return re.sub(f"{whole_line}|{within_line}", "", without_text_columns(text, names), flags=re.MULTILINE)


def _ends_with_label(text: str, names: Collection[str]) -> bool:
    """Tell whether what follows this text is the value of one of the fields."""
    return bool(re.search(rf"(?<!\w){_any_of(names)}{_IS}[\s*`]*+\Z", text))


def _any_of(names: Collection[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names))})"


def _end_of_value(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 0:
            return token.end()
    return len(text)


def _cleaned_json(text: str, names: Collection[str]) -> str:
    try:
        try:
            data = json.loads(
                text, strict=False, parse_float=_Verbatim, parse_int=_Verbatim, parse_constant=_Verbatim
            )
        except ValueError:
            return _cleaned_literal(text, names)
        cleaned = _cleaned(data, names)
        # Half of a surrogate pair can only be written as an escape.
        return text if cleaned == data else _dumped(cleaned).encode(errors="backslashreplace").decode()
    except RecursionError:
        return _TOO_DEEP


def _cleaned_literal(text: str, names: Collection[str]) -> str:
    """Clean data that is printed as Python prints it, or withhold it if it cannot be read."""
    spellings = {spelling for name in names for spelling in (name, json.dumps(name)[1:-1])}
    if not re.search(rf"""["']({"|".join(map(re.escape, spellings))})\\*["']\s*[:,\]]""", text):
        return text
    try:
        data = _literal(ast.parse(text, mode="eval").body, text.encode().splitlines())
        return _dumped(_cleaned(data, names), repr)
    except (ValueError, TypeError, SyntaxError, MemoryError):
        return _BROKEN


def _literal(node: ast.expr | None, lines: list[bytes]) -> Any:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {_literal(key, lines): _literal(item, lines) for key, item in pairs}
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item, lines) for item in node.elts]
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if node is None or node.lineno != node.end_lineno:
        raise ValueError("not plain data")
    if re.search(
        r"[\[{=]", written := lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
    ):
        raise ValueError("it may hold fields of its own")
    return _Verbatim(written)


def _dumped(value: Any, plain: Callable[[Any], str] = _as_json) -> str:
    if isinstance(value, dict):
        pairs = (f"{_dumped(key, plain)}: {_dumped(item, plain)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_dumped(item, plain) for item in value) + "]"
    return value.text if isinstance(value, _Verbatim) else plain(value)
