"""Distances and blocks of pairs, against brute force."""

import numpy as np
import pytest
from markets import km
from pyproj import Geod
from worlds import TRAITS, data, world

from flowsim.core import FlowData
from flowsim.core.data import Holdout, Pairs
from flowsim.core.models.lookup import as_model
from flowsim.core.models.registry import MODELS

pytestmark = pytest.mark.usefixtures("frugal")


def from_blocks(snapshot, value):
    """A matrix of ``value`` on the valid pairs, and NaN on the others."""
    found = np.full(snapshot.shape, np.nan)
    for rows in snapshot.runs(25):
        block = snapshot.block(rows)
        pairs = block.select(block.valid)
        found[pairs.i, pairs.j] = value(block)[block.valid]
    return found


def from_list(snapshot, value):
    """The same from one list of all pairs, in a random order."""
    i, j = np.divmod(np.random.RandomState(0).permutation(np.prod(snapshot.shape)), snapshot.shape[1])
    pairs, found = Pairs(snapshot, i, j), np.empty(snapshot.shape)
    found[i, j] = np.where(pairs.valid, value(pairs), np.nan)
    return found


def true_distances(metric, starts, ends):
    if metric == "great_circle":
        return km(starts, ends)
    axes = ["_x", "_y"] if metric == "planar" else ["lon", "lat"]
    corners = np.broadcast_arrays(*starts[axes].to_numpy().T[:, :, None], *ends[axes].to_numpy().T)
    if metric == "planar":
        return np.hypot(corners[0] - corners[2], corners[1] - corners[3])
    return Geod(ellps="WGS84").inv(*corners)[2] / 1000


@pytest.mark.parametrize("metric", ["great_circle", "geodesic", "planar"])
@pytest.mark.parametrize("cutoff", [None, 12, 3])
@pytest.mark.parametrize("one_layer", [True, False])
def test_distances_and_their_stand_ins(metric, cutoff, one_layer):
    inputs = world(1, 20, None if one_layer else 15, 1, own=True, remote=True, distance=metric, max_distance=cutoff)
    starts = inputs["origins"]
    ends = inputs.get("destinations", starts)
    ends.loc[3, ["lon", "lat"]] = starts.loc[5, ["lon", "lat"]].to_numpy()
    for layer in (starts, ends):
        layer[["_x", "_y"]] = 100 * layer[["lon", "lat"]].to_numpy()
    starts["_area"] = np.where(starts["id"] < 4, np.pi * 9, np.nan)
    snapshot = FlowData(**inputs).snapshot

    wanted = true_distances(metric, starts, ends)
    reached = wanted <= (cutoff or np.inf)
    nearest = np.where(wanted > 1e-9, wanted, np.inf)[:, :-1].min(axis=1, keepdims=True)
    wanted = np.where(wanted > 1e-9, wanted, nearest / 2)
    if one_layer:
        wanted[range(4), range(4)] = 2
    wanted[~reached] = np.nan
    wanted[:, -1] = 1
    assert (snapshot.sparse_pairs is not None) == (cutoff == 3)
    for collect in (from_blocks, from_list):
        np.testing.assert_allclose(collect(snapshot, lambda pairs: pairs.distance), wanted, rtol=1e-7)


def test_a_cost_table_gives_each_period_its_costs_and_its_unreachable_pairs():
    inputs = world(costs="changing")
    costs = inputs["costs"] = inputs["costs"].assign(cost=lambda table: table["cost"] * (table["destination"] != 2))
    for observed in FlowData(**inputs, trusted_places=2).observed:
        table = costs[costs["period"] == observed.snapshot.period]
        wanted = table.pivot(index="origin", columns="destination", values="cost").to_numpy()
        wanted = np.where(wanted == 0, np.where(wanted > 0, wanted, np.inf).min(axis=1, keepdims=True) / 2, wanted)
        for collect in (from_blocks, from_list):
            np.testing.assert_allclose(collect(observed.snapshot, lambda pairs: pairs.distance), wanted)


@pytest.mark.parametrize("traits", [{"turnover": True, "remote": True}, {"max_distance": 4}], ids=["grid", "sparse"])
def test_every_model_predicts_the_same_for_blocks_and_for_lists(traits):
    flows = data(origins=14, destinations=None, own=True, level=2, **traits)
    train = flows.slice_periods(0, -1)
    for name in MODELS:
        predict = as_model(name).shared_fit(train).predictor(flows.snapshot)
        np.testing.assert_allclose(
            from_list(flows.snapshot, predict), from_blocks(flows.snapshot, predict), 1e-4, err_msg=name
        )


@pytest.mark.parametrize("trait", ["open and close", "unknown flows", "listed only", "changing costs", "cut-off"])
def test_each_period_and_fold_counts_its_own_usable_pairs(trait):
    flows = data(**TRAITS[trait])
    holdouts = [Holdout(destinations=np.arange(8) == hidden) for hidden in (1, 2)] + [Holdout(band=(0, 0.5))]
    for period in (each for part in (flows, *map(flows.without, holdouts)) for each in part.observed):
        usable = from_blocks(period.snapshot, period.usable) == 1
        assert period.usable_count == usable.sum()
        assert period.places_with_data("origin").tolist() == usable.any(axis=1).tolist()
        assert period.places_with_data("destination").tolist() == usable.any(axis=0).tolist()
