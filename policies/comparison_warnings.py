"""Words the warnings of a comparison."""

from collections.abc import Iterator, Sequence

from ..contracts.answer import Answer
from ..contracts.comparison import Compared
from ..contracts.errors import first_few
from .total_return_indices import total_return_index


def about_each(
    everyone: Sequence[Compared], disputed: Sequence[str], lacking: Sequence[Compared]
) -> Iterator[str]:
    """Warn of single instruments. Those in `lacking` have a period, relative or converted figure withheld."""
    if failed := [one.symbol or one.code for one in everyone if one.start is None]:
        yield f"Left out, each with its reason: {first_few(failed)}."
    if disputed:
        yield f"Vendors disagree on {first_few(disputed)}, so the correlations leave that out."
    if partial := [str(one.symbol) for one in everyone if one.status == "partial"]:
        yield f"Only partly read: {first_few(partial)}."
    if short := list(dict.fromkeys(str(one.symbol) for one in lacking if one.status == "available")):
        yield f"Some figures are withheld, each with its reason: {first_few(short)}."
    if alone := [str(one.symbol) for one in everyone if one.verdict == "single_source"]:
        yield f"No independent vendor checked {first_few(alone)}."
    if alone := [str(one.symbol) for one in everyone if one.events_verdict == "single_source"]:
        yield f"No second vendor checked the splits and distributions of {first_few(alone)}."


def about_all(
    answers: Sequence[Answer], everyone: Sequence[Compared], benchmark: Compared | None
) -> Iterator[str]:
    if len(currencies := {one.currency or "unknown" for one in everyone if one.start}) > 1:
        yield f"Each figure is in its own currency ({', '.join(sorted(currencies))}); none is converted."
    if len({(answer.actual_start, answer.actual_end) for answer in answers}) > 1:
        yield "Their first or last dates differ, so the figures are not over quite the same period."
    if len({answer.instrument.market == "US" for answer in answers}) > 1:
        also = " and beta, and raises the tracking error" if benchmark else ""
        yield f"US and Asian closes of one date are hours apart, which lowers their daily correlation{also}."


def _kinds(one: Compared) -> set[str]:
    return {figure.kind for figure in (*one.metrics.values(), *one.periods.values()) if figure.kind}


def about_kinds(everyone: Sequence[Compared], benchmark: Compared | None) -> str | None:
    if len({kind for one in everyone for kind in _kinds(one)}) < 2:
        return None
    if benchmark and _kinds(benchmark) == {"price"}:
        total = total_return_index(str(benchmark.symbol))
        return (
            f"A total return is measured against the price index {benchmark.symbol}, which leaves out "
            "dividends, so the excess return is too high by them."
            + (f" Its total-return index is {total}." if total else "")
        )
    indices = [str(one.symbol) for one in everyone if "price" in _kinds(one)]
    pairs = [f"{total} for {symbol}" for symbol in indices if (total := total_return_index(symbol))]
    mixed = "Kinds of return are mixed: a total return includes dividends, and a price index does not."
    return mixed + (f" The total-return index is {first_few(pairs)}." if pairs else "")
