"""Logins, keys and admission, through the real commands."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from click.testing import CliRunner
from crossquote.gateway.cli import main
from support import raw_host, raw_transports
from support.command import CROSSQUOTE
from support.loopback import loopback_settings, write_settings
from support.mounted import Mounted, unruly_vendor, vendor_command
from support.raw_host import HttpHost, SseHost, StdioHost
from support.raw_server import ERAS, HANDSHAKE, RpcError
from support.raw_transports import serving_http

KEY = "made-up/key+0123456789"
HOST_TOKEN = "made-up-host-token-0123456789"


def call(host, name, **arguments):
    return host.request("tools/call", {"name": name, "arguments": arguments})


def configure(home, **mounts):
    tables = {f"native.{name}": table for name, table in mounts.items()}
    write_settings(home / "config.toml", {"routing": {"providers": ["westock"]}} | tables)


@contextmanager
def serving(**environment):
    command = [*CROSSQUOTE, "serve", "--http", "--port", "0", "--log-format", "text"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as server:
        try:
            said = server.stderr.readline()
            assert said.startswith("Serving"), said + server.stderr.read()
            yield said.split()[-1].removesuffix("/mcp")
        finally:
            server.terminate()
        said = server.stderr.read()
    assert "Traceback" not in said and "0123456789" not in said


def test_a_login_opens_a_running_mount_and_is_renewed(vendors, home, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: httpx.get(url, follow_redirects=True, trust_env=False))
    mount = {"preset": "westock", "base_url": vendors.base_urls["westock"]}
    write_settings(home / "config.toml", loopback_settings(vendors, ["csindex"]) | {"native.ws": mount})
    authorization = vendors.stand_in("westock").authorization
    with StdioHost(HANDSHAKE, [*CROSSQUOTE, "serve"]) as host:
        assert "crossquote login ws" in call(host, "ws__data_kline")["error"]["message"]
        assert CliRunner().invoke(main, ["login", "ws"]).exit_code == 0
        assert "result" in call(host, "ws__data_kline", code="sh600519")
        assert "not admitted" in call(host, "ws__portfolio_add")["error"]["message"]
        authorization.expire()
        assert "result" in call(host, "ws__data_kline", code="sh600519")
        authorization.expire(refresh_tokens_too=True)
        assert "crossquote login ws" in call(host, "ws__data_kline", code="sh600519")["error"]["message"]
        assert CliRunner().invoke(main, ["login", "ws"]).exit_code == 0
        assert "result" in call(host, "ws__data_kline", code="sh600519")
    assert not any(token in json.dumps(host.received) for token in authorization.issued)


def test_no_way_in_passes_on_the_host_s_token_or_a_tool_that_is_not_admitted(home, monkeypatch):
    seen, parse, open_ = [], raw_transports.Exchange.parse_request, raw_host.HttpHost.open

    def noted(exchange):
        parsed = parse(exchange)
        seen.append(f"{exchange.path} {exchange.headers}")
        return parsed

    def with_token(host, verb, headers, *more, **named):
        return open_(host, verb, headers | {"Authorization": f"Bearer {HOST_TOKEN}"}, *more, **named)

    monkeypatch.setattr(raw_transports.Exchange, "parse_request", noted)
    monkeypatch.setattr(raw_host.HttpHost, "open", with_token)
    vendor, environment = unruly_vendor(), {"CROSSQUOTE_TOKEN": HOST_TOKEN, "SOME_KEY": KEY}
    with ExitStack() as stack:
        url = stack.enter_context(serving_http(vendor))
        configure(
            home,
            v={"url": url + "/mcp?token={token}", "token_env": "SOME_KEY", "tools": ["echo"]},
            child={"command": vendor_command(HANDSHAKE), "tools": ["about"]},
            off={"url": url + "/mcp", "tools": ["*"], "enabled": False},
        )
        ours = stack.enter_context(serving(**environment))
        ways = [(StdioHost(HANDSHAKE, [*CROSSQUOTE, "mount", "v"], os.environ | environment), "")]
        for path, prefix in (("/native/v", ""), ("", "v__")):
            ways += [(HttpHost(era, f"{ours}{path}/mcp"), prefix) for era in ERAS]
            ways.append((SseHost(HANDSHAKE, f"{ours}{path}/sse"), prefix))
        for host, prefix in ways:
            stack.enter_context(host)
            assert "not admitted" in call(host, prefix + "portfolio_add")["error"]["message"]
            assert call(host, prefix + "echo", said=KEY)["result"]["structuredContent"] == {
                "said": "[secret]"
            }
        about = json.loads(call(host, "child__about")["result"]["content"][0]["text"])
    assert about["environment"].keys().isdisjoint(environment)
    assert [made.params["name"] for made in vendor.calls] == ["echo"] * len(ways)
    assert seen and not any(HOST_TOKEN in request or "Bearer" in request for request in seen)


@pytest.mark.parametrize(
    "table",
    [
        {"url": "/mcp?token={token}", "token_env": "SOME_KEY"},
        {"url": "/mcp?token=made-up%2Fkey%2B0123456789"},
        {"url": "/mcp/token=made-up%2Fkey%2B0123456789"},
        {"url": "/mcp/made-up%2Fkey%2B0123456789"},
        {"url": "/mcp?k=made-up%2Fkey%2B0123456789"},
        {"url": "/mcp", "headers_env": {"Authorization": "WHOLE_HEADER"}},
    ],
    ids=["variable", "query", "path", "bare segment", "any name", "header"],
)
def test_a_key_that_the_vendor_repeats_is_in_no_error_state_or_log(tmp_path, caplog, table):
    def refuse(request):
        raise RpcError(1, f"Bad key {KEY}")

    caplog.set_level("DEBUG")
    vendor = unruly_vendor()
    vendor.methods["tools/list"] = refuse
    with serving_http(vendor) as url:
        tables = {"v": table | {"url": url + table["url"]}}
        environment = {table.get("token_env", "UNUSED"): KEY, "WHOLE_HEADER": f"Bearer {KEY}"}
        with Mounted(tmp_path, tables, environment) as gateway:
            said = str([gateway.host(HANDSHAKE).call("v__echo"), gateway.state("v"), gateway.logged()])
    assert "Bad key [secret]" in said
    assert "0123456789" not in said + caplog.text


def test_a_name_in_an_address_is_not_taken_for_a_key(tmp_path):
    names = ["vserver_financial_docs", "financial-data-v2", "MarketDataService"]
    with (
        serving_http(unruly_vendor()) as url,
        Mounted(tmp_path, {"v": {"url": "/".join([url, "mcp", *names])}}, {}) as gateway,
    ):
        said = str(gateway.host(HANDSHAKE).call("v__echo", said=" ".join(names)))
    assert " ".join(names) in said


def test_doctor_shows_no_key_from_an_address(home, monkeypatch):
    monkeypatch.setenv("SOME_KEY", KEY)
    with serving_http(unruly_vendor()) as url:
        pass
    configure(
        home,
        a={"url": url + "/mcp?token={token}", "token_env": "SOME_KEY", "tools": ["*"]},
        b={"url": url + "/mcp?token=pasted-0123456789", "tools": ["*"]},
    )
    said = CliRunner().invoke(main, ["doctor"], catch_exceptions=False).output
    assert "could not connect" in said and "0123456789" not in said
