"""Openings and closures are found in flows as users have them, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
from railway import FIELDS, railway
from shopping import SHOPS, town

from flowsim.core import FlowData
from flowsim.core.whatif.effects import Effects
from flowsim.core.whatif.events import find_events

DAYS = pd.date_range("2023-01-02", periods=140).strftime("%Y-%m-%d")


def found(inputs):
    """For each event, its places with a + if they opened and a - if they closed, and the period of each."""
    data = inputs if isinstance(inputs, FlowData) else FlowData(**inputs)
    ids = data.snapshot.destinations.ids
    return [
        {
            f"{'+' if event.opened[at] else '-'}{ids[at]}": data.periods[event.step[at]]
            for at in np.flatnonzero(event.changed)
        }
        for event in find_events(data)
    ]


def test_a_wave_of_openings_and_a_pause_are_found_in_daily_flows_with_strays_and_gaps():
    activity = np.ones((len(DAYS), SHOPS))
    activity[:35, 0] = activity[:38, 1] = 0.005
    activity[75:97, 2] = 0
    activity[50:54] = 0
    events = found(town(DAYS, activity, rate=0.8))
    assert events == [{"+S0": DAYS[35], "+S1": DAYS[38]}, {"-S2": DAYS[75]}, {"+S2": DAYS[97]}]


@pytest.mark.parametrize("rate", [0.02, 0.3, 50])
def test_sundays_a_lockdown_and_quiet_places_are_no_events(rate):
    activity = np.ones((len(DAYS), SHOPS)) * np.geomspace(0.02, 1, SHOPS)
    activity[6::7, ::2] = 0
    activity[60:90] *= 0.05
    assert found(town(DAYS, activity, rate)) == []


def test_a_year_that_a_place_was_open_for_in_part_is_not_compared():
    activity = np.ones((6, SHOPS))
    activity[:, 0] = 0, 0, 0.2, 1, 1, 1
    (event,) = find_events(FlowData(**town(range(2015, 2021), activity, rate=30)))
    assert [each.snapshot.period for each in (*event.periods_before, *event.periods_after)] == [2016, 2018]


def test_amounts_of_money_give_the_same_events_as_counts():
    activity = np.ones((4, SHOPS))
    activity[2:, 3] = 0
    inputs = town(range(2015, 2019), activity, rate=30)
    money = inputs["flows"].assign(flow=inputs["flows"]["flow"] * 0.0137)
    assert found(inputs) == found(inputs | {"flows": money}) == [{"-S3": 2017}]


def test_places_that_are_missing_from_the_table_or_withheld_have_not_closed():
    activity = np.ones((4, SHOPS))
    inputs = town(range(2015, 2019), activity, rate=30)
    flows = inputs["flows"]
    withheld = flows["flow"].mask((flows["destination"] == "S3") & (flows["period"] > 2016))
    assert found(inputs | {"flows": flows.assign(flow=withheld)}) == []
    activity[2:, :6] = 0
    assert found(town(range(2015, 2019), activity, rate=30)) == []


def test_with_absent_unknown_only_the_layer_tells_of_a_closure():
    activity = np.ones((4, SHOPS))
    activity[2:, 3] = 0
    inputs = town(range(2015, 2019), activity, rate=30, absent="unknown")
    assert found(inputs) == []
    shops = inputs["destinations"].merge(pd.DataFrame({"year": range(2015, 2019)}), how="cross")
    listed = shops.query("id != 'S3' or year < 2017")
    assert found(inputs | {"destinations": listed, "destination_period": "year"}) == [{"-S3": 2017}]


def test_a_change_is_net_of_the_change_that_all_places_share():
    activity = np.ones((2, SHOPS)) * [[1], [1.5]]
    activity[1, 0] = 0
    inputs = town([2015, 2016], activity, rate=1e4)
    shops = inputs["destinations"].set_index("id")
    nearest = np.hypot((shops["lon"] - shops["lon"]["S0"]) * 0.615, shops["lat"] - shops["lat"]["S0"])[1:].idxmin()
    flows = inputs["flows"]
    flows.loc[(flows["destination"] == nearest) & (flows["period"] == 2016), "flow"] *= 2
    data = FlowData(**inputs)
    effects = Effects(*find_events(data))
    growth = pd.Series(effects.observed / effects.before, data.snapshot.destinations.ids)
    assert growth.pop(nearest) == pytest.approx(1, abs=0.02)
    assert growth.pop("S0") == -1
    assert growth.abs().max() < 0.02


def test_extensions_of_a_railway_are_found():
    assert found(railway([6, 6, 14], months=18)) == [{"+A7": "2020-07", "+B7": "2020-07"}, {"+C7": "2021-03"}]


def test_the_listed_events_of_edinburghs_bikes_are_found(real_data):
    folder = real_data / "edinburgh_bikes"
    zones, flows = pd.read_csv(folder / "zones.csv"), pd.read_csv(folder / "flows.csv.gz")
    events = found({"origins": zones, "origin_id": "id", "flows": flows, **FIELDS})
    ours = pd.DataFrame([each for event in events for each in event.items()], columns=["name", "day"])
    listed = pd.read_csv(folder / "events.csv")
    listed["name"] = np.where(listed["event"].isin(["opened", "reopened"]), "+", "-") + listed["id"].astype(str)
    both = listed.reset_index().merge(ours.reset_index(), on="name", suffixes=("", "_ours"))
    both = both[(pd.to_datetime(both["day"]) - pd.to_datetime(both["date"])).abs() <= pd.Timedelta(days=4)]
    large = listed.query("trip_ends_28d >= 100 and at_data_gap == 0 and date < '2020-03'")
    assert large.index.isin(both["index"]).mean() > 0.95
    assert ours.index.isin(both["index_ours"]).mean() > 0.9
