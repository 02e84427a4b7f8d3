"""The upstream connections of one mount, and which host uses which."""

import json

from mcp import MCPError

from ...bridges.mcp_channel import McpFailure
from .connection import UpstreamConnection
from .hosts import Host
from .vendor import GATEWAY_ERROR, Vendor

MAX_CHILDREN = 8
MAX_SESSIONS = 64


class ConnectionPool:
    def __init__(self, vendor: Vendor) -> None:
        self.vendor = vendor
        self.connections: dict[object, UpstreamConnection] = {}
        self._limit = MAX_CHILDREN if vendor.mount.command else MAX_SESSIONS

    def connection_for(self, host: Host) -> UpstreamConnection:
        """Return the host's connection.

        A handshake host that accepts server-to-client requests gets one of its own. Any other host shares
        one with those of the same version and capabilities.
        """
        if self.vendor.tasks is None:
            raise MCPError(GATEWAY_ERROR, "Crossquote is shutting down.")
        owner = host if host.accepts_requests and not host.stateless else None
        key = owner or (host.version, json.dumps(host.capabilities, sort_keys=True))
        upstream = self.connections.get(key)
        if upstream is None and host.stateless:
            shared = (known for known in self.connections.values() if known.owner is None)
            upstream = next((known for known in shared if known.session and known.session.stateless), None)
        if upstream is None:
            self._forget_unused()
            upstream = self.connections[key] = UpstreamConnection(self.vendor, host, owner, self._make_room)
        upstream.used_by(host)
        return upstream

    def release(self, host: Host, upstream: UpstreamConnection) -> None:
        upstream.proxied_hosts.discard(host)
        upstream.aggregated_hosts.discard(host)
        if upstream.owner is host:
            self.connections.pop(host, None)
            upstream.close()
        else:
            upstream.unwatch(host.uris)

    def _make_room(self) -> None:
        """Disconnect the longest idle connection if the pool is full, since hosts often just vanish."""
        connected = [upstream for upstream in self.connections.values() if upstream.session]
        if len(connected) >= self._limit:
            idle = [upstream for upstream in connected if upstream.session and not upstream.session.busy]
            if not idle:
                raise McpFailure("refused", f"all {self._limit} connections are in use", "try again later")
            min(idle, key=lambda upstream: upstream.last_used).disconnect()

    def _forget_unused(self) -> None:
        if len(self.connections) >= self._limit:
            for key, upstream in list(self.connections.items()):
                if not upstream.in_use:
                    self.connections.pop(key).close()
