"""Gives each vendor its role in a snapshot's read of one symbol: leader, witness or reserve."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import accumulate
from zlib import crc32

from ....contracts.instrument import Instrument, InstrumentType, Market
from ....contracts.market import Stock
from ....contracts.reading import Source
from ....contracts.request import Query
from ....contracts.series import Series
from ....policies import selection
from ....policies.planning import Plan
from ....providers.daily import within
from ....providers.market import StockLister
from ...routing.market import day_sources
from ...routing.registry import ProviderRegistry, SeriesRoute, ranked
from ...routing.series.replies import Slot, slot_of
from .costs import Cost, cost_of_series, pace_for

MANY = 100  # symbols of one market and type
_WHOLE_MARKET = 8000  # stocks, with room for the reads that doubts add
_AROUND_LISTING = timedelta(days=90)  # a witness's bars there show that the list's dates are wrong

Group = tuple[Market, InstrumentType]
_MAINLAND_STOCKS: Group = ("CN", "stock")


def group_of(instrument: Instrument) -> Group:
    return instrument.market, instrument.type


@dataclass(frozen=True)
class VendorRoles:
    """The part of each vendor in one symbol's read. It depends on neither timing nor the other symbols."""

    plan: Plan
    route: SeriesRoute
    first: Sequence[Slot]  # the reads that a sound result needs
    facts: Source | None  # it has the daily facts, and whole-market days
    listed_by: Source | None = None  # its series takes the name and dates of `listing`
    listing: Stock | None = None
    is_one_of_many: bool = False  # otherwise the rest are empty
    needed: Sequence[Slot] = ()  # no fallback takes their place while their vendor is down
    witnesses: Sequence[Source] = ()  # those that may check the prices as a matter of course
    reserve: frozenset[str] = frozenset()  # paid or scarce, and so asked only about doubts

    def query_for(self, name: str) -> Query:
        """Return what the provider of this name is asked."""
        listing = self.listing if self.listed_by and self.listed_by.name == name else None
        query = replace(self.plan.query, wants_facts=True, listing=listing)
        is_witness = any(one.name == name and (one, "series") not in self.needed for one in self.witnesses)
        if not (is_witness and self.listing):
            return query
        # A vendor that pages by date would be sent a request for every few years in which nothing traded.
        start = max(query.start, self.listing.listed - _AROUND_LISTING)
        end = min(query.end, (self.listing.delisted or query.end) + _AROUND_LISTING)
        return replace(query, start=start, end=end) if start <= end else query

    def outlives_listing(self, series: Series) -> bool:
        """Tell whether a series has bars outside the dates that the list of stocks gives."""
        if (stock := self.listing) is None:
            return False
        return len(within(series.bars, stock.listed, stock.delisted or date.max)) < len(series.bars)

    def costs(self, providers: ProviderRegistry) -> list[Cost]:
        return [
            cost_of_series(providers[source.name], self.query_for(source.name), factors=kind == "factors")
            for source, kind in self.first
        ]


