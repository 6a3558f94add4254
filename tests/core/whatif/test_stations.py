"""Stations open and close at both ends of a trip, and zones of homes do not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from centres import FIELDS, flow_table, station_line
from markets import KM, cost_table, matrix
from railway import commuter_railway

from flowsim.core import FlowData, compare, scenario
from flowsim.core.whatif.stations import are_stations

INPUTS = station_line()
STATIONS = INPUTS["origins"]


@pytest.fixture(scope="module")
def saved():
    return compare(FlowData(**INPUTS), ["gravity"], validation="none").saved


def extended(*spacings):
    """The stations, and more at these numbers of spacings beyond the terminus 19."""
    lon = 4 * KM * (19 + np.array(spacings))
    return pd.concat([STATIONS, pd.DataFrame({"id": 20 + np.arange(len(lon)), "lon": lon, "lat": 0.0})])


def both_ends(result):
    return [table.set_index("id")["change"] for table in (result.origin_totals, result.destination_totals)]


def test_a_new_terminus_takes_mainly_from_the_old_one_at_both_ends(saved):
    result = scenario(saved, origins=extended(1))
    for change in both_ends(result):
        assert 0.3 < -change[19] / change[20] < 0.8 and change.idxmin() == 19
    assert result.total() > result.total("baseline") and "taken as stations" in " ".join(result.notes)


@pytest.mark.parametrize("outer", [5, 15])
@pytest.mark.parametrize("beyond", [[1], [1, 2], [2], [-0.5]])
def test_the_nearest_stations_are_far_better_predicted_than_by_no_change(beyond, outer):
    old, flows, stations, truth = commuter_railway(beyond, outer=outer)
    fitted = compare(FlowData(origins=old, flows=flows, **FIELDS), ["gravity"], validation="none")
    error = both_ends(scenario(fitted, origins=stations))[1] - truth
    assert error[[7, 8]].abs().sum() < 0.6 * truth[[7, 8]].abs().sum()


def test_a_line_of_far_apart_stations_is_told_by_its_flows():
    inputs = station_line(40)
    for spacing, expected in ((16, True), (40, False)):
        stretched = inputs["origins"].assign(lon=spacing * KM * np.arange(40))
        assert are_stations(FlowData(**inputs | {"origins": stretched}).observed[-1]) is expected


def test_two_new_stations_draw_more_than_one(saved):
    one, two = (both_ends(scenario(saved, origins=extended(*beyond)))[1].loc[20:].sum() for beyond in ([1], [1, 2]))
    assert 1.2 * one < two < 2 * one


def test_stations_without_positions_are_near_by_their_costs(saved):
    fitted = compare(
        FlowData(**INPUTS | {"origins": STATIONS[["id"]]}, costs=cost_table(STATIONS, STATIONS)),
        ["gravity"],
        validation="none",
    )
    after = extended(1, 2)
    by_cost = scenario(fitted, origins=after[["id"]], costs=cost_table(after, after), close=[5])
    np.testing.assert_allclose(both_ends(by_cost), both_ends(scenario(saved, origins=after, close=[5])), atol=1)


def test_a_closed_station_closes_at_both_ends_and_its_neighbours_gain_most(saved):
    result = scenario(saved, close=[10])
    assert not matrix(result).loc[10].any() and not matrix(result)[10].any()
    for change in both_ends(result):
        assert set(change.nlargest(2).index) == {9, 11}
    homes = scenario(saved, close=[10], places_are="homes")
    assert not homes.origin_totals["change"].any() and "zones of homes" in " ".join(homes.notes)


@pytest.mark.parametrize("seed", range(6))
def test_without_new_demand_the_grand_total_is_kept(saved, seed):
    random = np.random.RandomState(seed)
    edits = {"origins": extended(*random.uniform(-5, 6, seed)), "close": random.choice(20, seed % 3 + 1, replace=False)}
    result = scenario(saved, **edits, new_demand=0, substitution=random.choice([0, 0.5, 1]))
    assert result.total() == pytest.approx(result.total("baseline"), rel=1e-9)
    assert (result.pairs["predicted"] >= 0).all()


def test_a_nearer_station_never_draws_less(saved):
    drawn = [matrix(scenario(saved, origins=extended(beyond)))[20][:20] for beyond in (0, 0.01, 0.5, 1, 3)]
    assert (np.diff(drawn, axis=0) <= 1e-9).all()


def test_a_whole_new_line_does_not_empty_the_terminus(saved):
    result = scenario(saved, origins=extended(*range(1, 11)))
    totals = result.destination_totals.set_index("id")
    assert -70 < totals["change_percent"][19] < -10 and (totals["predicted"] > 0).all()
    assert matrix(result).loc[25, 28] > 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bengaluru_metro", True),
        ("edinburgh_bikes", True),
        ("leeds_commuting", False),
        ("kansas_commuting", False),
        ("nl_municipal_migration", False),
    ],
)
def test_real_stations_are_told_from_real_zones_even_with_a_mass(real_data, name, expected):
    zones = pd.read_csv(real_data / name / "zones.csv").drop_duplicates("id")[["id", "lon", "lat"]]
    flows = pd.read_csv(next((real_data / name).glob("flows.csv*")))
    flows = flows.groupby(["origin", "destination"], as_index=False)["flow"].sum()
    data = FlowData(origins=zones.assign(size=1 + np.arange(len(zones))), origin_mass="size", flows=flows, **FIELDS)
    assert are_stations(data.observed[-1]) is expected


def taken_as_stations(places, flows):
    flows = flows.groupby(["origin", "destination"], as_index=False)["flow"].sum()
    return are_stations(FlowData(origins=places[["id", "lon", "lat"]], flows=flows, **FIELDS).observed[-1])


@pytest.mark.parametrize(
    ("centre", "within", "expected"),
    [(30, 0.1, False), (30, 0.03, False), (1, 0.6, False), (30, 0.0, True), (1, 0.3, True)],
    ids=["commuting", "commuting by bus", "villages", "rush hour", "hire bikes"],
)
def test_places_with_no_mass_are_zones_if_their_flows_plainly_say_so(centre, within, expected):
    places = station_line(60, spacing=1.0)["origins"]
    shares = np.where(np.arange(60) < 3, centre, 1.0) * (1 - np.eye(60))
    shares = (1 - within) * shares / shares.sum(axis=1, keepdims=True) + within * np.eye(60)
    flows = flow_table(places, places, np.random.RandomState(0).poisson(2000 * shares)).query("flow > 0")
    assert taken_as_stations(places, flows) is expected


@pytest.mark.parametrize(
    ("name", "table", "query", "expected"),
    [
        ("leeds_commuting", "flows.csv", "flow > 0", False),
        ("sardinia_commuting", "flows.csv", "flow > 0", False),
        ("bengaluru_metro", "flows_hourly.csv.gz", "hour == 9 and period == '2025-08-04'", True),
        ("bengaluru_metro", "flows_hourly.csv.gz", "7 <= hour <= 10", True),
        ("edinburgh_bikes", "flows.csv.gz", "period == '2019-04-07'", True),
    ],
)
def test_real_stations_are_told_from_real_zones_with_no_mass(real_data, name, table, query, expected):
    places, flows = (pd.read_csv(real_data / name / each) for each in ("zones.csv", table))
    assert taken_as_stations(places, flows.query(query)) is expected


@pytest.mark.parametrize("name", ["nl_municipal_migration", "leeds_commuting", "sardinia_commuting"])
def test_real_zones_with_no_mass_and_no_flow_within_them_are_not_stations(real_data, name):
    places = pd.read_csv(real_data / name / "zones.csv").drop_duplicates("id")
    flows = pd.read_csv(next((real_data / name).glob("flows.csv*")))
    assert not taken_as_stations(places, flows[flows["origin"] != flows["destination"]])


@pytest.mark.parametrize("by_cost", [False, True])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["migration", "migration on a grid", "hire bikes", "railway"])
def test_places_with_no_mass_and_no_flow_within_are_told_by_their_layout_and_shortest_trips(kind, seed, by_cost):
    """Moves of home fall with distance from the start. So may a railway's trips, but its stations form a line."""
    random = np.random.RandomState(seed)
    x, y = random.uniform(0, 8, (2, 80))
    if kind == "railway":
        x, y = 10 * x, 3 * np.sin(x)
    if kind == "migration on a grid":
        x, y = np.arange(80) % 10, 1.2 * (np.arange(80) // 10)
    places = pd.DataFrame({"id": range(80), "lon": x * KM, "lat": y * KM})
    km, size = np.hypot(x[:, None] - x, y[:, None] - y), random.lognormal(0, 0.5, 80)
    decay = -np.expm1(-km) * np.exp(-km / 2) if kind == "hire bikes" else (km + 0.2) ** -1.5 * (km > 0)
    flows = flow_table(places, places, random.poisson(20 * np.outer(size, size) * decay)).query("flow > 0")
    given = {"origins": places[["id"]], "costs": cost_table(places, places)} if by_cost else {"origins": places}
    assert are_stations(FlowData(**given, flows=flows, **FIELDS).observed[-1]) is ("migration" not in kind)


def test_a_shorter_reach_loses_no_more_of_a_closed_stations_trips(saved):
    short = replace(saved, substitution=replace(saved.substitution, reach=0.2))
    assert scenario(short, close=[10]).total() == pytest.approx(scenario(saved, close=[10]).total(), rel=1e-3)


def test_a_busy_bike_station_among_small_ones_hands_on_about_as_much_as_was_measured(real_data):
    """By the effects in the data's SOURCE.md, its neighbours within 800 m gain 0.8 of its trips, give or take 0.2."""
    stations, flows = (pd.read_csv(real_data / "edinburgh_bikes" / each) for each in ("zones.csv", "flows.csv.gz"))
    flows = flows.assign(period=flows["period"].str[:7]).query("'2019-03' <= period <= '2019-10'")
    flows = flows.groupby(["period", "origin", "destination"], as_index=False)["flow"].sum()
    data = FlowData(origins=stations, flows=flows, flow_period="period", **FIELDS)
    result = scenario(compare(data, ["gravity"], validation="none"), close="Meadows East")
    its_trips = -sum(change[265] for change in both_ends(result))
    assert 0.4 < 1 - (result.total("baseline") - result.total()) / its_trips < 0.9


def test_a_station_near_a_new_metro_line_loses_within_a_factor_of_two_of_what_it_did(real_data):
    """The loss of 1,656 exits a weekday is that of the data's SOURCE.md."""
    stations = pd.read_csv(real_data / "bengaluru_metro" / "zones.csv")
    old = stations[stations["opened"].isna()]
    flows = pd.read_csv(real_data / "bengaluru_metro" / "flows.csv.gz").query("'2025-08-04' <= period <= '2025-08-07'")
    flows = flows[flows["origin"].isin(old["id"]) & flows["destination"].isin(old["id"])]
    weekday = (flows.groupby(["origin", "destination"])["flow"].sum() / 4).reset_index()
    fitted = compare(FlowData(origins=old, flows=weekday, **FIELDS), ["gravity"], validation="none")
    assert -2 * 1656 < both_ends(scenario(fitted, origins=stations))[1]["BSNK"] < -1656 / 2
