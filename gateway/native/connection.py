"""An upstream connection to a mounted server, which reconnects and passes notifications to its hosts."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import anyio
from cachetools import LRUCache
from mcp import MCPError
from mcp_types import INVALID_REQUEST
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from ...bridges.mcp_channel import Json, Listener, McpFailure, NotJsonRpc, RpcReply, unreadable
from ...bridges.mcp_session import SUBSCRIPTION_KEY, Session, dict_at, ignore
from .catalog import Catalog, read_all_pages
from .hosts import LIST_CHANGES, LOG_LEVELS, UPDATED, Host
from .redaction import redacted_params
from .server_requests import answer_request
from .vendor import Vendor

OPENING_SECONDS = 60.0  # `npx` may first have to download the server
LIST_WAIT_SECONDS = 3.0
_LONGEST_PAUSE = 60.0
_TOOLS_CHANGED = "notifications/tools/list_changed"

_log = logging.getLogger("crossquote")


class _Attempt:
    """One try at connecting or at listing the tools, for which any number of callers can wait."""

    def __init__(self) -> None:
        self.started, self.done = anyio.current_time(), anyio.Event()
        self.failure: McpFailure | None = McpFailure("broken", "the connection was closed", "try again")


class UpstreamConnection:
    def __init__(self, vendor: Vendor, host: Host, owner: Host | None, make_room: Callable[[], None]) -> None:
        """Speak the version and capabilities of `host`. An `owner` is the only host that may use this."""
        self.vendor, self.owner, self._make_room = vendor, owner, make_room
        self.session: Session | None = None
        self.catalog: Catalog | None = None
        self.links = LRUCache[str, bool](1000)  # resources that results have referred to
        self.proxied_hosts: set[Host] = set()  # hosts that see this vendor alone
        self.aggregated_hosts: set[Host] = set()  # hosts that see its tools beside ours
        self.last_used = anyio.current_time()
        self._version, self._capabilities = host.version, host.capabilities
        self._opening: _Attempt | None = None
        self._listing: _Attempt | None = None
        self._outdated = self._slow = self._recovering = self._closed = False
        self._watches: dict[str, anyio.CancelScope] = {}
        self._users: set[object] = set()

    @property
    def in_use(self) -> bool:
        has_hosts = self.owner or self.proxied_hosts or self.aggregated_hosts
        return bool(has_hosts or self._opening or (self.session and self.session.busy))

    @property
    def last_catalog(self) -> Catalog | None:
        """Return this connection's list of tools, or until it has one, that of another connection."""
        return self.catalog or self.vendor.catalog

    def used_by(self, host: Host) -> None:
        self.last_used = anyio.current_time()
        if len(self._users) < 2:
            self._users.add(host.identity)

    def disconnect(self) -> None:
        if (session := self.session) is not None:
            self.session, self._watches = None, {}
            session.retire()

    def close(self) -> None:
        self._closed = True
        self.disconnect()

    async def connected(self) -> Session:
        if self.session is None:
            if (attempt := self._opening) is None:
                attempt = self._opening = _Attempt()
                self.vendor.spawn(self._open, attempt)  # one caller's cancellation must not fail the others
            await attempt.done.wait()
            if self.session is None:
                raise attempt.failure or McpFailure("down", "the connection ended at once", "try again")
        return self.session

    async def request(
        self,
        method: str,
        params: Mapping[str, Any] | None,
        listener: Listener = ignore,
        *,
        caller: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> RpcReply:
        may_resend = True
        while True:
            session = await self.connected()
            try:
                return await session.request(method, params, listener, caller=caller, headers=headers)
            except McpFailure as failure:
                if failure.kind in ("down", "expired", "auth_failed"):
                    self._on_lost(session, failure)
                # Only a request that the server turned away unread is sent again.
                if failure.kind != "expired" or not may_resend:
                    raise
                may_resend = False

    def refresh(self) -> _Attempt:
        """Start to list the vendor's tools, unless that is already under way."""
        if self._listing is None:
            self._listing = _Attempt()
            self.vendor.spawn(self._list, self._listing)
        return self._listing

    async def listed(self) -> Catalog:
        if self.catalog is None:
            attempt = self.refresh()
            await attempt.done.wait()
            if self.catalog is None:
                raise attempt.failure or NotJsonRpc()
        return self.catalog

    async def refresh_briefly(self) -> None:
        """Refresh the list and wait a little for it, unless the vendor has proved slow or dead."""
        attempt = self.refresh()
        if not self._slow:
            with anyio.CancelScope(deadline=attempt.started + LIST_WAIT_SECONDS):
                await attempt.done.wait()

    def adopt(self, catalog: Catalog) -> None:
        self.catalog = self.vendor.catalog = catalog
        self.vendor.failure = None

    def log_level(self) -> str | None:
        """Return the lowest level that any host asked for. Each host's own is applied when it is notified."""
        asked = [host.log_level for host in self.proxied_hosts]
        return next((level for level in LOG_LEVELS if level in asked), None)

    async def watch(self, uri: str) -> None:
        session = await self.connected()
        if not session.stateless:
            await session.request("resources/subscribe", {"uri": uri})
        elif uri not in self._watches:
            self._watches[uri] = anyio.CancelScope()
            await self._listen(session, {"resourceSubscriptions": [uri]}, self._watches[uri])

    def unwatch(self, uris: set[str]) -> None:
        for uri in uris.difference(*(host.uris for host in self.proxied_hosts)):
            if scope := self._watches.pop(uri, None):
                scope.cancel()
            elif self.session and not self.session.stateless:
                self.session.spawn(_quietly, self.session, "resources/unsubscribe", {"uri": uri})

    def on_unsolicited(self, session: Session, message: Json) -> None:
        """Pass a message that belongs to no call on to the hosts that it concerns."""
        method = str(message["method"])
        params = redacted_params(method, message.get("params"), self.vendor.mount.redact)
        if "id" in message:
            session.spawn(answer_request, session, message | {"params": params}, self._ask_owner)
            return
        if SUBSCRIPTION_KEY in (meta := dict_at(params, "_meta")):
            del meta[SUBSCRIPTION_KEY]
            params = {key: value for key, value in params.items() if key != "_meta" or meta} or None
        params = params if isinstance(params, dict) else None
        if method in LIST_CHANGES:
            hosts = set(self.proxied_hosts)
            if method == _TOOLS_CHANGED and (self.catalog or self._listing):
                self._outdated = self._listing is not None
                self.refresh()
        elif method == UPDATED:
            uri = str(dict_at(params).get("uri"))
            hosts = {host for host in self.proxied_hosts if any(uri.startswith(known) for known in host.uris)}
        else:
            private = len(self._users) == 1 and method != "notifications/cancelled"
            hosts = set(self.proxied_hosts) if private else set()
        for host in hosts:
            self.vendor.spawn(host.notify, method, params)

    async def _ask_owner(self, method: str, params: Json | None) -> Json:
        if self.owner is None or self.owner.downstream is None:
            raise MCPError(INVALID_REQUEST, "Crossquote cannot tell which host this question is for.")
        await self.owner.downstream.initialized.wait()
        return await self.owner.downstream.send_raw_request(method, params)

    async def _open(self, attempt: _Attempt) -> None:
        try:
            with anyio.move_on_after(min(OPENING_SECONDS, max(self.vendor.mount.timeout, 10))) as limit:
                try:
                    await self._open_as(self._version)
                except McpFailure as failure:
                    if failure.kind != "broken" or self._version not in MODERN_PROTOCOL_VERSIONS:
                        raise
                    # Some older servers exit when their first message is not the handshake.
                    await self._open_as(LATEST_HANDSHAKE_VERSION)
            if limit.cancelled_caught:
                raise McpFailure(
                    "timeout", "the server did not answer the handshake", "check that it is running"
                )
            attempt.failure = self.vendor.failure = None
        except McpFailure as failure:
            if failure.kind == "broken":  # no call has been sent yet
                failure = McpFailure("down", failure.cause, "check the mount's `url` or `command`")
            attempt.failure = failure
            self._failed(failure)
        finally:
            self._opening = None
            attempt.done.set()

    async def _open_as(self, version: str) -> None:
        self._make_room()
        session = Session(await self.vendor.channel(), self._capabilities, self.on_unsolicited, self._on_lost)
        async with session.opening(self.vendor.spawn):
            await session.negotiate(version)
            offers = dict_at(session.server_info, "capabilities")
            if session.stateless:
                kinds = ("tools", "prompts", "resources")
                if wanted := {
                    f"{k}ListChanged": True for k in kinds if dict_at(offers, k).get("listChanged")
                }:
                    await self._listen(session, wanted, anyio.CancelScope())
            elif level := self.log_level():
                await session.request("logging/setLevel", {"level": level})
        self.session = session
        for uri in set[str]().union(*(host.uris for host in self.proxied_hosts)):
            await self.watch(uri)
        if self._closed:
            self.disconnect()

    async def _listen(self, session: Session, wanted: Json, scope: anyio.CancelScope) -> None:
        acknowledged = anyio.Event()

        async def on_message(message: Json) -> None:
            if message["method"] == "notifications/subscriptions/acknowledged":
                acknowledged.set()
            else:
                self.on_unsolicited(session, message)

        async def keep_listening() -> None:
            with scope:
                while True:
                    try:
                        params = {"notifications": wanted}
                        reply = await session.request(
                            "subscriptions/listen", params, on_message, caller=session
                        )
                        if "error" in reply.message:
                            return
                    except McpFailure as failure:
                        if failure.kind == "down":
                            self._on_lost(session, failure)
                        if failure.kind != "broken":
                            return
                    finally:
                        acknowledged.set()
                    await anyio.sleep(1)

        session.spawn(keep_listening)
        with anyio.move_on_after(1):
            await acknowledged.wait()

    async def _list(self, attempt: _Attempt) -> None:
        before = self.last_catalog
        try:
            with anyio.move_on_after(OPENING_SECONDS + 1) as limit:
                catalog = await self._read_catalog()
            if limit.cancelled_caught:
                raise McpFailure("timeout", "the server did not list its tools", "try again later")
            self.adopt(catalog)
            attempt.failure = None
            changes = {
                _TOOLS_CHANGED: catalog.tools != (before.tools if before else []),
                "notifications/resources/list_changed": catalog.resources
                != (before.resources if before else []),
            }
            for method in filter(changes.get, changes):
                for host in self.aggregated_hosts:
                    self.vendor.spawn(host.notify, method, None)
        except McpFailure as failure:
            attempt.failure = failure
            self._failed(failure)
        finally:
            self._slow = bool(attempt.failure) or anyio.current_time() > attempt.started + LIST_WAIT_SECONDS
            self._listing = None
            attempt.done.set()
        if self._outdated:
            self._outdated = False
            self.refresh()

    async def _read_catalog(self) -> Catalog:
        async def read(method: str) -> Json:
            return (await read_all_pages(method, {}, lambda params: self.request(method, params))).message

        offers = dict_at((await self.connected()).server_info, "capabilities")
        reply = await read("tools/list")
        if (error := dict_at(reply, "error")) and (error["code"] != -32601 or "tools" in offers):
            raise unreadable(f"listing its tools failed: {str(error.get('message'))[:300]}")
        catalog = Catalog(self.vendor.mount, dict_at(reply, "result").get("tools", []))
        if catalog.uris and "resources" in offers:
            try:
                listed = dict_at(await read("resources/list"), "result").get("resources", [])
                catalog.resources = [item for item in listed if str(dict_at(item).get("uri")) in catalog.uris]
            except McpFailure as failure:
                catalog.problems.append(f"Its resources could not be listed: {failure.cause}.")
        return catalog

    def _on_lost(self, session: Session, failure: McpFailure) -> None:
        if session is self.session:
            self.disconnect()
            if failure.kind == "expired":
                self._recover()
            else:
                # The cause can quote the command's stderr, which can hold the arguments of a call.
                warning = f"[native.{self.vendor.name}]: the connection was lost ({failure.kind})."
                self._failed(failure, warning)

    def _failed(self, failure: McpFailure, warning: str | None = None) -> None:
        if self._closed:
            return
        if self.vendor.failure is None:
            _log.warning("%s", warning or self.vendor.explain(failure))
        self.vendor.failure, self._slow = failure, True
        self._recover()

    def _recover(self) -> None:
        async def keep_trying() -> None:
            pause = 1.0
            while True:
                await anyio.sleep(pause)
                if self._closed:
                    break
                attempt = self.refresh()
                await attempt.done.wait()
                if attempt.failure is None:
                    for host in self.proxied_hosts:
                        self.vendor.spawn(host.notify, _TOOLS_CHANGED, None)
                    break
                # A refused key is not offered over and over.
                pause = 600 if attempt.failure.kind == "auth_failed" else min(pause * 2, _LONGEST_PAUSE)
            self._recovering = False

        if not self._recovering:
            self._recovering = True
            self.vendor.spawn(keep_trying)


async def _quietly(session: Session, method: str, params: Json) -> None:
    with anyio.move_on_after(10), suppress(McpFailure):
        await session.request(method, params)
