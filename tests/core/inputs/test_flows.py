"""Joining places, costs and flows."""

import numpy as np
import pandas as pd
import pytest
from towns import FIELDS, KM, cells, costs, distances, flows, read, told, zones

from flowsim.core import FlowData, InputError, options

AB = flows(("A", "B", 10), ("B", "C", 5))
MONTHS = pd.period_range("2017-01", "2019-06", freq="M")


@pytest.mark.parametrize("ends", [(1.0, 2.0), ("01", "02"), (" 1", "2.0 ")])
def test_ids_of_any_type_match_and_join_back(ends):
    assert cells(read(zones([2, 1]), flows((*ends, 7)))) == {(1, 2): 7}


def test_text_ids_01_and_1_stay_two_zones():
    assert cells(read(zones(["01", "1"]), flows(("01", "1", 7), ("1", "01", 2)))) == {("01", "1"): 7, ("1", "01"): 2}


def test_ids_that_look_empty_are_ids():
    data = read(zones(["NA", "NULL", "None"]), flows(("NA", "NULL", 1), ("None", "NA", 2)))
    assert cells(data) == {("NA", "NULL"): 1, ("None", "NA"): 2}


def test_an_unknown_id_is_named_with_its_rows_and_flow():
    inputs = zones(["GB", "US"]), flows(("UK", "US", 100), ("US", "GB", 5))
    with pytest.raises(InputError, match=r"1 row with a flow of 100 .*'UK'.*UNMATCHED=skip"):
        read(*inputs)
    data = read(*inputs, unmatched="skip")
    assert cells(data) == {("US", "GB"): 5}
    assert "1 row with a flow of 100 (95.2% of all): field 'origin' holds 'UK'" in told(data)
    with pytest.raises(InputError, match="'gb'.*which has 'GB'"):
        read(inputs[0], flows(("gb", "US", 1)))


def test_equal_ids_in_two_layers_are_a_coincidence():
    data = read(zones([1, 2, 3]), flows((1, 1, 4)), destinations=zones([1, 2], lat=2 * KM))
    assert len(distances(data.snapshot)) == 6
    assert distances(data.snapshot)[1, 1] == pytest.approx(2)
    assert not data.snapshot.intrazonal and cells(data) == {(1, 1): 4}


def test_one_layer_given_twice_is_the_same_places_with_their_own_mass():
    places = zones(jobs=[7, 8, 9])
    for twice in ({}, {"destinations": places, "destination_id": "ID"}):
        snapshot = read(places, AB, destination_mass="jobs", **twice).snapshot
        assert snapshot.travel_costs.same_places
        assert (snapshot.origins.mass.tolist(), snapshot.destinations.mass.tolist()) == ([100, 150, 200], [7, 8, 9])


def test_a_repeated_place_is_refused_unless_its_rows_agree():
    with pytest.raises(InputError, match="repeats the id 7 .*ORIGIN_PERIOD"):
        read(zones([7, 7, 8]), flows((7, 8, 1)))
    assert len(read(zones().iloc[[0, 1, 2, 0]], AB).snapshot.origins) == 3


@pytest.mark.parametrize(("choice", "total"), [("auto", 200), ("include", 200), ("exclude", 60)])
def test_intrazonal_flow_is_in_or_out_and_says_which(choice, total):
    data = read(zones(), flows(("A", "A", 140), ("A", "B", 40), ("A", "C", 20)), intrazonal=choice)
    assert data.total == total and not cells(data, kind="unreachable_flows")
    assert data.summary["Intrazonal pairs"].startswith("excluded" if total == 60 else "included")


def test_coincident_places_are_half_the_nearest_distance_apart():
    data = read(zones(lon=[0, 0, KM]), AB, intrazonal="exclude")
    assert distances(data.snapshot)["A", "B"] == pytest.approx(0.5) and cells(data)["A", "B"] == 10