class RoleChooser:
    """Chooses the roles for each symbol of one build. Where there are many, it spares the vendors."""

    def __init__(
        self,
        providers: ProviderRegistry,
        stocks: Mapping[str, Stock] | None,
        instruments: Iterable[Instrument],
        is_universe: bool,
    ) -> None:
        self._providers, self._stocks, self._is_universe = providers, stocks or {}, is_universe
        self._many = {group for group, size in Counter(map(group_of, instruments)).items() if size > MANY}
        if stocks is not None:
            self._many.add(_MAINLAND_STOCKS)
        self._day_sources = [one.name for one in day_sources(providers)]
        listers = ranked((one for one in providers.having(StockLister) if one.enabled), "CN")
        self._lister = listers[0].name if listers else None

    def roles(self, plan: Plan) -> VendorRoles:
        route = self._providers.series_route(plan.query, None)
        if not route.series:
            return VendorRoles(plan, route, (), None)
        group, symbol = group_of(plan.instrument), plan.instrument.symbol
        names = self._day_sources if group == _MAINLAND_STOCKS else ()
        facts = next((one for name in names for one in route.series if one.name == name), None)
        if facts and self._is_universe:
            route = _led_by(facts, route)
            facts = route.series[0]
        leader = route.series[0]
        # Outside a universe the list only saves requests, so it stands in for nobody but its own vendor.
        listed_by = leader if self._is_universe else facts if facts and facts.name == self._lister else None
        roles = VendorRoles(plan, route, (), facts, listed_by, self._stocks.get(symbol))
        events = [slot_of(self._providers, route, plan.query, one, factors=True) for one in route.factors]
        events = events if plan.has_events else []
        prices = [one for one in route.series if one.tier == leader.tier]
        if group in self._many:
            needed = [*_of_series(leader, facts), *events[:1]]
            reserve = {one.name for one in (*route.series, *route.factors) if self._is_costly(one)}
            reserve -= {source.name for source, _ in needed}
            others = [one for one in route.series if one.upstream != leader.upstream]
            others = [one for one in others if one.name not in reserve]
            roles = replace(
                roles, is_one_of_many=True, needed=needed, witnesses=others, reserve=frozenset(reserve)
            )
            events = [slot for slot in events if slot[0].name not in reserve]
            is_witnessed = any(source in others for source, kind in needed if kind == "series")
            prices = [leader, *(() if is_witnessed else self._spread(others, leader, plan.query))]
        first = [*_of_series(*selection.several_to_ask(prices, (), 2), facts), *self._first_events(events)]
        return replace(roles, first=list(dict.fromkeys(first)))

    def _first_events(self, events: Sequence[Slot]) -> list[Slot]:
        """Return the best read of events, and the next from another upstream if that costs little."""
        if not events:
            return []
        best = events[0][0]
        others = [slot for slot in events if slot[0].upstream != best.upstream][:1]
        return [events[0], *(s for s in others if s[0].tier == best.tier and not self._is_costly(s[0]))]

    def _is_costly(self, source: Source) -> bool:
        adapter = self._providers[source.name].adapter
        return adapter.is_scarce or adapter.is_rationed or adapter.expectations.paid

    def _spread(self, witnesses: Sequence[Source], leader: Source, query: Query) -> list[Source]:
        """Pick one witness by the symbol, so that each has a share of all symbols that suits its speed."""
        able = [one for one in witnesses if one.tier == leader.tier]
        if len(able) < 2:
            return able
        providers = self._providers.named(one.name for one in able)
        # The declared paces are used, so that the user's own do not choose who is heard.
        speeds = [1 / cost_of_series(one, query, pace=pace_for(one, query)).seconds for one in providers]
        limits = [one.adapter.effort_of(query, factors=False).most_as_witness for one in providers]
        shares = [
            min(speed / sum(speeds), (limit or _WHOLE_MARKET) / _WHOLE_MARKET)
            for speed, limit in zip(speeds, limits, strict=True)
        ]
        lot = crc32(query.instrument.symbol.encode()) / 2**32
        drawn = (one for one, bound in zip(able, accumulate(shares), strict=True) if lot < bound)
        unlimited = (one for one, limit in zip(able, limits, strict=True) if limit is None)
        return [next(drawn, None) or next(unlimited, able[0])]


def _of_series(*sources: Source | None) -> list[Slot]:
    return [(source, "series") for source in sources if source]


def _led_by(leader: Source, route: SeriesRoute) -> SeriesRoute:
    """Rank a source's prices, and its events if it has any, before all others."""
    if rivals := [one for one in route.series if one != leader]:
        tier, priority = min(one.tier for one in rivals), min(one.priority for one in rivals) - 1
        leader = replace(leader, tier=min(leader.tier, tier), priority=min(leader.priority, priority))

    def led(sources: Sequence[Source]) -> Sequence[Source]:
        others = [one for one in sources if one.name != leader.name]
        return sources if len(others) == len(sources) else [leader, *others]

    return replace(route, series=led(route.series), factors=led(route.factors))
