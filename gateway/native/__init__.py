"""The native path: vendors' own MCP tools, handed to the host untouched."""
