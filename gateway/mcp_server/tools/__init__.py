"""Our own tools, one module for each kind of question."""

from . import compare, history, quotes, search

TOOLS = {tool.name: tool for module in (search, history, compare, quotes) for tool in module.TOOLS}
