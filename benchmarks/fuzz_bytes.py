"""Damage that knows nothing of a format."""

import re

JUNK = [
    *(b"", b"null", b'""', b'"x"', b"0", b"-1", b"1e308", b"1e-308", b"1e999", b"NaN", b"nan", b"inf"),
    *(b"true", b"[]", b"{}", b"[[]]", b"[null]", b"9" * 30, b"9" * 5000, b"\xff\xfe", b"\x00", b"\\ud800"),
    *(b"0001-01-01", b"9999-12-31", b"00010101", b"99991231", b"2024-02-30", b"99991231235959"),
    *("²".encode(), "１２".encode(), b"\n", b'"', b",", b"~", b"\x01", b"[" * 300 + b"]" * 300),
]
PARTS = [re.compile(p) for p in (rb"[\w.-]+", rb'\\?"[^"]*"', rb"\[[^][]*\]", rb"\{[^{}]*\}", rb"\d[\d.-]*")]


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
