"""Marker secrets go in, every failure is driven, and none comes out."""

import json
import logging
from typing import get_args

import psutil
import pytest
from crossquote.sandbox import MADE_UP_KEYS, Fault
from crossquote.sandbox.faults import FaultKind
from support.command import crossquote
from support.loopback import loopback_settings, write_settings

KEYED = {"tushare": "TUSHARE_TOKEN", "westock": "WESTOCK_TOKEN", "wind": "WIND_API_KEY"}
SEPTEMBER = ("600519.SH", "2024-09-01", "2024-09-30")
WRONG_KEYS = {name: f"wrong/marker+{name}" for name in MADE_UP_KEYS}


def echoes(secret):
    """Made-up replies in which a careless vendor repeats the key, also where a message would be cut."""
    for text in (f"bad key {secret}", "x" * 290 + secret, json.dumps({"ok": False, "message": secret})):
        tool_result = {"content": [{"type": "text", "text": text}], "isError": True}
        yield json.dumps({"code": 40101, "msg": text, "data": None}), 200
        yield json.dumps(tool_result), 200
        for number in range(1, 3):
            yield json.dumps({"jsonrpc": "2.0", "id": number, "error": {"code": -1, "message": text}}), 200
    for status in (200, 302, 401, 429, 500):
        yield secret, status


def leaks(home, texts, secrets):
    files = [file.read_bytes().decode("latin-1") for file in home.rglob("*") if file.is_file()]
    assert files
    # The start of a key, left by a message that was cut, is a leak too.
    starts = [secret[:10] for secret in secrets]
    return [(start, text[:300]) for text in (*texts, *files) for start in starts if start in text]


def test_no_failure_leaks_a_key(connect, vendors, clock, home, monkeypatch, caplog, capfd):
    for name, secret in MADE_UP_KEYS.items():
        monkeypatch.setenv(name, secret)
    caplog.set_level(logging.DEBUG)
    gateway, hurried, texts, outcomes = connect(*KEYED), connect(*KEYED, routing={"deadline": 0.5}), [], set()

    def read(provider, through=gateway):
        answer = through.price_history(*SEPTEMBER, provider=provider, cache="refresh", metrics=["high"])
        texts.extend([answer.model_dump_json(), json.dumps(through.describe())])
        outcomes.update(attempt.outcome for attempt in answer.attempts)
        vendors.reset()
        clock.advance(days=2)

    for provider, variable in KEYED.items():
        for kind in get_args(FaultKind):
            vendors.set_fault(provider, Fault(kind, seconds=0.01))
            read(provider, hurried if kind == "silent" else gateway)
        for body, status in echoes(MADE_UP_KEYS[variable]):
            vendors.replay(
                provider, body.encode(), status=status, headers={"Location": f"/{MADE_UP_KEYS[variable]}"}
            )
            read(provider)

    assert outcomes >= {"ok", "timeout", "unreachable", "vendor_error", "invalid_result", "auth_failed"}
    assert any("[secret]" in text for text in texts)
    assert leaks(home, [*texts, caplog.text, *capfd.readouterr()], MADE_UP_KEYS.values()) == []


@pytest.mark.starts_workers_anew
def test_workers_never_get_a_key(connect, home, monkeypatch):
    for name, secret in MADE_UP_KEYS.items():
        monkeypatch.setenv(name, secret)
    before = set(psutil.Process().children())
    gateway = connect("baostock", "yfinance")
    assert gateway.price_history(*SEPTEMBER).corroboration.verdict == "confirmed"
    workers = set(psutil.Process().children()) - before
    assert len(workers) == 2
    assert leaks(home, [f"{one.environ()} {one.cmdline()}" for one in workers], MADE_UP_KEYS.values()) == []


def test_the_command_line_never_shows_a_refused_key(vendors, home):
    write_settings(home / "config.toml", loopback_settings(vendors, KEYED))
    results = [crossquote(*arguments, env=WRONG_KEYS) for arguments in (["doctor"], ["history", "600519"])]
    assert [result.returncode for result in results] == [4, 4]
    assert results[1].stderr.count("auth_failed") == len(KEYED)
    texts = [text for result in results for text in (result.stdout, result.stderr)]
    assert leaks(home, texts, ["wrong/marker", "wrong%2Fmarker"]) == []
