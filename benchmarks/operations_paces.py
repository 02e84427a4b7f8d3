"""What the vendors' declared paces demand of the requests that a gateway has counted in its home."""

import gc
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import NamedTuple

import anyio
from crossquote import providers
from crossquote.contracts.capability import Pace
from crossquote.gateway.storage.embedded import EmbeddedStore
from crossquote.gateway.storage.store import Records
from crossquote.policies.pacing import Usage
from crossquote.providers.baostock import Baostock

for module in iter_modules(providers.__path__):
    import_module(f"{providers.__name__}.{module.name}")
# Providers declare their paces in many places. One that is made on demand has the default limits.
_DECLARED = {pace.host: pace for pace in gc.get_objects() if type(pace) is Pace}


class Demand(NamedTuple):
    wait: float = 0  # the least seconds in which the requests can leave
    next_turn: float = 0  # a request that is still queued leaves within this many seconds


def take_demand(home: Path, requests: Sequence[list] = ()) -> Demand:
    """Return what the paces demanded since the last call, and rest them as a long pause would.

    `requests` are those that the stand-ins have had meanwhile.
    """

    async def take() -> dict[str, Usage]:
        usage = Records(store := EmbeddedStore(home / "state"), "1/pace/", Usage, Usage(), keep_for=0)
        found = await usage.all()
        await usage.clear()
        await store.aclose()
        return found

    # BaoStock's count is of its daily allowance, and includes the further requests that one turn may make.
    baostock_turns = sum(vendor == "baostock" and kind != "basic" for vendor, _, kind, *_ in requests)
    demands = [Demand()]
    for key, usage in anyio.run(take).items():
        pace = _DECLARED.get(host := key.partition(" at ")[0], Pace(host))
        if usage.count >= pace.burst:
            turns = baostock_turns if host == Baostock.pace.host else usage.count
            demands.append(Demand((turns - pace.burst) * pace.min_interval, pace.min_interval))
    return Demand(*map(max, zip(*demands, strict=True)))
