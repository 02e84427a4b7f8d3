"""The `dataset` command, which also lists and describes the datasets."""

import json
from typing import Any

import click

from ...providers.catalog import Catalog
from ...providers.registry import installed_providers
from ..operations.dataset import OPERATION
from ..operations.dataset.description import by_category, in_detail
from .commands import output_options, request_options, show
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
    catalog = Catalog(installed_providers())
    if name is None and output != "json":
        for category, listed in by_category(catalog).items():
            write_text(f"{category}\n" + "".join(f"  {one:<18}{about}\n" for one, about in listed.items()))
    else:
        shown = by_category(catalog) if name is None else in_detail(catalog, name)
        write_text(json.dumps(shown, ensure_ascii=False, indent=2) + "\n")
