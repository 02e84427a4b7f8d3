"""Keys and redacted fields of mounts. Every key, account and vendor here is made up."""

import json
import re
import subprocess
import sys
from base64 import b64encode
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import mcp_types
import pytest
from support.command import CROSSQUOTE, crossquote
from support.loopback import write_settings
from support.raw_host import HttpHost, StdioHost
from support.raw_server import HANDSHAKE, STATELESS, RawServer, RpcError
from support.raw_transports import serving_http

KEY = "sk-made-up-0123456789"
SCHEMA = {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["account", "n"]}


def settings(folder, **mounts):
    tables = {f"native.{name}": {"tools": ["*"]} | table for name, table in mounts.items()}
    own = {"routing": {"providers": ["westock"]}, "server": {"call_log": "calls.jsonl"}}
    write_settings(folder / "config.toml", own | tables)
    return ["--config", str(folder / "config.toml")]


def call(host, name, **arguments):
    return host.request("tools/call", {"name": name, "arguments": arguments})


def echoing_command(*arguments):
    """A server that repeats its command on stderr, and its calls' arguments in their results."""
    program = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r}); import support.mounted as m; "
        f"print('started with', sys.argv[1:], file=sys.stderr); m.main({HANDSHAKE!r})"
    )
    return [sys.executable, "-c", program, *arguments]


def test_a_key_in_a_command_is_in_no_description_report_result_or_log(tmp_path, capfd):
    failing = "import sys, time; print('Bad key', sys.argv[2], file=sys.stderr); time.sleep(0.1); sys.exit(1)"
    config = settings(
        tmp_path,
        good={"command": echoing_command("--api-key", KEY + "a"), "tools": ["echo", "fail"]},
        bad={"command": [sys.executable, "-c", failing, "--api-key", KEY + "b"]},
    )
    with StdioHost(HANDSHAKE, [*CROSSQUOTE, "serve", "--log-level", "debug", *config]) as host:
        assert "error" in call(host, "good__about", said=KEY + "a")
        result = call(host, "good__echo", said=KEY + "a")["result"]
        error = call(host, "good__fail", said=KEY + "a")["error"]
        failure = call(host, "bad__echo")["error"]
        described = [call(host, "describe", **topic) for topic in ({}, {"topic": "state"})]
    doctor = subprocess.run(
        [*CROSSQUOTE, "doctor", "--format", "json", *config], capture_output=True, text=True
    )
    log, calls = capfd.readouterr().err, (tmp_path / "calls.jsonl").read_text()

    assert result["structuredContent"] == error["data"] == {"said": "[secret]"}
    for shown in (failure, described, doctor.stdout, log):
        assert "Bad key [secret]" in str(shown)
    assert calls.count("[secret]") == 5
    assert KEY not in str([host.received, doctor, log, calls])


