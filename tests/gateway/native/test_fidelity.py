"""What a host gets through the gateway is, as raw JSON, what it gets from the vendor directly."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import time
import uuid
from dataclasses import dataclass

import pytest
from support import raw_upstream as made_up
from support.command import CROSSQUOTE
from support.raw_host import HttpHost, RawHost, SseHost, StdioHost
from support.raw_server import ERAS, HANDSHAKE, STATELESS
from support.raw_transports import encode, serving_http

# All that may differ, as paths into a message.
ENVELOPE = [
    ("id",),
    ("result", "resultType"),
    ("result", "ttlMs"),
    ("result", "cacheScope"),
    ("result", "nextCursor"),
    ("result", "_meta", "io.modelcontextprotocol/serverInfo"),
    ("params", "_meta", "progressToken"),
    ("params", "_meta", "io.modelcontextprotocol/protocolVersion"),
    ("params", "_meta", "io.modelcontextprotocol/clientInfo"),
    ("params", "_meta", "io.modelcontextprotocol/clientCapabilities"),
    ("params", "_meta", "io.modelcontextprotocol/logLevel"),
    ("params", "_meta", "io.modelcontextprotocol/subscriptionId"),
]

UPSTREAMS = {
    f"{transport}{era[:4]}": (transport, era) for transport in ("stdio", "http", "sse") for era in ERAS
}
# A `mount` route costs a process, so those cover each upstream and each pairing of eras, not their product.
MOUNT_HOST_ERAS = (HANDSHAKE, STATELESS, STATELESS, HANDSHAKE, HANDSHAKE, STATELESS)
ROUTES = [
    *itertools.product(("native", "serve"), UPSTREAMS, ERAS),
    *(("mount", name, era) for name, era in zip(UPSTREAMS, MOUNT_HOST_ERAS, strict=True)),
]


def without(message, path):
    """An object that held nothing but envelope fields goes with them."""
    first, *rest = path
    if first not in message:
        return message
    others = {key: value for key, value in message.items() if key != first}
    if not rest:
        return others
    inner = without(message[first], rest)
    return others | {first: inner} if inner or not message[first] else others


def payload(message):
    for path in ENVELOPE:
        message = without(message, path)
    return message


def assert_same(proxied, direct):
    """Compared as text, since Python holds 1, 1.0 and True to be equal."""
    got, wanted = (json.dumps(payload(message), sort_keys=True) for message in (proxied, direct))
    if got != wanted:
        at = max(0, next(n for n, (a, b) in enumerate(itertools.zip_longest(got, wanted)) if a != b) - 60)
        pytest.fail(f"proxied: {got[at : at + 300]}\ndirect:  {wanted[at : at + 300]}")


@dataclass
class Side:
    host: RawHost
    prefix: str = ""

    def call(self, tool, **params):
        return self.host.request("tools/call", {"name": self.prefix + tool, "arguments": {}, **params})

    def tools(self):
        return [
            tool | {"name": tool["name"].removeprefix(self.prefix)}
            for page in self.host.pages("tools/list")
            for tool in page["tools"]
            if tool["name"].startswith(self.prefix)
        ]

    def progress_of(self, token):
        return [
            message
            for message in self.host.received
            if message.get("params", {}).get("progressToken") == token
        ]


@pytest.fixture(scope="module")
def upstreams():
    """Each upstream's settings, and a direct connection to it."""
    with contextlib.ExitStack() as stack:
        found = {}
        for name, (transport, era) in UPSTREAMS.items():
            if transport == "stdio":
                command = made_up.stdio_command(era)
                setting, host = (
                    f"command = {json.dumps(command, ensure_ascii=False)}",
                    StdioHost(era, command),
                )
            else:
                path, kind = ("/sse", SseHost) if transport == "sse" else ("/mcp", HttpHost)
                url = stack.enter_context(serving_http(made_up.raw_upstream(era))) + path
                setting, host = f'url = "{url}"\ntransport = "{transport}"', kind(era, url)
            found[name] = f'[native.{name}]\n{setting}\ntools = ["*"]\n', Side(stack.enter_context(host))
        yield found


@pytest.fixture(scope="module")
def launch(upstreams, tmp_path_factory):
    """The options and the environment for a gateway with every upstream mounted."""
    folder = tmp_path_factory.mktemp("fidelity")
    settings = folder / "settings.toml"
    settings.write_text("".join(table for table, _ in upstreams.values()), encoding="utf-8")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY")
        and not name.startswith(("CROSSQUOTE_", "WIND_", "TUSHARE_", "WESTOCK_"))
    }
    return ["--config", str(settings)], environment | {"CROSSQUOTE_HOME": str(folder / "home")}


@pytest.fixture(scope="module")
def gateway_url(launch):
    options, environment = launch
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    command = [*CROSSQUOTE, "serve", "--http", "--port", str(address[1]), *options]
    with subprocess.Popen(command, env=environment) as process:
        try:
            deadline = time.monotonic() + 60
            while not accepts(address):
                assert process.poll() is None and time.monotonic() < deadline, "the gateway did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            process.terminate()


