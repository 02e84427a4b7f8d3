"""The manual's pages of commands, MCP tools and datasets, made from their definitions."""

import inspect
import re

import click
from crossquote.gateway.cli import main
from crossquote.gateway.mcp_server.guide import DESCRIBE
from crossquote.gateway.mcp_server.paging import Presentation
from crossquote.gateway.mcp_server.tools import TOOLS

from .hosted import call_tool

_GENERATED = "<!-- Generated from the definitions in the code. CONTRIBUTING.md says how to renew it. -->"
_ON_EVERY_COMMAND = ("config", "sandbox", "help")


def _page(title, introduction, sections):
    return "\n\n".join([f"# {title}", _GENERATED, introduction, *filter(None, sections)]) + "\n"


def _table(columns, rows):
    lines = ["| " + " | ".join(_text(cell).replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(columns)} |", "|---" * len(columns) + "|", *lines]) if lines else ""


def _text(text):
    """Return text on one line, with what Markdown would take for markup escaped outside its code spans."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([*<$])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def _link(name):
    return f"[`{name}`](#{name.replace(' ', '-')})"


def _commands_under(parent):
    for name in parent.command.list_commands(parent):
        context = click.Context(parent.command.get_command(parent, name), parent, info_name=name)
        if isinstance(context.command, click.Group):
            yield from _commands_under(context)
        elif not context.command.hidden:
            yield context


def _options(context, wanted):
    records = (
        option.get_help_record(context)
        for option in context.command.params
        if isinstance(option, click.Option) and not option.hidden and wanted(option.name)
    )
    return _table(["option", "meaning"], ((f"`{flags}`", about) for flags, about in records))


def commands():
    root = click.Context(main, info_name="crossquote")
    found = {one.command_path.removeprefix("crossquote "): one for one in _commands_under(root)}
    listed = ((_link(name), one.command.get_short_help_str(200)) for name, one in found.items())
    sections = [_table(["command", "what it does"], listed), "These go before or after any command's name."]
    sections.append(_options(root, _ON_EVERY_COMMAND.__contains__))
    for name, context in found.items():
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        sections += [f"## {name}", f"```text\n{usage}\n```"]
        for paragraph in inspect.cleandoc(context.command.help).split("\n\n"):
            verbatim = paragraph.startswith("\b\n")
            sections.append(f"```text\n{paragraph[2:]}\n```" if verbatim else _text(paragraph))
        sections.append(_options(context, lambda name: name not in _ON_EVERY_COMMAND))
    introduction = (
        "This is what `crossquote COMMAND --help` prints. [Getting started](getting-started.md) shows the "
        "commands at work.\n\n" + _text(inspect.cleandoc(main.help).partition("\n\n")[2])
    )
    return _page("Commands", introduction, sections)


def _arguments(tool, helps):
    for name, schema in tool.input_schema["properties"].items():
        item = schema.get("items", schema)
        kind = ", ".join(f"`{choice}`" for choice in item["enum"]) if "enum" in item else item["type"]
        required = ", required" if name in tool.input_schema.get("required", ()) else ""
        meaning = helps.get(name) or schema.get("description", "")
        yield f"`{name}`", ("list of " if "items" in schema else "") + kind + required, meaning


def tools():
    described = {DESCRIBE.name: (DESCRIBE, "", ())} | {
        name: (tool.definition, tool.spec.guide, tool.operation.request.arguments())
        for name, tool in TOOLS.items()
    }
    sections, first_with = [], {}
    for name, (tool, guide, arguments) in described.items():
        helps = {one.name: one.help for one in (*Presentation.arguments(), *arguments)}
        table = _table(["argument", "type", "meaning"], _arguments(tool, helps))
        if guide and first_with.setdefault(guide, name) != name:
            guide = f"The rest is as in {_link(first_with[guide])}."
        sections += [f"## {name}", _text(tool.description), _text(guide), table]
    introduction = (
        "These are the tools of `crossquote serve`. All only read. A model is always shown a tool's first "
        "paragraph, and gets the second from `describe`.\n[Build a research agent](agents.md) shows the "
        f"tools at work.\n\n{', '.join(map(_link, described))}"
    )
    return _page("MCP tools", introduction, sections)


def _described(topic):
    return call_tool("describe", {"topic": topic}).structured_content


def _source(source):
    units = source["units"]
    fields = (f"`{name}` ({units[name]})" if name in units else f"`{name}`" for name in source["fields"])
    needs = "" if source["permission"] == "none" else source["permission"]
    return source["provider"], needs, f"{', '.join(fields)}. {source.get('note', '')}".removeprefix(". ")


def datasets():
    categories = _described("datasets")["datasets"]
    listed = ((category, ", ".join(map(_link, names))) for category, names in categories.items())
    sections = [_table(["category", "datasets"], listed)]
    for dataset in (_described(name) for names in categories.values() for name in names):
        arguments = ", ".join(f"`{name}`" for name in dataset["arguments"])
        facts = [
            f"{_text(dataset['about'])}. It takes {arguments}.",
            "It keeps to `as_of`." if dataset["point_in_time"] else "It refuses `as_of`.",
            "" if dataset["works"] else f"To enable it: {_text(dataset['to_enable'])}.",
        ]
        sources = _table(["source", "account needs", "fields, with units"], map(_source, dataset["sources"]))
        sections += [f"## {dataset['dataset']}", " ".join(filter(None, facts)), sources]
    introduction = (
        "A dataset works without a key unless its entry says how to enable it. Each source has its own "
        "names for the fields.\n[Datasets](datasets.md) shows how to read one. A few are put together "
        "from other reads, whose sources are not listed here:\nsee [the day's market]"
        "(market.md#where-a-day-comes-from) and [macro series](datasets.md#where-the-series-come-from)."
    )
    return _page("Dataset catalog", introduction, sections)


GENERATED = {"commands.md": commands, "tools.md": tools, "dataset-catalog.md": datasets}
