"""The XGBoost learner's grid search, early stopping and dropping of features."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from worlds import rows_of

from flowsim.core.models.learners.boosting import Problem, boost, boost_until_no_gain
from flowsim.core.models.learners.xgb import XGBoostLearner
from flowsim.core.runtime import Monitor, monitored

pytestmark = pytest.mark.usefixtures("frugal")


@pytest.fixture(scope="module")
def interaction():
    """Counts that are large where the first two features have one sign. The third is noise."""
    random = np.random.RandomState(0)
    features = random.choice([-1, 1], (600, 3), p=[0.4, 0.6])
    return rows_of(features), random.poisson(np.where(features[:, 0] == features[:, 1], 30, 2)) * 1.0, np.ones(600)


def test_the_grid_search_picks_trees_deep_enough_for_an_interaction(interaction):
    grid = {"max_depth": [1, 2], "eta": [0.3, 0.5]}
    tables = XGBoostLearner(rounds=20, grid=grid).fit(*interaction).tables()
    table = tables["grid"]
    assert table[list(grid)].to_numpy().tolist() == [[1, 0.3], [1, 0.5], [2, 0.3], [2, 0.5]]
    assert table["chosen"].tolist() == (table["score"] == table["score"].min()).tolist()
    assert table["score"][2:].max() < table["score"][:2].min() / 3
    assert tables["rounds"]["validation"].min() < table["score"][:2].min() / 3


def test_boosting_ends_at_the_round_with_the_least_validation_loss(interaction):
    tables = XGBoostLearner().fit(*interaction).tables()
    rounds = tables["rounds"].set_index("round")
    assert rounds["training"].is_monotonic_decreasing and len(rounds) < 100
    assert tables["settings"].set_index("setting").loc["rounds", "value"] == rounds["validation"].idxmin()


@pytest.mark.parametrize("drop", [False, True])
def test_noise_has_no_importance_and_can_be_dropped(interaction, drop):
    rows, target, _ = interaction
    learner = XGBoostLearner(drop_features=drop).fit(*interaction)
    table = learner.tables()["importance"].set_index("feature")
    assert table["importance"][["x0", "x1"]].sum() == pytest.approx(1, abs=0.01)
    assert set(table.index[table["dropped"]]) == ({"x2", "gravity"} if drop else set())
    assert learner.predict(rows) == pytest.approx(np.where(target > 12, 30, 2), rel=0.35)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("chance", [{"subsample": 0.6, "colsample_bynode": 0.7}, {"booster": "dart", "rate_drop": 0.3}])
def test_a_refit_that_keeps_pace_with_early_stopping_equals_a_later_one(interaction, chance, threads):
    rows, target, weight = interaction
    problem = Problem("poisson", rows.features, np.full(600, 2.0), target, weight)
    settings = {"objective": "count:poisson", "booster": "gbtree", "learning_rate": 0.5, "seed": 3} | chance
    with monitored(Monitor(threads=threads)):
        run = boost_until_no_gain(settings, 40, problem, rows.in_fold(0), refit=True)
    later = boost(settings | {"seed_per_iteration": True}, run.rounds, problem)
    assert run.rounds > 3 and run.booster.save_raw() == later.booster.save_raw()
    assert run.validation == boost_until_no_gain(settings, 40, problem, rows.in_fold(0)).validation


@pytest.mark.skipif(sys.platform != "linux", reason="It lists the threads in /proc.")
def test_xgboost_starts_no_thread_of_its_own():
    features = np.random.RandomState(0).normal(size=(40_000, 3))
    rows, target = rows_of(features), np.exp(features[:, 0]).round()
    learner = XGBoostLearner(rounds=3)
    learner.clone().fit(rows.take(slice(100)), target[:100], np.ones(100))  # Importing a library may start threads.

    def started():
        before = set(os.listdir("/proc/self/task"))
        with monitored(Monitor(threads=1)):
            learner.fit(rows, target, np.ones(len(rows))).predict(rows)
        return set(os.listdir("/proc/self/task")) - before

    with ThreadPoolExecutor(1) as pool:  # OpenMP keeps threads for each caller, and a new one has none yet.
        assert not pool.submit(started).result()
