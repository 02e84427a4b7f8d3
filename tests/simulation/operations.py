"""Plays the schedules of faults with the requests that rest on histories, and a second instrument."""

import asyncio
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from random import Random
from unittest.mock import patch

import anyio
from crossquote.gateway.operations import compare, fund
from crossquote.gateway.operations.compare import reading
from crossquote.gateway.operations.operation import Operation
from crossquote.gateway.operations.panel.reading import read_grid
from crossquote.gateway.operations.panel.request import PanelRequest
from crossquote.gateway.routing.series.reader import SeriesReader

from .comparisons import PERIODS, RISK_FREE, ComparisonJudge, check_fund
from .histories import (
    FURTHER_METRICS,
    History,
    Verdicts,
    check_further_metrics,
    check_last_rows,
    check_panel_column,
)
from .indicators import INDICATORS, WITH_RANGES, check_indicators
from .market import HISTORIES, KINDS
from .rates import RateFault, SimulatedRates, current_rate_fault
from .schedule import DEADLINE, Schedule, draw
from .simulator import Faults
from .vendors import World, current_caller, current_world

_GRID = Operation("panel", PanelRequest, object, run=read_grid)  # a panel's cells, before they are a frame
_histories = ContextVar("histories")  # of the call that is under way, each with its world, request and time


@dataclass(frozen=True)
class OperationsSchedule(Schedule):
    second_history: int  # of the benchmark, or of a panel's other column
    rate_fault: RateFault


def draw_operations(seed, *, two_sources=False):
    """Keep the seed's market, vendors, faults and times, and draw its callers' requests anew."""
    schedule, random = draw(seed, two_sources=two_sources), Random(f"operations {seed}")
    kind, day = KINDS[schedule.history % len(KINDS)], schedule.episodes[0].callers[0].request["end"]
    others = [at for at, other in enumerate(KINDS) if other.symbol != kind.symbol and other.type != "fund"]
    second = random.randrange(0, HISTORIES, len(KINDS)) + random.choice((others[0], *others))
    asks = ("compare", "compare", "compare", "history", "history", "panel")
    asks = random.choice(("fund", "fund", *asks) if kind.type == "fund" else asks)
    terms = _DRAWS[asks](random, kind, KINDS[second % len(KINDS)])

    def redrawn(caller):
        days = {name: caller.request[name] for name in ("start", "end", "cache")}
        days["start"] = min(days["start"], schedule.begins.date() - timedelta(days=1))
        days["start"] -= timedelta(days=terms.get("days_more", 0))
        request = days | {name: value for name, value in terms.items() if name != "days_more"}
        return replace(caller, request={"asks": asks, **request})

    episodes = tuple(replace(one, callers=tuple(map(redrawn, one.callers))) for one in schedule.episodes)
    fault = random.choice((None, None, None, "error", "silent", "hole", "hole", "spike", "spike"))
    rate_fault = RateFault(fault, day - timedelta(days=random.randrange(8)), random.choice((1, 3, 9)))
    return OperationsSchedule(
        schedule.history, schedule.begins, schedule.vendors, episodes, second, rate_fault
    )


def _draw_fund(random, kind, second):
    days_more = random.choice((0, 30, 30))  # a beta needs about a month
    periods = random.sample(PERIODS, 2)
    return {"code": kind.symbol, "benchmark": second.symbol, "periods": periods, "days_more": days_more}


def _draw_comparison(random, kind, second):
    terms = _draw_fund(random, kind, second) | {"risk_free": RISK_FREE}
    terms["codes"] = [terms.pop("code")]
    terms["benchmark"] = random.choice((second.symbol, second.symbol, second.symbol, None))
    return terms | {"currency": random.choice((None, None, "CNY", "USD"))}


def _draw_history(random, kind, second):
    names = [name for name in INDICATORS if kind.type != "fund" or name not in WITH_RANGES]
    terms = {"code": kind.symbol, "adjust": random.choice(("none", "none", "forward", "backward"))}
    terms["indicators"] = random.sample(names, random.choice((0, 1, 3, 3)))
    terms["metrics"] = random.choice((("period_return",), ("period_return", *FURTHER_METRICS)))
    return terms | random.choice(
        ({}, {}, {"last": 2}, {"last": 3, "start": None}, {"last": 8, "start": None})
    )


def _draw_panel(random, kind, second):
    field = ["close"] if kind.type == "fund" else ["close", "high", "volume"]
    adjust = random.choice(("none", "forward", "backward"))
    return {"symbols": [kind.symbol, second.symbol], "field": field, "adjust": adjust}


