"""Names of places, the unit of flow and outlines: from the layers to the tables, the messages and model files."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from flowsim.core import FlowData, InputError, accessibility, allocate, choose_sites, compare, load_model, scenario
from flowsim.core.data import outlines

TOWNS = pd.DataFrame({"id": [1, 2], "NAME": ["Łódź", None], "people": [120, 60], "lon": [0.0, 0.02], "lat": 0.01})
SHOPS = pd.DataFrame(
    {
        "id": list("ABCD"),
        "title": ["Boots", "Boots", "Mill Lane,\n North", " "],
        "floor": [300, 100, 200, 50],
        "lon": [0.01, -0.01, 0.03, 0.0],
        "lat": 0.0,
    }
)
PLACES = {"origins": TOWNS, "origin_id": "id", "origin_mass": "people", "destinations": SHOPS}
PLACES |= {"destination_mass": "floor", "destination_name": "title", "flow_unit": "patients"}
SHOP_NAMES = ["Boots", "Boots", "Mill Lane, North", "D"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "huff.flowsim"
    allocate(**PLACES, decay_value=2).save(path)
    return load_model(path)


def test_names_follow_the_other_fields_and_an_empty_one_is_the_id():
    named = allocate(**PLACES, decay_value=2)
    plain = allocate(**PLACES | {"origin_name": "id", "destination_name": "id"}, decay_value=2)
    assert named.origin_totals["name"].tolist() == ["Łódź", "2"]
    assert named.destination_totals["name"].tolist() == SHOP_NAMES
    assert named.pairs["destination_name"].tolist() == SHOP_NAMES * 2
    pd.testing.assert_frame_equal(named.lines.iloc[:, :-2], plain.lines)
    pd.testing.assert_frame_equal(named.origin_totals.iloc[:, :-1], plain.origin_totals)


def test_a_place_goes_by_its_latest_name():
    years = pd.concat([TOWNS.assign(year=2021, NAME=["New", None]), TOWNS.assign(year=2020, NAME=["Old", "Kept"])])
    result = allocate(**PLACES | {"origins": years}, origin_period="year", decay_value=2)
    assert result.origin_totals["name"].tolist() == ["New", "Kept"]


def test_a_fit_ignores_names_and_its_tables_have_them():
    flows = allocate(**PLACES, decay_value=2).pairs
    fields = {"flows": flows, "flow_origin": "origin", "flow_destination": "destination", "flow_value": "predicted"}
    named, plain = (
        compare(FlowData(**PLACES | {"destination_name": field}, **fields), ["gravity"], validation="none")
        for field in ("title", "id")
    )
    pd.testing.assert_frame_equal(named.predictions.drop(columns="destination_name"), plain.predictions)
    assert named.totals("destination")["name"].tolist() == SHOP_NAMES
    assert "180 patients" in named.data.summary["Flows"]


def test_a_later_layer_keeps_the_saved_names_that_it_does_not_give(saved):
    assert scenario(saved, destinations=SHOPS.drop(columns="title")).destination_totals["name"].tolist() == SHOP_NAMES
    renamed = scenario(saved, destinations=SHOPS.assign(title=["Rowlands", None, None, None]).iloc[:3])
    assert renamed.destination_totals["name"].tolist() == ["Rowlands", *SHOP_NAMES[1:]]
    with pytest.raises(InputError, match="no field 'tilte' .DESTINATION_NAME"):
        scenario(saved, destinations=SHOPS, destination_name="tilte")


def test_a_name_picks_a_place_unless_it_is_shared(saved):
    assert scenario(saved, close="mill lane, north").differences == ["1 destination closed: Mill Lane, North."]
    assert scenario(saved, close="A").differences == ["1 destination closed: Boots (A)."]
    with pytest.raises(InputError, match="2 places are called 'Boots'. Give the id .*: A, B"):
        scenario(saved, close="Boots")
    with pytest.raises(InputError, match=r"The ids are: Boots \(A\), Boots \(B\), Mill Lane, North \(C\), D"):
        scenario(saved, close="Z")


def test_new_places_can_be_named(saved):
    new = pd.DataFrame({"id": ["E"], "name": ["Quay"], "lon": 0.02, "lat": 0.0})
    result = scenario(saved, new_places=new, open_at=(0.0, 0.02), open_name="Hill", open_like="Mill Lane, North")
    assert result.destination_totals.set_index("id").loc[["E", "NEW"], "name"].tolist() == ["Quay", "Hill"]
    with pytest.raises(InputError, match="OPEN_NAME"):
        scenario(saved, open_name="Hill")


def test_a_report_has_the_saved_names_and_unit(saved, tmp_path):
    result = scenario(saved, close="C")
    result.report(tmp_path / "report.html")
    lost = result.destination_totals["baseline"][2]
    assert f"Mill Lane, North receives {lost:.0f} patients" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "180 visits" in repr(allocate(**PLACES | {"flow_unit": "visits"}, decay_value=2))


@pytest.mark.parametrize("with_model", [False, True])
def test_candidates_have_names(saved, with_model):
    sites = pd.DataFrame({"id": ["E", "F"], "site": ["Quay", "Moor"], "lon": [0.0, 0.05], "lat": [0.009, 0.03]})
    inputs = {"model": saved} if with_model else PLACES
    result = choose_sites(**inputs, candidates=sites, candidate_name="site", sites=1)
    assert result.headline.startswith("Open a site at Quay:")
    assert result.candidate_scores["name"].tolist() == ["Quay", "Moor"]


def test_access_has_names():
    assert accessibility(**PLACES, within=5).origins["name"].tolist() == ["Łódź", "2"]


def _discs():
    centres = gpd.points_from_xy(400_000, 300_000 + 10_000 * np.arange(3), crs=27700)
    return gpd.GeoDataFrame({"id": [1, 2, 3], "people": 10}, geometry=centres.buffer(4000, 2000))


def test_outlines_are_within_a_pixel_and_reach_a_scenario(tmp_path):
    zones = _discs()
    allocate(origins=zones, origin_id="id", origin_mass="people", decay_value=2).save(tmp_path / "zones.flowsim")
    rings = scenario(tmp_path / "zones.flowsim", close=1).snapshot.origins.outlines.rings
    drawn = gpd.GeoSeries(map(shapely.LinearRing, rings), crs=4326).to_crs(27700).union_all()
    assert len(rings) == 3 and sum(map(len, rings)) < 500
    assert drawn.hausdorff_distance(zones.boundary.union_all()) < 28_000 / 1000


def test_outlines_are_bounded(monkeypatch):
    monkeypatch.setattr(outlines, "MAX_VERTICES", 100)
    monkeypatch.setattr(outlines, "MAX_RINGS", 2)
    circle = shapely.get_coordinates(shapely.Point(0, 0).buffer(1, 200))
    rings = outlines.Outlines.of([circle * radius for radius in (2, 1, 3)]).rings
    assert [len(ring) for ring in rings] == [50, 50]
    assert [ring.max() for ring in rings] == pytest.approx([3, 2])
