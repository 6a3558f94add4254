"""``predict``: totals that are met, and matrices that grow."""

import markets
import numpy as np
import pandas as pd
import pytest
from markets import FLOW_FIELDS, matrix

from flowsim.core import FlowData, InputError, XGBoost, compare, predict


@pytest.fixture(scope="module")
def inputs():
    return markets.market()


@pytest.fixture(scope="module")
def fitted(inputs):
    return compare(FlowData(**inputs), ["gravity_doubly"])


def furness(seed, rows, columns):
    for _ in range(2000):
        seed = seed * (rows / seed.sum(axis=1))[:, None]
        seed = seed * columns / seed.sum(axis=0)
    return seed


@pytest.mark.parametrize("pivot", [False, True])
def test_given_totals_are_met(inputs, fitted, pivot):
    towns, shops = inputs["origins"].assign(sent=np.arange(16.0)), inputs["destinations"].assign(taken=20.0)
    both = predict(
        fitted, origins=towns, origin_total="sent", destinations=shops, destination_total="taken", pivot=pivot
    )
    assert both.origin_totals.set_index("id")["predicted"][towns["id"]].tolist() == pytest.approx(range(16), rel=1e-8)
    assert both.destination_totals["predicted"].tolist() == pytest.approx([10] * 12, rel=1e-6)
    assert "sum to 120 and the destinations' to 240" in " ".join(both.notes)

    shops.loc[1:, "taken"] = None
    one = predict(fitted, destinations=shops, destination_total="taken", pivot=pivot).destination_totals["predicted"]
    assert one.tolist() == pytest.approx([20, *predict(fitted, pivot=pivot).destination_totals["predicted"][1:]])
    with pytest.raises(InputError, match="DESTINATION_TOTAL is empty for 2, 3"):
        predict(fitted, origins=towns, origin_total="sent", destinations=shops, destination_total="taken")


def test_pivot_is_the_furness_of_the_last_flows(inputs, fitted):
    last = inputs["flows"].query("year == 2022").pivot(index="origin", columns="destination", values="flow")
    np.testing.assert_allclose(matrix(predict(fitted, pivot=True)), last)
    towns, shops = inputs["origins"].assign(total=30.0), inputs["destinations"].assign(total=40.0, size=7)
    grown = predict(
        fitted, pivot=True, origins=towns, origin_total="total", destinations=shops, destination_total="total"
    )
    np.testing.assert_allclose(matrix(grown), furness(last.to_numpy(), 30, 40), rtol=1e-6)


def test_totals_that_cannot_be_met_are_refused():
    towns = pd.DataFrame({"id": ["A", "B"], "lon": [0, 0.1], "lat": 0, "sent": [10, 90], "taken": [90, 10]})
    flows = pd.DataFrame({"origin": ["A", "B"], "destination": ["A", "B"], "flow": 5, "period": 1})
    fitted = compare(
        FlowData(origins=towns, origin_id="id", flows=flows, **FLOW_FIELDS), ["gravity"], validation="none"
    )
    with pytest.raises(InputError, match="cannot both be met"):
        predict(fitted, pivot=True, origins=towns, origin_total="sent", destination_total="taken")


def test_lines_are_the_largest_pairs_and_totals_cover_all(fitted):
    forecast = predict(fitted, max_lines=10)
    assert sorted(forecast.lines["predicted"]) == sorted(forecast.pairs["predicted"])[-10:]
    np.testing.assert_allclose(forecast.destination_totals["predicted"], matrix(forecast).sum())
    assert "largest 10 of 192 pairs" in forecast.notes[-1]


def test_the_dutch_matrix_of_2011_grows_to_that_of_2020(real_data):
    inputs = markets.real(real_data, "nl_regional_migration")
    later = inputs["flows"].query("period == 2020").pivot(index="origin", columns="destination", values="flow")
    zones = inputs["origins"].query("period == 2020").assign(sent=later.sum(axis=1).values, taken=later.sum().values)
    fitted = compare(FlowData(**inputs, last_period=2011), ["gravity"], validation="none")
    grown = matrix(
        predict(fitted, period=2020, pivot=True, origins=zones, origin_total="sent", destination_total="taken")
    )
    for axis in (0, 1):
        np.testing.assert_allclose(grown.sum(axis=axis), later.sum(axis=axis), rtol=1e-6)
    assert np.minimum(grown, later).sum().sum() / later.sum().sum() >= 0.92


def last_flows(inputs):
    return inputs["flows"].query("year == year.max()").pivot(index="origin", columns="destination", values="flow")


@pytest.mark.parametrize("validation", ["temporal", "destinations", "origins", "spatial", "pairs"])
def test_the_last_flows_are_the_forecast_when_no_model_does_better(inputs, validation):
    forecast = predict(compare(FlowData(**inputs), ["gravity", "gravity_production"], validation=validation, folds=2))
    assert forecast.model == "persistence" and "no model was shown to do better" in " ".join(forecast.notes)
    np.testing.assert_allclose(matrix(forecast), last_flows(inputs))


