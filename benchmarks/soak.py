"""Ten minutes of `serve --http` under rotating faults, killed workers and vanishing clients.

Four processes run: the server, the stand-in vendors, a user of the library who reads panels, and this one,
which calls and measures. The answers are judged afterwards, so that judging delays no call. It fails on a
misleading answer, on growth after the warm-up, on a call that ends 250 ms after its deadline, and on a tool,
a dataset or a provider that was not tried.
"""

import argparse
import asyncio
import csv
import io
import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import get_args

import psutil
from crossquote.bridges.mcp_session import CAPABILITIES_KEY, VERSION_KEY
from crossquote.gateway.configuration import configure, system_clock
from crossquote.gateway.routing.health import Health
from crossquote.gateway.sql.limits import SERVED
from crossquote.gateway.storage.embedded import EmbeddedStore

DEADLINE, OVERRUN = 3.0, 0.25
FAULT_SECONDS, KILL_SECONDS = 6, 20
BLACKOUT_EVERY = 8  # rounds of faults. Only with every vendor silent does a call run to its deadline.
WARM_UP = 0.4  # of the run: libraries and lists of names are loaded meanwhile
# These are read first. The caches in memory are bounded, but the mixed calls would fill them only at the end.
FILLING_HISTORIES = 600
# The most that each may rise from the first third of the measured time to the last.
GROWTH = {"memory MB": 8, "descriptors": 8, "tasks": 8, "threads": 3, "children": 2}
FAULTY_AT_ONCE = 4
UNLABELLED = ("sina", "westock")  # Their prices carry no code, so another instrument's are only wrong values.
STOCKS_IN_THE_MARKET = 400  # enough to fill CSI 300
HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
PROTOCOL = "2026-07-28"  # It needs no session, even where the server has a mount.
SHOWS_CHARTS = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}


def run_vendors(pipe, seed):
    """Serve without faults until told to start them, and again once told to stop."""
    from crossquote.gateway.sandboxed import stand_ins
    from crossquote.sandbox.faults import Fault, FaultKind
    from soak_calls import MOUNT
    from soak_checks import ERRS_BY, FAULTY_DAYS

    chance, kinds, asked, mount_faults = random.Random(seed), get_args(FaultKind), Counter(), []
    with stand_ins(stocks=STOCKS_IN_THE_MARKET) as vendors:
        for symbol in vendors.market.stocks:  # Making them up later would pass for a slow vendor.
            vendors.market.listing(symbol)
        pipe.send(vendors.base_urls)
        pipe.recv()
        turn, rounds, is_over = 0, count(), False
        vendors.reset()
        while not is_over:
            if next(rounds) % BLACKOUT_EVERY == 2:
                faults = dict.fromkeys(ERRS_BY, Fault("silent"))
            else:
                faults = {}
                for vendor in chance.sample(list(ERRS_BY), FAULTY_AT_ONCE):
                    kind, turn = kinds[turn % len(kinds)], turn + 1
                    kind = "wrong_values" if kind == "wrong_instrument" and vendor in UNLABELLED else kind
                    seconds = chance.uniform(0.2, 1.5 * DEADLINE)
                    faults[vendor] = Fault(kind, seconds=seconds, factor=ERRS_BY[vendor], days=FAULTY_DAYS)
            began = datetime.now(UTC)
            for vendor, fault in faults.items():
                vendors.set_fault(vendor, fault)
            is_over = pipe.poll(FAULT_SECONDS)
            for vendor in ERRS_BY:
                asked[vendor, vendor in faults] += len(vendors.requests(vendor))
            vendors.reset()
            if MOUNT in faults:
                mount_faults.append((began, datetime.now(UTC)))
        pipe.recv()
        pipe.send((asked, mount_faults))
        with suppress(EOFError):
            pipe.recv()


def run_server():
    """The real command, whose event loop also prints how many tasks it has, and its longest stall."""
    from crossquote.gateway.cli import main

    class Reporting(asyncio.DefaultEventLoopPolicy):
        def new_event_loop(self):
            loop = super().new_event_loop()

            def tick(due, count, stall):
                stall = max(stall, loop.time() - due)
                if count % 20 == 0:
                    print(len(asyncio.all_tasks(loop)), stall, flush=True)
                    stall = 0
                loop.call_later(0.05, tick, loop.time() + 0.05, count + 1, stall)

            loop.call_soon(tick, loop.time(), 1, 0)
            return loop

    asyncio.set_event_loop_policy(Reporting())
    sys.argv[1:] = ["serve", "--http", "--port", "0", "--log-format", "text", "--log-level", "error"]
    main()


