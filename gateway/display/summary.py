"""An answer's facts in words, for the terminal and for a model."""

import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal

from ...contracts.answer import Answer, Cell, Gap, ListedEvent, Metric, Result, TableAnswer, Verdict
from ...contracts.comparison import Comparison
from ...contracts.errors import one_line
from ...contracts.fund_answer import FundAnswer
from ...contracts.search import SearchResult
from ...policies.messages import age, span
from .comparison_notes import reasons
from .numbers import percent, quantity
from .page import words

_LISTED = 5
_GAP_WORDS = {"delisted": "no longer listed", "not_listed": "not yet listed"}


def title(answer: Answer) -> str:
    instrument = answer.instrument
    kind = ", ".join(filter(None, (f"{instrument.market} {instrument.type}", instrument.currency)))
    return " ".join(filter(None, (instrument.symbol, instrument.name, f"({kind})")))


def notices(answer: Result, *, readable: bool = False) -> list[str]:
    """Return what is unsure or wrong, and then what to do."""
    warnings = list(answer.warnings)
    match answer:
        case Answer() | TableAnswer() | FundAnswer():
            reason = [answer.reason] if answer.reason and not _is_in(warnings, answer.reason) else []
            return [*warnings, *reason, *([f"Next: {answer.next_step}"] if answer.next_step else [])]
        case Comparison():
            return [*warnings, *reasons(answer, words if readable else str)]
        case SearchResult():
            if answer.origin == "sandbox":
                warnings.insert(0, "Sandbox: these lists are made up, around a few real names.")
            if answer.truncated:
                warnings.append("There are more matches. Narrow the query, or raise `limit`.")
            if not answer.matches and answer.status == "available":
                warnings.append("No match in the lists.")
    return warnings


def _is_in(said: Iterable[str], remark: str) -> bool:
    return any(text.startswith(remark.rstrip(".")) or remark in text for text in said)


def as_lines(facts: Mapping[str, str]) -> list[str]:
    return [f"{name}: {fact}" for name, fact in facts.items()]


def price_unit(answer: Answer) -> str:
    return "points" if answer.instrument.type == "index" else answer.instrument.currency or ""


def price_decimals(answer: Answer) -> int:
    """Return the fewest decimals with which such values are quoted."""
    return 4 if answer.basis == "unit_nav" else 2


def facts(answer: Answer, *, readable: bool = False) -> dict[str, str]:
    """Return the facts by name. A person gets them `readable`; a model gets the names of the JSON."""
    count = "{:,}".format if readable else str

    def days_text(number: int, kind: str = "") -> str:
        return f"{count(number)} {kind}{'day' if number == 1 else 'days'}"

    coverage, check = answer.coverage, answer.corroboration
    found: dict[str, str] = {"status": answer.status}
    if answer.actual_start:
        days = f"{count(coverage.present)} of {days_text(coverage.expected, 'trading ')}"
        found["range"] = f"{answer.actual_start} to {answer.actual_end}, {days}"
        found["values"] = f"{answer.frequency} {_values(answer)}"
    if answer.as_of:
        found["as of"] = str(answer.as_of)
    if answer.snapshot_id:
        found["source"] = f"{answer.source or 'none'} (snapshot {answer.snapshot_id})"
    elif answer.source:
        found["source"] = source_text(answer, readable=readable)
    if check:
        differing = f"{check.dispute_count} of " if check.verdict in ("conflict", "minor_difference") else ""
        days = differing + days_text(check.days_compared)
        if check.verdict == "majority":
            days = f"{days}, {check.dispute_count} of them disputed"
        found["closes check"] = check.verdict + (
            f" with {', '.join(check.witnesses)} on {days}" if check.witnesses else ""
        )
    if verdict := answer.adjustment.verdict:
        witnesses = ", ".join(answer.adjustment.witnesses)
        found["events check"] = verdict + (witnesses and f" with {witnesses}")
    if coverage.gaps:
        gaps = [gap_text(gap, readable=readable) for gap in coverage.gaps[:_LISTED]]
        found["gaps"] = _some(gaps, coverage.gap_count)
    if answer.events:
        found["events"] = _some([_event(event) for event in answer.events[-_LISTED:]], answer.event_count)
    if answer.attempts:
        attempts = (f"{one.provider} {one.outcome} {count(one.ms)} ms" for one in answer.attempts)
        found["attempts"] = ", ".join(attempts)
    if read := answer.provenance:
        found["provenance"] = (
            f"{read.library} {read.version}, fields {', '.join(read.fields)}, returned {read.returned_start} "
            f"to {read.returned_end}, sha256 {read.sha256[:16]}"
        )
    if answer.actual_start:
        found.update(_metric_facts(answer, readable))
    if answer.actual_start and answer.indicators:
        by_day: dict[object, list[str]] = {}
        for name, one in answer.indicators.items():
            value = quantity(one.value, least=2) if readable else cell_text(one.value) or "null"
            by_day.setdefault(one.date, []).append(f"{name} {value}")
        found["indicators"] = "; ".join(f"{', '.join(values)} on {day}" for day, values in by_day.items())
    return found


