"""Which instrument a code or a name means."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...contracts.errors import RequestError, quoted
from ...contracts.instrument import Basis, Instrument, InstrumentType, Market
from ...contracts.outcomes import Outcome
from ...contracts.search import Entry
from ...policies import identity
from ...policies.identity import basis_of, is_name, resolve, taken_as
from ...policies.matching import best, known_by, may_be_pinyin, may_be_word
from ...policies.renumbered import NEW_SYMBOLS
from ...providers.quoting import Quoter
from ..routing.quotes import QuoteRead, failures_of, has_quote, quote_route, quoter, ticks_of
from ..routing.router import Router
from .abroad import HitsAbroad, LookupLimits, NamesAbroad
from .candidates import Named, as_choices, entries_named
from .currencies import Currencies
from .index import LONGEST_NAME, NameIndex, filtered
from .lookup import NameLookup, NameQuery, no_match

_LONGEST_TICKER = 5


class Identified(NamedTuple):
    instrument: Instrument  # it has a `name` only if it is not simply the code that was typed
    basis: Basis
    warning: str | None = None  # what it was taken as, if it could have meant something else


class NameResolver:
    def __init__(
        self, lists: NameIndex, abroad: NamesAbroad, router: Router, frozen: Collection[str] | None
    ) -> None:
        """`frozen` holds the symbols of the snapshot that is served, if one is."""
        self._lists, self._router, self._frozen = lists, router, frozen
        self.abroad, self.currencies, self._lookup = abroad, Currencies(abroad), NameLookup(lists, abroad)
        self._tickers: dict[str, bool] = {}  # whether each exists

    async def identify(
        self,
        given: str,
        basis: Basis | None,
        market: Market | None,
        type: InstrumentType | None,
        *,
        download: bool,
        suggest: bool = False,
        within: Sequence[Market] = (),
    ) -> Identified:
        """Return what a code or name means. With no basis, it may mean a price or a fund's NAV.

        `download` allows lists to be fetched, and `suggest` allows the name to be sent to a vendor. An
        operation that serves only some markets gives them as `within`, which settles between listings.
        """
        given, limits = given.strip(), LookupLimits(download, suggest, self._router.budget().deadline)
        if named := await self._named(NameQuery(given, market, type, within, limits), basis):
            entry = _as_traded(named.entry, basis)
            basis = basis or basis_of(entry.symbol)
            taken = _taken(given, resolve(entry.symbol, basis, None, entry.type), basis, entry.name)
            return taken._replace(warning=" ".join((taken.warning or "", *named.caveats)))
        with_funds = basis is None and type is None and identity.may_be_fund(given)
        if with_funds and await self._is_only_a_fund(given, download):
            basis = "unit_nav"
        basis = basis or basis_of(given, type)
        try:
            found = resolve(given, basis, market, type)
        except RequestError as error:
            raise RequestError(f"{error} For the fund, write {given}.OF.") if with_funds else error from None
        if found.type == "other":
            return _taken(given, found, basis, identity.what_else(found))
        if found.symbol in NEW_SYMBOLS and found.symbol not in (self._frozen or ()):
            return _taken(given, resolve(NEW_SYMBOLS[found.symbol], basis), basis, f"formerly {found.symbol}")
        if market:
            return Identified(found, basis)
        namesakes = [hit.entry for hit in known_by(given)] if given.isalpha() else []
        if namesakes and all(entry.symbol != found.symbol for entry in namesakes):
            step = f"If you mean {as_choices(namesakes)}, give that code."
            return Identified(found, basis, f"{quoted(given)} was taken as the ticker {found.symbol}. {step}")
        return Identified(found, basis, identity.other_reading(given, found, with_funds=with_funds))

    async def _is_only_a_fund(self, code: str, download: bool) -> bool:
        """Return whether bare digits mean a fund, because no stock, index or listed fund has them."""
        if identity.is_traded(code):
            return False
        with suppress(RequestError):
            if resolve(code, "market_price").type == "other":  # 110011 is a fund, and 110059 a bond
                symbol = resolve(code, "unit_nav").symbol
                if self._frozen is not None:
                    return symbol in self._frozen
                index, lists = await self._lists.loaded(download=download)
                return bool(self._lists.gaps(lists, "fund")) or any(index.find("", [symbol]))
        return True

    async def _named(self, wanted: NameQuery, basis: Basis | None) -> Named | None:
        """Return the instrument that has this name, or None for what is to be read as a code."""
        given, market, type = wanted.given, wanted.market, wanted.type
        only_a_name = is_name(given) or (basis == "unit_nav" and given.isalpha() and given.islower())
        only_a_name = only_a_name or identity.is_hk_name(given, market)
        if len(given) > LONGEST_NAME or not (only_a_name or given.isalpha()):
            return None
        type = "fund" if basis == "unit_nav" else "etf" if basis and type == "fund" else type
        wanted = wanted._replace(type=type)
        known = [hit.entry for hit in filtered(known_by(given), market, type)]
        if not only_a_name and len(given) <= _LONGEST_TICKER:
            return await self._instead_of_ticker(wanted, known)
        if known:
            return await self._lookup.built_in(wanted, known)
        if type == "index" and given.isascii() and given.isalnum() and given.isupper():
            return None  # as in SP400
        # A vendor may yet know six letters as a code, above all in capitals.
        may_be_code = not only_a_name and (given.isupper() or market in ("HK", "US"))
        return await self._lookup.named(wanted, may_be_code=may_be_code)

    async def _instead_of_ticker(self, wanted: NameQuery, known: list[Entry]) -> Named | None:
        """Return the instrument that a few letters mean, or None if they are to be read as a US ticker."""
        given, market = wanted.given, wanted.market
        if not known:
            return await self._by_initials(wanted) or await self._by_word(wanted)
        # Apple is a word, as nobody writes a ticker of five letters so.
        is_word = len(given) == _LONGEST_TICKER and not given.isupper()
        no_ticker = is_word or market in ("CN", "HK") or identity.is_index_ticker(given)
        if not no_ticker and all(entry.symbol != f"{given.upper()}.US" for entry in known):
            no_ticker = await self._is_ticker(given, ask=wanted.limits.download) is False
        return await self._lookup.built_in(wanted, known) if no_ticker else None

    async def _by_initials(self, wanted: NameQuery) -> Named | None:
        given, market = wanted.given, wanted.market
        if not may_be_pinyin(given) or market not in (None, "CN"):
            return None
        found, gaps = await self._lookup.on_the_mainland(wanted)
        hits = best(found)
        if market is None:  # against a ticker, only a stock's exact initials or pinyin count
            hits = [hit for hit in hits if hit.entry.type == "stock" and hit.kind in ("name", "initials")]
        if gaps and (hits[0].kind != "name" if hits else market):
            raise RequestError(f"{quoted(given)} could not be looked up as a name. {' '.join(gaps)}")
        if not hits:
            return None
        named = await self._lookup.taken_with_h_share(wanted, hits, HitsAbroad())
        if (
            market is None
            and (exists := await self._is_ticker(given, ask=wanted.limits.download)) is not False
        ):
            doubt = "" if exists else ", which could not be checked"
            raise RequestError(
                f"{quoted(given)} could be {as_choices([named.entry])} or the US ticker "
                f"{given.upper()}.US{doubt}. Give one of these codes, or the market."
            )
        return named

    async def _by_word(self, wanted: NameQuery) -> Named | None:
        """Return the company that a short word such as Ford or adobe names, unless that is its ticker."""
        given, ticker = wanted.given, f"{wanted.given.upper()}.US"
        if not may_be_word(given) or not wanted.markets_abroad:
            return None
        abroad = await self._lookup.abroad(wanted)
        holders = [entry for entry, _ in abroad.hits if entry.symbol == ticker]
        others = [entry for entry in entries_named(given, abroad.hits) if entry.symbol != ticker]
        if others and (given.istitle() or not holders):
            return self._lookup.taken(wanted, [*others, *holders], abroad)
        is_in_doubt = not holders and (abroad.failures or (abroad.hits and given.istitle()))
        if is_in_doubt and await self._is_ticker(given, ask=wanted.limits.download) is False:
            error = no_match(wanted, [hit.entry for hit in abroad.hits], abroad)
            raise RequestError(f"{error} For a ticker that no longer trades, write {ticker}.")
        return None

    async def _is_ticker(self, given: str, *, ask: bool) -> bool | None:
        """Ask for a quote, which is quicker than the US list. Return None if vendors cannot say."""
        ticker = resolve(f"{given}.US", "market_price")
        if ticker.symbol not in self._tickers and ask and self._lists.live:
            able = [
                one for one in self._router.providers.having(Quoter) if one.enabled and has_quote(one, ticker)
            ]
            quick = [one for one in able if quoter(one).quote_batch > 1]
            got = await self._router.ask(
                QuoteRead(), quote_route(quick or able, [ticker]), self._router.budget()
            )
            exists = bool(ticks_of(ticker, got))
            if exists or any(one.outcome is Outcome.EMPTY for one in failures_of(ticker, got).values()):
                self._tickers[ticker.symbol] = exists
        return self._tickers.get(ticker.symbol)


def _as_traded(entry: Entry, basis: Basis | None) -> Entry:
    """Return a listed fund under its exchange. The list of funds gives only its NAV's symbol."""
    wants_price = basis == "market_price" or (basis is None and "ETF" in entry.name)
    if entry.type == "fund" and wants_price and (listing := identity.listing_of_fund(entry.symbol[:6])):
        return entry._replace(symbol=listing.symbol, type="etf")
    return entry


def _taken(given: str, found: Instrument, basis: Basis, name: str | None) -> Identified:
    named = found.model_copy(update={"name": name})
    return Identified(named, basis, taken_as(given, named))
