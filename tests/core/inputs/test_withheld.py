"""Reading the range of each withheld count."""

import numpy as np
import pandas as pd
import pytest
from towns import cells, flows, read, told, zones

from flowsim.core import InputError, import_matrix
from flowsim.core.inputs.parsing.ranges import stated_range

LARGE = [("A", "B", "30"), ("B", "A", "12")]
OTHERS = [("A", "C"), ("B", "C"), ("C", "A"), ("C", "B")]


def ranges(data):
    """The least and the most that is withheld of each pair."""
    period, found = data.observed[-1], {}
    block, ids = period.snapshot.block(slice(0, 3)), period.snapshot.origins.ids
    rows = period.withheld.cells(block, period.usable(block))
    rows = rows.select(rows.is_withheld)
    for i, j, low, high, repeats in zip(*block.ends(rows.at), rows.low, rows.high, rows.repeats):
        found[ids[i] + ids[j]] = tuple(np.add(found.get(ids[i] + ids[j], (0, 0)), (low * repeats, high * repeats)))
    return found


@pytest.mark.parametrize(
    ("mark", "expected"),
    [
        *[(mark, (1, 4)) for mark in ("<5", "< 5", "<=4", "≤ 4", "Under 5", "4 or fewer", "1-4", "1 to 4", "[1–4]")],
        *[("0-4", (0, 4)), ("5 - 9", (5, 9)), ("1-<5", (1, 4)), ("<1,000", (1, 999)), ("<2", (1, 1))],
        *[("<0,5", (0.05, 0.45)), ("<1", (0.1, 0.9))],
    ],
)
def test_a_mark_states_its_range(mark, expected):
    data = read(zones(), flows(*LARGE, ("A", "C", mark)))
    assert ranges(data) == {"AC": pytest.approx(expected)}
    assert cells(data) == {("A", "B"): 30, ("B", "A"): 12} and not cells(data, kind="unknown")
    assert f"1 row ('{mark}' in 1 row)" in data.summary["Withheld counts"]


@pytest.mark.parametrize("text", ["5", "-1", "2019-01", "9-5", ">5", "<0", "*", "1-2-3"])
def test_other_text_states_no_range(text):
    assert stated_range(text) is None


def test_a_limit_includes_zero_unless_the_table_shows_its_zeros():
    marked = [(*pair, "<5") for pair in OTHERS[:3]]
    hidden = read(zones(), flows(*LARGE, *marked, ("C", "B", "<10")))
    assert ranges(hidden) == {"AC": (0, 4), "BC": (0, 4), "CA": (0, 4), "CB": (0, 9)} and "may be zero" in told(hidden)
    for last in ([("C", "B", "0")], []):
        assert set(ranges(read(zones(), flows(*LARGE, *marked, *last))).values()) == {(1, 4)}


def test_zeros_on_an_excluded_diagonal_are_not_shown_zeros():
    table = flows(*LARGE, *[(*pair, "<5") for pair in OTHERS], *[(place, place, "0") for place in "ABC"])
    assert set(ranges(read(zones(), table)).values()) == {(0, 4)}


@pytest.mark.parametrize("mark", ["*", -999, None])
def test_withheld_below_covers_marks_and_absent_rows(mark):
    table = flows(("A", "B", 30), ("B", "A", 12), ("A", "C", mark))
    assert ranges(read(zones(), table, withheld_below=6)) == dict.fromkeys(map("".join, OTHERS), (0, 5))
    assert ranges(read(zones(), table, withheld_below=6, absent="unknown")) == {"AC": (0, 5)}
    assert not read(zones(), table).has_withheld


def test_absent_rows_are_above_zero_where_zeros_are_listed():
    data = read(zones(), flows(*LARGE, ("A", "C", "0")), withheld_below=5)
    assert ranges(data) == dict.fromkeys(["BC", "CA", "CB"], (1, 4))


def test_summed_rows_keep_their_published_part_and_add_their_ranges():
    table = flows(*LARGE, ("A", "B", "<5"), ("A", "C", "1-4"), ("A", "C", "5-9"))
    data = read(zones(), table)
    assert cells(data) == {("A", "B"): 30, ("B", "A"): 12} and ranges(data) == {"AB": (1, 4), "AC": (6, 13)}
    found = ranges(read(zones(), table, withheld_below=5))
    assert (found["AB"], found["BA"], found["CB"]) == ((0, 4), (0, 4), (0, 8))


def test_a_limit_that_cannot_be_right_is_refused_or_warned_of():
    with pytest.raises(InputError, match="WITHHELD_BELOW is 0, but must be a positive number"):
        read(zones(), flows(*LARGE), withheld_below=0)
    with pytest.raises(InputError, match="needs FLOW_VALUE"):
        read(zones(), flows(*LARGE), withheld_below=5, flow_value=None)
    assert "has a smaller flow in 1 row, starting with 12" in told(read(zones(), flows(*LARGE), withheld_below=20))


@pytest.mark.parametrize("origins_in", ["rows", "columns"])
def test_an_imported_matrix_keeps_its_ranges(origins_in):
    matrix = pd.DataFrame([["-", 30, "<5"], [1.234, "-", "5-9"], [0, "*", "-"]], index=[*"ABC"], columns=[*"ABC"])
    table = import_matrix(matrix if origins_in == "rows" else matrix.T, origins_in=origins_in, decimal_mark="point")
    data = read(zones(), flows(*table.to_numpy().tolist()))
    assert ranges(data) == {"AC": (1, 4), "BC": (5, 9)}
    assert cells(data) == {("A", "B"): 30, ("B", "A"): 1.234} and set(cells(data, kind="unknown")) == {("C", "B")}
