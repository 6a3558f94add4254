"""OPEN_AT, NEW_PLACES and CLOSE_FEATURES give what an edited copy of the whole layer gives."""

from functools import cache

import markets
import numpy as np
import pandas as pd
import pytest
from markets import KM, cost_table, matrix
from pyproj import Transformer
from towns import read, region

from flowsim.core import FlowData, InputError, allocate, compare, scenario

INPUTS = markets.market(towns=14, shops=10, years=2)
TOWNS, SHOPS = INPUTS["origins"], INPUTS["destinations"].assign(chain=list("ab") * 5, hours=np.arange(10.0) % 3)
SPOT = 9 * KM, 11 * KM
SITE = pd.DataFrame({"id": [11], "size": 250, "lon": SPOT[0], "lat": SPOT[1]})


@cache
def fitted(fields=()):
    shops = pd.concat([SHOPS.assign(year=year) for year in (2020, 2021)])
    places = {"destinations": shops, "destination_period": "year", "destination_fields": fields}
    return compare(FlowData(**INPUTS | places), ["gravity_production"])


def huff(**inputs):
    return allocate(**markets.places_of(INPUTS) | inputs, decay_value=2)


def check_same(result, expected, rtol=1e-9):
    assert result.differences == expected.differences
    pd.testing.assert_frame_equal(result.pairs, expected.pairs, rtol=rtol)
    pd.testing.assert_frame_equal(result.destination_totals, expected.destination_totals, rtol=rtol)


@pytest.mark.parametrize("period", [None, 2021])
@pytest.mark.parametrize(
    "edit",
    [
        {"open_at": SPOT, "open_mass": 250},
        {"new_places": SITE},
        {"new_places": SITE.assign(year=2021)},
        {"new_places": SITE[["lon", "lat"]], "open_mass": 250},
        {"new_places": SITE.rename(columns={"size": "floor"}), "destination_mass": "floor"},
    ],
    ids=["point", "layer", "layer with a period", "bare layer", "other field"],
)
def test_an_opening(edit, period):
    expected = scenario(fitted(), destinations=pd.concat([SHOPS, SITE]), period=period)
    check_same(scenario(fitted(), **edit, period=period), expected)


def test_openings_and_closures_add_to_an_edited_layer():
    shops, other = markets.edited(SHOPS, 0, size=500), SITE.assign(id=12, lon=2 * KM)
    expected = scenario(fitted(), destinations=pd.concat([shops[:-2], SITE, other]))
    edits = {"new_places": SITE, "open_at": (2 * KM, SPOT[1]), "open_mass": 250, "close": 9}
    check_same(scenario(fitted(), destinations=shops, **edits, close_features=SHOPS[-1:]), expected)


def test_attributes_come_from_the_layer_or_are_typical():
    model, site = fitted(("chain", "hours")), SITE.assign(chain="b", hours=2)
    check_same(scenario(model, new_places=site), scenario(model, destinations=pd.concat([SHOPS, site])))
    result = scenario(model, open_at=SPOT, open_mass=250)
    assert result.snapshot.destinations.attributes["chain=b"][-1] == 0.5
    assert "OPEN_AT gives no chain, hours, so a typical destination stands in for that." in result.notes


@pytest.mark.parametrize("fields", [(), ("chain", "hours")])
def test_a_copy_of_a_place_on_its_spot_takes_over_its_flows(fields):
    shop = SHOPS.iloc[3]
    flows = matrix(result := scenario(fitted(fields), close=4, open_at=(shop["lon"], shop["lat"]), open_like=4))
    before = matrix(result, "baseline")[4]
    assert flows[11].sum() == pytest.approx(before.sum(), rel=0.02)
    assert (flows[11] - before).abs().sum() < 0.05 * before.sum()


