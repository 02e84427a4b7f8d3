"""One mount at run time: its lines, and what is known of its health."""

import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import anyio.to_thread
from anyio.abc import TaskGroup
from mcp import MCPError

from ...bridges.logins import Logins
from ...bridges.native_channel import Channel, Failure
from ...bridges.native_http import HttpChannel, SseChannel, Web
from ...bridges.native_stdio import StdioChannel
from ...bridges.secrets import Secrets
from ..logs import CAUSE, Cause
from .call_log import CallLog
from .catalog import Catalog
from .hosts import Host
from .line import Line
from .mount import Access, Mount, NotSetUp
from .questions import ParkedCall

GATEWAY_ERROR = -32050  # JSON-RPC leaves this range to the server
MAX_CHILDREN = 8
MAX_SESSIONS = 64

_log = logging.getLogger("crossquote")


class Vendor:
    def __init__(
        self, name: str, mount: Mount, secrets: Secrets, logins: Logins, log: CallLog | None, use_proxy: bool
    ) -> None:
        self.name, self.mount, self.call_log = name, mount, log
        self.tasks: TaskGroup | None = None
        self.catalog: Catalog | None = None  # the latest that any line has read
        self.failure: Failure | None = None
        self.lines: dict[object, Line] = {}
        self.parked: dict[str, ParkedCall] = {}
        self._secrets, self._logins, self._use_proxy = secrets, logins, use_proxy
        self._limit = MAX_CHILDREN if mount.command else MAX_SESSIONS
        mount.register_pasted_keys(secrets)

    def spawn(self, job: Callable[..., Awaitable[object]], *args: Any) -> None:
        async def contained() -> None:
            CAUSE.set(Cause(confidential=True))  # a connection outlives the request that opened it
            try:
                await job(*args)
            except Exception:
                _log.exception("A defect in relaying [native.%s]", self.name)

        if self.tasks is not None:
            self.tasks.start_soon(contained)

    def line_for(self, host: Host) -> Line:
        """A handshake host that takes questions has a line of its own. Others share with their like."""
        if self.tasks is None:
            raise MCPError(GATEWAY_ERROR, "Crossquote is shutting down.")
        owner = host if host.takes_questions and not host.stateless else None
        key = owner or (host.version, json.dumps(host.capabilities, sort_keys=True))
        line = self.lines.get(key)
        if line is None and host.stateless:
            shared = (known for known in self.lines.values() if known.owner is None)
            line = next((known for known in shared if known.session and known.session.stateless), None)
        if line is None:
            self._forget_unused()
            line = self.lines[key] = Line(self, host.version, host.capabilities, owner)
        line.used_by(host)
        return line

    def release(self, host: Host, line: Line) -> None:
        line.mirrors.discard(host)
        line.mergers.discard(host)
        if line.owner is host:
            self.lines.pop(host, None)
            line.close()
        else:
            line.unwatch(host.uris)

    def access(self) -> Access:
        try:
            access = self.mount.access(self._secrets)
        except NotSetUp as step:
            raise Failure("not_set_up", "it is not set up", str(step)) from None
        if access.uses_login and not self._logins.has(self.name, self.mount.address):
            raise Failure("not_set_up", "nobody has logged in", f"run `crossquote login {self.name}`")
        return access

    async def channel(self) -> Channel:
        access, mount = self.access(), self.mount
        self._make_room()
        if mount.command:
            return StdioChannel(mount.command, mount.cwd, access.environment, self._secrets)

        def web() -> Web:
            auth = self._logins.auth(self.name, mount.address) if access.uses_login else None
            step = f"check {mount.token_env or 'the credentials of the mount'}"
            step = f"run `crossquote login {self.name}`" if auth else step
            return Web(
                access.url, access.headers, auth, self._secrets, use_proxy=self._use_proxy, on_refusal=step
            )

        kind = SseChannel if mount.transport == "sse" else HttpChannel
        return kind(await anyio.to_thread.run_sync(web), self._secrets)  # loading certificates blocks

    def explained(self, failure: Failure) -> str:
        return self._secrets.scrub(f"[native.{self.name}]: {failure.cause}. Next step: {failure.remedy}.")

    def error(self, failure: Failure) -> MCPError:
        return MCPError(GATEWAY_ERROR, self.explained(failure), {"mount": self.name, "outcome": failure.kind})

    def _make_room(self) -> None:
        """Hosts often vanish without a word, so the longest idle connection gives way."""
        held = [line for line in self.lines.values() if line.session]
        if len(held) >= self._limit:
            idle = [line for line in held if line.session and not line.session.busy]
            if not idle:
                raise Failure("refused", f"all {self._limit} connections are in use", "try again later")
            min(idle, key=lambda line: line.last_used).hang_up()

    def _forget_unused(self) -> None:
        if len(self.lines) >= self._limit:
            for key, line in list(self.lines.items()):
                if not (line.owner or line.mirrors or line.mergers or line.in_use):
                    self.lines.pop(key).close()
