"""What ``compare`` hands out, and how it runs: names, lines, progress, Cancel and clusters."""

import joblib
import numpy as np
import pandas as pd
import pytest
from worlds import data

from flowsim.core import AdaSTEM, Ensemble, Gravity, InputError, XGBoost, compare
from flowsim.core.errors import CancelledError
from flowsim.core.runtime import Monitor, monitored

pytestmark = pytest.mark.usefixtures("frugal")


@pytest.fixture(scope="module")
def flows():
    return data()


def test_history_is_a_default_only_for_forecasts(flows):
    others = ["gravity", "xgboost", "hurdle", "boosted_gravity"]
    assert compare(flows).evaluation.names == [*others, "history", "mean", "persistence"]
    assert compare(flows, validation="none").evaluation.names == [*others, "mean"]


def test_twins_are_numbered_and_repeats_are_fitted_once(flows):
    twins = ["gravity", Gravity(decay="exponential"), Gravity(decay="combined")]
    names = ["gravity", "gravity_2", "gravity_3"]
    assert compare(flows, [*twins, Gravity(), "persistence"]).models == names
    assert list(Ensemble(twins).candidates("temporal")) == names
    assert compare(flows, "gravity").models == compare(flows, Gravity()).models == ["gravity"]


@pytest.mark.parametrize(
    ("models", "message"),
    [(["mean"], "MODELS is empty"), ({"observed": "gravity"}, "cannot be named observed"), (["gravty"], "'gravty'")],
)
def test_bad_lists_of_models_are_refused(flows, models, message):
    with pytest.raises(InputError, match=message):
        compare(flows, models)


@pytest.mark.parametrize("rank_by", ["cpc", "rmse"])
def test_a_baseline_may_lead_but_is_never_best(rank_by):
    result = compare(data(level=200), ["gravity", "gravity_doubly"], rank_by=rank_by)
    assert result.ranking == ["persistence", "gravity_doubly", "gravity", "mean"]
    assert result.best == "gravity_doubly"


def test_coefficients_come_from_the_fit_on_all_the_data(flows):
    found = compare(flows, ["gravity", "xgboost"]).coefficients
    pd.testing.assert_frame_equal(found.drop(columns="model"), Gravity().fit(flows).coefficients_.reset_index())


def test_max_lines_keeps_the_largest_and_logs_their_share_but_leaves_the_skill(flows):
    whole, logged = compare(flows, ["gravity"], validation="origins"), []
    with monitored(Monitor(log=logged.append, threads=1)):
        few = compare(flows, ["gravity"], validation="origins", max_lines=10)
        lines, all_lines = few.lines, whole.lines
    wanted = all_lines.loc[all_lines[["observed", "predicted"]].max(axis=1).nlargest(10).index.sort_values()]
    pd.testing.assert_frame_equal(lines, wanted.reset_index(drop=True).assign(cut_from=72), check_like=True)
    pd.testing.assert_frame_equal(few.skill, whole.skill)
    (text,) = [text for text in logged if "MAX_LINES" in text]
    assert "10 of 72 pairs" in text
    assert f"{lines['observed'].sum() / all_lines['observed'].sum():.1%} of the observed" in text


def test_progress_rises_in_small_steps_and_cancel_stops_at_any_point():
    def run(allowed):
        asked, progress = [], []

        def cancelled():
            asked.append(None)
            assert len(asked) <= allowed + 1, "The run went on after Cancel."
            return len(asked) > allowed

        with monitored(Monitor(progress.append, cancelled, threads=1)):
            compare(flows)
        return len(asked), np.diff([0, *progress])

    flows = data(level=2)
    count, steps = run(np.inf)
    assert steps.min() > 0 and steps.max() < 0.2 and steps.sum() == pytest.approx(1)
    for allowed in np.linspace(0, 0.9 * count, 5):
        with pytest.raises(CancelledError):
            run(allowed)


def test_folds_grid_points_and_stixels_run_on_a_dask_cluster_with_equal_results():
    distributed = pytest.importorskip("distributed")
    jobs = {
        "folds": (["gravity_doubly", "xgboost", "history"], {"test_periods": 2}),
        "grid": ([XGBoost(rounds=5, grid={"max_depth": [2, 3]})], {}),
        "stixels": ([AdaSTEM(ensembles=2)], {}),
    }
    flows = data(origins=14, destinations=12, periods=4)
    local = {name: compare(flows, models, **settings).predictions for name, (models, settings) in jobs.items()}
    here = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    here["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **here) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        for name, (models, settings) in jobs.items():
            before = cluster.scheduler.n_tasks
            pd.testing.assert_frame_equal(compare(flows, models, **settings).predictions, local[name], rtol=1e-6)
            assert cluster.scheduler.n_tasks > before, name
