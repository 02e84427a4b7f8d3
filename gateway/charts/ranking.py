"""Charts of named values: a day's breadth, its sectors, and a table's largest rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...contracts.answer import TableAnswer
from ...policies.breadth import BANDS
from ...policies.table_rows import day_in, number
from ..display.table_summary import move_text, mover_of
from .plotting import Chart

_EACH_END = 15  # bars
_NAME_COLUMNS = ("name", "industry", "sector", "con_name", "con_code")


def ranking_of(answer: TableAnswer) -> Chart:
    """Return the parts of the chart that draw the answer as named bars, or none if it is not drawn so."""
    if "stocks_by_pct_chg" in answer.summary:
        return _breadth(answer.summary)
    if "best" in answer.summary and {"rank", "sector", "pct_chg"} <= set(answer.rows.columns):
        return _sectors(answer)
    column = answer.preview.largest
    is_ranked = column in answer.rows.columns and answer.plot and answer.plot.bars == column
    return _largest(answer) if is_ranked else {}


def _bar(label: object, value: float, text: str, detail: str = "", tone: str | None = None) -> Chart:
    tone = ("down" if value < 0 else "up") if tone is None else tone
    return {"label": str(label), "value": value, "text": text, "detail": detail, "tone": tone}


def _figures(*figures: tuple[str, object, str]) -> list[Chart]:
    return [{"name": name, "value": str(value), "detail": detail} for name, value, detail in figures]


def _breadth(summary: Mapping[str, Any]) -> Chart:
    counts, limits = summary["breadth"], summary.get("limits")
    bars = []
    for band in reversed(BANDS):
        stocks = summary["stocks_by_pct_chg"].get(band, 0)
        bars.append(_bar(band, stocks, f"{stocks:,}", tone=band.split()[0]))
    figures = _figures(
        ("advancers", f"{counts['advancers']:,}", f"{limits['limit_up']} at the limit" if limits else ""),
        ("decliners", f"{counts['decliners']:,}", f"{limits['limit_down']} at the limit" if limits else ""),
        (
            "unchanged",
            f"{counts['unchanged']:,}",
            f"{counts['unknown']} unknown" if counts["unknown"] else "",
        ),
        ("median move", move_text(counts["median_pct_chg"]), ""),
    )
    moves = map(mover_of, (*summary["top_gainers"], *reversed(summary["top_losers"])))
    movers = [_bar(label, move, move_text(move), remark) for label, move, remark in moves]
    rankings = [
        {"title": "Stocks by their move in %", "bars": bars},
        {"title": "Largest moves", "bars": movers},
    ]
    return {"figures": figures, "rankings": [one for one in rankings if one["bars"]]}


def _sectors(answer: TableAnswer) -> Chart:
    ranked = [row for row in answer.rows.records() if row["rank"]]
    shown, bars = _both_ends(ranked), []
    for row in shown:
        move = number(row["pct_chg"]) or 0.0
        role = "laggard" if move < 0 else "leader"
        stock, its_move = row.get(f"{role}_name") or row.get(role), number(row.get(f"{role}_pct_chg"))
        details = [f"{row['stocks']} stocks"] if "stocks" in row else []
        details += [f"{stock} {move_text(its_move)}"] if stock and its_move is not None else []
        bars.append(_bar(row["sector"], move, move_text(move), ", ".join(details)))
    return _one("Mean move of each sector's stocks", bars, f"the best and worst {_EACH_END}", len(ranked))


def _largest(answer: TableAnswer) -> Chart:
    column, dated_by, records = answer.preview.largest, answer.preview.latest, answer.rows.records()
    last = max((str(row.get(dated_by) or "") for row in records), default="")
    names = [name for name in _NAME_COLUMNS if name in answer.rows.columns]
    valued = [
        (value, next(filter(None, map(row.get, names)), ""))
        for row in records
        if str(row.get(dated_by) or "") == last and (value := number(row[column])) is not None
    ]
    if not (names and valued):
        return {}
    valued.sort(key=lambda pair: -pair[0])
    is_signed = valued[-1][0] < 0
    shown = _both_ends(valued) if is_signed else valued[: 2 * _EACH_END]
    bars = (_bar(name, value, f"{value:,.2f}", tone=None if is_signed else "") for value, name in shown)
    title = ", ".join(filter(None, (column, answer.units.get(column), str(day_in(last) or last))))
    which = f"the highest and lowest {_EACH_END}" if is_signed else f"the largest {2 * _EACH_END}"
    return _one(title, bars, which, len(valued))


def _both_ends(ranked: Sequence[Any]) -> Sequence[Any]:
    return ranked if len(ranked) <= 2 * _EACH_END else [*ranked[:_EACH_END], *ranked[-_EACH_END:]]


def _one(title: str, bars: Iterable[Chart], which: str, total: int) -> Chart:
    drawn = list(bars)
    title += f": {which} of {total:,}" if len(drawn) < total else ""
    return {"rankings": [{"title": title, "bars": drawn}]} if drawn else {}
