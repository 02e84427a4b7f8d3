"""What an operator can ask of the HTTP server: the health checks and the Prometheus metrics."""

from functools import partial
from math import inf

import anyio
import prometheus_client as prometheus
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from ...contracts.answer import Answer
from ..engine import Engine
from ..routing.activity import Attempted
from .calls import ToolCall

NOTICE_SECONDS = 3.0
_WATCHED_SECONDS = 60
_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 60)
_TABLE_TOOLS = ("query_dataset", "get_fundamentals")


class HealthChecks:
    """The liveness and readiness checks. Anyone may ask, so the reply is one word."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._draining = False
        self._last_asked = -inf

    async def alive(self, _: Request) -> Response:
        return PlainTextResponse("degraded\n" if self._engine.state.cut_off else "ok\n")

    async def ready(self, request: Request) -> Response:
        """Report ready even without the store: all replicas lose it together, and each still answers."""
        self._last_asked = anyio.current_time()
        return PlainTextResponse("draining\n", 503) if self._draining else await self.alive(request)

    async def give_notice(self) -> None:
        """Report not ready, and give a load balancer time to send work elsewhere before the port closes."""
        self._draining = True
        if anyio.current_time() - self._last_asked < _WATCHED_SECONDS:
            await anyio.sleep(NOTICE_SECONDS)


class Metrics:
    """One engine's metrics. No caller chooses a label's value."""

    def __init__(self, engine: Engine) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._engine = engine
        registry = self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        counter = partial(prometheus.Counter, namespace="crossquote", registry=registry)
        gauge = partial(prometheus.Gauge, namespace="crossquote", registry=registry)
        histogram = partial(prometheus.Histogram, namespace="crossquote", registry=registry, buckets=_BUCKETS)

        by_provider = ["provider", "purpose"]
        self._attempts = counter("attempts", "Attempts, held-back ones too.", [*by_provider, "outcome"])
        self._reads = histogram("read_seconds", "Attempts in which the vendor was asked.", by_provider)
        self._answers = counter("answers", "Price and NAV histories.", ["status", "verdict"])
        self._cache = counter("cache", "Answers by the state of the cache.", ["kind", "state"])
        self._calls = counter("tool_calls", "Tool calls.", ["tool", "client", "status"])
        self._call_seconds = histogram("tool_call_seconds", "Duration of tool calls.", ["tool"])
        self._refusals = counter("http_refusals", "HTTP replies with a status from 400.", ["status"])
        self._cut_off = gauge("store_cut_off", "1 while the state store cannot be used.")
        self._paused = gauge("host_paused", "1 while a vendor's host is paused.", ["host", "reason"])

    def attempted(self, event: Attempted) -> None:
        attempt, purpose = event.attempt, event.purpose
        self._attempts.labels(attempt.provider, purpose, attempt.outcome.value).inc()
        if event.asked:
            self._reads.labels(attempt.provider, purpose).observe(attempt.ms / 1000)

    def answered(self, answer: Answer) -> None:
        verdict = answer.corroboration.verdict if answer.corroboration else "none"
        self._answers.labels(answer.status, verdict).inc()
        self._cache.labels("series", answer.cache.state).inc()

    def called(self, call: ToolCall) -> None:
        self._calls.labels(call.tool, call.client, call.status).inc()
        self._call_seconds.labels(call.tool).observe(call.seconds)
        if call.cache and call.tool in _TABLE_TOOLS:
            self._cache.labels("table", call.cache).inc()

    def refused(self, status: int) -> None:
        self._refusals.labels(status).inc()

    async def scrape(self, request: Request) -> Response:
        engine = self._engine
        hosts, now = await engine.health.hosts(), engine.health.now
        self._paused.clear()
        for host, known in hosts.items():
            self._paused.labels(host, "refused").set(known.refused_until > now)
            self._paused.labels(host, "unreachable").set(known.unreachable_until > now)
        self._cut_off.set(engine.state.cut_off)
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"Content-Type": content_type})
