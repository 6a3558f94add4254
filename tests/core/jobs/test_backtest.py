"""``backtest`` predicts each event from the past alone, and measures what happened."""

import numpy as np
import pandas as pd
import pytest
from railway import FIELDS, railway
from shopping import SHOPS, town

from flowsim.core import FlowData, InputError, backtest, compare, scenario
from flowsim.core.errors import CancelledError
from flowsim.core.runtime import Monitor, monitored

pytestmark = pytest.mark.usefixtures("frugal")
YEARS = range(2015, 2019)


@pytest.fixture(scope="module")
def extended():
    inputs = railway([3, 7, 11], months=15)
    return inputs, backtest(FlowData(**inputs))


def with_closure(**keywords):
    activity = np.ones((len(YEARS), SHOPS))
    activity[2:, 3] = 0
    return town(YEARS, activity, rate=30, **keywords)


def test_the_old_terminus_loses_to_a_new_station(extended):
    result = extended[1]
    assert result.events[["id", "kind", "nearest_id"]].to_numpy().tolist() == [
        [f"{line}7", "opened", f"{line}6"] for line in "ABC"
    ]
    assert (result.events["nearest_observed"] / result.events["observed"]).between(-0.75, -0.5).all()
    errors = result.errors.loc["nearest"]
    assert result.error_ratio < 0.6 < errors["proportional"] / errors["no_change"]


def test_an_events_own_outcome_never_informs_its_prediction(extended):
    """The flows from the second event on are scrambled, and its new station is made five times as busy."""
    inputs, result = extended
    flows = inputs["flows"].astype({"flow": float})
    later = flows["period"] >= "2020-08"
    busy = 1 + 4 * ((flows["origin"] == "B7") | (flows["destination"] == "B7")) + 2 * (flows["origin"] == "B6")
    flows.loc[later, "flow"] *= (busy * np.random.default_rng(0).lognormal(0, 0.3, len(flows)))[later]
    other = backtest(FlowData(**inputs | {"flows": flows}))
    first, second = result.trials[1], other.trials[1]
    assert not np.allclose(first.changes["observed"], second.changes["observed"], rtol=0.5)
    assert np.array_equal(first.scenario, second.scenario)
    assert all(np.array_equal(first.changes[name], second.changes[name]) for name in ("predicted", "proportional"))
    assert "one opening or closure" in first.substitution.describe()
    assert vars(result.trials[2].substitution) != vars(other.trials[2].substitution)  # It does inform the next one.


def test_the_prediction_is_that_of_scenario():
    inputs = with_closure(first_period=2016)
    result = backtest(FlowData(**inputs), substitution=0.6)
    model = compare(FlowData(**inputs, last_period=2016), ["gravity"])
    expected = scenario(model, close="S3", substitution=0.6).destination_totals.set_index("id")["predicted"]
    assert result.neighbours["scenario"].to_numpy() == pytest.approx(expected[result.neighbours["id"]], rel=1e-3)


def test_proportional_sharing_is_each_origins_own():
    inputs = with_closure()
    result = backtest(FlowData(**inputs), substitution=0)
    before = inputs["flows"].query("period == 2016").pivot(index="origin", columns="destination", values="flow")
    others = before.drop(columns="S3")
    expected = others.mul(before.sum(axis=1) / others.sum(axis=1), axis=0).sum()
    assert result.neighbours["scenario"].to_numpy() == pytest.approx(expected[result.neighbours["id"]], rel=2e-3)
    assert result.neighbours["predicted"].tolist() == result.neighbours["proportional"].tolist()


def test_no_neighbour_is_sent_more_than_its_capacity():
    inputs = with_closure()
    before = inputs["flows"].query("period == 2016").groupby("destination")["flow"].sum()
    shops = inputs["destinations"].join((before + 1).rename("room"), on="id")
    full = backtest(FlowData(**inputs)).neighbours["id"].iloc[0]
    shops["room"] = shops["room"].where(shops["id"] == full)
    result = backtest(FlowData(**inputs | {"destinations": shops}, destination_capacity="room"))
    assert result.neighbours.set_index("id").loc[full, "scenario"] == pytest.approx(before[full] + 1)


def test_a_band_has_the_neighbours_change_over_the_sites_flow():
    result = backtest(FlowData(**with_closure()), bands="100")
    (band,) = result.bands.to_dict("records")
    assert band["observed"] == pytest.approx(result.neighbours["observed"].mean() / result.events["observed"].item())
    assert band["pairs"] == len(result.neighbours)


