"""The commands. Each imports what it needs when it runs, so that none pays for another."""

import io
import logging
import os
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ...contracts.errors import CrossquoteError

if TYPE_CHECKING:
    from ..engine import Engine
    from ..starting import Options

_EXIT_STATUS = {"available": 0, "partial": 3}
_NO_ANSWER = 4

_Command = Callable[..., Any]
_Result = TypeVar("_Result")


class _UserError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrossquoteError as error:
            raise _UserError(str(error)) from None


def _remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        ctx.meta[f"crossquote.{option.name}"] = value


def _gateway_options(command: _Command) -> _Command:
    """Accepted before the command's name and after it."""
    shared: dict[str, Any] = {"expose_value": False, "callback": _remember}
    sandbox = "Use stand-in vendors with made-up numbers, and a throwaway home."
    command = click.option("--sandbox", is_flag=True, help=sandbox, **shared)(command)
    return click.option("--config", metavar="FILE", help="Read settings from this file.", **shared)(command)


def _options() -> "Options":
    from ..starting import Options

    meta = click.get_current_context().meta
    return Options(config=meta.get("crossquote.config"), sandbox=meta.get("crossquote.sandbox", False))


def _history_options(command: _Command) -> _Command:
    formats = click.Choice(["table", "json", "csv"], case_sensitive=False)
    for option in reversed(
        (
            click.argument("code"),
            click.option("--start", metavar="DATE", help="First day. Default: a year before the end."),
            click.option("--end", metavar="DATE", help="Last day, inclusive. Default: today."),
            click.option("--from", "from_", hidden=True),
            click.option("--to", hidden=True),
            click.option("--market", metavar="CN|HK|US", help="Settles an ambiguous code."),
            click.option("--type", metavar="stock|index|etf|fund", help="Settles an ambiguous code."),
            click.option("--frequency", metavar="daily|weekly|monthly", help="Default: daily."),
            click.option("--adjust", metavar="none|forward|backward", help="Default: none, as traded."),
            click.option(
                "--metrics",
                metavar="LIST",
                multiple=True,
                help="From period_return, interval_return, max_drawdown, volatility, high, low and "
                "price_change, with commas between. Default: all but the last.",
            ),
            click.option("--cache", metavar="auto|refresh|only", help="Default: auto."),
            click.option("--provider", metavar="NAME", help="Take the values from this provider alone."),
            click.option("--as-of", metavar="DATE", help="Leave out what came after this day."),
            click.option("--limit", type=int, help="Show at most this many rows."),
            click.option("--offset", type=int, help="Skip this many rows."),
            click.option("--format", "output", type=formats, default="table", show_default=True),
            _gateway_options,
        )
    ):
        command = option(command)
    return command


def _with_engine(work: Callable[["Engine"], Awaitable[_Result]]) -> _Result:
    import anyio

    from ..starting import started

    async def run(options: "Options") -> _Result:
        async with started(options) as engine:
            return await work(engine)

    return anyio.run(run, _options())


def _show_history(nav: bool, output: str, metrics: tuple[str, ...], fields: dict[str, object]) -> None:
    from ...contracts.request import HistoryRequest
    from .output import write_answer

    request = HistoryRequest.parse(fields | {"metrics": ",".join(metrics)})
    answer = _with_engine(lambda engine: engine.history("unit_nav" if nav else "market_price", request))
    paged = request.limit is not None or request.offset is not None
    write_answer(answer.with_page(request.offset or 0, request.limit), output, abridge=not paged)
    sys.exit(_EXIT_STATUS.get(answer.status, _NO_ANSWER))


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="crossquote")
@_gateway_options
def main() -> None:
    """Cross-checked CN, HK and US prices and fund NAVs.

    Exit status: 0 available, 2 bad request or settings, 3 partial, 4 no answer.
    """
    logging.basicConfig(format="%(levelname)s: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Chinese name on a console that has no Chinese


@main.command()
@_history_options
def history(output: str, metrics: tuple[str, ...], **fields: object) -> None:
    """Prices of a stock, index or ETF, such as 600519.SH, 000300.SH, 00700.HK or AAPL."""
    _show_history(False, output, metrics, fields)


@main.command()
@_history_options
def nav(output: str, metrics: tuple[str, ...], **fields: object) -> None:
    """Unit NAVs of a mainland fund, such as 161725."""
    _show_history(True, output, metrics, fields)


@main.command()
@_gateway_options
def serve() -> None:
    """Run the MCP server on stdio."""
    import anyio

    from ..mcp_server import serve_stdio

    async def run(options: "Options") -> None:
        try:
            await serve_stdio(options)
        except anyio.get_cancelled_exc_class():
            # Ctrl-C. The engine has closed, but the event loop would wait for the thread that reads stdin.
            click.echo("\nAborted!", err=True)
            os._exit(1)

    anyio.run(run, _options())


@main.command()
@_gateway_options
def demo() -> None:
    """Five reads from stand-in vendors, with made-up numbers. Needs no network."""
    from .demo import run_demo

    run_demo()


@main.command()
@click.option("--offline", is_flag=True, help="Contact nobody.")
@click.option(
    "--clear",
    type=click.Choice(["pauses", "avoided", "cache"], case_sensitive=False),
    multiple=True,
    help="Forget this, and contact nobody. Asking a vendor that has refused you can lengthen its ban.",
)
@click.option(
    "--format", "output", type=click.Choice(["table", "json"], case_sensitive=False), default="table"
)
@_gateway_options
def doctor(offline: bool, clear: tuple[str, ...], output: str) -> None:
    """Check each provider with one small read. The output is safe to paste into a bug report.

    Exit status: 0 all that are on work, 3 some fail or conflict, 4 none works.
    """
    from ..doctor import examine, is_healthy
    from .doctor import print_report
    from .output import write_json

    report = _with_engine(lambda engine: examine(engine, offline=offline or bool(clear), clear=clear))
    (write_json if output == "json" else print_report)(report)
    checks = [provider["check"] for provider in report["providers"] if "check" in provider]
    if not all(map(is_healthy, checks)):
        sys.exit(_EXIT_STATUS["partial"] if any("agreement" in check for check in checks) else _NO_ANSWER)


@main.command()
@click.argument("name")
@click.option("--no-browser", is_flag=True, help="Sign in on another machine, and paste the redirect here.")
@_gateway_options
def login(name: str, no_browser: bool) -> None:
    """Sign in to a vendor that uses OAuth, such as westock."""
    from .login import run_login

    run_login(_options(), name, browser=not no_browser)


@main.command()
@click.argument("name")
@_gateway_options
def logout(name: str) -> None:
    """Forget a login."""
    from .login import run_logout

    run_logout(_options(), name)
