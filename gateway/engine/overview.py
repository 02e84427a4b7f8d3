"""What the gateway can serve under its settings. No vendor is contacted."""

from typing import Any, get_args

from ...contracts.capability import Offer
from ...contracts.instrument import Market
from ...policies import wording
from ..configuration import Configuration
from ..stores.health import Health
from .calendars import Calendars
from .pacer import moment
from .roster import Member, Roster


async def overview(
    configuration: Configuration, roster: Roster, health: Health, calendars: Calendars
) -> dict[str, Any]:
    return {
        "origin": configuration.origin,
        "warnings": [wording.SANDBOX] if configuration.origin == "sandbox" else [],
        "providers": [await _provider(member, health) for member in roster],
        "calendar_known_through": {m: str((await calendars.known(m)).last) for m in get_args(Market)},
        "deadline_seconds": configuration.settings.routing.deadline,
    }


async def _provider(member: Member, health: Health) -> dict[str, Any]:
    provider = member.provider
    facts: dict[str, Any] = {
        "name": provider.name,
        "upstream": provider.upstream,
        "tier": member.tier,
        "enabled": member.to_enable is None,
        "serves": [_offer(offer) for offer in provider.offers],
    }
    if member.to_enable:
        return facts | {"to_enable": member.to_enable}
    host = await health.host(member.pace.host)
    for until, cause in ((host.refused_until, host.refusal), (host.unreachable_until, "unreachable")):
        if until > health.now:
            return facts | {"paused_until": moment(until).isoformat(), "paused_because": cause}
    return facts


def _offer(offer: Offer) -> str:
    what = "NAVs" if offer.basis == "unit_nav" else f"prices on {', '.join(offer.exchanges)}"
    since = f", since {offer.since}" if offer.since.year > 1 else ""
    codes = f", only {', '.join(offer.codes)}" if offer.codes else ""
    return f"{'/'.join(offer.types)} {what}{since}{codes}"
