"""A loopback HTTP proxy that forwards to one stand-in, and to nothing else."""

from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit


@contextmanager
def forward_proxy(stand_in_url, tls=None):
    """Yields its host and port, and a list that gets each request's Proxy-Authorization.

    Given an `SSLContext` as `tls`, it can be addressed as the stand-in's HTTPS origin.
    """
    credentials = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            credentials.append(self.headers.get("Proxy-Authorization"))
            connection = HTTPConnection(urlsplit(stand_in_url).netloc, timeout=30)
            connection.request("GET", self.path.removeprefix(stand_in_url) or "/")
            reply = connection.getresponse()
            body = reply.read()
            connection.close()
            self.send_response(reply.status)
            for header in reply.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", credentials
        finally:
            server.shutdown()
