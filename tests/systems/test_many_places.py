"""More pairs than a 32-bit integer can number. That is numpy 1's default integer on Windows."""

import numpy as np
import pandas as pd
import pytest
from markets import KM

from flowsim.core import FlowData, Gravity, allocate, catchments, compare, distances, flow_lines, predict, scenario

SIZE = 66_000  # Its square is past 2³², so an overflow gives both negative codes and wrong positive ones.
ROW = 300  # places, 1 km apart
LAST = SIZE - 1
FIELDS = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}


@pytest.fixture(scope="module")
def places():
    row, column = np.divmod(np.arange(SIZE), ROW)
    mass = np.random.default_rng(0).uniform(1, 3, SIZE)
    return pd.DataFrame({"id": np.arange(SIZE), "lon": column * KM, "lat": (row - row.mean()) * KM, "mass": mass})


@pytest.fixture(scope="module")
def flows(places):
    """Exactly mass × mass / km², between each place and the eight around it."""
    pairs = distances(places, "id", max_distance=1.5).astype({"origin": np.int64, "destination": np.int64})
    pairs = pairs[pairs["origin"] != pairs["destination"]].dropna()
    mass = places["mass"].to_numpy()
    return pairs.assign(flow=mass[pairs["origin"]] * mass[pairs["destination"]] / pairs["distance"] ** 2)


@pytest.fixture(scope="module", params=["cut-off", "costs", "listed"])
def data(request, places, flows):
    reach = {"cut-off": {"max_distance": 1.5}, "costs": {"costs": flows}, "listed": {"absent": "unknown"}}
    return FlowData(origins=places, origin_id="id", origin_mass="mass", flows=flows, **FIELDS, **reach[request.param])


def test_the_last_place_has_its_own_neighbours(flows):
    assert set(flows.query("origin == @LAST")["destination"]) == {LAST - 1, LAST - ROW, LAST - ROW - 1}


def test_a_fit_recovers_the_law(data):
    estimates = Gravity("production", std_errors="robust").fit(data).coefficients_["estimate"]
    assert estimates.to_dict() == pytest.approx({"destination:mass": 1, "log_distance": -2}, abs=1e-4)


def test_a_forecast_and_a_closure_reach_the_last_place(places, flows):
    data = FlowData(origins=places, origin_id="id", origin_mass="mass", flows=flows, **FIELDS, max_distance=1.5)
    result = compare(data, ["gravity"], validation="pairs", folds=2)
    assert result.score("cpc") > 0.999
    drawn = flows.query("destination == @LAST")["flow"].sum()
    assert predict(result).destination_totals["predicted"].iloc[-1] == pytest.approx(drawn, rel=0.01)
    assert scenario(result, close=LAST).destination_totals["change"].iloc[-1] == pytest.approx(-drawn, rel=0.01)


def test_an_allocation_keeps_every_origins_total(places):
    result = allocate(origins=places, origin_id="id", origin_mass="mass", decay_value=2, max_distance=1.5)
    np.testing.assert_allclose(result.origin_totals["predicted"], places["mass"], rtol=1e-5)


def test_the_tools_join_the_right_pairs(places, flows):
    largest = flows.loc[flows.groupby("origin")["flow"].idxmax()]
    assert list(catchments(flows, places)["destination"]) == list(largest["destination"])
    lines = flow_lines(flows, places, direction="two_way")
    assert len(lines) == len(flows) / 2 and lines["flow"].sum() == pytest.approx(flows["flow"].sum())
