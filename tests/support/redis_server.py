"""A real Redis or Valkey server on loopback, which keeps nothing on disk."""

import os
import shutil
import socket
import subprocess
import time
from tempfile import TemporaryDirectory

import psutil

from .wine import LinuxProcess

_ON_WINES_HOST = os.environ.get("WINE_HOST_REDIS")  # scripts/wine_tests.py names the Linux program
PROGRAM = _ON_WINES_HOST or shutil.which("redis-server") or shutil.which("valkey-server")
MISSING = "neither redis-server nor valkey-server is on PATH (they have no Windows build)"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    def __init__(self, *options):
        self.port, self._options, self._process = free_port(), options, None
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._folder = TemporaryDirectory()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def start(self):
        command = [PROGRAM, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self._options]
        start = LinuxProcess if _ON_WINES_HOST else psutil.Popen
        self._process = start(command, cwd=self._folder.name, stdout=subprocess.DEVNULL)
        while True:
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except ConnectionRefusedError:
                assert self._process.poll() is None, "the server did not start"
                time.sleep(0.005)

    def stop(self):
        if self._process.poll() is None:
            self._process.kill()
        self._process.wait()

    def freeze(self):
        self._process.suspend()

    def thaw(self):
        self._process.resume()
