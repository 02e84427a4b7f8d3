"""The ways out of the process: bounded HTTP, worker subprocesses, logins and the MCP client."""
