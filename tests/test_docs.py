"""Every example in the docs runs, against the stand-in vendors."""

import re
import shlex
import subprocess
import sys
from itertools import chain
from pathlib import Path

import pytest
from crossquote.gateway import Gateway
from crossquote.gateway.sandboxed import stand_ins
from support.command import crossquote
from support.loopback import loopback_settings, write_settings

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language, pages=PAGES):
    texts = (page.read_text(encoding="utf-8") for page in pages)
    found = (
        block for text in texts for block in re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)
    )
    return list(dict.fromkeys(found))


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["crossquote"]]


def first_line(block):
    return block.partition("\n")[0][:60]


@pytest.fixture
def vendors_by_default(home):
    """The home's settings send every provider to its stand-in."""
    with stand_ins() as running:
        write_settings(home / "config.toml", loopback_settings(running))
        yield


@pytest.mark.parametrize("block", [block for block in blocks("sh") if commands(block)], ids=first_line)
def test_commands(block, vendors_by_default, tmp_path):
    for arguments in commands(block):
        result = crossquote(*arguments, cwd=tmp_path)
        assert result.returncode == 0, (arguments, result.stderr)


@pytest.mark.parametrize("block", blocks("python"), ids=first_line)
def test_python(block, vendors_by_default, tmp_path):
    for arguments in chain(*map(commands, blocks("sh", [ROOT / "docs" / "backtests.md"]))):
        if arguments[:2] == ["snapshot", "create"] and f'snapshot="{arguments[2]}"' in block:
            assert crossquote(*arguments, cwd=tmp_path).returncode == 0
    result = subprocess.run([sys.executable, "-c", block], cwd=tmp_path, capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr.decode(errors="replace")


@pytest.mark.parametrize(
    "block", [block for block in blocks("toml") if "[project" not in block], ids=first_line
)
def test_settings(block, tmp_path):
    (tmp_path / "config.toml").write_text(block, encoding="utf-8")
    with Gateway(tmp_path / "config.toml") as gateway:
        assert gateway.describe()["providers"]


def test_both_readmes_have_the_same_examples():
    def examples(name):
        return [re.sub(r"\s+#.*", "", block) for block in blocks(r"\w+", [ROOT / name])]

    assert examples("README.md") == examples("README.zh-CN.md") != []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_both_readmes_link_to_every_page():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    for name in ("README.md", "README.zh-CN.md"):
        assert set(re.findall(r"docs/[\w-]+\.md", (ROOT / name).read_text(encoding="utf-8"))) == pages
