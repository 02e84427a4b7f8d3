"""Carries one request to one vendor and its reply back, changing only the protocol's envelope."""

import time
from typing import Any

import anyio
from mcp import MCPError
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map
from mcp_types import INVALID_PARAMS

from ...bridges.native_channel import Failure, Json, Reply
from ...bridges.native_session import LOG_LEVEL_KEY, SERVER_KEY, SUBSCRIPTION_KEY, Session, part
from .catalog import LISTS, whole_list
from .field_removal import without_fields
from .hosts import LIST_CHANGES, UPDATED, Context, Host, as_it_came, back_channel
from .line import Line
from .questions import STATE_PREFIX, Ask, ParkedCall, answer, asking_as_needed, unknown_state
from .redaction import redacted_error, redacted_params, redacted_result
from .vendor import Vendor

_MAY_ASK = ("tools/call", "prompts/get", "resources/read")
_CACHEABLE = (*LISTS, "resources/read", "server/discover")
_LISTEN = "subscriptions/listen"


class Relay:
    def __init__(self, ctx: Context, host: Host, line: Line, params: Json | None = None) -> None:
        self._ctx, self._host, self._line, self._vendor = ctx, host, line, line.vendor
        self._method = ctx.method
        self._params = dict(ctx.params or {}) if params is None else params
        self._ask: Ask = back_channel(ctx).send_raw_request
        self._notify: Any = self._notify_host
        self._questions: dict[str, anyio.CancelScope] = {}
        self._sent = False

    async def result(self) -> Json:
        """Raises the vendor's own error, or ours if there is no reply to hand on."""
        vendor, started, outcome, size = self._vendor, time.perf_counter(), "cancelled", 0
        try:
            seconds = None if self._method == _LISTEN else vendor.mount.timeout
            with anyio.move_on_after(seconds) as limit:
                session = await self._line.connected()
                message, size = await self._reply(session)
            if limit.cancelled_caught:
                remedy = "the call may have run and was not repeated; raise the mount's `timeout` if need be"
                raise Failure("timeout", f"no reply within {seconds:g} s", remedy)
            names = () if self._method in LISTS else vendor.mount.redact
            if not isinstance(result := message.get("result"), dict):
                outcome = "rpc_error"
                raise as_it_came(redacted_error(message["error"], names))
            outcome = "tool_error" if result.get("isError") is True else "ok"
            outcome = "input_required" if result.get("resultType") == "input_required" else outcome
            return in_era(self._host, session, self._method, redacted_result(self._method, result, names))
        except Failure as failure:
            outcome = failure.kind
            raise vendor.error(failure) from None
        finally:
            if self._method == "tools/call":
                sent = self._sent and outcome != "down"
                record(vendor, self._params, outcome, sent=sent, size=size, started=started)

    async def _reply(self, session: Session) -> Reply:
        host, params = self._host, self._params
        if session.stateless and not host.stateless and host.log_level:
            params = params | {"_meta": part(params, "_meta") | {LOG_LEVEL_KEY: host.log_level}}
        if self._method in LISTS:
            return await whole_list(self._method, params, self._send)
        if self._method in _MAY_ASK and session.stateless and not host.stateless:
            return await asking_as_needed(params, self._send, self._ask_redacted)
        if self._method in _MAY_ASK and host.stateless and not session.stateless and host.takes_questions:
            return await self._parked()
        return await self._send(params)

    async def _parked(self) -> Reply:
        parked, params = self._vendor.parked, self._params
        subject = (self._method, params.get("name"), params.get("uri"))
        if (state := str(params.get("requestState"))).startswith(STATE_PREFIX):
            if state not in parked or parked[state].subject != subject:
                raise unknown_state()
            call, self._sent = parked.pop(state), True
            call.resume(params)
        else:
            call = ParkedCall(subject)
            self._ask, self._notify = call.ask, call.notify
            self._vendor.spawn(call.run, lambda: self._send(params), self._vendor.mount.timeout, parked)
        return await call.next_reply(self._notify_host, parked)

    async def _send(self, params: Json) -> Reply:
        session, headers = await self._line.connected(), None
        self._session = session
        if self._method == "tools/call" and session.stateless and self._vendor.mount.url:
            try:
                schema = (await self._line.listed()).schema(params["name"])
            except Failure:
                schema = None  # the vendor will say so itself if it misses a header
            headers = mcp_param_headers(x_mcp_header_map(schema), part(params, "arguments"))
        # A listening stream lasts for ever, and nothing unlabelled belongs to it.
        caller = None if self._method == _LISTEN else self._host.identity
        self._sent = True
        try:
            return await self._line.request(self._method, params, self._heard, caller=caller, headers=headers)
        finally:
            for scope in self._questions.values():
                scope.cancel()

    async def _heard(self, message: Json) -> None:
        method, params = str(message["method"]), part(message, "params")
        session = self._line.session or self._session
        if "id" in message:
            scope = self._questions[str(message["id"])] = anyio.CancelScope()
            # Only the vendor's own host can answer for a line, even after the call has ended.
            if self._line.owner and method == "roots/list":
                self._line.unasked(session, message)
            else:
                session.spawn(self._answer, session, message, scope)
        elif method == "notifications/cancelled":
            if question := self._questions.get(str(params.get("requestId"))):
                question.cancel()
        elif self._method != _LISTEN and (method in LIST_CHANGES or method == UPDATED):
            self._line.unasked(session, message)
        else:
            await self._notify(method, redacted_params(method, params, self._vendor.mount.redact) or None)

    async def _answer(self, session: Session, question: Json, scope: anyio.CancelScope) -> None:
        with scope:
            await answer(session, question, self._ask_redacted)

    async def _ask_redacted(self, method: str, params: Json | None) -> Json:
        return await self._ask(method, redacted_params(method, params, self._vendor.mount.redact))

    async def _notify_host(self, method: str, params: Json | None) -> None:
        if method == "notifications/message" and not self._host.wants_log(params or {}):
            return
        if method == "notifications/progress":
            # A parked call is resumed by a new request, with a token of its own.
            if (token := part(self._params, "_meta").get("progressToken")) is None:
                return
            params = (params or {}) | {"progressToken": token}
        if SUBSCRIPTION_KEY in (meta := part(params, "_meta")):
            meta[SUBSCRIPTION_KEY] = self._ctx.request_id
        await back_channel(self._ctx).notify(method, params)


