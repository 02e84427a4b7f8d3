import http.client
import socket
import struct
import threading
import time
from contextlib import closing, suppress
from functools import partial

import httpx
import pytest
from click.testing import CliRunner
from crossquote.gateway.cli import main
from crossquote.sandbox import Fault, Market, Sandbox
from support.plain_client import (
    SESSIONS,
    address,
    csindex_target,
    get,
    tencent_target,
)


def test_connections_are_kept_alive_counted_and_dropped(box):
    for _ in range(20):
        get(box, "csindex", "/")
    assert (box.connections("csindex"), box.peak_connections("csindex")) == (20, 1)
    with closing(http.client.HTTPConnection(*address(box, "csindex"), timeout=10)) as kept:
        for _ in range(2):
            kept.request("GET", "/")
            kept.getresponse().read()
        get(box, "csindex", "/")
        assert (box.connections("csindex"), box.peak_connections("csindex")) == (22, 2)
        box.drop_connections("csindex")
        assert kept.sock.recv(1) == b""


def test_stopping_releases_held_handlers_and_prints_nothing(capfd):
    threads_before = set(threading.enumerate())
    with Sandbox(Market(SESSIONS)) as box:
        box.set_fault("tencent", Fault("silent"))
        box.set_fault("csindex", Fault("slow", seconds=600))
        for vendor, target in (("tencent", tencent_target()), ("csindex", csindex_target())):
            with socket.create_connection(address(box, vendor), 10) as client:
                client.sendall(f"GET {target} HTTP/1.1\r\n\r\n".encode())
                while not box.requests(vendor):
                    time.sleep(0.001)
                with suppress(OSError):  # vanish with a reset
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    for thread in set(threading.enumerate()) - threads_before:
        thread.join(10)
        assert not thread.is_alive()
    assert capfd.readouterr() == ("", "")


def test_mistakes_are_refused(box):
    with pytest.raises(ValueError, match="no stand-in"):
        box.set_fault("yahoo", Fault("slow"))
    with pytest.raises(ValueError, match="no operation"):
        box.set_fault("tencent", Fault("slow", only="bars"))
    with pytest.raises(ValueError, match="unknown fault"):
        Fault("sluggish")
    with pytest.raises(ValueError, match="cannot apply"):
        Fault("refused", times=1)


def test_a_login_can_be_tried_in_the_sandbox(monkeypatch):
    monkeypatch.setattr("webbrowser.open", partial(httpx.get, follow_redirects=True, trust_env=False))
    result = CliRunner().invoke(main, ["login", "westock", "--sandbox"], catch_exceptions=False)
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (0, "Logged in to westock.")
