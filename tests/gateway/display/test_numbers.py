"""A number as a person sees it never reads as another."""

import pytest
from crossquote.contracts.errors import counted
from crossquote.gateway.display.numbers import column_text, percent, quantity


@pytest.mark.parametrize(
    ("cells", "unit", "shown"),
    [
        ([36_400_000_000.0, None], "CNY", ["36,400,000,000", "-"]),
        ([1234.5, 2.25], None, ["1,234.50", "2.25"]),
        ([2024, 600519, 20240930.0], None, ["2024", "600519", "20240930"]),
        ([0.1, 0.0279], "fraction", ["10.00", "2.79"]),
        ([1.5, 0.00000012], None, ["1.50000000", "0.00000012"]),
        ([2**63 - 1], None, ["9223372036854775807"]),
        (["000001", 1e-30], None, ["000001", "1e-30"]),
    ],
)
def test_a_column(cells, unit, shown):
    assert column_text(cells, unit) == shown


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (0.015, "fraction", "1.5%"),
        (1.5, "percent", "1.5%"),
        (3.15, "% a year", "3.15% a year"),
        (5, "10,000 CNY", "5 (in 10,000 CNY)"),
        (None, "CNY", "-"),
    ],
)
def test_a_figure_has_its_unit(value, unit, shown):
    assert quantity(value, unit) == shown


@pytest.mark.parametrize(("fraction", "shown"), [(0.1234, "+12.34%"), (-0.00002, "-0.002%"), (0.0, "0.00%")])
def test_a_small_return_is_not_shown_as_none(fraction, shown):
    assert percent(fraction, signed=True) == shown


def test_a_count_agrees_with_its_noun():
    assert [counted(n, "day") for n in (0, 1, 1200)] == ["0 days", "1 day", "1,200 days"]
    assert [counted(n, "day is", "days are") for n in (1, 2)] == ["1 day is", "2 days are"]