def request(method, **params):
    """Return the `content` and the `headers` of an MCP request."""
    headers = HEADERS | {"MCP-Protocol-Version": PROTOCOL, "Mcp-Method": method}
    headers |= {"Mcp-Name": name} if (name := params.get("name") or params.get("uri")) else {}
    params["_meta"] = {VERSION_KEY: PROTOCOL, CAPABILITIES_KEY: SHOWS_CHARTS}
    content = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return {"content": content, "headers": headers}


def message_of(reply):
    line = next((line for line in reply.text.splitlines() if '"jsonrpc"' in line), "{}")
    return json.loads(line.removeprefix("data:"))


class TooBusy(Exception):
    """The server turned a call away, as it does when it gets too little of the processor."""


def result_of(reply):
    if reply.status_code == 503:
        raise TooBusy
    if "result" not in (message := message_of(reply)):
        raise ValueError(f"HTTP {reply.status_code}: {reply.text[:300]}")
    return message["result"]


def answer_of(tool, reply):
    from soak_calls import MOUNTED_TOOL

    if tool == MOUNTED_TOOL:
        has_failed = "mount" in (message_of(reply).get("error", {}).get("data") or {})
        return {"status": "unavailable"} if has_failed else {"content": result_of(reply)["content"]}
    if "structuredContent" not in (result := result_of(reply)):
        raise ValueError(result["content"][0]["text"])
    return result["structuredContent"]


def usage_of(process):
    return {
        "memory MB": process.memory_info().rss / 1e6,
        "descriptors": process.num_handles() if psutil.WINDOWS else process.num_fds(),
        "threads": process.num_threads(),
        "children": len(process.children(recursive=True)),
    }


