"""Login, expiry, refresh and logout, against the stand-in's authorization server."""

import asyncio
import io
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from threading import Timer
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from click.testing import CliRunner
from crossquote.bridges.logins import Logins
from crossquote.bridges.secrets import Secrets
from crossquote.gateway import Gateway
from crossquote.gateway.cli import main
from crossquote.sandbox import MADE_UP_KEYS, Fault
from crossquote.sandbox.mcp_stand_in import text_result
from support.command import CROSSQUOTE, crossquote
from support.loopback import loopback_settings, write_settings

PATH = "/cgi/cgi-bin/openai/mcp/mcp"
READ = {"start": "2024-09-02", "end": "2024-09-30", "metrics": ["high"], "cache": "refresh"}

# The pace would otherwise hold some processes back until the refresh is over.
READER = """
import dataclasses, sys
import mcp.client.oauth
from crossquote.gateway import Gateway
from crossquote.providers.westock import Westock

class AllAtOnce(Westock):
    pace = dataclasses.replace(Westock.pace, concurrency=8)

table = {"base_url": sys.argv[1], "min_interval": 0}
settings = {"routing": {"deadline": 90}, "providers": {"westock": table}}
with Gateway(settings, providers=[AllAtOnce]) as gateway:
    print("ready", flush=True)
    sys.stdin.readline()
    print(gateway.price_history(sys.argv[2], "2024-09-02", "2024-09-30").status)
"""


@pytest.fixture
def server(vendors, home):
    write_settings(home / "config.toml", loopback_settings(vendors, ["westock"]))
    authorization = vendors.stand_in("westock").authorization
    yield authorization
    authorization.may_reply.set()


@pytest.fixture
def browser(monkeypatch):
    """Follows every redirect, and lists the addresses that it went through."""
    visited = []

    def open_page(url):
        page = httpx.get(url, follow_redirects=True, trust_env=False)
        visited.extend(str(step.url) for step in (*page.history, page))

    monkeypatch.setattr("webbrowser.open", open_page)
    return visited


@pytest.fixture
def logged_in(server, browser):
    assert run("login", "westock").exit_code == 0
    return server


def run(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def read(gateway):
    return gateway.price_history("600519.SH", **READ)


def wait_until(condition):
    limit = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.01)


def stored(home):
    (file,) = (home / "logins").glob("*.json")
    return file


@pytest.mark.parametrize("metadata", [False, True], ids=["known endpoints", "discovered"])
def test_a_login_in_the_browser_switches_on_a_gateway_that_is_already_running(
    server, browser, connect, vendors, metadata
):
    server.publishes_metadata = metadata
    gateway = connect("westock")
    assert "crossquote login westock" in read(gateway).model_dump_json()
    assert vendors.requests("westock") == []

    result = run("login", "westock")

    assert (result.exit_code, result.stdout) == (0, "")
    assert read(gateway).status == "available"
    assert not any(token in result.stderr for token in server.issued)
    (asked,) = (seen.target for seen in vendors.requests("westock") if "/authorize" in seen.target)
    query = dict(parse_qsl(urlsplit(asked).query))
    assert (query["scope"], query["connector_authorize_url"]) == ("read write", query["redirect_uri"])


def test_a_login_by_pasting_the_redirect(server, connect):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*CROSSQUOTE, "login", "westock", "--no-browser"], text=True, **pipes) as command:
        address = next(line for line in command.stderr if line.startswith("http")).strip()
        redirect = httpx.get(address, trust_env=False).headers["Location"]
        _, said = command.communicate(f"  {redirect.removeprefix('http://')} \n", timeout=60)

    assert command.returncode == 0, said
    assert read(connect("westock")).status == "available"


@pytest.mark.parametrize(
    ("pasted", "status", "cause"),
    [
        ("", 2, "not the address"),
        ("a1b2c3\n", 2, "not the address"),
        ("http://[?code=a&state=b\n", 4, "not a valid URL"),
        ("http://127.0.0.1:53917/callback?code=a&state=b\n", 4, "another attempt"),
    ],
)
def test_a_wrong_paste_is_explained_and_stores_nothing(server, home, pasted, status, cause):
    result = run("login", "westock", "--no-browser", input=pasted)
    assert (result.exit_code, cause in result.stderr) == (status, True)
    assert list(home.glob("logins/*.json")) == []


