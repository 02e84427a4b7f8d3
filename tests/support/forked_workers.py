"""Forks workers from a process that has made their imports, which saves up to a second on each start.

A worker is still the real program in a process of its own, on the same pipes.
"""

import multiprocessing
import os
import runpy
import sys

from crossquote.bridges import children

IS_POSSIBLE = sys.platform == "linux"  # macOS's system libraries do not survive a fork, and Windows has none
_PROGRAMS = [f"crossquote.bridges.programs.{name}" for name in ("yahoo_chart", "baostock_query")]


def forking(open_process):
    """Start the fork server, and return what opens a process in the place of `open_process`."""
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([__name__, "crossquote.bridges.programs.serving", "yfinance"])
    forkserver.ensure_running()
    at_start = dict(os.environ)

    async def open_or_fork(command, **options):
        # The libraries read some variables on import, such as those of certificates.
        env = options.get("env") or {}
        is_usual = all(at_start.get(name, value) == value for name, value in env.items())
        if command[-1] in _PROGRAMS and is_usual and env.keys() - at_start.keys() <= {"PYTHONUTF8"}:
            return children.ThreadedProcess(_Forked(command[-1], env))
        return await open_process(command, **options)

    return open_or_fork


class _Forked:
    """This has what `ThreadedProcess` uses of a `Popen`."""

    stderr = None

    def __init__(self, program, env):
        context = multiprocessing.get_context("forkserver")
        (its_input, requests), (replies, its_output) = context.Pipe(duplex=False), context.Pipe(duplex=False)
        with its_input, requests, replies, its_output:
            process = context.Process(target=_run, args=(program, env, its_input, its_output), daemon=True)
            process.start()
            self.stdin = os.fdopen(os.dup(requests.fileno()), "wb", buffering=0)
            self.stdout = os.fdopen(os.dup(replies.fileno()), "rb", buffering=0)
        self.pid, self.kill, self.poll = process.pid, process.kill, lambda: process.exitcode


def _run(program, env, its_input, its_output):
    os.environ.clear()
    os.environ.update(env)
    for pipe, place in ((its_input, 0), (its_output, 1)):
        os.dup2(pipe.fileno(), place)
        pipe.close()
    runpy.run_module(program, run_name="__main__")
