"""The commands that serve MCP."""

import os
from typing import TYPE_CHECKING

import click

from .shared import gateway_options, options

if TYPE_CHECKING:
    from ..starting import Options


@click.command()
@gateway_options
def serve() -> None:
    """Run the MCP server on stdio."""
    import anyio

    from ..mcp_server import serve_stdio

    async def run(given: "Options") -> None:
        try:
            await serve_stdio(given)
        except anyio.get_cancelled_exc_class():
            # Ctrl-C. The engine has closed, but the event loop would wait for the thread that reads stdin.
            click.echo("\nAborted!", err=True)
            os._exit(1)

    anyio.run(run, options())


COMMANDS: list[click.Command] = [serve]
