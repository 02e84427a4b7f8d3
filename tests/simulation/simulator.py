"""Plays schedules through the real engine."""

import asyncio
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from hashlib import sha256
from unittest.mock import patch

import anyio
from crossquote.contracts.request import HistoryRequest
from crossquote.contracts.series import Provenance
from crossquote.gateway.configuration import configure
from crossquote.gateway.engine import Engine
from crossquote.gateway.operations.compare import HISTORIES
from crossquote.gateway.routing.series import reader
from crossquote.gateway.storage import stores
from crossquote.policies import answering
from pydantic_core import to_json

from .machine import MemoryStore, Stuck, VirtualLoop
from .oracle import Call, Judgement
from .schedule import DEADLINE, draw
from .stored import traced
from .vendors import World, current_caller, current_world, provider


class _NotedScheduler(reader.Scheduler):
    """Tells the world when a read ends, since what arrives later is no evidence for it."""

    def __init__(self, attempts, routing):
        super().__init__(attempts, routing)
        self.noted = attempts

    async def run(self):
        with current_world.get().reading(self.noted.plan.query) as read:
            reading = await super().run()
            read.forget_adjusted(kept={one.source.name for one in reading.candidates})
            read.reading = reading
            return reading


def _noted_answer(compose, assessment, origin):
    """Name in the answer's provenance the evidence that it was made from."""
    world, reading, query = current_world.get(), assessment.reading, assessment.plan.query
    fresh = (read for read in world.reads if read.reading is reading and read.gave_all(reading))
    world.behind.append(next(fresh, None) or traced(world, reading, query))
    named = Provenance("simulation", str(len(world.behind) - 1), (), "", query.start, query.end, ())
    return compose(assessment, origin).model_copy(update={"provenance": named})


@dataclass
class Report:
    counts: Counter = field(default_factory=Counter)
    excused: Counter = field(default_factory=Counter)
    violations: list = field(default_factory=list)  # seed, promise, detail
    trace: list = field(default_factory=list)

    def add(self, other):
        self.counts += other.counts
        self.excused += other.excused
        self.violations += other.violations

    @property
    def digest(self):
        return sha256(to_json(self.trace)).hexdigest()[:16]


def run(seeds, play_one=None):
    total = Report()
    for seed in seeds:
        total.add((play_one or play)(seed))
    return total


def play(seed, two_sources=False):
    return Faults(seed, draw(seed, two_sources=two_sources)).report_of_play()


@cache
def _defaults():
    return configure({"routing": {"deadline": DEADLINE}}, home="never-written", providers=())


class Game:
    """One schedule's world, and the engine's place in it. A subclass has the `play`."""

    def __init__(self, seed, schedule):
        self.report = Report(Counter(schedules=1))
        self._seed, self.schedule, self.world = seed, schedule, World(schedule)
        kinds = [provider(vendor, rank) for rank, vendor in enumerate(schedule.vendors)]
        self.configuration = replace(_defaults(), clock=self.world.now, providers=kinds)
        self.stores = self.empty_stores()

    def empty_stores(self):
        folders = _defaults().cache_dir, _defaults().state_dir
        return {folder: MemoryStore(lambda: self.world.now().timestamp()) for folder in folders}

    def report_of_play(self):
        with self.seams():
            loop = VirtualLoop()
            try:
                loop.run_until_complete(self.play())
            except Stuck as stuck:
                self.violated("deadline", str(stuck))
            finally:
                loop.close()
        return self.report

    @contextmanager
    def seams(self):
        with (
            patch.object(stores, "EmbeddedStore", lambda folder: self.stores[folder]),
            patch.object(reader, "Scheduler", _NotedScheduler),
            patch.object(answering, "compose", partial(_noted_answer, answering.compose)),
        ):
            yield

    def violated(self, promise, detail):
        self.report.violations.append((self._seed, promise, detail))


class Faults(Game):
    async def play(self):
        current_world.set(self.world)
        episodes = list(self.schedule.episodes)
        while episodes:
            await self._one_life(episodes)
            if self.world.running.total() or any(one.locks for one in self.stores.values()):
                self.violated("leak", "a read or a lock outlived its gateway")
            self.report.counts["restarts"] += bool(episodes)
        if self.world.peak > 3:
            self.violated("three", f"{self.world.peak} vendors of a tier were read at once")

    async def _one_life(self, episodes):
        async with Engine(self.configuration).running() as engine:
            while episodes:
                episode = episodes.pop(0)
                await asyncio.sleep(episode.pause)
                self.world.conduct = episode.conduct
                with anyio.move_on_after(episode.ends_after):
                    async with anyio.create_task_group() as callers:
                        for caller in episode.callers:
                            alone = len(episode.callers) == 1 and episode.pause > 30
                            callers.start_soon(self.call, engine, caller, alone)
                if episode.ending:
                    break
            written = [(one, dict(one.values)) for one in self.stores.values()]
        if episode.ending == "killed":  # what it wrote while closing was never written
            for one, values in written:
                one.values = values

    async def call(self, engine, caller, alone):
        await asyncio.sleep(caller.delay)
        current_caller.set(identity := object())
        request, counts = (
            HistoryRequest(code=self.world.truth.kind.symbol, **caller.request),
            self.report.counts,
        )
        began, answer = anyio.current_time(), None
        try:
            with anyio.move_on_after(caller.gives_up_after):
                answer = await engine.context.run(HISTORIES[self.world.truth.kind.basis], request)
        except Exception as error:
            self.violated("defect", repr(error))
        finally:
            counts["answers" if answer else "cancelled calls"] += 1
        if answer is None:
            return
        ended = anyio.current_time()
        judgement = Judgement(self.world, request, answer, began, Call(identity, ended, alone))
        counts.update([f"status {answer.status}", f"cache {answer.cache.state}"])
        counts.update({f"checked: {name}": times for name, times in judgement.checked.items()})
        counts.update([f"events {answer.adjustment.verdict}"] if answer.adjustment.verdict else [])
        if judgement.excused["lone wrong event"]:
            counts[f"one upstream's wrong event, marked {answer.adjustment.verdict}"] += 1
        self.report.excused.update(judgement.excused)
        counts[f"answers for {self.world.truth.kind.symbol}"] += 1
        self.report.trace.append((began, ended, answer))
        for promise, detail in judgement.violations[:1]:
            self.violated(promise, detail)
