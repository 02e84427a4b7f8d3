"""The chart of a fund: its NAV beside its index, or a money fund's yields."""

from ...contracts.answer import Rows
from ...contracts.fund_answer import FundAnswer
from ..display import fund, summary
from .comparison import REBASED, comparison_chart
from .plotting import Chart, listed, plotted

_PLOTTED = ("columns", "rows", "plot", "notes", "names")


def fund_chart(answer: FundAnswer) -> Chart:
    facts = fund.figure_facts(answer)
    if answer.comparison:
        lines = comparison_chart(answer.comparison)
        drawn = {key: lines[key] for key in _PLOTTED}
        facts = {"lines": REBASED} | facts
    else:
        days = [
            [str(day), income, rate and round(rate * 100, 6)] for day, income, rate in answer.daily_yields
        ]
        rows = Rows.whole(("date", "income_per_10000", "seven_day_yield"), days)
        drawn = plotted(rows, "date", {"lines": ["seven_day_yield"], "bars": ["income_per_10000"]})
        facts = {"units": "seven_day_yield in % a year, income_per_10000 in CNY"} | facts
    tables = filter(None, (fund.period_table(answer.performance), fund.position_table(answer.holdings)))
    shown = list(map(listed, tables))
    notes = list(fund.period_notes(answer.performance))
    return {
        "title": fund.title(answer),
        "badges": [answer.status],
        "warnings": summary.notices(answer),
        "facts": summary.as_lines(facts | {"origin": answer.origin}),
        "instruments": {**shown[0], "tables": shown[1:], "notes": notes} if shown else None,
        **drawn,
    }
