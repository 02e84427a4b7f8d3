"""Holds the series and events in hand for one request, whether a vendor or the store gave them."""

from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from ....contracts.answer import Attempt
from ....contracts.errors import counted
from ....contracts.outcomes import Outcome
from ....contracts.reading import Candidate, Source, SourcedFactors
from ....contracts.request import Query
from ....contracts.series import Factors, Series
from ....policies.adjusted_series import adjusted_series
from ....policies.adjustment import ValidFactors
from ....policies.assessment import factors_for
from ....policies.calendar import Calendar
from ....policies.planning import Plan
from ....policies.ranking import Choice, choose
from ....policies.renewal import Kind
from ....providers import Provider
from ..read import Budget
from ..registry import ProviderRegistry, SeriesRoute

NO_ROWS = "has no rows for this code and range"

Slot = tuple[Source, Kind]  # one provider's series, or its separate list of events


class PlannedRead(NamedTuple):
    plan: Plan
    route: SeriesRoute
    calendar: Calendar
    now: datetime
    budget: Budget


def is_empty(value: Series | Factors) -> bool:
    return isinstance(value, Series) and value.is_empty


def last_day(series: Series) -> date:
    """Return the last day that a checked series has a bar for or calls suspended, or else `date.min`."""
    return max((series.bars.day(-1) if series.bars else date.min, *series.suspended[-1:]))


def slot_of(
    providers: ProviderRegistry, route: SeriesRoute, query: Query, source: Source, *, factors: bool
) -> Slot:
    """Return the read that gives a source's prices or its factors, which may come with its prices."""
    if not factors:
        return source, "series"
    provider = providers[source.name]
    together = provider.adapter.factors_come_with_series and source in route.factors
    return source, "series" if together and provider.serves(query) else "factors"


class Replies:
    def __init__(self, providers: ProviderRegistry, planned: PlannedRead) -> None:
        self.plan, self.route, self._calendar, self.now, self.budget = planned
        self._providers = providers
        self._prices: dict[str, Series] = {}
        self._lists: dict[str, Factors] = {}
        self._candidates: tuple[Candidate, ...] | None = None
        self._last_weighed: tuple[Choice, object, ValidFactors | None] | None = None
        self._choices: dict[object, Choice | None] = {}
        self._adjusted: dict[object, dict[str, str]] = {}
        self._found: dict[object, tuple[SourcedFactors, ...]] = {}

    def add(self, name: str, value: Series | Factors) -> None:
        self._candidates = None
        if isinstance(value, Series):
            self._prices[name] = value
        else:
            self._lists[name] = value

    @property
    def calendar(self) -> Calendar:
        return self._calendar

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        if self._candidates is None:
            adjusted = self.adjusted
            self._candidates = tuple(one for one in self._received if one.source.name not in adjusted)
        return self._candidates

    @property
    def choice(self) -> Choice | None:
        return self._choose(self.candidates)

    @property
    def found(self) -> tuple[SourcedFactors, ...]:
        """The factors in hand, best-ranked first. Those that came with adjusted prices do not count."""
        if (state := self._state) not in self._found:
            refused = {
                name for name in self.adjusted if self._providers[name].adapter.factors_come_with_series
            }
            kept = (one for one in self._received_factors if one.source not in refused)
            last = self.plan.last_day
            self._found[state] = tuple(replace(one, factors=one.factors.up_to(last)) for one in kept)
        return self._found[state]

    @property
    def adjusted(self) -> dict[str, str]:
        """The sources whose prices have turned out to be adjusted, each with one that has them as traded."""
        if (state := self._state) not in self._adjusted:
            received, factors = self._received, self._received_factors
            choice = self._choose(received) if factors and len(received) > 1 else None
            is_disputed = choice and choice.finding.report.disputes
            self._adjusted[state] = adjusted_series(received, factors, self.plan.query) if is_disputed else {}
        return self._adjusted[state]

    def weighed(self, choice: Choice) -> ValidFactors | None:
        """Return the factors for this choice. They are weighed again only once more has arrived."""
        found, last = self.found, self._last_weighed
        if last is None or last[0] is not choice or last[1] != found:
            last = self._last_weighed = choice, found, factors_for(choice, found, self.candidates)
        return last[2]

    def adapter(self, source: Source) -> Provider:
        return self._providers[source.name].adapter

    def brings_factors(self, source: Source) -> bool:
        """Return whether one read gives this provider's series and its factors."""
        return self.slot(source, factors=True)[1] == "series"

    def lists_payouts(self, source: Source) -> bool:
        """Tell whether it gives the cash and split of events that other sources know only by their ratio."""
        return self.plan.instrument.exchange in self.adapter(source).expectations.cash.split()

    def slot(self, source: Source, *, factors: bool = False) -> Slot:
        return slot_of(self._providers, self.route, self.plan.query, source, factors=factors)

    def slots(self) -> dict[tuple[str, Kind], Slot]:
        """Return every read that the route allows, by the names under which it is stored."""
        slots = [self.slot(source) for source in self.route.series]
        slots += [self.slot(source, factors=True) for source in self.route.factors if self.plan.has_events]
        return {(self.identity(source), kind): (source, kind) for source, kind in slots}

    def identity(self, source: Source) -> str:
        return self._providers[source.name].identity

    def graded(self, attempt: Attempt) -> Attempt:
        """Return an attempt at a series, which stays `ok` only if that is complete."""
        if traded := self.adjusted.get(attempt.provider):
            detail = (
                f"gave adjusted prices, not prices as traded: they are {traded}'s, scaled by known events"
            )
            return attempt.with_outcome(Outcome.INVALID_RESULT, detail)
        choice = self.choice
        own = next((one for one in choice.ranked if one.name == attempt.provider), None) if choice else None
        if own is None or own.complete:
            return attempt
        if not own.bars:
            return attempt.with_outcome(Outcome.EMPTY, "has no rows in the range")
        days = counted(len(own.covered.unexplained), "trading day")
        return attempt.with_outcome(Outcome.PARTIAL, f"lacks {days}")

    def for_factors(self, source: Source, attempt: Attempt) -> Attempt:
        """Return an attempt as one at the factors, which a series may have come without."""
        if self.brings_factors(source) and (series := self._prices.get(source.name)):
            if source.name in self.adjusted:
                attempt = self.graded(attempt)
            elif series.factors is None:
                attempt = attempt.with_outcome(Outcome.EMPTY, None)
        return attempt.model_copy(update={"purpose": "factors"})

    @property
    def _state(self) -> tuple[int, int]:
        return len(self._prices), len(self._lists)

    @property
    def _received(self) -> tuple[Candidate, ...]:
        prices = self._prices
        return tuple(Candidate(one, prices[one.name]) for one in self.route.series if one.name in prices)

    @property
    def _received_factors(self) -> list[SourcedFactors]:
        received = []
        for source in self.route.factors if self.plan.has_events else ():
            series = self._prices.get(source.name)
            factors = (
                series.factors if series and self.brings_factors(source) else self._lists.get(source.name)
            )
            if factors:
                from_nav = self.plan.basis == "market_price" and self.adapter(source).factors_from_nav
                received.append(SourcedFactors(source.name, factors, from_nav, source.upstream))
        return received

    def _choose(self, candidates: tuple[Candidate, ...]) -> Choice | None:
        if (state := (id(self.calendar), *(one.source.name for one in candidates))) not in self._choices:
            self._choices[state] = choose(self.plan, candidates, self.calendar, self.now)
        return self._choices[state]
