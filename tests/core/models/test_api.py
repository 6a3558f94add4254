"""What a Python user may expect of any model: refits, other data, scikit-learn's protocol and clear refusals."""

import gc
import weakref
from functools import partial
from pathlib import Path

import markets
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor

import flowsim.core
from flowsim.core import (
    AdaSTEM,
    Ensemble,
    FlowData,
    Gravity,
    History,
    Hurdle,
    InputError,
    Learned,
    Ridge,
    XGBoost,
    allocate,
    compare,
    distances,
    load_model,
    predict,
    save_model,
)
from flowsim.core.errors import CancelledError
from flowsim.core.fitting.model import Model
from flowsim.core.models.lookup import as_model
from flowsim.core.models.registry import MODELS
from flowsim.core.runtime import Monitor, monitored

INPUTS = markets.market(years=4)
INPUTS["flows"]["flow"] *= INPUTS["flows"]["year"] - 2019  # Each year has a level of its own.


@pytest.fixture(scope="module")
def data():
    return FlowData(**INPUTS)


@pytest.fixture(scope="module", params=MODELS)
def fitted(request, data):
    return as_model(request.param).fit(data)


def test_a_refit_predicts_as_a_new_model_does(fitted, data):
    tenfold = FlowData(**INPUTS | {"flows": INPUTS["flows"].eval("flow = 10 * flow")})
    model = fitted.clone().fit(tenfold)
    assert model.predict(data)["predicted"].sum() > 5 * fitted.predict(data)["predicted"].sum()
    pd.testing.assert_frame_equal(model.fit(data).predict(data), fitted.predict(data))


def test_a_refit_that_fails_leaves_the_earlier_fit_whole(data):
    model = Gravity("doubly").fit(data)
    before, earlier = model.predict(data), FlowData(**INPUTS, last_period=2021)
    for allowed in (0, 2, 5):
        answers = iter([False] * allowed)
        with monitored(Monitor(cancelled=partial(next, answers, True))), pytest.raises(CancelledError):
            model.fit(earlier)
        pd.testing.assert_frame_equal(model.predict(data), before)


def test_a_models_name_is_the_one_in_the_registry():
    assert [as_model(name).name for name in MODELS] == list(MODELS)


@pytest.mark.parametrize("settings", [{"decay": "exponential"}, {"constraint": "doubly"}])
def test_changed_settings_take_effect_with_the_next_fit(settings, data):
    model = Gravity().fit(data)
    model.predict(data)
    found = model.set_params(**settings).fit(data).predict(data)
    pd.testing.assert_frame_equal(found, Gravity(**settings).fit(data).predict(data))


@pytest.mark.parametrize("period", [None, 2022, "2023", 2024, 2026])
def test_a_period_is_the_same_in_data_that_starts_later(fitted, data, period):
    later = FlowData(**INPUTS, first_period=2022)
    pd.testing.assert_frame_equal(fitted.predict(later, period), fitted.predict(data, period))


def test_data_that_ends_later_is_a_forecast_and_data_without_periods_is_the_last(data):
    model = History().fit(earlier := FlowData(**INPUTS, last_period=2021))
    pd.testing.assert_frame_equal(model.predict(FlowData(**INPUTS, first_period=2023)), model.predict(earlier, 2023))
    undated = FlowData(**INPUTS | {"flow_period": None})
    pd.testing.assert_frame_equal(model.predict(undated), model.predict(earlier, 2021))


def test_data_without_the_fitted_fields_is_refused(data):
    renamed = INPUTS | {"destinations": INPUTS["destinations"].rename(columns={"size": "area"})}
    with pytest.raises(InputError, match="fitted on the destination field 'size'"):
        Gravity().fit(data).predict(FlowData(**renamed, destination_mass="area"))


def test_data_with_costs_in_another_unit_is_refused(data):
    costs = distances(INPUTS["origins"], "id", destinations=INPUTS["destinations"]).eval("distance = 60 * distance")
    model = Gravity().fit(FlowData(**INPUTS, costs=costs, cost_unit="seconds"))
    with pytest.raises(InputError, match="fitted on costs in seconds"):
        model.predict(data)


def test_refitting_a_comparisons_model_leaves_the_comparison_as_it_was(data):
    result, untouched = compare(data, "gravity"), compare(data, "gravity")
    for model in (result.refitted(), result.tested()):
        model.set_params(decay="exponential").fit(FlowData(**INPUTS, last_period=2020))
    assert predict(result).total() == predict(untouched).total()
    pd.testing.assert_frame_equal(result.predictions, untouched.predictions)