def gap_text(gap: Gap, *, readable: bool) -> str:
    cause = _GAP_WORDS.get(gap.reason, words(gap.reason)) if readable else gap.reason
    return f"{cause} {span(gap.start, gap.end)}"


def _metric_facts(answer: Answer, readable: bool) -> dict[str, str]:
    """Put each metric into words. A reason or note that has been said is not repeated."""
    said = notices(answer)
    first_with: dict[str, str] = {}
    found = {}
    for name, metric in answer.metrics.items():
        label = words(name) if readable else name
        remark = metric.reason if metric.value is None else metric.note
        day = f"on {metric.date}" if metric.date else ""
        when = f"{day} ({metric_period(metric, readable=readable)})".lstrip() if metric.start else day
        value = cell_text(metric.value) if metric.date and not readable else metric_value(answer, name)
        figure = "withheld" if metric.value is None else f"{value} {when}"
        if remark and _is_in(said, remark):
            remark = "See the warning."
        elif remark and (first := first_with.setdefault(remark, label)) != label:
            remark = f"As for {first}."
        found[label] = f"{figure}. {remark}" if remark else figure
    return found


def checks(closes: Verdict | None, events: Verdict | None) -> list[str]:
    """Say in two words each how the closes and the events were checked."""
    return [
        f"{subject} {verdict}" for subject, verdict in (("closes", closes), ("events", events)) if verdict
    ]


def metric_value(answer: Answer, name: str) -> str:
    metric = answer.metrics[name]
    if metric.value is None:
        return "withheld"
    if metric.date:
        return quantity(metric.value, price_unit(answer), least=price_decimals(answer))
    is_yearly = name in ("volatility", "annualized_return")
    return percent(metric.value, signed=name != "volatility") + " a year" * is_yearly


def metric_period(metric: Metric, *, readable: bool) -> str:
    return f"{metric.kind}{' return' * readable}, {metric.start} to {metric.end}"


def cell_text(cell: Cell) -> str:
    """Write a cell without scientific notation, and with no digit lost."""
    if isinstance(cell, float):
        text = repr(cell)
        return format(Decimal(text).normalize(), "f") if "e" in text else text.removesuffix(".0")
    return "" if cell is None else str(cell)


def source_text(answer: Answer | TableAnswer, *, readable: bool = False) -> str:
    origin = " ".join(filter(None, (answer.origin, answer.snapshot_id and answer.snapshot_id[:12])))
    state, seconds = answer.cache.state, answer.cache.age_seconds
    elapsed = age(timedelta(seconds=seconds)) if readable else f"{seconds} s"
    cache = state if state == "miss" else f"{state}, {elapsed} old"
    return f"{answer.source or 'none'} ({origin}; cache {cache})"


def _values(answer: Answer) -> str:
    adjustment, nav = answer.adjustment, answer.basis == "unit_nav"
    if adjustment.method == "none":
        values = "unit NAVs as published" if nav else "prices as traded"
    else:
        values = f"{'unit NAVs' if nav else 'prices'}, adjusted {adjustment.method} to {adjustment.anchor}"
    return values + (f"; factors from {adjustment.factor_source}" if adjustment.factor_source else "")


def _event(event: ListedEvent) -> str:
    parts = [f"{name} {size:g}" for name, size in (("cash", event.cash), ("split", event.split)) if size]
    return (
        f"{event.date} {' and '.join(parts) or (f'ratio {event.ratio:g}' if event.ratio else 'size unknown')}"
    )


def _some(shown: list[str], count: int) -> str:
    return "; ".join(shown) + (f" ({count} in all)" if count > len(shown) else "")


def units_text(answer: TableAnswer) -> str:
    by_unit: dict[str, list[str]] = {}
    for column, unit in answer.units.items():
        by_unit.setdefault(unit, []).append(column)
    return "; ".join(f"{', '.join(columns)}: {unit}" for unit, columns in by_unit.items())


def table_facts(answer: TableAnswer) -> dict[str, str]:
    """Return the facts for a model, with the summary as JSON. `table_summary` has them for a person."""
    arguments = " ".join(f"{name}={value}" for name, value in answer.arguments.items())
    found = {
        "table": f"{answer.name} {arguments}".strip(),
        "status": answer.status,
        "source": source_text(answer),
        "as_of": str(answer.as_of or ""),
        "units": units_text(answer),
        **{
            name: json.dumps(value, ensure_ascii=False, default=str) for name, value in answer.summary.items()
        },
    }
    return {name: one_line(fact, 2000) for name, fact in found.items() if fact}
