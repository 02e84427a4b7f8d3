"""The server that the official MCP conformance suite expects, in both protocol eras.

It serves stdio, or with `--port N` Streamable HTTP at /mcp. scripts/conformance.py runs the suite on it.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.conformance_content import PROMPTS, RESOURCES, TEMPLATE, form, read_resource
from support.conformance_tools import TOOLS
from support.raw_server import RawServer, RpcError
from support.raw_transports import HttpListener, serve_stdio


def by_name(entries):
    def run(call):
        if (name := call.params.get("name")) not in entries:
            raise RpcError(-32602, f"Unknown name: {name}")
        return entries[name][0](call)

    return run


def list_tools(call):
    return {
        "tools": [
            {"name": name, "description": f"Conformance tool {name}", "inputSchema": form(*strings)}
            for name, (_, *strings) in TOOLS.items()
        ]
    }


def list_prompts(call):
    return {
        "prompts": [
            {
                "name": name,
                "description": f"Conformance prompt {name}",
                "arguments": [{"name": argument, "required": True} for argument in arguments],
            }
            for name, (_, *arguments) in PROMPTS.items()
        ]
    }


def list_resources(call):
    return {
        "resources": [
            {"uri": uri, "name": uri.removeprefix("test://"), "description": f"Conformance resource {uri}"}
            for uri in RESOURCES
        ]
    }


def complete(call):
    typed = call.params["argument"]["value"]
    values = [word for word in ("par", "parity", "test") if word.startswith(typed)]
    return {"completion": {"values": values, "total": len(values), "hasMore": False}}


def fixture_server():
    methods = {
        "tools/list": list_tools,
        "tools/call": by_name(TOOLS),
        "prompts/list": list_prompts,
        "prompts/get": by_name(PROMPTS),
        "resources/list": list_resources,
        "resources/templates/list": lambda call: {"resourceTemplates": [TEMPLATE]},
        "resources/read": read_resource,
        "completion/complete": complete,
    }
    capabilities = {
        "tools": {"listChanged": True},
        "prompts": {"listChanged": True},
        "resources": {"subscribe": True},
        "completions": {},
        "logging": {},
    }
    return RawServer("fixture", methods, capabilities, "Made-up tools for the conformance suite.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int)
    if port := parser.parse_args().port:
        HttpListener(fixture_server(), port).serve_forever()
    else:
        serve_stdio(fixture_server())