@pytest.mark.parametrize("absent", ["zero", "unknown"])
def test_an_opening_in_a_layer_with_periods_masses_and_costs(absent, tmp_path):
    activity = np.ones((len(YEARS), SHOPS))
    activity[:2, 3] = 0
    inputs = town(YEARS, activity, rate=30, absent=absent)
    shops = inputs["destinations"].assign(size=np.arange(SHOPS) + 100).merge(pd.Series(YEARS, name="year"), how="cross")
    costs = inputs["origins"].merge(inputs["destinations"], how="cross", suffixes=("", "_to"))
    costs["minutes"] = 5 + 100 * np.hypot(costs["lon"] - costs["lon_to"], costs["lat"] - costs["lat_to"])
    inputs |= {"destinations": shops.query("id != 'S3' or year > 2016"), "destination_period": "year"}
    inputs |= {"costs": costs, "cost_origin": "id", "cost_destination": "id_to", "cost_value": "minutes"}
    result = backtest(FlowData(**inputs, destination_mass="size"), bands=[1e-6])
    (event,) = result.events.to_dict("records")
    assert (event["id"], event["period"], event["fitted_to"]) == ("S3", 2017, 2016)
    assert event["predicted"] == pytest.approx(event["observed"], rel=0.3)
    result.report(tmp_path / "report.html")
    assert "No neighbour lies within" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_only_the_largest_events_are_tested(extended):
    inputs, result = extended
    limited = backtest(FlowData(**inputs), max_events=1)
    assert limited.events["id"].tolist() == [result.events.loc[result.events["observed"].idxmax(), "id"]]
    assert "Of 3 events" in limited.notes[-1]


@pytest.mark.parametrize(
    ("inputs", "keywords", "message"),
    [
        (with_closure(last_period=2016), {}, "no opening or closure from 2015 to 2016"),
        (with_closure(last_period=2015), {}, "FLOWS has one period"),
        (with_closure(), {"bands": "2,1"}, "BANDS is '2,1'"),
        (with_closure(), {"bands": "near"}, "BANDS is 'near'"),
        (with_closure(), {"new_demand": 2}, "NEW_DEMAND is 2"),
        (with_closure(), {"places_are": "stations"}, "PLACES_ARE is stations"),
    ],
)
def test_refusals(inputs, keywords, message):
    with pytest.raises(InputError, match=message):
        backtest(FlowData(**inputs), **keywords)


def test_progress_rises_and_cancel_stops_the_run(extended):
    data, seen = FlowData(**extended[0]), []
    with pytest.raises(CancelledError), monitored(Monitor(progress=seen.append, cancelled=lambda: len(seen) > 8)):
        backtest(data)
    assert seen == sorted(seen) and 0 < seen[-1] < 1


def real(folder):
    zones, flows = pd.read_csv(folder / "zones.csv"), pd.read_csv(folder / "flows.csv.gz")
    return FlowData(origins=zones, origin_id="id", flows=flows, **FIELDS)


def test_a_new_metro_line_takes_from_the_station_beside_it(real_data):
    """The data's SOURCE.md measures a loss of 1,656 exits a weekday at BSNK."""
    result = backtest(real(real_data / "bengaluru_metro"))
    assert result.events["kind"].tolist() == ["opened"] * 15
    station = result.neighbours.set_index("id").loc["BSNK"]
    assert station["observed"] == pytest.approx(-1656, rel=0.2)
    assert -2 * 1656 < station["predicted"] < -1656 / 2


def test_the_effect_of_bike_stations_on_their_neighbours_is_within_two_standard_errors(real_data):
    """The effects and standard errors are those of the data's SOURCE.md."""
    bands = backtest(real(real_data / "edinburgh_bikes"), bands=[0.15, 0.25, 0.35, 0.5, 0.8]).bands
    effects, errors = np.array([[-0.25, -0.28, -0.21, -0.10, -0.04], [0.14, 0.09, 0.14, 0.04, 0.03]])
    assert ((bands["observed"] - effects).abs() < errors).all()
    assert ((bands["predicted"] - effects).abs() < 2 * errors).all()
    assert ((bands["predicted"] - bands["observed"]).abs() < 2 * bands["std_error"]).all()
