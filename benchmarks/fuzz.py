"""Feeds damaged and free input to every parser. Each must give a value or a declared outcome.

Vendors' replies are changed on the wire, so they pass through the real bridges and libraries.
Then each provider gets endless, huge, compressed and deeply nested replies, under a memory cap.
A failure names its target and case: `--only TARGET --case NUMBER` with the same seed runs it again.
"""

import argparse
import asyncio
import gzip
import math
import random
import re
import sys
import time
import traceback
import zlib
from collections import Counter
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cache, partial
from itertools import chain, count, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import anyio
import psutil
from crossquote.bridges.programs.messages import READY, AkshareReply, BaostockReply, Route, YahooReply
from crossquote.bridges.wire import MAX_REPLY_BYTES
from crossquote.bridges.workers import WorkerDefect, Workers
from crossquote.contracts.errors import RequestError
from crossquote.contracts.outcomes import VendorFailure
from crossquote.contracts.request import HistoryRequest, Query
from crossquote.gateway.quotes import Quotes
from crossquote.gateway.sandboxed import stand_ins
from crossquote.gateway.snapshots.symbol_files import read_symbols, resolve_symbol
from crossquote.gateway.starting import Options, started
from crossquote.policies.identity import resolve
from crossquote.providers import Provider
from crossquote.providers.listing import Lister
from crossquote.providers.quoting import Quoter
from crossquote.providers.registry import BUILT_IN
from crossquote.providers.tabular import Tabular
from crossquote.sandbox import Listing
from crossquote.sandbox.vendors.baostock_frames import Frame

MEMORY_CAP = 1 << 30  # of each process, workers included
QUICKLY = 5.0  # seconds
START, END = date(2024, 5, 16), date(2024, 5, 22)
NOW = datetime.fromisoformat("2026-10-17T12:00+08:00")
# None of those on which WeStock's adjustment is tried: these histories are shortened.
SYMBOLS = {
    **dict.fromkeys(("huatai", "southern", "eastmoney", "akshare"), ("510300.OF",)),
    **dict.fromkeys(("tencent", "wind", "yfinance"), ("600036.SH", "00005.HK", "IBM.US")),
    "westock": ("600036.SH", "00005.HK", "IBM.US"),
    "csindex": ("000300.SH",),
    "baostock": ("600036.SH",),
    "tushare": ("600036.SH", "510300.OF", "00005.HK"),
    "sina": ("600036.SH",),
    "cninfo": (),
}
TABLES = {
    "tushare": ("daily_basic", {"ts_code": "600519.SH", "start_date": "20240516", "end_date": "20240522"}),
    "baostock": ("query_profit_data", {"code": "sh.600519", "year": "2024", "quarter": "1"}),
}
FUNDS = {"codes": ["510300"]}
SWITCHED_ON = {"akshare": {"accept_terms": True}, "huatai": FUNDS, "southern": FUNDS}
JUNK = [
    *(b"", b"null", b'""', b'"x"', b"0", b"-1", b"1e308", b"1e-308", b"1e999", b"NaN", b"nan", b"inf"),
    *(b"true", b"[]", b"{}", b"[[]]", b"[null]", b"9" * 30, b"9" * 5000, b"\xff\xfe", b"\x00", b"\\ud800"),
    *(b"0001-01-01", b"9999-12-31", b"00010101", b"99991231", b"2024-02-30", b"99991231235959"),
    *("²".encode(), "１２".encode(), b"\n", b'"', b",", b"~", b"\x01", b"[" * 300 + b"]" * 300),
]
PARTS = [re.compile(p) for p in (rb"[\w.-]+", rb'\\?"[^"]*"', rb"\[[^][]*\]", rb"\{[^{}]*\}", rb"\d[\d.-]*")]
CODES = ["600519", "sh.600519", "0700.HK", "BRK.B", "^GSPC", "161725.OF", "６００５１９．ＳＨ", "贵州茅台"]
DATES = ["2024-09-30", "20240930", "2024/9/30", "2024年9月30日", "03/04/2024", "2024-09-30T00:00:00"]
FILES = [
    *(b"600519\n000001.SZ\nAAPL\n", b'code,market,type\n="000001",CN,stock\n00700,HK,stock\n'),
    *("证券代码\t名称\n600519\t贵州茅台\n合计\t1\n".encode(one) for one in ("utf-8", "utf-16", "gb18030")),
    *(b"PK\x03\x04" + bytes(40), b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)),
]
FRAMES = [
    b'{"result":{"rows":[{"date":"2024-05-16"}],"basics":{}},"failure":null,"defect":null}',
    b'{"result":{"meta":{},"events":{},"rows":[["2024-05-16",1.0,1.0,1.0,1.0,5]]}}',
    b'{"failure":{"outcome":"rate_limited","detail":"no","transient":false,"pause_for":60.0}}',
]