def test_a_loaded_model_knows_its_periods(data, tmp_path):
    result = compare(data, ["history"])
    result.save(tmp_path / "model.flowsim", keep_small_counts=True)
    found = load_model(tmp_path / "model.flowsim").model.predict(FlowData(**INPUTS, first_period=2022))
    pd.testing.assert_frame_equal(found, result.refitted().predict(data))


def test_data_keeps_no_fitted_model_alive(data, tmp_path):
    result = compare(data, ["gravity", "history"])
    result.report(tmp_path / "report.html")
    predict(result)
    alone = History().fit(data)
    alone.predict(data), alone.predict(data, 2025)
    models = [result.tested("gravity"), result.tested("history"), result.refitted(), alone]
    references = [weakref.ref(part) for model in models for part in model.parts() if isinstance(part, Model)]
    del result, alone, models
    gc.collect()
    assert [reference() for reference in references if reference()] == []


def test_scikit_learn_clones_every_model(fitted):
    copy = clone(fitted)
    assert copy.signature() == fitted.signature() and not hasattr(copy, "closures_")


def test_a_weighted_ensemble_is_cloned_before_and_after_saving(data, tmp_path):
    ensemble = clone(Ensemble(weights={"gravity": 3, "radiation": 1}))
    result = compare(data, [ensemble])
    result.save(tmp_path / "model.flowsim")
    refitted = clone(load_model(tmp_path / "model.flowsim").model).fit(data)
    np.testing.assert_allclose(refitted.predict(data)["predicted"], ensemble.fit(data).predict(data)["predicted"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gravity(constraint="typo"), "CONSTRAINT is 'typo'"),
        (lambda: Gravity().set_params(decay="typo"), "DECAY is 'typo'"),
        (lambda: Gravity().set_params(decy="power"), "no setting 'decy'"),
        (lambda: Gravity(competing_destinations="no"), "must be True or False"),
        (lambda: Ridge("1"), "must be a number"),
        (lambda: Ridge(penalty=-1), "must be positive"),
        (lambda: XGBoost(rounds=0), "ROUNDS is 0"),
        (lambda: Hurdle(classifier="trees"), "is no model"),
        (lambda: AdaSTEM(ensembles=0), "ENSEMBLES is 0"),
        (lambda: Learned(RandomForestRegressor), "is a class"),
    ],
)
def test_bad_settings_are_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_mistaken_calls_say_what_is_wrong(data):
    result = compare(data, "gravity")
    forecast = predict(result)
    assert result.score("CPC") == result.score("cpc")
    for call, message in [
        (lambda: Gravity().predict(data), "not fitted yet"),
        (lambda: result.totals("origins"), "one of: origin, destination"),
        (lambda: result.score("cpd"), "METRIC is 'cpd'"),
        (lambda: result.score("cpc", "ridge"), "MODEL is 'ridge'"),
        (lambda: forecast.total("predictd"), "one of: predicted"),
        (lambda: forecast.total("upper"), "one of: predicted"),
        (lambda: forecast.mean_distance("baseline"), "one of: predicted"),
        (lambda: predict(result, pivot="no"), "must be True or False"),
        (lambda: predict(result, level="0.9"), "must be a number"),
        (lambda: data.geography.values("origins", "mass"), "one of: origin, destination"),
        (lambda: data.geography.values("origin", "size"), "ROLE is 'size'"),
        (lambda: predict(result, max_lines=2.5), "whole number"),
        (lambda: FlowData(**INPUTS, origin_total="size"), "no keyword 'origin_total'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_forest_is_one_model(data):
    assert compare(data, RandomForestRegressor(3, random_state=0)).models == ["randomforestregressor"]


def test_a_subclass_is_named_after_its_class(data):
    class EvenShares(Model):
        def _fit(self, train):
            pass

        def _predictor(self, snapshot):
            return lambda pairs: np.ones(pairs.shape)

    assert compare(data, [EvenShares()]).models == ["even_shares"]


def test_save_model_takes_an_allocation_and_a_loaded_model(tmp_path):
    allocation = allocate(**markets.places_of(INPUTS), decay_value=2)
    save_model(allocation, first := Path(tmp_path, "first.flowsim"))
    save_model(load_model(first), tmp_path / "second.flowsim")
    np.testing.assert_allclose(predict(tmp_path / "second.flowsim").pairs["predicted"], allocation.pairs["predicted"])


def test_a_gravity_file_is_the_same_whether_or_not_xgboost_was_imported(data, tmp_path):
    XGBoost(rounds=2).fit(data)
    compare(data, "gravity").save(tmp_path / "model.flowsim")
    assert load_model(tmp_path / "model.flowsim").xgboost_check is None


def test_dir_lists_the_public_names():
    assert {"FlowData", "compare", "Gravity"} <= set(dir(flowsim.core))
