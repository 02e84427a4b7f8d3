"""One mount at run time: how to reach its server, and what is known of its tools and health."""

import logging
import os
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

import anyio.to_thread
from anyio.abc import TaskGroup
from mcp import MCPError

from ...bridges.logins import Logins
from ...bridges.mcp_channel import Channel, Json, McpFailure
from ...bridges.mcp_http import HttpChannel, HttpEndpoint, SseChannel
from ...bridges.mcp_stdio import StdioChannel
from ...bridges.secrets import Secrets
from ..logs import CAUSE, Cause
from .call_log import CallLog
from .catalog import Catalog
from .field_removal import without_fields
from .mount import TOKEN_SLOT, Mount
from .pasted_keys import register_pasted_keys
from .server_requests import SuspendedCall

GATEWAY_ERROR = -32050  # JSON-RPC leaves this range to the server
_NAMES_A_SECRET = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)

_log = logging.getLogger("crossquote")


class Vendor:
    def __init__(
        self, mount: Mount, secrets: Secrets, logins: Logins, log: CallLog | None, use_proxy: bool
    ) -> None:
        self.name, self.mount, self._call_log = mount.name, mount, log
        self.tasks: TaskGroup | None = None
        self.catalog: Catalog | None = None  # the latest that any connection has read
        self.failure: McpFailure | None = None
        self.suspended: dict[str, SuspendedCall] = {}
        self._secrets, self._logins, self._use_proxy = secrets, logins, use_proxy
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

    def check_setup(self) -> None:
        """Raise `McpFailure` if a key or a login is missing."""
        if self.mount.command:
            self._environment()
        else:
            self._credentials()

    async def channel(self) -> Channel:
        mount = self.mount
        if mount.command:
            return StdioChannel(mount.command, mount.cwd, self._environment(), self._secrets)
        url, headers, uses_login = self._credentials()

        def endpoint() -> HttpEndpoint:
            auth = self._logins.auth(self.name, url) if uses_login else None
            step = f"check {mount.token_env or 'the credentials of the mount'}"
            step = f"run `crossquote login {self.name}`" if auth else step
            return HttpEndpoint(
                url, headers, auth, self._secrets, use_proxy=self._use_proxy, auth_remedy=step
            )

        kind = SseChannel if mount.transport == "sse" else HttpChannel
        return kind(await anyio.to_thread.run_sync(endpoint), self._secrets)  # loading certificates blocks

    def log_call(self, params: Json, outcome: str, sent: bool = False, size: int = 0, ms: float = 0) -> None:
        """Add a tool call to the call log, if there is one. `size` is the reply's, in bytes."""
        if self._call_log is not None:
            arguments = without_fields(params.get("arguments", {}), self.mount.redact)
            self._call_log.record(
                vendor=self.name,
                tool=str(params.get("name")),
                arguments=arguments,
                sent_arguments=arguments if sent else None,
                bytes=size,
                ms=round(ms, 1),
                outcome=outcome,
            )

    def explain(self, failure: McpFailure) -> str:
        return self._secrets.scrub(f"[native.{self.name}]: {failure.cause}. Next step: {failure.remedy}.")

    def error(self, failure: McpFailure) -> MCPError:
        return MCPError(GATEWAY_ERROR, self.explain(failure), {"mount": self.name, "outcome": failure.kind})

    def _credentials(self) -> tuple[str, dict[str, str], bool]:
        """Return the address, the headers, and whether to use a login. A ready token takes precedence."""
        mount, url, headers = self.mount, self.mount.address, dict(self.mount.headers)
        for header, variable in mount.headers_env.items():
            headers[header] = self._key(variable)
            self._secrets.add(headers[header].rpartition(" ")[2])  # without its scheme, such as Bearer
        if mount.token_env is None or (mount.oauth and not self._secrets.get(mount.token_env)):
            if mount.oauth and not self._logins.has(self.name, url):
                raise McpFailure("not_set_up", "nobody has logged in", f"run `crossquote login {self.name}`")
            return url, headers, mount.oauth
        token = self._key(mount.token_env)
        if TOKEN_SLOT in url:
            return url.replace(TOKEN_SLOT, quote(token, safe="")), headers, False
        return url, headers | {"Authorization": f"Bearer {token}"}, False

    def _environment(self) -> dict[str, str]:
        """Return the variables that the mount names for its command."""
        token = {variable: self._key(variable)} if (variable := self.mount.token_env) else {}
        return {name: self._passed_on(name) for name in self.mount.env} | token

    def _key(self, variable: str) -> str:
        if step := self._secrets.problem(variable):
            raise McpFailure("not_set_up", "it is not set up", step)
        return self._secrets.get(variable) or ""

    def _passed_on(self, variable: str) -> str:
        """Read a variable for a command. Only a key is scrubbed: a path or port may stand in a reply."""
        value = self._key(variable) if _NAMES_A_SECRET.search(variable) else os.environ.get(variable)
        if value is None:
            raise McpFailure("not_set_up", "it is not set up", f"set {variable}")
        register_pasted_keys(self._secrets, {variable: value})  # such as the password in a database's address
        return value
