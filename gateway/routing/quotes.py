"""Reads quotes in batches, with a fallback for each symbol. They are never cached."""

from collections.abc import Callable, Collection, Iterable, Sequence
from hashlib import sha256
from itertools import groupby
from typing import cast

from ...bridges.call import Call
from ...contracts.answer import Attempt
from ...contracts.capability import Pace
from ...contracts.instrument import Instrument
from ...contracts.outcomes import Outcome, VendorFailure, invalid
from ...contracts.quotes import Tick
from ...policies.quotes import is_possible
from ...providers.quoting import Quoter, Ticks
from .read import Read, Route, Sourced
from .registry import ConfiguredProvider

Batch = tuple[Instrument, ...]
_Got = Sequence[Sourced[Batch, Ticks]]


def quoter(provider: ConfiguredProvider) -> Quoter:
    return cast(Quoter, provider.adapter)


def has_quote(provider: ConfiguredProvider, instrument: Instrument) -> bool:
    return any(offer.covers(instrument) for offer in quoter(provider).quote_offers)


def quote_route(providers: Iterable[ConfiguredProvider], instruments: Collection[Instrument]) -> Route[Batch]:
    def stage(request: tuple[ConfiguredProvider, Batch]) -> tuple[int, bool]:
        # A vendor that needs a request for each symbol gets only what the others of its tier leave.
        return request[0].tier, quoter(request[0]).quote_batch == 1

    covered = ((one, tuple(its for its in instruments if has_quote(one, its))) for one in providers)
    requests = sorted(((provider, batch) for provider, batch in covered if batch), key=stage)
    return [list(tier) for _, tier in groupby(requests, key=stage)]


class QuoteRead(Read[Batch, Ticks]):
    purpose = "quotes"

    def __init__(self, is_current: Callable[[Instrument, Tick], bool] = lambda *_: True) -> None:
        self._is_current = is_current

    async def fetch(self, provider: ConfiguredProvider, query: Batch, call: Call) -> Ticks:
        return await quoter(provider).quotes(query, call)

    def key(self, query: Batch) -> str:
        first, *others = sorted(one.symbol for one in query)
        return f"{first}/quote" + (f"/{sha256(','.join(others).encode()).hexdigest()[:12]}" if others else "")

    def check(self, query: Batch, value: Ticks) -> Ticks:
        return {one.symbol: _checked(value.get(one.symbol)) for one in query}

    def enough(self, query: Batch, got: _Got) -> bool:
        return all(any(self._is_current(one, tick) for tick in ticks_of(one, got).values()) for one in query)

    def split(self, provider: ConfiguredProvider, query: Batch, got: _Got) -> list[Batch]:
        lacking = tuple(one for one in query if not self.enough((one,), got))
        size = quoter(provider).quote_batch
        return [lacking[first : first + size] for first in range(0, len(lacking), size)]

    def graded(self, value: Ticks, attempt: Attempt) -> Attempt:
        missed = [tick for tick in value.values() if isinstance(tick, VendorFailure)]
        if len(missed) == len(value):
            return attempt.with_outcome(missed[0].outcome, missed[0].detail)
        detail = f"no quote for {len(missed)} of {len(value)} symbols"
        return attempt.with_outcome(Outcome.PARTIAL, detail) if missed else attempt

    def pace(self, provider: ConfiguredProvider, query: Batch) -> Pace | None:
        return quoter(provider).quote_pace


def ticks_of(instrument: Instrument, got: _Got) -> dict[str, Tick]:
    """Return the instrument's quotes, by provider."""
    ticks = ((one.provider.name, one.value.get(instrument.symbol)) for one in got if one.value)
    return {name: tick for name, tick in ticks if isinstance(tick, Tick)}


def failures_of(instrument: Instrument, got: _Got) -> dict[str, Attempt]:
    """Return why providers gave no quote for the instrument, by provider."""
    failures = {}
    for one in got:
        if one.attempt and any(asked.symbol == instrument.symbol for asked in one.query):
            if one.value is None:
                failures[one.provider.name] = one.attempt
            elif isinstance(tick := one.value[instrument.symbol], VendorFailure):
                failures[one.provider.name] = one.attempt.with_outcome(tick.outcome, tick.detail)
    return failures


def _checked(tick: Tick | VendorFailure | None) -> Tick | VendorFailure:
    if isinstance(tick, Tick) and not is_possible(tick):
        return invalid("it has an impossible figure, or a last price outside its own low and high")
    return tick or VendorFailure(Outcome.EMPTY, "gave no quote")
