"""The commands. Each imports what it needs when it runs, so that none pays for another."""

import io
import logging
import sys
from importlib import import_module
from typing import Any

import click

from ...contracts.errors import CrossquoteError, StrictError, unknown_name
from .. import operations
from .shared import EXIT_STATUS, NO_ANSWER, gateway_options, loading, options, with_engine
from .streams import guarded_streams

# By command, the module that defines it. Any other operation's command is made from the operation.
_MODULES = {
    "completion": "setting_up",
    "dataset": "dataset",
    "host-config": "setting_up",
    "mount": "serving",
    "search": "search",
    "serve": "serving",
    "snapshot": "snapshots",
    "stream": "stream",
}


class _UserError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *_MODULES, *(one.name for one in operations.every() if one.summary)})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        with loading():
            if module := _MODULES.get(cmd_name):
                command: click.Command = getattr(
                    import_module(f".{module}", __package__), cmd_name.replace("-", "_")
                )
                return command
            if (operation := operations.find(cmd_name)) and operation.summary:
                from .commands import command_for

                return command_for(operation)
        return self.commands.get(cmd_name)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with guarded_streams():
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except StrictError as refusal:
            # Nothing on stdout, because a pipeline may not look at the exit status.
            click.echo("\n".join([*refusal.answer.warnings, f"Error: {refusal}"]), err=True)
            had_rows = refusal.answer.status in ("available", "partial")
            sys.exit(EXIT_STATUS["partial"] if had_rows else NO_ANSWER)
        except click.NoSuchOption as error:
            # Click suggests by spelling alone, so it offers --cache for --date.
            command = (error.ctx or ctx).command
            shown = (one for one in command.params if isinstance(one, click.Option) and not one.hidden)
            names = [name for one in shown for name in one.opts if name.startswith("--")]
            raise click.UsageError(unknown_name("option", error.option_name, names), error.ctx) from None
        except CrossquoteError as error:
            raise _UserError(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="crossquote")
@gateway_options
def main() -> None:
    """Cross-checked CN, HK and US prices and fund NAVs.

    Exit status: 0 available, 2 bad request, settings or output, 3 partial, 4 no answer.
    """
    logging.basicConfig(format="%(levelname)s: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Chinese name on a console that has no Chinese


@main.command()
@gateway_options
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
@gateway_options
def doctor(offline: bool, clear: tuple[str, ...], output: str) -> None:
    """Check each provider with one small read. The output is safe to paste into a bug report.

    Exit status: 0 all that are on work, 3 some fail or conflict, 4 none works.
    """
    from ..doctor import examine, is_healthy
    from .doctor import print_report
    from .output import write_json

    report = with_engine(lambda engine: examine(engine, offline=offline or bool(clear), clear=clear))
    (write_json if output == "json" else print_report)(report)
    checks = [provider["check"] for provider in report["providers"] if "check" in provider]
    mounts = [] if report["offline"] else [mount["state"] == "ready" for mount in report["mounts"]]
    if not all((*map(is_healthy, checks), *mounts)):
        some_work = any(mounts) or any("agreement" in check for check in checks)
        sys.exit(EXIT_STATUS["partial"] if some_work else NO_ANSWER)


@main.command()
@click.argument("name")
@click.option("--no-browser", is_flag=True, help="Sign in on another machine, and paste the redirect here.")
@gateway_options
def login(name: str, no_browser: bool) -> None:
    """Sign in to a vendor that uses OAuth, such as westock."""
    from .login import run_login

    run_login(options(), name, browser=not no_browser)


@main.command()
@click.argument("name")
@gateway_options
def logout(name: str) -> None:
    """Forget a login."""
    from .login import run_logout

    run_logout(options(), name)
