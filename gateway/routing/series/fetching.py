"""Asks each provider only for the days that the store lacks, and stores what it gives."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from datetime import date
from functools import partial
from weakref import proxy

from ....bridges.call import Spawn
from ....contracts.outcomes import Outcome, VendorFailure
from ....contracts.reading import PastRead
from ....contracts.request import Query
from ....contracts.series import Factors, Series
from ....policies.freshness import Doubts, spanning
from ....policies.renewal import Overlap, Stretch, new_stretch
from ....policies.splicing import annotated_like, are_same, first_unannotated, joined
from ....policies.votes import votes
from ...storage.series_store import SeriesStore, Value
from .replies import Replies, Slot, is_empty
from .stored import StoredSeries, StoredValue

Ask = Callable[[Query], Awaitable[Value]]


class Fetcher:
    """One request's dealings with the store. Without `stored`, everything is read anew."""

    def __init__(
        self,
        store: SeriesStore,
        spawn: Spawn,
        replies: Replies,
        stored: StoredSeries | None,
        trusted: Collection[Slot] = (),
    ) -> None:
        """The `trusted` are not asked again for days that are in doubt, since they have just given them."""
        self._store, self._spawn, self._query = store, spawn, replies.plan.query
        self._replies: Replies = proxy(replies)  # it holds this, and a cycle would keep every series alive
        self._stored = stored
        self._held: dict[Slot, StoredValue] = {}
        self.ready: dict[Slot, Value] = {}  # values that serve the request as they are
        self._read_from: dict[Slot, date] = {}  # for each value in use, the first of its newly read days
        self._unwritten: dict[Slot, StoredValue] = {}
        self._has_ended = False
        if stored is None:
            return
        current = stored.current()
        if stored.are_disputed(held := stored.to_extend() | current):
            return
        self._held = held
        for slot, one in current.items():
            is_sound = slot in trusted or not one.stretch.first_doubt(self._query)
            if is_sound and not is_empty(value := one.within(self._query)):
                self.ready[slot], self._read_from[slot] = value, date.max

    @property
    def renews(self) -> bool:
        """Whether two upstreams' series are stored, so that a third is needed only if they fail."""
        return votes(source for source, kind in self._held if kind == "series") > 1

    async def fetch(self, slot: Slot, ask: Ask) -> Value:
        """Return the provider's values for the whole request. `ask` reads and checks a range of days."""
        held, query, adapter = self._held.get(slot), self._query, self._replies.adapter(slot[0])
        renewal = self._stored and self._stored.renewal
        if not (held and renewal and renewal.may_extend(held.stretch)):
            value = await ask(query)
        elif isinstance(held.value, Factors):
            value = await _list_anew(held.stretch, held.value, query, ask)
        else:
            overlaps = renewal.lacking(held.stretch, held.value, runs_to_today=adapter.reads_run_to_today)
            if overlaps and (extended := await self._extended(slot, held, overlaps, ask)):
                newest = overlaps[0]
                self._keep(slot, extended, newest.first if newest.query.start == newest.first else date.max)
                return extended.within(query)
            value = await ask(query)
        self._keep(slot, StoredValue(self._stretch(slot, value, query), value), date.min)
        return value

    def doubted(self, doubts: Doubts) -> set[Slot]:
        """Return the reads whose stored days are now in doubt. The vendor may have put them right since."""
        return {
            slot
            for slot, read_from in self._read_from.items()
            if read_from > date.min
            if (first := self._judged(self._held[slot], doubts).first_doubt(self._query))
            and first < read_from
        }

    @property
    def in_use(self) -> set[Slot]:
        return set(self._read_from)

    async def finish(self, doubts: Doubts, read: PastRead | None) -> None:
        """Store what has come, with what the answer has shown of it. What comes later is stored by itself."""
        new = [(self._judged(held, doubts), held.value) for held in self._unwritten.values()]
        judged = [self._judged(self._held[slot], doubts) for slot in self.ready]
        self._has_ended = True
        if new or read or (doubts.closes or doubts.events):
            await self._store.write(self._replies.route.key, new, judged, read)

    def abandon(self) -> None:
        """Store what has come, though the request has been given up."""
        if not self._has_ended:
            self._has_ended = True
            self._write_behind(*self._unwritten.values())

    async def _extended(
        self, slot: Slot, held: StoredValue, overlaps: list[Overlap], ask: Ask
    ) -> StoredValue | None:
        """Return the stored series with the days that it lacked, or None if the vendor has revised it."""
        stretch, series = held
        assert isinstance(series, Series)
        for query, first, last in overlaps:
            try:
                new = await ask(query)
            except VendorFailure as failure:
                # It has lost the overlap, but may have older days. A scarce one is not asked twice.
                if failure.outcome is Outcome.EMPTY and not self._replies.adapter(slot[0]).is_scarce:
                    return None
                raise
            own = self._stretch(slot, new, query)
            if not (isinstance(new, Series) and are_same(series, new, first, last)):
                # The correction must retire the stored days even if the whole read fails.
                await self._store.write(self._replies.route.key, [(own, new)])
                return None
            if query.start < first:
                stretch, series = replace(stretch, start=query.start), joined(new, series, last, newer=new)
            else:
                series = joined(series, new, last, newer=new)
                stretch = replace(
                    stretch, end=own.end, settled_through=own.settled_through, renewed_at=own.renewed_at
                )
        return StoredValue(stretch, series)

    def _stretch(self, slot: Slot, value: Value, query: Query) -> Stretch:
        replies = self._replies
        return new_stretch(replies.identity(slot[0]), value, query, replies.calendar, replies.now)

    def _judged(self, held: StoredValue, doubts: Doubts) -> Stretch:
        days = [*(doubts.closes or ())] if isinstance(held.value, Series) else []
        if isinstance(held.value, Factors) or held.value.factors:
            days += doubts.events or ()
        return held.stretch.judged(self._query, spanning(days), doubts.unconfirmed_from)

    def _keep(self, slot: Slot, held: StoredValue, read_from: date) -> None:
        if self._has_ended:
            self._write_behind(held)
        else:
            self._unwritten[slot], self._read_from[slot] = held, read_from

    def _write_behind(self, *held: StoredValue) -> None:
        if held:
            self._spawn(partial(self._store.write, self._replies.route.key, held))


async def _list_anew(stretch: Stretch, stored: Factors, query: Query, ask: Ask) -> Value:
    """Read a list whole, since any event may be restated. Only new ones need a second request for details."""
    if stretch.start > query.start:
        return await ask(query)
    factors = await ask(
        replace(query, annotated_before=first_unannotated(stored, query.shown_from, stretch.end))
    )
    return annotated_like(factors, stored) if isinstance(factors, Factors) else factors