_DRAWS = {"compare": _draw_comparison, "fund": _draw_fund, "history": _draw_history, "panel": _draw_panel}


def play_operations(seed, two_sources=False):
    return _Operations(seed, draw_operations(seed, two_sources=two_sources)).report_of_play()


class _NotedHistory(reading.WholeHistory):
    """Notes the history of each part of a comparison's range. Those are cut from the one that was read."""

    def over(self, start, end, **options):
        noted, symbol = _histories.get(), self.whole.instrument.symbol
        world, request, _, began, _ = next(one for one in noted[::-1] if one[0].truth.kind.symbol == symbol)
        current_world.set(world)
        part = super().over(start, end, **options)
        if not any(answer is part.answer for _, _, answer, *_ in noted):
            noted.append((world, request, part.answer, began, self.whole.cache))
        return part


async def _without_thread(function, *arguments):
    """A real thread would take no virtual time, and so the clock would jump past it."""
    await anyio.lowlevel.checkpoint()
    return function(*arguments)


class _Operations(Faults):
    def __init__(self, seed, schedule):
        super().__init__(seed, schedule)
        self.worlds = self.world, World(replace(schedule, history=schedule.second_history))
        providers = [*self.configuration.providers, SimulatedRates]
        self.configuration = replace(self.configuration, providers=providers)

    @contextmanager
    def seams(self):
        read = SeriesReader.answer

        async def noted_read(reader, basis, request, budget):
            world = next(one for one in self.worlds if one.truth.kind.symbol == request.code)
            world.conduct, began = self.world.conduct, anyio.current_time()
            current_world.set(world)
            current_caller.set(object())
            answer = await read(reader, basis, request, budget)
            _histories.get().append((world, request, answer, began, answer.cache))
            return answer

        with (
            super().seams(),
            patch.object(SeriesReader, "answer", noted_read),
            patch.object(reading, "WholeHistory", _NotedHistory),
            patch.object(anyio.to_thread, "run_sync", _without_thread),
        ):
            yield

    async def call(self, engine, caller, alone):
        await asyncio.sleep(caller.delay)
        fields, counts = dict(caller.request), self.report.counts
        asks, basis = fields.pop("asks"), self.world.truth.kind.basis
        operations = {"compare": compare.OPERATION, "fund": fund.OPERATION, "panel": _GRID}
        operation = operations.get(asks, compare.HISTORIES[basis])
        request = operation.request.parse(fields | ({"parts": "performance"} if asks == "fund" else {}))
        _histories.set(noted := [])
        current_rate_fault.set(self.schedule.rate_fault)
        began, now, answer = anyio.current_time(), self.world.now(), None
        try:
            with anyio.move_on_after(caller.gives_up_after):
                answer = await engine.context.run(operation, request)
        except Exception as error:
            self.violated("defect", repr(error))
        finally:
            counts[f"answers to {asks}" if answer else "cancelled calls"] += 1
        if answer is None:
            return
        verdicts = Verdicts(
            [
                History.judged(world, asked, history.model_copy(update={"cache": cache}), at)
                for world, asked, history, at, cache in noted
            ]
        )
        took = anyio.current_time() - began
        allowed = DEADLINE * (1 if asks in ("history", "fund") else 2)
        verdicts.insist(took <= allowed + 1e-9, "deadline", f"took {took:.3f} s")
        if not verdicts.violations:
            self._judge(verdicts, asks, request, answer, now)
        counts.update({f"checked: {name}": times for name, times in verdicts.checked.items()})
        self.report.excused.update(verdicts.excused)
        self.report.trace.append((began, began + took, answer[1] if asks == "panel" else answer))
        for promise, detail in verdicts.violations[:1]:
            self.violated(promise, detail)

    def _judge(self, verdicts, asks, request, answer, now):
        if asks == "compare":
            ComparisonJudge(verdicts, self.worlds, request, answer, now, self.schedule.rate_fault).check()
        elif asks == "fund":
            check_fund(verdicts, self.worlds, request, answer, now, self.schedule.rate_fault)
        elif asks == "panel":
            grid, statuses, _ = answer
            for world in self.worlds:
                check_panel_column(verdicts, world, request, grid, statuses[world.truth.kind.symbol], now)
        else:
            if request.last:
                check_last_rows(verdicts, self.world, request, answer, now)
            for history in verdicts.histories:
                if "price_return" in history.answer.metrics:
                    check_further_metrics(verdicts, history)
            check_indicators(verdicts, self.world, request, answer)
