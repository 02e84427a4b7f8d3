"""Numbers as a person reads them. Rounding never turns one that is not zero into zero."""

from collections.abc import Sequence
from decimal import Decimal

from ...contracts.answer import Cell
from ...contracts.errors import one_line

MISSING = "-"
_MOST_DECIMALS = 6
_SMALLEST, _LARGEST = Decimal("1e-12"), Decimal("1e40")  # beyond these, a number has an exponent
_LARGEST_LABEL = 99_999_999  # a date written as a number, which is longer than a code or a year
_LONGEST_TEXT = 400


def column_text(
    cells: Sequence[Cell], unit: str | None = None, *, least: int = 0, most: int = _MOST_DECIMALS
) -> list[str]:
    """Write a column's numbers with the same decimals: those that they have, from `least` to `most`.

    The unit `fraction` is written in percent. Without a unit, whole numbers may be codes, years or ids, so
    they get no separators.
    """
    shift = 2 if unit == "fraction" else 0
    values = [cell if cell is None or isinstance(cell, str) else _exact(cell, shift) for cell in cells]
    plain = [value for value in values if isinstance(value, Decimal) and _SMALLEST <= abs(value) < _LARGEST]
    needed = max((len(f"{value:f}".partition(".")[2].rstrip("0")) for value in plain), default=0)
    smallest = min(map(abs, plain), default=Decimal(1))
    # The smallest keeps two digits.
    decimals = max(least, min(needed, max(most, 1 - smallest.adjusted()) if smallest < 1 else most))
    is_large = any(isinstance(cell, float) and abs(cell) > _LARGEST_LABEL for cell in cells)
    form = f"z{',' if unit is not None or needed or is_large else ''}.{decimals}f"

    def text(value: Decimal | str | None) -> str:
        if value is None:
            return MISSING
        if isinstance(value, str):
            return one_line(value, _LONGEST_TEXT)
        return format(value, form if not value or _SMALLEST <= abs(value) < _LARGEST else ".6g")

    return list(map(text, values))


def _exact(number: float, shift: int) -> Decimal:
    value = Decimal(number if isinstance(number, int) else repr(float(number)))
    return value.scaleb(shift) if shift else value


def unit_text(unit: str) -> str:
    """Return the unit in which `column_text` writes numbers of this declared unit."""
    return "%" if unit in ("fraction", "percent") else unit


def quantity(value: Cell, unit: str = "", *, least: int = 0) -> str:
    """Write one figure with its unit, as in "1,234.50 CNY" or "1.45% a year"."""
    (text,), shown = column_text([value], unit, least=least), unit_text(unit)
    if value is None or not shown:
        return text
    if shown[0].isdigit():  # "5 10,000 CNY" would read as one number
        return f"{text} (in {shown})"
    return f"{text}{shown}" if shown.startswith("%") else f"{text} {shown}"


def percent(fraction: float | None, *, signed: bool = False, decimals: int = 2) -> str:
    if fraction is None:
        return MISSING
    if abs(fraction) >= _SMALLEST and not round(fraction * 100, decimals):
        decimals = -_exact(fraction, 2).adjusted()
    return format(fraction, f"{'+' if signed and fraction else ''}z.{decimals}%")
