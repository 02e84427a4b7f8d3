"""What all commands share: the options that choose settings, a running engine, and exit statuses."""

import gc
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ..engine import Engine
    from ..starting import Options

EXIT_STATUS = {"available": 0, "partial": 3}
NO_ANSWER = 4

Command = Callable[..., Any]
_Result = TypeVar("_Result")
_FILE = click.Path(readable=False)  # checks nothing, but lets a shell complete it


def _remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        ctx.meta[f"crossquote.{option.name}"] = value


def gateway_options(command: Command) -> Command:
    """Add the options that are accepted both before the command's name and after it."""
    shared: dict[str, Any] = {"expose_value": False, "callback": _remember}
    sandbox = "Use stand-in vendors with made-up numbers, and a throwaway home."
    command = click.option("--sandbox", is_flag=True, help=sandbox, **shared)(command)
    config = "Read settings from this file."
    return click.option("--config", type=_FILE, metavar="FILE", help=config, **shared)(command)


def _remember_even_blank(ctx: click.Context, option: click.Parameter, value: object) -> None:
    """An unset shell variable must not turn a replay into a live read."""
    ctx.meta[f"crossquote.{option.name}"] = value


def _engine_option(name: str, **settings: Any) -> Callable[[Command], Command]:
    return click.option(name, expose_value=False, callback=_remember_even_blank, **settings)


snapshot_option = _engine_option(
    "--snapshot", metavar="NAME", help="Answer from this snapshot (a name or a folder), with no network."
)
ceiling_option = _engine_option(
    "--as-of", metavar="DATE", help="Show nothing after this day, whatever is asked. Native tools are off."
)
strict_option = _engine_option(
    "--strict", is_flag=True, help="Refuse all but a complete, fresh answer without an open conflict."
)
format_option = click.option(
    "--format",
    "output",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    show_default=True,
)
chart_option = click.option(
    "--chart", type=_FILE, metavar="FILE.html", help="Also write an interactive chart to this file."
)


@contextmanager
def loading() -> Iterator[None]:
    """Surround imports. What they make stays, so searching it for garbage only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def options() -> "Options":
    with loading():
        from ..starting import Options

    meta = click.get_current_context().meta
    return Options(
        config=meta.get("crossquote.config"),
        sandbox=meta.get("crossquote.sandbox", False),
        snapshot=meta.get("crossquote.snapshot"),
        as_of=meta.get("crossquote.as_of"),
        strict=meta.get("crossquote.strict", False),
    )


def with_engine(work: Callable[["Engine"], Awaitable[_Result]]) -> _Result:
    with loading():
        import anyio

        from ..starting import started

    async def run(given: "Options") -> _Result:
        async with started(given) as engine:
            return await work(engine)

    return anyio.run(run, options())
