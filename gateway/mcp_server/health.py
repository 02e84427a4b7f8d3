"""The liveness and readiness checks. Anyone may ask, so the reply is one word."""

from math import inf

import anyio
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from ..storage.stores import Stores

NOTICE_SECONDS = 3.0
_WATCHED_SECONDS = 60


class HealthChecks:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._draining = False
        self._last_asked = -inf

    async def alive(self, _: Request) -> Response:
        return PlainTextResponse("degraded\n" if self._stores.report()["state"] == "cut_off" else "ok\n")

    async def ready(self, request: Request) -> Response:
        """Report ready even without the store: all replicas lose it together, and each still answers."""
        self._last_asked = anyio.current_time()
        return PlainTextResponse("draining\n", 503) if self._draining else await self.alive(request)

    async def give_notice(self) -> None:
        """Report not ready, and give a load balancer time to send work elsewhere before the port closes."""
        self._draining = True
        if anyio.current_time() - self._last_asked < _WATCHED_SECONDS:
            await anyio.sleep(NOTICE_SECONDS)
