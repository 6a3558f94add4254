"""Balancing a seed to the totals of one side or both."""

import numpy as np
import pytest
from towns import flows, read, zones

from flowsim.core.models.solver.balancing import balance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def snapshot_of(size, **keywords):
    columns = {name: keywords.pop(name) for name in ("lon", "lat") if name in keywords}
    return read(zones(range(size), **columns), flows((0, 1, 1)), **keywords).snapshot


def matrix(function, snapshot):
    return function(snapshot.block(slice(0, snapshot.shape[0])))


def sums(function, snapshot):
    blocks = [(pairs, function(pairs)) for pairs in map(snapshot.block, snapshot.runs())]
    return sum(p.by_origin(values) for p, values in blocks), sum(p.by_destination(values) for p, values in blocks)


def test_unequal_totals_rescale_the_destinations():
    snapshot = snapshot_of(2, intrazonal="include")
    balanced = balance(snapshot, lambda pairs: np.ones(pairs.shape), np.array([40.0, 60]), np.array([50.0, 51]))
    np.testing.assert_allclose(matrix(balanced, snapshot), [[19.80, 20.20], [29.70, 30.30]], atol=0.005)
    np.testing.assert_allclose(matrix(balanced, snapshot).sum(axis=0), np.array([50, 51]) * 100 / 101)


def test_one_side_is_scaled_and_a_total_with_no_seed_gets_no_flow():
    snapshot, seed = snapshot_of(3, intrazonal="include"), np.array([[1.0, 3, 0], [0, 0, 0], [2, 2, 0]])
    rows = balance(snapshot, lambda pairs: seed[pairs.i, pairs.j], np.array([8, 5, np.nan]))
    np.testing.assert_allclose(matrix(rows, snapshot), [[2, 6, 0], [0, 0, 0], [2, 2, 0]])
    columns = balance(snapshot, lambda pairs: seed[pairs.i, pairs.j], None, np.array([6.0, 0, 1]))
    np.testing.assert_allclose(matrix(columns, snapshot), [[2, 0, 0], [0, 0, 0], [4, 0, 0]])
    assert np.isneginf(rows.origin).tolist() == [False, True, False]
    assert np.isneginf(columns.destination).tolist() == [False, True, True]


@pytest.mark.parametrize("seed", [[[1, 1, 0], [1, 1, 0], [0, 0, 1]], [[1, 1, 1], [1, 1, 1], [0, 0, 1]]])
def test_totals_that_cannot_be_met_are_flagged_and_the_origins_kept(seed):
    snapshot, seed, sent = snapshot_of(3, intrazonal="include"), np.array(seed, float), np.array([10.0, 10, 30])
    balanced = balance(snapshot, lambda pairs: seed[pairs.i, pairs.j], sent, np.array([10.0, 30, 10]))
    assert not balanced.converged
    np.testing.assert_allclose(matrix(balanced, snapshot), [[2.5, 7.5, 0], [2.5, 7.5, 0], [0, 0, 30]], atol=0.01)


@pytest.mark.parametrize(("size", "decay"), [(60, 0.3), (60, 3.0), (300, 0.3), (600, 1.0)])
def test_clusters_under_steep_decay_converge(size, decay):
    random = np.random.default_rng(size)
    lon, lat = (random.uniform(0, 3, (6, 2))[np.arange(size) % 6] + random.normal(0, 0.03, (size, 2))).T
    snapshot, totals = snapshot_of(size, lon=lon, lat=lat), random.lognormal(3, 1, (2, size))
    balanced = balance(snapshot, lambda pairs: -decay * pairs.distance, *totals, log=True)
    assert balanced.converged
    rescaled = totals[1] * totals[0].sum() / totals[1].sum()
    np.testing.assert_allclose(sums(balanced, snapshot), [totals[0], rescaled], rtol=1e-6)


def test_a_long_chain_of_places_converges():
    snapshot, random = snapshot_of(3000, max_distance=2.5), np.random.default_rng(0)
    a, b = np.exp(random.normal(0, 0.2, (2, 3000)).cumsum(axis=1) / 5)
    totals = sums(lambda pairs: pairs.valid * a[pairs.i] * b[pairs.j] / pairs.distance, snapshot)
    balanced = balance(snapshot, lambda pairs: 1 / pairs.distance, *totals)
    np.testing.assert_allclose(sums(balanced, snapshot), totals, rtol=1e-6)


def test_a_seed_that_is_cached_in_float32_meets_its_totals_to_six_digits(monkeypatch):
    monkeypatch.setattr("flowsim.core.models.solver.balancing.MAX_FLOAT64_PAIRS", 0)
    random = np.random.default_rng(0)
    lon, lat = random.uniform(0, 3, (2, 200))
    snapshot, totals = snapshot_of(200, lon=lon, lat=lat), random.lognormal(3, 1, (2, 200))
    balanced = balance(snapshot, lambda pairs: pairs.distance**-3, *totals)
    assert balanced.converged
    rescaled = totals[1] * totals[0].sum() / totals[1].sum()
    np.testing.assert_allclose(sums(balanced, snapshot), [totals[0], rescaled], rtol=1e-6)
