"""Server-to-client requests, which the two protocol eras make in different ways."""

import math
from collections.abc import Awaitable, Callable
from secrets import token_urlsafe

import anyio
from mcp import MCPError
from mcp_types import INVALID_REQUEST

from ...bridges.mcp_channel import Json, McpFailure, RpcReply, interrupted, unreadable
from ...bridges.mcp_session import Session, dict_at

Ask = Callable[[str, Json | None], Awaitable[Json]]
Notify = Callable[[str, Json | None], Awaitable[None]]

MAX_ROUNDS = 20
STATE_PREFIX = "crossquote-"


async def answer_request(session: Session, request: Json, ask: Ask) -> None:
    """Respond to a handshake vendor's request with what `ask` gets from the host."""
    method, params = str(request["method"]), request.get("params")
    try:
        reply = {"result": {} if method == "ping" else await ask(method, dict_at(params) or None)}
    except MCPError as error:
        reply = {"error": error.error.model_dump(exclude_unset=True)}
    await session.send({"id": request["id"]} | reply)


async def with_inputs_supplied(
    params: Json, send: Callable[[Json], Awaitable[RpcReply]], ask: Ask
) -> RpcReply:
    """Resolve a stateless vendor's `input_required` for a handshake host, which cannot read that."""
    carried: Json = {}
    for _ in range(MAX_ROUNDS):
        reply = await send(params | carried)
        result = dict_at(reply.message, "result")
        if result.get("resultType") != "input_required":
            return reply
        answers = {
            key: await ask(str(dict_at(request).get("method")), dict_at(request, "params") or None)
            for key, request in dict_at(result, "inputRequests").items()
        }
        carried = {"inputResponses": answers} if answers else {}
        if "requestState" in result:
            carried["requestState"] = result["requestState"]
        if not answers:
            await anyio.sleep(0.25)
    raise unreadable(f"the server still asked for input after {MAX_ROUNDS} rounds")


class SuspendedCall:
    """Keeps a call to a handshake vendor open while a stateless host goes away to answer its request."""

    def __init__(self, subject: object, suspended: dict[str, "SuspendedCall"]) -> None:
        self.subject, self._suspended = subject, suspended
        self.scope = anyio.CancelScope()
        self.state = ""
        self._post, self._events = anyio.create_memory_object_stream[Json | RpcReply | McpFailure](math.inf)
        self._collected = anyio.Event()
        self._answer: Json | None = None
        self._answered, self._one_at_a_time = anyio.Event(), anyio.Lock()

    async def run(self, call: Callable[[], Awaitable[RpcReply]], seconds: float) -> None:
        self.scope.deadline = anyio.current_time() + seconds
        outcome: RpcReply | McpFailure = interrupted("the call was given up")
        with self._post, self._events:
            with self.scope:
                try:
                    outcome = await call()
                except McpFailure as failure:
                    outcome = failure
            self._post.send_nowait(outcome)
            with anyio.CancelScope(deadline=self.scope.deadline + 1):
                await self._collected.wait()
            self._suspended.pop(self.state, None)

    async def notify(self, method: str, params: Json | None) -> None:
        self._post.send_nowait({"method": method, "params": params})

    async def ask(self, method: str, params: Json | None) -> Json:
        async with self._one_at_a_time:
            self._answered = anyio.Event()
            self._post.send_nowait({"question": {"method": method, "params": params or {}}})
            await self._answered.wait()
            if self._answer is None:
                raise MCPError(INVALID_REQUEST, "The host gave no answer.")
            return self._answer

    def resume(self, params: Json) -> None:
        given = dict_at(params, "inputResponses").get("question")
        self._answer = given if isinstance(given, dict) else None
        self._answered.set()

    async def next_reply(self, notify: Notify) -> RpcReply:
        try:
            while isinstance(event := await self._events.receive(), dict):
                if "question" in event:
                    self.state = STATE_PREFIX + token_urlsafe(24)  # only the host that was asked knows it
                    self._suspended[self.state] = self
                    result = {"resultType": "input_required", "inputRequests": event}
                    return RpcReply({"result": result | {"requestState": self.state}}, 0)
                await notify(event["method"], event["params"])
        except BaseException:
            self.scope.cancel()
            self._collected.set()
            raise
        self._collected.set()
        if isinstance(event, McpFailure):
            raise event
        return event
