from .tool import OwnTool

TOOLS: list[OwnTool] = []
