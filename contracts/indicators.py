"""Reads the names of technical indicators as people type them, and names the columns of each."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from .arguments import listed
from .errors import quoted

Kind = Literal["ma", "ema", "rsi", "atr", "macd", "boll", "kdj"]

MAX_INDICATORS = 16
MAX_LENGTH = 500

_USUAL: dict[Kind, tuple[int, ...]] = {
    "ma": (20,),
    "ema": (12,),
    "rsi": (14,),
    "atr": (14,),
    "macd": (12, 26, 9),
    "boll": (20, 2),
    "kdj": (9, 3, 3),
}
_PARTS = {"macd": ("dif", "dea", "hist"), "boll": ("upper", "mid", "lower"), "kdj": ("k", "d", "j")}
_KINDS: dict[str, Kind] = {kind: kind for kind in _USUAL}
_KINDS |= {"sma": "ma", "均线": "ma", "日均线": "ma", "expma": "ema", "kd": "kdj"}
_KINDS |= dict.fromkeys(
    ("bb", "bband", "bbands", "bollinger", "bollingerbands", "布林", "布林带", "布林线"), "boll"
)

_NAME = re.compile(r"(\D+?)[_-]?(\d{1,6}(?:[_/-]\d{1,6})*)?", re.ASCII)
_LENGTH_FIRST = re.compile(r"^(\d+)[_-]?(?:d(?:ay)?[_-]?)?(\D+)$", re.ASCII)
_BRACKETS = re.compile(r"\s*\(([\d\s,]*)\)")
_SPACE_WITHIN = re.compile(r"(?<=[a-z])\s+(?=\d+(?![^\s,]))|(?<=bollinger)[\s_]+(?=bands)")


class Indicator(NamedTuple):
    kind: Kind
    numbers: tuple[int, ...]  # its lengths in rows; a band's second number is its width

    @property
    def name(self) -> str:
        """Numbers that go without saying are left out, as in `macd` and `boll20`."""
        numbers, usual = self.numbers, _USUAL[self.kind]
        if self.kind in ("macd", "kdj") and numbers == usual:
            return self.kind
        return self.kind + "_".join(
            map(str, numbers[:1] if self.kind == "boll" and numbers[1:] == usual[1:] else numbers)
        )

    @property
    def columns(self) -> list[str]:
        return [f"{self.name}_{part}" for part in _PARTS.get(self.kind, ())] or [self.name]

    @property
    def uses_highs_and_lows(self) -> bool:
        return self.kind in ("atr", "kdj")

    @property
    def is_oscillator(self) -> bool:
        """It runs from about 0 to 100, whatever the prices' scale."""
        return self.kind in ("rsi", "kdj")


def indicator_names(given: object) -> tuple[str, ...]:
    """Return the distinct indicators in a list argument, each by its usual name, or raise ValueError."""
    texts = given if isinstance(given, list | tuple) else [given]
    # The command line and `listed` part a list at commas, which may also stand inside brackets.
    words = (word for item in listed([_joined(text) for text in texts]) for word in str(item).split())
    names = tuple(dict.fromkeys(one.name for word in words for one in _read(word)))
    if len(names) > MAX_INDICATORS:
        raise ValueError(f"give {MAX_INDICATORS} at most, not {len(names)}.")
    return names


@lru_cache(256)
def indicator(name: str) -> Indicator:
    """Return the indicator of a name that `indicator_names` gave."""
    return _read(name)[0]


def indicators_in(columns: Iterable[str]) -> list[Indicator]:
    """Return the indicators that gave these columns."""
    return list(dict.fromkeys(indicator(re.sub("_[a-z]+$", "", column)) for column in columns))


def _joined(given: object) -> object:
    """Write each indicator as one word, as `MACD(12, 26, 9)` and `MA 5` are not."""
    if not isinstance(given, str):
        return given
    text = unicodedata.normalize("NFKC", given).lower()
    return _SPACE_WITHIN.sub("", _BRACKETS.sub(lambda found: "_".join(re.findall(r"\d+", found[1])), text))


def _read(word: str) -> list[Indicator]:
    match = _NAME.fullmatch(_LENGTH_FIRST.sub(r"\2\1", word))
    if not (match and (kind := _KINDS.get(match[1]))):
        raise ValueError(
            f"{quoted(word)} is not an indicator. Use ma, ema, rsi, atr, macd, boll or kdj, as in "
            "ma5,ma20,ema12,rsi14,atr14,macd,boll20,kdj."
        )
    numbers, usual = tuple(map(int, re.findall(r"\d+", match[2] or ""))), _USUAL[kind]
    if not numbers and kind in ("ma", "ema"):
        raise ValueError(f"{kind} needs a length, as in {kind}{usual[0]}.")
    lengths = numbers if len(usual) == 1 else numbers[:1]  # a band's width or a smoothing may be 1
    if not all(1 <= number <= MAX_LENGTH for number in numbers) or 1 in lengths:
        raise ValueError(f"give a length from 2 to {MAX_LENGTH}, not {quoted(word)}.")
    if len(usual) == 1:  # MA(5,10,20) is three of them
        return [Indicator(kind, (length,)) for length in numbers or usual]
    found = Indicator(kind, numbers + usual[len(numbers) :])
    if len(numbers) > len(usual) or (kind == "macd" and found.numbers[0] >= found.numbers[1]):
        order = ", the fast length before the slow" if kind == "macd" else ""
        example = f"{kind}({','.join(map(str, usual))})"
        raise ValueError(f"{quoted(word)} does not fit. Give {len(usual)} numbers{order}, as in {example}.")
    return [found]
