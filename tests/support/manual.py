"""Runs the examples of a page from top to bottom, in this process, and fills in what they print.

CONTRIBUTING.md says how the blocks of a page are written.
"""

import io
import json
import os
import re
import subprocess
import sys
import time
import warnings
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import replace
from datetime import datetime
from functools import cache
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from crossquote.gateway import configuration, sandboxed
from crossquote.gateway.cli import main
from crossquote.providers.registry import BUILT_IN
from crossquote.sandbox import Sandbox

from .clock import Clock
from .command import CROSSQUOTE
from .examples import command_lines, commands, is_server
from .hosted import call_tool
from .loopback import loopback_settings, write_settings
from .recorded_listings import from_table
from .samples import SAMPLES

FOLDER = "/home/you"
LEFT_OUT = "…"
# `host-config` would show these variables, so it runs without them.
_OF_THIS_MACHINE = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NO_PROXY")
_BLOCK = re.compile(r"^```(.*?)\n(.*?)^```$", re.S | re.M)
_PROMPT = re.compile(r"^(?=\$ )", re.M)
# A long grace, so that a busy machine never changes which vendor serves.
_PATIENT = {"routing": {"grace": 30, "deadline": 60}}
_VENDOR = rf"\"?\b(?:{'|'.join(provider.name for provider in BUILT_IN)})\b\"?"
_ATTEMPT = rf"{_VENDOR} (?:ok|late)(?: [\d,]+ ms)?"
# What differs from run to run: times, who else had answered by then, and keyed or compressed hashes.
_VARYING = re.compile(
    "|".join(
        [
            r"\d[\d,.]* m?s\b",
            rf"{_ATTEMPT}(?:[,;] {_ATTEMPT})*",
            rf"(?<=with ){_VENDOR}(?:(?:,| and) {_VENDOR})*",
            r'"(?:ms|age_seconds)": ?[\d.]+',
            r'"(?:witnesses|sources)": ?\[[^]]*]',
            r"[\d,]+(?= agrees with )|─+",  # the times in doctor's table, which also set its width
            r"(?<=data://table/)[\w-]+",
            r"\b(?=\d*[a-f])[0-9a-f]{12,}\b",
        ]
    )
)


class _Saturday(datetime):
    @classmethod
    def now(cls, tz=None):
        return Clock()().astimezone(tz)


_made_up_market = cache(lambda make=sandboxed.stand_ins: make(Clock()).market)


@contextmanager
def reader(folder):
    """Yield a reader who works in `folder` on the tests' Saturday, with stand-ins for all the vendors."""
    configure, stand_ins = sandboxed.configure, sandboxed.stand_ins

    def on_one_market(clock=configuration.system_clock, **market):
        return stand_ins(clock, **market) if market else Sandbox(_made_up_market(), clock=clock)

    with pytest.MonkeyPatch.context() as patch, chdir(folder), on_one_market(Clock()) as vendors:
        # The examples run as they are written, so they cannot be handed a clock or settings.
        patch.setattr(configuration, "datetime", _Saturday)
        patch.setattr(sandboxed, "configure", lambda given, *more: configure(given or _PATIENT, *more))
        patch.setattr(sandboxed, "stand_ins", on_one_market)
        patch.setenv("CROSSQUOTE_HOME", str(folder / ".crossquote"))
        patch.setenv("COLUMNS", "110")
        for name in [name for name in os.environ if name.startswith("XDG_")]:
            patch.delenv(name)
        write_settings(folder / ".crossquote" / "config.toml", loopback_settings(vendors))
        yield Reader(folder)


@contextmanager
def _real_index(home):
    """Have the stand-ins serve the CSI 300's real prices, from a saved table."""
    with sandboxed.stand_ins(Clock(), seed=0) as vendors, pytest.MonkeyPatch.context() as patch:
        listing = from_table("truth/000300.SH_eastmoney.csv", "000300.SH", "index", shares_per_unit=100)
        vendors.market.add(replace(listing, name="沪深300"))
        patch.setenv("CROSSQUOTE_HOME", str(home))
        write_settings(home / "config.toml", loopback_settings(vendors))
        yield


@contextmanager
def http_server(arguments, log, env=None):
    """Yields the server's address. Its port is a free one, since the default may be in use."""
    with (
        log.open("wb") as stderr,
        subprocess.Popen([*CROSSQUOTE, *arguments, "--port", "0"], stderr=stderr, env=env) as server,
    ):
        try:
            while not (found := re.search(r"http://\S+?/mcp", log.read_text(encoding="utf-8"))):
                assert server.poll() is None, log.read_text(encoding="utf-8")
                time.sleep(0.02)
            yield f"http://127.0.0.1:{urlsplit(found[0]).port}"
        finally:
            server.terminate()


