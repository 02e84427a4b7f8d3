"""Decides which answers a strict read refuses."""

from ..contracts.answer import Answer, Result
from ..contracts.errors import StrictError
from ..contracts.request import METRICS_WITH_EVENTS
from ..contracts.search import SearchResult

_READ_WHAT_THERE_IS = "Try again later, or read without strict to get what there is."
_READ_THE_REST = "Read without strict to get the values that there are."
_NEED_NO_FACTORS = "Try again later, or ask only for metrics that need no factors."


def insist(subject: str, answer: Result) -> None:
    """Raise `StrictError` unless all that was asked for is complete, fresh and without an open conflict."""
    if isinstance(answer, Answer):
        if flaw := _flaw(answer):
            step = answer.next_step or (_READ_THE_REST if answer.indicators else _NEED_NO_FACTORS)
            raise StrictError(f"Strict read of {answer.instrument.symbol} refused. {flaw} {step}", answer)
        return
    if isinstance(answer, SearchResult) and not answer.lists:
        return  # no vendor's list applies, as in a replay, so none has failed
    if answer.status != "available":
        why = getattr(answer, "reason", None) or " ".join(answer.warnings)
        name = getattr(answer, "name", subject)
        step = getattr(answer, "next_step", None) or _READ_WHAT_THERE_IS
        flaw = f"The answer is {answer.status}. {why}"
        raise StrictError(f"Strict read of {name} refused. {flaw} {step}", answer)


def _flaw(answer: Answer) -> str | None:
    if answer.status != "available":  # stale rows and open conflicts are partial
        return f"The answer is {answer.status}. {answer.reason}"
    for name, metric in answer.metrics.items():
        if metric.value is None and not metric.undefined:
            return f"{name} is withheld. {metric.reason}"
    if notice := next((one for one in answer.notices if one.code == "indicators"), None):
        return notice.text
    known_to, last = answer.adjustment.factor_end, answer.actual_end
    if known_to and last and known_to < last and not METRICS_WITH_EVENTS.isdisjoint(answer.metrics):
        return f"The metrics end early: splits and distributions are known only to {known_to}."
    return None
