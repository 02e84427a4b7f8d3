"""Finds in the store what each provider of a route holds for one request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

from ....contracts.reading import Candidate, Source
from ....contracts.request import Query
from ....contracts.series import Series
from ....policies.corroboration import still_stands
from ....policies.renewal import Renewal, Stretch, days_held
from ....policies.splicing import corrects, cut, cut_factors
from ...storage.series_store import SeriesIndex, SeriesStore, Value
from .replies import Replies, Slot


class StoredValue(NamedTuple):
    stretch: Stretch
    value: Value

    def within(self, query: Query) -> Value:
        if isinstance(self.value, Series):
            return cut(self.value, query.start, query.end)
        return cut_factors(self.value, query.start)  # later events show which prices are adjusted


@dataclass(frozen=True)
class StoredSeries:
    """The stored stretches that overlap a request, and that their own provider has not corrected since."""

    renewal: Renewal
    index: SeriesIndex
    by_slot: Mapping[Slot, list[StoredValue]]  # newest first
    unreadable: Sequence[Stretch]

    @classmethod
    async def load(
        cls, store: SeriesStore, replies: Replies, index: SeriesIndex, reuse_for: timedelta
    ) -> "StoredSeries":
        query, slots = replies.plan.query, replies.slots()
        own = [one for one in index.stretches if (one.provider, one.kind) in slots]
        later = {
            one: [
                other
                for other in own
                if (other.provider, other.kind) == (one.provider, one.kind)
                if other.days_shared(one.start, one.end) and index.was_read_since(other, one)
            ]
            for one in own
            if one.days_shared(query.start, query.end)
        }
        values = await store.load(replies.route.key, chain(later, *later.values()))
        by_slot: dict[Slot, list[StoredValue]] = {}
        for one, others in later.items():
            # A later one that cannot be loaded, or not yet, may hold a correction.
            if one in values and all(o in values and not corrects(values[o], values[one]) for o in others):
                by_slot.setdefault(slots[one.provider, one.kind], []).append(StoredValue(one, values[one]))
        renewal = Renewal(query, replies.calendar, replies.now, reuse_for)
        return cls(renewal, index, by_slot, [one for one in later if one not in values])

    def current(self) -> dict[Slot, StoredValue]:
        """Return for each provider the stretch that serves the request as it is."""
        return self._best(lambda one: self.renewal.serves(one.stretch) and self._fits(one), self._days_held)

    def at_any_age(self) -> dict[Slot, StoredValue]:
        return self._best(lambda one: one.stretch.was_read_by(self.renewal.now), self._days_held)

    def to_extend(self) -> dict[Slot, StoredValue]:
        query = self.renewal.query
        return self._best(
            lambda one: self.renewal.may_extend(one.stretch) and self._fits(one),
            lambda one: one.stretch.days_shared(query.start, query.end),
        )

    def are_disputed(self, chosen: Mapping[Slot, StoredValue], served: str | None = None) -> bool:
        """Tell whether a later read of some of the days disputes the chosen closes, or those of `served`."""
        series = {source: held for (source, kind), held in chosen.items() if kind == "series"}
        others = [
            (source, one)
            for (source, kind), held in self.by_slot.items()
            for one in reversed(held)
            if kind == "series" and one is not series.get(source)
        ]
        is_since = self.index.was_read_since
        for source, own in series.items():
            if served not in (None, source.name):
                continue
            if any(one.kind == "series" and is_since(one, own.stretch) for one in self.unreadable):
                return True
            if later := [
                _candidate(other, one) for other, one in others if is_since(one.stretch, own.stretch)
            ]:
                older = [_candidate(*one) for one in series.items()]
                if not still_stands(source.name, older, later, self.renewal.query):
                    return True
        return False

    def _fits(self, held: StoredValue) -> bool:
        return not (
            isinstance(held.value, Series) and self.renewal.may_be_cut_short(held.stretch, held.value)
        )

    def _days_held(self, held: StoredValue) -> int:
        return days_held(held.value, self.renewal.query.start, self.renewal.query.end)

    def _best(
        self, is_usable: Callable[[StoredValue], bool], merit: Callable[[StoredValue], int]
    ) -> dict[Slot, StoredValue]:
        usable = {slot: list(filter(is_usable, held)) for slot, held in self.by_slot.items()}
        return {slot: max(held, key=merit) if held[1:] else held[0] for slot, held in usable.items() if held}


def _candidate(source: Source, held: StoredValue) -> Candidate:
    assert isinstance(held.value, Series)
    return Candidate(source, held.value)
