"""Flows within capacities, against general solvers of the entropy programme and of the maximum flow."""

import markets
import numpy as np
import pandas as pd
import pytest
from markets import matrix
from scipy.optimize import LinearConstraint, linprog, minimize

from flowsim.core import FlowData, InputError, allocate, compare, predict, scenario
from flowsim.core.data import snapshot as snapshots
from flowsim.core.inputs import read_geography
from flowsim.core.whatif import capacity as capacity_module
from flowsim.core.whatif.capacity import within_capacity

PLACES = markets.places_of(markets.market(towns=9, shops=7))
TOWNS, SHOPS = PLACES["origins"], PLACES["destinations"]
DEMAND = TOWNS["size"].sum()


def placed(weights, totals, capacity):
    """The flows as a matrix, and the placement."""
    snapshot = read_geography(**markets.places_of(markets.market(*weights.shape, years=1))).snapshot()
    placement = within_capacity(snapshot, lambda pairs: weights[pairs.i, pairs.j], capacity, totals)
    return placement(snapshot.block(slice(0, len(weights)))), placement


def sums_of_pairs(weights):
    """The pairs with a weight, and the matrices that sum them by origin and by destination."""
    i, j = np.nonzero(weights)
    return i, j, 1.0 * (i == np.arange(weights.shape[0])[:, None]), 1.0 * (j == np.arange(weights.shape[1])[:, None])


def least_entropy(weights, totals, capacity):
    i, j, by_origin, by_destination = sums_of_pairs(weights)
    seed = (totals[:, None] * weights / weights.sum(axis=1, keepdims=True))[i, j]
    found = minimize(
        lambda flows: (flows @ (np.log(flows / seed) - 1), np.log(flows / seed)),
        seed,
        jac=True,
        method="SLSQP",
        bounds=[(1e-12, None)] * len(seed),
        constraints=[
            LinearConstraint(by_origin, totals, totals),
            LinearConstraint(by_destination, ub=np.nan_to_num(capacity, nan=1e9)),
        ],
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    return found.x.reshape(weights.shape)


@pytest.mark.parametrize("seed", range(6))
def test_the_flows_are_those_of_the_entropy_programme(seed):
    random = np.random.default_rng(seed)
    weights, totals, capacity = random.lognormal(0, 1, (5, 4)), random.uniform(1, 3, 5), random.uniform(1, 4, 4)
    capacity *= 1.05 * totals.sum() / capacity.sum()
    capacity[: seed % 2] = np.nan
    flows, placement = placed(weights, totals, capacity)
    np.testing.assert_allclose(flows, least_entropy(weights, totals, capacity), atol=1e-5)
    assert not placement.unserved.any()


@pytest.mark.parametrize("seed", range(40))
def test_only_what_no_rearrangement_can_place_is_unserved(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 12, 2)
    weights = random.lognormal(0, random.choice([0.1, 2, 8]), shape) * (random.random(shape) < random.choice([0.3, 1]))
    weights[0, 0] = 1
    totals, capacity = random.lognormal(3, 1.5, shape[0]).round(), random.lognormal(0, 1, shape[1])
    capacity *= random.choice([0.3, 0.999, 1, 1.001, 1.5]) * totals.sum() / capacity.sum()
    capacity[random.random(shape[1]) < 0.1] = random.choice([0, np.nan])
    flows, placement = placed(weights, totals, capacity)
    i, _, *sums = sums_of_pairs(weights)
    most = -linprog(-np.ones(len(i)), np.vstack(sums), np.r_[totals, np.nan_to_num(capacity, nan=1e9)]).fun
    assert flows.sum() == pytest.approx(most, rel=1e-8, abs=1e-8)
    np.testing.assert_allclose(flows.sum(axis=1) + placement.unserved, totals, rtol=1e-9)
    assert not (flows.sum(axis=0) > capacity * (1 + 1e-10)).any()
    assert placement.full[placement.destination_factor < 1].all()


def test_a_shortage_falls_only_on_the_origins_that_have_no_other_choice():
    weights = np.array([[1.0, 0], [1, 0], [9, 1]])
    flows, placement = placed(weights, np.array([30.0, 10, 50]), np.array([20, np.nan]))
    np.testing.assert_allclose(flows, [[15, 0], [5, 0], [0, 50]], atol=1e-9)
    np.testing.assert_allclose(placement.unserved, [15, 5, 0])


def limited(seats, **settings):
    shops = SHOPS.assign(seats=seats)
    return allocate(**PLACES | {"destinations": shops}, destination_capacity="seats", **settings)


def test_blocks_that_are_sparse_or_not_kept_give_the_same_flows(monkeypatch):
    places = markets.places_of(markets.market(towns=40, shops=30, years=1))
    places["destinations"]["seats"] = 600
    settings = places | {"destination_capacity": "seats", "decay_value": 1, "max_distance": 4}
    sparse = allocate(**settings)
    assert sparse.snapshot.sparse_pairs is not None and sparse.origin_totals["unserved"].any()
    monkeypatch.setattr("flowsim.core.data.travel_costs.SPARSE_SHARE", 0)
    monkeypatch.setattr(snapshots, "BLOCK", 600)
    monkeypatch.setattr(capacity_module, "MAX_CACHED_SHARES", 600)
    pd.testing.assert_frame_equal(allocate(**settings).pairs, sparse.pairs, rtol=1e-7, atol=1e-7)


def test_allocate_moves_the_overflow_on(tmp_path):
    free = allocate(**PLACES, decay_value=2)
    seats = np.where(free.destination_totals["predicted"] > DEMAND / 7, DEMAND / 7, np.nan)
    result = limited(seats, decay_value=2)
    expected = least_entropy(matrix(free).to_numpy(), TOWNS["size"].to_numpy() / 100, seats / 100)
    np.testing.assert_allclose(matrix(result) / 100, expected, atol=1e-4)
    shops = result.destination_totals
    assert shops["full"].tolist() == np.isfinite(seats).tolist()
    assert not (shops["predicted"] > shops["capacity"]).any() and not result.origin_totals["unserved"].any()
    result.report(tmp_path / "report.html")
    assert "The largest full destinations" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "settings", [{"decay_value": 2}, {"method": "radiation"}, {"method": "gravity", "decay_value": 1}]
)
def test_allocate_says_what_is_unserved(settings):
    result = limited(DEMAND / 10, **settings)
    assert result.origin_totals["unserved"].sum() == pytest.approx(0.3 * DEMAND)
    assert result.total() == pytest.approx(0.7 * DEMAND)
    assert [each for each in result.warnings if "is unserved" in each]


