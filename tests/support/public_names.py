"""Lists the names that users type: commands, options, tools, prompts, arguments and an answer's fields.

Each name is one line of text, so that two releases can be compared as sets.
"""

import inspect

import click
from crossquote import gateway
from crossquote.gateway.cli import main

from .stdio_client import stdio_client


def command_names(command=main, path="crossquote"):
    yield path
    for parameter in command.params:
        for flag in parameter.opts if isinstance(parameter, click.Option) else ():
            yield f"{path} {flag}" if parameter.is_flag else f"{path} {flag} VALUE"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_names(command.get_command(context, name), f"{path} {name}")


async def mcp_names():
    async with stdio_client("--sandbox") as client:
        tools, prompts = (await client.list_tools()).tools, (await client.list_prompts()).prompts
    for tool in tools:
        yield f"tool {tool.name}"
        for argument, schema in tool.input_schema.get("properties", {}).items():
            yield f"tool {tool.name} {argument}"
            for choice in schema.get("items", schema).get("enum", ()):
                yield f"tool {tool.name} {argument} = {choice}"
    for prompt in prompts:
        for argument in prompt.arguments:
            yield f"prompt {prompt.name} {argument.name}"


def library_names():
    """A positional argument is listed with its place, since callers rely on that too."""
    for name in gateway.__all__:
        yield f"library {name}"
    for kind in (gateway.Gateway, gateway.AsyncGateway):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if name.startswith("_") and name != "__init__":
                continue
            path = f"library {kind.__name__}.{name}"
            yield path
            for place, parameter in enumerate(inspect.signature(method).parameters.values()):
                if place and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                    yield f"{path} {place} {parameter.name}"


def answer_names():
    schema = gateway.Answer.model_json_schema(mode="serialization")

    def below(part, path):
        if "$ref" in part:
            yield from below(schema["$defs"][part["$ref"].rpartition("/")[2]], path)
        for inner in (*part.get("anyOf", ()), part.get("items"), part.get("additionalProperties")):
            if isinstance(inner, dict):
                yield from below(inner, path)
        for name, field in part.get("properties", {}).items():
            yield f"{path}.{name}"
            yield from below(field, f"{path}.{name}")

    return below(schema, "answer")
