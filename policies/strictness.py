"""What a strict read refuses."""

from ..contracts.answer import Answer
from ..contracts.errors import StrictError
from ..contracts.quotes import QuotesAnswer
from ..contracts.request import ADJUSTED_METRICS
from ..contracts.table import TableAnswer

# Withheld because no such figure exists, which no better read would change.
# These are the first words of reasons that `metrics` and `wording.no_base` give.
_UNDEFINED = ("It needs at least", "There is no close before", "There was no close in")
_READ_WHAT_THERE_IS = "Try again later, or read without strict to get what there is."


def insist(answer: Answer) -> None:
    if flaw := _flaw(answer):
        step = answer.next_step or "Try again later, or ask only for metrics that need no factors."
        raise StrictError(f"Strict read of {answer.instrument.symbol} refused. {flaw} {step}", answer)


def insist_on_table(answer: TableAnswer) -> None:
    """Refuses a dataset, a statement or a query's result that is not whole and fresh."""
    if answer.status != "available":
        why = answer.reason or " ".join(answer.warnings)
        _refuse(answer.name, answer, f"{why} {answer.next_step or _READ_WHAT_THERE_IS}")


def insist_on_quotes(answer: QuotesAnswer) -> None:
    """Refuses quotes of which any is missing, stale or in conflict."""
    if answer.status != "available":
        _refuse("quotes", answer, " ".join([*answer.warnings, _READ_WHAT_THERE_IS]))


def _refuse(name: str, answer: TableAnswer | QuotesAnswer, why: str) -> None:
    raise StrictError(f"Strict read of {name} refused. The answer is {answer.status}. {why}", answer)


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
