"""A vendor's lists: read to the end, and sorted into what is admitted and what is malformed."""

from collections.abc import Awaitable, Callable
from typing import Any

from ...bridges.mcp_channel import Json, RpcReply, oversize_reply, unreadable
from ...bridges.mcp_session import dict_at
from ...bridges.wire import MAX_REPLY_BYTES
from .mount import Mount
from .redaction import allowing_redaction

MAX_PAGES = 1000
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


async def read_all_pages(method: str, params: Json, ask: Callable[[Json], Awaitable[RpcReply]]) -> RpcReply:
    """Return the first page's fields with every page's items, or the error of any page."""
    key, whole, size, cursors = LISTS[method], Json(), 0, list[Any]()
    while len(cursors) < MAX_PAGES:
        reply = await ask(params)
        if not isinstance(page := reply.message.get("result"), dict):
            return reply
        if (size := size + reply.size) > MAX_REPLY_BYTES:
            raise oversize_reply()
        if not isinstance(page.get(key), list):
            raise unreadable(f"the reply to {method} holds no list")
        cursor = page.pop("nextCursor", None)
        whole = page | whole | {key: whole.get(key, []) + page[key]}
        if cursor in (None, ""):
            return RpcReply({"result": whole}, size)
        if cursor in cursors:
            break
        cursors.append(cursor)
        params = params | {"cursor": cursor}
    raise unreadable(f"the pages of {method} do not end")


class Catalog:
    def __init__(self, mount: Mount, listed: list[Any]) -> None:
        self.tools: list[Json] = []
        self.problems: list[str] = []
        self.resources: list[Json] = []
        self.by_name: dict[str, list[Json]] = {}
        for position, tool in enumerate(listed, 1):
            name = dict_at(tool).get("name")
            if not isinstance(name, str) or not name:
                self.problems.append(f"Tool number {position} has no name, and is left out.")
            elif not mount.admits(name):
                continue
            elif not isinstance(tool.get("inputSchema"), dict):
                self.problems.append(f"{name[:100]!r} has no input schema, and is left out.")
            else:
                if mount.redact and "outputSchema" in tool:
                    tool["outputSchema"] = allowing_redaction(tool["outputSchema"], mount.redact)
                self.tools.append(tool)
                self.by_name.setdefault(name, []).append(tool)
                if tool["inputSchema"].get("type") != "object":
                    self.problems.append(
                        f"The input schema of {name[:100]!r} is not of type object. If a host refuses the "
                        f'list for that, add "!{name[:100]}" to `tools`.'
                    )
        if listed and not self.tools:
            self.problems.append(f"None of its {len(listed)} tools is admitted. Check `tools`.")
        self.names: list[str] = [tool["name"] for tool in self.tools]
        self.uris = {uri for tool in self.tools for uri in _referred_to(tool)}

    def schema(self, name: str) -> Json | None:
        return self.by_name[name][0]["inputSchema"] if name in self.by_name else None


def _referred_to(tool: Json) -> list[str]:
    meta = dict_at(tool, "_meta")
    uris = (
        dict_at(meta, "ui").get("resourceUri"),
        meta.get("ui/resourceUri"),
        meta.get("openai/outputTemplate"),
    )
    return [uri for uri in uris if isinstance(uri, str)]
