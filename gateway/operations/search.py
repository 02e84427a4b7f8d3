"""Instruments by code, name, pinyin or initials."""

from contextlib import suppress
from itertools import islice
from numbers import Integral
from typing import Annotated

from pydantic import BeforeValidator, Field

from ...contracts.arguments import InMarket, OfType, Request, Strict, whole_number
from ...contracts.errors import RequestError
from ...contracts.notices import coded
from ...contracts.search import Match, SearchResult
from ...policies import identity
from ...policies.matching import folded
from ...policies.renumbered import NEW_SYMBOLS
from ..names.index import ABROAD, LONGEST_NAME, among, built_in, shortcomings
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
    abroad = market in ("HK", "US")
    index, lists = (built_in(), []) if abroad else await context.names.loaded(download=True)
    symbols, notes = _as_code(query)
    hits = list(islice(among(index.find(query, symbols), market, kind), limit + 1))
    gaps = [] if abroad else context.names.gaps(lists, kind)
    may_be_abroad = abroad or (not hits and not notes and market is None)
    incomplete = gaps or any(not one.entries and kind in (None, *one.holds) for one in lists)
    return SearchResult(
        query=query,
        status="available" if not incomplete else "partial" if hits else "unavailable",
        origin=context.configuration.origin,
        matches=[
            Match(
                symbol=e.symbol, name=e.name, market=e.market, type=e.type, delisted=e.delisted, matched=how
            )
            for e, how in hits[:limit]
        ],
        truncated=len(hits) > limit,
        lists=lists,
        notices=[
            *coded("taken_as", notes),
            *coded("incomplete", [*(gaps or shortcomings(lists)), ABROAD if may_be_abroad else None]),
        ],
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
    summary="Find instruments by code, name, pinyin or initials, such as 茅台, maotai or gzmt.",
    tool=Tool(
        "search_instruments",
        "Find the codes of stocks, indices, ETFs and funds, best match first.",
        use="name to code",
        guide="Mainland lists come from vendors; of HK and US names only the best known are built in. Unless "
        "`status` is available, a list is missing and an absent match proves nothing. `delisted` is null "
        "where no list says. A name with one clear match also works as `code` in other tools.",
        hints={"query": "Code, name or part of one, pinyin or initials"},
    ),
)
