"""Periods and places with no flow: which zeros are observations, and which are gaps in the table."""

import markets
import numpy as np
import pandas as pd
import pytest
import worlds
from markets import KM, km

from flowsim.core import FlowData, Gravity, compare, predict, scenario

pytestmark = pytest.mark.usefixtures("frugal")
FIELDS = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}


def gravity_world(seed=0, size=60, level=30.0, decay=-1.5, extent=40):
    """Keywords of ``FlowData`` for Poisson flows with a mass exponent of 0.7 at both ends, and no rows of zeros."""
    random = np.random.default_rng(seed)

    def places():
        lon, lat = random.uniform(0, extent * KM, (2, size))
        return pd.DataFrame({"id": range(size), "mass": random.lognormal(6, 0.8, size), "lon": lon, "lat": lat})

    origins, destinations = places(), places()
    mean = np.outer(origins["mass"] ** 0.7, destinations["mass"] ** 0.7) * km(origins, destinations) ** decay
    counts = random.poisson(level * mean / mean.mean())
    i, j = np.nonzero(counts)
    flows = pd.DataFrame({"origin": i, "destination": j, "flow": counts[i, j]})
    places = {"origins": origins, "origin_id": "id", "origin_mass": "mass", "destinations": destinations}
    return places | {"flows": flows} | FIELDS


def estimates(inputs, **settings):
    return Gravity(**settings).fit(FlowData(**inputs)).coefficients_["estimate"]


@pytest.mark.parametrize("side", ["origin", "destination"])
@pytest.mark.parametrize("kept", [1, 10, 30, 57])
def test_flows_filtered_to_some_places_give_the_fit_of_those_places_alone(side, kept):
    inputs = gravity_world()
    inputs["flows"] = inputs["flows"].query(f"{side} < {kept}")
    alone = inputs | {f"{side}s": inputs[f"{side}s"].head(kept)}
    pd.testing.assert_series_equal(estimates(inputs), estimates(alone), rtol=1e-6)
    assert any(f"{60 - kept} {side}s" in text and "a gap in FLOWS" in text for text in FlowData(**inputs).warnings)


def test_unobserved_origins_are_not_scored_and_are_predicted_from_their_mass():
    inputs = gravity_world()
    result = compare(FlowData(**inputs | {"flows": inputs["flows"].query("origin < 10")}), ["gravity_production"])
    assert set(result.predictions["origin"]) == set(range(10))
    truth = inputs["flows"].query("origin >= 10")["flow"].sum()
    assert predict(result).origin_totals.query("id >= 10")["predicted"].sum() == pytest.approx(truth, rel=0.35)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "settings", [{"level": 0.02}, {"level": 2, "decay": -4, "extent": 200}], ids=["rare", "remote"]
)
def test_silence_by_chance_stays_zero(seed, settings):
    observed = FlowData(**gravity_world(seed, **settings)).observed[0]
    assert (observed.totals("origin") == 0).any() and not observed.unobserved


def test_a_period_with_part_of_the_origins_closes_none_of_the_others():
    inputs = markets.market(years=4)
    whole = predict(compare(FlowData(**inputs), ["gravity_production"], validation="none")).total()
    inputs["flows"] = inputs["flows"].query("year < 2023 or origin in ['T0', 'T1', 'T2']")
    forecast = predict(compare(FlowData(**inputs), ["gravity_production"], validation="none"))
    assert forecast.total() == pytest.approx(whole, rel=0.05)


@pytest.mark.parametrize("pivot", [False, True])
@pytest.mark.parametrize("model", ["gravity", "gravity_production", "gravity_doubly"])
def test_a_destination_that_never_had_a_flow_draws_none_in_a_forecast(model, pivot):
    inputs = markets.market()
    expected = predict(compare(FlowData(**inputs), [model]), pivot=pivot).total()
    inputs["destinations"] = markets.with_shop(inputs["destinations"])
    totals = predict(compare(FlowData(**inputs), [model]), pivot=pivot).destination_totals
    totals = totals.set_index("id")["predicted"]
    assert totals[99] == 0 and (totals.drop(99) > 0).all() and totals.sum() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("empty", [2020, 2022, 2023])
@pytest.mark.parametrize("value", [0, np.nan])
def test_a_period_with_no_flow_is_unobserved(empty, value):
    inputs = markets.market(years=4)
    flows = inputs["flows"]
    data = FlowData(**inputs | {"flows": flows.assign(flow=flows["flow"].mask(flows["year"] == empty, value))})
    assert any(str(empty) in note and "unobserved" in note for note in data.notes)
    results = [
        compare(each, ["gravity_doubly"])
        for each in (data, FlowData(**inputs | {"flows": flows[flows["year"] != empty]}))
    ]
    pd.testing.assert_frame_equal(*(result.skill for result in results))
    forecast = predict(results[0], period=2024)
    assert forecast.total() == pytest.approx(flows["flow"].sum() / 4, rel=0.1)