def mutated(data, chance):
    if chance.random() < 0.03:
        return chance.randbytes(chance.randrange(200))
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        spans = [found.span() for found in chance.choice(PARTS).finditer(data)]
        if spans and chance.random() < 0.85:
            (start, end), other = chance.choice(spans), slice(*chance.choice(spans))
            new = chance.choice(JUNK) if chance.random() < 0.75 else data[other]
        else:
            start = chance.randrange(len(data) + 1)
            end, new = start + chance.choice([0, 1, 8, len(data)]), chance.randbytes(chance.randrange(3))
        data = data[:start] + new + data[end:]
    return data


def text_from(seeds, chance):
    if chance.random() < 0.2:
        return "".join(chr(chance.randrange(chance.choice([128, 0x3000, 0x11000]))) for _ in range(8))
    return mutated(chance.choice(seeds).encode(), chance).decode(errors="surrogateescape")


def with_body(reply, body):
    if isinstance(reply, Frame):
        return reply._replace(body=body.decode(errors="replace")).encode()
    return replace(reply, body=body).encode()


def damaging(chance):
    def rewrite(reply):
        if chance.random() < 0.25:  # so that a later request of the same read is reached too
            return [reply.encode()]
        return [with_body(reply, mutated(body_of(reply), chance))]

    return rewrite


def body_of(reply):
    return reply.body.encode() if isinstance(reply, Frame) else reply.body


def endless(reply):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n"
    return chain([reply.encode()[:21] if isinstance(reply, Frame) else head], repeat(b"1" * (1 << 16)))


@cache
def packed_gigabyte():
    packer, block = zlib.compressobj(wbits=zlib.MAX_WBITS | 16), b" " * (1 << 20)
    first = packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH)
    return first + (packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH)) * 1023


def bomb(reply):
    if isinstance(reply, Frame):
        packed = b"\x78\x9c" + packed_gigabyte()[10:]
        return [b"00.9.00\x0196\x01%010d%b\x010\n<![CDATA[]]>\n" % (len(packed), packed)]
    return [replace(reply, body=packed_gigabyte(), headers={"Content-Encoding": "gzip"}).encode()]


def stacked_bomb(reply):
    if isinstance(reply, Frame):
        return bomb(reply)
    body = gzip.compress(packed_gigabyte())
    return [replace(reply, body=body, headers={"Content-Encoding": "gzip, gzip"}).encode()]


def stuffed(filler):
    """Keeps the reply's outer shape, so that the filler reaches the parser of its rows."""

    def rewrite(reply):
        body = body_of(reply)
        rows = re.search(rb'(?<!"content":)\[(?=[\[{])', body) or re.search(rb"\[", body)
        at = rows.end() if rows else 0
        return [with_body(reply, body[:at] + filler() + body[at:])]

    return rewrite


