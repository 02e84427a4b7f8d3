"""Instruments by code, name, pinyin or initials."""

from contextlib import suppress
from heapq import merge
from itertools import islice
from numbers import Integral
from typing import Annotated

from pydantic import BeforeValidator, Field

from ...contracts.arguments import InMarket, OfType, Request, Strict, whole_number
from ...contracts.errors import RequestError
from ...contracts.instrument import Market, basis_of_symbol
from ...contracts.notices import coded
from ...contracts.search import ListState, Match, SearchResult
from ...policies import identity
from ...policies.company_names import is_chinese
from ...policies.cross_listed import LISTINGS
from ...policies.matching import Hit, folded, is_well_known, known_by, standing
from ...policies.renumbered import NEW_SYMBOLS
from ..names.abroad import ABROAD, HitsAbroad, LookupLimits
from ..names.candidates import BY_CODE
from ..names.index import LONGEST_NAME, built_in, filtered, shortcomings
from ..names.lookup import NO_HK_LIST
from .operation import Context, Operation, Tool

MAX_MATCHES = 100
_NO_QUERY = f"give a code, name or pinyin of up to {LONGEST_NAME} characters."


def _query(given: object) -> str:
    # A number may be part of a name, as 300 is, so search takes any.
    query = str(given) if isinstance(given, Integral) and not isinstance(given, bool) else given
    if not isinstance(query, str) or not folded(query) or len(query) > LONGEST_NAME:
        raise ValueError(_NO_QUERY)
    return query


class SearchRequest(Request):
    when_missing = {"query": f"query: {_NO_QUERY}"}

    query: Annotated[str, BeforeValidator(_query)]
    market: InMarket = Field(default=None, description="Only this market.")
    type: OfType = Field(default=None, description="Only this type.")
    limit: Annotated[int, whole_number(1, MAX_MATCHES)] = Field(
        default=10,
        description="Show at most this many. Default: 10.",
        json_schema_extra={"maximum": MAX_MATCHES},
    )
    strict: Strict = False


async def _search(request: SearchRequest, context: Context) -> SearchResult:
    query, market, kind, limit = request.query, request.market, request.type, request.limit
    symbols, notes = _as_code(query)
    limits = LookupLimits(download=True, suggest=True, deadline=context.budget().deadline)
    at_home, lists = list[Hit](), list[ListState]()
    if market not in ABROAD:
        index, lists = await context.names.loaded(download=True)
        at_home = list(islice(filtered(index.find(query, symbols), "CN", kind), limit + 1))
    gaps = [] if market in ABROAD else context.names.gaps(lists, kind)
    incomplete = gaps or any(not one.entries and kind in (None, *one.holds) for one in lists)
    abroad, remark = await _abroad(request, context, symbols, at_home, limits)
    hits = _with_other_listings(list(merge(at_home, abroad.hits, key=standing)), market)
    return SearchResult(
        query=query,
        status="available" if not (incomplete or abroad.failures) else "partial" if hits else "unavailable",
        origin=context.configuration.origin,
        matches=[_match(hit) for hit in hits[:limit]],
        truncated=len(hits) > limit,
        lists=[*lists, *(one for one in abroad.lists if one.entries or abroad.failures)],
        notices=[
            *coded("taken_as", notes),
            *coded("incomplete", [*(gaps or shortcomings(lists)), *abroad.failures]),
            *coded("incomplete", [*shortcomings([one for one in abroad.lists if one.entries]), remark]),
        ],
    )


