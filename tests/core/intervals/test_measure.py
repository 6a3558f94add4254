"""The tests behind the intervals keep an even sample of errors, and free each fold's working data."""

import gc
import weakref
from dataclasses import dataclass

import markets
import numpy as np

from flowsim.core import Gravity
from flowsim.core.fitting.evaluation import Evaluation
from flowsim.core.fitting.folds import Validation
from flowsim.core.intervals import reservoir
from flowsim.core.intervals.measure import measure_forecasts, measure_new_places
from flowsim.core.models.baselines import Persistence


def test_a_reservoir_keeps_the_lowest_draws_of_each_size_and_exact_totals(monkeypatch):
    (fold,) = Validation("temporal").split(markets.data(towns=40, shops=30))
    evaluation, test = Evaluation([fold], {"gravity": Gravity()}), fold.tests[0]
    monkeypatch.setattr("flowsim.core.data.snapshot.BLOCK", 100)

    everyone = {"origin": np.ones(40, bool), "destination": np.ones(30, bool)}

    def filled():
        errors = reservoir.ErrorReservoir(test, 1, everyone, mean_flow=10, salt=0)
        errors.fill(evaluation.map(errors.summarise))
        return errors

    everything = filled().pairs
    monkeypatch.setattr(reservoir, "PAIRS_PER_BIN", 2)
    sampled = filled()
    assert len(everything.draw) == 40 * 30
    for size_bin in np.unique(everything.size_bin):
        lowest = np.sort(everything.draw[everything.size_bin == size_bin])[:2]
        np.testing.assert_array_equal(sampled.pairs.draw[sampled.pairs.size_bin == size_bin], lowest)
    np.testing.assert_allclose(sampled.totals["origin"].observed, test.observed.totals("origin"))


def test_a_fit_on_the_same_periods_is_not_repeated():
    data = markets.data().for_one_run()
    first, again, other = (Gravity().shared_fit(data.slice_periods(*ends)) for ends in ((0, 2), (0, -1), (1, 2)))
    assert first is again and first is not other


def test_each_folds_training_data_is_freed_before_the_next_is_fitted():
    earlier, alive = [], []

    @dataclass(eq=False)
    class Watched(Gravity):
        def _fit(self, train):
            gc.collect()
            alive.append(sum(reference() is not None for reference in earlier))
            earlier.append(weakref.ref(train))
            super()._fit(train)

    data, validation = markets.data().for_one_run(), Validation("none")
    measure_forecasts(data, None, validation, [], Watched(), Persistence())
    measure_new_places(data, None, validation, [], Watched(), Gravity("production"))
    assert len(alive) == 2 + 3 + 3 and not any(alive)  # two forecast dates, and three folds of each side