EXCESSES = {
    "endless": endless,
    "huge": lambda reply: [with_body(reply, b"1" * 2 * MAX_REPLY_BYTES)],
    "compressed": bomb,
    "compressed twice": stacked_bomb,
    "deep": stuffed(lambda: b"[" * 200_000 + b"]" * 200_000 + b","),
    "millions of values": stuffed(lambda: b"{}," * (MAX_REPLY_BYTES // 4)),
    "many bad rows": stuffed(lambda: b"{}," * 300_000),
}


class Vendor:
    """One provider in an engine of its own, and each way of reading from it."""

    def __init__(self, kind, vendors, stack):
        self.name, self._kind, self._vendors, self._stack = kind.name, kind, vendors, stack
        self._now = NOW

    async def open(self):
        routing = {"providers": [self.name], "deadline": 4 * QUICKLY, "avoid_for": 0}
        settings = {"routing": routing, "providers": {self.name: SWITCHED_ON.get(self.name, {})}}
        options = Options(settings, sandbox=self._vendors, clock=lambda: self._now)
        self._engine = await self._stack.enter_async_context(started(options))
        (provider,) = (member.provider for member in self._engine.roster if member.name == self.name)
        call = SimpleNamespace(now=NOW, seconds_left=4 * QUICKLY, turn=nullcontext, queued=nullcontext)
        reads, kind = {}, self._kind
        for symbol in SYMBOLS[self.name]:
            instrument, basis = resolve_symbol(symbol), "unit_nav" if ".OF" in symbol else "market_price"
            if kind.series is not Provider.series:
                reads[f"history {symbol}"] = partial(self._history, symbol, basis)
            if issubclass(kind, Quoter) and any(one.covers(instrument) for one in provider.quote_offers):
                reads[f"quote {symbol}"] = partial(self._quote, symbol)
            if kind.factors is not Provider.factors and instrument.market == "CN":
                reads[f"factors {symbol}"] = partial(
                    provider.factors, Query(instrument, basis, START, END), call
                )
        if kind.calendars:
            reads["calendar"] = partial(provider.calendar, "CN", START, END, call)
        if issubclass(kind, Lister):
            reads["list"] = partial(provider.entries, call)
        if issubclass(kind, Tabular):
            reads["table"] = partial(provider.table, *TABLES[self.name], (), 1000, call)
        return reads

    async def _history(self, symbol, basis):
        request = HistoryRequest.parse({"code": symbol, "start": START, "end": END, "cache": "refresh"})
        answer = await self._engine.history(basis, request)
        answer.model_dump_json()
        close = (
            answer.rows.columns.index("nav" if basis == "unit_nav" else "close") if answer.rows.data else 0
        )
        assert all(0 < row[close] < math.inf for row in answer.rows.data), answer.rows
        return str(answer.attempts[0].outcome) if answer.attempts else answer.status

    async def _quote(self, symbol):
        self._now += timedelta(minutes=2)  # past the reuse of the last quote
        answer = await self._engine.part(Quotes).latest([symbol], None, None, None)
        answer.model_dump_json()
        assert answer.quotes[0].last is None or 0 < answer.quotes[0].last < math.inf, answer
        return str(answer.attempts[0].outcome)

    async def read(self, read, rewrite):
        self._vendors.reset()
        self._vendors.rewrite(self.name, rewrite)
        await self._engine.health.clear_pauses()
        try:
            with anyio.fail_after(5 * QUICKLY):
                result = await read()
        except VendorFailure as failure:
            return str(failure.outcome)
        return result if isinstance(result, str) else "ok"


async def typed(parse, seeds, chance):
    try:
        parse(text_from(seeds, chance))
    except RequestError:
        return "refused"
    return "ok"


async def symbol_file(folder, chance):
    file = folder / f"symbols.{chance.choice(['csv', 'txt', 'xlsx'])}"
    file.write_bytes(mutated(chance.choice(FILES), chance))
    try:
        read_symbols(file)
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


def own_parsers(folder):
    return {
        "symbols": partial(typed, lambda code: resolve(code, "market_price"), CODES),
        "fund codes": partial(typed, lambda code: resolve(code, "unit_nav"), CODES),
        "dates": partial(typed, lambda day: HistoryRequest.parse({"code": "600519", "start": day}), DATES),
        "symbol files": partial(symbol_file, folder),
        "worker frames": worker_frame,
    }


def shorten(market):
    """In a long history, few changes would fall on the days that are read."""
    for symbol in set(chain(*SYMBOLS.values())):
        whole = market.listing(symbol)
        bars = [
            bar for bar in whole.bars if abs(bar.date - START).days < 8 or abs(bar.date - NOW.date()).days < 5
        ]
        events = [event for event in whole.events if START <= event.date <= END]
        market.add(Listing(symbol, whole.kind, whole.name, bars, events))


class Run:
    def __init__(self, seed, case=None):
        self.seed, self.case = seed, case
        self.problems, self.inputs, self.slowest = {}, 0, (0.0, "")

    async def attempt(self, target, case, work):
        try:
            return await work
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            self.problems.setdefault((target, cause), f"case {case}: {str(error)[-300:]!a}")
            return "DEFECT"

    async def fuzz(self, target, one_case, seconds):
        outcomes, end = Counter(), time.monotonic() + seconds
        for case in count() if self.case is None else [self.case]:
            chance = random.Random(f"{self.seed}/{target}/{case}")
            outcomes[await self.attempt(target, case, one_case(chance))] += 1
            if case >= 5 and time.monotonic() > end:
                break
        self.inputs += outcomes.total()
        print(f"{target}: {dict(outcomes)}", flush=True)

    async def overload(self, target, vendor, read):
        for name, rewrite in EXCESSES.items():
            await vendor.read(read, None)  # logs in, and starts a worker
            print(f"{target}, {name}: ", end="", flush=True)
            began = time.monotonic()
            outcome = await self.attempt(target, name, vendor.read(read, rewrite))
            took = time.monotonic() - began
            self.slowest = max(self.slowest, (took, f"{target}, {name}"))
            print(f"{outcome} in {took:.2f} s", flush=True)
            # Within the limits, a library may skip the rows that it cannot use.
            passed = outcome not in ("invalid_result", "vendor_error") and name != "many bad rows"
            if passed or took > QUICKLY:
                self.problems.setdefault((target, name), f"{outcome} in {took:.1f} s")


async def run(seconds, seed=0, only=(), case=None, excesses=True):
    """Each provider and each parser of our own gets an equal share of `seconds`."""
    result = Run(seed, case)
    kinds = [kind for kind in BUILT_IN if not only or any(one.split()[0] == kind.name for one in only)]
    with TemporaryDirectory() as folder, stand_ins(lambda: NOW) as vendors:
        parsers = {name: one for name, one in own_parsers(Path(folder)).items() if not only or name in only}
        share = seconds / max(1, len(kinds) + len(parsers))
        for target, one_case in parsers.items():
            await result.fuzz(target, one_case, share)
        shorten(vendors.market)
        for kind in kinds:
            async with AsyncExitStack() as stack:
                vendor = Vendor(kind, vendors, stack)
                reads = {f"{kind.name} {name}": read for name, read in (await vendor.open()).items()}
                reads = {
                    name: read for name, read in reads.items() if not only or {name, kind.name} & {*only}
                }
                for target, read in reads.items():
                    if (sound := await vendor.read(read, None)) not in ("ok", "partial"):
                        result.problems[target, "an undamaged reply"] = sound
                    one_case = partial(lambda v, read, chance: v.read(read, damaging(chance)), vendor, read)
                    await result.fuzz(target, one_case, share / len(reads))
                if excesses and case is None:
                    target, read = next(iter(reads.items()))
                    await result.overload(target, vendor, read)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of changed input, over all targets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", default=[], metavar="TARGET", help="or a provider's name")
    parser.add_argument("--case", type=int)
    parser.add_argument("--no-excesses", action="store_true", help="leave out the oversized replies")
    options = parser.parse_args()
    if psutil.LINUX:
        psutil.Process().rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    else:
        print("NOT CHECKED: the memory cap, which only Linux enforces.")
    result = asyncio.run(
        run(options.seconds, options.seed, options.only, options.case, not options.no_excesses)
    )
    if not result.inputs:
        parser.error("--only names no target")
    print(f"{result.inputs:,} inputs. Slowest refusal: {result.slowest[0]:.2f} s, {result.slowest[1]}")
    print(f"{len(result.problems)} problems")
    for (target, cause), detail in result.problems.items():
        print(f"{target}: {cause}; {detail}")
    return bool(result.problems)


if __name__ == "__main__":
    sys.exit(main())
