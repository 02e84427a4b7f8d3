"""Reads exchange rates. A source's history comes in parts, of which only the newest is renewed each day."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple, cast

from ...bridges.call import Call
from ...contracts.answer import Attempt, CacheInfo
from ...contracts.arrays import Days, Floats, among, days_of, ends_of, np, span, union
from ...contracts.datasets import Table
from ...contracts.notices import Notice
from ...contracts.outcomes import invalid
from ...contracts.rates import Pair, RatePart, Rates
from ...policies.calendar import DAY, Calendar
from ...providers.rates import FX_RATES, RateSource, checked_rates, rates_of
from ..storage.cache import CachePolicy
from .attempts import ProviderRequest
from .calendars import Calendars
from .read import Budget, Read, Sourced
from .registry import ConfiguredProvider, ProviderRegistry, ranked
from .router import Router

STALE = Notice("stale", "The rates are from an earlier read, and could not be refreshed.")
_DUE_AFTER = timedelta(hours=2)  # until then, a source may be late with a day's rates
_Got = Sequence[Sourced["_Query", Rates]]


class Publisher(NamedTuple):
    """A source of rates, with its business days in the range that is asked for."""

    provider: ConfiguredProvider
    table: Table
    business_days: Days
    published: Days  # those whose rates are out
    due: Days  # those whose rates must be there by now


class _Query(NamedTuple):
    part: RatePart
    days: Days  # those that are wanted of it


@dataclass(frozen=True)
class RateReading:
    """What one source gave. The rates of two sources are different measurements, so they are never mixed."""

    publisher: Publisher
    parts: Sequence[Rates]
    lost: Days  # business days that should have a row
    cache: CacheInfo

    def of(self, pair: Pair) -> tuple[Days, Floats]:
        """Return the pair's rates on the days that were asked for."""
        days, rates = rates_of(pair, self.parts)
        published = self.publisher.published
        wanted = (published[0] <= days) & (days <= self.publisher.business_days[-1])
        return days[wanted], rates[wanted]


class RateRead(Read[_Query, Rates]):
    purpose = "rates"
    cache = CachePolicy("1/rates/", Rates, keep_for=90 * 86400, worth=lambda rates: bool(rates.days))
    settled_seconds = 30 * 86400

    def __init__(self, publishers: Sequence[Publisher]) -> None:
        self._publishers = publishers

    async def fetch(self, provider: ConfiguredProvider, query: _Query, call: Call) -> Rates:
        return await _source(provider).rates(query.part, call)

    def key(self, query: _Query) -> str:
        return f"rates/{query.part.name}"

    def check(self, query: _Query, value: Rates) -> Rates:
        if not any(map(any, checked_rates(value).pairs.values())):
            raise invalid("answered for other currencies")
        return value

    def enough(self, query: _Query, got: _Got) -> bool:
        readings = (_reading_of(one, got) for one in self._publishers)
        return any(one and not len(one.lost) and one.cache.state != "stale" for one in readings)

    def split(self, provider: ConfiguredProvider, query: _Query, got: _Got) -> Iterable[_Query]:
        own = [one for one in got if one.provider is provider]
        has_failed = any(not one.is_fresh and one.attempt and not one.attempt.outcome.answered for one in own)
        is_held = among(query.days, _days_in(one.value for one in own if one.is_fresh)).all()
        earlier = [one for one in got if one.provider is not provider]
        return [] if has_failed or is_held or self.enough(query, earlier) else [query]

    def is_settled(self, query: _Query, value: Rates, read_at: float) -> bool:
        return bool(among(query.days, _days_in([value])).all())


def rate_providers(providers: ProviderRegistry) -> list[ConfiguredProvider]:
    """Return the sources of rates in order of rank, whether they are on or off."""
    return ranked(providers.having(RateSource), "CN")


def values_funds(provider: ConfiguredProvider) -> bool:
    return _source(provider).values_funds


def publisher(
    provider: ConfiguredProvider, start: date, end: date, now: datetime, calendar: Calendar | None
) -> Publisher:
    """Find a source's business days. `calendar` is that of the market whose holidays it keeps, if any."""
    source = _source(provider)
    table = next(one for one in source.tables if one.dataset == FX_RATES)
    start, end = max(start, table.since or start), min(end, source.local_time(now).date() + DAY)
    holidays = {day for year in range(start.year, end.year + 1) for day in source.holidays(year)}
    own = Calendar("CN", start, start, frozenset(holidays | (calendar.holidays if calendar else set())))
    days = own.sessions(start, end)

    def out_by(moment: datetime, last: date) -> Days:
        local = source.local_time(moment)
        return days[span(days, start, min(last, local.date() - DAY * (local.time() < source.published_at)))]

    known = calendar.last if calendar else end  # a later weekday may be a holiday
    return Publisher(provider, table, days, out_by(now, end), out_by(now - _DUE_AFTER, known))


async def publishers_of(
    providers: Iterable[ConfiguredProvider], start: date, end: date, now: datetime, calendars: Calendars
) -> list[Publisher]:
    """Return those that have published any rates on these days."""
    found = []
    for provider in providers:
        market = _source(provider).closes_with
        found.append(publisher(provider, start, end, now, await calendars.known(market) if market else None))
    return [one for one in found if len(one.published)]


async def read_rates(
    router: Router, publishers: Sequence[Publisher], budget: Budget
) -> tuple[RateReading | None, list[Attempt]]:
    """Return the first source's rates that are whole and fresh, or else those that lack the fewest days."""
    route = [[(one.provider, query)] for one in publishers for query in _queries(one, router.clock())]
    got = await router.ask(RateRead(publishers), route, budget)
    readings = filter(None, (_reading_of(one, got) for one in publishers))
    best = min(readings, key=lambda one: (len(one.lost), one.cache.state == "stale"), default=None)
    return best, [one.attempt for one in got if one.attempt]


def _reading_of(publisher: Publisher, got: _Got) -> RateReading | None:
    own = [one for one in got if one.provider is publisher.provider and one.value]
    if not own:
        return None
    own.sort(key=lambda one: one.query.part.start)
    cache = CacheInfo.of_parts([one.cache for one in own], own[-1].cache.age_seconds)
    parts = [one.value for one in own if one.value]
    return RateReading(publisher, parts, publisher.due[~among(publisher.due, _days_in(parts))], cache)


def _queries(publisher: Publisher, now: datetime) -> Iterable[_Query]:
    source, days = _source(publisher.provider), publisher.published
    first, last = ends_of(days)
    for part in source.rate_parts(first, last, source.local_time(now).date()):
        yield _Query(part, days[span(days, part.start, part.end)])


def _days_in(parts: Iterable[Rates | None]) -> Days:
    return union(days_of(()), *(np.sort(np.array(part.days, np.int64)) for part in parts if part))


def _source(provider: ConfiguredProvider) -> RateSource:
    return cast(RateSource, provider.adapter)


def small_request(provider: ConfiguredProvider, day: date, today: date) -> ProviderRequest[_Query, Rates]:
    """Return the one request that holds the rates of a recent day."""
    part = _source(provider).rate_parts(day, day, today)[0]
    return ProviderRequest(RateRead(()), provider, _Query(part, days_of(())))
