"""Defines exchange rates as a source publishes them, and reads currencies and pairs as people write them."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple, get_args

from .errors import quoted, unknown_name

Currency = Literal["CNY", "HKD", "USD"]  # those that instruments trade in
CURRENCIES: tuple[str, ...] = (*get_args(Currency), "EUR", "JPY", "GBP", "AUD", "CAD", "CHF", "SGD")

OTHER_NAMES = {
    name: code
    for code, names in {
        "CNY": "rmb yuan renminbi 人民币",
        "HKD": "hk$ 港元 港币",
        "USD": "us$ dollar dollars 美元 美金",
        "EUR": "euro 欧元",
        "JPY": "yen 日元",
        "GBP": "英镑",
        "AUD": "澳元",
        "CAD": "加元",
        "CHF": "瑞郎 瑞士法郎",
        "SGD": "新加坡元",
    }.items()
    for name in names.split()
}
_CODES = OTHER_NAMES | {code.lower(): code for code in CURRENCIES}
_NAME = "|".join([*map(re.escape, sorted(_CODES, key=len, reverse=True)), "[a-z]{3}"])
_PAIR = re.compile(rf"({_NAME})(?:\s*(?:to|in|[-/_.:,兑对])?\s*({_NAME}))?(=x|\.fx)?")


class Pair(NamedTuple):
    """Its rate is the price of one unit of `base` in `quote`, so USD/CNY is yuan for a dollar."""

    base: str
    quote: str

    def __str__(self) -> str:
        return f"{self.base}/{self.quote}"

    @classmethod
    def parse(cls, given: str) -> "Pair":
        """Read a pair, or raise ValueError. One currency alone is priced in yuan."""
        if not (match := _PAIR.fullmatch(unicodedata.normalize("NFKC", given).strip().lower())):
            raise ValueError(f"{quoted(given)} is not a pair. Write two currencies, as in USD/CNY.")
        first, second, suffix = match.groups()
        names = (first, second) if second else ("usd", first) if suffix == "=x" else (first, "cny")
        base, quote = map(_currency, names)
        if base == quote:
            raise ValueError(f"{quoted(given)} needs another currency. Write two, as in USD/CNY.")
        return cls(base, quote)


USUAL_PAIR = Pair("USD", "CNY")


def _currency(name: str) -> str:
    if name == "cnh":
        raise ValueError("no provider has the offshore yuan, CNH. For the onshore one, write CNY.")
    if name not in _CODES:
        raise ValueError(unknown_name("currency", name.upper(), CURRENCIES))
    return _CODES[name]


class RatePart(NamedTuple):
    """What a source gives at once, and the days that this should hold. It may hold more."""

    name: str
    start: date
    end: date


@dataclass(frozen=True)
class Rates:
    """Each pair has a value or None for each day."""

    currency: str  # the source's own, which is on one side of every pair
    days: list[int]  # as ordinals, in any order
    pairs: dict[str, list[float | None]]
