"""Segments, withheld counts, pair effects and trees with no gravity start, all in one comparison."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import Gravity, XGBoost, compare
from flowsim.core.fitting import Validation
from flowsim.core.fitting.borrowing import borrowed_weight
from tests.support.modes import modes

pytestmark = pytest.mark.usefixtures("frugal", "rough")

WORLD = modes(9, years=2, sizes={"car": (600, -0.3), "taxi": (90, -1.0)})  # Both are few enough to borrow.
KEY = ["origin", "destination", "period"]


def compared(trips, validation):
    """The comparison on the first fold alone."""
    counts = trips["trips"]
    data = WORLD.data(trips.assign(trips=counts.astype(str).where(counts >= 3, "1-2")))
    models = {"pairs": Gravity("doubly", pair_effects=True), "trees": XGBoost(start="none", rounds=3)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Validation, "split", lambda self, data, split=Validation.split: split(self, data)[:1])
        return compare(data, models, validation=validation, folds=2, rank_by="auc")


@pytest.mark.parametrize("validation", ["temporal", "destinations", "pairs"])
def test_held_out_flows_reach_no_fit(validation):
    trips = WORLD.trips.assign(trips=WORLD.trips["trips"] + 2 * (WORLD.trips["mode"] == "car"))  # No car is withheld.
    result = compared(trips, validation)
    assert result.borrowed["taxi"] > 0 < borrowed_weight(result.evaluation.folds[0].train.segment("car"))
    assert np.isfinite(result.fold_skill.query("segment == 'taxi'")["auc"]).all()
    before = result.predictions
    held_out = trips.set_index(["from", "to", "year"]).index.isin(before.set_index(KEY).index)
    other = np.random.default_rng(0).choice([1, 4, 900], len(trips))
    after = compared(trips.assign(trips=trips["trips"].mask(held_out, other)), validation).predictions
    assert not after["observed"].equals(before["observed"])
    pd.testing.assert_frame_equal(before.drop(columns="observed"), after.drop(columns="observed"), check_exact=True)
