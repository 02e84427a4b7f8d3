"""Rewrites for a stand-in's reply, which then passes through the real bridges and libraries."""

import gzip
import re
import zlib
from dataclasses import replace
from functools import cache
from itertools import chain, repeat

from crossquote.bridges.wire import MAX_REPLY_BYTES
from crossquote.sandbox.vendors.baostock_frames import Frame
from fuzz_files import damaged


def with_body(reply, body):
    if isinstance(reply, Frame):
        return reply._replace(body=body.decode(errors="replace")).encode()
    return replace(reply, body=body).encode()


def damaging(chance):
    def rewrite(reply):
        if chance.random() < 0.25:  # so that a later request of the same read is reached too
            return [reply.encode()]
        return [with_body(reply, damaged(body_of(reply), chance, by_bytes=0.5).body)]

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
