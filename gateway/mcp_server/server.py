"""Our tools over the low-level SDK server, which serves both protocol eras."""

import json
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp_types import (
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    ListToolsResult,
    PaginatedRequestParams,
    TextContent,
)

from ...contracts.answer import Answer
from ...contracts.errors import CrossquoteError, RequestError, unknown_name
from ...contracts.instrument import Basis
from ...contracts.request import HistoryRequest
from ..engine import Engine
from ..mounting import described, mounts_of
from .text import answer_text
from .tools import INLINE_ROWS, INSTRUCTIONS, LAST_ROWS, MAX_ROWS, TOOLS

if TYPE_CHECKING:
    from ..native.mounts import Mounts

_BASES: dict[str, Basis] = {"get_price_history": "market_price", "get_nav_history": "unit_nav"}

_log = logging.getLogger("crossquote")


def build_server(engine: Engine, mounts: "Mounts | None" = None) -> Server[Any]:
    async def list_tools(_: ServerRequestContext[Any], __: PaginatedRequestParams | None) -> ListToolsResult:
        return ListToolsResult(tools=list(TOOLS.values()))

    async def call_tool(_: ServerRequestContext[Any], params: CallToolRequestParams) -> CallToolResult:
        if params.name not in TOOLS:
            raise MCPError(INVALID_PARAMS, unknown_name("tool", params.name, TOOLS))
        try:
            if params.name == "describe":
                overview = await described(engine, mounts)
                return _result(json.dumps(overview, ensure_ascii=False, separators=(",", ":")), overview)
            return await _history(engine, _BASES[params.name], params.arguments or {})
        except CrossquoteError as error:
            return _result(str(error), is_error=True)
        except Exception as error:
            _log.exception("%s failed by a defect", params.name)
            defect = (
                f"Crossquote failed by a defect of its own ({type(error).__name__}); its log has the details."
            )
            return _result(f"{defect} This says nothing about the data.", is_error=True)

    server = Server(
        "crossquote",
        version=version("crossquote"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    if mounts:
        mounts.attach(server, list(TOOLS))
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


async def _history(engine: Engine, basis: Basis, arguments: Mapping[str, object]) -> CallToolResult:
    request = HistoryRequest.parse(arguments)
    if (request.limit or 0) > MAX_ROWS:
        raise RequestError(f"limit: a page has {MAX_ROWS} rows at most. Use offset to read on.")
    answer = _paged(await engine.history(basis, request), request)
    failed = answer.status in ("unavailable", "unsupported")
    return _result(answer_text(answer), answer.model_dump(mode="json"), is_error=failed)


def _paged(answer: Answer, request: HistoryRequest) -> Answer:
    if request.limit is None and request.offset is None and answer.rows.total > INLINE_ROWS:
        return answer.with_page(answer.rows.total - LAST_ROWS, LAST_ROWS)
    return answer.with_page(request.offset or 0, INLINE_ROWS if request.limit is None else request.limit)


def _result(text: str, structured: dict[str, Any] | None = None, *, is_error: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=text)], structured_content=structured, is_error=is_error)
