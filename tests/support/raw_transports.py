"""Carries a `RawServer` over stdio, Streamable HTTP (/mcp) and legacy SSE (/sse)."""

import contextlib
import json
import queue
import select
import socket
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .raw_server import HANDSHAKE, PROTOCOL, STATELESS, Peer

STATUS_OF_ERROR = {-32601: 404, -32602: 400, -32020: 400, -32021: 400, -32022: 400}


def encode(message):
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()


def serve_stdio(server):
    writing = threading.Lock()

    def send(message):
        with writing:
            sys.stdout.buffer.write(encode(message) + b"\n")
            sys.stdout.buffer.flush()

    peer = Peer(send)
    for line in sys.stdin.buffer:
        server.receive(peer, json.loads(line), send)


class HttpListener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, server, port=0):
        super().__init__(("127.0.0.1", port), Exchange)
        self.mcp = server
        self.sessions = {}
        self.url = f"http://127.0.0.1:{self.server_port}"


@contextlib.contextmanager
def serving_http(server):
    """Serve from a thread, and give the address without a path."""
    with HttpListener(server) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield listener.url
        finally:
            listener.shutdown()


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def parse_request(self):
        if not super().parse_request():
            return False
        addresses = (f"//{self.headers['Host']}", self.headers.get("Origin", "//localhost"))
        if all(urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1") for address in addresses):
            return True
        self.send_error(403)
        return False

    def do_GET(self):
        if self.path == "/sse":
            key, outbox = self._open_session()
            self.start_stream()
            self.wfile.write(f"event: endpoint\ndata: /messages/{key}\n\n".encode())
        elif session := self.server.sessions.get(self.headers["Mcp-Session-Id"]):
            _, outbox = session
            self.start_stream()
        else:
            self.reply(405)
            return
        while message := self._next(outbox):
            self.event(message)

    def do_DELETE(self):
        peer, _ = self.server.sessions.pop(self.headers["Mcp-Session-Id"], (None, None))
        self.server.mcp.sessions.discard(peer)
        self.reply(200 if peer else 404)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        version = (message.get("params") or {}).get("_meta", {}).get(PROTOCOL + "protocolVersion")
        key = self.headers["Mcp-Session-Id"]
        if self.path.startswith("/messages/"):
            peer, outbox = self.server.sessions[self.path.removeprefix("/messages/")]
            self.server.mcp.receive(peer, message, outbox.put)
            self.reply(202)
        elif key in self.server.sessions:
            self.converse(message, key)
        elif key:
            self.reply(404)
        elif version and version != self.headers["MCP-Protocol-Version"]:
            error = {"code": -32020, "message": "The version header differs from _meta"}
            self.reply(400, {"jsonrpc": "2.0", "id": message.get("id"), "error": error})
        elif message.get("method") == "initialize" and not version and HANDSHAKE in self.server.mcp.eras:
            self.converse(message, self._open_session()[0])
        else:
            self.converse(message, None)

    def _open_session(self):
        key, outbox = uuid.uuid4().hex, queue.SimpleQueue()
        self.server.sessions[key] = Peer(outbox.put), outbox
        return key, outbox

    def converse(self, request, key):
        outbox = queue.SimpleQueue()
        call = self.server.mcp.receive(self.server.sessions[key][0] if key else Peer(), request, outbox.put)
        if call is None:
            self.reply(202)
            return
        if key:
            self.start_stream(key)
        streaming = bool(key)
        while message := self._next(outbox):
            last = "method" not in message
            if last and not streaming:
                status = STATUS_OF_ERROR.get(message.get("error", {}).get("code"), 200)
                self.reply(status if STATELESS in self.server.mcp.eras else 400, message)
                return
            if not streaming:
                self.start_stream()
                streaming = True
            self.event(message)
            if last:
                return
        if not key:  # Only the stateless era cancels by hanging up.
            call.cancelled.set()

    def _next(self, outbox):
        """The next message to send, or None once the client has hung up."""
        while True:
            with contextlib.suppress(queue.Empty):
                return outbox.get(timeout=0.05)
            try:
                readable, _, _ = select.select([self.connection], [], [], 0)
                if readable and not self.connection.recv(1, socket.MSG_PEEK):
                    return None
            except ConnectionError:
                return None

    def reply(self, status, message=None):
        body = encode(message) if message else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def start_stream(self, key=None):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        if key:
            self.send_header("Mcp-Session-Id", key)
        self.end_headers()

    def event(self, message):
        self.wfile.write(b"event: message\ndata: " + encode(message) + b"\n\n")
