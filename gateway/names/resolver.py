"""Which instrument a code or a name means."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from ...contracts.errors import RequestError, quoted
from ...contracts.instrument import Basis, Instrument, InstrumentType, Market
from ...contracts.outcomes import Outcome
from ...contracts.search import Entry
from ...policies import identity
from ...policies.identity import basis_of, is_name, resolve, taken_as
from ...policies.matching import Hit, Index, best, known_by, may_be_abroad, may_be_pinyin
from ...policies.renumbered import NEW_SYMBOLS
from ...providers.quoting import Quoter
from ..routing.quotes import QuoteRead, failures_of, has_quote, quote_route, quoter, ticks_of
from ..routing.router import Router
from .index import ABROAD, LONGEST_NAME, NameIndex, among, built_in

_CANDIDATES_SHOWN = 8
_LONGEST_TICKER = 5


class Identified(NamedTuple):
    instrument: Instrument  # it has a `name` only if it is not simply the code that was typed
    basis: Basis
    warning: str | None = None  # what it was taken as, if it could have meant something else


class NameResolver:
    def __init__(self, lists: NameIndex, router: Router, frozen: Collection[str] | None) -> None:
        """`frozen` holds the symbols of the snapshot that is served, if one is."""
        self._lists, self._router, self._frozen = lists, router, frozen
        self._tickers: dict[str, bool] = {}  # whether each exists

    async def identify(
        self,
        given: str,
        basis: Basis | None,
        market: Market | None,
        type: InstrumentType | None,
        *,
        download: bool,
    ) -> Identified:
        """Return what a code or name means. With no basis, it may mean a price or a fund's NAV."""
        given = given.strip()
        if entry := await self._named(given, basis, market, type, download):
            entry = _as_traded(entry, basis)
            basis = basis or basis_of(entry.symbol)
            return _taken(given, resolve(entry.symbol, basis, None, entry.type), basis, entry.name)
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
        if namesakes := [hit for hit in known_by(given) if hit.entry.symbol != found.symbol]:
            step = f"If you mean {_listed(namesakes)}, give that code."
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

    async def _named(
        self, given: str, basis: Basis | None, market: Market | None, type: str | None, download: bool
    ) -> Entry | None:
        """Return the entry that has this name, or None for what is to be read as a code."""
        only_a_name = is_name(given) or (basis == "unit_nav" and given.isalpha() and given.islower())
        if len(given) > LONGEST_NAME or not (only_a_name or given.isalpha()):
            return None
        type = "fund" if basis == "unit_nav" else "etf" if basis and type == "fund" else type
        known = list(among(known_by(given), market, type))
        if not only_a_name and len(given) <= _LONGEST_TICKER:
            return await self._instead_of_ticker(given, known, market, type, download)
        if known:
            return _only(given, known)
        if type == "index" and given.isascii() and given.isalnum() and given.isupper():
            return None  # as in SP400
        # A vendor may yet know six letters as a code, above all in capitals.
        may_be_code = not only_a_name and (given.isupper() or market in ("HK", "US"))
        found, gaps = await self._matches(given, market, type, download)
        hits = best(found)
        if may_be_code and not (hits and hits[0].kind != "part"):
            return None
        # A part of a name is only known to be clear once its rivals have been seen.
        if gaps and not (hits and hits[0].kind == "name"):
            raise RequestError(f"{quoted(given)} could not be looked up as a name. {' '.join(gaps)}")
        if not hits and (others := known_by(given)):
            kinds = " or ".join(f"{e.symbol} ({e.market} {e.type})" for e, _ in others)
            asked = " ".join(filter(None, (market, type)))
            raise RequestError(
                f"{quoted(given)} is {kinds}, not '{asked}'. Correct the name, market or type."
            )
        if not hits:
            near = f" Nearest: {_listed(found)}." if found else ""
            raise RequestError(
                f"{quoted(given)} is not a code, and no listed name clearly matches it.{near} "
                f"Search for a part of the name, or give a code such as 600519.SH or 161725.OF. {ABROAD}"
            )
        entry = _only(given, hits)
        if market is None and type in (None, "stock") and may_be_abroad(given, hits[0]):
            raise RequestError(
                f"{quoted(given)} is only a part of the name of {_listed(hits)}, and may mean a HK or US "
                f"company instead. If it is that one, give its code or whole name. {ABROAD}"
            )
        return entry

    async def _matches(
        self, given: str, market: Market | None, type: str | None, download: bool
    ) -> tuple[list[Hit], list[str]]:
        """Return every hit, best first, and the reasons why a better one could be missing."""
        if market in ("HK", "US"):
            return list(among(built_in().find(given), market, type)), []

        def is_settled(index: Index) -> bool:
            first = next(among(index.find(given), market, type), None)
            return first is not None and first.kind == "name" and first.entry.type == (type or "stock")

        index, lists = await self._lists.loaded(download=download, is_settled=is_settled)
        found = list(among(index.find(given), market, type))
        if type is None:  # an ETF is listed as a fund too, and its name means its price
            traded = {hit.entry.symbol[:6] for hit in found if hit.entry.type == "etf"}
            found = [hit for hit in found if hit.entry.type != "fund" or hit.entry.symbol[:6] not in traded]
        is_stock = any(hit.entry.type == "stock" for hit in best(found)[:1])
        return found, self._lists.gaps(lists, type or ("stock" if is_stock else None))

    async def _instead_of_ticker(
        self, given: str, known: list[Hit], market: Market | None, type: str | None, download: bool
    ) -> Entry | None:
        """Return the entry that a few letters mean, or None if they are to be read as a US ticker."""
        if known:
            # Apple is a word, as nobody writes a ticker of five letters so.
            is_word = len(given) == _LONGEST_TICKER and not given.isupper()
            no_ticker = is_word or market in ("CN", "HK") or identity.is_index_ticker(given)
            if no_ticker or known[0].entry.symbol == f"{given.upper()}.US":
                return _only(given, known) if no_ticker else None
            return _only(given, known) if await self._is_ticker(given, ask=download) is False else None
        if not may_be_pinyin(given) or market not in (None, "CN"):
            return None
        found, gaps = await self._matches(given, market, type, download)
        hits = best(found)
        if market is None:  # against a ticker, only a stock's exact initials or pinyin count
            hits = [hit for hit in hits if hit.entry.type == "stock" and hit.kind in ("name", "initials")]
        if gaps and (hits[0].kind != "name" if hits else market):
            raise RequestError(f"{quoted(given)} could not be looked up as a name. {' '.join(gaps)}")
        if not hits:
            return None
        entry = _only(given, hits)
        if market is None and (exists := await self._is_ticker(given, ask=download)) is not False:
            doubt = "" if exists else ", which could not be checked"
            raise RequestError(
                f"{quoted(given)} could be {_listed(hits)} or the US ticker {given.upper()}.US{doubt}. "
                "Give one of these codes, or the market."
            )
        return entry

    async def _is_ticker(self, given: str, *, ask: bool) -> bool | None:
        """Ask vendors for a quote, since no list of US tickers is held. Return None if they cannot say."""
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
    code = entry.symbol[:6]
    wants_price = basis == "market_price" or (basis is None and "ETF" in entry.name)
    if entry.type == "fund" and wants_price and identity.is_traded(code):
        with suppress(RequestError):
            return entry._replace(symbol=resolve(code, "market_price", None, "etf").symbol, type="etf")
    return entry


def _taken(given: str, found: Instrument, basis: Basis, name: str | None) -> Identified:
    named = found.model_copy(update={"name": name})
    return Identified(named, basis, taken_as(given, named))


def _only(given: str, hits: list[Hit]) -> Entry:
    if len(hits) > 1:
        raise RequestError(f"{quoted(given)} could be {_listed(hits)}. Give one of these codes.")
    return hits[0].entry


def _listed(hits: list[Hit]) -> str:
    shown = " or ".join(
        f"{entry.symbol} ({entry.name}{', delisted' if entry.delisted else ''})"
        for entry, _ in hits[:_CANDIDATES_SHOWN]
    )
    return shown + (f" or {len(hits) - _CANDIDATES_SHOWN} more" if len(hits) > _CANDIDATES_SHOWN else "")
