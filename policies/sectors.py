"""Gives each industry's move on one day, as the plain mean of its stocks' moves."""

from collections.abc import Mapping, Sequence
from datetime import date
from statistics import fmean, median
from typing import Any

from ..contracts.market import IndustryList
from ..contracts.notices import Notice
from .table_rows import Record, number

COLUMNS = (
    "date rank sector pct_chg median_pct_chg stocks advancers decliners left_out "
    "leader leader_name leader_pct_chg laggard laggard_name laggard_pct_chg classification list_date"
)
FEWEST_TO_RANK = 5  # stocks

_SHOWN = 5
_SMALL_SHOWN = 2


def sector_rows(stocks: Sequence[Record], listed: IndustryList, day: date) -> list[Record]:
    """Return the ranked sectors, the best first, then the small ones, then the stocks without an industry."""
    members: dict[str | None, list[Record]] = {}
    for stock in stocks:
        members.setdefault(listed.industries.get(str(stock.get("ts_code"))), []).append(stock)
    shared = {"date": str(day), "classification": listed.classification, "list_date": str(listed.day)}
    rows = [{**shared, "sector": sector, **_figures(its)} for sector, its in members.items()]
    rows.sort(key=lambda row: (row["sector"] is None, not _is_ranked(row), -_move(row), str(row["sector"])))
    return [row | {"rank": place if _is_ranked(row) else None} for place, row in enumerate(rows, start=1)]


def _move(record: Record) -> float:
    return number(record.get("pct_chg")) or 0.0


def _is_ranked(row: Record) -> bool:
    return row["sector"] is not None and (number(row["stocks"]) or 0) >= FEWEST_TO_RANK


def _figures(stocks: Sequence[Record]) -> Record:
    """Measure a sector without its stocks that have no limit, since one that triples would carry it."""
    counted = (one for one in stocks if number(one.get("pct_chg")) is not None and one.get("limit") != "none")
    ordered = sorted(counted, key=_move)
    moves = list(map(_move, ordered))
    figures: Record = {
        "pct_chg": round(fmean(moves), 4) if moves else None,
        "median_pct_chg": round(median(moves), 4) if moves else None,
        "stocks": len(moves),
        "advancers": sum(move > 0 for move in moves),
        "decliners": sum(move < 0 for move in moves),
        "left_out": len(stocks) - len(moves),
    }
    for role, stock in (("leader", ordered[-1]), ("laggard", ordered[0])) if ordered else ():
        figures |= {
            role: stock["ts_code"],
            f"{role}_name": stock.get("name"),
            f"{role}_pct_chg": _move(stock),
        }
    return figures


def sector_summary(rows: Sequence[Record]) -> dict[str, Any]:
    """Describe the rows of `sector_rows`. No sector is among both the best and the worst."""
    ranked = [row for row in rows if row["rank"]]
    best = ranked[: min(_SHOWN, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][::-1][:_SHOWN]
    unclassified = [row for row in rows if row["sector"] is None]
    return {
        "weighting": "equal",
        "classification": f"{rows[0]['classification']}, as listed on {rows[0]['list_date']}",
        "counts": {
            "sectors": len(rows) - len(unclassified),
            "ranked": len(ranked),
            "stocks": _total(rows, "stocks") - _total(unclassified, "stocks"),
            "without_industry": _total(unclassified, "stocks"),
            "left_out": _total(rows, "left_out"),
        },
        "best": [_shown(row, "leader") for row in best],
        "worst": [_shown(row, "laggard") for row in worst],
    }


def sector_notices(rows: Sequence[Record]) -> list[Notice]:
    """Say what the ranking leaves out, and name the small sectors that would have led or trailed it."""
    ranked, texts = [_move(row) for row in rows if row["rank"]], []
    if small := [row for row in rows if row["sector"] and not row["rank"]]:
        beyond = [row for row in small if not ranked or not ranked[-1] <= _move(row) <= ranked[0]]
        beyond = sorted((row for row in beyond if row["stocks"]), key=lambda row: -abs(_move(row)))
        texts.append(f"Sectors of fewer than {FEWEST_TO_RANK} stocks have no rank.")
        if named := [
            f"{row['sector']} {_move(row):+.2f}% (of {row['stocks']})" for row in beyond[:_SMALL_SHOWN]
        ]:
            texts[0] += f" They include {' and '.join(named)}."
    if _total(rows, "left_out"):
        texts.append("Stocks that had no price limit, such as new listings, are left out.")
    return [Notice("remark", text) for text in texts]


def _total(rows: Sequence[Record], column: str) -> int:
    return sum(int(number(row[column]) or 0) for row in rows)


def _shown(row: Mapping[str, Any], role: str) -> dict[str, Any]:
    stock = " ".join(filter(None, (row[role], row.get(f"{role}_name"), f"{row[f'{role}_pct_chg']:+.2f}%")))
    return {
        "sector": row["sector"],
        "pct_chg": round(row["pct_chg"], 2),
        "stocks": row["stocks"],
        role: stock,
    }