@pytest.mark.parametrize("decay_value", [20, 40, 300])
def test_a_very_steep_decay_leaves_nothing_unserved_while_there_is_room(decay_value):
    result = limited(DEMAND / 6.9, decay="exponential", decay_value=decay_value)
    assert not result.origin_totals["unserved"].any() and result.total() == pytest.approx(DEMAND)
    assert (matrix(result).sum() <= DEMAND / 6.9 * (1 + 1e-9)).all()
    closure = scenario(result, close=1)
    assert closure.origin_totals["unserved"].sum() == pytest.approx(DEMAND * (1 - 6 / 6.9))


def test_the_mean_trip_is_matched_within_the_capacities():
    truth = limited(DEMAND / 6.5, decay_value=1.7)
    assert limited(DEMAND / 6.5, mean_distance=truth.mean_distance()).decay_value == pytest.approx(-1.7)


def test_fixed_totals_take_no_capacity():
    with pytest.raises(InputError, match="Leave out DESTINATION_CAPACITY"):
        limited(100, decay_value=2, constraint="doubly")


def test_a_forecast_keeps_to_the_capacities():
    inputs = markets.market()
    shops = inputs["destinations"] = inputs["destinations"].assign(seats=[10] + [None] * 11)
    fitted = compare(FlowData(**inputs, destination_capacity="seats"), ["gravity"])
    free, held = predict(fitted, destinations=shops.assign(seats=np.nan)), predict(fitted)
    wanted = np.asarray(matrix(free))
    assert wanted[:, 0].sum() > 20
    expected = least_entropy(wanted, wanted.sum(axis=1), shops["seats"].to_numpy(float))
    np.testing.assert_allclose(matrix(held), expected, rtol=1e-2, atol=1e-2)
    assert held.destination_totals.loc[0, ["predicted", "upper"]].tolist() == pytest.approx([10, 10])
    assert held.destination_totals["full"].tolist() == [True] + [False] * 11

    given = predict(fitted, destinations=shops.assign(taken=[None, 50] + [None] * 10), destination_total="taken")
    assert given.destination_totals["predicted"][:2].tolist() == pytest.approx([10, 50])
    assert not given.origin_totals["unserved"].any()
    with pytest.raises(InputError, match="above DESTINATION_CAPACITY for 1"):
        predict(fitted, destinations=shops.assign(taken=50), destination_total="taken")
    met = predict(fitted, destinations=shops.assign(taken=10), destination_total="taken")
    assert (met.total(), met.origin_totals["unserved"].sum()) == pytest.approx((120, 0))
