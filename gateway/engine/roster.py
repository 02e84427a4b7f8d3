"""The providers under the user's settings, and which of them a query goes to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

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
class Member:
    provider: Provider
    allowed: bool  # by `providers` under [routing]

    @property
    def enabled(self) -> bool:
        return self.allowed and self.provider.settings.enabled and not self.provider.missing_setup()

    @property
    def to_enable(self) -> str | None:
        """What the user must do first; None once it is on. A login counts from the moment that it is made."""
        steps = (
            None if self.provider.settings.enabled else f"set `enabled = true` under [providers.{self.name}]",
            None if self.allowed else "add it to `providers` under [routing]",
            self.provider.missing_setup(),
        )
        return ", and ".join(filter(None, steps)) or None

    @property
    def name(self) -> str:
        return self.provider.name

    @property
    def tier(self) -> int:
        return self.provider.settings.tier or self.provider.tier

    @cached_property
    def pace(self) -> Pace:
        return self.provider.configured(self.provider.pace)

    @cached_property
    def paces(self) -> tuple[Pace, ...]:
        """The provider's usual pace, then those of the paths that it falls back on."""
        return (self.pace, *map(self.provider.configured, self.provider.spare_paces))

    @cached_property
    def identity(self) -> str:
        """Data from another host is other data."""
        return f"{self.name}@{urlsplit(self.provider.settings.base_url or '').hostname or ''}"

    def source(self, market: Market) -> Source:
        provider, priority = self.provider, self.provider.settings.priority
        if priority is None:
            priority = LEADING_PRIORITY if market in provider.leads_in else provider.priority
        return Source(provider.name, provider.upstream, self.tier, priority)

    def serves(self, query: Query) -> bool:
        return any(offer.covers(query) for offer in self.provider.offers)


@dataclass(frozen=True)
class Lineup:
    """Who may be asked for one query, best-ranked first."""

    series: Sequence[Source]
    factors: Sequence[Source]
    shelf: str  # readings are reused only among requests that would ask the same providers


class Roster:
    def __init__(self, configuration: Configuration, toolkit: Toolkit) -> None:
        settings, origin = configuration.settings, configuration.settings_origin
        names = [kind.name for kind in configuration.providers]
        only = settings.routing.providers
        for name in (*settings.providers, *(only or ())):
            if name not in names:
                raise SettingsError(f"Correct {origin}. {unknown_name('provider', name, names)}")
        self._members: dict[str, Member] = {}
        for kind in configuration.providers:
            table = settings.providers.get(kind.name, {})
            provider = kind(checked_section(kind.Settings, table, origin, "providers", kind.name), toolkit)
            self._members[kind.name] = Member(provider, only is None or kind.name in only)

    def __iter__(self) -> Iterator[Member]:
        return iter(self._members.values())

    def __getitem__(self, name: str) -> Member:
        return self._members[name]

    @property
    def enabled(self) -> list[Member]:
        return [member for member in self if member.enabled]

    def lineup(self, query: Query, pinned: str | None) -> Lineup:
        if pinned is not None and pinned not in self._members:
            raise RequestError(unknown_name("provider", pinned, self._members))

        def ranked(members: list[Member]) -> list[Source]:
            sources = (member.source(query.instrument.market) for member in members if member.enabled)
            return sorted(sources, key=lambda source: (source.tier, source.priority, source.name))

        series = ranked([m for m in self if pinned in (None, m.name) and m.serves(query)])
        factors = ranked([m for m in self if any(o.covers(query) for o in m.provider.factor_offers)])
        described = (
            ",".join(f"{self[one.name].identity}:{one.tier}:{one.priority}" for one in sources)
            for sources in (series, factors)
        )
        # With the type, because a series was checked against the one that it was read for.
        shelf = "/".join((query.instrument.symbol, query.instrument.type, query.basis, *described))
        return Lineup(series, factors, shelf)

    def how_to_serve(self, query: Query, pinned: str | None) -> str:
        able = [member for member in self if member.serves(query)]
        steps = [f"for {m.name}, {m.to_enable}" for m in able if m.to_enable and pinned in (None, m.name)]
        if steps:
            return f"Enable a provider: {'; '.join(steps)}."
        if able:
            return f"Leave out `provider`, or name one that serves it: {', '.join(m.name for m in able)}."
        return (
            "No installed provider has this kind of instrument for these dates. Check the code and the dates."
        )
