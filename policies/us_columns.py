"""Finds the concepts and the unit that each field of a US statement stands for."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ..contracts.errors import RequestError, quoted
from .filed_facts import FiledFacts
from .us_figures import BY_NAME, MAIN_FIGURES

_MOST_FIELDS = 40
_SUGGESTED = 6


class Column(NamedTuple):
    name: str
    concepts: tuple[str, ...]
    unit: str
    is_additive: bool = False  # so one span less another is a quarter
    other_units: tuple[str, ...] = ()

    @property
    def counts_shares(self) -> bool:
        return self.unit.endswith("shares")


def columns_for(filed: FiledFacts, statement: str, fields: Sequence[str]) -> list[Column]:
    if len(fields) > _MOST_FIELDS:
        raise RequestError(f"Give at most {_MOST_FIELDS} fields, not {len(fields)}.")
    usual = BY_NAME if list(fields) == ["all"] else [figure.name for figure in MAIN_FIGURES[statement]]
    names = fields if fields and list(fields) != ["all"] else usual
    return list({column.name: column for column in (_column(filed, name) for name in names)}.values())


def short_name(concept: str) -> str:
    return concept.removeprefix("us-gaap:")


def _column(filed: FiledFacts, name: str) -> Column:
    """Read a main figure's name, or a concept's as `[taxonomy:]Concept[@unit]` in any letter case."""
    wanted, _, unit = name.partition("@")
    currency, named = filed.currency or "USD", _concepts_named(filed, wanted)
    # `cash` is a main figure, and `Cash` a concept.
    if figure := BY_NAME.get(wanted if named else wanted.lower()):
        return Column(name, figure.concepts, figure.unit(unit.upper() or currency), not figure.is_per_share)
    if not named:
        raise RequestError(_unknown(filed, wanted))
    # A company that has changed its accounting standards has some names in both taxonomies.
    units = list(dict.fromkeys(one for concept in named for one in filed.units(concept)))
    preferred = [unit] if unit else [currency, f"{currency}/shares", *units]
    spellings = {one.lower(): one for one in units}
    chosen = next((spellings[one.lower()] for one in preferred if one.lower() in spellings), None)
    if chosen is None:
        raise RequestError(f"{wanted} is not filed in {quoted(unit)}. Choose from: {', '.join(units)}.")
    return Column(
        name, named, chosen, other_units=() if unit else tuple(one for one in units if one != chosen)
    )


def _concepts_named(filed: FiledFacts, name: str) -> tuple[str, ...]:
    key = _folded(name)
    return tuple(filed.concepts(lambda one: key in (_folded(one), _folded(one.partition(":")[2]))))


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(":", "")


def _unknown(filed: FiledFacts, name: str) -> str:
    known = {_folded(bare): bare for bare in (*(one.partition(":")[2] for one in filed.concepts()), *BY_NAME)}
    key = _folded(name.rpartition(":")[2])[:200]
    containing = sorted((one for one in known if key in one), key=len)
    close = get_close_matches(key, known, _SUGGESTED, 0.7)
    near = [known[one] for one in dict.fromkeys([*containing[:3], *close, *containing])][:_SUGGESTED]
    hint = f"Did you mean {', '.join(near)}? " if near else ""
    return (
        f"The company had filed no concept {quoted(name)} by {filed.day}. {hint}"
        f"Give a concept of its filings, or one of: {', '.join(BY_NAME)}."
    )
