"""Our tools, resources and prompts over the low-level SDK server, which serves both protocol eras."""

import gc
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import anyio
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.apps import EXTENSION_ID, client_supports_apps
from mcp_types import (
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    ContentBlock,
    ListToolsResult,
    PaginatedRequestParams,
    ResourceLink,
    TextContent,
    Tool,
    ToolAnnotations,
)

from ...contracts.errors import CrossquoteError, RequestError, unknown_name
from ..engine import Engine
from ..logs import CAUSE
from ..mounting import mounts_of
from . import prompts, resources
from .calls import note_status
from .guide import describe_tool, instructions
from .tools import TOOLS
from .tools.tool import Invocation, OwnTool, Reply

if TYPE_CHECKING:
    from ..native.mounts import Mounts

CHART_KEY = "crossquote/chart"  # in a result's `_meta`, which hosts keep from the model
OWN_TOOLS = frozenset({"describe", *TOOLS})
_PROGRESS_EVERY = 1.0
_GC_THRESHOLDS = (20_000, 3, 3)

_Context = ServerRequestContext[Any]
_log = logging.getLogger("crossquote")


def build_server(engine: Engine, mounts: "Mounts | None" = None) -> Server[Any]:
    tools = {"describe": describe_tool(mounts), **TOOLS}
    definitions = {name: _definition(tool) for name, tool in tools.items()}

    async def list_tools(_: _Context, __: PaginatedRequestParams | None) -> ListToolsResult:
        return ListToolsResult(
            tools=[definitions[n] for n, tool in tools.items() if not tool.to_enable(engine)]
        )

    async def call_tool(context: _Context, params: CallToolRequestParams) -> dict[str, Any]:
        if (tool := tools.get(params.name)) is None:
            raise MCPError(INVALID_PARAMS, unknown_name("tool", params.name, tools))
        call = Invocation(engine, dict(params.arguments or {}))
        if "progress_token" not in (context.meta or {}):
            return await _result(tool, call, context)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_report_progress, call, context)
            result = await _result(tool, call, context)
            tasks.cancel_scope.cancel()
        return result

    server = Server(
        "crossquote",
        version=version("crossquote"),
        instructions=instructions(engine),
        on_list_tools=list_tools,
        on_list_resources=resources.list_resources,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=partial(resources.read_resource, engine),
        on_list_prompts=prompts.list_prompts,
        on_get_prompt=prompts.get_prompt,
    )
    server.add_request_handler("tools/call", CallToolRequestParams, call_tool)
    server.extensions[EXTENSION_ID] = {}
    if mounts:
        mounts.attach(server, list(tools))
    return server


@asynccontextmanager
async def running_mounts(engine: Engine) -> AsyncIterator["Mounts | None"]:
    """None where the settings have no mount, so that the native path is not even imported.

    None also unless the engine is live: a vendor's own tools know of no snapshot and no `as_of`.
    """
    if not (engine.live and engine.configuration.settings.native):
        yield None
        return
    mounts = mounts_of(engine)
    async with mounts.running():
        yield mounts


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """By default each reply starts a search for garbage, through the rows of all the calls in flight."""
    before = gc.get_threshold()
    gc.set_threshold(*_GC_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _definition(tool: OwnTool) -> Tool:
    properties = {**tool.properties, **({"include_ui": {"type": "boolean"}} if tool.has_chart else {})}
    required = {"required": list(tool.required)} if tool.required else {}
    return Tool(
        name=tool.name,
        description=tool.description,
        input_schema={"type": "object", "properties": properties, **required},
        annotations=ToolAnnotations(read_only_hint=True),
        _meta={"ui": {"resourceUri": resources.CHART_URI}} if tool.has_chart else None,
    )


async def _result(tool: OwnTool, call: Invocation, context: _Context) -> dict[str, Any]:
    try:
        if step := tool.to_enable(call.engine):
            raise RequestError(f"{tool.name} is off. To enable it: {step}.")
        with_chart = call.switch("include_ui", True) and client_supports_apps(context)
        reply = await tool.run(call)
        chart = reply.chart() if with_chart and reply.chart else None
    except CrossquoteError as error:
        note_status("bad_request" if isinstance(error, RequestError) else "error")
        reply, chart = Reply(str(error), is_error=True), None
    except Exception as error:
        _log.exception("%s failed by a defect", tool.name)
        note_status("defect")
        where = f" under request {request_id}" if (request_id := CAUSE.get().request_id) else ""
        kind = type(error).__name__
        defect = f"Crossquote failed by a defect of its own ({kind}); its log has the details{where}."
        reply, chart = Reply(f"{defect} This says nothing about the data.", is_error=True), None
    plotted = chart and chart["plot"]  # without one, the view is only a table
    shown = "\nThe user is shown an interactive chart of this; do not redraw it." if plotted else ""
    content: list[ContentBlock] = [TextContent(text=reply.text + shown)]
    if reply.link and context.protocol_version >= "2025-06-18":  # older hosts know no links; the text has it
        content.append(ResourceLink(uri=reply.link, name="table", mime_type="application/json"))
    meta = {CHART_KEY: chart} if chart else None
    result = CallToolResult(content=content, is_error=reply.is_error, _meta=meta)
    # The SDK converts and validates a dict too. A model would have its rows converted once more.
    dumped = result.model_dump(by_alias=True, mode="json", exclude_none=True)
    return dumped if reply.structured is None else dumped | {"structuredContent": dict(reply.structured)}


async def _report_progress(call: Invocation, context: _Context) -> None:
    """Seconds waited, because progress must grow with each report, also while no step ends."""
    waited = 0.0
    while True:
        await anyio.sleep(_PROGRESS_EVERY)
        waited += _PROGRESS_EVERY
        message = f"{call.done} of {call.total} read" if call.total else "Waiting for the data"
        await context.session.report_progress(waited, message=message)
