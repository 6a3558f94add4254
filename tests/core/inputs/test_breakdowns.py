"""Tables of flows that hold totals beside their parts."""

import markets
import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, InputError, catchments, flow_lines

INPUTS = markets.market()
FLOWS = INPUTS["flows"]


def split(flows, field, total, parts, seed=0):
    """Each row as random ``parts``, with a row for their ``total`` unless that is None."""
    random = np.random.default_rng(seed)
    counts = random.multinomial(flows["flow"], random.dirichlet([3] * len(parts), len(flows)))
    rows = [flows.assign(**{field: part, "flow": count}) for part, count in zip(parts, counts.T)]
    rows += [] if total is None else [flows.assign(**{field: total})]
    return pd.concat(rows, ignore_index=True).sample(frac=1, random_state=seed)


def assert_reads_as_clean(flows):
    for read, clean in zip(FlowData(**INPUTS | {"flows": flows}).observed, FlowData(**INPUTS).observed, strict=True):
        np.testing.assert_array_equal(read.flows.codes, clean.flows.codes)
        np.testing.assert_allclose(read.flows.values, clean.flows.values)
        assert not len(read.unknown)


@pytest.mark.parametrize(
    "total", ["Total", "TOTAAL", "All persons", "Both sexes", "T", "Persons", "T001038", 0, "Yhteensä", None]
)
def test_a_total_beside_its_parts_counts_once(total):
    assert_reads_as_clean(split(FLOWS, "sex", total, ["Men", "Women"]))


@pytest.mark.parametrize("totals", [("Total", "All ages"), (9, 99), (None, "Total"), ("Total", None)])
def test_two_breakdowns_count_once(totals):
    assert_reads_as_clean(split(split(FLOWS, "sex", totals[0], [1, 2]), "age", totals[1], [1, 2, 3], seed=1))


def test_withheld_parts_take_the_total_and_a_withheld_total_takes_the_parts():
    flows = split(FLOWS, "sex", "Total", ["Men", "Women"])
    is_total, from_first = flows["sex"] == "Total", flows["origin"] == "T1"
    withheld = (flows["flow"] > 0) & np.where(is_total, from_first, ~from_first & (flows["flow"] < 5))
    assert_reads_as_clean(flows.assign(flow=flows["flow"].mask(withheld)))


def test_a_total_of_the_periods_is_left_out():
    totals = FLOWS.groupby(["origin", "destination"], as_index=False)["flow"].sum()
    assert_reads_as_clean(pd.concat([FLOWS, totals.assign(year="Total")]))


@pytest.mark.parametrize(
    "shares", [{"car": 0.5, "bus": 0.3, "bike": 0.2}, {"Men": 0.5, "Women": 0.5}, {"All other": 0.7, "car": 0.3}]
)
def test_parts_that_only_look_like_a_total_are_summed(shares):
    assert_reads_as_clean(
        pd.concat(FLOWS.assign(mode=mode, flow=FLOWS["flow"] * share) for mode, share in shares.items())
    )


@pytest.mark.parametrize(("large", "small"), [("T", "F"), ("People", "Goods"), ("All day", "Single")])
def test_a_large_part_that_is_labelled_like_a_total_is_asked_about(large, small):
    flows = pd.concat([FLOWS.assign(kind=large), FLOWS.assign(kind=small, flow=FLOWS["flow"] // 4)])
    with pytest.raises(InputError, match=f"field 'kind': the rows of '{large}' may be totals"):
        FlowData(**INPUTS | {"flows": flows})


def test_the_tools_count_once_too():
    last = FLOWS.query("year == 2022")
    tables, towns = (last, split(last, "sex", "Total", ["M", "F"])), INPUTS["origins"]
    pd.testing.assert_frame_equal(*(catchments(flows, towns) for flows in tables))
    pd.testing.assert_frame_equal(*(flow_lines(flows, towns, destinations=INPUTS["destinations"]) for flows in tables))