def test_a_site_that_takes_after_another_draws_more_if_it_is_larger_or_nearer():
    def drawn(km, mass):
        point = TOWNS["lon"][0] + km * KM, TOWNS["lat"][0]
        return matrix(scenario(fitted(), open_at=point, open_mass=mass, open_like=2)).loc["T0", 11]

    assert drawn(3, 100) < drawn(1, 100) < drawn(0.1, 100) < drawn(0.1, 200)


@pytest.mark.parametrize("places_are", ["homes", "stations"])
def test_one_layer_gets_the_place_at_both_ends(places_are):
    places, flows = region(1)
    model, new = compare(read(places, flows), ["gravity"]), {"id": places["id"].max() + 1, "mass": 9000}
    expected = scenario(
        model, origins=pd.concat([places, pd.DataFrame([new | {"lon": 5, "lat": 52}])]), places_are=places_are
    )
    check_same(scenario(model, open_at=(5, 52), open_mass=9000, places_are=places_are), expected)


def test_a_new_workplace_has_no_residents():
    zones = TOWNS.assign(jobs=np.arange(14) + 10.0)
    model = allocate(origins=zones, origin_id="id", origin_mass="size", destination_mass="jobs", decay_value=1)
    result = scenario(model, open_at=SPOT, open_mass=30)
    assert result.differences == ["1 destination opened: NEW (jobs 30)."]
    assert result.total() == pytest.approx(result.total("baseline"))
    result = scenario(model, new_places=SITE.assign(id="Village", jobs=30))
    assert result.total() == pytest.approx(result.total("baseline") + 250)


@pytest.mark.parametrize("crs", [27700, 3035])
def test_a_model_of_planar_distances_places_the_point(crs):
    def projected(places):
        x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(places["lon"] - 2, places["lat"] + 53)
        return places[["id", "size"]].assign(X=x, Y=y)

    model = huff(origins=projected(TOWNS), destinations=projected(SHOPS), table_crs=crs, distance="planar")
    expected = scenario(model, destinations=projected(pd.concat([SHOPS, SITE])))
    check_same(scenario(model, open_at=(SPOT[0] - 2, SPOT[1] + 53), open_mass=250), expected, rtol=1e-3)


def test_a_cost_table_needs_the_new_place():
    model, shops = huff(costs=cost_table(TOWNS, SHOPS)), pd.concat([SHOPS, SITE])
    with pytest.raises(InputError, match="no cost for the new destination 11. Give COSTS"):
        scenario(model, open_at=SPOT)
    costs = cost_table(TOWNS, shops)
    check_same(
        scenario(model, open_at=SPOT, open_mass=250, costs=costs), scenario(model, destinations=shops, costs=costs)
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"open_at": (1.0, 0.1)}, "The new destination 11 lies 92 km from"),
        ({"open_at": (325900, 673900)}, "must be a longitude and a latitude"),
        ({"open_at": "here"}, "OPEN_AT"),
        ({"open_mass": 5}, "neither OPEN_AT nor NEW_PLACES"),
        ({"open_at": SPOT, "open_mass": 0}, "must be above zero"),
        ({"open_at": SPOT, "open_like": 77}, "no open destination has the id 77"),
        ({"new_places": SITE.assign(id=3)}, "the id 3 is in use already"),
        ({"new_places": SITE[["id", "size"]]}, "NEW_PLACES has no position"),
        ({"new_places": SITE[:0]}, "no rows"),
        ({"close_features": SHOPS}, "Selected features only"),
        ({"close_features": SHOPS[:0]}, "no rows"),
        ({"close_features": TOWNS[:1]}, "CLOSE_FEATURES: no destination has the id T0"),
        ({"close_features": SHOPS[["size"]]}, "has no field 'id'"),
    ],
)
def test_mistakes_are_refused(edit, message):
    with pytest.raises(InputError, match=message):
        scenario(fitted(), **edit)


def test_a_far_site_can_be_trusted():
    assert scenario(fitted(), open_at=(1.0, 0.1), trusted_places=11).differences == [
        "1 destination opened: 11 (size not given)."
    ]
