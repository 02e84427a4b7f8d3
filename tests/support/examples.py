"""Finds the examples in the manual: today's, and those of release 0.1.0, which must keep working."""

import re
import shlex
from pathlib import Path

from . import first_release

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
STUDY = ROOT / "docs" / "backtests.md"  # It takes long, so only its own test runs it.


def blocks(language, pages=(*PAGES, first_release.EXAMPLES)):
    """The fenced blocks in a language. One that stands on several pages is given once."""
    texts = (page.read_text(encoding="utf-8") for page in pages)
    found = (
        block for text in texts for block in re.findall(rf"^```(?:{language})\n(.*?)^```", text, re.S | re.M)
    )
    return list(dict.fromkeys(found))


def command_lines(block):
    """The words of each command in a shell block. If the block shows prompts, other lines are output."""
    has_prompts, unfinished = block.startswith("$ "), ""
    for line in block.splitlines():
        if has_prompts and not unfinished and not line.startswith("$ "):
            continue
        text, unfinished = unfinished + line.removeprefix("$ "), ""
        try:
            commands = [shlex.split(part, comments=True) for part in text.split(" && ")]
        except ValueError:  # a quotation goes on in the next line
            unfinished = text + "\n"
        else:
            yield from filter(None, commands)


def commands(block):
    """The arguments of each `crossquote` command in a shell block."""
    return [words[1:] for words in command_lines(block) if words[0] == "crossquote"]


def is_server(block):
    """A server never ends, so its example has a test of its own."""
    return bool(re.search(r"^(\$ )?crossquote serve ", block, re.M))


def first_line(block):
    return block.partition("\n")[0][:60]
