"""Cases for what users type, for the frames of our workers, and for the replies of mounted servers."""

import json
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import anyio
from crossquote.bridges.framing import EventSplitter
from crossquote.bridges.mcp_channel import decoded, encoded
from crossquote.bridges.programs.messages import READY, AkshareReply, BaostockReply, Route, YahooReply
from crossquote.bridges.secrets import Secrets
from crossquote.bridges.workers import WorkerDefect, Workers
from crossquote.contracts.errors import RequestError
from crossquote.contracts.outcomes import VendorFailure
from crossquote.contracts.request import HistoryRequest
from crossquote.gateway.native.redaction import redacted_result
from crossquote.policies.identity import resolve
from fuzz_bytes import mutated, text_from
from fuzz_files import damaged

CODES = ["600519", "sh.600519", "0700.HK", "BRK.B", "^GSPC", "161725.OF", "６００５１９．ＳＨ", "贵州茅台"]
DATES = ["2024-09-30", "20240930", "2024/9/30", "2024年9月30日", "03/04/2024", "2024-09-30T00:00:00"]
FRAMES = [
    b'{"result":{"columns":{"date":["2024-05-16"]},"basics":{}},"failure":null,"defect":null}',
    b'{"result":{"meta":{},"events":{},"days":[739022],"columns":{"close":[1.0],"volume":[null]}}}',
    b'{"failure":{"outcome":"rate_limited","detail":"no","transient":false,"pause_for":60.0}}',
]
TOOL_TEXTS = [
    '{"columns":["account","close"],"rows":[["A1",1.5]],"owner":{"account":"A1"}}',
    "Found [{'account': 'A1', 'close': 1.2345678901234567890}] today",
    "| account | close |\n|---|---|\n| A1 | 1.5 |",
    'close,account\n1.5,"A1"\n\naccount: A1; close: 1.5',
]


async def typed(parse, seeds, chance):
    try:
        parse(text_from(seeds, chance))
    except RequestError:
        return "refused"
    return "ok"


async def worker_frame(chance):
    """The pipe's other end is scripted: a real worker writes no damaged frame on request."""
    writer, reader = anyio.create_memory_object_stream(1)
    requests, unread = anyio.create_memory_object_stream(1)
    with writer:
        writer.send_nowait(READY + b"\n" + mutated(chance.choice(FRAMES), chance) + b"\n")
    process = SimpleNamespace(stdin=requests, stdout=reader, returncode=None, kill=reader.close)
    process.aclose = reader.aclose
    with reader, requests, unread, patch("anyio.open_process", return_value=process):
        try:
            shape = chance.choice([BaostockReply, YahooReply, AkshareReply])
            await Workers("yahoo_chart").ask(Route(base_url=None, proxy=None, seconds=1), shape)
        except VendorFailure as failure:
            return str(failure.outcome)
        except WorkerDefect:
            return "worker defect"
    return "ok"


async def mounted_reply(chance):
    """A tool's result is damaged, or the text in it. It is then split, decoded, redacted and sent on."""
    text, in_text = chance.choice(TOOL_TEXTS), chance.random() < 0.6
    if in_text:
        text = damaged(text.encode(), chance, by_bytes=0.7).body.decode(errors="replace")
    result = {"content": [{"type": "text", "text": text}], "structuredContent": json.loads(TOOL_TEXTS[0])}
    stream = b"id: 1\nretry: 50\ndata: %b\n\n" % encoded({"jsonrpc": "2.0", "id": 1, "result": result})
    for _, data in EventSplitter().feed(stream if in_text else damaged(stream, chance, by_bytes=0.3).body):
        match decoded(data, Secrets({})):
            case {"result": dict(result)}:
                encoded(redacted_result("tools/call", result, ["account"]))
                return "ok"
    return "refused"


def own_parsers():
    return {
        "symbols": partial(typed, lambda code: resolve(code, "market_price"), CODES),
        "fund codes": partial(typed, lambda code: resolve(code, "unit_nav"), CODES),
        "dates": partial(typed, lambda day: HistoryRequest.parse({"code": "600519", "start": day}), DATES),
        "worker frames": worker_frame,
        "mounts' replies": mounted_reply,
    }
