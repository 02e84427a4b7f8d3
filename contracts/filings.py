"""Holds what a US company has stated in its filings, in a form that is small to store and quick to load."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self


class Fact(NamedTuple):
    """One figure, as one filing stated it."""

    start: date | None  # None for a balance, which holds at `end`
    end: date
    value: int | float
    filed: date
    form: str


@dataclass(frozen=True)
class CompanyFacts:
    """Every fact of one filer. A concept's facts stay packed as text until they are asked for."""

    cik: int
    name: str
    periods: list[tuple[date | None, date]]
    filings: list[tuple[date, str]]
    # By `taxonomy:Concept` and unit, a JSON list of [place in `periods`, place in `filings`, value].
    concepts: dict[str, dict[str, str]]

    @classmethod
    def packed(cls, cik: int, name: str, facts: Mapping[str, Mapping[str, Iterable[Fact]]]) -> Self:
        periods: dict[tuple[date | None, date], int] = {}
        filings: dict[tuple[date, str], int] = {}

        def pack(some: Iterable[Fact]) -> str:
            rows = [
                (
                    periods.setdefault((one.start, one.end), len(periods)),
                    filings.setdefault((one.filed, one.form), len(filings)),
                    one.value,
                )
                for one in some
            ]
            return json.dumps(rows, separators=(",", ":"))

        concepts = {key: {unit: pack(some) for unit, some in units.items()} for key, units in facts.items()}
        return cls(cik, name, list(periods), list(filings), concepts)

    def facts(self, concept: str, unit: str) -> list[Fact]:
        rows = json.loads(self.concepts.get(concept, {}).get(unit, "[]"))
        unpacked = ((self.periods[period], self.filings[filing], value) for period, filing, value in rows)
        return [Fact(start, end, value, filed, form) for (start, end), (filed, form), value in unpacked]


@dataclass(frozen=True)
class Filers:
    """The filer that holds each ticker today."""

    ciks: dict[str, int]  # by symbol, as in BRK.B.US
