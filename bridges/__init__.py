"""The ways out of the process: bounded HTTP, worker subprocesses, logins and the MCP client.

- `http` asks vendors directly, and `workers` runs their libraries as the `programs`. Both keep to `wire`.
- The MCP client is an `mcp_session` on an `mcp_channel`, which is `mcp_http` or `mcp_stdio`. Native mounts
  use it as it is. Providers call `mcp_client`, which loads `mcp_vendor` on first use.
- `logins`, `oauth` and `login_store` sign in, `secrets` holds keys, and `tap` records for `doctor`.
"""
