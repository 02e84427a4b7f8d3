"""FastMCP's proxy with one shared client, its fastest setting: `speed_fastmcp.py URL`."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.server import create_proxy


async def main():
    async with Client(sys.argv[1], mode="legacy") as client:
        await create_proxy(client).run_async(show_banner=False)


if __name__ == "__main__":
    asyncio.run(main())
