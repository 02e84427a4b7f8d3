"""One self-contained view for MCP hosts and for files, and the data that it draws."""