async def _abroad(
    request: SearchRequest, context: Context, symbols: list[str], at_home: list[Hit], limits: LookupLimits
) -> tuple[HitsAbroad, str | None]:
    """Return the HK and US matches, and a remark on those that could be missing although nothing failed."""
    query, names = request.query, context.resolver.abroad
    markets = [one for one in ABROAD if request.market in (None, one) and _may_be_in(one, query, symbols)]
    first = next((hit.entry for hit in at_home[:1] if hit.kind in ("name", "initials")), None)
    is_built_in = any(built_in().get(symbol) for symbol in symbols)
    if first or is_built_in or request.type in ("index", "fund"):
        # What was meant has been found, so nothing is waited for, and no words are sent.
        found = await names.in_hand(query, markets, request.type, symbols)
        is_stock = first and first.type == "stock"
        if first and is_stock and markets and not is_well_known(first) and first.symbol not in LISTINGS:
            return found, NO_HK_LIST if await names.namesakes(first) is None else None
        return found, None
    is_known = any(filtered(known_by(query), request.market, request.type))
    found = await names.find(query, markets, request.type, limits._replace(suggest=not is_known), symbols)
    if markets and not (found.hits or at_home or symbols or is_chinese(query)):
        await names.add_suggestions(found, query, markets, request.type, limits)
    if found.unseen and not found.failures and (request.market or not (found.hits or at_home)):
        return found, f"Only the best-known {' and '.join(found.unseen)} names are listed. {BY_CODE}"
    return found, None


def _may_be_in(market: Market, query: str, symbols: list[str]) -> bool:
    """A code with digits or a suffix belongs to one market."""
    typed = query.strip()
    if typed.isdigit():
        return market == "HK" and len(typed) <= 5
    return not symbols or typed.replace("-", "").isalpha() or symbols[0].endswith(f".{market}")


def _with_other_listings(hits: list[Hit], market: Market | None) -> list[Hit]:
    """Put a company's listings in other markets after the matches that are as good as its own."""
    exact = [hit for hit in hits if hit.kind in ("code", "name", "initials") and not hit.entry.secondary]
    found = {hit.entry.symbol: hit.entry for hit in hits}
    others = (
        Hit(found.get(other.symbol, other), kind)
        for entry, kind in exact
        for other in LISTINGS.get(entry.symbol, ())
        if kind != "code" and market is None
    )
    distinct: dict[str, Hit] = {}
    for hit in (*exact, *others, *hits):
        distinct.setdefault(hit.entry.symbol, hit)
    return list(distinct.values())


def _match(hit: Hit) -> Match:
    entry, currency = hit.entry, hit.entry.currency
    if not currency:
        with suppress(RequestError):
            currency = identity.resolve(entry.symbol, basis_of_symbol(entry.symbol)).currency
    return Match(
        symbol=entry.symbol,
        name=entry.name,
        market=entry.market,
        type=entry.type,
        currency=currency,
        delisted=entry.delisted,
        matched=hit.kind,
    )


def _as_code(query: str) -> tuple[list[str], list[str]]:
    """Return the symbols that the query means as a code, and what there is to say of them."""
    with suppress(RequestError):
        found = identity.resolve(query, identity.basis_of(query))
        if found.type == "other":
            return [], [identity.not_served(found)]
        if found.symbol in NEW_SYMBOLS:
            return [NEW_SYMBOLS[found.symbol], found.symbol], [identity.renumbering(found.symbol)]
        if not query.strip().isdigit() or len(query.strip()) == 5:
            return [found.symbol], []
    return [], []


OPERATION = Operation(
    "search",
    SearchRequest,
    SearchResult,
    run=_search,
    replays=True,  # the index then holds only the built-in names, as it does under a ceiling
    summary="Find instruments by code, name, pinyin or initials, such as 茅台, gzmt, 京东 or Pop Mart.",
    tool=Tool(
        "search_instruments",
        "Find the codes of CN, HK and US stocks, indices, ETFs and funds, best match first.",
        use="name to code",
        guide="Names are Chinese or English. Words that the lists do not settle go to a vendor's search. A "
        "company's listings in several markets are all shown. A HK counter is in HKD, CNY or USD. Unless "
        "`status` is available, a list is missing and an absent match proves nothing. `delisted` is null "
        "where no list says. A name with one clear match also works as `code` in other tools.",
        hints={"query": "Code, name or part of one, pinyin or initials"},
    ),
)
