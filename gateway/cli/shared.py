"""What all commands share: the options that choose a gateway or a format, and the exit statuses."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import click

if TYPE_CHECKING:
    from ..starting import Options

NO_ANSWER = 4
_EXIT_STATUS = {"available": 0, "partial": 3}

Command = Callable[..., Any]
FILE = click.Path(readable=False)  # checks nothing, but lets a shell complete it
_CHOSEN = "crossquote.options"  # the key in click's `meta`, which a command shares with its group


def _remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    # A blank --snapshot or --as-of counts, so that an unset shell variable cannot make a replay a live read.
    if value or (value == "" and option.name != "config"):
        ctx.meta.setdefault(_CHOSEN, {})[option.name] = value


def _engine_option(name: str, **settings: Any) -> Callable[[Command], Command]:
    """Make an option whose value goes to `options`, and not to the command's function."""
    return click.option(name, expose_value=False, callback=_remember, **settings)


def gateway_options(command: Command) -> Command:
    """Add the options that are accepted both before the command's name and after it."""
    sandbox = "Use stand-in vendors with made-up numbers, and a throwaway home."
    command = _engine_option("--sandbox", is_flag=True, help=sandbox)(command)
    config = "Read settings from this file."
    return _engine_option("--config", type=FILE, metavar="FILE", help=config)(command)


def format_option(*more: str) -> Callable[[Command], Command]:
    formats = click.Choice(["table", "json", *more], case_sensitive=False)
    help = "How to write the result. Default: table, which is for reading."
    return click.option("--format", "output", type=formats, default="table", help=help)


snapshot_option = _engine_option(
    "--snapshot", metavar="NAME", help="Answer from this snapshot (a name or a folder), with no network."
)
ceiling_option = _engine_option(
    "--as-of", metavar="DATE", help="Show nothing after this day, whatever is asked. Native tools are off."
)
strict_option = _engine_option(
    "--strict", is_flag=True, help="Refuse all but a complete, fresh answer without an open conflict."
)


def options() -> "Options":
    """Return the options that were given before or after the command's name."""
    from ..starting import Options  # Completing a command line must not load the engine.

    return Options(**click.get_current_context().meta.get(_CHOSEN, {}))


def exit_with(status: str) -> NoReturn:
    sys.exit(_EXIT_STATUS.get(status, NO_ANSWER))
