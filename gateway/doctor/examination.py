"""Puts the questions to all providers side by side, and to each of them one after another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import anyio

from ...contracts.answer import Attempt
from ...contracts.errors import one_line
from ...contracts.outcomes import Outcome
from ...policies import messages
from ..routing.attempts import ProviderRequest
from ..routing.overview import without_user
from ..routing.probes import defect_detail
from ..routing.read import Budget
from ..routing.registry import ConfiguredProvider
from ..routing.router import Router
from ..tasks import task_group
from .privacy import Privacy
from .question_read import QuestionRead
from .questions import Question
from .record_replay import Player, Recorder
from .recording import Asked, Exchange, Recording
from .report import Check, Findings, Report, State, mismatch
from .wording_checks import wording_findings

Progress = Callable[[int, int], None]  # it is told how many questions are done, and of how many

_SHAPES_ONLY = "The sandbox has none of the real answers, so only the shape of each reply is checked."
_DEADLINES_A_QUESTION = 30  # each request has one deadline; this bounds the pages and the waits for a turn
_STATES: dict[Outcome, State] = {
    Outcome.EMPTY: "changed",
    Outcome.INVALID_RESULT: "changed",
    Outcome.UNSUPPORTED: "not_permitted",
    Outcome.UNREACHABLE: "unreachable",
    Outcome.TIMEOUT: "unreachable",
    Outcome.RATE_LIMITED: "refused",
    Outcome.AUTH_FAILED: "refused",
}
_WANTED = {"series": "prices", "history": "prices", "dataset": "rows", "statement": "rows"}


@dataclass(frozen=True)
class Examination:
    """Asks the questions of a recording. It fills the recording in, or with `replays` answers from it."""

    router: Router
    privacy: Privacy
    recording: Recording
    replays: bool

    async def run(self, progress: Progress) -> Report:
        manifest, asked = self.recording.manifest, self.recording.asked
        checks: dict[str, list[Check]] = {name: [] for name in asked}
        total = sum(map(len, asked.values()))

        async def examine(name: str) -> None:
            provider = next(iter(self.router.providers.named([name])), None)
            is_given_up = False
            for one in asked[name]:
                outline = self._left_out(provider, one, asked[name], is_given_up)
                if outline is None:
                    assert provider
                    outline, was_asked = await self._ask(provider, one)
                    is_given_up = was_asked and _gives_up(outline["state"], checks[name])
                question = one.question
                checks[name].append(
                    Check(provider=name, kind=question.kind, question=str(question), **outline)
                )
                progress(sum(map(len, checks.values())), total)

        progress(0, total)
        async with task_group() as tasks:
            for name in asked:
                tasks.start_soon(examine, name)
        return Report(
            origin=manifest.origin,
            clock=manifest.clock,
            versions={one_line(name): one_line(number) for name, number in manifest.versions.items()},
            warnings=[f"{messages.SANDBOX} {_SHAPES_ONLY}"] if manifest.origin == "sandbox" else [],
            off=[one_line(name) for name in manifest.off],
            checks=[self._safe(check) for own in checks.values() for check in own],
        )

    def _left_out(
        self, provider: ConfiguredProvider | None, asked: Asked, siblings: Sequence[Asked], is_given_up: bool
    ) -> dict[str, Any] | None:
        if asked.skipped:
            return {"state": "skipped", "detail": asked.skipped}
        if asked.question.kind == "offer":
            return {"state": "unchecked", "detail": "no instrument of this kind is known to ask for"}
        if provider is None:
            return {"state": "unchecked", "detail": "this provider is not installed here"}
        if is_given_up:
            return {"state": "not_asked"}
        # A plug-in with a client of its own left nothing in the recording, and would contact its vendor.
        has_requests = any(exchange.bridge != "pause" for one in siblings for exchange in one.exchanges)
        if self.replays and not (has_requests or asked.exchanges):
            return {"state": "not_recorded", "detail": "the recording has no request of this provider's"}
        return None

    async def _ask(self, provider: ConfiguredProvider, asked: Asked) -> tuple[dict[str, Any], bool]:
        """Return what came of the question, and whether it got past our own pauses."""
        manifest, deadline = self.recording.manifest, self.router.settings.routing.deadline
        tap = (Player if self.replays else Recorder)(asked, self.privacy)
        made_up = manifest.origin == "sandbox"
        read = QuestionRead(tap, manifest.clock, deadline, made_up=made_up)
        budget = Budget(anyio.current_time() + max(deadline, 20) * _DEADLINES_A_QUESTION)
        running = self.router.attempts.start(ProviderRequest(read, provider, asked.question), budget)
        await running.wait_quietly()
        if isinstance(tap, Player) and tap.lacking:
            return {"state": "not_recorded", "detail": f"the recording has no reply to {tap.lacking}"}, False
        if running.error:
            return {"state": "defect", "detail": without_user(defect_detail(running.error))}, True
        if running.value is not None:
            wordings = [] if made_up else wording_findings(provider.adapter, asked)
            return _answered(running.value._replace(fields=[*running.value.fields, *wordings]), asked), True
        return _failed(provider, asked.question, running.report()), not read.was_held_back

    def _safe(self, check: Check) -> Check:
        """Clean the texts, each of which may hold a vendor's words or a stranger's."""

        def safe(text: str) -> str:
            return one_line(self.privacy.text(text[:2000]), 400)

        check.provider, check.question = one_line(check.provider), one_line(check.question)
        check.detail = check.detail and safe(check.detail)
        for finding in check.findings:
            finding.got = safe(finding.got)
        return check


def _answered(findings: Findings, asked: Asked) -> dict[str, Any]:
    if not findings.fields:
        return {"state": "unchecked", "detail": "it gave no rows to look at, which may be right"}
    outline = {"state": "ok", "shape_only": findings.shape_only, "findings": findings.fields}
    if all(one.ok for one in findings.fields):
        return outline
    if not (wrong := [one.field for one in findings.fields if not (one.ok or one.is_known)]):
        return outline | {"state": "worked_around"}
    # A provider may do without a last request for details. What is then lacking is no change.
    if cause := asked.exchanges and _cause_of_failure(asked.exchanges[-1]):
        return outline | {"state": "failed", "detail": f"{wrong[0]} differs, but a request failed: {cause}"}
    return outline | {"state": "changed"}


def _cause_of_failure(exchange: Exchange) -> str | None:
    if exchange.failure:
        return exchange.failure.detail
    status = exchange.replies[-1].status if exchange.replies else 200
    return f"HTTP {status}" if status > 400 and status not in (404, 410) else None


def _failed(provider: ConfiguredProvider, question: Question, attempt: Attempt) -> dict[str, Any]:
    state, detail = _STATES.get(attempt.outcome, "failed"), attempt.detail or attempt.outcome.value
    if state != "changed":
        return {"state": state, "detail": detail}
    field = _WANTED.get(question.kind, question.kind)
    field = "nav" if field == "prices" and question.type == "fund" else field
    expected = "closes as traded" if field == "prices" else "a readable reply"
    # Such a provider cannot tell adjusted prices from a size in another unit.
    if field == "prices" and question.type != "index" and provider.adapter.expectations.tests_by_amount:
        field, expected = "close, volume or amount", "closes as traded, near amount / volume"
    return {"state": state, "findings": [mismatch(field, expected, detail)]}


def _gives_up(state: State, earlier: Sequence[Check]) -> bool:
    """Tell whether to leave the vendor alone. One that has answered may have lost only one of its hosts."""
    asked = [check.state for check in earlier if check.state not in ("skipped", "unchecked")]
    return state == "refused" or (state == "unreachable" and asked[-1:] in ([], ["unreachable"]))
