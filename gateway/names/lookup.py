"""Looks a name up in the lists of all markets, reading no more of them than it takes to be sure."""

from collections.abc import Sequence
from typing import NamedTuple

from ...contracts.errors import RequestError, quoted
from ...contracts.instrument import MARKETS, Market
from ...contracts.search import Entry
from ...policies.company_names import has_hk_mark, is_chinese, is_english
from ...policies.cross_listed import LISTINGS
from ...policies.matching import Hit, SearchIndex, best, is_sure, is_telling_part, is_well_known, known_by
from .abroad import ABROAD, HitsAbroad, LookupLimits, NamesAbroad
from .candidates import (
    BY_CODE,
    Named,
    as_choices,
    entries_named,
    is_whole_name,
    sole_candidate,
    with_other_listings,
)
from .index import NameIndex, built_in, filtered

NO_HK_LIST = (
    "Hong Kong's list is not loaded, so an H share could be missing; a search with market HK loads it."
)


class NameQuery(NamedTuple):
    """A name, and what the request says of the instrument."""

    given: str
    market: Market | None
    type: str | None
    within: Sequence[Market]  # the markets that the operation serves, if not all
    limits: LookupLimits

    @property
    def markets_abroad(self) -> list[Market]:
        if self.type not in (None, "stock", "etf"):
            return []
        meant = self.market or ("HK" if has_hk_mark(self.given) else None)
        return [one for one in ABROAD if meant in (None, one) and (meant or one in (self.within or ABROAD))]

    def one_of(self, entries: Sequence[Entry]) -> Named:
        """Return the candidate that is meant, or refuse the name."""
        markets = [self.market] if self.market else self.within or list(MARKETS)
        return with_other_listings(self.given, sole_candidate(self.given, entries, self.within), markets)


