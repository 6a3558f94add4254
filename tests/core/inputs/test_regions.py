"""A model that is given the places of another region."""

import markets
import numpy as np
import pandas as pd
import pytest
from markets import KM

from flowsim.core import FlowData, History, InputError, compare, predict, scenario

pytestmark = pytest.mark.usefixtures("frugal")


@pytest.fixture(scope="module")
def fitted():
    return compare(markets.data(), ["history"])


def another_market(east_km, prefix=""):
    """Other towns and shops, with the ids of the first market unless they get a ``prefix``."""
    inputs = markets.market(seed=1)
    for layer, end in (("origins", "origin"), ("destinations", "destination")):
        places = inputs[layer]
        inputs[layer] = places.assign(lon=places["lon"] + east_km * KM, id=prefix + places["id"].astype(str))
        inputs["flows"][end] = prefix + inputs["flows"][end].astype(str)
    return inputs


def places(inputs):
    return {name: inputs[name] for name in ("origins", "destinations")}


@pytest.mark.parametrize("east_km", [0, 500])
def test_the_same_ids_elsewhere_are_new_places(fitted, east_km):
    same, other = (predict(fitted, **places(another_market(east_km, prefix))) for prefix in ("", "x"))
    assert any("taken as new places" in note for note in same.notes)
    totals = same.destination_totals.set_index("id")
    expected = other.destination_totals.set_index("id").loc["x" + totals.index.astype(str)]
    np.testing.assert_allclose(*(each[["predicted", "lower", "upper"]] for each in (totals, expected)), rtol=1e-4)


def test_a_model_in_python_tells_them_apart_too():
    model = History().fit(markets.data())
    same, other = (model.predict(FlowData(**another_market(500, prefix)), 2023) for prefix in ("", "x"))
    np.testing.assert_allclose(np.sort(same["predicted"]), np.sort(other["predicted"]), rtol=1e-4)


def test_a_shop_that_moves_across_town_is_the_same_shop(fitted):
    shops = markets.edited(markets.market()["destinations"], 0, lon=19 * KM, lat=KM)
    status = scenario(fitted, destinations=shops).destination_totals["status"]
    assert not status.isin(["new", "closed"]).any()


@pytest.mark.parametrize(("column", "factor"), [("size", 12), ("size", 1 / 12), ("lon", 30)])
def test_a_region_of_another_scale_needs_totals(fitted, column, factor):
    region = {
        name: table.assign(**{column: table[column] * factor}) for name, table in places(another_market(0, "x")).items()
    }
    with pytest.raises(InputError, match="Most origins are new.*ORIGIN_TOTAL"):
        predict(fitted, **region)
    with pytest.raises(InputError, match="Most origins are new"):
        scenario(fitted, close="x1", **{f"base_{name}": table for name, table in region.items()})
    assert predict(fitted, **region, origin_total="size").total() == pytest.approx(region["origins"]["size"].sum())


def test_masses_or_costs_in_another_unit_are_refused():
    inputs = markets.market()
    costs = markets.cost_table(inputs["origins"], inputs["destinations"])
    result = compare(FlowData(**inputs, costs=costs), ["gravity"])
    with pytest.raises(InputError, match="mass 'size' is typically 0.001 times"):
        predict(result, origins=inputs["origins"].assign(size=inputs["origins"]["size"] / 1000))
    with pytest.raises(InputError, match="cost in COSTS is typically 60 times"):
        predict(result, costs=costs.assign(distance=60 * costs["distance"]))


def test_a_kansas_model_asks_for_the_totals_of_new_jersey(real_data):
    kansas, counties = real_data / "kansas_commuting", pd.read_csv(real_data / "us_county_migration" / "zones.csv")
    fields = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
    zones, flows = pd.read_csv(kansas / "zones.csv"), pd.read_csv(kansas / "flows.csv")
    result = compare(
        FlowData(origins=zones, origin_id="id", origin_mass="population", flows=flows, **fields), "gravity"
    )
    counties = counties.drop_duplicates("id", keep="last")
    with pytest.raises(InputError, match="ORIGIN_TOTAL"):
        predict(result, origins=counties[counties["id"] // 1000 == 34])
    assert predict(result, origins=counties[counties["id"] // 1000 == 31]).total() > 0  # Nebraska is much like Kansas.