def test_empty_attributes_and_masses_get_the_median_and_an_indicator():
    places = zones(mass=[0, 10, 30], price=["1", "", "4"], kind=["b", "a", None])
    data = read(places, AB, origin_fields=["price", "kind"])
    assert {name: values.tolist() for name, values in data.snapshot.origins.attributes.items()} == {
        "price": [1, 2.5, 4],
        "price:missing": [0, 1, 0],
        "kind=b": [1, 0, 0],
        "kind:missing": [0, 0, 1],
        "mass:missing": [1, 0, 0],
    }
    assert data.snapshot.origins.mass.tolist() == [20, 10, 30]
    assert len(distances(data.snapshot)) == 6 and "zero or empty for A" in told(data)


def test_empty_and_suppressed_flows_are_unknown_and_counted():
    data = read(zones(), flows(("A", "B", "3"), ("B", "A", ""), ("B", "C", "*"), ("C", "A", "0")))
    assert cells(data) == {("A", "B"): 3}
    assert set(cells(data, kind="unknown")) == {("B", "A"), ("B", "C")}
    assert "in 2 rows ('*' in 1 row)" in told(data)


def test_rows_of_one_pair_are_summed_and_trips_are_counted():
    table = flows(("B", "A", 1.5), ("A", "B", 2), ("B", "A", 3), ("B", "A", None))
    data = read(zones(), table)
    assert cells(data) == {("A", "B"): 2, ("B", "A"): 4.5} and "known and unknown rows" in told(data)
    assert cells(read(zones(), table, flow_value=None)) == {("A", "B"): 1, ("B", "A"): 3}
    assert "every flow is 1" in told(read(zones(), AB, flow_value=None))


def test_a_forgotten_period_field_is_pointed_out():
    years = pd.concat([AB.assign(year=2020), AB.assign(year=2021)], ignore_index=True)
    assert "repeats a pair in 2 rows" in told(read(zones(), years))
    for data in (read(zones(), years, flow_period="year"), read(zones(), years, flow_value=None), read(zones(), AB)):
        assert "repeats a pair" not in told(data)


