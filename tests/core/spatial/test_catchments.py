"""Catchments, against sums by hand."""

import markets
import numpy as np
import pandas as pd
import pytest
from towns import TRIPS, ZONES, rows

from flowsim.core import InputError, allocate, catchments, flow_lines


def test_catchments():
    found = catchments(TRIPS.rename(columns={"flow": "predicted"}), ZONES, destination="03")
    assert rows(found[:2], "id", "destination", "total", "share", "runner_up", "chosen_share") == [
        ("01", 1, 100, 0.5, 3, 0.4),
        ("02", 1, 60, 0.5, 3, 0.5),
    ]
    assert found["runner_up"].isna().tolist() == [False, False, True, True]
    assert found.loc[3, ["destination", "share"]].isna().all()
    assert rows(catchments(TRIPS, ZONES, exclude_own=True)[:1], "destination", "share") == [(3, 0.8)]
    with pytest.raises(InputError, match="DESTINATION is '9'"):
        catchments(TRIPS, ZONES, destination=9)


def test_lines_that_were_cut_short_are_refused():
    places = markets.places_of(markets.market(towns=9, shops=7))
    towns = places["origins"]
    whole, cut = (allocate(**places, decay_value=2, max_lines=count) for count in (63, 62))
    pd.testing.assert_frame_equal(catchments(whole.lines, towns), catchments(cut.pairs, towns))
    for lines, origins in ((cut.lines, towns), (flow_lines(TRIPS, ZONES, max_lines=3), ZONES)):
        with pytest.raises(InputError, match="only the largest lines"):
            catchments(lines, origins)


@pytest.mark.parametrize("step", [1, -1])
def test_subtotals_of_any_name_are_left_out(step):
    counts = np.random.default_rng(0).integers(5, 90, (4, 5)) * (1 - np.eye(4, 5, -1, dtype=int))
    wide = pd.DataFrame(counts, ZONES["id"].rename("origin"), ["Mill", "Total Fitness", "Quay", "Park", "Dock"])
    with_sums = wide.assign(South=counts[:, 3:].sum(axis=1), Land=counts.sum(axis=1))
    with_sums.insert(3, "North", counts[:, :3].sum(axis=1))
    plain, summed = (
        each.reset_index().melt("origin", var_name="destination", value_name="flow").query("flow > 0")[::step]
        for each in (wide, with_sums)
    )
    found = catchments(summed, ZONES)
    assert found["total"].tolist() == counts.sum(axis=1).tolist()
    pd.testing.assert_frame_equal(found, catchments(plain, ZONES))


def test_small_counts_that_add_up_by_chance_are_kept():
    rng = np.random.default_rng(0)
    trips = pd.DataFrame({"origin": rng.integers(1, 5, 20_000), "destination": rng.integers(0, 4000, 20_000)})
    assert catchments(trips, ZONES)["total"].sum() == 20_000