def test_ctrl_c_at_the_prompt_gives_no_traceback(server):
    class Interrupted(io.BytesIO):
        def readline(self, size=-1):
            raise KeyboardInterrupt

    result = run("login", "westock", "--no-browser", input=Interrupted())
    assert (result.exit_code, result.stderr.splitlines()[-1].endswith("Aborted!")) == (1, True)


def test_a_declined_login_keeps_the_one_before(logged_in, connect):
    logged_in.user_agrees = False
    result = run("login", "westock")
    assert (result.exit_code, "access_denied" in result.stderr) == (4, True)
    assert read(connect("westock")).status == "available"


def test_a_vendor_out_of_reach_is_explained(server, vendors):
    vendors.set_fault("westock", Fault("refused"))
    result = run("login", "westock", "--no-browser")
    assert (result.exit_code, "Check the network" in result.stderr) == (4, True)


def test_a_folder_that_cannot_be_made_is_explained(server, home):
    (home / "logins").write_text("in the way")
    result = run("login", "westock", "--no-browser")
    assert (result.exit_code, "CROSSQUOTE_HOME" in result.stderr) == (4, True)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("tushare", "set TUSHARE_TOKEN"), ("wind", "set WIND_API_KEY"), ("westok", "Did you mean 'westock'")],
)
def test_a_name_without_a_login_says_what_to_do(name, advice):
    result = run("login", name)
    assert (result.exit_code, advice in result.stderr) == (2, True)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_the_store_is_its_owners_alone(server, browser, home):
    (home / "logins").mkdir(mode=0o755)
    run("login", "westock")
    assert stored(home).stat().st_mode & 0o777 == 0o600
    assert (home / "logins").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace(": 1,", ": 2,", 1)])
def test_a_damaged_or_newer_store_asks_for_a_login_which_mends_it(logged_in, home, connect, damage):
    assert json.loads(stored(home).read_text())["format"] == 1
    stored(home).write_text(damage(stored(home).read_text()))
    gateway = connect("westock")
    (attempt,) = read(gateway).attempts
    assert (attempt.outcome, "crossquote login westock" in attempt.detail) == ("auth_failed", True)
    run("login", "westock")
    assert read(gateway).status == "available"


@pytest.mark.parametrize("rotates", [True, False], ids=["rotated", "no new refresh token"])
def test_each_expiry_costs_one_refresh(logged_in, connect, rotates):
    logged_in.rotates = rotates
    gateway = connect("westock")
    for expiries in (1, 2):
        logged_in.expire()
        assert read(gateway).status == "available"
        assert logged_in.counts["refresh_token"] == expiries


def test_the_stated_lifetime_is_obeyed(server, browser, connect):
    server.lifetime = 0.001
    run("login", "westock")
    server.lifetime = 3600
    assert read(connect("westock")).status == "available"
    assert (server.counts["refresh_token"], server.counts["rejected"]) == (1, 0)


def test_a_dead_login_names_the_command_and_opens_no_browser(logged_in, connect, home):
    logged_in.expire(refresh_tokens_too=True)
    gateway = connect("westock")
    for _ in range(2):
        (attempt,) = read(gateway).attempts
        assert (attempt.outcome, "crossquote login westock" in attempt.detail) == ("auth_failed", True)
    assert (logged_in.counts["refresh_token"], logged_in.counts["authorize"]) == (1, 1)
    assert "invalid_grant" in stored(home).read_text()  # read from the nested error, and so final

    run("login", "westock")
    assert read(gateway).status == "available"


