"""``allocate`` with the decay of commuting taken from the size of the zones."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import InputError, allocate
from flowsim.core.scoring import metrics

KM_A_DEGREE = 111.195


def grid(km, size=20):
    """Points in the middle of square zones on the equator."""
    lon, lat = np.indices((size, size)).reshape(2, -1) * km / KM_A_DEGREE
    return pd.DataFrame({"id": range(size**2), "lon": lon, "lat": lat, "workers": 100})


def commuting(zones, **settings):
    return allocate(origins=zones, origin_id="id", origin_mass="workers", decay_from="zone_size", **settings)


def test_polygons_give_the_published_rule(tmp_path):
    result = commuting(grid(10, size=4).assign(_area=np.resize([50.0, 150.0], 16)))
    assert (result.model.decay, result.decay_value) == ("exponential", pytest.approx(-0.303 * 100**-0.167))
    result.report(tmp_path / "report.html")
    assert "mean area of 100 km²." in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("km", [1, 10, 40])
def test_points_give_about_the_decay_of_their_zones_even_with_an_island(km):
    zones = grid(km)
    zones.loc[0, "lon"] -= 20 * km / KM_A_DEGREE
    assert commuting(zones).decay_value == pytest.approx(-0.303 * (km**2) ** -0.167, rel=0.03)


def test_costs_must_be_km():
    zones = grid(5, size=2)
    costs = zones[["id"]].merge(zones[["id"]], how="cross").assign(minutes=9.0, road_km=5.0)
    table = {"costs": costs, "cost_origin": "id_x", "cost_destination": "id_y"}
    with pytest.raises(InputError, match="COST_UNIT=km"):
        commuting(zones, **table, cost_value="minutes")
    assert commuting(zones, **table, cost_value="road_km").decay_value == commuting(zones).decay_value


@pytest.mark.parametrize(
    ("size", "settings", "message"),
    [(3, {"decay_value": 2}, "DECAY_VALUE and DECAY_FROM"), (3, {"method": "radiation"}, "no decay"), (1, {}, "two")],
)
def test_what_cannot_work_is_refused(size, settings, message):
    with pytest.raises(InputError, match=message):
        commuting(grid(5, size), **settings)


@pytest.mark.parametrize(("name", "least"), [("kansas_commuting", 0.84), ("sardinia_commuting", 0.73)])
def test_real_commuting_is_predicted_from_its_totals(real_data, name, least):
    zones, flows = (pd.read_csv(real_data / name / f"{table}.csv") for table in ("zones", "flows"))
    flows = flows[flows["origin"] != flows["destination"]]
    for side in ("origin", "destination"):
        zones[f"{side}_total"] = zones["id"].map(flows.groupby(side)["flow"].sum()).fillna(0)
    masses = {"origin_mass": "origin_total", "destination_mass": "destination_total"}
    settings = {"constraint": "doubly", "intrazonal": "exclude", "decay_from": "zone_size"}
    pairs = allocate(origins=zones, origin_id="id", **masses, **settings).pairs
    both = pairs.merge(flows, how="outer", on=["origin", "destination"])[["flow", "predicted"]].fillna(0)
    assert metrics(both["flow"], both["predicted"])["cpc"] >= least
