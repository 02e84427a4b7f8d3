"""Holds the providers under the user's settings, and tells which of them a query goes to."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from urllib.parse import urlsplit

from cachetools import LRUCache

from ...contracts.capability import Pace
from ...contracts.errors import RequestError, SettingsError, unknown_name
from ...contracts.instrument import Market
from ...contracts.reading import Source
from ...contracts.request import Query
from ...providers import Provider, Toolkit
from ..configuration import Configuration
from ..settings import checked_section

LEADING_PRIORITY = 5


@dataclass(frozen=True, eq=False)
class ConfiguredProvider:
    """A provider under the user's settings."""

    adapter: Provider
    allowed: bool  # by `providers` under [routing]

    @property
    def enabled(self) -> bool:
        return self.allowed and self.adapter.settings.enabled and not self.adapter.missing_setup()

    @property
    def to_enable(self) -> str | None:
        """What the user must do first, or None once it is on. A login counts as soon as it is made."""
        steps = (
            None if self.adapter.settings.enabled else f"set `enabled = true` under [providers.{self.name}]",
            None if self.allowed else "add it to `providers` under [routing]",
            self.adapter.missing_setup(),
        )
        return ", and ".join(filter(None, steps)) or None

    @property
    def name(self) -> str:
        return self.adapter.name

    @property
    def tier(self) -> int:
        return self.adapter.settings.tier or self.adapter.tier

    @cached_property
    def pace(self) -> Pace:
        return self.adapter.configured(self.adapter.pace)

    @cached_property
    def paces(self) -> tuple[Pace, ...]:
        """The provider's usual pace, then those of the paths that it falls back on."""
        return (self.pace, *map(self.adapter.configured, self.adapter.spare_paces))

    @cached_property
    def identity(self) -> str:
        """The name with the host, since data from another host is other data."""
        return f"{self.name}@{urlsplit(self.adapter.settings.base_url or '').hostname or ''}"

    def source(self, market: Market) -> Source:
        adapter, priority = self.adapter, self.adapter.settings.priority
        if priority is None:
            priority = LEADING_PRIORITY if market in adapter.leads_in else adapter.priority
        return Source(adapter.name, adapter.upstream, self.tier, priority)

    @property
    def factor_priority(self) -> int | None:
        """The rank of its events, if that differs from its prices' and the user has set none."""
        return self.adapter.factor_priority if self.adapter.settings.priority is None else None

    def serves(self, query: Query) -> bool:
        return any(offer.covers(query) for offer in self.adapter.offers)


_Providers = tuple[ConfiguredProvider, ...]


@dataclass(frozen=True)
class SeriesRoute:
    """The providers that may be asked for one series and its factors, best-ranked first."""

    series: Sequence[Source]
    factors: Sequence[Source]
    providers: str  # names these providers and their ranks
    key: str  # names the instrument in the series store


class ProviderRegistry:
    def __init__(self, configuration: Configuration, toolkit: Toolkit) -> None:
        settings, origin = configuration.settings, configuration.settings_origin
        names = [kind.name for kind in configuration.providers]
        only = settings.routing.providers
        for name in (*settings.providers, *(only or ())):
            if name not in names:
                raise SettingsError(f"Correct {origin}. {unknown_name('provider', name, names)}")
        self._providers: dict[str, ConfiguredProvider] = {}
        # Finding a route would otherwise be a quarter of the work of a cached read.
        self._able: LRUCache[Hashable, tuple[_Providers, _Providers]] = LRUCache(4096)
        self._in_order = cache(_in_order)
        for kind in configuration.providers:
            table = settings.providers.get(kind.name, {})
            provider = kind(checked_section(kind.Settings, table, origin, "providers", kind.name), toolkit)
            self._providers[kind.name] = ConfiguredProvider(provider, only is None or kind.name in only)

    def __iter__(self) -> Iterator[ConfiguredProvider]:
        return iter(self._providers.values())

    def __getitem__(self, name: str) -> ConfiguredProvider:
        return self._providers[name]

    def named(self, names: Iterable[str]) -> list[ConfiguredProvider]:
        """Return those of the named providers that are installed, in that order."""
        return [self._providers[name] for name in names if name in self._providers]

    def having(self, interface: type) -> list[ConfiguredProvider]:
        """Return the providers that have this interface, whether they are on or off."""
        return [one for one in self if isinstance(one.adapter, interface)]

    def series_route(self, query: Query, pinned: str | None) -> SeriesRoute:
        if pinned is not None and pinned not in self._providers:
            raise RequestError(unknown_name("provider", pinned, self._providers))

        instrument = query.instrument
        key = instrument.symbol, instrument.type, query.basis, query.end
        if (able := self._able.get(key)) is None:
            with_factors = (one for one in self if any(o.covers(query) for o in one.adapter.factor_offers))
            able = self._able[key] = tuple(one for one in self if one.serves(query)), tuple(with_factors)
        of_prices, of_events = able
        # A login can be made at any time, so this is asked anew.
        off = [one for one in {*of_prices, *of_events} if not one.enabled]
        series = tuple(one for one in of_prices if one not in off and pinned in (None, one.name))
        in_order = self._in_order(
            series, tuple(one for one in of_events if one not in off), instrument.market
        )
        # The key holds the type, because a series was checked against the one that it was read for.
        return SeriesRoute(*in_order, key="/".join((instrument.symbol, instrument.type, query.basis)))

    def how_to_serve(self, query: Query, pinned: str | None) -> str:
        able = [one for one in self if one.serves(query)]
        steps = [
            f"for {one.name}, {one.to_enable}" for one in able if one.to_enable and pinned in (None, one.name)
        ]
        if steps:
            return f"Enable a provider: {'; '.join(steps)}."
        if able:
            return f"Leave out `provider`, or name one that serves it: {', '.join(one.name for one in able)}."
        return (
            "No installed provider has this kind of instrument for these dates. Check the code and the dates."
        )


def _in_order(
    series: _Providers, factors: _Providers, market: Market
) -> tuple[list[Source], list[Source], str]:
    """Return the sources of prices and of events, best-ranked first, and a text that names them all."""

    def rank(one: ConfiguredProvider) -> tuple[int, int, str]:
        return one.tier, one.source(market).priority, one.name

    def factor_rank(one: ConfiguredProvider) -> tuple[int, int]:
        return one.tier, one.factor_priority or one.source(market).priority

    routes = sorted(series, key=rank), sorted(sorted(factors, key=rank), key=factor_rank)
    named = (",".join(f"{one.identity}:{one.tier}:{rank(one)[1]}" for one in route) for route in routes)
    prices, events = ([one.source(market) for one in route] for route in routes)
    return prices, events, "/".join(named)


def ranked(providers: Iterable[ConfiguredProvider], market: Market) -> list[ConfiguredProvider]:
    return sorted(providers, key=lambda one: (one.tier, one.source(market).priority))


def how_to_enable(providers: Sequence[ConfiguredProvider], most: int | None = None) -> str | None:
    """Return the steps that would each turn one of these providers on, or None if one is on."""
    if any(one.enabled for one in providers):
        return None
    return (
        "; or ".join(f"for {one.name}, {one.to_enable}" for one in providers[:most]) or "install a provider"
    )
