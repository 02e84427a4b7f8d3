"""One small real read from each provider, past the cache and past avoidance."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from math import inf
from typing import Any

import anyio

from ...contracts.instrument import Basis
from ...contracts.outcomes import Outcome
from ...contracts.reading import Source
from ...contracts.request import HistoryRequest
from ...policies import messages
from ...policies.identity import resolve
from ...policies.planning import Plan, make_plan
from ...policies.ranking import verdicts_with
from .asking import Asker
from .calendars import Calendars
from .jobs import Jobs
from .roster import Lineup, Member, Roster

# Old, liquid and on every vendor's list. A provider reads the first that it serves.
_USUAL = ("600519.SH", "000300.SH", "161725.OF", "AAPL.US", "00700.HK", "510300.SH", "^GSPC.US")
_SPAN = timedelta(days=14)


async def probe_all(
    roster: Roster, asker: Asker, calendars: Calendars, now: datetime, seconds: float
) -> dict[str, dict[str, Any]]:
    """By provider. One that serves none of the usual instruments has no entry."""
    members = roster.enabled
    # Providers with a fixed list come first, so that others read the same fund and can be compared.
    offers = (offer for member in members for offer in member.provider.offers)
    listed = (f"{offer.codes[0]}.OF" for offer in offers if offer.codes and offer.basis == "unit_nav")
    plans = [await _plan(symbol, calendars, now) for symbol in dict.fromkeys((*listed, *_USUAL))]
    deadline = anyio.current_time() + seconds
    reads = []
    for plan, group in _assigned(plans, members):
        market = plan.instrument.market
        lineup = Lineup([member.source(market) for member in group], (), "")
        reads.append(jobs := Jobs(plan, lineup, await calendars.known(market), now, roster, asker))
        for source in lineup.series:
            jobs.ask_series(source, deadline)
    for jobs in reads:
        while not all(job.done for job in jobs.own):
            with suppress(Exception):  # a defect is reported with its provider
                await jobs.wait(inf)
    return {source.name: _finding(jobs, source) for jobs in reads for source in jobs.lineup.series}


async def _plan(symbol: str, calendars: Calendars, now: datetime) -> Plan:
    basis: Basis = "unit_nav" if symbol.endswith(".OF") else "market_price"
    instrument = resolve(symbol, basis)
    calendar = await calendars.known(instrument.market)
    end = calendar.due_through(basis, now)
    request = HistoryRequest(code=symbol, start=end - _SPAN, end=end, metrics=())
    return make_plan(request, instrument, basis, calendar, now)


def _assigned(plans: Sequence[Plan], members: Sequence[Member]) -> list[tuple[Plan, list[Member]]]:
    groups: list[tuple[Plan, list[Member]]] = [(plan, []) for plan in plans]
    for member in members:
        next((group for plan, group in groups if _may_read(member, plan)), []).append(member)
    # A provider that would read alone gets a witness from a group that can spare one.
    for plan, group in groups:
        spare = (
            (member, other)
            for _, other in groups
            for member in other
            if _may_read(member, plan)
            and _upstreams([*group, member]) == 2
            and _upstreams([one for one in other if one is not member]) >= 2
        )
        if _upstreams(group) == 1 and (found := next(spare, None)):
            found[1].remove(found[0])
            group.append(found[0])
    return [(plan, group) for plan, group in groups if group]


def _may_read(member: Member, plan: Plan) -> bool:
    return member.serves(plan.query) and member.provider.probe_type in (None, plan.instrument.type)


def _upstreams(members: Sequence[Member]) -> int:
    return len({member.provider.upstream for member in members})


def _finding(jobs: Jobs, source: Source) -> dict[str, Any]:
    plan, job, choice = jobs.plan, jobs.series[source.name], jobs.choice
    read = {"symbol": plan.instrument.symbol, "start": str(plan.start), "end": str(plan.end)}
    if job.defect:
        remedy = "This is a defect of Crossquote, a plug-in or their installation. Reinstall, or report it."
        detail = ": ".join([type(job.defect).__name__, *str(job.defect).strip().splitlines()[-1:]])
        return read | {"outcome": "defect", "ms": 0, "detail": detail, "remedy": remedy}
    attempt = jobs.graded(source)
    finding: dict[str, Any] = read | {"outcome": attempt.outcome.value, "ms": attempt.ms}
    if attempt.outcome is not Outcome.OK:
        finding |= {"detail": attempt.detail, "remedy": messages.next_step([attempt])}
    if choice and job.value:
        finding["agreement"] = verdicts_with(source.name, choice)
    return finding
