"""Whole tables as files, at /tables/ID.csv and /tables/ID.jsonl."""

import json

import anyio
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from ...contracts.answer import Rows
from ..display.spreadsheets import as_csv
from ..storage.linked_tables import LinkedTables, TableError, column_types

_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_STATUSES = {"unknown": 404, "expired": 410, "out_of_reach": 503}


async def download(tables: LinkedTables, request: Request) -> Response:
    name, _, form = request.path_params["file"].partition(".")
    if form not in _MEDIA_TYPES:
        return PlainTextResponse("End the table's id with .csv or .jsonl.\n", 404)
    try:
        rows = await tables.open(name)
    except TableError as error:
        return PlainTextResponse(f"{error}\n", _STATUSES[error.kind])
    headers = {
        "Content-Disposition": f'attachment; filename="{name}.{form}"',
        "Cache-Control": "private, no-store",
        "X-Content-Type-Options": "nosniff",
        "X-Column-Types": json.dumps(column_types(rows), separators=(",", ":")),
    }
    body = await anyio.to_thread.run_sync(as_csv if form == "csv" else _json_lines, rows)
    return Response(body, media_type=_MEDIA_TYPES[form], headers=headers)


def _json_lines(rows: Rows) -> str:
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in rows.records())
