"""One self-contained view for MCP hosts and for files, and the data that it draws."""

from ...contracts.answer import Answer, TableAnswer
from ...contracts.comparison import Comparison
from .document import page, write_chart
from .tables import answer_chart
from .views import Chart, comparison_chart, history_chart, table_chart

__all__ = ["Chart", "chart_of", "page", "table_chart", "write_chart"]


def chart_of(answer: Answer | Comparison | TableAnswer) -> Chart:
    if isinstance(answer, TableAnswer):
        return answer_chart(answer)
    return history_chart(answer) if isinstance(answer, Answer) else comparison_chart(answer)