class Reader:
    def __init__(self, folder):
        self.folder, self.names = folder, {"__name__": "__main__"}
        self._text = self._json = None  # of the latest example
        self._serve = None  # the arguments of the latest server

    def follow(self, page):
        """Return the page with each output as it is now. One that differs only by chance stays as it is."""
        return _BLOCK.sub(lambda block: f"```{block[1]}\n{self._block(block[1], block[2])}```", page)

    def command(self, arguments, succeeds=True):
        runner = CliRunner(env=dict.fromkeys(_OF_THIS_MACHINE if "host-config" in arguments else ()))
        result = runner.invoke(main, arguments, prog_name="crossquote", catch_exceptions=False)
        assert result.exit_code == 0 or not succeeds, (arguments, result.output)
        self._text, self._json = result.output, result.stdout
        return result.output

    def program(self, source):
        with redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Python hides those of libraries too.
            exec(source, self.names)
        self._text = self._json = printed.getvalue()

    def _block(self, kind, body):
        if is_server(body):
            self._serve = commands(body)[0]
            return body
        match kind:
            case "sh" | "console" if not body.startswith("$ "):
                for arguments in commands(body):
                    self.command(arguments)
            case "console":
                return "".join(map(self._transcript, filter(None, _PROMPT.split(body))))
            case "console recorded" if SAMPLES.is_dir():
                with _real_index(self.folder / "recorded"):
                    return self._block("console", body)
            case "python":
                self.program(body)
            case "python server":
                with http_server(self._serve, self.folder / "log") as address:
                    self.program(body.replace("http://127.0.0.1:8765", address))
            case "json call":
                call = json.loads(body)
                result = call_tool(call["name"], call["arguments"], sandbox=True)
                self._text, self._json = result.content[0].text, json.dumps(result.structured_content)
            case "text output":
                return self._current(body, self._text)
            case "json output":
                shown = json.loads(body)
                return self._current(body, _laid_out(_cut_like(shown, json.loads(self._json))))
        return body

    def _transcript(self, text):
        """Run the command at a prompt. Other programs are not run, and what they print stays."""
        lines = text.splitlines(keepends=True)
        length = next(n for n in range(1, len(lines) + 1) if any(command_lines("".join(lines[:n]))))
        typed, shown = "".join(lines[:length]), "".join(lines[length:])
        if not typed.startswith("$ crossquote "):
            return text
        (arguments,) = commands(typed)
        return typed + self._current(shown, self.command(arguments, succeeds=False))

    def _current(self, shown, printed):
        lines = [line.rstrip() for line in self._anywhere(printed).strip("\n").splitlines()]
        if LEFT_OUT in (before := shown.splitlines()):
            head = before.index(LEFT_OUT)
            tail = len(before) - head - 1
            lines = [*lines[:head], LEFT_OUT, *lines[max(head, len(lines) - tail) :]]
        current = "".join(f"{line}\n" for line in lines)
        return shown if _steady(shown) == _steady(current) else current

    def _anywhere(self, text):
        """Replace this machine's paths by the ones that the manual shows."""
        for path, shown in ((sys.executable, f"{FOLDER}/.venv/bin/python"), (str(self.folder), FOLDER)):
            quoted = json.dumps(path, ensure_ascii=False)[1:-1]
            in_toml = "".join(one if one.isascii() else f"\\U{ord(one):08X}" for one in quoted)
            for spelling in (json.dumps(path)[1:-1], in_toml, quoted, path):
                text = text.replace(spelling, shown)
        return re.sub(rf"{FOLDER}\S*", lambda path: re.sub(r"\\+", "/", path[0]), text)


def _steady(text):
    return _VARYING.sub("", " ".join(text.split())).split()


def _cut_like(shown, value):
    """Keep the keys and the number of items that the page shows. Null stands for a whole value."""
    if shown and isinstance(shown, dict) and isinstance(value, dict):
        return {key: _cut_like(inner, value[key]) for key, inner in shown.items()}
    if shown and isinstance(shown, list) and isinstance(value, list) and isinstance(shown[0], dict):
        return [_cut_like(*pair) for pair in zip(shown, value, strict=False)]
    return value


def _laid_out(value, indent="", taken=0):
    """Return JSON that is broken into lines only where it is too long for one."""
    line = json.dumps(value, ensure_ascii=False)
    if len(indent) + taken + len(line) < 110 or not isinstance(value, dict | list):
        return line
    keys = [f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(value, dict) else "" for key in value]
    items = value.values() if isinstance(value, dict) else value
    inner = indent + "  "
    lines = (inner + key + _laid_out(item, inner, len(key)) for key, item in zip(keys, items, strict=True))
    return line[0] + "\n" + ",\n".join(lines) + "\n" + indent + line[-1]
