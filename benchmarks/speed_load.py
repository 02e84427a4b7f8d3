"""The rows that load an HTTP server, and time a cached call beside that load."""

import socket
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median, quantiles

from crossquote.gateway.settings import Routing
from speed_http import PROBE_PAUSE_MS, call_at_once, connect, rows_as_sent
from speed_market import Read, Vendors, draw_codes, draw_range, draw_reads
from speed_rig import Line, Rig, require

STALL_MS = 50


class Server:
    """An HTTP server with a year in its cache, and a probe that can read that year again and again."""

    def __init__(self, rig: Rig, vendors: Vendors, home: Path) -> None:
        self._vendors, self._probe = vendors, rig.remote("speed_http.py")
        command, self.profiled = rig.profiled_command()
        self.process, self.url = rig.http(*command, "serve", "--http", "--port", "0", home=home)
        self._year = draw_reads(rig.chance, "index", 1, 1)[0]
        for read in (self._year, *draw_reads(rig.chance, "mainland", 1, 1)):
            self.read(read)
        vendors.stand_ins.settle(2)

    def read(self, read: Read, cache: str | None = None, **more: object) -> dict:
        [(_, answer)] = call_at_once(self.url, [read.call(**more)])
        require(answer, f"{read} was refused")
        self._vendors.check(read, answer, cache)
        return answer

    def start_probe(self) -> None:
        expected = rows_as_sent(self.read(self._year, "hit", limit=250))
        self._probe.start(self.url, self._year.call(limit=250), expected)

    def stop_probe(self) -> tuple[list[float], int]:
        return self._probe.stop()

    def stall(self, work: str) -> Line:
        times, lost = self.stop_probe()
        require(not lost, f"{lost} cached calls failed during {work}")
        detail = f"the median of {len(times)} calls is {median(times):.1f} ms"
        return Line(f"longest cached call during {work}", max(times), "the limit", STALL_MS, 1, detail=detail)

    def flood(self, reads: list[Read]) -> dict[str, list[float]]:
        """Make these calls at once, and return their milliseconds by how they ended."""
        with self.profiled(f"{len(reads):,} uncached calls"):
            ended, replies = defaultdict(list), call_at_once(self.url, [read.call() for read in reads])
        for read, (ms, answer) in zip(reads, replies, strict=True):
            if answer and answer["status"] == "partial":  # such as the days that another call had stored
                shown = {
                    (row[0], row[answer["rows"]["columns"].index("close")]) for row in answer["rows"]["data"]
                }
                require(
                    shown <= set(map(tuple, self._vendors.truth(read)["closes"])), f"{read} has wrong rows"
                )
                how = "served in part"
            elif answer and answer["rows"]["data"]:
                self._vendors.check_closes(read, answer["rows"])
                how = "served" if self._vendors.has_return(read, answer) else "served without a return"
            else:
                outcomes = {one["outcome"] for one in answer["attempts"]} if answer else set()
                how = "turned away" if outcomes <= {"rate_limited"} else "failed"
            ended[how].append(ms)
        return ended


def story(ended: dict[str, list[float]]) -> str:
    return "; ".join(
        f"{len(times):,} {how} (median {median(times):,.0f} ms, slowest {max(times):,.0f})"
        for how, times in sorted(ended.items())
    )


def overload(rig: Rig, scale: float) -> Iterator[Line]:
    vendors = Vendors(rig).at_real_speed()
    reads = vendors.prepare(draw_reads(rig.chance, "mainland", 300, 0.5, 2))
    server = Server(rig, vendors, vendors.home())
    server.start_probe()
    ended = server.flood(reads)
    times, lost = server.stop_probe()
    work, overrun = "300 uncached calls over HTTP", max(map(max, ended.values())) - 1000 * Routing().deadline
    yield Line(f"{work}: worst overrun", max(overrun, 0), "the limit", 250, 1, detail=story(ended))
    # The probe makes one call at a time, so a stall also counts for the calls that it kept from starting.
    period = PROBE_PAUSE_MS + median(times)
    waits = [ms - period * missed for ms in times for missed in range(max(1, int(ms / period)))]
    detail = f"median {median(times):.1f} ms, slowest {max(times):,.0f}"
    worst = quantiles(waits, n=100, method="inclusive")[-1]
    yield Line(f"{work}: cached calls' 99th percentile", worst, "the limit", STALL_MS, 1, detail=detail)
    yield Line(f"{work}: cached calls served", len(times) - lost, "all", len(times), 1, "", at_least=True)


def stalls(rig: Rig, scale: float) -> Iterator[Line]:
    vendors = Vendors(rig)
    home = vendors.home(paced=False, patient=True)
    codes, (start, end) = draw_codes(rig.chance, "mainland", 52), draw_range(rig.chance, 3)
    comparison, long = Read(codes[:50], start, end), draw_reads(rig.chance, "index", 3, 12)
    filler = rig.library(home)
    filler.read([comparison, *long])
    vendors.stand_ins.settle(0.5)
    filler.close()
    server = Server(rig, vendors, home)
    server.read(comparison._replace(code=codes[50:]))  # loads the code that compares
    vendors.stand_ins.settle(0.5)
    asked = vendors.stand_ins.requests()
    server.start_probe()
    with server.profiled("three cached comparisons of 50"):
        for _ in range(3):  # from disk, and then from memory
            server.read(comparison)
    yield server.stall("a cached comparison of 50")
    require(vendors.stand_ins.requests() == asked, "the comparison was not cached")

    tables = [server.read(read)["rows"]["link"].rpartition("/")[2] for read in long]
    paths = [f"/tables/{table}.{form}" for table in tables for form in ("csv", "jsonl")]
    server.start_probe()
    with server.profiled("150 unread downloads"), ExitStack() as stack:
        downloads = [stack.enter_context(closing(connect(server.url))) for _ in range(150)]
        for number, connection in enumerate(downloads):
            connection.connect()
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            connection.request("GET", paths[number % len(paths)])
        replies = [connection.getresponse() for connection in downloads]  # reads only the headers
        time.sleep(3)
        yield server.stall("150 unread downloads")
        require(all(reply.status == 200 for reply in replies), "a download was refused")
        header, *lines = (line.split(",") for line in replies[0].read().decode("utf-8-sig").splitlines())
        closes = [[cells[0], float(cells[header.index("close")])] for cells in lines]
        require(closes == vendors.truth(long[0])["closes"], "the downloaded closes are not the true ones")
