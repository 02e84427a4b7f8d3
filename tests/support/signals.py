"""Ctrl-C for a command under test, on every system."""

import ctypes
import signal
import subprocess
import sys

# Windows sends Ctrl-C to all processes of a console, and only one of them can send it.
_PRESS = """
import ctypes, sys
windows = ctypes.windll.kernel32
windows.FreeConsole()
assert windows.AttachConsole(int(sys.argv[1]))
windows.SetConsoleCtrlHandler(None, True)
assert windows.GenerateConsoleCtrlEvent(0, 0)
"""


def interruptible(command, **options):
    """Starts a command that `press_ctrl_c` can reach without touching the tests themselves."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # a child inherits an ignored Ctrl-C
        options["creationflags"] = subprocess.CREATE_NO_WINDOW  # a console of its own
    return subprocess.Popen(command, **options)


def press_ctrl_c(process):
    if sys.platform == "win32":
        subprocess.run([sys.executable, "-I", "-S", "-c", _PRESS, str(process.pid)], check=True)
    else:
        process.send_signal(signal.SIGINT)


def ask_to_end(process):
    """Sends SIGTERM, or Ctrl-C on Windows, where SIGTERM cannot be caught. Returns the signal's number."""
    if sys.platform == "win32":
        press_ctrl_c(process)
        return signal.SIGINT
    process.terminate()
    return signal.SIGTERM
