"""Our own tools, one module for each kind of question."""

from . import compare, datasets, fundamentals, history, quotes, search, sql

_MODULES = (search, history, compare, quotes, fundamentals, datasets, sql)
TOOLS = {tool.name: tool for module in _MODULES for tool in module.TOOLS}
