"""Forecasts follow the cycles that the flows show, and no others."""

import numpy as np
import pandas as pd
import pytest
from cyclic import IS_WORK, daily, flows_of, matrix, read, steady, weekly, yearly

from flowsim.core import AdaSTEM, FlowData, Gravity, History, compare, load_model, predict, scenario
from flowsim.core.fitting import Validation, adjustment_of, closures_of
from flowsim.core.modelfile.values import Encoder

pytestmark = pytest.mark.usefixtures("frugal")

MONDAY = "2025-08-04"


def days(count):
    return pd.date_range(MONDAY, periods=count)


def error(predicted, means):
    return np.abs(predicted - means).sum() / means.sum()


def estimates(train):
    """All that a file would hold of the cycles of some flows, and of the adjusted flows that models are fitted on."""
    adjustment, encoder = adjustment_of(train), Encoder()
    encoder.value([adjustment.cycles, *(block.flows for block in adjustment.blocks)])
    return encoder.objects


@pytest.fixture(scope="module")
def four_weeks():
    """They end on a Friday that is a holiday, and one day is missing."""
    flows = flows_of(weekly, days(26)).query("when != '2025-08-13'")
    return flows.assign(n=np.where(flows["when"] == "2025-08-29", flows["n"] // 3, flows["n"]))


@pytest.fixture(scope="module")
def comparison(four_weeks):
    return compare(read(four_weeks), ["gravity", "gravity_doubly"])


@pytest.fixture(scope="module")
def saved(comparison, tmp_path_factory):
    path = tmp_path_factory.mktemp("cycles") / "model.flowsim"
    comparison.save(path)
    return load_model(path)


@pytest.mark.parametrize("model", [Gravity(), Gravity(constraint="doubly")], ids=lambda model: model.name)
@pytest.mark.parametrize("times", [days(12), days(12)[5:]], ids=["12 days", "7 days"])
def test_one_weekend_is_enough_to_forecast_saturday(model, times):
    data = read(flows_of(weekly, times))
    saturday, truth = matrix(model.fit(data).predict(data, "2025-08-16")), weekly(pd.Timestamp("2025-08-16"))
    assert saturday.sum() == pytest.approx(truth.sum(), rel=0.05)
    assert saturday[:, :4].sum() == pytest.approx(truth[:, :4].sum(), rel=0.15)


@pytest.mark.parametrize("pivot", [False, True])
@pytest.mark.parametrize("day", ["2025-08-30", "2025-09-01", "2025-09-12"])
def test_a_saved_model_follows_the_week_within_its_intervals(saved, day, pivot):
    pairs, truth = predict(saved, period=day, pivot=pivot).pairs, weekly(pd.Timestamp(day))
    assert error(matrix(pairs), truth) < 0.06
    drawn = np.random.default_rng(0).poisson(truth)[pairs["origin"], pairs["destination"]]
    assert np.mean((pairs["lower"] <= drawn) & (drawn <= pairs["upper"])) > 0.8
    assert pairs["upper"].sum() < 1.6 * truth.sum()


def test_the_default_test_is_a_whole_week_beside_the_same_day_a_week_before(comparison, four_weeks):
    table = comparison.predictions
    assert table["period"].nunique() == comparison.lines["start_time"].nunique() == 7
    earlier = four_weeks[four_weeks["when"] == "2025-08-17"].rename(columns={"o": "origin", "d": "destination"})
    assert np.array_equal(matrix(table[table["period"] == "2025-08-24"], "seasonal"), matrix(earlier, "n"))


def test_held_out_flows_reach_no_forecast(comparison, four_weeks):
    changed = four_weeks.assign(n=four_weeks["n"] * (1 + four_weeks["d"] * (four_weeks["when"] >= "2025-08-26")))
    tables = [each.predictions for each in (comparison, compare(read(changed), ["gravity", "gravity_doubly"]))]
    pd.testing.assert_frame_equal(*(each[each["period"] <= "2025-08-26"].drop(columns="observed") for each in tables))


@pytest.mark.parametrize(
    ("means", "count", "every", "held_out"), [(weekly, 19, "D", 3), (daily, 84, "60min", 15), (yearly, 12, "QS", 3)]
)
def test_held_out_flows_reach_no_estimate_of_a_cycle(means, count, every, held_out):
    times = pd.date_range("2024-01-01", periods=count, freq=every)
    flows = flows_of(means, times)
    changed = flows.assign(n=flows["n"] * (1 + flows["d"] * (flows["when"] >= times[-2])))
    folds = [Validation("temporal", held_out).split(read(each)) for each in (flows, changed)]
    assert estimates(folds[0][-2].train) == estimates(folds[1][-2].train)
    assert estimates(folds[0][-1].train) != estimates(folds[1][-1].train)  # This one has seen a changed period.


def test_a_model_of_listed_pairs_is_saved_with_its_cycle(tmp_path):
    compare(read(flows_of(weekly, days(12)), absent="unknown"), ["gravity_doubly"]).save(tmp_path / "model.flowsim")
    saturday = predict(tmp_path / "model.flowsim", period="2025-08-16")
    assert saturday.total() == pytest.approx(weekly(pd.Timestamp("2025-08-16")).sum(), rel=0.05)


def test_older_days_are_pooled_by_four_weeks():
    blocks = adjustment_of(read(flows_of(steady, days(120)))).blocks
    ages = np.array([119 - block.snapshot.time for block in blocks])
    assert ages[ages >= 28].tolist() == [112, 84, 56, 28]


@pytest.mark.parametrize(("size", "is_refitted"), [(0.03, False), (1, True)])
def test_a_test_fits_again_only_if_a_place_that_closes_is_large(size, is_refitted):
    def means(time):
        return weekly(time) * np.r_[[1] * 7, size, size, size * (time < days(18)[-2])]

    train = read(flows_of(means, days(18))).settled_after(16)
    assert len(closures_of(train).destinations) == 1
    assert (adjustment_of(train).basis is None) == is_refitted


def test_history_pools_many_periods_of_sparse_counts():
    means = 0.004 * steady(None) * np.random.default_rng(0).gamma(0.5, 1, (10, 10))
    data = read(flows_of(lambda time: means, days(24)))
    last_day = data.observed[-1].flows.at(np.arange(100)).reshape(10, 10)
    assert error(matrix(History().fit(data).predict(data, days(25)[-1])), means) < 0.5 * error(last_day, means)


def test_coefficients_are_those_of_the_observed_flows(comparison):
    plain = Gravity().fit(comparison.data.without_cycles())
    pd.testing.assert_frame_equal(comparison.refitted("gravity").coefficients_, plain.coefficients_)


def test_a_scenario_starts_from_an_average_day_unless_one_is_named(saved):
    week = [weekly(day).sum() for day in days(7)]
    assert scenario(saved, close=[9]).total("baseline") == pytest.approx(np.mean(week), rel=0.03)
    assert scenario(saved, close=[9], period="2025-08-31").total("baseline") == pytest.approx(week[-1], rel=0.04)


def test_the_evening_runs_the_other_way_and_the_night_is_empty():
    result = compare(read(flows_of(daily, pd.date_range(MONDAY, periods=96, freq="60min"))), ["history"])
    assert result.predictions["period"].nunique() == 24
    assert result.ranking[:2] == ["history", "seasonal"]
    for hour in ("2025-08-08 08:00", "2025-08-08 17:00"):
        assert error(matrix(result.tested().predict(result.data, hour)), daily(pd.Timestamp(hour))) < 0.05
    assert result.tested().predict(result.data, "2025-08-08 03:00")["predicted"].sum() == 0


@pytest.mark.parametrize(("count", "every"), [(30, "MS"), (12, "QS"), (110, "7D")])
def test_the_year_is_followed_in_places_as_in_the_total(count, every):
    data = read(flows_of(yearly, pd.date_range("2022-01-01", periods=count, freq=every)))
    model = Gravity(constraint="doubly").fit(data)
    for day in ("2025-01-01", "2025-07-01"):
        predicted, truth = matrix(model.predict(data, day)), yearly(pd.Timestamp(day))
        assert error(predicted.sum(axis=0), truth.sum(axis=0)) < 0.06


@pytest.mark.parametrize(("count", "every"), [(10, "D"), (21, "D"), (36, "MS"), (48, "60min"), (12, "YS")])
@pytest.mark.parametrize("drift", [0, 0.03])
def test_flows_with_no_cycle_get_none(count, every, drift):
    times = pd.date_range("2012-01-01", periods=count, freq=every)
    walks = dict(zip(times, np.random.default_rng(count).normal(drift / 3, drift, (count, 10)).cumsum(axis=0)))
    assert adjustment_of(read(flows_of(lambda time: steady(time) * np.exp(walks[time]), times))) is None


def test_adastem_goes_round_the_days_of_the_year():
    data = read(flows_of(steady, days(10)))
    tables = AdaSTEM(time_axis="season", window=30, ensembles=1).fit(data).tables()
    first, last = np.array([window.split(" to ") for window in tables["stixels"]["window"]], int).T
    assert (last - first == 29).all()
    assert ((first <= days(10)[-1].dayofyear) & (last >= days(10)[0].dayofyear)).all()


def test_history_beats_both_baselines_on_the_days_of_a_metro(real_data):
    zones, flows = (pd.read_csv(real_data / "bengaluru_metro" / name) for name in ("zones.csv", "flows.csv.gz"))
    fields = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow", "flow_period": "period"}
    data = FlowData(origins=zones, origin_id="id", flows=flows, **fields)
    assert compare(data, ["history"]).ranking[:3] == ["history", "seasonal", "persistence"]


def test_places_that_open_only_at_weekends_are_zero_on_other_days_and_not_missing():
    def means(time):
        return steady(time) * ((time.weekday() < 5) == IS_WORK)

    data = read(flows_of(means, days(19)))
    model = Gravity(constraint="doubly").fit(data)
    for day in ("2025-08-23", "2025-08-25"):
        predicted, truth = matrix(model.predict(data, day)), means(pd.Timestamp(day))
        assert error(predicted.sum(axis=0), truth.sum(axis=0)) < 0.1
    assert model.tables()["origin_effects"]["period"].nunique() == 19
    assert model.predict(data)["predicted"].sum() == pytest.approx(data.observed[-1].flows.values.sum(), rel=0.01)
