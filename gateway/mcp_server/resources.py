"""Our resources: the chart's page, and the tables that answers point to."""

import json
from urllib.parse import parse_qsl

from mcp import MCPError
from mcp.server.apps import APP_MIME_TYPE
from mcp_types import (
    INVALID_PARAMS,
    ListResourcesResult,
    ListResourceTemplatesResult,
    ReadResourceRequestParams,
    ReadResourceResult,
    Resource,
    ResourceTemplate,
    TextResourceContents,
)

from ...contracts.errors import CrossquoteError, quoted
from ..storage.linked_tables import PREFIX, LinkedTables, column_types
from .paging import INLINE_ROWS, Presentation

CHART_URI = "ui://crossquote/chart"
_JSON = "application/json"


async def list_resources(*_: object) -> ListResourcesResult:
    """List only the chart's page, because a table's link is for the one who was given it."""
    return ListResourcesResult(resources=[Resource(uri=CHART_URI, name="chart", mime_type=APP_MIME_TYPE)])


async def list_templates(*_: object) -> ListResourceTemplatesResult:
    table = ResourceTemplate(
        uri_template=PREFIX + "{id}{?offset,limit}",
        name="table",
        description="A page of a table that an answer points to. `next` is the page after it.",
        mime_type=_JSON,
    )
    return ListResourceTemplatesResult(resource_templates=[table])


async def read_resource(
    tables: LinkedTables, _: object, params: ReadResourceRequestParams
) -> ReadResourceResult:
    uri = params.uri
    if uri == CHART_URI:
        from ..charts.document import page

        mime_type, text = APP_MIME_TYPE, page()
    elif uri.startswith(PREFIX):
        try:
            mime_type, text = _JSON, await _table_page(tables, uri)
        except CrossquoteError as error:
            raise MCPError(INVALID_PARAMS, str(error), {"uri": uri}) from None
    else:
        raise MCPError(INVALID_PARAMS, f"There is no resource {quoted(uri)}.", {"uri": uri})
    return ReadResourceResult(contents=[TextResourceContents(uri=uri, mime_type=mime_type, text=text)])


async def _table_page(tables: LinkedTables, uri: str) -> str:
    link, _, query = uri.partition("?")
    paging, rows = Presentation.parse(dict(parse_qsl(query))), await tables.open(link)
    limit = paging.limit or INLINE_ROWS
    page = rows.page(paging.offset or 0, limit)
    after = page.offset + page.returned
    following = f"{link}?offset={after}&limit={limit}" if after < len(rows.data) else None
    shown = page.model_dump(mode="json") | {"types": column_types(rows), "next": following}
    return json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
