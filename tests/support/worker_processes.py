import time
from contextlib import suppress

import psutil


def workers(program, parent=None):
    """The live workers that run `program` under this process, or under the one given."""
    found = []
    for child in psutil.Process(parent).children(recursive=True):
        with suppress(psutil.Error):
            if child.cmdline()[-1:] == [f"crossquote.bridges.programs.{program}"]:
                found.append(child)
    # In a virtual environment on Windows, python.exe is a launcher that starts the interpreter.
    launchers = set()
    for worker in found:
        with suppress(psutil.Error):
            launchers.add(worker.ppid())
    return [worker for worker in found if worker.pid not in launchers]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
