"""Carries one request to one vendor and its reply back, changing only the protocol's envelope."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import anyio
from mcp import MCPError
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map
from mcp_types import INVALID_PARAMS, ErrorData, JSONRPCError

from ...bridges.mcp_channel import Json, McpFailure, RpcReply
from ...bridges.mcp_session import LOG_LEVEL_KEY, SERVER_KEY, SUBSCRIPTION_KEY, Session, dict_at, without_keys
from .catalog import LISTS, read_all_pages
from .connection import UpstreamConnection
from .hosts import LIST_CHANGES, UPDATED, Context, Host, back_channel
from .redaction import redacted_error, redacted_params, redacted_result
from .server_requests import STATE_PREFIX, Ask, Notify, SuspendedCall, answer_request, with_inputs_supplied
from .vendor import Vendor

UNCACHED = {"ttlMs": 0, "cacheScope": "private"}  # the cache hints that a stateless host needs in a list

_MAY_ASK = ("tools/call", "prompts/get", "resources/read")
_CACHEABLE = (*LISTS, "resources/read", "server/discover")
_UNKNOWN_STATE = "This requestState is unknown or has expired. Start the call again."
_LISTEN = "subscriptions/listen"

_users = 0  # of `unknown_error_fields_kept`


class Relay:
    def __init__(
        self, ctx: Context, host: Host, upstream: UpstreamConnection, params: Json | None = None
    ) -> None:
        self._ctx, self._host, self._upstream, self._vendor = ctx, host, upstream, upstream.vendor
        self._method = ctx.method
        self._params = dict(ctx.params or {}) if params is None else params
        self._ask: Ask = back_channel(ctx).send_raw_request
        self._notify: Notify = self._notify_host
        self._server_requests: dict[str, anyio.CancelScope] = {}
        self._sent = False

    async def result(self) -> Json:
        """Return the vendor's result. Raise its own error, or ours if there is no reply to hand on."""
        vendor, started, outcome, size = self._vendor, time.perf_counter(), "cancelled", 0
        try:
            seconds = None if self._method == _LISTEN else vendor.mount.timeout
            with anyio.move_on_after(seconds) as limit:
                session = await self._upstream.connected()
                message, size = await self._reply(session)
            if limit.cancelled_caught:
                remedy = "the call may have run and was not repeated; raise the mount's `timeout` if need be"
                raise McpFailure("timeout", f"no reply within {seconds:g} s", remedy)
            names = () if self._method in LISTS else vendor.mount.redact
            if not isinstance(result := message.get("result"), dict):
                outcome = "rpc_error"
                raise _vendor_error(redacted_error(message["error"], names))
            outcome = "tool_error" if result.get("isError") is True else "ok"
            outcome = "input_required" if result.get("resultType") == "input_required" else outcome
            result = redacted_result(self._method, result, names)
            return _in_host_era(self._host, session, self._method, result)
        except McpFailure as failure:
            outcome = failure.kind
            raise vendor.error(failure) from None
        finally:
            if self._method == "tools/call":
                sent = self._sent and outcome != "down"
                vendor.log_call(self._params, outcome, sent, size, ms=(time.perf_counter() - started) * 1000)

    async def _reply(self, session: Session) -> RpcReply:
        host, params = self._host, self._params
        if session.stateless and not host.stateless and host.log_level:
            params = params | {"_meta": dict_at(params, "_meta") | {LOG_LEVEL_KEY: host.log_level}}
        if self._method in LISTS:
            return await read_all_pages(self._method, params, self._send)
        if self._method in _MAY_ASK and session.stateless and not host.stateless:
            return await with_inputs_supplied(params, self._send, self._ask_redacted)
        if self._method in _MAY_ASK and host.stateless and not session.stateless and host.accepts_requests:
            return await self._suspendable()
        return await self._send(params)

    async def _suspendable(self) -> RpcReply:
        """Make or resume a call that is suspended while a stateless host answers the vendor's request."""
        suspended, params = self._vendor.suspended, self._params
        subject = (self._method, params.get("name"), params.get("uri"))
        if (state := str(params.get("requestState"))).startswith(STATE_PREFIX):
            if state not in suspended or suspended[state].subject != subject:
                raise MCPError(INVALID_PARAMS, _UNKNOWN_STATE)
            call, self._sent = suspended.pop(state), True
            call.resume(params)
        else:
            call = SuspendedCall(subject, suspended)
            self._ask, self._notify = call.ask, call.notify
            self._vendor.spawn(call.run, lambda: self._send(params), self._vendor.mount.timeout)
        return await call.next_reply(self._notify_host)

    async def _send(self, params: Json) -> RpcReply:
        session, headers = await self._upstream.connected(), None
        self._session = session
        if self._method == "tools/call" and session.stateless and self._vendor.mount.url:
            try:
                schema = (await self._upstream.listed()).schema(params["name"])
            except McpFailure:
                schema = None  # the vendor will say so itself if it misses a header
            headers = mcp_param_headers(x_mcp_header_map(schema), dict_at(params, "arguments"))
        # A listening stream lasts for ever, and nothing unlabelled belongs to it.
        caller = None if self._method == _LISTEN else self._host.identity
        self._sent = True
        try:
            return await self._upstream.request(
                self._method, params, self._on_message, caller=caller, headers=headers
            )
        finally:
            for scope in self._server_requests.values():
                scope.cancel()

    async def _on_message(self, message: Json) -> None:
        method, params = str(message["method"]), dict_at(message, "params")
        session = self._upstream.session or self._session
        if "id" in message:
            scope = self._server_requests[str(message["id"])] = anyio.CancelScope()
            # Only the vendor's own host can answer for its connection, even after the call has ended.
            if self._upstream.owner and method == "roots/list":
                self._upstream.on_unsolicited(session, message)
            else:
                session.spawn(self._answer, session, message, scope)
        elif method == "notifications/cancelled":
            if request := self._server_requests.get(str(params.get("requestId"))):
                request.cancel()
        elif self._method != _LISTEN and (method in LIST_CHANGES or method == UPDATED):
            self._upstream.on_unsolicited(session, message)
        else:
            await self._notify(method, redacted_params(method, params, self._vendor.mount.redact) or None)

    async def _answer(self, session: Session, request: Json, scope: anyio.CancelScope) -> None:
        with scope:
            await answer_request(session, request, self._ask_redacted)

    async def _ask_redacted(self, method: str, params: Json | None) -> Json:
        return await self._ask(method, redacted_params(method, params, self._vendor.mount.redact))

    async def _notify_host(self, method: str, params: Json | None) -> None:
        if method == "notifications/message" and not self._host.wants_log(params or {}):
            return
        if method == "notifications/progress":
            # A suspended call is resumed by a new request, with a token of its own.
            if (token := dict_at(self._params, "_meta").get("progressToken")) is None:
                return
            params = (params or {}) | {"progressToken": token}
        if SUBSCRIPTION_KEY in (meta := dict_at(params, "_meta")):
            meta[SUBSCRIPTION_KEY] = self._ctx.request_id
        await back_channel(self._ctx).notify(method, params)


