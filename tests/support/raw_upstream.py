"""A made-up vendor that speaks one protocol era and sends what proxies tend to damage.

As a program it serves stdio: `python raw_upstream.py ERA`.
"""

import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.raw_server import RawServer, RpcError
from support.raw_transports import serve_stdio

PAGE = 4
PATIENCE = 15
ADDED = "added_"
ODD = {
    "x-vendor": {"none": None, "empty": [{}, [], ""], "big": 2**63 + 1, "whole": 1.0, "text": "茅台\u2028📈"}
}
MARKED = {**ODD, "_meta": {"example.com/trace": {"id": 7, "parent": None}}}
OBJECT = {"type": "object"}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"code": {"type": "string", "pattern": "^[0-9]{6}$", **ODD}},
    "properties": {"code": {"$ref": "#/$defs/code"}, "any": True, "n": {"type": ["integer", "null"]}},
    "default": None,
    **ODD,
}
ROWS_SCHEMA = {
    "type": "object",
    "properties": {"rows": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}},
    "required": ["rows"],
}
RESOURCE = {"uri": "ui://made-up/chart", "name": "chart", "mimeType": "text/html", **MARKED}
RESULTS = {
    "unknown_fields": {
        "content": [
            {"type": "text", "text": "made up", "annotations": {"priority": 1, **ODD}, **MARKED},
            {"type": "resource", "resource": {"uri": "MADE-UP://Host", "text": "", **MARKED}, **MARKED},
            {"type": "resource_link", **RESOURCE},
        ],
        "structuredContent": ODD,
        "x-none": None,
        **MARKED,
    },
    "empty_schema": {"content": []},
    "unknown_content_type": {"content": [{"type": "candles", "bars": [[1, 2.5]], **MARKED}]},
    "no_content": {"structuredContent": {"close": 1.5}},
    "breaks_output_schema": {"content": [], "structuredContent": {"rows": "none"}},
    "tool_error": {"content": [{"type": "text", "text": "额度不足"}], "isError": True, **MARKED},
    "many_rows": {"content": [], "structuredContent": {"rows": [[n, n % 97 + 0.25] for n in range(2100)]}},
    "five_megabytes": {"content": [{"type": "text", "text": "0123456789" * 2**19}]},
}
ERRORS = {
    "error_with_data": {"code": -32050, "message": "Quota spent", "data": {"retry": 30, **ODD}},
    "error_of_params": {"code": -32602, "message": "No such code", "data": ["code", None]},
    "error_with_unknown_field": {"code": 4001, "message": "Refused", **ODD},
}
DEFINITIONS = {
    "unknown_fields": {
        "title": "Odd",
        "description": "  Made up.\n\n保留空白  ",
        "inputSchema": SCHEMA,
        "annotations": {"readOnlyHint": True, **ODD},
        "icons": [{"src": "data:image/png;base64,AA==", **ODD}],
        "_meta": {"ui": {"resourceUri": RESOURCE["uri"]}, **ODD},
        **ODD,
    },
    "empty_schema": {"inputSchema": {}},
    "breaks_output_schema": {"outputSchema": ROWS_SCHEMA},
    "many_rows": {"outputSchema": ROWS_SCHEMA},
}
PROGRESS = [{"progress": 1}, {"progress": 2.5, "total": 4, "message": "一半", **MARKED}]
OTHER_RESULTS = {
    "resources/list": {"resources": [RESOURCE], **MARKED},
    "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "made-up://{n}", "name": "n", **ODD}]},
    "resources/read": {"contents": [{"uri": RESOURCE["uri"], "text": "<p>", **MARKED}], **MARKED},
    "prompts/list": {"prompts": [{"name": "brief", "arguments": [{"name": "code", **ODD}], **MARKED}]},
    "prompts/get": {"messages": [{"role": "user", "content": {"type": "candles", **ODD}, **ODD}], **MARKED},
    "completion/complete": {"completion": {"values": ["600519"], **ODD}, **MARKED},
}


class _Tools:
    def __init__(self):
        self.actions = {
            action.__name__: action
            for action in (self.echo, self.progress, self.hold, self.released, self.add)
        }
        self.names = [*RESULTS, *ERRORS, *self.actions]
        self.cancellations = {}

    def list(self, call):
        start = int(call.params.get("cursor") or 0)
        tools = [
            {"name": name, "inputSchema": OBJECT, **DEFINITIONS.get(name, {})}
            for name in self.names[start : start + PAGE]
        ]
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(self.names) else {}
        return {"tools": tools, **more, **MARKED}

    def call(self, call):
        name = call.params["name"]
        if name in self.actions:
            return {"content": [], "structuredContent": self.actions[name](call)}
        if name in RESULTS:
            return RESULTS[name]
        raise RpcError(**ERRORS.get(name, {"code": -32602, "message": f"Unknown tool: {name}"}))

    def echo(self, call):
        return {"params": call.params}

    def progress(self, call):
        for step in PROGRESS:
            call.progress(**step)
        return {}

    def hold(self, call):
        self.cancellations[call.arguments["tag"]] = call.cancelled
        call.progress(progress=0)
        call.cancelled.wait(2 * PATIENCE)
        return {}

    def released(self, call):
        cancelled = self.cancellations.get(call.arguments["tag"], threading.Event())
        return {"cancelled": cancelled.wait(PATIENCE / 2)}

    def add(self, call):
        self.names.append(ADDED + call.arguments["tag"])
        call.server.announce_change("tools")
        return {}


def raw_upstream(era):
    tools = _Tools()
    methods = {method: lambda call, result=result: result for method, result in OTHER_RESULTS.items()}
    methods |= {"tools/list": tools.list, "tools/call": tools.call}
    capabilities = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}, "completions": {}}
    return RawServer("made-up", methods, capabilities, "Made-up data. 仅供测试。", eras=[era])


def stdio_command(era):
    return [sys.executable, "-P", __file__, era]


if __name__ == "__main__":
    serve_stdio(raw_upstream(sys.argv[1]))
