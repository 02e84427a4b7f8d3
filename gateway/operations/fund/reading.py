"""Reads the parts of a fund's answer side by side, under one deadline."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

from ....contracts.answer import Status
from ....contracts.errors import RequestError, quoted
from ....contracts.fund_answer import FundAnswer, Holdings, Profile
from ....contracts.funds import Portfolio, Report
from ....contracts.notices import coded
from ....contracts.outcomes import Outcome
from ....policies import identity
from ...names.resolver import Identified
from ...routing.funds import PORTFOLIO, REPORTS, TERMS, FundReply
from ...tasks import task_group
from ..operation import Context
from . import description
from .call import FundCall
from .request import FundRequest
from .returns import Returns

_TYPES = {"stock": "a stock", "index": "an index", "etf": "listed abroad", "other": "not a fund"}


async def read_fund(request: FundRequest, context: Context) -> FundAnswer:
    last = min(request.end or context.today, context.as_of or context.today, context.today)
    if request.start and request.start > last:
        raise RequestError(f"The start, {request.start}, is after the last day, {last}. Give an earlier one.")
    fund, _, taken_as = await _identified(request.code, context)
    benchmark = await _benchmark(request, context)
    # A part that falls short must not end the others. A strict read is judged on the whole answer.
    call = FundCall(fund, replace(context, shared_deadline=context.budget().deadline, strict=False))
    call.notices += coded("taken_as", [taken_as, benchmark and benchmark.warning])
    returns = Returns(call, request, last, benchmark and benchmark.instrument)
    readers = {
        "profile": lambda: _profile(call),
        "holdings": lambda: _holdings(call),
        "performance": returns.performance,
        "premium": returns.premium,
    }
    parts: dict[str, object] = {}

    async def read(name: str) -> None:
        parts[name] = await readers[name]()

    async with task_group() as tasks:
        tasks.start_soon(call.read_facts)
        tasks.start_soon(returns.read_navs)
        for name in dict.fromkeys(request.wanted):
            tasks.start_soon(read, name)
    facts = call.told_facts.value
    answer = FundAnswer(
        status="available",
        symbol=fund.symbol,
        name=None if call.past else facts.name if facts else returns.name or fund.name,
        origin=context.origin,
        as_of=context.as_of,
        attempts=call.attempts,
        notices=context.made_up,
    )
    if absent := _absence(call, has_navs=returns.has_navs):
        step = "Check the code, or search for the fund's name."
        return answer.model_copy(update={"status": "no_data", "reason": absent, "next_step": step})
    drawn = {"comparison": returns.comparison, "daily_yields": returns.daily_yields}
    return _judged(answer.model_copy(update=parts | drawn), context).with_notices(after=call.notices)


async def _identified(code: str, context: Context) -> Identified:
    """Return the fund, or raise `RequestError`, which says what else the code or name is."""
    try:
        found = await context.identify(code, "unit_nav")
    except RequestError:
        await _refuse_other_type(code, context, ("stock",) if identity.is_name(code) else tuple(_TYPES))
        raise
    if not identity.may_be_fund(found.instrument.code):
        await _refuse_other_type(found.instrument.code, context, tuple(_TYPES))
    return found


async def _refuse_other_type(code: str, context: Context, types: tuple[str, ...]) -> None:
    other = None
    with suppress(RequestError):
        other = (await context.resolver.identify(code, None, None, None, download=False)).instrument
    if other and other.type in types:
        what = _TYPES[other.type] if other.market == "CN" or other.type == "index" else _TYPES["etf"]
        hint = f" For the fund with these digits, write {other.code}.OF."
        subject = other.symbol if other.symbol == code else f"{quoted(code)} means {other.symbol}, which"
        raise RequestError(
            f"{subject} is {what}, and only mainland funds are described. Ask for its price history, or "
            f"compare it with a benchmark.{hint * identity.may_be_fund(other.code)}"
        ) from None


async def _benchmark(request: FundRequest, context: Context) -> Identified | None:
    if not request.benchmark:
        return None
    if "performance" not in request.wanted:
        raise RequestError("`benchmark` is for the part performance. Add that to `parts`, or leave it out.")
    return await context.identify_preferring(request.benchmark, identity.benchmark_type(request.benchmark))


async def _profile(call: FundCall) -> Profile:
    if call.past:
        return description.past_profile(await call.facts(), call.past)
    terms = await call.ask(TERMS)
    return description.profile_of(await call.facts(), terms)


async def _holdings(call: FundCall) -> Holdings:
    reports: FundReply[list[Report]] = FundReply()
    portfolio: FundReply[Portfolio] = FundReply()

    async def read_reports() -> None:
        nonlocal reports
        reports = await call.ask(REPORTS)

    if not (as_of := call.past):
        async with task_group() as tasks:
            tasks.start_soon(read_reports)
            portfolio = await call.ask(PORTFOLIO)
        told = await call.facts()
        facts = told.value
        # A list of holdings does not name its fund, so only the provider's other replies vouch for it.
        if all(one.all_ended(Outcome.INVALID_RESULT) for one in (told, reports)):
            return description.no_holdings("The holdings are left out, as they may be another fund's.")
        # A new fund has yet to report, and a money fund's reports may list no securities.
        if portfolio.value == Portfolio(None) and facts and (facts.is_money_fund or reports.value == []):
            return description.no_holdings(f"{portfolio.source} lists no holdings of this fund.", exist=False)
        return description.holdings_of(portfolio, reports, None)
    await read_reports()
    if not reports.value:
        unread = description.shortfall("The dates of publication", reports)
        return description.no_holdings(unread or "No report was found, so no holdings can be dated.")
    if not (day := description.latest_public(reports.value, as_of)):
        return description.no_holdings(f"No report of holdings is listed up to {as_of}.", exist=False)
    return description.holdings_of(await call.ask(PORTFOLIO, day), reports, as_of)


def _absence(call: FundCall, *, has_navs: bool) -> str | None:
    """Return why there is no such fund, if a provider says so and no NAV belies it."""
    told, symbol = call.told_facts, call.fund.symbol
    is_later = call.past and told.value and (told.value.launched or date.min) > call.past
    if has_navs or not (is_later or told.all_ended(Outcome.EMPTY)):
        return None
    if call.past:  # That it was launched later would be knowledge of the future.
        return f"No fund {symbol} is known to have existed on {call.past}."
    return f"{told.attempts[0].provider} answered, and knows no fund {symbol}."


def _judged(answer: FundAnswer, context: Context) -> FundAnswer:
    """Give the answer the status and the reasons of its parts. A whole part's reason is only a remark."""
    parts = answer.parts.values()
    short = [part for part in parts if part.status in ("partial", "unavailable")]
    answer = answer.with_notices(after=coded("remark", (part.reason for part in parts if part not in short)))
    if not short:
        return answer
    status: Status = "unavailable" if all(part.status == "unavailable" for part in parts) else "partial"
    reason = " ".join(dict.fromkeys(str(part.reason) for part in short))
    step = "Ask again with `cache = auto`." if context.cache == "only" else "Ask again later."
    return answer.model_copy(update={"status": status, "reason": reason, "next_step": step})
