"""The ways out of the process: bounded HTTP, worker subprocesses, logins and two MCP clients.

`mcp_*` calls a vendor's tools for a provider, and turns every failure into an outcome.
`native_*` carries a mounted server's messages untouched.
"""
