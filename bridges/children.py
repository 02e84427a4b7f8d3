"""Starting one of our fixed programs in a process that sees no key."""

import os
import subprocess
import sys

import anyio
from anyio.abc import Process

from .threaded_process import ThreadedProcess

# A list of what to keep, because no list of what is secret could be complete.
_INHERITED = frozenset(
    {"APPDATA", "CURL_CA_BUNDLE", "DYLD_LIBRARY_PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "LOCALAPPDATA"}
    | {"PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"}
    | {"SSL_CERT_FILE", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "TZ", "USERPROFILE", "WINDIR"}
)


async def start_program(module: str) -> Process:
    """With pipes to its stdin and stdout. It is not cancelled, which would leave the process to nobody."""
    environment = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    environment |= {"PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}
    # -P: a file in the working folder must not stand in for a library.
    command = [sys.executable, "-P", "-m", module]
    with anyio.CancelScope(shield=True):
        try:
            process = await anyio.open_process(command, stderr=subprocess.DEVNULL, env=environment)
        except NotImplementedError:
            process = ThreadedProcess.start(command, stderr=subprocess.DEVNULL, env=environment)
    return process
