"""Fewer rows of a long series. Each is a real row: none is merged or averaged."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from ...contracts.answer import Cell


def thinned(
    rows: Sequence[list[Cell]], drawn: Sequence[int], limit: int, pinned: Collection[int] = ()
) -> list[list[Cell]]:
    """Keeps both ends, the `pinned` rows, and each stretch's high, low and first unknown in each column."""
    if len(rows) <= limit:
        return list(rows)
    kept = {0, len(rows) - 1, *pinned}
    per_stretch = sum(2 + any(row[column] is None for row in rows) for column in drawn)
    stretches = max(1, (limit - len(kept)) // per_stretch)
    for start, end in pairwise(len(rows) * n // stretches for n in range(stretches + 1)):
        for column in drawn:
            cells = [(rows[at][column], at) for at in range(start, end)]
            known = [(cell, at) for cell, at in cells if isinstance(cell, int | float)]
            kept.update([min(known)[1], max(known)[1]] if known else [])
            kept.update([at for cell, at in cells if cell is None][:1])
    # Columns often peak together. The room that this leaves goes to evenly spaced rows.
    spare = limit - len(kept)
    kept.update(len(rows) * n // spare for n in range(spare))
    return [rows[at] for at in sorted(kept)]