def _in_host_era(host: Host, session: Session, method: str, result: Json) -> Json:
    """Add or remove the envelope's fields if the host and the vendor are in different protocol eras."""
    hints = UNCACHED if method in _CACHEABLE else {}
    if host.stateless and not session.stateless:
        return {"resultType": "complete"} | hints | result
    if session.stateless and not host.stateless:
        result = without_keys(result, "resultType", *hints)
        if SERVER_KEY in (meta := dict_at(result, "_meta")):
            result["_meta"] = without_keys(meta, SERVER_KEY)
            if not result["_meta"]:
                del result["_meta"]
    return result


def not_admitted(vendor: Vendor, params: Json) -> MCPError:
    vendor.log_call(params, "not_admitted")
    name = str(params.get("name"))[:100]
    return MCPError(
        INVALID_PARAMS, f"{name!r} is not admitted. To allow it, add it to `tools` in [native.{vendor.name}]."
    )


def _vendor_error(error: Json) -> MCPError:
    """Return a vendor's JSON-RPC error, with the fields that the protocol does not define."""
    raised = MCPError(0, "")
    raised.error = ErrorData.model_validate(error | {"message": str(error.get("message", ""))})
    return raised


@contextmanager
def unknown_error_fields_kept() -> Iterator[None]:
    """Let the SDK's error models hold unknown fields for as long as any mounts run in this process.

    The SDK writes every error through these two models, even one of a subclass, and has no hook around that.
    """
    _count_user(+1)
    try:
        yield
    finally:
        _count_user(-1)


def _count_user(change: int) -> None:
    global _users
    _users += change
    extra: Literal["allow", "ignore"] = "allow" if _users else "ignore"
    if ErrorData.model_config.get("extra") != extra:
        ErrorData.model_config["extra"] = extra
        ErrorData.model_rebuild(force=True)
        JSONRPCError.model_rebuild(force=True)
