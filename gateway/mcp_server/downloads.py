"""Whole tables as files, at /tables/ID.csv and /tables/ID.jsonl, written as fast as the client reads."""

import json
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

import anyio
from pydantic_core import from_json
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from ...contracts.answer import Rows
from ..display.spreadsheets import as_csv
from ..storage.linked_tables import LinkedTable, LinkedTables, TableError
from ..tasks import task_group
from .loop_throttle import LoopThrottle

BREAK_OFF = "crossquote.break_off"  # in the scope's `state`, the function that drops the connection
STALL_SECONDS = 60
_MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
_STATUSES = {"unknown": 404, "expired": 410, "out_of_reach": 503}
_PIECES_IN_HAND = 4
_ITERATIONS_PER_PIECE = 24  # about as many as a whole call takes

_log = logging.getLogger("crossquote")


class Downloads:
    """An ASGI app. A download that cannot be finished is broken off, so that no part passes for the whole."""

    def __init__(self, tables: LinkedTables) -> None:
        self._tables, self._throttle = tables, LoopThrottle(_ITERATIONS_PER_PIECE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name, _, form = scope["path_params"]["file"].partition(".")
        if form not in _MEDIA_TYPES:
            await PlainTextResponse("End the table's id with .csv or .jsonl.\n", 404)(scope, receive, send)
            return
        try:
            table = await self._tables.find(name)
            headers, texts = _headers(table, name, form), self._texts(table, form)
            # HTTP/1.0 has no chunks, so only a length shows that a part is lost.
            if scope["http_version"] == "1.0":
                headers.append((b"content-length", b"%d" % await self._length(table, form)))
            first = await anext(texts, b"")  # while a status can still say that the rows are gone
        except TableError as error:
            await PlainTextResponse(f"{error}\n", _STATUSES[error.kind])(scope, receive, send)
            return
        is_whole = False
        try:
            async with aclosing(texts), task_group() as tasks:
                tasks.start_soon(_cancel_on_hang_up, receive, sending := tasks.cancel_scope)
                sending.deadline = anyio.current_time() + STALL_SECONDS
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                text = b"" if scope["method"] == "HEAD" else _text(table.outline, form) + first
                while text:
                    await send({"type": "http.response.body", "body": text, "more_body": True})
                    sending.deadline = anyio.current_time() + STALL_SECONDS
                    text = await anext(texts, b"")
                await send({"type": "http.response.body"})
                is_whole = True
                sending.cancel()
        except TableError as error:
            _log.warning("A download was broken off. %s", error)
        finally:
            if not is_whole:
                scope["state"][BREAK_OFF]()

    async def _length(self, table: LinkedTable, form: str) -> int:
        return len(_text(table.outline, form)) + sum([len(text) async for text in self._texts(table, form)])

    async def _texts(self, table: LinkedTable, form: str) -> AsyncGenerator[bytes]:
        """Yield the text of each piece, without the heading that every CSV text starts with."""
        await self._throttle.enter()
        heading = len(_text(table.outline, form))
        async with aclosing(table.pieces(_PIECES_IN_HAND)) as pieces:
            async for piece in pieces:
                await self._throttle.enter()
                yield _text(table.outline.model_copy(update={"data": from_json(piece)}), form)[heading:]


def _headers(table: LinkedTable, name: str, form: str) -> list[tuple[bytes, bytes]]:
    headers = {
        "content-type": _MEDIA_TYPES[form],
        "content-disposition": f'attachment; filename="{name}.{form}"',
        "cache-control": "private, no-store",
        "x-content-type-options": "nosniff",
        "x-column-types": json.dumps(table.types, separators=(",", ":")),
    }
    return [(key.encode(), value.encode()) for key, value in headers.items()]


def _text(rows: Rows, form: str) -> bytes:
    if form == "csv":
        return as_csv(rows).encode()
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in rows.records()).encode()


async def _cancel_on_hang_up(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