class Soak:
    def __init__(self, server, address, library, seed):
        from soak_calls import Calls

        self.server, self.address = server, address
        self.process, self.library = psutil.Process(server.pid), psutil.Process(library.pid)
        self.chance, self.workload = random.Random(seed), Calls(seed)
        self.counts, self.problems, self.statuses = Counter(), [], Counter()
        self.answers, self.calls, self.lags, self.stalls = [], [], [], []
        self.tools, self.samples = set(), {"server": [], "library": []}

    @contextmanager
    def timed(self, kind, seconds, what):
        """Note how far a call ends past its deadline, and a problem if it fails."""
        began, kills = time.monotonic(), self.counts["workers killed"]
        try:
            yield
        except TooBusy:
            self.counts["calls turned away"] += 1
        except Exception as error:
            if kind.startswith("SQL") and self.counts["workers killed"] > kills:
                self.statuses[kind, "killed"] += 1
            else:
                self.problems.append(f"{kind} {what}: {error!r}")
        self.calls.append((time.monotonic() - began - seconds, began, time.monotonic(), kind))

    async def ask(self, client, tool, arguments):
        reply = await client.post(self.address, **request("tools/call", name=tool, arguments=arguments))
        return answer_of(tool, reply)

    async def call(self, client):
        call, began, answer = self.workload.next(), datetime.now(UTC), {}
        seconds = SERVED.seconds if call.tool == "run_sql" else DEADLINE * call.deadlines
        with self.timed(call.kind, seconds, call.arguments):
            answer = await self.ask(client, call.tool, call.arguments)
            self.answers.append((call, answer, (began, datetime.now(UTC))))
            self.statuses[call.kind, answer.get("status", "available")] += 1
            self.counts.update(f"attempt {attempt['outcome']}" for attempt in answer.get("attempts", ()))
        rows = answer.get("rows", {})
        if rows.get("link") and not rows["truncated"] and self.chance.random() < 0.2:
            kind, seconds, read = self.chance.choice(
                [
                    *[("link as a resource", DEADLINE, self.as_resource)] * 2,
                    *[("link as a file", DEADLINE, self.as_file)] * 2,
                    ("SQL on a link", SERVED.seconds, self.by_sql),
                ]
            )
            with self.timed(kind, seconds, call.arguments):
                if await read(client, answer) != rows["data"]:
                    raise ValueError("the link gives other rows than its answer")
                self.statuses[kind, "available"] += 1

    async def as_resource(self, client, answer):
        uri = f"{answer['rows']['link']}?limit=2000"
        reply = await client.post(self.address, **request("resources/read", uri=uri))
        return json.loads(result_of(reply)["contents"][0]["text"])["data"]

    async def as_file(self, client, answer):
        table = f"{self.address.removesuffix('/mcp')}/tables/{answer['rows']['link'].rpartition('/')[2]}"
        lines, sheet = [(await client.get(f"{table}.{form}")).raise_for_status() for form in ("jsonl", "csv")]
        if len(list(csv.reader(io.StringIO(sheet.text)))) != 1 + answer["rows"]["total"]:
            raise ValueError("the CSV has another number of rows than its answer")
        return [list(json.loads(line).values()) for line in lines.text.splitlines()]

    async def by_sql(self, client, answer):
        selected = await self.ask(
            client, "run_sql", {"query": f'FROM "{answer["rows"]["link"]}"', "limit": 2000}
        )
        if selected["status"] != answer["status"]:
            raise ValueError(f"the query is {selected['status']}, and its table {answer['status']}")
        return selected["rows"]["data"]

    async def vanish(self):
        """Leave in mid-request, or while the server works on it."""
        host = self.address.split("/")[2]
        call = self.workload.next()
        body, headers = request("tools/call", name=call.tool, arguments=call.arguments).values()
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        wire = f"POST /mcp HTTP/1.1\r\nHost: {host}\r\n{head}Content-Length: {len(body)}\r\n\r\n{body}"
        _, writer = await asyncio.open_connection(*host.split(":"))
        writer.write(wire[: self.chance.choice([30, -10, None, None])].encode())
        await asyncio.sleep(self.chance.choice([0.005, 0.03, 0.5]))
        writer.transport.abort()
        self.counts["clients vanished"] += 1

    async def kill_workers(self):
        while True:
            await asyncio.sleep(KILL_SECONDS)
            if workers := self.process.children():
                with suppress(psutil.NoSuchProcess):
                    self.chance.choice(workers).kill()
                    self.counts["workers killed"] += 1

    async def sample(self):
        async for line in self.server.stdout:
            tasks, stall = line.split()
            self.stalls.append((time.monotonic(), float(stall)))
            with suppress(psutil.NoSuchProcess):
                self.samples["server"].append(usage_of(self.process) | {"tasks": int(tasks)})
                self.samples["library"].append(usage_of(self.library))

    async def time_the_scheduler(self):
        while True:
            due = time.monotonic() + 0.02
            await asyncio.sleep(0.02)
            self.lags.append((time.monotonic(), time.monotonic() - due))

    async def read_the_log(self):
        async for line in self.server.stderr:
            self.counts["lines logged"] += 1
            if self.counts["lines logged"] <= 60:
                print("server:", line.decode().rstrip(), flush=True)
            if line.lstrip().startswith(b"Traceback"):
                self.problems.append("the server logged a traceback")

    async def load(self, seconds, rate, filling_histories, start_faults):
        import httpx  # here, so that the server pays for its own import of it

        limits = httpx.Limits(keepalive_expiry=2)
        async with (
            httpx.AsyncClient(timeout=30, limits=limits, trust_env=False) as client,
            asyncio.TaskGroup() as calls,
        ):
            listed = result_of(await client.post(self.address, **request("tools/list")))
            self.tools = {tool["name"] for tool in listed["tools"]}
            for _ in range(filling_histories):
                call = self.workload.history()
                await self.ask(client, call.tool, call.arguments)
            self.samples, end = {process: [] for process in self.samples}, time.monotonic() + seconds
            start_faults()
            while time.monotonic() < end:
                calls.create_task(self.vanish() if self.chance.random() < 0.1 else self.call(client))
                await asyncio.sleep(self.chance.expovariate(rate))

    def add_panels(self, answers):
        for call, answer in answers:
            self.answers.append((call, answer, None))
            self.statuses.update((call.kind, status) for status in answer["statuses"].values())

    def judge(self, address, mount_faults):
        """Judge every answer. `address` is that of a server which meets no fault."""
        import httpx
        from crossquote.gateway.sandboxed import stand_ins
        from soak_checks import Judge

        @cache
        def answer_to(tool, arguments):
            asked = request("tools/call", name=tool, arguments=json.loads(arguments))
            return answer_of(tool, client.post(address, **asked))

        def healthy(tool, arguments):
            arguments = {name: value for name, value in arguments.items() if name != "cache"}
            return answer_to(tool, json.dumps(arguments))

        judge = Judge(stand_ins(stocks=STOCKS_IN_THE_MARKET).market, healthy, self.counts, mount_faults)
        with httpx.Client(timeout=150, trust_env=False) as client:
            for call, answer, times in self.answers:
                if faults := judge.faults(call, answer, times):
                    told = {name: answer.get(name) for name in ("status", "source", "reason", "warnings")}
                    self.problems.append(f"{call.tool} {call.arguments}: {'; '.join(faults[:3])}. {told}")

    def report_coverage(self, asked):
        from soak_calls import KINDS

        for kind in KINDS:
            statuses = {status: number for (one, status), number in self.statuses.items() if one == kind}
            print(f"{kind}:", ", ".join(f"{status} {number}" for status, number in sorted(statuses.items())))
            if not statuses.keys() & {"available", "partial"}:
                self.problems.append(f"not covered: {kind} never gave an answer")
        for tool in sorted(self.tools - {call.tool for call, *_ in self.answers}):
            self.problems.append(f"not covered: the tool {tool} was never called")
        print("requests to each vendor while it was healthy, and while it had a fault:")
        for vendor in dict.fromkeys(vendor for vendor, _ in asked):
            print(f"  {vendor}: {asked[vendor, False]}, {asked[vendor, True]}")
            if not (asked[vendor, False] or asked[vendor, True]):
                self.problems.append(f"not covered: {vendor} was never asked")
        available = sum(number for (_, status), number in self.statuses.items() if status == "available")
        if available < self.statuses.total() / 2:
            self.problems.append("fewer than half of the answers were available")

    def report_growth(self, name, values, allowed):
        measured, tenth = values[int(len(values) * WARM_UP) :], max(1, len(values) // 10)
        third = len(measured) // 3
        # A leak raises the floor, whereas the middle moves with the calls that are under way.
        first, last = (sorted(part)[third // 10] for part in (measured[:third], measured[-third:]))
        course = [round(median(values[at : at + tenth])) for at in range(0, len(values), tenth)][:10]
        print(f"  {name}: {first:.0f} -> {last:.0f}, peak {max(values):.0f}, {course}")
        if last - first > allowed:
            self.problems.append(f"{name} grew from {first:.0f} to {last:.0f}")

    def report(self):
        print(*(f"{name}: {count}" for name, count in sorted(self.counts.items())), sep="\n")
        print("floor of the first and last third after the warm-up, the peak, and the median by tenths:")
        for process, samples in self.samples.items():
            for name in samples[0]:
                self.report_growth(f"the {process}'s {name}", [one[name] for one in samples], GROWTH[name])
        lags = sorted(lag for _, lag in self.lags)
        print(f"scheduler lag: 99th percentile {lags[len(lags) * 99 // 100]:.3f} s, worst {lags[-1]:.3f} s")
        print(f"load average {psutil.getloadavg()[1]:.1f} on {psutil.cpu_count()} cores")
        waited = sum(over >= -OVERRUN for over, *_ in self.calls)  # a read winds down just before
        print(f"{len(self.calls)} calls, of which {waited} ran to their deadline. The latest:")
        for over, began, ended, kind in sorted(self.calls, reverse=True)[:5]:
            lag, stall = (
                max((one for at, one in series if began <= at <= ended + 1), default=0)
                for series in (self.lags, self.stalls)
            )
            print(f"  {over:+.3f} s, {kind}; scheduler lag {lag:.3f} s, server's loop stalled {stall:.3f} s")
        if late := Counter(kind for over, *_, kind in self.calls if over > OVERRUN):
            self.problems.append(f"calls overran the deadline by more than {OVERRUN} s: {dict(late)}")
        if turned_away := self.counts["calls turned away"]:
            self.problems.append(f"{turned_away} calls were turned away. Run this on an idle machine.")
        if not waited:
            self.problems.append("no call ran to its deadline, so that was not checked")
        print(f"{len(self.problems)} problems", *self.problems[:60], *self.problems[60:][-6:], sep="\n")


async def lift_pauses(state):
    """A vendor that blocked us once would otherwise sit out most of the run."""
    store = EmbeddedStore(state)
    try:
        while True:
            await asyncio.sleep(FAULT_SECONDS)
            await Health(store, system_clock, 0).clear_pauses()
    finally:
        await store.aclose()


def home_with(folder, urls, deadline):
    """Write the settings of a server that has every provider on, and return its environment."""
    from crossquote.sandbox import MADE_UP_KEYS, MADE_UP_SETTINGS
    from soak_calls import FUNDS_OF_COMPANIES, MOUNT

    own = MADE_UP_SETTINGS | {company: {"codes": [code]} for company, code in FUNDS_OF_COMPANIES.items()}
    own["akshare"] = {"accept_terms": True}
    settings = [f"[routing]\nproviders = {list(urls)}\ndeadline = {deadline}\ngrace = 1"]
    for name, url in urls.items():
        table = {"base_url": url, "min_interval": 0, **own.get(name, {})}
        settings += [f"[providers.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    settings += [
        f"[native.{MOUNT}]",
        f"preset = '{MOUNT}'",
        f"base_url = '{urls[MOUNT]}'",
        f"timeout = {deadline}",
    ]
    folder.mkdir()
    (folder / "config.toml").write_text("\n".join(settings), encoding="utf-8")
    return os.environ | MADE_UP_KEYS | {"CROSSQUOTE_HOME": str(folder), "NO_PROXY": "127.0.0.1"}


@asynccontextmanager
async def serving(environment, output):
    """Run a server, and yield its process and address."""
    command = [sys.executable, __file__, "--server"]
    server = await asyncio.create_subprocess_exec(
        *command, env=environment, stdout=output, stderr=subprocess.PIPE
    )
    try:
        announced = (await server.stderr.readline()).decode()
        if not announced.startswith("Serving"):
            sys.exit(announced + (await server.stderr.read()).decode())
        yield server, announced.split()[-1]
    finally:
        with suppress(ProcessLookupError):
            server.terminate()
        await server.communicate()


def start_process(target, *arguments):
    """Run a function in a new process, and return that with a pipe to it."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=target, args=(theirs, *arguments), daemon=True)
    process.start()
    theirs.close()
    return process, ours


async def soak(options, folder):
    from soak_calls import FROZEN, SNAPSHOT
    from soak_panels import run_panels

    _, vendors = start_process(run_vendors, options.seed)
    urls, home = vendors.recv(), folder / "soaked"
    soaked, healthy = home_with(home, urls, DEADLINE), home_with(folder / "healthy", urls, 60)
    create = ["snapshot", "create", SNAPSHOT, *FROZEN, "--start", "2024-01-01", "--end", "2024-12-31"]
    create += ["--config", str(folder / "healthy" / "config.toml")]
    subprocess.run([sys.executable, "-m", "crossquote.gateway", *create], env=soaked, check=True)
    async with serving(soaked, subprocess.PIPE) as (server, address):
        filling = min(FILLING_HISTORIES, round(options.seconds))
        library, panels = start_process(run_panels, soaked, options.seed, filling)
        panels.recv()
        run = Soak(server, address, library, options.seed)
        chores = (run.sample(), run.kill_workers(), run.time_the_scheduler(), run.read_the_log())
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(chore) for chore in (*chores, lift_pauses(configure(None, home).state_dir))
            ]
            await run.load(options.seconds, options.rate, filling, lambda: vendors.send("start"))
            panels.send("stop")
            vendors.send("stop")
            for task in tasks:
                task.cancel()
        workers = run.process.children(recursive=True)
        print(f"the server and its ended workers used {sum(run.process.cpu_times()[:4]):.0f} s of CPU")
    if left := psutil.wait_procs(workers, timeout=5)[1]:
        run.problems.append(f"{len(left)} workers outlived the server")
    asked, mount_faults = vendors.recv()
    run.add_panels(panels.recv())
    async with serving(healthy, subprocess.DEVNULL) as (_, address):
        await asyncio.to_thread(run.judge, address, mount_faults)
    run.report_coverage(asked)
    run.report()
    return bool(run.problems)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=3, help="calls a second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--server", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.server:
        return run_server()
    with TemporaryDirectory(prefix="crossquote-soak-") as folder:
        return asyncio.run(soak(options, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