def test_sparse_counts_are_not_repeated_for_their_better_cpc():
    inputs, rng = markets.market(towns=40, shops=30), np.random.default_rng(0)
    means = inputs["flows"].groupby(["origin", "destination"])["flow"].transform("mean") / 150
    models = ["gravity", "gravity_production"]
    result = compare(FlowData(**inputs | {"flows": inputs["flows"].assign(flow=rng.poisson(means))}), models)
    forecast = predict(result)
    assert forecast.model == result.best and "CPC favours whole trips" in " ".join(forecast.notes)


def test_the_last_flows_bring_their_own_ranges_and_give_way_where_they_cannot_serve(inputs):
    result = compare(FlowData(**inputs), ["gravity", "gravity_production"])
    pd.testing.assert_frame_equal(predict(result).pairs, predict(result, pivot=True).pairs)
    assert predict(result, period=2020).model == result.best

    towns = pd.DataFrame({"id": ["A", "B"], "lon": [0, 0.1], "lat": 0, "sent": [10, 90], "taken": [90, 10]})
    flows = pd.DataFrame({"origin": ["A", "A", "B"], "destination": ["A", "B", "B"], "flow": 5, "period": 1})
    data = FlowData(origins=towns, origin_id="id", flows=flows, **FLOW_FIELDS)
    result = compare(data, ["gravity", "gravity_lognormal"], validation="none")
    met = predict(result, origins=towns, origin_total="sent", destination_total="taken")
    assert met.model == result.best and met.destination_totals["predicted"].tolist() == pytest.approx([90, 10])


def test_the_last_flows_follow_the_masses_only_on_request(inputs):
    towns = inputs["origins"].merge(pd.DataFrame({"year": range(2020, 2024)}), how="cross")
    towns["size"] *= np.where(towns["year"] == 2023, 2, 1)
    result = compare(FlowData(**inputs | {"origins": towns}, origin_period="year"), ["gravity", "radiation"])
    totals = [predict(result, **request).total() for request in ({}, {"pivot": True}, {"origins": towns})]
    assert totals == pytest.approx(last_flows(inputs).sum().sum() * np.array([1, 2, 2]))


def test_a_model_that_was_chosen_alone_gives_its_own_flows(fitted):
    forecast = predict(fitted)
    assert forecast.model == "gravity_doubly" and "the one model that was chosen" in " ".join(forecast.notes)
    np.testing.assert_array_equal(
        forecast.pairs["predicted"], fitted.refitted().predict(fitted.data, 2023)["predicted"]
    )


def test_history_forecasts_known_places_and_the_best_model_new_ones(frugal, tmp_path):
    inputs = markets.market(years=1)
    result = compare(FlowData(**inputs), ["gravity_production", XGBoost(rounds=2)], folds=2)
    result.save(tmp_path / "model.flowsim", keep_small_counts=True)
    known = predict(tmp_path / "model.flowsim")
    assert known.model == "history" and f"({result.best}), the best model of the comparison" in " ".join(known.notes)
    np.testing.assert_allclose(matrix(known).sum(), last_flows(inputs).sum(), rtol=1e-4)

    shops = markets.with_shop(inputs["destinations"])
    by_best = result.refitted().predict(FlowData(**inputs | {"destinations": shops}), 2021).query("destination == 99")
    with_new_shop = matrix(predict(tmp_path / "model.flowsim", destinations=shops))
    np.testing.assert_allclose(with_new_shop[99], by_best["predicted"])


@pytest.mark.parametrize(
    ("growth", "leads", "expected"), [(1.1, 2, "history"), (1.0, 2, "persistence"), (1.1, 1, "persistence")]
)
def test_history_is_kept_where_masses_change_though_the_last_flows_scored_better(growth, leads, expected, frugal):
    """The masses that grow have no effect on the flows, which never change. So nothing can beat repeating those."""
    inputs = markets.market(years=1)
    years = pd.DataFrame({"year": range(2020, 2021 + leads)})
    towns = inputs["origins"].merge(years, how="cross")
    towns["size"] *= growth ** (towns["year"] - 2020)
    flows = inputs["flows"].drop(columns="year").merge(years, how="cross")
    data = FlowData(**inputs | {"origins": towns, "flows": flows}, origin_period="year")
    saved = compare(data, ["gravity", "history"]).saved
    errors = saved.interval_errors
    assert errors.forecast.by_lead[0].cpc < errors.persistence.by_lead[0].cpc
    assert predict(saved).model == expected


def test_one_year_of_pupils_is_forecast_as_well_as_by_repeating_it(real_data, frugal, tmp_path):
    inputs = markets.real(real_data, "chicago_high_schools")
    compare(FlowData(**inputs, last_period=2018), ["gravity", "boosted_gravity"], folds=2).save(tmp_path / "a.flowsim")
    pupils = inputs["flows"].pivot_table("flow", "destination", "period", "sum", fill_value=0)
    predicted = predict(tmp_path / "a.flowsim").destination_totals.set_index("id")["predicted"]
    assert (predicted - pupils[2019]).abs().mean() <= (pupils[2018] - pupils[2019]).abs().mean()
