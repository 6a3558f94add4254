"""A forecast's intervals come from the right held-out errors, and hold what they claim."""

import markets
import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, InputError, compare, predict
from tests.support.modes import modes


@pytest.fixture(scope="module")
def inputs():
    return markets.market()


@pytest.fixture(scope="module")
def fitted(inputs):
    return compare(FlowData(**inputs), ["gravity_doubly"])


def covered(table, observed):
    return (table["lower"] <= observed) & (observed <= table["upper"])


def width(table):
    return (table["upper"] - table["lower"]).sum() / table["predicted"].sum()


def test_the_unit_of_the_flows_changes_no_interval(inputs, fitted):
    tonnes = inputs | {"flows": inputs["flows"].assign(flow=inputs["flows"]["flow"] * 1e-4)}
    fields = ["predicted", "lower", "upper"]
    small = predict(compare(FlowData(**tonnes), ["gravity_doubly"]))
    np.testing.assert_allclose(small.pairs[fields] * 1e4, predict(fitted).pairs[fields], rtol=1e-4, atol=1e-6)


def test_intervals_widen_with_the_level_and_the_lead(fitted):
    assert np.diff([width(predict(fitted, level=level).pairs) for level in (0.5, 0.9, 0.999)]).min() > 0
    forecasts = [predict(fitted, period=year) for year in (2023, 2024, 2030)]
    first, second, eighth = (width(each.destination_totals) for each in forecasts)
    assert first <= second < eighth / 1.3
    assert "lead of 8 periods was not tested" in " ".join(forecasts[-1].notes)
    assert covered(forecasts[0].pairs, forecasts[0].pairs["predicted"]).all()
    with pytest.raises(InputError, match="LEVEL is 90"):
        predict(fitted, level=90)


def test_a_new_place_takes_its_interval_from_held_out_places(inputs, fitted):
    forecast = predict(fitted, destinations=markets.with_shop(inputs["destinations"]))
    totals = forecast.destination_totals
    assert width(totals[totals["id"] == 99]) > 2 * width(totals[totals["id"] != 99])
    assert "12 destinations that were held out" in " ".join(forecast.notes)


def test_new_places_fall_in_their_intervals():
    inputs = markets.market(towns=40, shops=150, years=2)
    shops, flows = inputs["destinations"], inputs["flows"]
    known = inputs | {"destinations": shops[:110], "flows": flows.query("destination <= 110")}
    forecast = predict(compare(FlowData(**known), ["gravity"]), destinations=shops)
    pairs = forecast.pairs.merge(flows.query("destination > 110 and year == 2021"))
    totals = forecast.destination_totals[110:]
    assert 0.85 <= covered(pairs, pairs["flow"]).mean() <= 0.99
    assert covered(totals, pairs.groupby("destination")["flow"].sum().to_numpy()).mean() >= 0.75


def test_a_new_zone_is_not_tested_with_its_flows_in_reverse():
    """Each two zones have a tie of their own, which only the flow in the other direction could show."""
    world = modes(48, years=2, sizes={"car": (1e6, -1)})
    i, j = (world.trips[end].map(lambda name: int(name[1:])) for end in ("from", "to"))
    ties = np.random.default_rng(0).lognormal(0, 0.7, (48, 48))[np.minimum(i, j), np.maximum(i, j)]
    trips = world.trips.assign(trips=world.trips["trips"] * ties)
    known = world.data(trips[(i < 40) & (j < 40)], origins=world.zones[:40], flow_segment=None)
    forecast = predict(compare(known, ["boosted_gravity"]), origins=world.zones)
    new = trips[((i >= 40) | (j >= 40)) & (trips["year"] == 2021)].rename(
        columns={"from": "origin", "to": "destination"}
    )
    pairs = forecast.pairs.merge(new)
    assert 0.85 <= covered(pairs, pairs["trips"]).mean() <= 0.97


@pytest.mark.parametrize("years", [1, 3])
def test_an_untested_model_still_gets_held_out_intervals(years):
    forecast = predict(compare(markets.data(years=years), ["gravity_doubly"], validation="none"))
    for table in (forecast.pairs, forecast.origin_totals, forecast.destination_totals):
        assert (table["upper"] > table["lower"]).all() and width(table) > 0.05


@pytest.mark.parametrize("name", ["chicago_high_schools", "nl_regional_migration"])
def test_intervals_cover_the_next_year_of_real_flows(real_data, name):
    inputs = markets.real(real_data, name)
    forecast = predict(compare(FlowData(**inputs, last_period=2019), ["history"]))
    pairs = forecast.pairs.merge(inputs["flows"], how="left").fillna({"flow": 0})
    bands = covered(pairs, pairs["flow"]).groupby(pd.cut(pairs["predicted"], [-1, 1, 10, np.inf]), observed=True).mean()
    assert bands.min() >= 0.85 and bands.iloc[-1] <= 0.96
    totals = covered(forecast.destination_totals, pairs.groupby("destination")["flow"].sum().to_numpy()).mean()
    assert totals >= 0.8 and (totals <= 0.97 or name != "chicago_high_schools")
