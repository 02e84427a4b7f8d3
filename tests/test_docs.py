"""Every example in the docs runs, against the stand-in vendors. So does every example of release 0.1.0."""

import json
import os
import re
from itertools import chain
from secrets import token_urlsafe

import httpx
import pytest
from crossquote.gateway import Gateway
from crossquote.gateway.sandboxed import stand_ins
from support import first_release
from support.examples import PAGES, ROOT, STUDY, blocks, command_lines, commands, first_line, is_server
from support.loopback import loopback_settings, without_redis, write_settings
from support.manual import http_server, reader
from support.reference import GENERATED
from support.replicas import HEADERS

SERVERS = list(filter(is_server, blocks("sh|console")))
FIRST_COMMANDS = [
    block
    for block in blocks("sh|console", [first_release.EXAMPLES])
    if commands(block) and not is_server(block)
]
# The first release's examples take these snapshots for granted.
SNAPSHOTS = {
    "prices": ["600519.SH", "--start", "2024-01-01", "--end", "2024-09-30"],
    "study": ["600519.SH", "000300.SH", "--start", "2023-01-01", "--end", "2024-09-30"],
}
TRANSLATED = [("README.md", "README.zh-CN.md"), ("docs/getting-started.md", "docs/getting-started.zh-CN.md")]
WRITTEN = [page for page in PAGES if page != STUDY and page.name not in GENERATED]


@pytest.fixture
def you(tmp_path):
    with reader(tmp_path) as following:
        yield following


@pytest.fixture
def vendors_by_default(home):
    """The home's settings send every provider to its stand-in."""
    with stand_ins() as running:
        write_settings(home / "config.toml", loopback_settings(running))
        yield


@pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(page, you, keep_current):
    keep_current(page, you.follow(page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("name", GENERATED)
def test_the_reference_follows_the_definitions(name, keep_current):
    keep_current(ROOT / "docs" / name, GENERATED[name]())


def test_an_output_that_has_gone_out_of_date_is_noticed(you):
    page = '```console\n$ crossquote sql "SELECT 6 * 7 AS x" --format csv\nx\n{}\n```\n'
    assert you.follow(page.format(41)) == you.follow(page.format(42)) == page.format(42)


def create_snapshots_for(block, you):
    for name in re.findall(r'snapshot[ =]"?(\w+)', block):
        if name in SNAPSHOTS and f"snapshot create {name}" not in block:
            you.command(["snapshot", "create", name, *SNAPSHOTS[name]])


@pytest.mark.parametrize("block", FIRST_COMMANDS, ids=first_line)
def test_commands_of_the_first_release(block, you):
    create_snapshots_for(block, you)
    for arguments in commands(block):
        you.command(arguments)  # It checks the exit status.


@pytest.mark.parametrize("block", blocks("python", [first_release.EXAMPLES]), ids=first_line)
def test_programs_of_the_first_release(block, you):
    create_snapshots_for(block, you)
    you.program(block)


@pytest.mark.parametrize("block", SERVERS, ids=first_line)
def test_servers_answer_and_log_as_shown(block, vendors_by_default, tmp_path):
    (arguments,), log = commands(block), tmp_path / "log"
    token = token_urlsafe() if "export CROSSQUOTE_TOKEN=" in block else None
    headers = HEADERS | ({"Authorization": f"Bearer {token}"} if token else {})
    read = {"code": "000300.SH", "start": "2024-09-01", "end": "2024-09-30"}
    call = {"method": "tools/call", "params": {"name": "get_price_history", "arguments": read}}
    with http_server(arguments, log, os.environ | ({"CROSSQUOTE_TOKEN": token} if token else {})) as url:
        assert httpx.get(f"{url}/readyz").text.strip() == "ok"
        reply = httpx.post(
            f"{url}/mcp", json={"jsonrpc": "2.0", "id": 1, **call}, headers=headers, timeout=90
        )
        assert '"status":"available"' in reply.text
        while '"tool_call"' not in log.read_text(encoding="utf-8"):
            assert httpx.get(f"{url}/healthz").is_success  # a thread of its own writes the log
    (logged,) = (json.loads(line) for line in log.read_bytes().splitlines() if b'"tool_call"' in line)
    for shown in (json.loads(line) for line in blocks("json") if '"tool_call"' in line):
        assert shown.keys() <= logged.keys()
        same = ("level", "event", "tool", "symbol", "status", "verdict", "cache")
        assert [logged[key] for key in same] == [shown[key] for key in same]


@pytest.mark.parametrize(
    "block", [block for block in blocks("toml") if "[project" not in block], ids=first_line
)
def test_settings(block, tmp_path):
    with without_redis(block) as text:
        (tmp_path / "config.toml").write_text(text, encoding="utf-8")
        with Gateway(tmp_path / "config.toml") as gateway:
            assert gateway.describe()["providers"]


def test_the_scripts_of_the_examples_exist_with_their_options():
    """They are not run here: they download packages, need Node or take minutes."""
    lines = chain(*map(command_lines, blocks("sh|console")))
    scripts = [
        words[1:] for words in lines if re.match(r"(python|node) (scripts|benchmarks)/", " ".join(words))
    ]
    assert scripts
    for script, *arguments in scripts:
        source = (ROOT / script).read_text(encoding="utf-8")
        assert [word for word in arguments if word.startswith("--") and f'"{word}"' not in source] == []


def test_no_command_of_the_first_release_is_passed_over_by_accident():
    needs_a_registry, needs_containers = {"pip", "npm"}, {"docker", "curl", "secret()", "(umask"}
    lines = chain(*map(command_lines, blocks("sh|console", [first_release.EXAMPLES])))
    others = {words[0] for words in lines} - {"crossquote", "export", "python", "node"}
    assert others == needs_a_registry | needs_containers


@pytest.mark.parametrize("pair", TRANSLATED, ids=lambda pair: pair[0])
def test_a_translation_has_the_same_examples(pair):
    english, chinese = (
        [re.sub(r"\s+#.*", "", block) for block in blocks(r"sh|python|toml", [ROOT / name])]
        + [commands(block) for block in blocks("console.*?", [ROOT / name])]
        for name in pair
    )
    assert english == chinese != []


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_broken(name, anchor):
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if is_broken(*link)] == []


def test_both_readmes_link_to_every_page():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    for name in ("README.md", "README.zh-CN.md"):
        assert set(re.findall(r"docs/[\w.-]+\.md", (ROOT / name).read_text(encoding="utf-8"))) == pages
