"""The facts and the summary of a dataset, a statement or a query, in words for a person."""

from collections.abc import Mapping
from typing import Any

from ...contracts.answer import TableAnswer
from ...contracts.errors import counted, one_line
from ...policies.breadth import BANDS
from .numbers import percent, quantity
from .page import words
from .summary import source_text, units_text

_LABELS = {
    "is_final": "final",
    "stocks_by_pct_chg": "stocks by move",
    "amount_billion_cny": "amount",
}


def title(answer: TableAnswer) -> str:
    given = dict(answer.arguments)
    days = f"{given.pop('start')} to {given.pop('end')}" if {"start", "end"} <= set(given) else None
    subject = [str(given.pop(name)) for name in ("code", "pair", "date") if name in given]
    others = (f"{words(name)} {value}" for name, value in given.items())
    return one_line(", ".join(filter(None, (answer.name, *subject, days, *others))))


def facts(answer: TableAnswer) -> dict[str, str]:
    found = {"status": answer.status, "source": source_text(answer, readable=True)}
    return found | ({"as of": str(answer.as_of)} if answer.as_of else {})


def unit_facts(answer: TableAnswer) -> dict[str, str]:
    """Return the units as one fact, for a layout whose headings have no room for them."""
    return {"units": one_line(units_text(answer), 2000)} if answer.units else {}


def summary_facts(answer: TableAnswer) -> dict[str, str]:
    """Put each part of the summary into words. An item of a list has a line of its own."""
    found = {}
    for name, value in answer.summary.items():
        lines = _lines(name, value, answer)
        is_column = isinstance(value, Mapping) and "latest" in value  # and so keeps the vendor's spelling
        label = name if is_column else _LABELS.get(name, _label(name, answer))
        found[one_line(label)] = "\n".join(one_line(line, 2000) for line in lines) or "none"
    return found


def _label(name: str, answer: TableAnswer) -> str:
    column = answer.preview.largest
    return f"lowest {column}" if name == f"lowest_{column}" else words(name)


def _lines(name: str, value: Any, answer: TableAnswer) -> list[str]:
    units, ranked = answer.units, answer.preview.largest
    match name, value:
        case _, {"percentile": _}:
            return _percentile(value, units.get(name, ""))
        case _, {"latest": None}:
            return ["no value"]
        case _, {"latest": latest, "date": day, "source": source}:
            unit = units.get(name, "")
            figure = quantity(latest, unit) if unit.startswith("%") else f"{quantity(latest)}, {unit}"
            return [f"{figure} ({day}, {source})"]
        case _, {"date": day, "rate": rate}:
            return [f"{quantity(rate, units.get('rate', ''))} on {day}"]
        case "change_from_first", _:
            return [percent(value, signed=True)]
        case "amount_billion_cny", float():
            return [quantity(value, "billion CNY")]
        case "latest", {"date": day, "rows": rows} if f"sum_of_{ranked}" in value:
            total = quantity(value[f"sum_of_{ranked}"], units.get(ranked, ""))
            return [f"{counted(rows, 'row')} on {day}, whose {ranked} adds up to {total}"]
        case _, dict() if name == f"lowest_{ranked}":
            return [f"{who}: {quantity(size, units.get(ranked, ''))}" for who, size in value.items()]
        case "breadth", {"median_pct_chg": median, **counts}:
            return [f"{_counts(counts)}; median move {move_text(median)}"]
        case "stocks_by_pct_chg", _:
            return [f"{_band(band)}: {value[band]:,}" for band in reversed(BANDS) if band in value]
        case "top_gainers" | "top_losers", _:
            return [
                f"{label} {move_text(move)}{f' ({remark})' if remark else ''}"
                for label, move, remark in map(mover_of, value)
            ]
        case "best" | "worst", _:
            return list(map(_sector, value))
        case "limits" | "stocks" | "counts", dict():
            return [_counts(value)]
        case _, dict():
            return [f"{key}: {_plain(item)}" for key, item in value.items()]
    return [_plain(value)]


def move_text(in_percent: float) -> str:
    return percent(in_percent / 100, signed=True)


def mover_of(mover: Mapping[str, Any]) -> tuple[str, float, str]:
    """Return a stock's label, move and remark. Each vendor has its own names for the code and the move."""
    code, *others = mover.values()
    move = next(value for value in others if isinstance(value, int | float))
    label = " ".join(map(str, filter(None, (code, mover.get("name")))))
    return label, move, "no price limit" if mover.get("limit") else ""


def _band(band: str) -> str:
    return band if band == "flat" else band.replace(" or", "% or") if " or" in band else f"{band}%"


def _sector(sector: Mapping[str, Any]) -> str:
    stock = "".join(f"; {role} {sector[role]}" for role in ("leader", "laggard") if role in sector)
    return f"{sector['sector']} {move_text(sector['pct_chg'])} ({counted(sector['stocks'], 'stock')}{stock})"


def _percentile(figures: Mapping[str, Any], unit: str) -> list[str]:
    latest = f"{quantity(figures['latest'], unit)} on {figures['end']}"
    if figures["percentile"] is None:
        return [f"{latest}; no percentile, because {figures['reason']}"]
    days = f"{counted(figures['days'], 'day')} from {figures['start']}"
    left_out = f"; {counted(count, 'day')} left out" if (count := figures["days_left_out"]) else ""
    spread = ", ".join(f"{name} {quantity(figures[name], unit)}" for name in ("min", "median", "max"))
    return [f"{latest}, at percentile {figures['percentile']:g} of {days}", spread + left_out]


def _counts(counts: Mapping[Any, Any]) -> str:
    return ", ".join(f"{_plain(count)} {words(name)}" for name, count in counts.items())


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    return "unknown" if value is None else quantity(value) if isinstance(value, int | float) else str(value)
