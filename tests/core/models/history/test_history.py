"""Forecasts by ``History``, mostly of synthetic flows whose future is known."""

import numpy as np
import pandas as pd
import pytest
from panels import appeal, events, panel, stocks

from flowsim.core import FlowData, compare

pytestmark = [pytest.mark.usefixtures("frugal"), pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.fixture
def random():
    return np.random.RandomState(0)


@pytest.fixture(scope="module")
def town():
    return appeal(0)


def gain(result):
    return result.score("cpc", "history") - result.score("cpc", "persistence")


def total(result, model="history"):
    return result.predictions[model].sum() / result.predictions["observed"].sum()


@pytest.mark.parametrize("periods", [2, 3, 8])
def test_stocks_are_forecast_as_well_as_by_persistence(town, random, periods):
    inputs, mean = town
    assert gain(compare(panel(inputs, stocks(mean, periods, random)), ["history"])) > -0.002


def test_chicago_s_pupils_seldom_appear_where_next_to_none_are_expected(real_data):
    areas, schools, pupils = (
        pd.read_csv(real_data / "chicago_high_schools" / f"{name}.csv") for name in ("origins", "destinations", "flows")
    )
    # An area's mass is the total of its flows, so take the year before's. The first year is never held out.
    areas = areas.sort_values("period")
    areas["mass"] = areas.groupby("id")["resident_students"].shift().fillna(areas["resident_students"])
    data = FlowData(
        origins=areas,
        origin_id="id",
        origin_mass="mass",
        origin_period="period",
        destinations=schools,
        destination_id="id",
        destination_mass="enrolment_2017",
        flows=pupils,
        flow_origin="origin",
        flow_destination="destination",
        flow_value="flow",
        flow_period="period",
    )
    result = compare(data, ["history"])
    assert gain(result) > -0.001
    assert (result.predictions.query("history < 0.01")["observed"] > 0).mean() < 0.03


@pytest.mark.parametrize(("periods", "least"), [(2, 0.0), (3, 0.015), (8, 0.05)])
def test_events_are_forecast_better_than_by_persistence(random, periods, least):
    inputs, mean = appeal(0, 30, 25, level=1.5)
    assert gain(compare(panel(inputs, events(mean, periods, random)), ["history"])) > least


@pytest.mark.parametrize(("rate", "horizon"), [(1.1, 1), (0.92, 2)])
def test_a_trend_goes_on(town, random, rate, horizon):
    inputs, mean = town
    flows = panel(inputs, random.poisson(mean * rate ** np.arange(8)[:, None, None]))
    result = compare(flows, ["history"], horizon=horizon)
    assert total(result) == pytest.approx(1, abs=0.04)
    assert total(result, "persistence") != pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("unit", "seasons", "count"), [("M", 12, 31), ("Q", 4, 13)])
def test_seasons_return_in_every_model(town, random, unit, seasons, count):
    inputs, mean = town
    swing = 1 + 0.4 * np.sin(2 * np.pi * np.arange(count) / seasons - 0.6)
    periods = pd.period_range("2018-01", periods=count, freq=unit).astype(str)
    flows = panel(inputs, random.poisson(mean * swing[:, None, None]), periods)
    result = compare(flows, ["gravity", "xgboost", "boosted_gravity", "history"], test_periods=1)
    for model in result.models:
        assert total(result, model) == pytest.approx(1, abs=0.07), model
    assert total(result, "persistence") != pytest.approx(1, abs=0.1)


def test_a_place_grows_with_its_mass(town, random):
    inputs, mean = town
    towns = inputs["origins"].merge(pd.DataFrame({"year": 2001 + np.arange(4)}), how="cross")
    growth = random.lognormal(0, 0.3, (len(mean), 4))
    places = {"origins": towns.assign(size=towns["size"] * growth.ravel()), "origin_period": "year"}
    flows = panel(inputs | places, random.poisson(10 * mean * growth.T[:, :, None]), destination_period=None)
    totals = compare(flows, ["history"]).predictions.groupby("origin")[["history", "observed"]].sum()
    assert totals["history"].to_numpy() == pytest.approx(totals["observed"].to_numpy(), rel=0.1)


@pytest.mark.parametrize("absent", ["zero", "unknown"])
def test_a_pair_with_no_past_gets_the_model_s_value(town, random, absent):
    inputs, mean = town
    counts = events(mean, 4, random)
    counts[:-1, :, 0] = counts[:-1, 2, 3] = np.nan
    table = compare(panel(inputs, counts, absent=absent), ["history", "boosted_gravity"]).predictions
    new = (table["destination"] == 1) | ((table["origin"] == "T2") & (table["destination"] == 4))
    assert table["history"][new].to_numpy() == pytest.approx(table["boosted_gravity"][new].to_numpy())
    assert not np.isclose(table["history"], table["boosted_gravity"])[~new].any()


@pytest.mark.parametrize(
    ("where", "value"),
    [
        (np.s_[-2], np.nan),
        (np.s_[-2], 0),
        (np.s_[2], 0),
        (np.s_[0], np.nan),
        (np.s_[-2, :, :3], np.nan),
        (np.s_[-2, :4], np.nan),
        (np.s_[0, :4], np.nan),
    ],
    ids=["unknown last", "zero last", "zero middle", "unknown first", "destinations", "origins", "origins at first"],
)
def test_a_gap_in_the_records_is_no_fall_in_flow(town, random, where, value):
    inputs, mean = town
    counts = events(10 * mean, 5, random)
    counts[where] = value
    result = compare(panel(inputs, counts), ["history"])
    assert total(result) == pytest.approx(1, abs=0.02)
    assert result.score("cpc") > 0.97


@pytest.mark.parametrize(
    ("side", "where", "name"), [("destination", np.s_[2:, :, 4], 5), ("origin", np.s_[1:, 4], "T4")]
)
def test_a_place_whose_flow_stopped_is_closed_and_named(town, random, side, where, name):
    inputs, mean = town
    counts = events(mean, 4, random)
    counts[where] = 0
    result = compare(panel(inputs, counts), ["gravity", "xgboost", "history"])
    totals = result.predictions.groupby(side)[[*result.models, "mean"]].sum()
    assert not totals.loc[name, result.models].any() and totals.loc[name, "mean"] > 0
    assert (totals.drop(name) > 0).all(axis=None)
    assert f"Flow stopped at 1 {side}(s), which forecasts take as closed: {name}." in result.notes
    assert total(result) == pytest.approx(1, abs=0.05)


def test_a_sample_with_few_flows_for_each_place_does_not_pass_for_a_perfect_model(monkeypatch):
    """Large data is thinned that far. Scaled to such a sample's totals, a model seems to know each flow."""
    inputs, mean = appeal(0, towns=60, shops=60, level=3)
    random = np.random.RandomState(0)
    habits = mean * random.lognormal(0, 0.8, mean.shape)
    monkeypatch.setattr("flowsim.core.models.learned.sampling.MAX_FLOWS", 100)
    assert gain(compare(panel(inputs, events(habits, 5, random)), ["history"])) > 0.02
