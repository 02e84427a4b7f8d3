"""Makes one small real read from each provider, past the cache and past avoidance."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from ...contracts.answer import Attempt
from ...contracts.instrument import Instrument, basis_of_symbol
from ...contracts.outcomes import Outcome
from ...contracts.request import HistoryRequest
from ...policies import messages
from ...policies.identity import resolve
from ...policies.planning import Plan, make_plan
from ...policies.ranking import verdicts_with
from ...providers.filings import FilingReader
from ...providers.listing import Lister
from ...providers.quoting import Quoter
from ...providers.rates import RateSource
from .attempts import ProviderRequest, RunningAttempt
from .calendars import Calendars
from .filings import FilersRead
from .names import NameListRead
from .quotes import QuoteRead, has_quote
from .rates import small_request
from .read import Budget
from .registry import ConfiguredProvider, SeriesRoute
from .router import Router
from .series.attempts import SeriesAttempts
from .series.replies import PlannedRead, Slot, last_day

Finding = dict[str, Any]

# Old, liquid and on every vendor's list. A provider reads the first that it serves.
_USUAL = ("600519.SH", "000300.SH", "161725.OF", "AAPL.US", "00700.HK", "510300.SH", "^GSPC.US")
_QUOTED = ("600519.SH", "AAPL.US", "00700.HK")
_SPAN = timedelta(days=14)
DEFECT_REMEDY = "This is a defect of Crossquote, a plug-in or their installation. Reinstall, or report it."


async def probe_all(router: Router, calendars: Calendars) -> dict[str, Finding]:
    """Return a finding for each enabled provider, unless it serves none of the usual instruments."""
    providers, budget = [one for one in router.providers if one.enabled], router.budget()
    series = await _start_series(router, calendars, providers, budget)
    others = [probe for one in providers if not one.adapter.offers and (probe := _start(router, one, budget))]
    for running in [
        *(one for attempts in series for one in attempts.series.values()),
        *(one for _, one in others),
    ]:
        await running.wait_quietly()  # a defect is reported with its provider
    findings = {}
    for attempts in series:
        plan, choice = attempts.plan, attempts.choice
        subject = {"symbol": plan.instrument.symbol, "start": str(plan.start), "end": str(plan.end)}
        for source in attempts.route.series:
            running = attempts.series[source.name]
            findings[source.name] = subject | _finding(running, attempts.graded(running.report()))
            if choice and running.value:
                findings[source.name]["agreement"] = verdicts_with(source.name, choice)
    for symbol, running in others:
        attempt = running.result()[1]
        finding = findings[running.request.provider.name] = {"symbol": symbol} | _finding(running, attempt)
        if isinstance(running.request.read, QuoteRead) and attempt.outcome is Outcome.OK:
            finding["agreement"] = {}  # it gave a price, but there is nobody to compare it with
    return findings


async def probe(
    router: Router, calendars: Calendars, slot: Slot, like: Instrument, through: date = date.min
) -> Attempt:
    """Make one kind of read for a usual instrument, to tell a vendor's failure from one symbol's.

    A series without rows is `empty`, and one that stops before the day `through` is `partial`.
    """
    (source, kind), now = slot, router.clock()
    adapter = router.providers[source.name].adapter
    offers = adapter.factor_offers if kind == "factors" else adapter.offers
    plans = [await _plan(symbol, calendars, now, through) for symbol in (*_USUAL, like.symbol)]
    alike = (one for one in plans if (one.instrument.market, one.basis) == (like.market, like.basis))
    plan = next((one for one in alike if any(offer.covers(one.query) for offer in offers)), plans[-1])
    route = SeriesRoute([source], (), "", "")
    planned = PlannedRead(plan, route, await calendars.known(like.market), now, router.budget())
    attempts = SeriesAttempts(router, planned, None)
    try:
        attempt = await attempts.ask_and_wait(slot, router.settings.routing.deadline)
    finally:
        attempts.cancel()
    if kind != "series" or attempt.outcome is not Outcome.OK:
        return attempt
    if (last := max((last_day(one.series) for one in attempts.candidates), default=date.min)) == date.min:
        return attempt.with_outcome(Outcome.EMPTY, f"has no rows even for {plan.instrument.symbol}")
    return attempt if last >= through else attempt.with_outcome(Outcome.PARTIAL, f"stops at {last}")


def _start(
    router: Router, provider: ConfiguredProvider, budget: Budget
) -> tuple[str, RunningAttempt[Any]] | None:
    """Ask a provider that has no series for its names, rates or filers, or for one quote."""
    if isinstance(provider.adapter, Lister):
        return "list of names", router.attempts.start(ProviderRequest(NameListRead(), provider, 0), budget)
    if isinstance(provider.adapter, RateSource):
        today = router.clock().date()
        return "exchange rates", router.attempts.start(small_request(provider, today - _SPAN, today), budget)
    if isinstance(provider.adapter, FilingReader):
        return "list of filers", router.attempts.start(ProviderRequest(FilersRead(), provider, None), budget)
    if isinstance(provider.adapter, Quoter) and provider.adapter.quote_offers:
        usual = [resolve(symbol, "market_price") for symbol in _QUOTED]
        instrument = next((one for one in usual if has_quote(provider, one)), usual[0])
        request = ProviderRequest(QuoteRead(), provider, (instrument,))
        return instrument.symbol, router.attempts.start(request, budget)
    return None


async def _start_series(
    router: Router, calendars: Calendars, providers: Sequence[ConfiguredProvider], budget: Budget
) -> list[SeriesAttempts]:
    # Providers with a fixed list come first, so that others read the same fund and can be compared.
    offers = (offer for provider in providers for offer in provider.adapter.offers)
    listed = (f"{offer.codes[0]}.OF" for offer in offers if offer.codes and offer.basis == "unit_nav")
    now, started = router.clock(), []
    plans = [await _plan(symbol, calendars, now) for symbol in dict.fromkeys((*listed, *_USUAL))]
    for plan, group in _assigned(plans, providers):
        market = plan.instrument.market
        route = SeriesRoute([provider.source(market) for provider in group], (), "", "")
        planned = PlannedRead(plan, route, await calendars.known(market), now, budget)
        started.append(SeriesAttempts(router, planned, None))
        for source in route.series:
            started[-1].ask(source, budget.deadline)
    return started


async def _plan(symbol: str, calendars: Calendars, now: datetime, through: date = date.min) -> Plan:
    basis = basis_of_symbol(symbol)
    instrument = resolve(symbol, basis)
    calendar = await calendars.known(instrument.market)
    end = max(calendar.due_through(basis, now), through)
    request = HistoryRequest(code=symbol, start=end - _SPAN, end=end, metrics=())
    return make_plan(request, instrument, basis, calendar, now)


def _assigned(
    plans: Sequence[Plan], providers: Sequence[ConfiguredProvider]
) -> list[tuple[Plan, list[ConfiguredProvider]]]:
    groups: list[tuple[Plan, list[ConfiguredProvider]]] = [(plan, []) for plan in plans]
    for provider in providers:
        next((group for plan, group in groups if _may_read(provider, plan)), []).append(provider)
    # A provider that would read alone gets a witness from a group that can spare one.
    for plan, group in groups:
        spare = (
            (provider, other)
            for _, other in groups
            for provider in other
            if _may_read(provider, plan)
            and _upstreams([*group, provider]) == 2
            and _upstreams([one for one in other if one is not provider]) >= 2
        )
        if _upstreams(group) == 1 and (found := next(spare, None)):
            found[1].remove(found[0])
            group.append(found[0])
    return [(plan, group) for plan, group in groups if group]


def _may_read(provider: ConfiguredProvider, plan: Plan) -> bool:
    return provider.serves(plan.query) and provider.adapter.probe_type in (None, plan.instrument.type)


def _upstreams(providers: Sequence[ConfiguredProvider]) -> int:
    return len({provider.adapter.upstream for provider in providers})


def defect_detail(defect: Exception) -> str:
    return ": ".join([type(defect).__name__, *str(defect).strip().splitlines()[-1:]])


def _finding(running: RunningAttempt[Any], attempt: Attempt) -> Finding:
    if defect := running.error:
        return {"outcome": "defect", "ms": 0, "detail": defect_detail(defect), "remedy": DEFECT_REMEDY}
    finding = {"outcome": attempt.outcome.value, "ms": attempt.ms}
    if attempt.outcome is Outcome.OK:
        return finding
    return finding | {"detail": attempt.detail, "remedy": messages.next_step([attempt])}