def accepts(address):
    with socket.socket() as client:
        return client.connect_ex(address) == 0


@pytest.fixture(scope="module", params=ROUTES, ids=lambda route: f"{route[0]}-{route[1]}-host{route[2][:4]}")
def route(request):
    return request.param


@pytest.fixture(scope="module")
def direct(route, upstreams):
    return upstreams[route[1]][1]


@pytest.fixture(scope="module")
def proxied(route, launch, gateway_url):
    way, name, era = route
    options, environment = launch
    if way == "mount":
        host = StdioHost(era, [*CROSSQUOTE, "mount", name, *options], environment)
    else:
        host = HttpHost(era, gateway_url + ("/mcp" if way == "serve" else f"/native/{name}/mcp"))
    with host:
        yield Side(host, f"{name}__" if way == "serve" else "")


@pytest.fixture
def tag():
    return uuid.uuid4().hex[:8]


def test_the_made_up_vendor_sends_the_hard_cases(upstreams):
    for _, side in upstreams.values():
        assert len(side.host.pages("tools/list")) > 2
        rows = side.call("many_rows")
        assert len(rows["result"]["structuredContent"]["rows"]) == 2100
        assert len(encode(rows)) < 32 * 1024
        assert len(side.call("five_megabytes")["result"]["content"][0]["text"]) == 5 * 2**20
        assert side.call("error_with_data")["error"] == made_up.ERRORS["error_with_data"]


@pytest.mark.parametrize(
    "changed", [{"n": 1.0}, {"n": True}, {}, {"n": 1, "isError": False}, {"n": 1, "_meta": {}}]
)
def test_the_comparison_sees_small_changes(changed):
    with pytest.raises(pytest.fail.Exception):
        assert_same({"result": changed}, {"result": {"n": 1}})


def test_definitions_from_every_page(proxied, direct):
    got, wanted = (
        [tool for tool in side.tools() if not tool["name"].startswith(made_up.ADDED)]
        for side in (proxied, direct)
    )
    assert_same({"tools": got}, {"tools": wanted})


def test_results(proxied, direct):
    for tool in made_up.RESULTS:
        assert_same(proxied.call(tool), direct.call(tool))


def test_errors(proxied, direct):
    for tool in made_up.ERRORS:
        assert_same(proxied.call(tool), direct.call(tool))


def test_requests_as_the_vendor_receives_them(proxied, direct):
    for params in ({}, {"arguments": {"code": "000001", "n": None, **made_up.MARKED}, **made_up.MARKED}):
        assert_same(
            *(side.call("echo", **params)["result"]["structuredContent"] for side in (proxied, direct))
        )


def test_resources_prompts_and_instructions(proxied, direct):
    requests = {"resources/read": {"uri": made_up.RESOURCE["uri"]}}
    if not proxied.prefix:  # Beside its own tools, the gateway offers only the resources that tools refer to.
        requests |= {
            "resources/list": {},
            "resources/templates/list": {},
            "prompts/list": {},
            "prompts/get": {"name": "brief", "arguments": {"code": "600519"}},
            "completion/complete": {
                "ref": {"type": "ref/prompt", "name": "brief"},
                "argument": {"name": "code", "value": "6"},
            },
        }
        assert proxied.host.greeting["instructions"] == direct.host.greeting["instructions"]
        assert_same(
            *({"result": side.host.pages("tools/list")[0] | {"tools": []}} for side in (proxied, direct))
        )
    for method, params in requests.items():
        assert_same(proxied.host.request(method, params), direct.host.request(method, params))


def test_progress_arrives_before_the_result(proxied, direct, tag):
    for side in (proxied, direct):
        side.call("progress", _meta={"progressToken": tag})
        assert len(side.progress_of(tag)) == len(made_up.PROGRESS)
    for got, wanted in zip(proxied.progress_of(tag), direct.progress_of(tag), strict=True):
        assert_same(got, wanted)


def test_cancellation_reaches_the_vendor(proxied, tag):
    params = {"name": proxied.prefix + "hold", "arguments": {"tag": tag}, "_meta": {"progressToken": tag}}
    key = proxied.host.start("tools/call", params)
    proxied.host.wait_for(lambda message: message.get("params", {}).get("progressToken") == tag)
    proxied.host.cancel(key)
    assert proxied.call("released", arguments={"tag": tag})["result"]["structuredContent"] == {
        "cancelled": True
    }


def test_a_list_change_reaches_the_host(proxied, tag):
    proxied.tools()
    proxied.host.listen_for_tool_changes()
    since = len(proxied.host.received)
    proxied.call("add", arguments={"tag": tag})
    proxied.host.wait_for(lambda message: message.get("method") == "notifications/tools/list_changed", since)
    assert made_up.ADDED + tag in [tool["name"] for tool in proxied.tools()]
