"""The rates that convert a comparison into one currency. One source gives them all."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

import anyio

from ....contracts.answer import Attempt
from ....contracts.arrays import Days, Floats, days_of, union
from ....contracts.errors import counted
from ....contracts.notices import Notice, coded
from ....contracts.rates import Pair
from ....policies import messages
from ....policies.as_of import end_of
from ....policies.comparison import Measured
from ....policies.conversion import Conversion, without_spikes
from ....providers.rates import FX_RATES, RateSource
from ...routing.rates import (
    STALE,
    RateReading,
    publisher,
    publishers_of,
    rate_providers,
    read_rates,
    values_funds,
)
from ...routing.registry import how_to_enable
from ..operation import Context

if TYPE_CHECKING:
    from ...snapshots.snapshot import Snapshot

_BEFORE_THE_START = timedelta(days=45)  # a return starts from an earlier close, and that from an earlier rate


class Converter:
    """Converts to one currency. It reads the rates when they are first needed, and only once."""

    def __init__(
        self, context: Context, currency: str, start: date, end: date, *, at_fund_rates: bool
    ) -> None:
        self._context, self.currency, self._at_fund_rates = context, currency, at_fund_rates
        self._start, self._end = start - _BEFORE_THE_START, min(end, context.as_of or end)
        self._reading: RateReading | None = None
        self._why_none: str | None = None
        self._passed_over: Sequence[Attempt] = ()
        self._lock, self._conversions = anyio.Lock(), dict[str, Conversion]()
        self.source: str | None = None

    async def read(self) -> None:
        async with self._lock:
            if not (self._context.snapshot or self._reading or self._why_none):
                await self._read()

    async def conversion(self, own: str | None) -> Conversion | None:
        """Return how to convert from an instrument's currency, or None if there is no need."""
        if own == self.currency:
            return None
        pair = Pair(own or "unknown", self.currency)
        if own is None:
            return Conversion(pair, why_none="No source gave its currency, so it cannot be converted.")
        await self.read()
        if own not in self._conversions:
            snapshot = self._context.snapshot
            self._conversions[own] = self._frozen(snapshot, pair) if snapshot else self._live(pair)
        return self._conversions[own]

    @property
    def flaws(self) -> list[Notice]:
        """What is wrong with the rates that were used, which makes the comparison partial."""
        if not (self.source and (reading := self._reading)):
            return []
        flaws = []
        if len(lost := reading.lost):
            first = date.fromordinal(lost[0])
            days = counted(len(lost), "business day")
            text = f"{self.source}'s rates of {days} could not be read, first {first}."
            flaws.append(Notice("incomplete", text))
        return flaws + [STALE] * (reading.cache.state == "stale")

    def notices(self, everyone: Sequence[Measured]) -> list[Notice]:
        if self.source is None:
            return []
        carried, oldest = days_of(()), 0
        for figures, performance in everyone:
            if (
                performance
                and performance.values
                and (used := self._conversions.get(str(figures.converted_from)))
            ):
                ages = used.ages(performance.values.days)
                carried = union(carried, performance.values.days[ages > 0])
                oldest = max(oldest, int(ages.max()))
        said = (
            f"Converted to {self.currency} at {self.source}'s daily rates, which are not taken at the closes."
        )
        if oldest:
            days, age = counted(len(carried), "day"), counted(oldest, "day")
            said += f" On {days} without a rate, the last one is used, at most {age} old."
        if self._at_fund_rates and self._reading and not values_funds(self._reading.publisher.provider):
            said += " Most funds are valued at the central parity, so these raise the tracking error."
        passed_over = messages.causes(self._passed_over)
        fallback = coded("fallback", [passed_over and f"Other rates could not be read: {passed_over}."])
        return [Notice("rates", said), *fallback, *self.flaws]

    async def _read(self) -> None:
        context, providers = self._context, rate_providers(self._context.providers)
        if steps := how_to_enable(providers):
            self._why_none = f"No enabled provider has exchange rates. Enable one: {steps}."
            return
        enabled = [one for one in providers if one.enabled]
        if self._at_fund_rates:
            enabled.sort(key=values_funds, reverse=True)
        publishers = await publishers_of(enabled, self._start, self._end, context.now, context.calendars)
        self._reading, attempts = await read_rates(context.router, publishers, context.budget())
        if self._reading:
            self._passed_over = [
                one for one in attempts if one.provider != self._reading.publisher.provider.name
            ]
        elif not publishers:
            self._why_none = "No enabled provider has exchange rates for these days."
        elif context.cache == "only":
            self._why_none = "The cache has no fresh exchange rates. Ask again with `cache = auto`."
        else:
            causes, step = messages.causes(attempts), messages.next_step(attempts)
            self._why_none = f"The exchange rates could not be read: {causes}. {step}"

    def _live(self, pair: Pair) -> Conversion:
        if (reading := self._reading) is None:
            return Conversion(pair, why_none=self._why_none or "")
        self.source = reading.publisher.provider.name
        return Conversion(pair, *without_spikes(pair, *reading.of(pair)), reading.publisher.business_days)

    def _frozen(self, snapshot: "Snapshot", pair: Pair) -> Conversion:
        from ...snapshots.snapshot import frozen_dataset

        inverse = Pair(pair.quote, pair.base)
        held = [
            entry
            for entry in snapshot.manifest.datasets
            if entry.name == FX_RATES.name and entry.arguments["pair"] in (str(pair), str(inverse))
            if entry.source and entry.source == (self.source or entry.source)
        ]
        if not held:
            source = f" provider={self.source}" if self.source else ""
            dataset = f"fx_rates pair={pair} start={snapshot.start - _BEFORE_THE_START}{source}"
            why = f"The snapshot holds no {pair} rates. Create one with --dataset '{dataset}'."
            return Conversion(pair, why_none=why)
        entry = min(held, key=lambda entry: entry.arguments["start"])
        rows, self.source = frozen_dataset(snapshot, entry.name, entry.given), entry.source
        days: Days = rows.days()
        rates: Floats = (
            rows.numbers("rate") if entry.arguments["pair"] == str(pair) else 1 / rows.numbers("rate")
        )
        for provider in self._context.providers.named([str(entry.source)]):
            if isinstance(source_of_rates := provider.adapter, RateSource):
                calendar = snapshot.calendar(market) if (market := source_of_rates.closes_with) else None
                first, now = date.fromordinal(days[0]), end_of(snapshot.end, "US")
                return Conversion(
                    pair, days, rates, publisher(provider, first, snapshot.end, now, calendar).business_days
                )
        return Conversion(pair, days, rates)
