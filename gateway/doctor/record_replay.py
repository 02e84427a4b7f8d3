"""Records the exchanges of one question, or plays them back, through the bridges' tap."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import anyio

from ...bridges import wire
from ...bridges.call import Call
from ...bridges.programs.messages import Envelope, Tape, WireReply, WorkerFailure, WorkerRequest
from ...bridges.tap import HttpParts, Json
from ...contracts.capability import Pace
from ...contracts.outcomes import Outcome, VendorFailure
from ..routing.rate_limiter import HeldBack
from .privacy import Privacy
from .recording import Asked, Exchange, Reply

_SendWork = Callable[[WorkerRequest], Awaitable[Envelope]]


def no_answer() -> VendorFailure:
    return VendorFailure(Outcome.TIMEOUT, "no answer within the deadline")


class Recorder:
    """Lets each request through, and adds it to `asked`. `cleaned` must be applied before any is saved."""

    def __init__(self, asked: Asked, privacy: Privacy) -> None:
        self._exchanges, self._privacy = asked.exchanges, privacy

    def hide(self, values: Iterable[str]) -> None:
        self._privacy.hide(values, str([one.request for one in self._exchanges]))

    @asynccontextmanager
    async def turn(self, call: Call, pace: Pace | None) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            try:
                await held.enter_async_context(call.turn(pace))
            except VendorFailure as failure:
                self._exchanges.append(Exchange(bridge="pause", failure=_stored(failure)))
                raise
            except anyio.get_cancelled_exc_class():
                late = VendorFailure(Outcome.LATE, "its turn did not come in time")
                self._exchanges.append(Exchange(bridge="pause", failure=_stored(late)))
                raise
            yield

    async def http(
        self, method: str, url: str, content: Mapping[str, Any], send: Callable[[], Awaitable[HttpParts]]
    ) -> HttpParts:
        with self._noting(Exchange(bridge="http", request=_http_request(method, url, content))) as exchange:
            parts = await send()
            exchange.replies.append(Reply.of(*parts))
            return parts

    async def mcp(self, url: str, params: Json, send: Callable[[], Awaitable[Json]]) -> Json:
        with self._noting(Exchange(bridge="mcp", request=_mcp_request(url, params))) as exchange:
            exchange.result = result = await send()
            return result

    async def worker(self, request: WorkerRequest, send: _SendWork) -> Envelope:
        with self._noting(Exchange(bridge="worker", request=_worker_request(request))) as exchange:
            reply = await send(request.model_copy(update={"tape": Tape()}))
            tape = reply.tape or Tape()
            self.hide(tape.private)
            exchange.replies += (Reply.of(r.status, r.body, r.retry_after, r.request) for r in tape.replies)
            exchange.failure, exchange.result = reply.failure, reply.result if request.runs_reply else None
            return reply

    @contextmanager
    def _noting(self, exchange: Exchange) -> Iterator[Exchange]:
        self._exchanges.append(exchange)
        try:
            yield exchange
        except VendorFailure as failure:
            exchange.failure = _stored(failure)
            raise
        except anyio.get_cancelled_exc_class():
            exchange.failure = _stored(no_answer())
            raise


class Player:
    """Answers each request from `asked`, and sends none. `lacking` is the first that it could not answer."""

    def __init__(self, asked: Asked, privacy: Privacy) -> None:
        self._unplayed, self._privacy = list(asked.exchanges), privacy
        self.lacking: str | None = None

    def hide(self, values: Iterable[str]) -> None:
        """Do nothing, since no reply arrives that could hold a secret."""

    @asynccontextmanager
    async def turn(self, call: Call, pace: Pace | None) -> AsyncIterator[None]:
        if self._unplayed and self._unplayed[0].bridge == "pause" and (held := self._unplayed.pop(0).failure):
            raise HeldBack(held.outcome, held.detail, 0, held.pause_for)
        yield

    async def http(
        self, method: str, url: str, content: Mapping[str, Any], send: Callable[[], Awaitable[HttpParts]]
    ) -> HttpParts:
        exchange = self._take("http", _http_request(method, url, content))
        if exchange.failure or not exchange.replies:
            raise self._failure(exchange)
        reply = exchange.replies[0]
        return reply.status, _bounded(reply.content), reply.retry_after

    async def mcp(self, url: str, params: Json, send: Callable[[], Awaitable[Json]]) -> Json:
        exchange = self._take("mcp", _mcp_request(url, params))
        if exchange.failure or not isinstance(exchange.result, dict):
            raise self._failure(exchange)
        _bounded(json.dumps(exchange.result, ensure_ascii=False).encode())
        return exchange.result

    async def worker(self, request: WorkerRequest, send: _SendWork) -> Envelope:
        exchange = self._take("worker", _worker_request(request))
        if request.runs_reply and exchange.result is not None:
            return Envelope(result=exchange.result)
        if request.runs_reply or not exchange.replies:
            raise self._failure(exchange)
        replies = [
            WireReply(
                request=r.request or "", body=_bounded(r.content), status=r.status, retry_after=r.retry_after
            )
            for r in exchange.replies
        ]
        reply = await send(request.model_copy(update={"tape": Tape(playing=True, replies=replies)}))
        # The replies end where the connection failed.
        if reply.failure and reply.tape and reply.tape.ran_out:
            raise self._failure(exchange)
        return reply

    def _take(self, bridge: str, request: Json) -> Exchange:
        request = self._privacy.data(request)
        for at, exchange in enumerate(self._unplayed):
            if (exchange.bridge, exchange.request) == (bridge, request):
                return self._unplayed.pop(at)
        raise self._lacks(request)

    def _failure(self, exchange: Exchange) -> VendorFailure:
        return VendorFailure(**dict(exchange.failure)) if exchange.failure else self._lacks(exchange.request)

    def _lacks(self, request: Json) -> VendorFailure:
        self.lacking = self.lacking or json.dumps(request, ensure_ascii=False)
        return VendorFailure(Outcome.UNSUPPORTED, "the recording has no reply to this request")


def cleaned(asked: Asked, privacy: Privacy) -> Asked:
    """Return the question's record without secrets. This comes last, since a later reply can reveal one."""

    def clean(exchange: Exchange) -> Exchange:
        failure = exchange.failure
        return Exchange(
            bridge=exchange.bridge,
            request=privacy.data(exchange.request),
            replies=[
                one.model_copy(
                    update={
                        "body": privacy.text(one.body),
                        "retry_after": one.retry_after if (one.retry_after or "").isdecimal() else None,
                    }
                )
                for one in exchange.replies
            ],
            result=privacy.data(exchange.result),
            failure=failure and failure.model_copy(update={"detail": privacy.text(failure.detail)}),
        )

    return asked.model_copy(update={"exchanges": [clean(exchange) for exchange in asked.exchanges]})


def _http_request(method: str, url: str, content: Mapping[str, Any]) -> Json:
    """Describe a request without its headers, and without its host, which the user's settings can replace."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query, keep_blank_values=True)) | dict(content.get("params") or {})
    given = {"query": query, "json": content.get("json"), "form": content.get("data")}
    request = {"method": method, "path": unquote(parts.path)} | {k: dict(v) for k, v in given.items() if v}
    return _as_saved(request)


def _mcp_request(url: str, params: Json) -> Json:
    return _as_saved({"path": urlsplit(url).path, **params})


def _worker_request(request: WorkerRequest) -> Json:
    return request.model_dump(mode="json", exclude=request.local_fields, exclude_defaults=True)


def _as_saved(request: Json) -> Json:
    saved: Json = json.loads(json.dumps(request))
    return saved


def _stored(failure: VendorFailure) -> WorkerFailure:
    return WorkerFailure.model_validate(failure, from_attributes=True)


def _bounded(body: bytes) -> bytes:
    """Hold a recorded reply to the limits of a live one."""
    if len(body) > wire.MAX_REPLY_BYTES:
        raise wire.too_large()
    wire.check_values(body)
    return body
