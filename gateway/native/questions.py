"""A vendor's questions to the host, which the two protocol eras ask in different ways."""

import math
from collections.abc import Awaitable, Callable
from secrets import token_urlsafe

import anyio
from mcp import MCPError
from mcp_types import INVALID_PARAMS, INVALID_REQUEST

from ...bridges.native_channel import Failure, Json, Reply, interrupted, unreadable
from ...bridges.native_session import Session, part

Ask = Callable[[str, Json | None], Awaitable[Json]]

MAX_ROUNDS = 20
STATE_PREFIX = "crossquote-"


async def answer(session: Session, question: Json, ask: Ask) -> None:
    """Replies to a request from a handshake vendor."""
    method, params = str(question["method"]), question.get("params")
    try:
        reply = {"result": {} if method == "ping" else await ask(method, part(params) or None)}
    except MCPError as error:
        reply = {"error": error.error.model_dump(exclude_unset=True)}
    await session.tell({"id": question["id"]} | reply)


async def asking_as_needed(params: Json, send: Callable[[Json], Awaitable[Reply]], ask: Ask) -> Reply:
    """For a handshake host, which cannot read a stateless vendor's `input_required`."""
    carried: Json = {}
    for _ in range(MAX_ROUNDS):
        reply = await send(params | carried)
        result = part(reply.message, "result")
        if result.get("resultType") != "input_required":
            return reply
        answers = {
            key: await ask(str(part(question).get("method")), part(question, "params") or None)
            for key, question in part(result, "inputRequests").items()
        }
        carried = {"inputResponses": answers} if answers else {}
        if "requestState" in result:
            carried["requestState"] = result["requestState"]
        if not answers:
            await anyio.sleep(0.25)
    raise unreadable(f"the server still asked for input after {MAX_ROUNDS} rounds")


class ParkedCall:
    """A handshake vendor's call, kept open while a stateless host goes away to answer its question."""

    def __init__(self, subject: object) -> None:
        self.subject = subject
        self.scope = anyio.CancelScope()
        self.state = ""
        self._post, self._events = anyio.create_memory_object_stream[Json | Reply | Failure](math.inf)
        self._collected = anyio.Event()
        self._answer: Json | None = None
        self._answered, self._one_at_a_time = anyio.Event(), anyio.Lock()

    async def run(
        self, call: Callable[[], Awaitable[Reply]], seconds: float, parked: dict[str, "ParkedCall"]
    ) -> None:
        self.scope.deadline = anyio.current_time() + seconds
        outcome: Reply | Failure = interrupted("the call was given up")
        with self._post, self._events:
            with self.scope:
                try:
                    outcome = await call()
                except Failure as failure:
                    outcome = failure
            self._post.send_nowait(outcome)
            with anyio.CancelScope(deadline=self.scope.deadline + 1):
                await self._collected.wait()
            parked.pop(self.state, None)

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
        given = part(params, "inputResponses").get("question")
        self._answer = given if isinstance(given, dict) else None
        self._answered.set()

    async def next_reply(
        self, notify: Callable[[str, Json | None], Awaitable[None]], parked: dict[str, "ParkedCall"]
    ) -> Reply:
        try:
            while isinstance(event := await self._events.receive(), dict):
                if "question" in event:
                    self.state = STATE_PREFIX + token_urlsafe(24)  # only the host that was asked knows it
                    parked[self.state] = self
                    result = {"resultType": "input_required", "inputRequests": event}
                    return Reply({"result": result | {"requestState": self.state}}, 0)
                await notify(event["method"], event["params"])
        except BaseException:
            self.scope.cancel()
            self._collected.set()
            raise
        self._collected.set()
        if isinstance(event, Failure):
            raise event
        return event


def unknown_state() -> MCPError:
    return MCPError(INVALID_PARAMS, "This requestState is unknown or has expired. Start the call again.")
