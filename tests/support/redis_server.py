"""A real Redis or Valkey server on loopback, which keeps nothing on disk."""

import ctypes
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

_ON_WINES_HOST = os.environ.get("WINE_HOST_REDIS")  # scripts/wine_tests.py names the Linux program
PROGRAM = _ON_WINES_HOST or shutil.which("redis-server") or shutil.which("valkey-server")
MISSING = "neither redis-server nor valkey-server is on PATH (they have no Windows build)"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _LinuxServer:
    """Stands in for `psutil.Popen` under Wine, which can run a Linux program but gives no handle to it."""

    def __init__(self, command, cwd, stdout):
        pid_file = Path(cwd, "pid")
        folder = subprocess.check_output(["winepath", "--unix", cwd]).decode().strip()
        assert self._run("sh", "-c", 'cd "$0"; "$@" >/dev/null 2>&1 & echo $! >pid', folder, *command) == 0
        self._pid = pid_file.read_text(encoding="ascii").strip()

    def poll(self):
        """Returns None while it runs. A zombie has ended."""
        return self._run("grep", "-qs", "^State:.[^ZX]", f"/proc/{self._pid}/status") or None

    def wait(self):
        while self.poll() is None:
            time.sleep(0.005)

    def kill(self):
        self._signal("KILL")

    def suspend(self):
        self._signal("STOP")

    def resume(self):
        self._signal("CONT")

    def _signal(self, name):
        self._run("sh", "-c", f"kill -{name} {self._pid}")

    @staticmethod
    def _run(*command):
        words = (ctypes.c_char_p * (len(command) + 1))(*(word.encode() for word in command))
        return ctypes.windll.ntdll["__wine_unix_spawnvp"](words, True)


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
        start = _LinuxServer if _ON_WINES_HOST else psutil.Popen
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
