"""Defines lists of instruments, and what a search of them finds."""

from typing import Literal, NamedTuple

from .answer import Cell, Part, Result, Rows, rendered_notices
from .instrument import InstrumentType, Market

MatchKind = Literal["code", "name", "initials", "part", "short_form", "suggested"]


class Entry(NamedTuple):
    symbol: str
    type: InstrumentType
    name: str
    delisted: bool | None = None  # None where the list does not say
    initials: str = ""
    pinyin: str = ""
    aliases: tuple[str, ...] = ()
    currency: str | None = None  # where the list gives it
    secondary: bool = False  # it is not the security's main counter, but one in another currency or the like

    @property
    def market(self) -> Market:
        return "HK" if self.symbol.endswith(".HK") else "US" if self.symbol.endswith(".US") else "CN"


class Match(Part):
    symbol: str
    name: str
    market: Market
    type: InstrumentType
    currency: str | None = None
    delisted: bool | None
    matched: MatchKind


class ListState(Part):
    provider: str
    holds: tuple[InstrumentType, ...]
    entries: int = 0  # none: it is not loaded
    age_seconds: int | None = None
    failure: str | None = None  # of the latest download; an older list may still be loaded
    loading: bool = False


class SearchResult(Result):
    """Only with `available` does an absent match mean that the lists have none."""

    query: str
    status: Literal["available", "partial", "unavailable"]
    origin: str
    matches: list[Match]
    truncated: bool
    lists: list[ListState]
    warnings: list[str] = rendered_notices()

    def table(self) -> Rows:
        states = {True: "delisted", False: "listed", None: None}
        data: list[list[Cell]] = [
            [one.symbol, one.name, one.type, states[one.delisted], one.currency] for one in self.matches
        ]
        return Rows.whole(["symbol", "name", "type", "state", "currency"], data)