def test_eight_processes_that_meet_one_expiry_cause_one_refresh(logged_in, vendors, connect):
    logged_in.expire()
    logged_in.may_reply.clear()
    with ExitStack() as stack:
        readers = []
        for number in range(8):
            command = [sys.executable, "-P", "-c", READER, vendors.base_urls["westock"], f"39900{number}.SZ"]
            reader = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            readers.append(stack.enter_context(reader))
            stack.callback(reader.kill)
        assert [reader.stdout.readline() for reader in readers] == ["ready\n"] * 8
        for reader in readers:
            reader.stdin.close()
        wait_until(lambda: logged_in.counts["rejected"] >= 8)
        logged_in.may_reply.set()
        assert [reader.stdout.read() for reader in readers] == ["available\n"] * 8
    assert logged_in.counts["refresh_token"] == 1

    logged_in.expire()
    assert read(connect("westock")).status == "available"  # the rotated token was kept


def test_a_deadline_and_closing_in_mid_refresh_keep_the_rotated_token(logged_in, vendors, clock, connect):
    logged_in.expire()
    logged_in.may_reply.clear()
    with Gateway(loopback_settings(vendors, ["westock"], routing={"deadline": 2}), clock=clock) as hurried:
        assert hurried.price_history("600000.SH", **READ).attempts[0].outcome == "timeout"
        wait_until(lambda: logged_in.counts["refresh_token"] == 1)
        Timer(0.3, logged_in.may_reply.set).start()

    assert read(connect("westock")).status == "available"
    assert logged_in.counts["refresh_token"] == 1


@pytest.mark.anyio
async def test_any_server_with_metadata_works_and_cancelling_keeps_the_rotated_token(server, vendors, home):
    server.publishes_metadata = True
    secrets, url = Secrets({}), vendors.base_urls["westock"] + PATH
    logins = Logins(home / "logins", secrets, use_proxy=False)
    login = logins.login("../my vendor", url)
    redirect = httpx.get(await login.start_by_hand(), trust_env=False).headers["Location"]
    await login.finish_by_hand(redirect)
    assert (logins.has("../my vendor", url), logins.has("../my vendor", url + "/other")) == (True, False)

    server.may_reply.clear()
    refresh = asyncio.create_task(login.auth.refresh())
    await asyncio.to_thread(wait_until, lambda: server.counts["refresh_token"] == 1)
    refresh.cancel()
    await asyncio.sleep(0.05)
    server.may_reply.set()
    with pytest.raises(asyncio.CancelledError):
        await refresh

    assert server.issued[-1] in stored(home).read_text()
    assert [secrets.scrub(token) for token in server.issued] == ["[secret]"] * 4


def test_a_token_that_the_vendor_echoes_is_hidden(logged_in, vendors, connect):
    reply = {"jsonrpc": "2.0", "id": 1, "result": text_result(f"bad {logged_in.issued[0]}")}
    vendors.replay("westock", json.dumps(reply).encode())
    assert "bad [secret]" in read(connect("westock")).attempts[0].detail


@pytest.mark.parametrize("revocable", [False, True])
def test_logout_forgets_the_tokens(server, browser, connect, home, revocable):
    server.publishes_metadata = revocable
    run("login", "westock")
    gateway = connect("westock")
    result = run("logout", "westock")

    assert (result.exit_code, "did not revoke" in result.stderr) == (0, not revocable)
    assert server.counts["revoke"] == revocable
    assert read(gateway).status == "unsupported"
    assert not any(file.read_bytes() for file in (home / "logins").iterdir())
    assert "no login" in run("logout", "westock").stderr


def test_a_ready_token_needs_no_login(server):
    arguments = ("history", "600519.SH", "--start", "2024-09-02", "--end", "2024-09-30", "--metrics", "high")
    assert crossquote(*arguments, env=MADE_UP_KEYS).returncode == 0


def test_a_refused_ready_token_is_named_though_a_login_exists(logged_in, connect, monkeypatch):
    monkeypatch.setenv("WESTOCK_TOKEN", "made-up-stale-token")
    (attempt,) = read(connect("westock")).attempts
    assert (attempt.outcome, "WESTOCK_TOKEN" in attempt.detail) == ("auth_failed", True)
