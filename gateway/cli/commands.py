"""An operation as a command. Its options come from its request, and its output from its type of answer."""

from collections.abc import Awaitable, Callable, Collection, Iterator
from datetime import date
from typing import Any, NoReturn, TypeVar

import anyio
import click

from ...contracts.arguments import OTHER_NAMES, Argument
from ...contracts.fund_answer import FundAnswer
from ..engine import Engine
from ..operations.operation import Operation
from ..starting import started
from .output import write_notices, write_result
from .shared import FILE, Command, exit_with, format_option, gateway_options, options, snapshot_option

_Result = TypeVar("_Result")


def command_for(operation: Operation[Any, Any]) -> click.Command:
    @click.command(operation.name, help=operation.summary)
    @request_options(operation)
    @output_options(operation)
    def command(output: str, chart: str | None = None, **fields: Any) -> None:
        show(operation, fields, output, chart)

    return command


def request_options(
    operation: Operation[Any, Any], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command the request's first required field as its argument, and the others as options."""

    def decorate(command: Command) -> Command:
        first, *others = operation.request.arguments()
        # The snapshot is chosen for the whole gateway, where it may be a folder.
        parameters = [o for one in others if one.name not in (*without, "snapshot") for o in _options(one)]
        if first.name not in without:
            parameters.insert(0, click.argument(first.name, nargs=-1 if first.is_list else 1, required=True))
        for parameter in reversed(parameters):
            command = parameter(command)
        return command

    return decorate


def output_options(operation: Operation[Any, Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        command = gateway_options(command)
        command = snapshot_option(command) if operation.replays else command
        if operation.has_chart:
            chart = "Also write an interactive chart to this file."
            command = click.option("--chart", type=FILE, metavar="FILE.html", help=chart)(command)
        return format_option("csv")(command)

    return decorate


def _options(argument: Argument) -> Iterator[Callable[[Command], Command]]:
    flag, choices, help = f"--{argument.name.replace('_', '-')}", argument.choices, argument.help
    if argument.kind is bool:
        yield click.option(flag, is_flag=True, help=help)
    elif argument.is_list:
        help = f"{help} Choose from {', '.join(choices)}, with commas between." if choices else help
        yield click.option(flag, multiple=True, metavar="A,B", help=help, callback=_unless_blank)
    else:
        metavar = "|".join(choices) or {date: "DATE", int: "N"}.get(argument.kind, "TEXT")
        yield click.option(flag, metavar=metavar, help=help)
    for other, name in OTHER_NAMES.items():
        if name == argument.name and other.isalpha():
            yield click.option(f"--{other}", hidden=True)


def _unless_blank(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...] | None:
    return given if any(map(str.strip, given)) else None


def show(
    operation: Operation[Any, Any], fields: dict[str, Any], output: str, chart: str | None = None
) -> NoReturn:
    request = operation.request.parse(fields)
    answer = with_engine(lambda engine: engine.context.run(operation, request))
    try:
        write_result(answer, output, getattr(request, "offset", None), getattr(request, "limit", None))
    finally:  # a closed pipe must not cost the chart, or leave an earlier one in its place
        if chart:
            _write_chart(answer, chart)
    exit_with(answer.status)


def _write_chart(answer: Any, file: str) -> None:
    from ..charts.document import write_chart
    from ..charts.views import chart_of

    if isinstance(answer, FundAnswer) and not answer.has_series:
        write_notices([f"{file} was not written: a fund's chart draws its performance, and this has none."])
    elif not (isinstance(answer, FundAnswer) or answer.rows.length):
        write_notices([f"{file} was not written: the answer has no rows to draw."])
    else:
        write_chart(chart := chart_of(answer), file)
        if not (chart["plot"] or chart.get("rankings")):
            write_notices([f"These rows have nothing to draw, so {file} shows them as a table."])


def with_engine(work: Callable[[Engine], Awaitable[_Result]]) -> _Result:
    """Start an engine with the command's options, run `work` on it, and close it."""

    async def run() -> _Result:
        async with started(options()) as engine:
            return await work(engine)

    return anyio.run(run)
