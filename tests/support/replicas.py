"""Several `serve --http` processes, each with a home of its own, and a client for them."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager

import httpx

from .command import CROSSQUOTE
from .loopback import write_settings

HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


class Replica:
    def __init__(self, home, settings):
        write_settings(home / "config.toml", settings)
        self._log = home / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*CROSSQUOTE, "serve", "--http", "--port", "0"],
                env=os.environ | {"CROSSQUOTE_HOME": str(home), "NO_PROXY": "127.0.0.1"},
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    def wait_until_serving(self):
        while not (found := re.search(r"(http://127\.0\.0\.1:\d+)/mcp", self.log)):
            assert self.process.poll() is None, self.log
            time.sleep(0.02)
        self.address = found[1]

    async def call(self, client, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        reply = await client.post(f"{self.address}/mcp", json=message, headers=HEADERS)
        line = next(line for line in reply.text.splitlines() if '"jsonrpc"' in line)
        return json.loads(line.removeprefix("data:"))["result"]["structuredContent"]


@contextmanager
def replicas(folder, settings, count=3):
    started = [Replica(folder / f"replica{number}", settings) for number in range(count)]
    try:
        for replica in started:
            replica.wait_until_serving()
        yield started
    finally:
        for replica in started:
            replica.process.terminate()
        for replica in started:
            replica.process.wait()


def http_client():
    return httpx.AsyncClient(
        timeout=90, limits=httpx.Limits(max_connections=None, max_keepalive_connections=0), trust_env=False
    )
