"""Chooses the one instrument that a name means, or refuses it with the candidates."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...contracts.errors import RequestError, quoted
from ...contracts.instrument import Market
from ...contracts.search import Entry
from ...policies.company_names import names_a_counter, plain_name, whole_name
from ...policies.cross_listed import LISTINGS
from ...policies.matching import Hit, folded, names_one_listing, usual_listings

_SHOWN = 8
BY_CODE = "Any HK or US security works by its code, as in 00388.HK or IBM."


class Named(NamedTuple):
    entry: Entry
    caveats: tuple[str, ...] = ()  # what else the name could mean, and which names were not looked at

    def with_caveats(self, *caveats: str) -> "Named":
        return Named(self.entry, (*self.caveats, *caveats))


def sole_candidate(given: str, entries: Iterable[Entry], within: Sequence[Market] = ()) -> Entry:
    """Return the one candidate, or a company's usual listing. Those outside `within` count last."""
    distinct: dict[str, Entry] = {}
    for entry in entries:
        distinct.setdefault(entry.symbol, entry)
    found = [entry for entry in distinct.values() if entry.market in within] or list(distinct.values())
    found = usual_listings(given, found)
    if len(found) > 1:
        if len({entry.name for entry in found}) == 1:  # one company's listings
            found.sort(key=lambda entry: entry.market)
        step = ", or the market" if len({entry.market for entry in found}) > 1 else ""
        raise RequestError(f"{quoted(given)} could be {as_choices(found)}. Give one of these codes{step}.")
    return found[0]


def as_choices(entries: Sequence[Entry]) -> str:
    shown = " or ".join(
        f"{e.symbol} ({e.name}{', delisted' if e.delisted else ''})" for e in entries[:_SHOWN]
    )
    return shown + (f" or {len(entries) - _SHOWN} more" if len(entries) > _SHOWN else "")


def with_other_listings(given: str, entry: Entry, markets: Sequence[Market]) -> Named:
    """Name the company's other listings in these markets, unless the name says which it means."""
    others = [one for one in LISTINGS.get(entry.symbol, ()) if one.market in markets]
    symbols = " and ".join(one.symbol for one in others if one.symbol != entry.symbol)
    if not symbols or names_one_listing(given):
        return Named(entry)
    return Named(entry, (f"The company also trades as {symbols}. If you mean that, give its code.",))


def entries_named(given: str, hits: Sequence[Hit]) -> list[Entry]:
    """Return the HK and US securities that have this name, whole or in a usual short form."""
    named = [entry for entry, kind in hits if kind == "name" and entry.secondary == names_a_counter(given)]
    # Graham Corporation is not Graham Holdings, although either is Graham.
    in_full = [entry for entry in named if folded(entry.name) == folded(given)]
    markets = {entry.market for entry in in_full}
    named = [entry for entry in named if entry in in_full or entry.market not in markets]
    if not named or not all(_has_longer_name(given, entry) for entry in named):
        return named
    # Toyota is Toyota Motor, but General is no more General Motors than it is General Mills.
    others = (entry for entry, _ in hits if entry.type == "stock" and not entry.secondary)
    return [*named, *(entry for entry in others if _has_longer_name(given, entry))]


def _has_longer_name(given: str, entry: Entry) -> bool:
    """Tell whether an English name of the entry's begins with these words, and has more."""
    start = f"{plain_name(given).casefold()} "
    return any(whole_name(name).casefold().startswith(start) for name in (entry.name, *entry.aliases))


def is_whole_name(given: str, entry: Entry) -> bool:
    return folded(whole_name(entry.name)) == folded(plain_name(given))
