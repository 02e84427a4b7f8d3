"""The group of commands. It imports a command's module only when that command is named."""

import io
import logging
import os
import sys
from importlib import import_module
from typing import Any

import click
from click.shell_completion import get_completion_class

from ...bridges.loading import loading
from ...contracts.errors import CrossquoteError, StrictError, unknown_name
from .. import operations
from .shared import exit_with, gateway_options
from .streams import guarded_streams

# By command, the module that defines it. Any other operation's command is made from the operation.
_MODULES = {
    "dataset": "dataset",
    "doctor": "doctor",
    "host-config": "host_config",
    "mount": "serving",
    "search": "search",
    "serve": "serving",
    "snapshot": "snapshots",
    "stream": "stream",
}
# Otherwise pydantic searches every installed package, and numpy starts a thread for each processor.
_QUICK_START = {"PYDANTIC_DISABLE_PLUGINS": "__all__", "OPENBLAS_NUM_THREADS": "1"}


class _UserError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        with loading():
            generated = [operation.name for operation in operations.every() if operation.summary]
        return sorted({*self.commands, *_MODULES, *generated})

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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List each command with its whole first sentence, which click would cut to one line."""
        commands = ((name, self.get_command(ctx, name)) for name in self.list_commands(ctx))
        with formatter.section("Commands"):
            formatter.write_dl([(name, one.get_short_help_str(sys.maxsize)) for name, one in commands if one])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:  # Click would suggest only the commands that this module defines.
            raise click.NoSuchCommand(args[0], possibilities=self.list_commands(ctx), ctx=ctx) from None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        for name, value in _QUICK_START.items():
            os.environ.setdefault(name, value)
        with guarded_streams():
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except StrictError as refusal:
            # Nothing goes to stdout, because a pipeline may not look at the exit status.
            click.echo("\n".join([*refusal.answer.warnings, f"Error: {refusal}"]), err=True)
            had_rows = refusal.answer.status in ("available", "partial")
            exit_with("partial" if had_rows else "unavailable")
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
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@gateway_options
def completion(shell: str) -> None:
    """Print the script that completes commands and options in a shell.

    \b
    In ~/.bashrc:                eval "$(crossquote completion bash)"
    In ~/.zshrc, after compinit: eval "$(crossquote completion zsh)"
    In fish's config.fish:       crossquote completion fish | source
    """
    kind = get_completion_class(shell)
    assert kind is not None
    script = kind(click.get_current_context().find_root().command, {}, "crossquote", "_CROSSQUOTE_COMPLETE")
    click.echo(script.source().encode())  # as bytes, because a shell on Windows cannot read CRLF


# `--help` loads every command, so these three import their slow modules only when they run.
@main.command()
@gateway_options
def demo() -> None:
    """Five reads from stand-in vendors, with made-up numbers. Needs no network."""
    from .demo import run_demo

    run_demo()


@main.command()
@click.argument("name")
@click.option("--no-browser", is_flag=True, help="Sign in on another machine, and paste the redirect here.")
@gateway_options
def login(name: str, no_browser: bool) -> None:
    """Sign in to a vendor that uses OAuth, such as westock."""
    from .login import run_login

    run_login(name, browser=not no_browser)


@main.command()
@click.argument("name")
@gateway_options
def logout(name: str) -> None:
    """Forget a login."""
    from .login import run_logout

    run_logout(name)
