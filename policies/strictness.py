"""What a strict read refuses."""

from ..contracts.answer import Answer
from ..contracts.errors import StrictError
from ..contracts.request import ADJUSTED_METRICS

# Withheld because no such figure exists, which no better read would change.
# These are the first words of reasons that `metrics` and `wording.no_base` give.
_UNDEFINED = ("It needs at least", "There is no close before", "There was no close in")


def insist(answer: Answer) -> None:
    if flaw := _flaw(answer):
        step = answer.next_step or "Try again later, or ask only for metrics that need no factors."
        raise StrictError(f"Strict read of {answer.instrument.symbol} refused. {flaw} {step}", answer)


def _flaw(answer: Answer) -> str | None:
    if answer.status != "available":  # stale rows and open conflicts are partial
        return f"The answer is {answer.status}. {answer.reason}"
    for name, metric in answer.metrics.items():
        if metric.value is None and not (metric.reason or "").startswith(_UNDEFINED):
            return f"{name} is withheld. {metric.reason}"
    vouched, last = answer.adjustment.factor_end, answer.actual_end
    if vouched and last and vouched < last and any(name in ADJUSTED_METRICS for name in answer.metrics):
        return f"The metrics end early: splits and distributions are known only to {vouched}."
    return None