# The arguments, and the key in them.
PASTED = [
    (["--key=madeup-equals"], "madeup-equals"),
    (["-e", "VENDOR_API_KEY=madeup-variable"], "madeup-variable"),
    (["--env=DB_PASSWORD=madeup-nested"], "madeup-nested"),
    (["--accessToken", "madeup-camel"], "madeup-camel"),
    (["--header", "Authorization: Bearer madeup-bearer"], "madeup-bearer"),
    (["--header=X-Api-Key:madeup-header"], "madeup-header"),
    (["-H", "Cookie: lang=en; session=c00k1e9f8e7d6c5b"], "c00k1e9f8e7d6c5b"),
    (["https://vendor.invalid/mcp?lang=en&apikey=madeup%2Fquery"], "madeup/query"),
    (["--url=https://vendor.invalid/9f8e7d6c5b4a39281706/mcp"], "9f8e7d6c5b4a39281706"),
    (["postgresql://reader:madeup-in-address@db.invalid/prices"], "madeup-in-address"),
    (["--dsn", "Server=db;Password=madeup-in-dsn;Database=prices"], "madeup-in-dsn"),
    (["--config", '{"region": "shanghai", "apiKey": "madeup-in-json"}'], "madeup-in-json"),
    (["-c", "TOKEN=madeup-in-shell exec server --secret 'madeup-quoted'"], "madeup-in-shell"),
    ([], "madeup-quoted"),
    (["--password", 'made"up\\密码&more'], 'made"up\\密码&more'),
    (["--passphrase", "made up of four"], "made up of four"),
    (["--user", "reader:madeup-after-user"], "madeup-after-user"),
    (["-k", "Zx81Qw7LmP04vTr9Ks2B"], "Zx81Qw7LmP04vTr9Ks2B"),
    (["sk-madeupwithoutaname"], "sk-madeupwithoutaname"),
    (["--token", "sk-4321"], "sk-4321"),
]
# The arguments, and what must stay in a result.
ORDINARY = [
    (["-y", "@made-up/server-csi300index@1.2.3"], "@made-up/server-csi300index@1.2.3"),
    (["--no-auth", "made-up-hs300-a50-server"], "made-up-hs300-a50-server"),
    (["sk-learn-mcp-server"], "sk-learn-mcp-server"),
    (["/srv/a1b2c3d4e5f6a7b8/prices2024"], "/srv/a1b2c3d4e5f6a7b8/prices2024"),
    (["C:\\Users\\ann\\prices2024"], "C:\\Users\\ann\\prices2024"),
    (["--key-file", "keys/vendor"], "keys/vendor"),
    (["--credentials", "./account.json"], "./account.json"),
    (["--api-key-env", "VENDOR_API_KEY"], "VENDOR_API_KEY"),
    (["--auth", "service-account"], "service-account"),
    (["--max-tokens", "10000000"], 10000000),
    (["--sort-key=trade_date", "--keyword", "dividends"], "trade_date dividends"),
    (["--symbols", "sh600519,sz000001,hk00700"], "sh600519,sz000001,hk00700"),
    (["--workspace", "550e8400-e29b-41d4-a716-446655440000"], "550e8400-e29b-41d4-a716-446655440000"),
    (["--from", "git+https://code.invalid/made-up/hs300indexserver2024"], "hs300indexserver2024"),
    (["postgres://postgres:postgres@db.invalid/prices"], "postgres"),
    (["-c", "API_KEY=madeup-first /srv/hs300server2024"], "/srv/hs300server2024"),
    (["--password", "20240930"], 20240930),
]


@pytest.fixture(scope="module")
def pasted_into(tmp_path_factory):
    """Gives what a vendor's reply becomes when it repeats a value, as data and as JSON in text."""
    folder = tmp_path_factory.mktemp("pasted")
    command = echoing_command(*(argument for arguments, _ in PASTED + ORDINARY for argument in arguments))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSQUOTE_HOME", str(folder))
        patch.setenv("PRICES_URL", "mysql://reader:madeup-passed-on@db.invalid/prices")
        config = settings(folder, v={"command": command, "env": ["PRICES_URL"]})
        with StdioHost(HANDSHAKE, [*CROSSQUOTE, "mount", "v", *config]) as host:

            def repeated(value):
                result = call(host, "echo", said=value)["result"]
                assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
                return result["structuredContent"]["said"]

            yield repeated


@pytest.mark.parametrize("key", [*(key for _, key in PASTED), "madeup-passed-on"])
def test_a_key_is_hidden_however_the_command_takes_it(pasted_into, key):
    assert pasted_into(f"Bad key {key}.") == "Bad key [secret]."


def test_ordinary_arguments_stay_in_results_while_keys_go(pasted_into):
    ordinary = [value for _, value in ORDINARY]
    assert pasted_into([*ordinary, "madeup-equals"]) == [*ordinary, "[secret]"]


def test_a_key_that_could_be_data_is_hidden_beside_its_name(pasted_into):
    said = pasted_into(["--password 20240930", "postgres://postgres:postgres@db.invalid", "20240930"])
    assert said == ["[secret]", "postgres://[secret]@db.invalid", "20240930"]


def test_a_key_that_is_a_bare_segment_of_an_address_is_hidden(tmp_path):
    keys = ["a1b2c3d4e5f6", "sk-live-madeupsegment", "ab12-cd34-ef56-gh78", "qwhzkxnvbtrplmsd"]
    said = " ".join([*keys, "financial-data-v2"])

    def refuse(request):
        raise RpcError(1, f"No route {said}")

    with serving_http(RawServer("made-up", {"tools/list": refuse}, {"tools": {}}, "")) as url:
        address = f"{url}/mcp/{said.replace(' ', '/')}"
        report = crossquote("doctor", "--format", "json", *settings(tmp_path, v={"url": address})).stdout
    assert "No route " + "[secret] " * len(keys) + "financial-data-v2" in report


