"""What the tests need under Wine, where scripts/wine_tests.py runs them."""

import ctypes
import subprocess
import sys
import time
from pathlib import Path

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")


def start_volume_service():
    """Starts the service that names volumes. It cannot be stopped again, and it slows every later import."""
    subprocess.run(["net", "start", "MountMgr"], capture_output=True)  # fails if it runs already


class LinuxProcess:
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
