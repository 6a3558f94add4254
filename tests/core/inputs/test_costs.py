"""Costs that stand for no route, and tables that list each pair once."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from towns import KM, costs, distances, flows, read, told, zones

from flowsim.core import Gravity, InputError, allocate, load_model, predict, scenario
from flowsim.core.inputs import read_geography

PLACES = zones("ABCDEF", mass=1.0)
PAIRS = [(a, b, 5.0 + 3 * abs(ord(a) - ord(b))) for a, b in permutations("ABCDEF", 2)]
TRIPS = flows(*((a, b, 1000 * np.exp(-0.1 * cost)) for a, b, cost in PAIRS))
HALF = costs(*((a, b, 4) for a, b in combinations("ABC", 2)))


def with_cost(value, rows=(4,)):
    """The costs, with another value from A to F or in other ``rows``."""
    table = costs(*PAIRS)
    table.loc[list(rows), "distance"] = value
    return table


def huff(places, **keywords):
    return allocate(origins=places, origin_id="id", origin_mass="mass", decay_value=2, **keywords)


def sent(result):
    pairs = result.pairs[result.pairs["predicted"] > 0]
    return dict(zip(pairs["origin"] + pairs["destination"], pairs["predicted"], strict=True))


@pytest.mark.parametrize("places", [PLACES, PLACES[["id", "mass"]]], ids=["placed", "unplaced"])
@pytest.mark.parametrize("value", [999, 9999, 99999, 99999.9, 32767, 1e9, 2147483647, 3.4028235e38, 5000])
def test_a_number_for_no_route_stops_until_it_is_named(value, places):
    with pytest.raises(InputError, match="'distance': the cost from A to F is .*NO_ROUTE=.*TRUSTED_PLACES"):
        read(places, TRIPS, costs=with_cost(value))
    assert ("A", "F") not in distances(read(places, TRIPS, costs=with_cost(value), no_route=value).snapshot)


@pytest.mark.parametrize(
    ("value", "settings"), [(-1, {}), (99999, {"no_route": "0, 99999"}), (2147483647, {"max_distance": 60})]
)
def test_the_decay_is_right_without_the_pair(value, settings):
    data = read(PLACES.drop(columns="mass"), TRIPS, origin_mass=None, costs=with_cost(value), **settings)
    assert Gravity(decay="exponential").fit(data).coefficients_.loc["distance", "estimate"] == pytest.approx(-0.1)


def test_codes_are_found_in_most_rows_beside_another_code_and_among_real_costs():
    with pytest.raises(InputError, match="and more pairs is 99999"):
        read(PLACES, TRIPS, costs=with_cost(99999, range(4, 30)))
    with pytest.raises(InputError, match="A to B is 9999,"):
        read(PLACES, TRIPS, costs=with_cost([9999, 99999], [0, 4]), no_route=99999)
    size = 400  # More pairs than are sampled.
    metres = pd.DataFrame({"origin": np.repeat(range(size), size), "destination": np.tile(range(size), size)})
    metres["distance"] = np.random.default_rng(0).integers(100, 40_000, size**2)
    given = {"origins": pd.DataFrame({"id": range(size)}), "origin_id": "id"}
    assert len(read_geography(**given, costs=metres).costs.costs[0]) == size**2
    for rows, code in (slice(1, None, 300), 9999), (slice(7, 8), 999_999):
        marked = metres.copy()
        marked.iloc[rows, 2] = code
        with pytest.raises(InputError, match=f"is {code},"):
            read_geography(**given, costs=marked)


def test_a_large_cost_passes_if_its_place_is_far_away_or_trusted():
    to_f = [at for at, pair in enumerate(PAIRS) if "F" in pair]
    island = PLACES.assign(lon=[*PLACES["lon"][:5], 900 * KM])
    assert distances(read(island, TRIPS, costs=with_cost(3000, to_f)).snapshot)["A", "F"] == 3000
    model = huff(PLACES, costs=with_cost(3000, to_f), trusted_places="F")
    assert predict(model, costs=with_cost(4000, to_f)).total() == pytest.approx(6)


def test_many_different_negative_costs_are_no_codes():
    with pytest.raises(InputError, match="negative"):
        read(PLACES, TRIPS, costs=with_cost(-np.arange(1.0, 21), range(20)))


def test_a_failed_route_as_0(tmp_path):
    home, shops = zones("A"), zones("XYZ", mass=1, lon=np.array([5, 10, 214]) * KM)
    table = costs(("A", "X", 10), ("A", "Y", 20), ("A", "Z", 0))
    with pytest.raises(InputError, match="A to Z is 0, although the places are 214 km"):
        huff(home, destinations=shops, costs=table)
    huff(home, destinations=shops, costs=table, no_route=0).save(tmp_path / "model.flowsim")
    model = load_model(tmp_path / "model.flowsim")
    assert sent(predict(model)) == pytest.approx({"AX": 80, "AY": 20})
    assert sent(scenario(model, costs=table.replace(20, 10))) == pytest.approx({"AX": 50, "AY": 50})
    next_door = shops.assign(lon=np.array([5, 10, 0.2]) * KM)
    assert sent(huff(home, destinations=next_door, costs=table))["AZ"] == pytest.approx(1600 / 21)


def test_a_scenario_checks_its_costs():
    model = huff(PLACES, costs=costs(*PAIRS))
    with pytest.raises(InputError, match="A to F is 99999"):
        scenario(model, costs=with_cost(99999))
    assert "AF" not in sent(scenario(model, base_costs=costs(*PAIRS), costs=with_cost(99999), no_route=99999))
    with pytest.raises(InputError, match="COSTS is not given"):
        predict(model, no_route=99999)


@pytest.mark.parametrize(("direction", "wanted"), [("one_way", "AB AC BC"), ("both_ways", "AB AC BA BC CA CB")])
def test_without_flows_the_direction_must_be_given_and_is_remembered(direction, wanted):
    with pytest.raises(InputError, match="one direction only.*COST_DIRECTION"):
        huff(zones(), costs=HALF)
    model = huff(zones(), costs=HALF, cost_direction=direction, intrazonal="exclude")
    assert sorted(sent(model)) == sorted(sent(predict(model, costs=HALF))) == wanted.split()
    with pytest.raises(InputError, match="COST_DIRECTION"):
        scenario(huff(zones()), costs=HALF)


@pytest.mark.parametrize(("along", "against", "pairs"), [(50, 0, 3), (50, 30, 6), (500, 1, None), (0, 50, None)])
def test_flows_tell_the_direction_or_the_run_stops(along, against, pairs):
    trips = flows(("A", "B", along), ("C", "A", against))
    if pairs is None:
        with pytest.raises(InputError, match="flows do not tell.*COST_DIRECTION"):
            read(zones(), trips, costs=HALF)
        return
    data = read(zones(), trips, costs=HALF)
    assert len(distances(data.snapshot)) == len(distances(data.geography.edited(costs=HALF).snapshot())) == pairs


def test_both_ways_keeps_the_rows_that_there_are():
    table = costs(("A", "B", 4), ("B", "A", 6), ("A", "C", 5), ("C", "A", None), ("B", "C", 7))
    found = distances(read(zones(), flows(("A", "B", 1)), costs=table, cost_direction="both_ways").snapshot)
    assert found == {("A", "B"): 4, ("B", "A"): 6, ("A", "C"): 5, ("B", "C"): 7, ("C", "B"): 7}


def test_rows_of_other_places_show_that_a_table_is_directed():
    table = pd.concat([HALF, costs(("C", "Q", 1), ("Q", "C", 1))])
    assert sorted(sent(huff(zones(), costs=table, intrazonal="exclude"))) == ["AB", "AC", "BC"]


def test_minus_one_is_no_route_in_helsinki(real_data):
    table = pd.read_csv(real_data / "as_found/helsinki_travel_times.txt", sep=";")
    cells, centre = pd.DataFrame({"id": table["from_id"], "mass": 1}), pd.DataFrame({"id": table["to_id"][:1]})
    trips = flows((table["from_id"][0], table["to_id"][0], 1))
    for field in table.columns[2:]:
        names = {"cost_origin": "from_id", "cost_destination": "to_id", "cost_value": field}
        data = read(cells, trips, destinations=centre, costs=table, **names)
        assert len(distances(data.snapshot)) == (table[field] >= 0).sum()
        assert ("-1 was read as no route" in told(data)) == (table[field] < 0).any()
