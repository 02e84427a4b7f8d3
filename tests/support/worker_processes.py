import time
from contextlib import suppress

import psutil


def workers(program, parent=None):
    """The live workers that run `program` under this process, or under the one given."""
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            if child.cmdline()[-1:] == [f"crossquote.bridges.programs.{program}"]:
                found.append(child)
    return found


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
