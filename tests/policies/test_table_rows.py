"""The numbers of a vendor that sends every cell as text."""

from crossquote.policies.table_rows import typed
from crossquote.providers.catalog import Catalog
from hypothesis import given
from hypothesis import strategies as st

VALUATION = Catalog([]).tables("valuation")["baostock"]
MEANINGS = {"1.5": 1.5, "-0.25": -0.25, "12": 12, "": None, None: None, 3.5: 3.5}
STAY_TEXT = [
    "1.5,2.5",
    "1.5,",
    ",1.5",
    "nan",
    "1e5",
    "1_0.5",
    " 1.5",
    "1.5\n",
    "1.",
    "１.５",
    "9" * 19 + ".5",
]


@given(st.lists(st.sampled_from(["1.5", "-0.25"] * 10 + [*MEANINGS, *STAY_TEXT]), max_size=4))
def test_a_cell_is_read_the_same_whatever_its_column_holds(cells):
    read = [row["peTTM"] for row in typed(VALUATION, [{"peTTM": cell} for cell in cells])]
    assert list(map(repr, read)) == [repr(MEANINGS.get(cell, cell)) for cell in cells]