def shop_listed_before_it_opens(rows_before):
    """A market in which shop 99 has a mass from 2024, and either has no rows before or a mass and flows of 0."""
    inputs = markets.market()
    shops = markets.with_shop(inputs["destinations"]).merge(pd.DataFrame({"year": range(2020, 2025)}), how="cross")
    early = (shops["id"] == 99) & (shops["year"] < 2024)
    if rows_before:
        zeros = inputs["flows"].query("destination == 1").assign(destination=99, flow=0)
        inputs["flows"] = pd.concat([inputs["flows"], zeros])
    shops = shops.assign(size=shops["size"].mask(early, 0)) if rows_before else shops[~early]
    return FlowData(**inputs | {"destinations": shops, "destination_period": "year"})


@pytest.mark.parametrize("model", ["gravity", "gravity_doubly", "history"])
def test_a_place_listed_with_no_mass_before_it_opens_is_new(model, tmp_path):
    results = [compare(shop_listed_before_it_opens(listed), [model]) for listed in (True, False)]
    for period in (2023, 2024):
        listed, unlisted = (predict(result, period=period).destination_totals for result in results)
        pd.testing.assert_frame_equal(listed, unlisted, rtol=0.1)
    opened = listed.set_index("id").loc[99]
    assert 0 < opened["predicted"] < opened["upper"]
    assert scenario(results[0], period=2024, close=[99]).total() > 0


def test_a_place_with_flow_and_no_mass_is_open():
    inputs = markets.market()
    inputs["destinations"] = markets.edited(inputs["destinations"], 0, size=0)
    totals = predict(compare(FlowData(**inputs), ["gravity_doubly"])).destination_totals.set_index("id")
    assert totals.loc[1, "predicted"] == pytest.approx(inputs["flows"].query("destination == 1")["flow"].sum() / 3, 0.3)


def test_where_listed_shops_open_one_by_one_those_still_silent_are_not_open():
    inputs = markets.market()
    inputs["flows"] = inputs["flows"].query("destination <= year - 2016")
    totals = predict(compare(FlowData(**inputs), ["gravity"])).destination_totals
    assert list(totals.query("predicted > 0")["id"]) == [1, 2, 3, 4, 5, 6]


def test_stations_that_neither_send_nor_receive_are_not_open_however_many():
    inputs = worlds.world(origins=30, destinations=None, periods=1, level=30)
    inputs["flows"] = inputs["flows"].query("origin < 10 and destination < 10")
    forecast = predict(compare(FlowData(**inputs), ["gravity"]))
    assert forecast.total() == pytest.approx(inputs["flows"]["flow"].sum(), rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_silence_by_chance_stays_zero_where_flows_are_amounts_and_not_counts(seed):
    inputs = gravity_world(seed, level=0.05)
    inputs["flows"]["flow"] *= np.random.default_rng(seed).lognormal(3, 1.5, len(inputs["flows"]))
    observed = FlowData(**inputs).observed[0]
    assert (observed.totals("origin") == 0).any() and not observed.unobserved


@pytest.mark.parametrize("size", [8, 10, 60])
@pytest.mark.parametrize("by", ["id", "lon", "mass"])
def test_the_flows_of_half_of_the_origins_leave_the_others_unobserved(size, by):
    inputs = gravity_world(size=size)
    missing = inputs["origins"][by] < inputs["origins"][by].median()
    inputs["flows"] = inputs["flows"][~missing.to_numpy()[inputs["flows"]["origin"]]]
    assert FlowData(**inputs).observed[0].unobserved_places("origin").tolist() == missing.tolist()


@pytest.mark.filterwarnings("error")
def test_places_with_no_flow_within_their_reach_are_not_judged():
    places = pd.DataFrame({"id": range(200), "lon": np.arange(200) * KM, "lat": 0.0})
    flows = pd.DataFrame({"origin": [0], "destination": [1], "flow": [5]})
    assert not FlowData(origins=places, origin_id="id", flows=flows, **FIELDS, max_distance=1.5).observed[0].unobserved


def spread_over_days(inputs, days):
    """The same trips, one a row, each on a random day."""
    trips = inputs["flows"].loc[inputs["flows"].index.repeat(inputs["flows"]["flow"])]
    day = np.random.default_rng(0).integers(days, size=len(trips))
    return inputs | {"flows": trips.assign(flow=1, day=day), "flow_period": "day"}


def test_silence_over_many_days_tells_what_one_day_cannot():
    inputs = gravity_world(size=30, level=1.5)
    inputs["flows"] = inputs["flows"].query("destination >= 3")
    last = FlowData(**spread_over_days(inputs, 40)).observed[-1]
    assert np.flatnonzero(last.unobserved_places("destination")).tolist() == [0, 1, 2]


@pytest.mark.parametrize("seed", range(4))
def test_silence_by_chance_over_many_days_stays_zero(seed):
    observed = FlowData(**spread_over_days(gravity_world(seed, level=0.05), 20)).observed
    assert (sum(each.totals("origin") for each in observed) == 0).any()
    assert not any(each.unobserved for each in observed)
