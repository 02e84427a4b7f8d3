"""One self-contained view for MCP hosts and for files, and the data that it draws."""

from .document import page, write_chart
from .views import Chart, comparison_chart, history_chart, table_chart

__all__ = ["Chart", "comparison_chart", "history_chart", "page", "table_chart", "write_chart"]