class NameLookup:
    def __init__(self, mainland: NameIndex, abroad: NamesAbroad) -> None:
        self._mainland, self._abroad = mainland, abroad

    async def named(self, wanted: NameQuery, *, may_be_code: bool) -> Named | None:
        """Return the one instrument with this name, or None if it has none and may be read as a code."""
        given, abroad = wanted.given, None
        if wanted.market in ABROAD or is_english(given):
            abroad = await self.abroad(wanted)
            if entries := entries_named(given, abroad.hits):
                return self.taken(wanted, entries, abroad)
        found, gaps = await self.on_the_mainland(wanted)
        hits = best(found)
        is_clear = bool(hits) and (hits[0].kind != "part" or len(hits) == 1)
        if not (is_clear and is_sure(given, hits[0])):
            abroad = abroad or await self.abroad(wanted)
            if entries := entries_named(given, abroad.hits):
                return self.taken(wanted, [*entries, *await self._rivals(wanted, entries, hits)], abroad)
        if may_be_code and not (hits and hits[0].kind != "part"):
            return None
        return await self._by_part(wanted, found, gaps, abroad or HitsAbroad())

    async def abroad(self, wanted: NameQuery) -> HitsAbroad:
        return await self._abroad.find(wanted.given, wanted.markets_abroad, wanted.type, wanted.limits)

    async def on_the_mainland(self, wanted: NameQuery) -> tuple[list[Hit], list[str]]:
        """Return every hit, built-in ones abroad too, and the reasons why a better one could be missing."""
        given, market, type, _, limits = wanted
        if market in ABROAD:
            return list(filtered(built_in().find(given), market, type)), []

        def is_settled(index: SearchIndex) -> bool:
            first = next(filtered(index.find(given), market, type), None)
            return first is not None and first.kind == "name" and first.entry.type == (type or "stock")

        index, lists = await self._mainland.loaded(download=limits.download, is_settled=is_settled)
        found = list(filtered(index.find(given), market, type))
        if type is None:  # an ETF is listed as a fund too, and its name means its price
            traded = {hit.entry.symbol[:6] for hit in found if hit.entry.type == "etf"}
            found = [hit for hit in found if hit.entry.type != "fund" or hit.entry.symbol[:6] not in traded]
        is_stock = any(hit.entry.type == "stock" for hit in best(found)[:1])
        return found, self._mainland.gaps(lists, type or ("stock" if is_stock else None))

    def taken(self, wanted: NameQuery, entries: Sequence[Entry], abroad: HitsAbroad) -> Named:
        """Return the one candidate, unless a market that could have another could not be read."""
        given, named = wanted.given, wanted.one_of(entries)
        entry = named.entry
        # In its own market, nothing can beat a whole name.
        settled = entry.market if entries_named(given, abroad.hits) else None
        unseen = {market: why for market, why in abroad.unseen.items() if market != settled}
        if causes := HitsAbroad(unseen=unseen).failures:
            raise RequestError(
                f"{quoted(given)} may be {as_choices([entry])}, but not all names could be checked. "
                f"{' '.join(causes)} Give the code, or market {entry.market}."
            )
        return named.with_caveats(f"{' and '.join(unseen)} names were not checked.") if unseen else named

    async def taken_with_h_share(self, wanted: NameQuery, hits: Sequence[Hit], abroad: HitsAbroad) -> Named:
        """Return the one hit. A mainland stock's namesakes are sought in what is in hand, without waiting."""
        entries, entry = [hit.entry for hit in hits], hits[0].entry
        if (
            len(hits) > 1
            or not _is_mainland_stock(entry)
            or "HK" not in wanted.markets_abroad
            or entry.symbol in LISTINGS
        ):
            return self.taken(wanted, entries, abroad)
        namesakes = await self._abroad.namesakes(entry, wanted.given)
        named = self.taken(wanted, entries, abroad)
        if namesakes:
            return named.with_caveats(f"If you mean {as_choices(namesakes)} in Hong Kong, give that code.")
        is_open = namesakes is None and not is_well_known(entry) and not abroad.lists
        return named.with_caveats(NO_HK_LIST) if is_open else named

    async def built_in(self, wanted: NameQuery, entries: Sequence[Entry]) -> Named:
        """Return the one built-in candidate. Names and codes change hands, so a list in hand outranks it."""
        named = wanted.one_of(entries)
        entry = named.entry
        if entry.symbol not in LISTINGS or entry.market == "US":
            return named
        if entry.market == "HK":
            current = None if is_well_known(entry) else await self._abroad.listed(entry.symbol)
        else:
            index, _ = await self._mainland.loaded(download=False)
            stocks = [one for one in index.named(entry.name) if _is_mainland_stock(one)]
            holders = [one for one in stocks if not one.delisted]
            if holders and all(one.symbol != entry.symbol for one in stocks):
                return wanted.one_of(holders)
            current = index.get(entry.symbol)
        return named._replace(entry=entry._replace(name=current.name)) if current else named

    async def _rivals(self, wanted: NameQuery, entries: Sequence[Entry], hits: Sequence[Hit]) -> list[Entry]:
        """Return the mainland stocks that the name could mean as well as these securities abroad."""
        given = wanted.given
        if wanted.market or not is_chinese(given) or has_hk_mark(given):
            return []
        _, lists = await self._mainland.loaded(download=False)
        if any("stock" in one.holds for one in lists) and (gaps := self._mainland.gaps(lists, "stock")):
            raise RequestError(
                f"{quoted(given)} may be {as_choices(entries)}, or a mainland stock. {' '.join(gaps)}"
            )
        # 京东 is short for 京东集团, and for 京东方 too. A whole name is short for nothing.
        is_whole = all(is_whole_name(given, entry) for entry in entries)
        return [] if is_whole else [e for e, _ in hits if _is_mainland_stock(e)]

    async def _by_part(
        self, wanted: NameQuery, found: list[Hit], gaps: list[str], abroad: HitsAbroad
    ) -> Named:
        """Take a mainland or built-in name, whole or in part. A part of any other name is only offered."""
        given, hits = wanted.given, best(found)
        # A part of a name is only known to be clear once its rivals have been seen.
        if gaps and not (hits and hits[0].kind == "name"):
            raise RequestError(f"{quoted(given)} could not be looked up as a name. {' '.join(gaps)}")
        if not hits:
            raise no_match(wanted, [hit.entry for hit in (*abroad.hits, *found)], abroad)
        if hits[0].kind == "part":
            held = {hit.entry.symbol for hit in hits}
            others = (hit for hit in abroad.hits if hit.kind == "part" and hit.entry.symbol not in held)
            hits += [hit for hit in others if hit.entry.type == "stock" and not hit.entry.secondary]
        named = await self.taken_with_h_share(wanted, hits, abroad)
        if wanted.market is None and wanted.type in (None, "stock") and not is_telling_part(given, hits[0]):
            raise RequestError(
                f"{quoted(given)} is only a part of the name of {as_choices([named.entry])}, and may mean "
                "another company. If it is that one, give its code or whole name."
            )
        return named


def _is_mainland_stock(entry: Entry) -> bool:
    return (entry.market, entry.type) == ("CN", "stock")


def no_match(wanted: NameQuery, near: Sequence[Entry], abroad: HitsAbroad) -> RequestError:
    given = wanted.given
    if others := known_by(given):
        kinds = " or ".join(f"{e.symbol} ({e.market} {e.type})" for e, _ in others)
        asked = " ".join(filter(None, (wanted.market, wanted.type)))
        return RequestError(f"{quoted(given)} is {kinds}, not '{asked}'. Correct the name, market or type.")
    nearest = f" Nearest: {as_choices(near)}." if (near := [e for e in near if not e.secondary]) else ""
    if abroad.unseen:
        causes = abroad.failures or ["No source of them is loaded, or may be asked for this request."]
        return RequestError(
            f"{quoted(given)} could not be looked up among {' and '.join(abroad.unseen)} names, and no other "
            f"clearly matches it.{nearest} {' '.join(causes)} {BY_CODE}"
        )
    return RequestError(
        f"{quoted(given)} is not a code, and no listed name clearly matches it.{nearest} "
        "Search for a part of the name, or give a code such as 600519.SH, 00388.HK or IBM."
    )
