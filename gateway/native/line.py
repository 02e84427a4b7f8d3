"""A way to one vendor that outlasts its connections: it reconnects, and keeps its hosts informed."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import anyio
from cachetools import LRUCache
from mcp import MCPError
from mcp_types import INVALID_REQUEST
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from ...bridges.native_channel import Failure, Json, Listener, Reply, unreadable
from ...bridges.native_session import SUBSCRIPTION_KEY, Session, ignore, part
from .catalog import Catalog, whole_list
from .hosts import LIST_CHANGES, LOG_LEVELS, UPDATED, Host
from .questions import answer
from .redaction import redacted_params

if TYPE_CHECKING:
    from .vendor import Vendor

OPENING_SECONDS = 60.0  # `npx` may first have to download the server
LIST_WAIT_SECONDS = 3.0
_LONGEST_PAUSE = 60.0
_TOOLS_CHANGED = "notifications/tools/list_changed"

_log = logging.getLogger("crossquote")


class _Attempt:
    def __init__(self) -> None:
        self.started, self.done = anyio.current_time(), anyio.Event()
        self.failure: Failure | None = Failure("broken", "the connection was closed", "try again")


class Line:
    def __init__(self, vendor: "Vendor", version: str, capabilities: Json, owner: Host | None) -> None:
        self.vendor, self.owner = vendor, owner
        self.session: Session | None = None
        self.catalog: Catalog | None = None
        self.links = LRUCache[str, bool](1000)  # resources that results have referred to
        self.mirrors: set[Host] = set()  # hosts that see this vendor alone
        self.mergers: set[Host] = set()  # hosts that see its tools beside ours
        self.last_used = anyio.current_time()
        self._version, self._capabilities = version, capabilities
        self._opening: _Attempt | None = None
        self._listing: _Attempt | None = None
        self._outdated = self._slow = self._recovering = self._closed = False
        self._watches: dict[str, anyio.CancelScope] = {}
        self._users: set[object] = set()

    @property
    def in_use(self) -> bool:
        return self._opening is not None or (self.session is not None and self.session.busy)

    def used_by(self, host: Host) -> None:
        self.last_used = anyio.current_time()
        if len(self._users) < 2:
            self._users.add(host.identity)

    def hang_up(self) -> None:
        if (session := self.session) is not None:
            self.session, self._watches = None, {}
            session.retire()

    def close(self) -> None:
        self._closed = True
        self.hang_up()

    async def connected(self) -> Session:
        if self.session is None:
            if (attempt := self._opening) is None:
                attempt = self._opening = _Attempt()
                self.vendor.spawn(self._open, attempt)  # one caller's cancellation must not fail the others
            await attempt.done.wait()
            if self.session is None:
                raise attempt.failure or Failure("down", "the connection ended at once", "try again")
        return self.session

    async def request(
        self,
        method: str,
        params: Mapping[str, Any] | None,
        listener: Listener = ignore,
        *,
        caller: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        may_resend = True
        while True:
            session = await self.connected()
            try:
                return await session.request(method, params, listener, caller=caller, headers=headers)
            except Failure as failure:
                if failure.kind in ("down", "expired", "auth_failed"):
                    self._lost(session, failure)
                # Only a request that the server turned away unread is sent again.
                if failure.kind != "expired" or not may_resend:
                    raise
                may_resend = False

    def refresh(self) -> _Attempt:
        if self._listing is None:
            self._listing = _Attempt()
            self.vendor.spawn(self._list, self._listing)
        return self._listing

    async def listed(self) -> Catalog:
        if self.catalog is None:
            attempt = self.refresh()
            await attempt.done.wait()
            if self.catalog is None:
                raise attempt.failure or unreadable()
        return self.catalog

    async def refresh_briefly(self) -> None:
        """A vendor that has proved slow or dead is not waited for again."""
        attempt = self.refresh()
        if not self._slow:
            with anyio.CancelScope(deadline=attempt.started + LIST_WAIT_SECONDS):
                await attempt.done.wait()

    def adopt(self, catalog: Catalog) -> None:
        self.catalog = self.vendor.catalog = catalog
        self.vendor.failure = None

    def log_level(self) -> str | None:
        """The most talkative that any of its hosts asked for. Each host's own level is applied here."""
        return next((level for level in LOG_LEVELS if any(h.log_level == level for h in self.mirrors)), None)

    async def watch(self, uri: str) -> None:
        session = await self.connected()
        if not session.stateless:
            await session.request("resources/subscribe", {"uri": uri})
        elif uri not in self._watches:
            self._watches[uri] = anyio.CancelScope()
            await self._listen(session, {"resourceSubscriptions": [uri]}, self._watches[uri])

    def unwatch(self, uris: set[str]) -> None:
        for uri in uris.difference(*(host.uris for host in self.mirrors)):
            if scope := self._watches.pop(uri, None):
                scope.cancel()
            elif self.session and not self.session.stateless:
                self.session.spawn(_quietly, self.session, "resources/unsubscribe", {"uri": uri})

    def unasked(self, session: Session, message: Json) -> None:
        method = str(message["method"])
        params = redacted_params(method, message.get("params"), self.vendor.mount.redact)
        if "id" in message:
            session.spawn(answer, session, message | {"params": params}, self._ask_owner)
            return
        if SUBSCRIPTION_KEY in (meta := part(params, "_meta")):
            del meta[SUBSCRIPTION_KEY]
            params = {key: value for key, value in params.items() if key != "_meta" or meta} or None
        params = params if isinstance(params, dict) else None
        if method in LIST_CHANGES:
            hosts = set(self.mirrors)
            if method == _TOOLS_CHANGED and (self.catalog or self._listing):
                self._outdated = self._listing is not None
                self.refresh()
        elif method == UPDATED:
            uri = str(part(params).get("uri"))
            hosts = {host for host in self.mirrors if any(uri.startswith(known) for known in host.uris)}
        else:
            private = len(self._users) == 1 and method != "notifications/cancelled"
            hosts = set(self.mirrors) if private else set()
        for host in hosts:
            self.vendor.spawn(host.announce, method, params)

    async def _ask_owner(self, method: str, params: Json | None) -> Json:
        if self.owner is None or self.owner.connection is None:
            raise MCPError(INVALID_REQUEST, "Crossquote cannot tell which host this question is for.")
        await self.owner.connection.initialized.wait()
        return await self.owner.connection.send_raw_request(method, params)

    async def _open(self, attempt: _Attempt) -> None:
        try:
            with anyio.move_on_after(min(OPENING_SECONDS, max(self.vendor.mount.timeout, 10))) as limit:
                try:
                    await self._open_as(self._version)
                except Failure as failure:
                    if failure.kind != "broken" or self._version not in MODERN_PROTOCOL_VERSIONS:
                        raise
                    # Some older servers exit when their first message is not the handshake.
                    await self._open_as(LATEST_HANDSHAKE_VERSION)
            if limit.cancelled_caught:
                raise Failure(
                    "timeout", "the server did not answer the handshake", "check that it is running"
                )
            attempt.failure = self.vendor.failure = None
        except Failure as failure:
            if failure.kind == "broken":  # no call has been sent yet
                failure = Failure("down", failure.cause, "check the mount's `url` or `command`")
            attempt.failure = failure
            self._failed(failure)
        finally:
            self._opening = None
            attempt.done.set()

    async def _open_as(self, version: str) -> None:
        session, ready = Session(await self.vendor.channel(), self.unasked, self._lost), anyio.Event()
        self.vendor.spawn(session.hold, ready)
        try:
            await ready.wait()
            await session.open(version, self._capabilities)
            offers = part(session.hello, "capabilities")
            if session.stateless:
                kinds = ("tools", "prompts", "resources")
                if wanted := {f"{k}ListChanged": True for k in kinds if part(offers, k).get("listChanged")}:
                    await self._listen(session, wanted, anyio.CancelScope())
            elif level := self.log_level():
                await session.request("logging/setLevel", {"level": level})
        except BaseException:
            session.retire()
            raise
        self.session = session
        for uri in set[str]().union(*(host.uris for host in self.mirrors)):
            await self.watch(uri)
        if self._closed:
            self.hang_up()

    async def _listen(self, session: Session, wanted: Json, scope: anyio.CancelScope) -> None:
        acknowledged = anyio.Event()

        async def heard(message: Json) -> None:
            if message["method"] == "notifications/subscriptions/acknowledged":
                acknowledged.set()
            else:
                self.unasked(session, message)

        async def keep_listening() -> None:
            with scope:
                while True:
                    try:
                        params = {"notifications": wanted}
                        reply = await session.request("subscriptions/listen", params, heard, caller=session)
                        if "error" in reply.message:
                            return
                    except Failure as failure:
                        if failure.kind == "down":
                            self._lost(session, failure)
                        if failure.kind != "broken":
                            return
                    finally:
                        acknowledged.set()
                    await anyio.sleep(1)

        session.spawn(keep_listening)
        with anyio.move_on_after(1):
            await acknowledged.wait()

    async def _list(self, attempt: _Attempt) -> None:
        before = self.catalog or self.vendor.catalog
        try:
            with anyio.move_on_after(OPENING_SECONDS + 1) as limit:
                catalog = await self._read_catalog()
            if limit.cancelled_caught:
                raise Failure("timeout", "the server did not list its tools", "try again later")
            self.adopt(catalog)
            attempt.failure = None
            changes = {
                _TOOLS_CHANGED: catalog.tools != (before.tools if before else []),
                "notifications/resources/list_changed": catalog.resources
                != (before.resources if before else []),
            }
            for method in filter(changes.get, changes):
                for host in self.mergers:
                    self.vendor.spawn(host.announce, method, None)
        except Failure as failure:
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
            return (await whole_list(method, {}, lambda params: self.request(method, params))).message

        offers = part((await self.connected()).hello, "capabilities")
        reply = await read("tools/list")
        if (error := part(reply, "error")) and (error["code"] != -32601 or "tools" in offers):
            raise unreadable(f"listing its tools failed: {str(error.get('message'))[:300]}")
        catalog = Catalog(self.vendor.mount, part(reply, "result").get("tools", []))
        if catalog.uris and "resources" in offers:
            try:
                listed = part(await read("resources/list"), "result").get("resources", [])
                catalog.resources = [item for item in listed if str(part(item).get("uri")) in catalog.uris]
            except Failure as failure:
                catalog.problems.append(f"Its resources could not be listed: {failure.cause}.")
        return catalog

    def _lost(self, session: Session, failure: Failure) -> None:
        if session is self.session:
            self.hang_up()
            if failure.kind == "expired":
                self._recover()
            else:
                # The cause can quote the vendor's last words, and those the arguments of a call.
                lost = f"[native.{self.vendor.name}]: the connection was lost ({failure.kind})."
                self._failed(failure, lost)

    def _failed(self, failure: Failure, warning: str | None = None) -> None:
        if self._closed:
            return
        if self.vendor.failure is None:
            _log.warning("%s", warning or self.vendor.explained(failure))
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
                    for host in self.mirrors:
                        self.vendor.spawn(host.announce, _TOOLS_CHANGED, None)
                    break
                # A refused key is not offered over and over.
                pause = 600 if attempt.failure.kind == "auth_failed" else min(pause * 2, _LONGEST_PAUSE)
            self._recovering = False

        if not self._recovering:
            self._recovering = True
            self.vendor.spawn(keep_trying)


async def _quietly(session: Session, method: str, params: Json) -> None:
    with anyio.move_on_after(10), suppress(Failure):
        await session.request(method, params)
