"""Finds what a US company's filings had stated by the end of a day."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ..contracts.filings import CompanyFacts, Fact
from .calendar import DAY
from .us_figures import ASSETS, BY_NAME, EPS, NET_INCOME

_ANNUAL_FORMS = frozenset(("10-K", "10-KT", "20-F", "40-F"))
_DOMESTIC_FORMS = frozenset(("10-K", "10-KT", "10-Q", "10-QT"))
# An 8-K can recast earlier statements. Proxies and prospectuses only quote figures, often in other units.
_FORMS = _ANNUAL_FORMS | _DOMESTIC_FORMS | {"8-K", "6-K"}
# In days. A quarter has from 12 to 17 weeks, and a year 52 or 53.
_SPANS = {"quarter": (80, 120), "6 months": (165, 200), "9 months": (250, 285), "year": (357, 378)}
_ROUNDING = 0.001  # as when a company goes from thousands to millions


class FiscalPeriod(NamedTuple):
    start: date | None  # None for a balance
    end: date

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1 if self.start else 0

    def is_a(self, span: str) -> bool:
        return _SPANS[span][0] <= self.days <= _SPANS[span][1]


class Stated(NamedTuple):
    """The standing value of one concept for one period."""

    concept: str
    values: tuple[int | float, ...]  # several if the filings of the last day disagree
    days: tuple[date, ...]  # on which it has been filed since it last changed
    was: int | float | None = None  # before that change
    is_derived: bool = False

    @property
    def value(self) -> int | float | None:
        return self.values[0] if len(self.values) == 1 else None

    @property
    def has_changed_much(self) -> bool:
        """Whether it was restated by more than a change of rounding would explain."""
        return self.was is not None and not _is_near([self.was], self.values)


# The values that were filed on each day, oldest day first.
_History = dict[date, tuple[int | float, ...]]


class FiledFacts:
    """This holds one company's facts. No method sees one that was filed after `day`."""

    def __init__(self, company: CompanyFacts, day: date) -> None:
        self._company, self.day = company, day
        self._histories: dict[tuple[str, str], dict[FiscalPeriod, _History]] = {}

    def facts(self, concept: str, unit: str) -> list[Fact]:
        every = self._company.facts(concept, unit)
        return [one for one in every if one.filed <= self.day and _base(one.form) in _FORMS]

    def concepts(self, is_wanted: Callable[[str], bool] = bool) -> list[str]:
        return [concept for concept in filter(is_wanted, self._company.concepts) if self.units(concept)]

    @property
    def has_filed(self) -> bool:
        return any(filed <= self.day and _base(form) in _FORMS for filed, form in self._company.filings)

    @property
    def first_period(self) -> date | None:
        return min((fact.end for _, fact in self._main_facts), default=None)

    def units(self, concept: str) -> list[str]:
        """Return the concept's units, the most used first."""
        counts = {unit: len(self.facts(concept, unit)) for unit in self._company.concepts.get(concept, ())}
        return [unit for unit, count in Counter(counts).most_common() if count]

    def figures(self, concepts: Sequence[str], unit: str) -> dict[FiscalPeriod, Stated]:
        """Return each period's figure, under the first of the concepts that has one.

        A later concept takes over where it was filed later, since a company that changes concepts restates
        under the new one only. It never does where filings show that the two mean different things.
        """
        chosen: dict[FiscalPeriod, tuple[str, _History]] = {}
        for concept in concepts:
            for period, history in self._history(concept, unit).items():
                name, held = chosen.setdefault(period, (concept, history))
                together = [held[day] == history[day] for day in held.keys() & history.keys()]
                if all(together) and (together or not self._differ(name, concept, unit)):
                    name = concept if max(history) > max(held) else name
                    chosen[period] = name, dict(sorted((held | history).items()))
        return {period: _standing(concept, history) for period, (concept, history) in chosen.items()}

    def derived_quarters(self, concepts: Sequence[str], unit: str) -> dict[FiscalPeriod, Stated]:
        """Return the quarters that are the difference of two spans from one start, on the same basis.

        A quarter whose spans may be on different bases has no value.
        """
        figures, found = self.figures(concepts, unit), {}
        spans = sorted(one for one in figures if any(map(one.is_a, _SPANS)))
        changes = {day for concept in concepts for day in self._restatements(concept, unit)}
        for short, long in pairwise(spans):
            quarter = FiscalPeriod(short.end + DAY, long.end)
            if short.start == long.start and quarter.is_a("quarter"):
                whole, part = figures[long], figures[short]
                is_one_basis = any(
                    not any(min(one, other) < day <= max(one, other) for day in changes)
                    for one in whole.days
                    for other in part.days
                )
                is_one_thing = self._agree(whole.concept, part.concept, unit) and not (
                    may_be_mistagged(figures, long) or may_be_mistagged(figures, short)
                )
                values: tuple[int | float, ...] = ()
                if is_one_basis and is_one_thing and whole.value is not None and part.value is not None:
                    values = (round(whole.value - part.value, 2),)
                known = max(whole.days[0], part.days[0])
                days = known, max(known, min(whole.days[-1], part.days[-1]))
                found[quarter] = Stated(whole.concept, values, days, is_derived=True)
        return found

    def span(self, period: FiscalPeriod) -> str:
        """Name the period's length. Twelve months that end in mid-year are not a fiscal year."""
        name = next(filter(period.is_a, _SPANS), f"{period.days} days" if period.start else "instant")
        return "12 months" if name == "year" and period.end not in self.year_ends else name

    @cached_property
    def year_ends(self) -> set[date]:
        annual = (fact for _, fact in self._main_facts if _base(fact.form) in _ANNUAL_FORMS)
        return {fact.end for fact in annual if FiscalPeriod(fact.start, fact.end).is_a("year")}

    @cached_property
    def reports(self) -> dict[date, bool]:
        """The last day of each report's own period, in order, and whether a report is due each quarter."""
        latest: dict[tuple[date, str], date] = {}
        for _, fact in self._main_facts:
            if _base(fact.form) in _ANNUAL_FORMS | _DOMESTIC_FORMS and fact.end <= fact.filed:
                latest[fact.filed, _base(fact.form)] = max(
                    fact.end, latest.get((fact.filed, _base(fact.form)), date.min)
                )
        return dict(sorted((end, form in _DOMESTIC_FORMS) for (_, form), end in latest.items()))

    @cached_property
    def currency(self) -> str | None:
        """The currency of the latest statements. A translation into dollars covers only their last period."""
        amounts = [(unit, fact) for unit, fact in self._main_facts if "/" not in unit]
        last = max((fact.filed for _, fact in amounts), default=None)
        latest = Counter(unit for unit, fact in amounts if fact.filed == last)
        overall = Counter(unit for unit, _ in amounts)
        return max(latest, key=lambda unit: (latest[unit], overall[unit], unit != "USD"), default=None)

    @cached_property
    def splits(self) -> list[date]:
        """The first filing after each split, which restated earnings per share but not the earnings."""
        currency, evidence = self.currency or "", []
        earnings = [self._history(concept, currency) for concept in NET_INCOME.concepts]
        for concept in EPS.concepts:
            for period, history in self._history(concept, EPS.unit(currency)).items():
                for (before, (old, *_)), (after, (new, *_)) in pairwise(history.items()):
                    is_rescaled = old * new > 0 and abs(old - new) > max(0.015, 0.04 * abs(new))
                    incomes = (one.get(period, {}) for one in earnings)
                    if is_rescaled and any(_is_near(one.get(before), one.get(after)) for one in incomes):
                        evidence.append((after, before))
        splits: list[date] = []
        for after, before in sorted(evidence):
            if not splits or before >= splits[-1]:  # otherwise it is the same split, seen in another period
                splits.append(after)
        return splits

    @cached_property
    def _main_facts(self) -> list[tuple[str, Fact]]:
        # Equity and cash are also given for odd days, such as that of a new accounting rule.
        figures = [one for one in BY_NAME.values() if one is ASSETS or one.name not in ("equity", "cash")]
        return [
            (unit, fact)
            for concept in (concept for figure in figures for concept in figure.concepts)
            for unit in self._company.concepts.get(concept, ())
            for fact in self.facts(concept, unit)
        ]

    def _history(self, concept: str, unit: str) -> dict[FiscalPeriod, _History]:
        if (concept, unit) not in self._histories:
            periods = self._histories[concept, unit] = {}
            for fact in sorted(self.facts(concept, unit), key=lambda one: one.filed):
                history = periods.setdefault(FiscalPeriod(fact.start, fact.end), {})
                history[fact.filed] = tuple(sorted({*history.get(fact.filed, ()), fact.value}))
        return self._histories[concept, unit]

    def _restatements(self, concept: str, unit: str) -> Iterator[date]:
        """Yield the days on which a filing changed any period's value by more than its rounding."""
        for history in self._history(concept, unit).values():
            for (_, old), (day, new) in pairwise(history.items()):
                if not _is_near(old, new, _ROUNDING):
                    yield day

    def _differ(self, concept: str, other: str, unit: str) -> bool:
        """Return whether any filing gave the two concepts different values for one period."""
        ours, theirs = self._history(concept, unit), self._history(other, unit)
        shared = ((ours[period], theirs[period]) for period in ours.keys() & theirs.keys())
        return any(one[day] != two[day] for one, two in shared for day in one.keys() & two.keys())

    def _agree(self, concept: str, other: str, unit: str) -> bool:
        """Return whether two concepts have shown themselves to be names for one figure."""
        ours, theirs = self._history(concept, unit), self._history(other, unit)
        shared = ours.keys() & theirs.keys()
        return bool(shared) and all({*ours[one].values()} & {*theirs[one].values()} for one in shared)


def may_be_mistagged(figures: Mapping[FiscalPeriod, Stated], period: FiscalPeriod) -> bool:
    """Return whether a span was changed to just the value of a shorter one, as under a wrong start date."""
    own = figures.get(period)
    if not (own and own.value and own.has_changed_much):
        return False
    shorter = (one for other, one in figures.items() if other.end == period.end and other.days < period.days)
    return any(one.value == own.value for one in shorter)


def _base(form: str) -> str:
    """Return the form that an amendment amends."""
    return form.removesuffix("/A")


def _is_near(old: Sequence[float] | None, new: Sequence[float] | None, share: float = 0.01) -> bool:
    return bool(old and new and abs(old[0] - new[0]) <= share * abs(new[0]))


def _standing(concept: str, history: _History) -> Stated:
    values, days = history[max(history)], list[date]()
    for day in reversed(history):
        if history[day] != values:
            break
        days.insert(0, day)
    earlier = [history[day][0] for day in history if day < days[0]]
    return Stated(concept, values, tuple(days), was=earlier[-1] if earlier else None)
