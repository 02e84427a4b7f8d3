"""What the vendors' declared paces demand of the requests that a gateway has counted in its home."""

import gc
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

for module in iter_modules(providers.__path__):
    import_module(f"{providers.__name__}.{module.name}")
# Providers declare their paces in many places. One that is made on demand has the default limits.
_DECLARED = {pace.host: pace for pace in gc.get_objects() if type(pace) is Pace}


class Demand(NamedTuple):
    wait: float = 0  # the least seconds in which the requests can leave
    next_turn: float = 0  # a request that is still queued leaves within this many seconds


def take_demand(home: Path) -> Demand:
    """Return what the paces demanded since the last call, and rest them as a long pause would."""

    async def take() -> dict[str, Usage]:
        usage = Records(store := EmbeddedStore(home / "state"), "1/pace/", Usage, Usage(), keep_for=0)
        found = await usage.all()
        await usage.clear()
        await store.aclose()
        return found

    demands = [Demand()]
    for key, usage in anyio.run(take).items():
        pace = _DECLARED.get(host := key.partition(" at ")[0], Pace(host))
        if usage.count >= pace.burst:
            demands.append(Demand((usage.count - pace.burst) * pace.min_interval, pace.min_interval))
    return Demand(*map(max, zip(*demands, strict=True)))
