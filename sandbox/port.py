"""A loopback port that serves each connection in a thread, and can refuse or drop them.

socketserver is not used because it stops only at its next poll, and cannot give a port up and take it back.
"""

import selectors
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

HOST = "127.0.0.1"
_IDLE_SECONDS = 1800


class Port:
    def __init__(self, serve: Callable[[socket.socket], None]) -> None:
        self.number = 0
        self._serve = serve
        self._lock = threading.Lock()
        self._connections: set[socket.socket] = set()
        self._reserved: socket.socket | None = None
        self._acceptor: tuple[threading.Thread, socket.socket] | None = None

    def listen(self) -> None:
        if self._acceptor:
            return
        listener, self._reserved = self._reserved or self._bind(), None
        listener.listen(socket.SOMAXCONN)
        listener.setblocking(False)
        stop_signal, stopper = socket.socketpair()
        thread = threading.Thread(
            target=self._accept, args=(listener, stop_signal), name=f"sandbox-{self.number}", daemon=True
        )
        thread.start()
        self._acceptor = thread, stopper

    def refuse(self) -> None:
        self.close()
        # Staying bound keeps other processes off the number, but macOS would then ignore callers.
        if sys.platform != "darwin":
            self._reserved = self._bind()

    def close(self) -> None:
        if self._acceptor:
            (thread, stopper), self._acceptor = self._acceptor, None
            stopper.close()
            thread.join()
        if self._reserved:
            self._reserved.close()
            self._reserved = None
        self.hang_up()

    def hang_up(self) -> None:
        with self._lock:
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _bind(self) -> socket.socket:
        bound = socket.socket()
        if sys.platform != "win32":  # there the option would let two servers share the port
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((HOST, self.number))
        self.number = bound.getsockname()[1]
        return bound

    def _accept(self, listener: socket.socket, stop_signal: socket.socket) -> None:
        with listener, stop_signal, selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            selector.register(stop_signal, selectors.EVENT_READ)
            while all(key.fileobj is listener for key, _ in selector.select()):
                with suppress(OSError):
                    self._admit(listener.accept()[0])

    def _admit(self, connection: socket.socket) -> None:
        connection.settimeout(_IDLE_SECONDS)
        with self._lock:
            self._connections.add(connection)
        threading.Thread(target=self._run, args=(connection,), name="sandbox-client", daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError):  # the client vanished
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(connection)
                connection.shutdown(socket.SHUT_RDWR)
        finally:
            with self._lock:
                self._connections.discard(connection)
                connection.close()
