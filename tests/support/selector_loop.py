"""The event loop that Jupyter sets on Windows, or elsewhere one that lacks subprocesses as that one does."""

import asyncio
import sys

WITHOUT_SUBPROCESSES = [sys.executable, "-P", __file__]  # the command, on such a loop


class _Loop(asyncio.SelectorEventLoop):
    async def _make_subprocess_transport(self, *arguments, **options):
        raise NotImplementedError


class _Policy(asyncio.DefaultEventLoopPolicy):
    _loop_factory = _Loop


def policy_without_subprocesses():
    return asyncio.WindowsSelectorEventLoopPolicy() if sys.platform == "win32" else _Policy()


if __name__ == "__main__":
    from crossquote.gateway.cli import main

    asyncio.set_event_loop_policy(policy_without_subprocesses())
    main(prog_name="crossquote")
