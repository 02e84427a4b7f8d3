import os

import mcp

from .command import CROSSQUOTE


def stdio_client(*options):
    """An MCP client of the real `crossquote serve`, in a process of its own."""
    arguments = [*CROSSQUOTE[1:], "serve", *map(str, options)]
    return mcp.Client(mcp.StdioServerParameters(command=CROSSQUOTE[0], args=arguments, env=dict(os.environ)))
