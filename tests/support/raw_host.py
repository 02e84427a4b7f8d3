"""An MCP host in plain JSON-RPC, which shows every message just as it arrived."""

import contextlib
import http.client
import itertools
import json
import socket
import subprocess
import threading
from urllib.parse import urljoin, urlsplit

from .raw_server import PROTOCOL, STATELESS, notification
from .raw_transports import encode

PATIENCE = 20
IDENTITY = {"name": "raw-host", "version": "1"}


class RawHost:
    """A context manager. `greeting` is the result of initialize or server/discover."""

    def __init__(self, era):
        self.era = era
        self.received = []
        self._arrival = threading.Condition()
        self._ids = itertools.count(1)

    def __enter__(self):
        try:
            if self.era == STATELESS:
                self.greeting = self.request("server/discover")["result"]
            else:
                hello = {"protocolVersion": self.era, "capabilities": {}, "clientInfo": IDENTITY}
                self.greeting = self.request("initialize", hello)["result"]
                assert self.greeting["protocolVersion"] == self.era
                self._send(notification("notifications/initialized", {}))
        except BaseException:
            self.__exit__()
            raise
        return self

    def start(self, method, params=None):
        """Send a request and return its id."""
        params = dict(params or {})
        if self.era == STATELESS:
            envelope = {"protocolVersion": self.era, "clientCapabilities": {}, "clientInfo": IDENTITY}
            params["_meta"] = params.get("_meta", {}) | {PROTOCOL + key: envelope[key] for key in envelope}
        key = next(self._ids)
        self._send({"jsonrpc": "2.0", "id": key, "method": method, "params": params})
        return key

    def request(self, method, params=None):
        key = self.start(method, params)
        return self.wait_for(lambda message: message.get("id") == key and "method" not in message)

    def pages(self, method):
        pages = [self.request(method)["result"]]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(self.request(method, {"cursor": cursor})["result"])
        return pages

    def cancel(self, key):
        self._send(notification("notifications/cancelled", {"requestId": key}))

    def listen_for_tool_changes(self):
        if self.era == STATELESS:
            key = self.start("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
            tag = (PROTOCOL + "subscriptionId", key)
            self.wait_for(lambda message: tag in message.get("params", {}).get("_meta", {}).items())

    def wait_for(self, matches, since=0):
        with self._arrival:
            found = self._arrival.wait_for(
                lambda: next(filter(matches, self.received[since:]), None), PATIENCE
            )
        assert found, f"it did not arrive; the last messages were {str(self.received[-3:])[:1000]}"
        return found

    def _take(self, data):
        with self._arrival:
            self.received.append(json.loads(data))
            self._arrival.notify_all()


class StdioHost(RawHost):
    def __init__(self, era, command, env=None):
        super().__init__(era)
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        threading.Thread(target=self._read, daemon=True).start()

    def __exit__(self, *error):
        self._process.stdin.close()
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()

    def _read(self):
        with self._process.stdout as lines:
            for line in lines:
                self._take(line)

    def _send(self, message):
        self._process.stdin.write(encode(message) + b"\n")
        self._process.stdin.flush()


class HttpHost(RawHost):
    """Streamable HTTP."""

    def __init__(self, era, url):
        super().__init__(era)
        self._url = url
        self._session = {}
        self._sockets = {}

    def __exit__(self, *error):
        if self._session:
            self.open("DELETE", self._session).getresponse().close()
        for key in list(self._sockets):
            self._hang_up(key)

    def cancel(self, key):
        if self.era == STATELESS:
            self._hang_up(key)
        else:
            super().cancel(key)

    def listen_for_tool_changes(self):
        super().listen_for_tool_changes()
        if self._session:
            self._open_stream()

    def _open_stream(self):
        response = self.open("GET", self._session, key="stream").getresponse()
        assert response.status == 200
        threading.Thread(target=self._read, args=(response,), daemon=True).start()

    def _hang_up(self, key):
        with contextlib.suppress(OSError), self._sockets.pop(key) as connection:
            connection.shutdown(socket.SHUT_RDWR)

    def open(self, verb, headers, body=None, key=None):
        address = urlsplit(self._url)
        connection = http.client.HTTPConnection(address.netloc)
        usual = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": self.era,
        }
        connection.request(verb, address._replace(scheme="", netloc="").geturl(), body, usual | headers)
        self._sockets[key or object()] = connection.sock
        return connection

    def _send(self, message):
        headers = dict(self._session)
        if self.era == STATELESS:
            headers["Mcp-Method"] = message["method"]
            if name := message["params"].get("name") or message["params"].get("uri"):
                headers["Mcp-Name"] = name
        connection = self.open("POST", headers, encode(message), message.get("id"))
        if "id" in message:
            threading.Thread(target=self._await_response, args=(connection,), daemon=True).start()
        else:
            with connection.getresponse() as response:
                assert response.status == 202

    def _await_response(self, connection):
        with contextlib.suppress(OSError, http.client.HTTPException):
            response = connection.getresponse()
            if session := response.headers["Mcp-Session-Id"]:
                self._session = {"Mcp-Session-Id": session}
            self._read(response)

    def _read(self, response):
        with contextlib.suppress(OSError, http.client.HTTPException), response:
            if response.headers.get_content_type() == "text/event-stream":
                for line in response:
                    if line.startswith(b"data:") and (data := line[5:].strip()):
                        self._take(data)
            elif response.status != 202:
                self._take(response.read())


class SseHost(HttpHost):
    """Legacy SSE: one stream brings everything, after naming the address for requests."""

    def __init__(self, era, url):
        super().__init__(era, url)
        self._open_stream()
        self._url = urljoin(url, self.wait_for(lambda message: "endpoint" in message)["endpoint"])

    cancel = RawHost.cancel

    def _take(self, data):
        super()._take(data if data.startswith(b"{") else encode({"endpoint": data.decode()}))
