"""The AdaSTEM model, on synthetic flows."""

import joblib
import numpy as np
import pytest
import towns
from worlds import predicted, two_regions

from flowsim.core import AdaSTEM, Learned, compare
from flowsim.core.errors import InputError, NotApplicableError
from flowsim.core.models.learners.glm import GLMLearner
from flowsim.core.runtime import Monitor, monitored

MODES = ["regression", "classification", "hurdle", "hurdle_of_adastems"]


@pytest.fixture(scope="module")
def data():
    return towns.read(*two_regions())


@pytest.mark.parametrize("scheme", ["temporal", "destinations", "origins"])
def test_adastem_beats_its_base_fitted_globally_where_decay_differs_by_region(scheme):
    data = towns.read(*two_regions(70, periods=1 + (scheme == "temporal")))
    models = {"local": AdaSTEM(mode="regression"), "global": Learned(GLMLearner(fits_gravity=False))}
    result = compare(data, models, validation=scheme, folds=3)
    assert 1 - result.score("cpc", "local") < 0.85 * (1 - result.score("cpc", "global"))


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_gives_flows_and_its_fields(data, mode):
    lines = compare(data, [AdaSTEM(mode=mode, ensembles=3, min_ensembles=3)], validation="none").lines
    assert lines["predicted"].sum() == pytest.approx(data.total, rel=0.02)
    assert 0 < lines["fallback"].mean() < 0.7
    assert (lines["spread"].isna() == lines["fallback"]).all()
    assert 0 < (lines["spread"] / lines["predicted"]).median() < 1
    assert ("probability" in lines) == (mode != "regression")
    if mode != "regression":
        assert lines["probability"].between(0, 1).all()
        assert lines["probability"].mean() == pytest.approx((lines["observed"] > 0).mean(), abs=0.02)


def test_without_zeros_the_default_is_regression_and_a_hurdle_does_not_apply():
    places, flows = two_regions(12)
    data = towns.read(places, flows.assign(flow=flows["flow"] + 1))
    assert "probability" not in compare(data, ["adastem"], validation="none").lines
    with pytest.raises(NotApplicableError, match="no flow"):
        AdaSTEM(mode="hurdle").fit(data)


def test_with_no_stixel_the_prediction_is_the_global_one_and_the_user_is_warned(data):
    model = AdaSTEM(mode="regression", min_pairs=10**6)
    assert predicted(model, data) == pytest.approx(predicted(Learned(GLMLearner(fits_gravity=False)), data))
    assert "MIN_PAIRS" in model.shared_fit(data).warnings_[0]
    assert model.shared_fit(data).tables()["stixels"].empty


def test_scikit_learn_estimators_serve_as_base_and_classifier(data):
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    regressor, classifier = DecisionTreeRegressor(max_depth=4), DecisionTreeClassifier(max_depth=3)
    models = [AdaSTEM(regressor, "hurdle", classifier, ensembles=2), AdaSTEM(classifier, "classification", ensembles=2)]
    for model in models:
        assert predicted(model, data).sum() == pytest.approx(data.total, rel=0.02)
    assert not hasattr(regressor, "tree_")


def test_the_seed_alone_decides_the_result_on_threads_and_in_other_processes(data):
    def run(seed):
        return predicted(AdaSTEM(ensembles=3), data.with_validation("destinations", seed))

    with monitored(Monitor(threads=1)):
        first = run(1)
    with monitored(Monitor(threads=3)):
        assert np.array_equal(run(1), first)
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert run(1) == pytest.approx(first, rel=1e-9)
    assert not np.allclose(run(2), first)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: AdaSTEM(base="forest"), "BASE is 'forest'"),
        (lambda: AdaSTEM(mode="regression", classifier=GLMLearner("logistic")), "no classifier"),
        (lambda: AdaSTEM(ensembles=None), "ENSEMBLES is None"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(make, message):
    with pytest.raises(InputError, match=message):
        make()
