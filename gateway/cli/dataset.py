"""The `dataset` command, which also lists and describes the datasets."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from ..display.page import Block, Note, Title
from ..engine import Engine
from ..operations.dataset import OPERATION
from ..operations.dataset.description import by_category, in_detail, steps_to_enable
from .commands import output_options, request_options, show, with_engine
from .output import write_text


@click.command(help=OPERATION.summary)
@click.argument("name", required=False)
@click.argument("given_code", metavar="[CODE]", required=False)
@request_options(OPERATION, without=["dataset"])
@click.option("--describe", is_flag=True, help="Show the dataset's arguments and fields, and read nothing.")
@output_options(OPERATION)
def dataset(
    name: str | None, given_code: str | None, describe: bool, output: str, chart: str | None, **fields: Any
) -> None:
    if name is not None and not describe:
        if given_code and fields["code"]:
            raise click.UsageError("Give the code once: after the name, or with --code.")
        show(OPERATION, fields | {"dataset": name, "code": fields["code"] or given_code}, output, chart)
    if chart:
        raise click.UsageError("--chart draws a dataset's rows. Name a dataset, and leave out --describe.")
    with_engine(partial(_describe, name, output))


async def _describe(name: str | None, output: str, engine: Engine) -> None:
    context = engine.context
    described = by_category(context) if name is None else in_detail(context, name)
    if output != "table" and (name or output == "json"):
        write_text(json.dumps(described, ensure_ascii=False, indent=2) + "\n")
        return
    from .terminal import print_page  # It loads rich, which a read in another format does not need.

    print_page(_details(described) if name else _catalog(described, steps_to_enable(context)))


def _catalog(categories: dict[str, dict[str, str]], steps: dict[str, list[str]]) -> Iterator[Block]:
    for category, datasets in categories.items():
        yield Title(category)
        yield datasets
    for step, names in steps.items():
        yield Title("To enable")
        yield Note(f"{', '.join(names)}: {step}.")


def _details(dataset: dict[str, Any]) -> Iterator[Block]:
    yield Title(f"{dataset['dataset']}: {dataset['about']}")
    yield {
        "works": "yes" if dataset["works"] else f"no. To enable it: {dataset['to_enable']}.",
        "point in time": "yes" if dataset["point_in_time"] else "no",
        **{f"--{name}": about for name, about in dataset["arguments"].items()},
    }
    for source in dataset["sources"]:
        yield Title(f"From {source['provider']}{'' if source['enabled'] else ', which is off'}")
        fields = (
            f"{one} ({source['units'][one]})" if one in source["units"] else one for one in source["fields"]
        )
        facts = {
            "vendor's table": source["api"],
            "permission": source["permission"],
            "rows per call": f"{source['rows_per_call']:,}",
            "fields": ", ".join(fields),
            "note": source.get("note"),
        }
        yield {name: fact for name, fact in facts.items() if fact}
