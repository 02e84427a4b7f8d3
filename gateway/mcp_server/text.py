"""An answer as compact text, warnings first: some hosts show the model nothing else."""

from ...contracts.answer import Answer
from .. import summary
from .tools import MAX_ROWS


def answer_text(answer: Answer) -> str:
    lines = [f"! {notice}" for notice in summary.notices(answer)]
    lines.append(summary.title(answer))
    lines += (f"{name}: {fact}" for name, fact in summary.facts(answer).items())
    rows = answer.rows
    if rows.truncated:
        lines.append(
            f"rows: {rows.returned} of {rows.total}, from offset {rows.offset}. Metrics cover them all. "
            f"For others, set offset and limit (up to {MAX_ROWS})."
        )
    if rows.data:
        lines.append(",".join(rows.columns))
        lines += (",".join(map(summary.cell_text, row)) for row in rows.data)
    return "\n".join(lines)
