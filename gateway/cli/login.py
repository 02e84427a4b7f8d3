"""Logging in to a vendor and out again."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qs

import click
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp.client.oauth import OAuthError, OAuthUnavailableError, PreRegistrationRequiredError

from ...bridges.oauth import Login
from ...contracts.errors import RequestError, one_line, unknown_name
from ..engine import Engine
from ..starting import started
from .shared import NO_ANSWER, options

_BROWSER_SECONDS = 300


class _Failed(click.ClickException):
    exit_code = NO_ANSWER


def run_login(name: str, *, browser: bool) -> None:
    with _running() as (portal, engine):
        logins, url = engine.toolkit.logins, _login_url(engine, name)
        if _has_token(engine, name) and not logins.has(name, url):
            _say(f"{name} has a token in the environment, which takes precedence over a login.")
        login = logins.login(name, url)
        try:
            if browser:
                _say(f"Waiting for the browser. If it is on another machine, use `{_by_hand(name)}`.")
                portal.call(login.in_browser, _BROWSER_SECONDS)
            else:
                _paste(portal, login, name)
        except OAuthError as error:
            cause = one_line(engine.toolkit.secrets.scrub(_cause(error)))
            raise _Failed(f"Could not log in to {name}. {cause}. {_next_step(error, name)}") from None
        _say(f"Logged in to {name}.")
        if name not in engine.configuration.settings.native and (step := engine.providers[name].to_enable):
            _say(f"To use it, {step}.")


def run_logout(name: str) -> None:
    with _running() as (portal, engine):
        logins, url = engine.toolkit.logins, _login_url(engine, name)
        if not logins.has(name, url):
            _say(f"There is no login to {name}.")
        else:
            try:
                revoked = portal.call(logins.login(name, url).end)
            except OAuthError as error:
                raise _Failed(f"Could not log out of {name}. {error}.") from None
            rest = (
                "" if revoked else " The vendor did not revoke the tokens, so a copy works until it expires."
            )
            _say(f"Logged out of {name}.{rest}")
        if _has_token(engine, name):
            _say(f"{name} is still on, by a token in the environment.")


@contextmanager
def _running() -> Iterator[tuple[BlockingPortal, Engine]]:
    """Run the engine in another thread, so that Ctrl-C reaches a prompt in this one."""
    try:
        starting = started(options())
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(starting) as engine:
            yield portal, engine
    except BaseExceptionGroup as group:
        if group.subgroup(KeyboardInterrupt) is None:
            raise
        raise click.Abort from None


def _login_url(engine: Engine, name: str) -> str:
    providers = {provider.name: provider for provider in engine.providers}
    mounts = engine.configuration.settings.native
    if (mount := mounts.get(name)) and mount.oauth:
        mount.register_pasted_keys(engine.toolkit.secrets)
        return mount.address
    if mount and name not in providers:
        raise RequestError(f"{name} has no login. For OAuth, set `oauth = true` under [native.{name}].")
    if name not in providers:
        with_login = [one for one, provider in providers.items() if provider.adapter.login_url()]
        raise RequestError(
            unknown_name("login", name, [*with_login, *(one for one in mounts if mounts[one].oauth)])
        )
    if url := providers[name].adapter.login_url():
        return url
    step = providers[name].to_enable
    raise RequestError(f"{name} has no login. " + (f"To use it, {step}." if step else "It is on already."))


def _has_token(engine: Engine, name: str) -> bool:
    """Return whether the environment holds a token that makes a login unnecessary."""
    if mount := engine.configuration.settings.native.get(name):
        return bool(mount.token_env and engine.toolkit.secrets.get(mount.token_env))
    return engine.providers[name].to_enable is None


def _paste(portal: BlockingPortal, login: Login, name: str) -> None:
    _say(
        f"Open this address in a browser on any machine, and sign in:\n\n{portal.call(login.start_by_hand)}\n"
    )
    _say("The browser then fails to load a page at 127.0.0.1. Copy that page's whole address.")
    click.echo("Paste it here: ", nl=False, err=True)
    pasted = sys.stdin.buffer.readline().decode(errors="replace").strip().strip("\"'")
    query = parse_qs(pasted.partition("?")[2])
    if "state" not in query or not query.keys() & {"code", "error"}:
        raise RequestError(
            "That is not the address at which the browser ended. The right one holds `code=` and `state=`. "
            f"Run `{_by_hand(name)}` again."
        )
    portal.call(login.finish_by_hand, pasted if "://" in pasted.partition("?")[0] else f"http://{pasted}")


def _cause(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        return "The server does not let new clients register"
    if error.reason == "unknown_state":
        return "That address belongs to another attempt"
    if error.reason == "insecure_server_url":
        return "A login needs HTTPS, unless the server is on this machine"
    said = (text for text in (error.error_code, error.description) if text and text not in str(error))
    return ": ".join((str(error), *said)).rstrip(".")


def _next_step(error: OAuthError, name: str) -> str:
    if error.reason == "store_unavailable":
        return "Make it writable, or set CROSSQUOTE_HOME to another folder."
    if isinstance(error, OAuthUnavailableError):
        return "Check the network and the proxy, then try again."
    return f"Run `crossquote login {name}` to try again, or supply a ready token instead."


def _by_hand(name: str) -> str:
    return f"crossquote login {name} --no-browser"


def _say(text: str) -> None:
    click.echo(text, err=True)
