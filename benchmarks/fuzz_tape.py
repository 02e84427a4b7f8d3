"""Records what the bridges hand to a provider in one read, then plays it back with one reply damaged."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from unittest.mock import patch

from crossquote.bridges.http import Http
from crossquote.bridges.mcp_client import McpServer
from crossquote.bridges.sole_connection import SoleConnection
from crossquote.bridges.workers import Workers
from crossquote.contracts.outcomes import Outcome, VendorFailure, invalid
from fuzz_files import damaged
from pydantic import ValidationError


async def recorded(provider, read, judge):
    """Return one case as a function of chance, or None if no reply got as far as the provider.

    Each case gets a new provider, so that none learns from another.
    """

    def fresh():
        return type(provider)(provider.settings, provider.toolkit)

    tape, recorder = {}, fresh()

    async def record(key, ask, body_of, _):
        reply = await ask()
        tape[key] = reply, body_of(reply)
        return reply

    with _bridges(record):
        try:
            sound = await read(recorder)
        finally:
            await recorder.aclose()

    async def one_case(chance):
        target = chance.choice(list(tape))
        damage = damaged(tape[target][1], chance, by_bytes=0.25)

        async def play(key, _, __, with_body):
            if key not in tape:
                raise VendorFailure(Outcome.UNREACHABLE, "the undamaged read made no such request")
            return with_body(tape[key][0], damage.body) if key == target else tape[key][0]

        try:
            with _bridges(play):
                result = await read(fresh())
            judge(result, sound, damage.kind)
        except VendorFailure as failure:
            return str(failure.outcome)
        except Exception as error:
            error.add_note(damage.what)
            raise
        return "ok"

    return one_case if tape else None


@contextmanager
def _bridges(through):
    send, call_tool, ask = Http._send, McpServer.call_tool, Workers.ask  # noqa: SLF001 (every HTTP reply passes it)

    def http(self, method, url, **content):
        return through(
            repr((url, content)),
            lambda: send(self, method, url, **content),
            lambda reply: reply.body,
            lambda reply, body: replace(reply, body=body),
        )

    def mcp(self, name, arguments, call):
        return through(
            repr((name, arguments)),
            lambda: call_tool(self, name, arguments, call),
            lambda reply: reply.text.encode(),
            lambda reply, body: replace(reply, text=body.decode(errors="replace")),
        )

    def worker(self, request, result, call=None):
        return through(
            repr(request),
            lambda: ask(self, request, result, call),
            lambda reply: reply.model_dump_json().encode(),
            _as_frame,
        )

    with (
        patch.object(Http, "_send", http),
        patch.object(McpServer, "call_tool", mcp),
        patch.object(Workers, "ask", worker),
        patch.object(SoleConnection, "held", lambda *_: nullcontext()),
    ):
        yield


def _as_frame(reply, body):
    """A worker writes its frame from the same model, so a typed field never holds another type."""
    try:
        return reply.model_validate_json(body, strict=True)
    except ValidationError:
        raise invalid("the reply has an unexpected shape") from None
