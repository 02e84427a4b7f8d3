"""One vendor's trouble, and one host's business, stay their own."""

import contextlib
import json
import socket
import subprocess

import psutil
import pytest
from support.mounted import QUESTION, Mounted, unruly_vendor, vendor_command
from support.raw_server import ERAS, HANDSHAKE, STATELESS
from support.raw_transports import serving_http


def hanging_call(host, tool):
    """Its id, and the process that it has reached."""
    key = host.start("tools/call", {"name": tool, "arguments": {}, "_meta": {"progressToken": "p"}})
    return key, psutil.Process(int(host.heard("notifications/progress")["params"]["message"]))


@contextlib.contextmanager
def vendor_process(era, port=0):
    with subprocess.Popen(vendor_command(era, port), stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("transport", "era"),
    [
        ("stdio", HANDSHAKE),
        ("stdio", STATELESS),
        ("http", HANDSHAKE),
        ("http", STATELESS),
        ("sse", HANDSHAKE),
    ],
)
def test_a_vendor_killed_in_mid_call_fails_alone_and_comes_back(tmp_path, transport, era):
    other = unruly_vendor()
    with contextlib.ExitStack() as stack:
        table = {"command": vendor_command(era)}
        if transport != "stdio":
            port = stack.enter_context(vendor_process(era))
            path = "sse" if transport == "sse" else "mcp"
            table = {"url": f"http://127.0.0.1:{port}/{path}", "transport": transport}
        url = stack.enter_context(serving_http(other)) + "/mcp"
        gateway = stack.enter_context(Mounted(tmp_path, {"a": table, "b": {"url": url}}))
        host = gateway.host(era)
        key, process = hanging_call(host, "a__hang")
        process.kill()

        message = host.reply_to(key)["error"]["message"]
        assert "[native.a]" in message and "may have run" in message
        assert host.call("b__echo", n=1)["result"]["structuredContent"] == {"n": 1}
        assert [call.params["name"] for call in other.calls] == ["echo"]
        assert gateway.state("b")["state"] == "ready"

        if transport != "stdio":
            assert host.call("a__echo")["error"]["data"]["outcome"] == "down"
            assert gateway.state("a")["state"] == "down"
            stack.enter_context(vendor_process(era, port))
        assert host.call("a__echo", n=2)["result"]["structuredContent"] == {"n": 2}
        assert gateway.state("a")["state"] == "ready"


def test_dead_and_silent_vendors_are_reported_and_hold_up_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("crossquote.gateway.native.connection.LIST_WAIT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, serving_http(unruly_vendor()) as url:
        tables = {
            "good": {"url": url + "/mcp"},
            "silent": {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"},
            "missing": {"command": [str(tmp_path / "absent")]},
            "keyless": {"url": url + "/mcp", "token_env": "SOME_KEY"},
        }
        with Mounted(tmp_path, tables) as gateway:
            host = gateway.host(HANDSHAKE)
            assert "result" in host.call("own") and "result" in host.call("good__echo")
            assert {name.partition("__")[0] for name in host.tool_names()} == {"own", "good"}
            gateway.portal.call(gateway.mounts.discover, 0.3)
            states = {name: gateway.state(name) for name in ("silent", "missing", "keyless")}
    assert [entry["state"] for entry in states.values()] == ["failed", "down", "not_set_up"]
    assert all(entry["tools"] is None and entry["cause"] for entry in states.values())
    assert states["keyless"]["remedy"] == "set SOME_KEY"


def test_a_vendor_that_starts_late_is_announced_unasked(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Mounted(tmp_path, {"v": {"url": f"http://127.0.0.1:{port}/mcp"}}) as gateway:
        host = gateway.host(HANDSHAKE)
        assert host.greeting["capabilities"]["tools"]["listChanged"] is True
        assert host.tool_names() == ["own"]
        with vendor_process(HANDSHAKE, port):
            host.heard("notifications/tools/list_changed")
            assert "v__echo" in host.tool_names()


def test_a_timeout_or_an_error_costs_one_call_and_is_not_repeated(tmp_path):
    vendor = unruly_vendor()
    with (
        serving_http(vendor) as url,
        Mounted(tmp_path, {"v": {"url": url + "/mcp", "timeout": 1}}) as gateway,
    ):
        host = gateway.host(HANDSHAKE)
        assert host.call("v__fail")["error"]["code"] == 7
        assert host.call("v__hang")["error"]["data"]["outcome"] == "timeout"
        assert vendor.calls[1].cancelled.wait(20)
        assert gateway.state("v")["state"] == "ready"
        assert "result" in host.call("v__echo")
    assert [call.params["name"] for call in vendor.calls] == ["fail", "hang", "echo"]


@pytest.mark.parametrize("era", ERAS)
def test_hosts_with_the_same_progress_token_hear_only_their_own(tmp_path, era):
    with Mounted(tmp_path, {"v": {"command": vendor_command(era)}}) as gateway:
        first, second = gateway.host(era, "v"), gateway.host(era, "v")
        _, process = hanging_call(first, "hang")
        params = {"name": "step", "arguments": {"who": "second"}, "_meta": {"progressToken": "p"}}
        second.request("tools/call", params)
        first.call("echo")
        heard = [
            [m["params"]["message"] for m in host.received if m.get("method") == "notifications/progress"]
            for host in (first, second)
        ]
        assert heard == [[str(process.pid)], ["second"]]
    assert not process.is_running()


@pytest.mark.parametrize("vendor_era", ERAS)
@pytest.mark.parametrize("host_era", ERAS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_question_reaches_only_the_host_that_called(tmp_path, transport, host_era, vendor_era):
    given = {"action": "accept", "content": {"n": 1}, "x-own": [None]}
    with serving_http(unruly_vendor([vendor_era])) as url:
        table = {"url": url + "/mcp"} if transport == "http" else {"command": vendor_command(vendor_era)}
        with Mounted(tmp_path, {"v": table}) as gateway:
            bystander = gateway.host(HANDSHAKE, "v", elicitation={})
            hanging_call(bystander, "hang")
            host = gateway.host(host_era, "v", elicitation={})
            key = host.start("tools/call", {"name": "ask"})
            if host_era == HANDSHAKE:
                host.answer(question := host.heard("elicitation/create"), given)
            else:
                asked = host.reply_to(key)["result"]
                ((label, question),) = asked["inputRequests"].items()
                state = {"requestState": asked["requestState"]} if "requestState" in asked else {}
                key = host.start("tools/call", {"name": "ask", "inputResponses": {label: given}, **state})
            assert question["params"] == QUESTION
            assert json.loads(host.reply_to(key)["result"]["content"][0]["text"]) == given
            assert "elicitation/create" not in [message.get("method") for message in bystander.received]


def test_a_question_that_could_be_for_either_of_two_hosts_goes_to_neither(tmp_path):
    with Mounted(tmp_path, {"v": {"command": vendor_command(HANDSHAKE)}}) as gateway:
        first, second = (gateway.host(STATELESS, "v", elicitation={}) for _ in range(2))
        hanging_call(first, "hang")
        assert "cannot tell which host" in second.call("ask")["error"]["message"]
        assert "elicitation/create" not in str(first.received)
