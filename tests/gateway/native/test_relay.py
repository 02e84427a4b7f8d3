"""Admission, and the few guards that stand between a host and a mounted vendor."""

import json

import pytest
from crossquote.bridges.framing import EventSplitter
from crossquote.bridges.wire import MAX_REPLY_BYTES
from hypothesis import given
from hypothesis import strategies as st
from support.mounted import Mounted, unruly_vendor, vendor_command
from support.raw_server import ERAS, HANDSHAKE
from support.raw_transports import Exchange, serving_http

KEY = "made-up/key-0123456789"


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(("mount", "prefix"), [(None, "v__"), ("v", "")])
def test_admission_holds_for_calls_as_for_lists(tmp_path, era, mount, prefix):
    vendor = unruly_vendor()
    with (
        serving_http(vendor) as url,
        Mounted(tmp_path, {"v": {"url": url + "/mcp", "tools": ["ec*"]}}) as gateway,
    ):
        host = gateway.host(era, mount)
        assert "not admitted" in host.call(prefix + "portfolio_add", n=1)["error"]["message"]
        assert "result" in host.call(prefix + "echo", n=2)
        assert set(host.tool_names()) - {"own"} == {prefix + "echo"}
    assert [call.params["name"] for call in vendor.calls] == ["echo"]
    fields = ("vendor", "tool", "arguments", "sent_arguments", "outcome")
    assert [[entry[field] for field in fields] for entry in gateway.logged()] == [
        ["v", "portfolio_add", {"n": 1}, None, "not_admitted"],
        ["v", "echo", {"n": 2}, {"n": 2}, "ok"],
    ]


def test_malformed_colliding_and_long_names_are_reported_and_the_rest_listed(tmp_path):
    first = unruly_vendor(
        tools=[None, {"name": 3}, {"name": "bare"}, tool("b__c"), tool("x" * 70), tool("ok")]
    )
    second = unruly_vendor(tools=[tool("c")])
    with (
        serving_http(first) as one,
        serving_http(second) as two,
        Mounted(tmp_path, {"a": {"url": one + "/mcp"}, "a__b": {"url": two + "/mcp"}}) as gateway,
    ):
        host = gateway.host(HANDSHAKE)
        assert "would share the name" in host.call("a__b__c")["error"]["message"]
        assert host.tool_names() == ["own", "a__ok"]
        assert [len(gateway.state(name)["problems"]) for name in ("a", "a__b")] == [5, 1]
    assert first.calls == second.calls == []


def test_only_resources_that_admitted_tools_refer_to_are_read_and_never_a_rival_s(tmp_path):
    def vendor(content, *uris):
        made = unruly_vendor(tools=[tool(uri[5:], _meta={"ui": {"resourceUri": uri}}) for uri in uris])
        made.methods["resources/read"] = lambda call: {"contents": [{"text": content}]}
        return made

    with (
        serving_http(vendor("A", "ui://own", "ui://shared", "ui://hidden")) as one,
        serving_http(vendor("B", "ui://shared")) as two,
        Mounted(
            tmp_path, {"a": {"url": one + "/mcp", "tools": ["*", "!hidden"]}, "b": {"url": two + "/mcp"}}
        ) as gateway,
    ):
        host = gateway.host(HANDSHAKE)
        own, shared, hidden = (
            host.request("resources/read", {"uri": f"ui://{name}"}) for name in ("own", "shared", "hidden")
        )
    assert own["result"] == {"contents": [{"text": "A"}]}
    assert "different resources" in shared["error"]["message"]
    assert "no such resource" in hidden["error"]["message"]


def test_a_list_without_an_end_is_a_failed_discovery(tmp_path):
    vendor = unruly_vendor()
    vendor.methods["tools/list"] = lambda call: {"tools": [], "nextCursor": "again"}
    with serving_http(vendor) as url, Mounted(tmp_path, {"v": {"url": url + "/mcp"}}) as gateway:
        gateway.portal.call(gateway.mounts.discover, 20)
        state = gateway.state("v")
    assert (state["state"], state["tools"]) == ("failed", None) and "do not end" in state["cause"]


