"""Latest quotes. They are never cached."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Annotated

from pydantic import BeforeValidator

from ...contracts.answer import Attempt, Status
from ...contracts.arguments import InMarket, OfType, PinnedProvider, Request, Strict, code_text, listed
from ...contracts.errors import RequestError, one_line, unknown_name
from ...contracts.instrument import Instrument
from ...contracts.notices import Notice, by_subject, coded
from ...contracts.quotes import Quote, QuotesAnswer
from ...policies import messages
from ...policies.counters import has_counters
from ...policies.identity import not_served
from ...policies.quotes import compose, is_stale
from ...providers.quoting import Quoter
from ..routing.quotes import QuoteRead, failures_of, has_quote, quote_route, ticks_of
from ..routing.registry import ConfiguredProvider, how_to_enable, ranked
from .operation import Context, Operation, Tool

MAX_CODES = 100
_CODES_IN_A_CALL = 10  # most vendors quote many in one request


def _distinct_codes(given: object) -> list[str]:
    codes = list(dict.fromkeys(map(code_text, listed(given))))
    if not 0 < len(codes) <= MAX_CODES:
        raise ValueError(f"give 1 to {MAX_CODES} codes at a time, not {len(codes):,}.")
    return codes


class QuoteRequest(Request):
    when_missing = {"codes": f"codes: give 1 to {MAX_CODES} codes at a time, not 0."}

    codes: Annotated[tuple[str, ...], BeforeValidator(_distinct_codes)]
    market: InMarket = None
    type: OfType = None
    provider: PinnedProvider = None
    strict: Strict = False


async def _latest(request: QuoteRequest, context: Context) -> QuotesAnswer:
    """Return one quote for each distinct code, in order."""
    quoters, clock = context.providers.having(Quoter), context.configuration.clock
    if not (pinned := [one for one in quoters if request.provider in (None, one.name)]) and request.provider:
        raise RequestError(
            unknown_name("provider of quotes", request.provider, [one.name for one in quoters])
        )
    found, taken_as = await _identified(request, context)
    instruments = {one.symbol: one for one in found.values() if isinstance(one, Instrument)}.values()
    budget, markets = context.budget(), {one.market for one in instruments}
    calendars = {market: await context.calendars.current(market, budget) for market in markets}
    read = QuoteRead(lambda one, tick: bool(tick.mark) or not is_stale(tick, calendars[one.market], clock()))
    enabled = ranked((one for one in pinned if one.enabled), next(iter(instruments)).market)
    got = await context.router.ask(read, quote_route(enabled, instruments), budget)
    quotes, upstreams = [], {one.name: one.adapter.upstream for one in quoters}
    of_currencies: list[Notice] = []
    for code, meant in found.items():
        if isinstance(meant, RequestError):
            quotes.append(Quote(code=one_line(code, 60), state="bad_code", reason=str(meant)))
            continue
        able = ranked((one for one in pinned if has_quote(one, meant)), meant.market)
        ticks = ticks_of(meant, got)
        if by_rank := {one.name: ticks[one.name] for one in able if one.name in ticks}:
            quote = compose(code, meant, by_rank, upstreams, calendars[meant.market], clock())
            if has_counters(meant):
                stated = next((tick.currency for tick in by_rank.values() if tick.currency), None)
                currency, notice = await context.resolver.currencies.settled(
                    meant.symbol, stated, download=True
                )
                quote = quote.model_copy(update={"currency": currency})
                of_currencies += [notice] if notice else []
            quotes.append(quote)
        else:
            quotes.append(_unread(code, meant, able, failures_of(meant, got)))
    return QuotesAnswer(
        status=_status(quotes),
        origin=context.origin,
        quotes=quotes,
        attempts=[one.attempt for one in got if one.attempt],
        notices=[*context.made_up, *taken_as, *_notices(quotes), *of_currencies],
    )


async def _identified(
    request: QuoteRequest, context: Context
) -> tuple[dict[str, Instrument | RequestError], list[Notice]]:
    """Return what each code means or why it is refused. Raise `RequestError` if all are refused."""
    found: dict[str, Instrument | RequestError] = {}
    taken_as = []
    for code in request.codes:
        try:
            meant, _, warning = await context.identify(code, "market_price", request.market, request.type)
            found[code] = meant
            taken_as.append(None if meant.type == "other" else warning)
        except RequestError as error:
            found[code] = error
    if not taken_as:
        raise RequestError(" ".join(map(str, list(found.values())[:3])))
    return found, coded("taken_as", taken_as)


def _unread(
    code: str, instrument: Instrument, able: Sequence[ConfiguredProvider], failures: Mapping[str, Attempt]
) -> Quote:
    if instrument.type == "other":
        return Quote(code=code, symbol=instrument.symbol, state="unsupported", reason=not_served(instrument))
    if not failures:
        step = f"Enable one: {how_to_enable(able)}." if able else "Leave out `provider`, or read its history."
        reason = f"No provider in use has quotes for it. {step}"
        return Quote(code=code, symbol=instrument.symbol, state="unsupported", reason=reason)
    causes = messages.causes([failures[name] for name in sorted(failures)])
    step = messages.next_step(list(failures.values()))
    reason = f"No quote could be read, which proves nothing about the symbol: {causes}. {step}"
    return Quote(code=code, symbol=instrument.symbol, state="unavailable", reason=reason)


def _status(quotes: Sequence[Quote]) -> Status:
    if not any(quote.source for quote in quotes):
        return "unavailable" if any(quote.state == "unavailable" for quote in quotes) else "unsupported"
    sound = all(quote.source and quote.state != "stale" and quote.verdict != "conflict" for quote in quotes)
    return "available" if sound else "partial"


def _notices(quotes: Sequence[Quote]) -> list[Notice]:
    """Say each thing once, with all the symbols that it is true of."""
    about: list[tuple[str, Notice]] = []
    for quote in quotes:
        notices = coded("stale" if quote.state == "stale" else "incomplete", [quote.reason])
        if quote.verdict == "conflict":
            prices = {str(quote.source): quote.last, **quote.witnesses}
            named = ", ".join(f"{name} {price}" for name, price in prices.items())
            notices.append(Notice("witnesses", f"Vendors disagree: {named}."))
        if quote.session == "unknown":
            notices.append(
                Notice("remark", "Today's calendar is not known, so the market may be closed for a holiday.")
            )
        about += ((quote.symbol or quote.code, notice) for notice in notices)
    return by_subject(about)


OPERATION = Operation(
    "quote",
    QuoteRequest,
    QuotesAnswer,
    run=_latest,
    summary=f"Latest quotes of up to {MAX_CODES} stocks, indices or ETFs.",
    tool=Tool(
        "get_quotes",
        "Latest prices of stocks, indices and ETFs, with their age and whether the market is open.",
        use="the latest prices",
        guide="state is traded, stale (older than the market's latest trading), no_trade, suspended, "
        "delisted, not_listed, unavailable (could not be read), unsupported or bad_code. Only traded and "
        "stale have a last price. `time` is the vendor's stamp, which can run on after the close; HK and US "
        "quotes may be delayed. session is open, auction, break, closed or unknown. Volume is in shares. "
        "`market` (CN, HK, US) and `type` (stock, index, etf) settle an ambiguous code, and `provider` pins "
        "one source.",
        hints={"codes": f"Up to {MAX_CODES} codes or names"},
    ),
    to_enable=lambda context: how_to_enable(context.providers.having(Quoter)),
    cost=lambda request: ceil(len(request.codes) / _CODES_IN_A_CALL),
)
