"""The command that reads a dataset."""

import json

import click

from .shared import format_option, gateway_options, snapshot_option, strict_option


@click.command()
@click.argument("name", required=False)
@click.argument("code", required=False)
@click.option("--code", "named_code", metavar="CODE", help="The same as giving CODE after NAME.")
@click.option("--start", metavar="DATE", help="The first day.")
@click.option("--end", metavar="DATE", help="The last day. Default: today.")
@click.option("--date", metavar="DATE", help="For one day's table. Default: the latest trading day.")
@click.option("--frequency", metavar="1|5|15|30|60", help="Minutes in a bar. Default: 5.")
@click.option("--industry", metavar="CODE", help="A first-level Shenwan industry, such as 801120.SI.")
@click.option("--provider", metavar="NAME", help="Ask this provider alone.")
@click.option("--fields", metavar="A,B", help="Only these columns, by the vendor's names.")
@click.option("--as-of", metavar="DATE", help="Only what was public on this day.")
@click.option("--cache", metavar="auto|refresh|only", default="auto", help="Default: auto.")
@click.option("--describe", is_flag=True, help="Show the dataset's arguments and fields, and read nothing.")
@format_option
@snapshot_option
@strict_option
@gateway_options
def dataset(
    name: str | None,
    named_code: str | None,
    fields: str | None,
    as_of: str | None,
    cache: str,
    describe: bool,
    output: str,
    **arguments: object,
) -> None:
    """Valuation, money flow, funds, macro series and more. Without NAME, lists the datasets."""
    from ..datasets.catalog import dataset_named
    from ..datasets.describing import by_category, in_detail
    from ..datasets.querying import Datasets
    from .output import write_text
    from .table_output import show_table

    if name is None and output != "json":
        for category, listed in by_category().items():
            write_text(f"{category}\n" + "".join(f"  {one:<18}{about}\n" for one, about in listed.items()))
    elif name is None or describe:
        shown = by_category() if name is None else in_detail(dataset_named(name))
        write_text(json.dumps(shown, ensure_ascii=False, indent=2) + "\n")
    else:
        if named_code and arguments["code"]:
            raise click.UsageError("Give the code once: after the name, or with --code.")
        given = arguments | {"code": named_code or arguments["code"]}
        show_table(
            lambda engine: engine.part(Datasets).query(name, given, fields=fields, as_of=as_of, cache=cache),
            output,
        )


COMMANDS: list[click.Command] = [dataset]
