"""The XGBoost and hurdle models, and their settings."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score
from worlds import data

from flowsim.core import InputError, XGBoost, compare, load_model
from flowsim.core.models.learners.hurdle import classifier_scores

pytestmark = pytest.mark.usefixtures("frugal")


@pytest.fixture(scope="module")
def flows():
    return data(origins=16, destinations=14, level=2)


def test_auc_and_accuracy_are_scikit_learn_s_with_weights_and_ties():
    random = np.random.RandomState(0)
    chance, weight = random.random(300).round(1), random.lognormal(size=300)
    positive = random.random(300) < chance
    auc = roc_auc_score(positive, chance, sample_weight=weight)
    accuracy = accuracy_score(positive, chance > 0.5, sample_weight=weight)
    assert classifier_scores(positive, chance, weight) == pytest.approx({"auc": auc, "accuracy": accuracy})


def test_a_hurdle_reports_on_both_parts(flows):
    result = compare(flows, ["hurdle"])
    assert 0.6 < result.table("classifier")["auc"].item() < 1
    assert set(result.table("rounds")["part"]) == {"classifier", "regressor"}
    assert result.lines["probability"].between(0, 1, inclusive="neither").all()


def test_trees_with_no_start_learn_the_flows_without_gravity(flows, tmp_path):
    result = compare(flows, [XGBoost(start="none")], validation="pairs", folds=3)
    assert result.tested().gravity_ is None
    assert "gravity" not in set(result.table("importance")["feature"])
    assert result.score("deviance") < 0.75 * result.score("deviance", "mean")
    model = result.refitted()
    predicted = model.predict(flows)
    assert predicted["predicted"].sum() == pytest.approx(flows.observed[-1].flows.values.sum(), rel=0.02)
    result.save(tmp_path / "trees.flowsim", keep_small_counts=True)
    assert load_model(tmp_path / "trees.flowsim").model.predict(flows).equals(predicted)


def test_dart_is_another_fit_and_repeats_itself(flows):
    def predicted(**settings):
        return XGBoost(rounds=10, **settings).fit(flows).predict(flows)["predicted"]

    dart = predicted(booster="dart", xgb_params={"rate_drop": 0.5})
    assert dart.equals(predicted(booster="dart", xgb_params={"rate_drop": 0.5}))
    assert not np.allclose(dart, predicted())
    assert dart.sum() == pytest.approx(flows.observed[-1].flows.values.sum(), rel=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"xgb_params": {"max_dept": 3}}, "no setting .max_dept"),
        ({"grid": {"subsampel": [0.5, 1]}}, "no setting .subsampel"),
        ({"xgb_params": {"subsample": 7}}, "refused its settings.*subsample"),
        ({"xgb_params": {"subsample": "half"}}, "refused its settings"),
        ({"xgb_params": {"max_bin": "many"}}, "(?i)max_bin"),
        ({"xgb_params": {"objective": "reg:gamma"}}, "sets XGBoost's 'objective' itself"),
        ({"xgb_params": [["max_depth", 3]]}, "XGB_PARAMS"),
        ({"grid": {"max_depth": 3}}, "GRID maps settings to lists"),
        ({"grid": {"max_depth": list(range(1, 31)), "gamma": list(range(30))}}, "900 combinations"),
        ({"rounds": 0}, "ROUNDS is 0"),
        ({"booster": "gblinear"}, "BOOSTER is 'gblinear'"),
    ],
)
def test_bad_xgboost_settings_are_named(flows, settings, message):
    with pytest.raises(InputError, match=message):
        XGBoost(**settings).fit(flows)


def test_a_mistyped_setting_is_named_on_any_thread(flows):
    """QGIS may give each run another thread."""
    XGBoost(xgb_params={"subsample": 0.8, "eval_metric": "rmse", "verbosity": 1, "alpha": 1}).fit(flows)
    with ThreadPoolExecutor(1) as thread, pytest.raises(InputError, match="no setting 'max_dept'"):
        thread.submit(XGBoost(xgb_params={"max_dept": 3}).fit, flows).result()
