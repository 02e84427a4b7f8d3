"""Describes the gateway's state under its settings. No vendor is contacted."""

import os
from pathlib import Path
from typing import Any, get_args

from ...contracts.capability import Offer
from ...contracts.instrument import Market
from ...policies import messages
from ...policies.pacing import HostHealth
from ...providers.quoting import Quoter
from ..configuration import Configuration
from ..storage.store import Store
from .calendars import Calendars
from .health import Health
from .rate_limiter import moment, server_of
from .registry import ConfiguredProvider, ProviderRegistry

_AVOIDED_LISTED = 10
_CODES_LISTED = 10


async def overview(
    configuration: Configuration,
    providers: ProviderRegistry,
    health: Health,
    calendars: Calendars,
    cache: Store,
) -> dict[str, Any]:
    pauses = {
        host: pause for host, known in (await health.hosts()).items() if (pause := _pause(known, health.now))
    }
    avoided = sorted((await health.avoided()).items(), key=lambda item: -item[1].until)
    folders = {
        "settings": configuration.settings_file,
        "cache": configuration.cache_dir,
        "state": configuration.state_dir,
        "logins": configuration.logins_dir,
    }
    return {
        "origin": configuration.origin,
        "warnings": [messages.SANDBOX] if configuration.origin == "sandbox" else [],
        "providers": [_provider(provider) | await _pause_of(provider, health) for provider in providers],
        "pauses": [{"host": host, **pause} for host, pause in pauses.items()],
        "avoided": [
            {"request": request, "until": moment(one.until).isoformat(), "cause": one.cause}
            for request, one in avoided[:_AVOIDED_LISTED]
        ],
        "avoided_count": len(avoided),
        "calendar_known_through": {m: str((await calendars.known(m)).last) for m in get_args(Market)},
        "deadline_seconds": configuration.settings.routing.deadline,
        "cache_bytes": await cache.size(),
        "paths": {name: path and without_user(str(path)) for name, path in folders.items()},
    }


def without_user(text: str) -> str:
    """Replace the home folder by ~, since it holds the user's name."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path's version raises where there is no home)
    return text.replace(str(home), "~") if home.name else text


def _provider(provider: ConfiguredProvider) -> dict[str, Any]:
    adapter, to_enable = provider.adapter, provider.to_enable
    quotes = adapter.quote_offers if isinstance(adapter, Quoter) else ()
    return {
        "name": adapter.name,
        "upstream": adapter.upstream,
        "tier": provider.tier,
        "enabled": to_enable is None,
        "serves": [_offer(offer) for offer in adapter.offers]
        + [f"{'/'.join(offer.types)} quotes on {', '.join(offer.exchanges)}" for offer in quotes],
    } | ({"to_enable": to_enable} if to_enable else {})


async def _pause_of(provider: ConfiguredProvider, health: Health) -> dict[str, str]:
    """Describe the provider's pause. It has none while one of its paths is open."""
    hosts = [pace.host for pace in provider.paces]
    refusal = _pause((await health.known(hosts, ())).least_refused(hosts), health.now)
    return refusal or _pause(await health.host(server_of(provider.pace.host)), health.now)


def _pause(host: HostHealth, now: float) -> dict[str, str]:
    for until, cause in (
        (host.refused_until, host.refusal),
        (host.unreachable_until, "unreachable or silent"),
    ):
        if until > now:
            return {"paused_until": moment(until).isoformat(), "paused_because": cause}
    return {}


def _offer(offer: Offer) -> str:
    what = "NAVs" if offer.basis == "unit_nav" else f"prices on {', '.join(offer.exchanges)}"
    since = f", since {offer.since}" if offer.since.year > 1 else ""
    codes = offer.codes or ()
    only = ", ".join(codes) if len(codes) <= _CODES_LISTED else f"{len(codes)} codes"
    return f"{'/'.join(offer.types)} {what}{since}" + (f", only {only}" if codes else "")
