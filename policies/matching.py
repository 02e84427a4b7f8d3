"""Finds instruments by code, name, part of a name, pinyin, initials or short form."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ..contracts.search import Entry, MatchKind
from .company_names import has_hk_mark, is_chinese, plain_name, simplified
from .cross_listed import LISTINGS
from .well_known import LARGE_MAINLAND, TICKERS, WELL_KNOWN

_TYPE_ORDER = {"stock": 0, "index": 1, "etf": 2, "fund": 3}
_WELL_KNOWN = {entry.symbol for entry in WELL_KNOWN}
_SHORTEST_TELLING_PART = 4  # in Chinese characters
_MARKS = re.compile(r"^(s?st|xd|xr|dr)|[abuwd]+$")  # of a stock's state or class, around its name
_MARKET_WORDS = {"CN": ("A", "A股"), "HK": ("H", "H股", "港股"), "US": ("美股",)}  # as in 招商银行H股
_NOT_A_WORD = re.compile(r"[\W_]+")


class Hit(NamedTuple):
    entry: Entry
    kind: MatchKind


def folded(text: str) -> str:
    return _NOT_A_WORD.sub("", simplified(unicodedata.normalize("NFKC", text).casefold()))


def may_be_pinyin(code: str) -> bool:
    """Tell whether a well-formed ticker may also be pinyin. No syllable starts with i, u or v."""
    small = code.lower()
    return not code.isupper() and small not in TICKERS and bool(re.fullmatch(r"[a-hj-tw-z]{4,5}", small))


def may_be_word(code: str) -> bool:
    """Tell whether a well-formed ticker is written as a name is, as Ford and adobe are and uber is not."""
    is_written_so = code.istitle() if len(code) == 4 else len(code) == 5 and not code.isupper()
    return is_written_so and code.lower() not in TICKERS


def merged(lists: Iterable[Sequence[Entry]], built_in: Sequence[Entry] = WELL_KNOWN) -> list[Entry]:
    """Return one entry for each symbol. The first list names it, and the others' names still find it."""
    entries: dict[str, Entry] = {}
    for listed in (built_in, *lists):
        for new in listed:
            if old := entries.get(new.symbol):
                entries[new.symbol] = old._replace(
                    delisted=new.delisted if old.delisted is None else old.delisted,
                    initials=old.initials or new.initials,
                    pinyin=old.pinyin or new.pinyin,
                    aliases=(*old.aliases, new.name, *new.aliases),
                    currency=old.currency or new.currency,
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


class SearchIndex:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._exact: dict[str, list[Hit]] = {}
        # The keys are grouped by whether they name a fund, then by whether they are ASCII.
        keyed: dict[tuple[bool, bool], list[tuple[str, Entry]]] = {
            (fund, latin): [] for fund in (False, True) for latin in (False, True)
        }
        for entry in sorted(entries, key=_rank):
            code = entry.symbol.rpartition(".")[0].lstrip("^").lower()
            large = LARGE_MAINLAND.get(entry.symbol)
            names = (entry.name, *entry.aliases, *(large.aliases if large else ()))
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
        """Yield each instrument once, best first. `symbols` are what the query spells as a code."""
        seen: set[str] = set()
        for hit in self._hits(folded(query), symbols):
            if hit.entry.symbol not in seen:
                seen.add(hit.entry.symbol)
                yield hit

    def get(self, symbol: str) -> Entry | None:
        return next((entry for entry, _ in self._exact.get(symbol, ()) if entry.symbol == symbol), None)

    def named(self, name: str) -> list[Entry]:
        """Return the instruments that have exactly this name."""
        return [entry for entry, kind in self._exact.get(folded(name), ()) if kind == "name"]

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
    return (
        entry.delisted or entry.secondary,
        _TYPE_ORDER[entry.type],
        not known,
        len(entry.name),
        entry.symbol,
    )


def known_by(name: str) -> list[Hit]:
    """Return the instruments that have exactly this name, as far as can be told without a list."""
    names = _built_in_names()
    if hits := names.get(folded(name)):
        return hits
    hits = names.get(folded(plain_name(name)), [])
    return [
        hit
        for hit in hits
        if hit.entry.type == "stock" and (hit.entry.market == "HK" or not has_hk_mark(name))
    ]


@cache
def _built_in_names() -> dict[str, list[Hit]]:
    names: dict[str, list[Hit]] = {}
    for entry in sorted(built_in_entries(), key=_rank):
        keys = {entry.name, *entry.aliases}
        if entry.symbol in LISTINGS:
            chinese = [name for name in keys if not name.isascii()]
            keys |= {name + words for name in chinese for words in _MARKET_WORDS[entry.market]}
        elif entry.symbol in LARGE_MAINLAND:
            # A mainland stock's Chinese name is left to the lists, since it can pass to another company.
            keys = set(filter(str.isascii, keys))
        for key in set(map(folded, keys)):
            names.setdefault(key, []).append(Hit(entry, "name"))
    return names


@cache
def built_in_entries() -> list[Entry]:
    """Return all that is known without a list. A company's listings share their unmarked names."""
    entries = {e.symbol: e for e in merged([list(LARGE_MAINLAND.values()), *LISTINGS.values()])}

    def with_shared_names(entry: Entry) -> Entry:
        listings = [entries[one.symbol] for one in LISTINGS.get(entry.symbol, ())]
        names = (name for one in listings for name in (one.name, *one.aliases) if not names_one_listing(name))
        return entry._replace(aliases=tuple(dict.fromkeys((*entry.aliases, *names))))

    return list(map(with_shared_names, entries.values()))


def names_one_listing(name: str) -> bool:
    """Tell whether the name says which of a company's listings it means, as 万科A and 网易-S do."""
    return has_hk_mark(name) or re.search(r"[^a-z](a|h|[ah港美]股)$", folded(name)) is not None


def usual_listings(name: str, entries: Sequence[Entry]) -> list[Entry]:
    """Narrow one company's listings to the one that this name usually means, if there is such a one.

    That is the only one with this built-in name, as for 汇丰控股, or else the A share for Chinese or pinyin.
    """
    if len({LISTINGS.get(entry.symbol, entry.symbol) for entry in entries}) != 1:
        return list(entries)
    keys = {folded(name), folded(plain_name(name))}
    bearers = {one.symbol for one in WELL_KNOWN if keys & set(map(folded, (one.name, *one.aliases)))}
    usual = [entry for entry in entries if entry.symbol in bearers] or [
        entry
        for entry in entries
        if entry.market == "CN" and (is_chinese(name) or folded(name) in f"{entry.pinyin} {entry.initials}")
    ]
    return usual if len(usual) == 1 else list(entries)


def best(hits: Sequence[Hit]) -> list[Hit]:
    """Return the hits that stand out from the rest."""
    exact = [hit for hit in hits if hit.kind in ("name", "initials")]
    parts = [hit for hit in hits if hit.kind == "part"]
    # 中海油 is part of 中海油服, but people mean 中国海洋石油 by it.
    rivals = [hit for hit in hits if parts and hit.kind == "short_form" and is_well_known(hit.entry)]
    # Many funds are named after one stock or index.
    holders = [hit for hit in parts if hit.entry.type in ("stock", "index")] or parts
    return exact or sorted([*rivals, *holders], key=lambda hit: hit.entry.symbol not in _WELL_KNOWN)


def is_sure(given: str, hit: Hit) -> bool:
    """Return whether this mainland hit is so plainly meant that no HK or US name need be looked at."""
    if hit.entry.market != "CN":
        return False
    key = folded(given)
    names_a_product = hit.entry.type != "stock" and re.search(r"\d|etf|lof", key) is not None
    is_whole = hit.kind != "part" or _MARKS.sub("", folded(hit.entry.name)) == key
    return is_whole or names_a_product or is_well_known(hit.entry)


def is_telling_part(given: str, hit: Hit) -> bool:
    """Return whether a part of a name is unlikely to mean a company that is in no list."""
    is_long = sum(not letter.isascii() for letter in folded(given)) >= _SHORTEST_TELLING_PART
    return is_long or is_well_known(hit.entry) or is_sure(given, hit)


def is_well_known(entry: Entry) -> bool:
    return entry.symbol in _WELL_KNOWN or entry.symbol in LARGE_MAINLAND


def standing(hit: Hit) -> tuple[int, bool]:
    """Return a hit's place among those of several markets. Each index yields its own in about this order."""
    entry, kind = hit
    if kind in ("code", "name", "initials"):
        return (kind != "code") + entry.secondary, entry.symbol not in _WELL_KNOWN
    rank = 6 if kind == "suggested" else 4 if entry.type in ("etf", "fund") else 2
    return rank + (kind == "short_form"), entry.symbol not in _WELL_KNOWN
