"""Damage that keeps a reply well formed, so that it gets past the decoder."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

# No vendor means one of these as a price, a size or a date.
NONSENSE = [
    *(float("nan"), float("inf"), float("-inf"), 1e308, 1e17, 10**30, 1e-300, 5e-324, -1, -1e17, -0.5),
    *("NaN", "inf", "1e999", "1e17", "1e-300", "-1", "x", "--", "²", "1_0", True, False, [], {}, [[]]),
    *("0001-01-01", "9999-12-31", "2024-02-30", "2024-13-01"),
]
BLANKS = [None, "", 0, "0"]
PLAUSIBLE = [1, 2**31, 2**43 - 1, "00010101", "99991231", "99991231235959", "2024-05-18", "1970-01-01"]
_CELL = re.compile(r'[^,~/"<>|\x01\n]+')


class Damage(NamedTuple):
    body: bytes
    # Nonsense may change no figure. A loss may hide an event, but change no cell. The rest may do either.
    kind: Literal["nonsense", "loss", "other"]
    what: str


def restructured(body, chance):
    text, encoding, documents = _read(body)
    kind, values = chance.choices(
        [("nonsense", NONSENSE), ("loss", BLANKS), ("other", PLAUSIBLE)], weights=[6, 2, 1]
    )[0]
    value = chance.choice(values)
    if documents:
        start, end = chance.choices(documents, weights=[end - start for start, end in documents])[0]
        tree = [json.loads(text[start:end])]
        kind, what = _change(tree, kind, value, chance)
        new = json.dumps(tree[0] if tree else None, ensure_ascii=False)
    else:
        start, end = chance.choice([found.span() for found in _CELL.finditer(text)] or [(0, 0)])
        new = "" if value is None else str(value)
        what = f"{text[start:end]!r} at {start} to {new!r}"
    return Damage((text[:start] + new + text[end:]).encode(encoding, "replace"), kind, what)


@lru_cache(maxsize=64)
def _read(body):
    """The text, its encoding, and where JSON stands in it: all of it, or a script's values."""
    try:
        text, encoding = body.decode(), "utf-8"
    except UnicodeDecodeError:
        text, encoding = body.decode("gb18030", "replace"), "gb18030"
    documents = []
    for opening in re.finditer(r"[\[{]", text):
        if not documents or opening.start() >= documents[-1][1]:
            with suppress(ValueError):
                documents.append((opening.start(), json.JSONDecoder().raw_decode(text, opening.start())[1]))
    return text, encoding, documents


def _places(node, path=()):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key, (*path, key)
        yield from _places(node[key], (*path, key))


def _change(tree, kind, value, chance):
    places = list(_places(tree))
    parent, key, path = chance.choice(places)
    # The same cell of every row is a column.
    column = [(one, key) for one, _, at in places if at[:-2] == path[:-2] and at[len(path) - 1 :] == (key,)]
    cells = column if chance.random() < 0.25 else [(parent, key)]
    action = chance.choices(["set", "drop", "add", "reverse"], weights=[14, 3, 2, 1])[0]
    # Cells that are known by position alone cannot always show that they have moved.
    moves_cells = isinstance(parent, list) and not isinstance(parent[0], list | dict)
    if value == {} and isinstance(parent[key], dict):
        kind = "loss"  # an object that is emptied is well formed
    elif value == "0" and parent[key] == "1":
        kind = "other"  # a flag's other value
    for one, at in cells:
        if action == "set":
            one[at] = value
        elif action == "drop":
            del one[at]
        elif isinstance(one, dict):
            one[f"{at}2"] = value
        elif action == "add":
            one.insert(at, one[at])
        else:
            one.reverse()
    if action != "set":
        kind = "other" if moves_cells else "loss"
    return kind, f"{action} {path[1:]} (places: {len(cells)}), {value!r}"
