"""A list of snapshots, and the differences between two, as pages for a person."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...contracts.errors import one_line
from .numbers import MISSING, column_text
from .page import Block, Note, Table
from .summary import cell_text

_HEADINGS = ("name", "id", "from", "to", "symbols", "notes")


def snapshots_page(snapshots: Sequence[Mapping[str, Any]]) -> Iterator[Block]:
    lines = [
        [
            *column_text([one["name"], one.get("id", "")[:12] or None, one.get("start"), one.get("end")]),
            *column_text([one.get("symbol_count")], "symbols"),
            _notes(one),
        ]
        for one in snapshots
    ]
    none = Note("No snapshots. Make one with `crossquote snapshot create`.")
    yield Table(_HEADINGS, lines, [_HEADINGS.index("symbols")]) if lines else none


def differences_page(report: Mapping[str, Any], a: str, b: str) -> Iterator[Block]:
    sides = {"a": a, "b": b}
    yield {
        name: f"{report[side]['id'][:12]}, {report[side]['start']} to {report[side]['end']}"
        + (f"; alone holds {', '.join(only)}" if (only := report[f"only_in_{side}"]) else "")
        for side, name in sides.items()
    }
    # No digit is dropped, since the last may be the one that was revised.
    lines = [
        [one["symbol"], one["date"] or MISSING, f"{one['table']}.{one['field']}"]
        + [MISSING if one[side] is None else one_line(cell_text(one[side])) for side in sides]
        for one in report["revisions"]
    ]
    if lines:
        yield Table(("symbol", "date", "field", a, b), lines, numbers=(3, 4))
    for side, name in sides.items():
        yield from (Note(f"Only {name} holds {table}.") for table in report[f"tables_only_in_{side}"])
    total = f"Revised values: {report['revision_count']:,} ({len(lines):,} listed)."
    yield Note("The data is the same." if report["same"] else total)


def _notes(snapshot: Mapping[str, Any]) -> str:
    incomplete = snapshot.get("incomplete_count") or len(snapshot.get("incomplete", ()))
    notes = (
        snapshot.get("error"),
        snapshot.get("universe") and f"universe {snapshot['universe']}",
        f"{incomplete:,} incomplete" if incomplete else None,
        snapshot.get("made_up") and "made up",
    )
    return "; ".join(filter(None, notes))
