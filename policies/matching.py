"""Finding instruments by code, name, part of a name, pinyin, initials or short form."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..contracts.search import Entry, MatchKind
from .well_known import SHORT_FORMS, TICKERS, WELL_KNOWN

_TYPE_ORDER = {"stock": 0, "index": 1, "etf": 2, "fund": 3}
_WELL_KNOWN = {entry.symbol for entry in WELL_KNOWN}
_NOT_A_WORD = re.compile(r"[\W_]+")


class Hit(NamedTuple):
    entry: Entry
    kind: MatchKind


def folded(text: str) -> str:
    return _NOT_A_WORD.sub("", unicodedata.normalize("NFKC", text).casefold())


def may_be_pinyin(code: str) -> bool:
    """Whether a well-formed ticker may also be pinyin. No syllable starts with i, u or v."""
    return code not in TICKERS and re.fullmatch(r"[a-hj-tw-z]{4,5}|[a-z]{6}", code) is not None


def merged(lists: Iterable[Sequence[Entry]]) -> list[Entry]:
    """One entry for each symbol. The first list names it, and the others' names still find it."""
    entries: dict[str, Entry] = {}
    for listed in (WELL_KNOWN, *lists):
        for new in listed:
            if old := entries.get(new.symbol):
                entries[new.symbol] = old._replace(
                    delisted=new.delisted if old.delisted is None else old.delisted,
                    initials=old.initials or new.initials,
                    pinyin=old.pinyin or new.pinyin,
                    aliases=(*old.aliases, new.name, *new.aliases),
                )
            else:
                entries[new.symbol] = new
    return list(entries.values())


class _Text:
    """Keys in one string, a line each, so that a scan runs at the speed of `str.find`."""

    def __init__(self, keyed: Sequence[tuple[str, Entry]]) -> None:
        self._text = "".join(f"\n{key}" for key, _ in keyed)
        self._starts = [0, *accumulate(len(key) + 1 for key, _ in keyed)]
        self._entries = [entry for _, entry in keyed]

    def containing(self, part: str) -> Iterator[Entry]:
        start = 0
        while (at := self._text.find(part, start)) >= 0:
            line = bisect_right(self._starts, at) - 1
            yield self._entries[line]
            start = self._starts[line + 1]

    def abbreviated(self, short: str) -> Iterator[Entry]:
        pattern = "\n" + short[0] + "".join(f"[^\n{letter}]*+{letter}" for letter in short[1:])
        for found in re.finditer(pattern, self._text):
            yield self._entries[bisect_right(self._starts, found.start()) - 1]


class Index:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._exact: dict[str, list[Hit]] = {}
        # By whether it is a fund, then by whether the key is ASCII.
        keyed: dict[tuple[bool, bool], list[tuple[str, Entry]]] = {
            (fund, latin): [] for fund in (False, True) for latin in (False, True)
        }
        for entry in sorted(entries, key=_rank):
            code = entry.symbol.rpartition(".")[0].lstrip("^").lower()
            names = (entry.name, *entry.aliases, *SHORT_FORMS.get(entry.symbol, ()))
            keys: dict[str, MatchKind] = {entry.initials: "initials", entry.pinyin: "name"}
            keys.update((folded(name), "name") for name in names)
            keys[code] = "code"
            keys.pop("", None)
            self._exact[entry.symbol] = [Hit(entry, "code")]
            for key, kind in keys.items():
                self._exact.setdefault(key, []).append(Hit(entry, kind))
                keyed[entry.type in ("etf", "fund"), key.isascii()].append((key, entry))
        self._texts = {group: _Text(keys) for group, keys in keyed.items()}

    def find(self, query: str, symbols: Iterable[str] = ()) -> Iterator[Hit]:
        """Best first, each instrument once. `symbols` are what the query spells as a code."""
        seen: set[str] = set()
        for hit in self._hits(folded(query), symbols):
            if hit.entry.symbol not in seen:
                seen.add(hit.entry.symbol)
                yield hit

    def _hits(self, key: str, symbols: Iterable[str]) -> Iterator[Hit]:
        for exact in (*symbols, key):
            yield from self._exact.get(exact, ())
        if not key or (len(key) == 6 and key.isdecimal()):  # a whole code is part of nothing
            return
        for fund in (False, True):
            text = self._texts[fund, key.isascii()]
            if any(text.containing(key)):  # a miss then costs one scan
                for part in (f"\n{key}", key):
                    yield from (Hit(entry, "part") for entry in text.containing(part))
            if not key.isascii():
                yield from (Hit(entry, "short_form") for entry in text.abbreviated(key))
        if key.isascii():  # as in 300ETF, inside a Chinese name
            for fund in (False, True):
                yield from (Hit(entry, "part") for entry in self._texts[fund, False].containing(key))


def _rank(entry: Entry) -> tuple[bool, int, bool, int, str]:
    known = entry.symbol in _WELL_KNOWN
    return bool(entry.delisted), _TYPE_ORDER[entry.type], not known, len(entry.name), entry.symbol


def best(hits: Sequence[Hit]) -> list[Hit]:
    """The hits that stand out from the rest. Where there is just one, it is a clear match."""
    exact = [hit for hit in hits if hit.kind in ("name", "initials")]
    parts = [hit for hit in hits if hit.kind == "part"]
    # Many funds are named after one stock or index.
    return exact or [hit for hit in parts if hit.entry.type in ("stock", "index")] or parts