def test_absent_unknown_models_the_listed_pairs_alone():
    data = read(zones(), flows(("A", "B", 3), ("B", "A", 0), ("C", "A", None)), absent="unknown")
    assert set(distances(data.snapshot)) == {("A", "B"), ("B", "A")} and cells(data) == {("A", "B"): 3}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"origin_mass": "people"}, r"no field 'people' \(ORIGIN_MASS\). Its fields are: id, mass, lon, lat"),
        ({"origin_id": None}, "ORIGIN_ID is required"),
        ({"origin_mas": "mass"}, "Did you mean 'origin_mass'"),
        ({"absent": "none"}, "ABSENT is 'none'"),
        ({"origins": "zones.csv"}, "ORIGINS must be a DataFrame"),
        ({"origins": zones(lon=[0, None, 1])}, "no position for the place B"),
        ({"origins": zones(lat=[0, 95, 1])}, "outside -90 to 90"),
        ({"origins": zones()[["id", "mass"]]}, "has no positions"),
        ({"origins": zones(["A", "B", None])}, "empty in 1 row, starting with feature 2"),
        ({"origins": zones(mass=[1, -2, 3])}, r"negative, starting with -2 \(feature 1\)"),
        ({"origins": zones().head(0)}, "no rows"),
        ({"origins": zones(when=[1, 2, 3]), "origin_period": "when"}, "flows have none"),
        ({"flows": flows(("A", "B", 1), ("B", "A", -2))}, r"negative, starting with -2 \(feature 1\)"),
        ({"flows": flows(("A", "B", np.inf))}, "infinite"),
        ({"flows": flows(("A", "B", 0))}, "no positive flow"),
        ({"flows": flows(("A", "B", 1), (None, "B", 2))}, r"\(empty\)"),
        ({"flows": pd.DataFrame({"origin;destination;flow": ["A;B;1"]})}, "not split into fields"),
        ({"flow_value": "origin"}, "holds no numbers"),
        ({"flows": AB.astype(str).head(0)}, "no rows"),
        ({"flows": pd.DataFrame({"\ufffd\ufffdo": ["x"]})}, "not in UTF-8"),
        ({"flow_destination": "origin"}, "both name"),
        ({"distance": "planar"}, "projected"),
        ({"max_distance": -1}, "positive number"),
        ({"max_distance": 0.5}, "past the cut-off"),
        ({"period_unit": "year"}, "need FLOW_PERIOD"),
        ({"cost_value": "minutes"}, "COSTS is not given"),
        ({"costs": costs(("A", "B", 1), ("A", "B", 2))}, "lists A to B more than once"),
        ({"costs": costs(("A", "B", -1))}, "negative"),
        ({"costs": costs(("X", "Y", 1))}, "no row between two of the places: its ids are X, Y"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        FlowData(**{"origins": zones(), "flows": AB} | FIELDS | changes)


def test_title_rows_empty_rows_totals_and_footnotes_are_skipped():
    def saved(*rows):
        return pd.DataFrame(rows).rename(columns=lambda at: f"field_{at + 1}")

    places = saved(
        ["Zones in 2018"],
        [" ID", "Mass", "Longitude", "LATITUDE"],
        ["A", "1 000", "0,5", "0"],
        ["", "", "", ""],
        ["B", "2 000", "0,75", "0"],
        ["Total", "3 000", "1,25", "0"],
        ["Source: a survey"],
    )
    table = saved(
        ["Trips", "", ""],
        ["Origin", "Destination", "Flow"],
        ["A", "B", "4"],
        ["A", "Total", "4"],
        ["B", "A", "6"],
        ["", "", "10"],
    )
    data = read(places, table)
    assert cells(data) == {("A", "B"): 4, ("B", "A"): 6}
    assert data.snapshot.origins.mass.tolist() == [1000, 2000]
    assert "2 rows of totals" in data.summary["Left out"]


def test_a_place_may_be_called_total():
    data = read(zones(["Esso", "Shell", "Total"]), flows(("Esso", "Total", 2), ("Total", "Total", 3)))
    assert data.total == 5


def test_many_places_need_a_cut_off():
    places = pd.DataFrame({"id": np.arange(32_000), "mass": 1, "lon": np.arange(32_000) * KM - 150, "lat": 0.0})
    snapshot = read(places, flows((0, 1, 5)), max_distance=1.5).snapshot
    assert sum(snapshot.map(lambda pairs: int(pairs.valid.sum()))) == 63_998 and snapshot.size < 100_000
    with pytest.raises(InputError, match="1,024,000,000 pairs.*MAX_DISTANCE"):
        read(places, flows((0, 1, 5)))


def test_too_many_periods_are_refused():
    with pytest.raises(InputError, match="5,001 periods.*PERIOD_UNIT"):
        read(zones(), flows(*(("A", "B", 1, at) for at in range(options.MAX_PERIODS + 1))))


@pytest.mark.parametrize(
    ("spelling", "last"), [(lambda month: str(month.month), 12), (lambda month: month.strftime("%b %Y"), "Dec 2018")]
)
def test_the_last_period_is_the_latest(spelling, last):
    data = read(zones(), flows(*sorted(("A", "B", 1, spelling(month)) for month in MONTHS[12:24])))
    assert len(data.periods) == 12 and data.periods[-1] == last


def test_grouping_sums_flows_averages_masses_and_names_a_part_year():
    places = pd.concat(zones("AB", mass=[month.month, 5], when=str(month)) for month in MONTHS)
    table = flows(*(("A", "B", 2, str(month)) for month in MONTHS))
    data = read(places, table, origin_period="when", period_unit="year")
    assert data.periods == [2017, 2018] and cells(data) == {("A", "B"): 24}
    assert data.snapshot.origins.mass.tolist() == [6.5, 5]
    assert "incomplete year: 2019" in told(data)
    assert read(places, table, origin_period="when", first_period="Nov 2017", last_period=2017).periods == [
        "2017-11",
        "2017-12",
    ]


@pytest.mark.parametrize("spelling", [lambda times: times, lambda times: times.strftime("%d/%m/%Y %H:%M")])
def test_timed_trips_are_grouped(spelling):
    times = pd.date_range("2018-01-01 00:30", "2018-02-28 23:30", freq="h")
    table = pd.DataFrame({"origin": "A", "destination": "B", "period": spelling(times)})
    data = read(zones(), table, flow_value=None, period_unit="month")
    assert [cells(data, step)["A", "B"] for step in (0, 1)] == [31 * 24, 28 * 24]


def test_rows_of_places_cover_their_months_and_carry_forward():
    places = pd.concat([zones("AB", year=2017), zones("ABC", year=2018, mass=[1, 2, 3])])
    data = read(places, flows(*(("A", "B", 2, str(month)) for month in MONTHS)), origin_period="year")
    snapshots = [data.observed[step].snapshot for step in (11, 12, 29)]
    assert [snapshot.origins.exists.sum() for snapshot in snapshots] == [2, 3, 3]
    assert [(snapshot.origins.mass[0], snapshot.season) for snapshot in snapshots] == [(100, 11), (1, 0), (1, 5)]
    assert snapshots[0].travel_costs is snapshots[2].travel_costs
    with pytest.raises(InputError, match="no row for C in 2017"):
        read(places, flows(("A", "C", 2, 2017)), origin_period="year")
    with pytest.raises(InputError, match="no rows for the period 2016"):
        read(places, flows(("A", "B", 2, 2016)), origin_period="year")


def test_masses_for_a_future_year_make_no_year_of_zeros():
    places = pd.concat(zones(year=year, mass=year) for year in (2017, 2018, 2019))
    data = read(places, flows(("A", "B", 1, 2017), ("A", "B", 2, 2018)), origin_period="year")
    future = data.geography.snapshot()
    assert data.periods == [2017, 2018]
    assert (future.period, future.step, future.origins.mass[0]) == (2019, 2, 2019)
    assert (data.geography.snapshot("2022").step, data.geography.snapshot(2017).step) == (5, 0)


@pytest.mark.parametrize(
    "table",
    [
        costs(("A", "B", 4), ("B", "A", 6)).set_axis(["InputID", "TargetID", "Distance"], axis=1),
        costs(("A", "B", 4), ("B", "A", 6))
        .set_axis(["origin_id", "destination_id", "total_cost"], axis=1)
        .assign(entry_cost=1),
        pd.DataFrame({"ID": ["A", "B"], "A": [0, 6], "B": [4, 0]}),
        pd.DataFrame({"field_1": ["ID", "A", "B"], "field_2": ["A", "0", "6"], "field_3": ["B", "4", "0"]}),
    ],
)
def test_matrices_of_qgis_and_qneat3_need_no_field_names_and_no_diagonal(table):
    data = read(zones("AB")[["id", "mass"]], flows(("A", "A", 9), ("B", "A", 1)), costs=table)
    assert distances(data.snapshot) == {("A", "A"): 2, ("A", "B"): 4, ("B", "A"): 6, ("B", "B"): 3}
    assert data.total == 10


def test_costs_listed_once_are_symmetric_where_flows_run_both_ways():
    table = costs(("A", "B", 4), ("C", "B", 6))
    data = read(zones(), flows(("A", "B", 1), ("B", "A", 2)), costs=table)
    assert distances(data.snapshot) == {("A", "B"): 4, ("B", "A"): 4, ("B", "C"): 6, ("C", "B"): 6}
    assert "symmetric" in told(data)
    assert len(distances(read(zones(), flows(("A", "B", 1)), costs=table).snapshot)) == 2


def test_flow_on_an_unreachable_pair_is_kept_apart_and_reported():
    data = read(zones(), flows(("A", "B", 3), ("B", "A", 1)), costs=costs(("A", "B", 4), ("B", "A", None)))
    assert cells(data) == {("A", "B"): 3} and cells(data, kind="unreachable_flows") == {("B", "A"): 1}
    assert "25.0%" in data.warnings[0]


def test_costs_change_by_period():
    table = costs(("A", "B", 9, 2019), ("A", "B", 4, 2017))
    data = read(
        zones("AB"), flows(*(("A", "B", 1, year) for year in (2017, 2018, 2019))), costs=table, cost_period="period"
    )
    assert [distances(each.snapshot)["A", "B"] for each in data.observed] == [4, 4, 9]


def test_pair_attributes_alone_keep_straight_line_distances():
    table = pd.DataFrame({"origin": ["A"], "destination": ["B"], "border": [1], "distance": [99]})
    snapshot = read(zones(), flows(("A", "B", 1), ("B", "A", 1)), costs=table, cost_fields=["border"]).snapshot
    assert distances(snapshot)["A", "B"] == pytest.approx(1)
    assert snapshot.travel_costs.attributes["border"].codes.tolist() == [1, 3]


def test_a_remote_destination_needs_no_position():
    shops = zones("XY", lon=[0, None], online=["no", "Yes"])
    data = read(zones(), flows(("C", "Y", 1)), destinations=shops, destination_remote="online", max_distance=1.5)
    assert cells(data) == {("C", "Y"): 1}


def test_a_mass_that_is_the_total_of_the_flows_is_a_warning():
    assert "origin mass 'mass' is within 1%" in read(zones(mass=[10, 5, 1]), AB).warnings[0]
    assert not read(zones(), AB).warnings


def test_polygons_in_any_crs_give_centres_areas_and_an_area_of_interest():
    geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
    x, y = 500_000, 5_000_000
    bow_tie = shapely.Polygon([(x + 9000, y), (x + 11000, y + 2000), (x + 11000, y), (x + 9000, y + 2000)])
    shapes = [shapely.box(x - 1000, y, x + 1000, y + 2000), bow_tie]
    places = geopandas.GeoDataFrame(zones("AB")[["id", "mass"]], geometry=shapes, crs=32632)
    snapshot = read(places, AB.head(1), distance="planar", area=places.head(1).to_crs(4326)).snapshot
    assert distances(snapshot)["A", "B"] == pytest.approx(10)
    assert snapshot.origins.area == pytest.approx([4, 2], rel=2e-3)
    assert snapshot.origins.inside.tolist() == [True, False]

    halves = shapely.MultiPolygon([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -177, 1)])
    islands = places.set_geometry([halves, shapely.Point(170, 0)], crs=4326)
    assert read(islands, AB.head(1)).snapshot.origins.lon[0] == pytest.approx(-179)


def test_slips_of_typing_make_no_new_category_and_true_is_one():
    places = zones("ABCD", kind=["Café", "cafe\u0301.", "Café", "bar"], open=["TRUE", "false", "True", "FALSE"])
    attributes = read(places, AB, origin_fields=["kind", "open"]).snapshot.origins.attributes
    assert {name: values.tolist() for name, values in attributes.items()} == {
        "kind=Café": [1, 1, 1, 0],
        "open": [1, 0, 1, 0],
    }


def test_numbers_with_units_do_not_become_categories():
    with pytest.raises(InputError, match="numbers with units"):
        read(zones("ABCDEF", rent=[f"€{price}" for price in range(6)]), AB, origin_fields="rent")


def test_a_line_of_spaces_is_an_empty_row():
    places = pd.concat([zones().astype(str), pd.DataFrame({"id": ["   "]})])
    assert "1 empty row" in told(read(places, AB))