@contextmanager
def redacting(folder, names, era=HANDSHAKE, over="stdio"):
    """A host of a vendor that replies with the result that it is sent."""

    def reply(request):
        if "progress" in request.arguments:
            request.progress(**request.arguments["progress"])
        if "error" in request.arguments:
            raise RpcError(**request.arguments["error"])
        return request.arguments["result"]

    tool = {"name": "reply", "inputSchema": {"type": "object"}, "outputSchema": SCHEMA}
    methods = {
        "tools/list": lambda request: {"tools": [tool]},
        "tools/call": reply,
        "resources/read": lambda request: {"contents": [{"uri": "made-up://a", "text": '{"uri": 1}'}]},
    }
    vendor = RawServer("made-up", methods, {"tools": {}, "resources": {}}, "", [era])
    with serving_http(vendor) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSQUOTE_HOME", str(folder))
        patch.setenv("NO_PROXY", "127.0.0.1")
        config = settings(folder, v={"url": url + "/mcp", "redact": names})
        with (
            StdioHost(era, [*CROSSQUOTE, "mount", "v", *config])
            if over == "stdio"
            else served(era, config) as host
        ):
            yield host


@contextmanager
def served(era, config):
    command = [*CROSSQUOTE, "serve", "--http", "--port", "0", "--log-format", "text", *config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(filter(None, (re.search(r"http://[\d.:]+", line) for line in server.stderr)))[0]
            with HttpHost(era, f"{address}/native/v/mcp") as host:
                yield host
        finally:
            server.terminate()


@pytest.mark.parametrize("era", [HANDSHAKE, STATELESS])
def test_redaction_keeps_the_protocol_s_own_fields(tmp_path, era):
    names = ["type", "text", "content", "data", "mimeType", "uri", "name", "resource", "isError", "message"]
    names += ["progress", "code", "contents", "structuredContent", "resultType", "capabilities"]
    data = dict.fromkeys(names, "personal") | {"n": 1}

    def result(data, **added):
        blocks = [
            {"type": "text", "text": json.dumps(data), **added},
            {"type": "image", "data": "AA==", "mimeType": "image/png"},
            {"type": "resource", "resource": {"uri": "made-up://a", "text": json.dumps(data)}},
            {"type": "resource_link", "uri": "made-up://a", "name": "a"},
        ]
        return {"content": blocks, "structuredContent": data, "isError": True, **added}

    with redacting(tmp_path, names, era) as host:
        arguments = {"result": result(data, name="personal"), "progress": {"progress": 1, "message": "Half"}}
        params = {"name": "reply", "arguments": arguments, "_meta": {"progressToken": "p"}}
        got = host.request("tools/call", params)["result"]
        progress = host.wait_for(lambda message: message.get("method") == "notifications/progress")
        error = call(host, "reply", error={"code": 7, "message": "No", "data": data})["error"]
        read = host.request("resources/read", {"uri": "made-up://a"})["result"]

    mcp_types.CallToolResult.model_validate(got)
    assert got.items() >= result({"n": 1}).items()
    assert progress["params"] == {"progressToken": "p", "progress": 1, "message": "Half"}
    assert error == {"code": 7, "message": "No", "data": {"n": 1}}
    assert read["contents"] == [{"uri": "made-up://a", "text": "{}"}]
    assert "capabilities" in host.greeting and "personal" not in str(host.received)


def test_redaction_keeps_the_form_of_a_question_to_the_host(tmp_path):
    form = {"type": "object", "properties": {"type": {"type": "string"}}}
    question = {"method": "elicitation/create", "params": {"message": "Which?", "requestedSchema": form}}
    asking = {"resultType": "input_required", "inputRequests": {"type": question}}
    with redacting(tmp_path, ["type", "message", "method"], STATELESS) as host:
        assert call(host, "reply", result=asking)["result"].items() >= asking.items()


@pytest.fixture(scope="module")
def no_accounts(tmp_path_factory):
    with redacting(tmp_path_factory.mktemp("redacting"), ["account", "账号"]) as host:
        yield host


def redacted_text(host, text):
    return call(host, "reply", result={"content": [{"type": "text", "text": text}]})["result"]["content"][0][
        "text"
    ]


TABLES = {
    "fields and items": (
        {"data": {"fields": ["day", "account", "n"], "items": [["d", "A1", 1], ["account", "A2", 2]]}},
        {"data": {"fields": ["day", "n"], "items": [["d", 1], ["account", 2]]}},
    ),
    "columns, index and data": (
        {"columns": ["账号", "n"], "index": [0, 1], "data": [["A1", 1], ["A2", 2]]},
        {"columns": ["n"], "index": [0, 1], "data": [[1], [2]]},
    ),
    "described columns": (
        {"columns": [{"name": "account"}, {"name": "n"}], "units": ["", "CNY"], "rows": [["A1", 1], ["A2"]]},
        {"columns": [{"name": "n"}], "units": ["CNY"], "rows": [[1], []]},
    ),
    "a schema": (
        {"schema": {"fields": [{"name": "n"}, {"name": "account"}]}, "data": [[1, "A1"]]},
        {"schema": {"fields": [{"name": "n"}]}, "data": [[1]]},
    ),
    "a list for each column": (
        {"Fields": ["account", "n"], "Data": [["A1", "A2", "A3"], [1, 2, 3]]},
        {"Fields": ["n"], "Data": [[1, 2, 3]]},
    ),
    "a square one with a list for each column": (
        {"Fields": ["n", "account"], "Data": [[1, 2], ["A1", "A2"]]},
        {"Fields": ["n"], "Data": [[1, 2]]},
    ),
    "a square one with only text": (
        {"fields": ["account", "day"], "matrix": [["A1", "A2"], ["2024-09-02", "2024-09-03"]]},
        {"fields": ["day"], "matrix": [["2024-09-02", "2024-09-03"]]},
    ),
    "columns of unequal length": (
        {"fields": ["account", "n"], "series": [["A1", "A2", "A3"], [1]]},
        {"fields": ["n"], "series": [[1]]},
    ),
    "a square one whose key says rows": (
        {"fields": ["account", "n"], "items": [[71, 1], [72, 2]]},
        {"fields": ["n"], "items": [[1], [2]]},
    ),
    "a square one that could be either": (
        {"fields": ["account", "n"], "data": [[71, 72], [1, 2]]},
        {
            "fields": ["n"],
            "data": "[withheld: a table with a field to redact, which may be stored by row or by column]",
        },
    ),
    "a name at the start of each column": (
        {"t": [["account", "U1001", "U1002"], ["n", 1, 2]]},
        {"t": [["n", 1, 2]]},
    ),
    "one row": ({"keys": ["account", "n"], "values": ["A1", 1]}, {"keys": ["n"], "values": [1]}),
    "rows by symbol": (
        {"fields": ["account", "n"], "data": {"600519": [["A1", 1]]}},
        {"fields": ["n"], "data": {"600519": [[1]]}},
    ),
    "joined cells": (
        {"fields": "n,account", "klines": ["1,A1", "2,A2"]},
        {"fields": "n", "klines": ["1", "2"]},
    ),
    "a first row of names": ({"t": [["account", "n"], ["A1", 1]]}, {"t": [["n"], [1]]}),
    "pairs": ({"t": [["n", 1], ["account", "A1"]]}, {"t": [["n", 1]]}),
    "pairs or a header": (
        {"t": [["account", "alice"], ["n", 1]]},
        {"t": ["[withheld: a table with a field to redact, which may be stored by row or by column]"]},
    ),
    "names and values": (
        {"t": [{"item": "account", "value": "A1"}, {"item": "n", "value": 1}]},
        {"t": [{"item": "n", "value": 1}]},
    ),
}


@pytest.mark.parametrize(("table", "wanted"), TABLES.values(), ids=TABLES)
def test_redaction_removes_a_column_from_a_table(no_accounts, table, wanted):
    got = call(no_accounts, "reply", result={"content": [], "structuredContent": table})["result"]
    assert got["structuredContent"] == json.loads(redacted_text(no_accounts, json.dumps(table))) == wanted


TEXTS = {
    "a prefix": ('[ok] Result: {"account": "A1", "n": 1} (1 row)', '[ok] Result: {"n": 1} (1 row)'),
    "a code fence": ('It\'s:\n```json\n[{"account": "A1"}]\n```', "It's:\n```json\n[{}]\n```"),
    "lines": ('{"account": "A1", "n": 1}\n{"n": 2, "account": "A2"}', '{"n": 1}\n{"n": 2}'),
    "encoded twice": (json.dumps('{"account": "A1", "n": 1}'), json.dumps('{"n": 1}')),
    "Python": ("[{'account': 'A1', 'n': nan, 'd': Decimal('1.10')}]", "[{'n': nan, 'd': Decimal('1.10')}]"),
    "cut short": (
        'Rows: {"account": "A1", "n": [1, 2',
        "Rows: [withheld: broken JSON with a field to redact]",
    ),
    "Markdown": ("| account | n |\n|---|---|\n| A1 | 1 |\n\nDone | ok", "| n |\n|---|\n| 1 |\n\nDone | ok"),
    "labelled lines": ("n: 1\n**account**: A1\n账号：A2\naccounts: 2", "n: 1\naccounts: 2"),
    "pairs on a line": ("n: 1, account: Lee, Ann, m: 2\naccount=A2; n=3", "n: 1, m: 2\nn=3"),
    "a label before JSON": ('account: {"id": "A1"}\nn: {"id": 1}', '\nn: {"id": 1}'),
    "YAML": ("rows:\n  - account: A1\n    n: 1\n  account:\n    id: A2\nn: 2", "rows:\n    n: 1\nn: 2"),
    "HTML": (
        "<tr><th>account</th></tr><tr><td>A1</td></tr>",
        "[withheld: HTML or XML with a field to redact]",
    ),
    "XML": ('<row n="1" account="A1"/>', "[withheld: HTML or XML with a field to redact]"),
    "CSV": ('n,account,name\r\n1,"A,1","x, y"\r\n', 'n,name\r\n1,"x, y"\r\n'),
}


@pytest.mark.parametrize(("text", "wanted"), TEXTS.values(), ids=TEXTS)
def test_redaction_reaches_data_inside_text(no_accounts, text, wanted):
    assert redacted_text(no_accounts, text) == wanted


def test_redaction_reaches_text_in_a_blob(no_accounts):
    def blocks(*files):
        resources = ({"uri": "made-up://a", "blob": b64encode(file).decode()} for file in files)
        return [{"type": "resource", "resource": resource} for resource in resources]

    got = call(no_accounts, "reply", result={"content": blocks(b"n,account\n1,A1\n", b"\x89PNG account")})
    assert got["result"]["content"] == blocks(b"n\n1\n", b"\x89PNG account")


def test_redaction_keeps_every_digit_of_other_values(no_accounts):
    numbers = f"[12345678901234567.891, 0.10000000000000000001, 1.50, 1E5, 1e400, -0, NaN, {'9' * 5000}]"
    assert redacted_text(no_accounts, f'{{"account": 1, "n": {numbers}}}') == f'{{"n": {numbers}}}'
    for untouched in (
        '{ "tags":["account","x"], "grid":[[1.0,2]], "n":NaN }',
        'The "account" field, like [these] {words}, is prose.\nSo is this.',
    ):
        assert redacted_text(no_accounts, untouched) == untouched


@pytest.mark.parametrize("era", [HANDSHAKE, STATELESS])
@pytest.mark.parametrize("over", ["stdio", "http"])
def test_a_vendors_numbers_keep_every_digit_outside_text_too(tmp_path, monkeypatch, era, over):
    numbers = ["12345678901234567.891", "-0.10000000000000000001", "1.23456789012345678901E+5", "0.1"]

    def written(message):
        return json.dumps(message).replace('"NUMBERS"', f"[{', '.join(numbers)}]").encode()

    monkeypatch.setattr("support.raw_transports.encode", written)
    monkeypatch.setattr("support.raw_host.json", SimpleNamespace(loads=partial(json.loads, parse_float=str)))
    data = {"account": "A1", "n": "NUMBERS", "escaped": "\u00e9"}
    with redacting(tmp_path, ["account"], era, over) as host:
        reply = call(host, "reply", result={"content": [], "structuredContent": data})
    assert reply["result"]["structuredContent"] == {"n": numbers, "escaped": "\u00e9"}


def test_a_redacted_result_fits_the_tool_s_output_schema(no_accounts):
    (tool,) = no_accounts.request("tools/list")["result"]["tools"]
    got = call(no_accounts, "reply", result={"content": [], "structuredContent": {"account": "A1", "n": 1}})
    jsonschema.validate(got["result"]["structuredContent"], tool["outputSchema"])
    assert tool["outputSchema"] == SCHEMA | {"required": ["n"]}
