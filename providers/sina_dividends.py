"""Reads the cash and the new shares of a mainland stock's events from Sina's dividends page."""

from collections import defaultdict
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser
from typing import Annotated
from urllib.parse import parse_qs

from ..contracts.outcomes import invalid
from ..contracts.series import Factors
from .parsing import Day, Shape, between, check_codes, parse_rows

_TABLE = "sharebonus_1"
# The plan is for ten shares: bonus shares, shares from reserves, and yuan before tax.
_HEADINGS = ("分红方案(每10股)", "进度", "除权除息日", "送股(股)", "转增(股)", "派息(税前)(元)")
_CARRIED_OUT, _MISSING = "实施", "--"
_LARGEST_PAGE = 500_000  # bytes; a real one has a tenth of this

_PerTen = Annotated[float, between(-1e-9, 1e6)]


class _Plan(Shape):
    bonus: _PerTen
    from_reserves: _PerTen
    cash: _PerTen
    ex_date: Day


class _Table(HTMLParser):
    """This collects the dividends table's headings and cells, and the codes that its links name."""

    def __init__(self) -> None:
        super().__init__()
        self.headings: list[str] = []
        self.rows: list[list[str]] = []
        self.codes: set[str] = set()
        self.is_whole = self._is_inside = False
        self._cells: list[str] | None = None  # the list whose last item is being read

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self._is_inside = ("id", _TABLE) in attrs
        elif not self._is_inside:
            return
        elif tag == "tr":
            self.rows.append([])
        elif tag == "a":
            self.codes.update(parse_qs((dict(attrs).get("href") or "").partition("?")[2]).get("stockid", ()))
        elif tag in ("th", "td") and self.rows:
            self._cells = self.headings if tag == "th" else self.rows[-1]
            self._cells.append("")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("th", "td", "tr", "table"):  # the page closes a heading with </td>
            self._cells = None
        if tag == "table" and self._is_inside:
            self.is_whole, self._is_inside = True, False

    def handle_data(self, data: str) -> None:
        if self._cells is not None:
            self._cells[-1] += data.strip()


def with_dividends(factors: Factors, page: bytes, code: str) -> Factors:
    """Give each event the cash and the split of the plans that went ex on its day."""
    cash: dict[date, float] = defaultdict(float)
    shares: dict[date, float] = defaultdict(float)
    for plan in _plans(page, code):  # a special dividend can share the day of the usual one
        cash[plan.ex_date] += plan.cash / 10
        shares[plan.ex_date] += (plan.bonus + plan.from_reserves) / 10
    events = (
        replace(
            event,
            cash=round(cash[event.date], 8) or None,
            split=round(1 + shares[event.date], 8) if shares[event.date] else None,
            is_annotated=True,
        )
        for event in factors.events
    )
    return replace(factors, events=tuple(events))


def _around_table(page: bytes) -> bytes:
    """Cut off most of the page, which would take far longer to parse than the table."""
    if (named := page.find(f'id="{_TABLE}"'.encode())) < 0:
        return page
    head, end, _ = page[max(0, page.rfind(b"<", 0, named)) :].partition(b"</table>")
    return head + end


def _plans(page: bytes, code: str) -> list[_Plan]:
    table = _Table()
    try:
        table.feed(_around_table(page[:_LARGEST_PAGE]).decode("gb18030", "replace"))
    except (AssertionError, ValueError):  # how the parser rejects some declarations and character numbers
        raise invalid("the dividends page cannot be read") from None
    if not table.is_whole or tuple(one for one in table.headings if one in _HEADINGS) != _HEADINGS:
        raise invalid("the dividends page lacks its table, or the table has other columns")
    check_codes(table.codes, code)
    # A row with the same notice day and plan as another is a repeat, and no second payout.
    done = {tuple(row[:6]) for row in table.rows if row[4:5] == [_CARRIED_OUT] and _MISSING not in row[5:6]}
    names = ("announced", "bonus", "from_reserves", "cash", "status", "ex_date")
    return parse_rows(_Plan, (dict(zip(names, row, strict=False)) for row in sorted(done)))
