"""The sentences beside a comparison's tables. Figures that have the same note or reason share one.

`spelled` turns the names of figures into what is shown.
"""

from collections.abc import Callable, Iterator

from ...contracts.comparison import Compared, Comparison
from ...contracts.errors import first_few

_NAMED = 6


def reasons(comparison: Comparison, spelled: Callable[[str], str] = str) -> Iterator[str]:
    """Yield why each instrument falls short, and why its figures are withheld. Each cause is said once."""
    sharing: dict[tuple[str, str], list[str]] = {}
    for one in comparison.everyone:
        if one.reason:
            sharing.setdefault(("", one.reason.replace(f" {one.symbol},", " it,")), []).append(one.label)
        for reason, names in _grouped(one, "reason").items():
            if not (one.reason and all(name in one.metrics for name in names)):
                sharing.setdefault((f" {spelled(first_few(names, _NAMED))}", reason), []).append(one.label)
    for (figures, reason), labels in sharing.items():
        yield f"{', '.join(labels)}{figures}: {reason}"


def footnotes(comparison: Comparison, spelled: Callable[[str], str] = str) -> Iterator[str]:
    """Yield what the tables' figures rest on, and the notes of those that are given."""
    if any("sharpe" in one.metrics for one in comparison.everyone):
        yield f"sharpe: at a risk-free rate of {comparison.risk_free * 100:.6g}% a year"
    notes: dict[tuple[str, str], list[str]] = {}
    for one in comparison.everyone:
        for note, names in _grouped(one, "note").items():
            notes.setdefault((spelled(first_few(names, _NAMED)), note), []).append(one.label)
    for (names_text, note), labels in notes.items():
        who = "" if len(labels) == len(comparison.everyone) > 1 else f"{first_few(labels, _NAMED)} "
        yield f"{who}{names_text}: {note}"


def _grouped(one: Compared, field: str) -> dict[str, list[str]]:
    """Return each distinct note or reason, with the figures that have it."""
    excess = {
        f"{name} excess": figure
        for name, figure in one.period_excess.items()
        if one.periods[name].value is not None and getattr(figure, field) != getattr(one.periods[name], field)
    }
    found: dict[str, list[str]] = {}
    for name, figure in (one.metrics | one.periods | excess).items():
        if text := getattr(figure, field):
            found.setdefault(text, []).append(name)
    return found
