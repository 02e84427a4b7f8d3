"""Removing named fields from text that is not JSON: tables, pairs such as `account: A1`, and markup."""

import re
from collections.abc import Collection

from .column_removal import without_text_columns

_MARKUP = "[withheld: HTML or XML with a field to redact]"
_IS = r"[*`]*+[ \t]*+[:\uff1a=]"
_SEPARATOR = r"[,;|&\uff0c\uff1b][ \t]*+"
_NEXT_PAIR = rf"{_SEPARATOR}(?=[*`]*+\w++{_IS})"


def without_labelled_text(text: str, names: Collection[str]) -> str:
    if not any(name in text for name in names):
        return text
    name = _any_of(names)
    if re.search(rf"""<{name}[\s>]|<t[hd]\b[^<>]*+>\s*+{name}\s*+<|<\w[^<>]*\s{name}\s*=\s*["']""", text):
        return _MARKUP
    # Lines that are indented further than the name belong to the field.
    whole_line = rf"^([ \t]*+)([-*] )?[*`]*+{name}{_IS}(?!.*{_NEXT_PAIR}).*\n?(?:\1(?(2)  )[ \t].*\n?)*+"
    within_line = rf"(?<![\w*`])[*`]*+{name}{_IS}.*?(?:{_NEXT_PAIR}|$)"
    return re.sub(f"{whole_line}|{within_line}", "", without_text_columns(text, names), flags=re.MULTILINE)


def ends_with_label(text: str, names: Collection[str]) -> bool:
    """Tell whether what follows this text is the value of one of the fields."""
    return bool(re.search(rf"(?<!\w){_any_of(names)}{_IS}[\s*`]*+\Z", text))


def _any_of(names: Collection[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names))})"
