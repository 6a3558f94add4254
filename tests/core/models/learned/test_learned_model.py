"""What all learned models share: the sample of pairs, the skipping of pairs, and the rows."""

from dataclasses import dataclass

import numpy as np
import pytest
from panels import appeal, events, panel
from worlds import data, predicted

from flowsim.core import Gravity, Ridge, compare
from flowsim.core.models.learned import base as learned
from flowsim.core.models.learned import sampling

pytestmark = pytest.mark.usefixtures("frugal")


def test_weighted_sums_of_a_sample_are_unbiased(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_FLOWS", 30)
    monkeypatch.setattr(sampling, "MIN_ZEROS", 10)
    whole = data(origins=30, destinations=30, periods=1, level=0.5, unknown=0.1)
    observed, base = whole.observed[0], Gravity().fit(whole)
    grid = whole.snapshot.block(slice(0, 30))
    known, flow, distance = observed.usable(grid), grid.lookup(observed.flows), grid.distance

    def sums(i, j, weight):
        return np.array([np.ones(len(i)), flow[i, j], flow[i, j] == 0, distance[i, j]]) @ weight

    samples = [sampling.draw_sample(whole.with_validation("pairs", seed), base) for seed in range(200)]
    for draws in ([sample.fit[0] for sample in samples], [sample.check[0] for sample in samples]):
        assert all(known[d.i, d.j].all() and (d.flow == flow[d.i, d.j]).all() and len(d.i) < 200 for d in draws)
        estimates = np.array([sums(d.i, d.j, d.weight) for d in draws])
        error = estimates.mean(axis=0) - sums(*np.nonzero(known), np.ones(known.sum()))
        assert (np.abs(error) < 4 * estimates.std(axis=0) / np.sqrt(len(draws))).all()


def test_skipping_negligible_pairs_costs_no_skill_and_keeps_the_total(monkeypatch):
    inputs, mean = appeal(0, 70, 70)
    counts = events(3 * mean**2 / np.mean(mean**2), 2, np.random.RandomState(0))
    models = ["xgboost", "hurdle", "boosted_gravity"]
    whole = compare(panel(inputs, counts), models)
    monkeypatch.setattr(learned, "SKIP_FROM", 0)
    skipping = compare(panel(inputs, counts), models)
    for model in models:
        assert skipping.tested(model).skip_below_ > whole.tested(model).skip_below_ == 0
        # The first stage of boosted_gravity skips too, so its trees are grown on other features and differ by chance.
        assert skipping.score("cpc", model) > whole.score("cpc", model) - (0.005 if "boosted" in model else 0.002)
        assert skipping.predictions[model].sum() == pytest.approx(whole.predictions[model].sum(), rel=0.01)


def test_models_that_correct_different_gravity_models_share_no_rows():
    @dataclass(eq=False)
    class ExponentialRidge(Ridge):
        def _gravity_model(self):
            return Gravity(decay="exponential")

    alone = predicted(ExponentialRidge(), data())
    shared = data().for_one_run()
    assert not np.allclose(predicted(Ridge(), shared), alone)
    assert np.array_equal(predicted(ExponentialRidge(), shared), alone)