def in_era(host: Host, session: Session, method: str, result: Json) -> Json:
    if host.stateless and not session.stateless:
        hints = {"ttlMs": 0, "cacheScope": "private"} if method in _CACHEABLE else {}
        return {"resultType": "complete"} | hints | result
    if session.stateless and not host.stateless:
        envelope = ("resultType", "ttlMs", "cacheScope") if method in _CACHEABLE else ("resultType",)
        result = {key: value for key, value in result.items() if key not in envelope}
        if SERVER_KEY in (meta := part(result, "_meta")):
            result["_meta"] = {key: value for key, value in meta.items() if key != SERVER_KEY}
            if not result["_meta"]:
                del result["_meta"]
    return result


def record(
    vendor: Vendor,
    params: Json,
    outcome: str,
    *,
    sent: bool = False,
    size: int = 0,
    started: float | None = None,
) -> None:
    if vendor.call_log is not None:
        arguments = without_fields(params.get("arguments", {}), vendor.mount.redact)
        vendor.call_log.record(
            vendor=vendor.name,
            tool=str(params.get("name")),
            arguments=arguments,
            sent=arguments if sent else None,
            size=size,
            ms=0 if started is None else (time.perf_counter() - started) * 1000,
            outcome=outcome,
        )


def not_admitted(vendor: Vendor, params: Json) -> MCPError:
    record(vendor, params, "not_admitted")
    name = str(params.get("name"))[:100]
    return MCPError(
        INVALID_PARAMS, f"{name!r} is not admitted. To allow it, add it to `tools` in [native.{vendor.name}]."
    )
