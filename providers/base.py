"""The interface of a provider."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from ..bridges.call import Call, Locks, Spawn
from ..bridges.http import Http
from ..bridges.logins import Logins
from ..bridges.programs.messages import Route
from ..bridges.secrets import Secrets
from ..bridges.wire import REFUSALS, proxy_for, rebased
from ..contracts.capability import Effort, Expectations, Offer, Pace
from ..contracts.instrument import Market
from ..contracts.request import Query
from ..contracts.section import Section
from ..contracts.series import CalendarSpan, Factors, Series


class ProviderSettings(Section):
    """This is the table `[providers.NAME]`. A provider with keys of its own subclasses it."""

    schemes: ClassVar[tuple[str, ...]] = ("http", "https")

    enabled: bool = True
    tier: int | None = Field(default=None, ge=1, le=9)
    priority: int | None = None
    min_interval: float | None = Field(default=None, ge=0, le=3600)
    base_url: str | None = None

    @field_validator("base_url")
    @classmethod
    def _only_an_origin(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        extras = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme not in cls.schemes or not parts.hostname or parts.port == 0 or extras:
            raise ValueError(f"give a scheme, host and port only, as in {cls.schemes[0]}://127.0.0.1:8000")
        parts.hostname.encode("idna")  # raises a ValueError for a name that no resolver would take
        return f"{parts.scheme}://{parts.netloc}"


@dataclass(frozen=True)
class Toolkit:
    """All providers of one gateway share one toolkit."""

    http: Http
    locks: Locks
    spawn: Spawn
    state_dir: Path
    use_proxy: bool
    secrets: Secrets
    logins: Logins


class Provider:
    """A provider reads one vendor. It raises `VendorFailure` for that vendor's faults."""

    name: ClassVar[str]
    upstream: ClassVar[str]  # whose data it really is; providers that share one never confirm each other
    pace: ClassVar[Pace]
    # Other paths or hosts with the same data. While one of them is not refused, the provider is still asked.
    spare_paces: ClassVar[tuple[Pace, ...]] = ()
    tier: ClassVar[int] = 1
    priority: ClassVar[int] = 200  # lower ranks first
    probe_type: ClassVar[str | None] = None  # the one type of instrument that `doctor` may read
    is_scarce: ClassVar[bool] = False  # it blocks a client early, so it is spared where others settle a read
    # Its allowance is small. Like a scarce or paid one, it witnesses only the doubts among many symbols.
    is_rationed: ClassVar[bool] = False
    # A reply holds every day from the query's start to today, so earlier days are never asked for alone.
    reads_run_to_today: ClassVar[bool] = False
    expectations: ClassVar[Expectations] = Expectations()
    leads_in: ClassVar[tuple[Market, ...]] = ()  # the markets in which it ranks first, whatever its priority
    Settings: ClassVar[type[ProviderSettings]] = ProviderSettings

    offers: tuple[Offer, ...] = ()
    factor_offers: tuple[Offer, ...] = ()
    factor_priority: ClassVar[int | None] = None  # where its events rank otherwise than its prices
    factors_come_with_series: ClassVar[bool] = False
    factors_end_yesterday: ClassVar[bool] = False  # so it is no use as a witness of today
    factors_from_nav: ClassVar[bool] = False  # for prices, it gives the events of the fund's NAV
    calendars: ClassVar[tuple[Market, ...]] = ()

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        self.settings = settings
        self.toolkit = toolkit

    def missing_setup(self) -> str | None:
        """Return what the user must do before this provider can be asked."""
        return None

    def login_url(self) -> str | None:
        """Return the MCP server to which `crossquote login` signs in, if this provider has one."""
        return None

    def pace_of(self, query: Query, *, factors: bool) -> Pace | None:
        """Return the pace of the one host that has this series or its factors, if it has several hosts."""
        return None

    def effort_of(self, query: Query, *, factors: bool) -> Effort:
        """Return what it usually takes to read this series, or its factors."""
        return Effort()

    async def series(self, query: Query, call: Call) -> Series:
        """Return the daily values, as traded, for a query that `offers` covers."""
        raise NotImplementedError

    async def factors(self, query: Query, call: Call) -> Factors:
        """Return the events for a query that `factor_offers` covers, unless they come with the series."""
        raise NotImplementedError

    async def calendar(self, market: Market, start: date, end: date, call: Call) -> CalendarSpan:
        """Return the trading days of one of the markets in `calendars`."""
        raise NotImplementedError

    async def aclose(self) -> None:
        """Release the provider's workers and connections, if it has any."""

    def address(self, url: str) -> str:
        """Return the address to ask, which is on the user's `base_url` if there is one."""
        return rebased(url, self.settings.base_url)

    async def fetch(
        self,
        url: str,
        call: Call,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        pace: Pace | None = None,
        refusals: Collection[int] = REFUSALS,
    ) -> bytes:
        """Get the address in a turn, and return the body. Any status but 200 raises `VendorFailure`."""
        async with call.turn(pace):
            return (await self.toolkit.http.get(self.address(url), params, headers)).ok(refusals)

    def route(self, url: str, call: Call) -> Route:
        """Return how a worker reaches `url`."""
        proxy = proxy_for(self.address(url)) if self.toolkit.use_proxy else None
        return Route(base_url=self.settings.base_url, proxy=proxy, seconds=call.seconds_left)

    def configured(self, pace: Pace) -> Pace:
        """Apply the user's settings. A replaced address is another host, with pauses of its own."""
        if self.settings.min_interval is not None:
            pace = replace(pace, min_interval=self.settings.min_interval)
        if self.settings.base_url:
            pace = replace(pace, host=f"{pace.host} at {urlsplit(self.settings.base_url).netloc}")
        return pace
