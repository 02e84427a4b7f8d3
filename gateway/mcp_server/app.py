"""The outermost layer of the HTTP server, which gives each request an id and logs each refusal."""

import logging
import re
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.routing import Match, Route
from starlette.types import Message, Receive, Scope, Send

from ...bridges.long_numbers import restored
from ..logs import Cause, caused_by, log_event, new_request_id
from .calls import CLIENT, REQUEST_ID
from .guard import Guard
from .health import HealthChecks

_WELL_FORMED_ID = re.compile(r"[A-Za-z0-9._:-]{1,64}")


class HttpApp:
    def __init__(self, guard: Guard, health: HealthChecks, count_refusal: Callable[[int], None]) -> None:
        self.router, self.health = guard.router, health
        self._guard, self._count_refusal = guard, count_refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = scope[REQUEST_ID] = given if _WELL_FORMED_ID.fullmatch(given) else new_request_id()

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
                if message["status"] >= 400:
                    self._refused(scope, int(message["status"]))
            elif "body" in message:
                message["body"] = restored(message["body"])
            await send(message)

        with caused_by(Cause(request_id, confidential=True)):
            await self._guard(scope, receive, stamped)

    def _refused(self, scope: Scope, status: int) -> None:
        """Count and log a refusal. The route is logged in place of the path, which can hold a secret."""
        routes = (one for one in self.router.routes if isinstance(one, Route))
        route = next((one.path for one in routes if one.matches(scope)[0] is not Match.NONE), None)
        self._count_refusal(status)
        with caused_by(Cause(scope[REQUEST_ID], scope.get(CLIENT))):
            log_event(logging.INFO, "http_refusal", status=status, route=route)
