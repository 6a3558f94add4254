"""Learned models on trips shorter than any that they saw, and on next to no data."""

import numpy as np
import pytest
from short_trips import POWER, SHIFT, town

from flowsim.core import FlowData, Ridge, compare
from flowsim.core.data import Holdout
from flowsim.core.models.lookup import as_model

pytestmark = pytest.mark.usefixtures("frugal")

MODELS = ("ridge", "xgboost", "xgboost_lognormal", "hurdle", "boosted_gravity", "adastem", "ensemble")


@pytest.mark.parametrize(("seed", "metres"), [(0, 50), (1, 10), (2, 1), (3, 0)])
def test_a_held_out_place_next_door_draws_within_three_times_the_truth(seed, metres):
    inputs, truth = town(seed, metres=metres, constrained=seed % 2)
    inputs["flows"].loc[truth[:, 1].argmin() * 10 + 1, "flow"] = 0  # A hurdle needs a zero.
    data = FlowData(**inputs)
    train = data.without(Holdout(destinations=np.arange(10) == 0))
    for name in MODELS:
        predicted = as_model(name).shared_fit(train).predict(data)["predicted"].to_numpy().reshape(truth.shape)
        assert 1 / 3 < predicted[0, 0] / truth[0, 0] < 3, name
        assert 1 / 3 < predicted[:, 0].sum() / truth[:, 0].sum() < 3, name


@pytest.mark.parametrize("seed", range(30))
def test_no_total_is_off_by_three_times_on_tiny_folds(seed):
    models = ["ridge", "boosted_gravity", ("xgboost", "xgboost_lognormal", "adastem", "ensemble")[seed % 4]]
    predictions = compare(FlowData(**town(seed, size=3)[0]), models).predictions
    ratios = predictions[models].sum() / predictions["observed"].sum()
    assert ratios.between(1 / 3, 3).all(), ratios.to_dict()


def test_the_gravity_fit_that_is_corrected_finds_the_true_decay():
    gravity = Ridge().fit(FlowData(**town(size=30, constrained=False)[0])).gravity_
    estimates = gravity.coefficients_["estimate"]
    assert estimates[["log_distance", "distance_shift"]].tolist() == pytest.approx([POWER, SHIFT], rel=0.15)
