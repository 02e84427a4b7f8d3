"""The HTTP/1.1 side of a stand-in."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from email.message import Message
from http.client import responses
from http.server import BaseHTTPRequestHandler
from socket import socket
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from .faults import Fault
from .listing import Listing
from .stand_in import Seen, StandIn

JSON = "application/json;charset=utf-8"
TEXT = "text/plain;charset=utf-8"
HTML = "text/html;charset=utf-8"


class Request(NamedTuple):
    path: str
    query: Mapping[str, str]
    headers: Message
    method: str = "GET"
    body: bytes = b""
    # These are filled in once the stand-in has identified the request.
    operation: str = "other"
    symbol: str | None = None
    faults: Sequence[Fault] = ()
    listing: Listing | None = None  # the one to answer with, which a fault can make another symbol's

    @property
    def json(self) -> dict[str, Any]:
        """Return the body's JSON object, which is empty if the body is anything else."""
        try:
            body = json.loads(self.body)
        except ValueError:
            return {}
        return body if isinstance(body, dict) else {}

    @property
    def form(self) -> dict[str, str]:
        is_form = self.headers.get_content_type() == "application/x-www-form-urlencoded"
        return dict(parse_qsl(self.body.decode(errors="replace"))) if is_form else {}


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str = JSON
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    rows: int = 0

    def encode(self) -> bytes:
        headers = {"Content-Type": self.content_type, "Content-Length": str(len(self.body))}
        headers.update((name.title(), value) for name, value in self.headers.items())
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, '')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + self.body

    def garbled(self) -> "Response":
        return replace(self, body=self.body[: len(self.body) // 3] + b"<<garbled")


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), check_circular=False)


def json_response(value: object, status: int = 200, *, rows: int = 0) -> Response:
    return Response(compact_json(value).encode(), JSON, status, rows=rows)


def html_page(status: int, text: str) -> Response:
    """No vendor's HTML page is recorded, so the markup is made up."""
    return Response(f"<!DOCTYPE html><html><body><h1>{text}</h1></body></html>".encode(), HTML, status)


class HttpStandIn(StandIn):
    scheme = "http"

    @abstractmethod
    def identify(self, request: Request) -> tuple[str, str | None]:
        """Return the operation ("other" for a path that the vendor does not serve) and the symbol."""

    @abstractmethod
    def answer(self, request: Request) -> Response:
        """Answer an operation of the vendor's, or raise ValueError for a parameter that cannot be read."""

    def answer_other(self, request: Request) -> Response:
        return html_page(404, "404 Not Found")

    def serve(self, connection: socket) -> None:
        _Handler(connection, self)

    def blocked_reply(self) -> Response:
        return html_page(403, "403 Forbidden")

    def error_reply(self) -> Response:
        return html_page(502, "502 Bad Gateway")

    def cut_short(self, wire: bytes) -> bytes:
        head, separator, body = wire.partition(b"\r\n\r\n")
        return head + separator + body[: len(body) // 2] if body else head

    def handle(self, connection: socket, method: str, target: str, headers: Message, body: bytes) -> bool:
        path, _, query = target.partition("?")
        request = Request(unquote(path), dict(parse_qsl(query)), headers, method, body)
        seen = Seen(*self.identify(request), target, headers)

        def answer(faults: Sequence[Fault]) -> Response:
            listing = self.look_up(seen.symbol, faults, self.clock())
            known = request._replace(
                operation=seen.operation, symbol=seen.symbol, faults=faults, listing=listing
            )
            try:
                return self.answer_other(known) if seen.operation == "other" else self.answer(known)
            except ValueError:
                return html_page(400, "400 Bad Request")

        return self.respond(connection, seen, answer)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket, stand_in: HttpStandIn) -> None:
        self._stand_in = stand_in
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]  # the server is never read

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "")
        body = self.rfile.read(int(length) if length.isdecimal() else 0)
        if not self._stand_in.handle(self.connection, self.command, self.path, self.headers, body):
            self.close_connection = True

    do_POST = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is printed: the process may be speaking a protocol on its standard streams."""
