"""Carrying numbers with more digits than a float holds through the MCP SDK, which writes only floats.

Such a number travels as text with a mark in front, and is written back where the message leaves the process.
"""

import json
import re
from typing import Any
from uuid import uuid4

import pydantic_core

_MARK = uuid4().hex  # no vendor can know it
_MARKED = re.compile(rb'"%b([-+.0-9eE]+)"' % _MARK.encode())
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG = re.compile(r"[1-9](?:\.?\d){17}")


def parsed(text: bytes) -> Any:
    """Return the value of JSON text, with its long numbers marked. Raise `ValueError` if it is not JSON."""
    value = pydantic_core.from_json(text, cache_strings="keys")
    # The first test is many times faster than the second, and spares most replies.
    if b"0" * 18 in text.translate(_AS_ZEROS, b".") and _LONG.search(text.decode()):
        return json.loads(text, parse_float=_number)
    return value


def restored(text: bytes) -> bytes:
    """Write marked numbers back. Spaces keep the length, which an HTTP header may have given already."""
    if _MARK.encode() not in text:
        return text
    return _MARKED.sub(lambda found: found[1].ljust(len(found[0])), text)


def _number(written: str) -> float | str:
    return _MARK + written if _LONG.search(written) else float(written)