@pytest.mark.parametrize(
    ("transport", "era"), [("stdio", HANDSHAKE), ("sse", HANDSHAKE), *(("http", era) for era in ERAS)]
)
def test_a_reply_over_the_budget_is_an_error_for_that_call_alone(tmp_path, transport, era):
    with serving_http(unruly_vendor()) as url:
        table = {
            "stdio": {"command": vendor_command(era)},
            "sse": {"url": url + "/sse", "transport": "sse"},
            "http": {"url": url + "/mcp"},
        }[transport]
        with Mounted(tmp_path, {"v": table}) as gateway:
            host = gateway.host(era, "v")
            assert "limit of 16 MiB" in host.call("huge", size=MAX_REPLY_BYTES)["error"]["message"]
            assert host.call("echo", n=1)["result"]["structuredContent"] == {"n": 1}


def test_keys_and_redacted_fields_reach_neither_host_nor_log(tmp_path):
    with serving_http(unruly_vendor()) as url:
        table = {"url": url + "/mcp", "token_env": "SOME_KEY", "redact": ["code"]}
        with Mounted(tmp_path, {"v": table}, {"SOME_KEY": KEY}) as gateway:
            host = gateway.host(HANDSHAKE)
            result = host.call("v__echo", said=KEY, rows=[{"code": "private", "n": 1}])["result"]
            error = host.call("v__fail", said=KEY, code="private")["error"]
    cleaned = {"said": "[secret]", "rows": [{"n": 1}]}
    assert result["structuredContent"] == json.loads(result["content"][0]["text"]) == cleaned
    assert error == {"code": 7, "message": "No", "data": {"said": "[secret]"}}
    assert gateway.logged()[0]["arguments"] == cleaned


def test_a_token_can_travel_in_the_address(tmp_path, monkeypatch):
    seen, usual = [], Exchange.converse

    def converse(exchange, request, key):
        seen.append((exchange.path, exchange.headers.get("Authorization")))
        return usual(exchange, request, key)

    monkeypatch.setattr(Exchange, "converse", converse)
    with serving_http(unruly_vendor()) as url:
        table = {"url": url + "/mcp?token={token}", "token_env": "SOME_KEY"}
        with Mounted(tmp_path, {"v": table}, {"SOME_KEY": "made-up/token"}) as gateway:
            result = gateway.host(HANDSHAKE, "v").call("echo", said="made-up%2Ftoken")["result"]
    assert set(seen) == {("/mcp?token=made-up%2Ftoken", None)}
    assert result["structuredContent"] == {"said": "[secret]"}


def test_a_command_gets_only_the_variables_that_its_mount_names(tmp_path, monkeypatch):
    monkeypatch.setenv("WIND_API_KEY", "made-up-for-another-vendor")
    monkeypatch.setenv("CHART_PORT", "9222")
    table = {"command": vendor_command(HANDSHAKE), "env": ["CHART_PORT"], "token_env": "SOME_KEY"}
    with Mounted(tmp_path, {"v": table}, {"SOME_KEY": KEY}) as gateway:
        result = gateway.host(HANDSHAKE, "v").call("about")["result"]
    environment = json.loads(result["content"][0]["text"])["environment"]
    assert (environment["CHART_PORT"], environment["SOME_KEY"]) == ("9222", "[secret]")
    assert "WIND_API_KEY" not in environment


@given(
    st.lists(st.text("ab{}: 茅\n", min_size=1).map(str.encode), max_size=4),
    st.sampled_from([b"\n", b"\r\n"]),
    st.integers(1, 20),
)
def test_events_do_not_depend_on_where_the_stream_is_cut(payloads, newline, size):
    stream = b"".join(
        b": ping\n" + b"".join(b"data: " + line + newline for line in payload.split(b"\n")) + newline
        for payload in payloads
    )
    events = EventSplitter()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert [data for chunk in chunks for _, data in events.feed(chunk)] == payloads
