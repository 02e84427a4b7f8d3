"""The library in a process of its own: `speed_gateway.py [--snapshot FOLDER] [--profile]`.

It also runs on release 0.1.0.
"""

import gc
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psutil
from crossquote.gateway import Gateway
from speed_profile import Profiler
from speed_remote import Clock, obey


def _workers_cpu_ms() -> float:
    return 1000 * sum(sum(worker.cpu_times()[:2]) for worker in psutil.Process().children())


class Library:
    def __init__(self, profile: bool, snapshot: str | None) -> None:
        self._profiler, self._clock = Profiler(profile), Clock()
        self._gateway = Gateway(clock=self._clock, snapshot=snapshot)

    def set_clock(self, ahead: float) -> None:
        self._clock.ahead = ahead

    def read(self, reads: list[list], at_once: int = 1, linger: float = 0, **options: object) -> dict:
        """Time reads, each of a code or a list of codes. CPU time is counted for `linger` seconds more."""

        def one(read: list) -> object:
            if isinstance(read[0], list):
                return self._gateway.compare(*read, **options)
            history = self._gateway.nav_history if read[0].endswith(".OF") else self._gateway.price_history
            return history(*read, **options)

        workers_ms = _workers_cpu_ms()
        with ThreadPoolExecutor(at_once) as pool, self._profiler.counting():
            started, cpu = time.perf_counter(), time.process_time()
            answers = list(pool.map(one, reads) if at_once > 1 else map(one, reads))
            ms = 1000 * (time.perf_counter() - started)
            time.sleep(linger)
            cpu_ms = 1000 * (time.process_time() - cpu)
        times = {"ms": ms, "cpu_ms": cpu_ms, "all_cpu_ms": cpu_ms + _workers_cpu_ms() - workers_ms}
        return times | {"answers": [answer.model_dump(mode="json") for answer in answers]}

    def call(self, method: str, arguments: dict) -> float:
        """Return the milliseconds of a call."""
        self._answer = None
        with self._profiler.counting():
            started = time.perf_counter()
            self._answer = getattr(self._gateway, method)(**arguments)
            return 1000 * (time.perf_counter() - started)

    def answer(self) -> dict | list[float]:
        """Return the last call's answer, or of a panel each symbol's sum of closes."""
        if hasattr(self._answer, "model_dump"):
            return self._answer.model_dump(mode="json")
        return self._answer["close"].sum().tolist()

    def bytes_held(self, reads: list[list]) -> int:
        """Return the memory that these reads leave allocated, once their answers are gone."""
        tracemalloc.start()
        for read in reads:
            self._gateway.price_history(*read)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return held

    def profile(self) -> str:
        return self._profiler.report()

    def close(self) -> None:
        self._gateway.close()


if __name__ == "__main__":
    library = Library("--profile" in sys.argv, sys.argv[2] if "--snapshot" in sys.argv else None)
    obey(library)
    library.close()
