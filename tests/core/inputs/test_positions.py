"""Positions from fields and polygons, and the refusal of those that cannot be believed."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from towns import KM, flows, read, told, zones

from flowsim.core import InputError, allocate, catchments, distances, flow_lines, load_model, mass_in_radius, scenario
from flowsim.core.inputs import read_geography

TRIP = flows(("S1", "S2", 5))


def stations(lon=-3.19, lat=55.95, count=10, km=3.0, seed=0):
    offsets = np.random.default_rng(seed).uniform(-0.5, 0.5, (2, count)) * km * KM
    return zones([f"S{n}" for n in range(count)], lon=lon + offsets[0], lat=lat + offsets[1])


def moved(places, *positions):
    """The places, with the last ones at other positions."""
    places = places.copy()
    places.loc[places.index[-len(positions) :], ["lon", "lat"]] = np.array(positions, float)
    return places


def points(places, crs=4326):
    shapes = gpd.points_from_xy(places["lon"], places["lat"])
    return gpd.GeoDataFrame(places[["id", "mass"]], geometry=shapes, crs=4326).to_crs(crs)


def on_grid(places):
    """A table with X and Y on the British National Grid."""
    shapes = points(places, 27700).geometry
    return places[["id", "mass"]].assign(X=shapes.x, Y=shapes.y)


def huff(places, **keywords):
    return allocate(origins=places, origin_id="id", origin_mass="mass", decay_value=2, **keywords)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ([(0, 0)], "S9 lies at 0, 0"),
        ([(0, 0)] * 6, "S4, S5, S6, S7, S8 and 1 more lies at 0, 0"),
        ([(3.19, 55.95)], "S9 .* a sign"),
        ([(-3.19, -55.95), (3.19, 55.95)], "S8, S9 .* a sign"),
        ([(55.95, -3.19)], "S9 .* swapped"),
        ([(-3.19, 5.595)], "S9 .* decimal mark"),
        ([(-0.319, 55.95)], "S9 .* decimal mark"),
        ([(-3.19, 0)], "S9 lies 6,2.. km"),
        ([(12.5, 41.9)], "S9 lies 1,9.. km"),
    ],
)
def test_a_stray_place_is_named_and_can_be_trusted(positions, message):
    places = moved(stations(), *positions)
    with pytest.raises(InputError, match=f"ORIGINS: the place {message}.*TRUSTED_PLACES"):
        read(places, TRIP)
    for trusted in ("all", ", ".join(places["id"][-len(positions) :])):
        assert read(places, TRIP, trusted_places=trusted).total == 5


@pytest.mark.parametrize(
    "tool", [huff, lambda p: distances(p, "id"), *(lambda p, f=f: f(TRIP, p) for f in (flow_lines, catchments))]
)
def test_every_tool_refuses_a_missing_position(tool):
    with pytest.raises(InputError, match="S9 lies at 0, 0"):
        tool(moved(stations(), (0, 0)))


def test_0_0_is_refused_among_places_all_over_a_continent_and_on_a_map_grid():
    with pytest.raises(InputError, match="S29 lies at 0, 0"):
        read(moved(stations(20, 35, count=30, km=4000), (0, 0)), TRIP)
    table = on_grid(stations(-1.5, 53, count=30, km=400))
    table.loc[29, ["X", "Y"]] = 0
    with pytest.raises(InputError, match="S29 lies at 0, 0"):
        read(table, TRIP, table_crs=27700)


def test_a_slip_is_refused_just_outside_a_wide_region():
    with pytest.raises(InputError, match="S299 .* decimal mark"):
        read(moved(stations(5.5, 52, count=300, km=300), (0.55, 52)), TRIP)


def test_ordinary_worlds_pass():
    rng = np.random.default_rng(1)
    for seed in range(200):
        centre = (0, 0) if seed % 4 == 0 else (rng.uniform(-170, 170), rng.uniform(-60, 60))
        count, km = int(rng.integers(3, 30)), 10 ** rng.uniform(-1, 3.3)
        homes, shops = stations(*centre, count, km, seed), stations(*centre, int(rng.integers(1, 6)), km, seed + 999)
        assert read_geography(origins=homes, origin_id="id", destinations=shops).shape[0] == count
    for lon, lat in ([0, 10, 20], [0, 0, 0]), ([0, 7, 3], [0, 5, 9]), ([179.9, -179.9, 179.8], [-17, -17.1, -16.9]):
        assert huff(zones(lon=lon, lat=lat)).total() == pytest.approx(450)
    two_cities = pd.concat([stations(), stations(-74, 40.7).assign(id=range(10))])
    remote_shop = moved(stations(), (0, 0)).assign(online=[0] * 9 + [1])
    assert read(two_cities, TRIP).total == read(remote_shop, TRIP, destination_remote="online").total == 5


def test_layers_that_lie_far_apart_are_refused():
    homes, shops = stations(), stations(seed=1)
    with pytest.raises(InputError, match="ORIGINS lies at .* DESTINATIONS at .* swapped"):
        huff(homes, destinations=shops.rename(columns={"lon": "lat", "lat": "lon"}))
    wrong_zone = points(shops, 32630).set_crs(32631, allow_override=True)
    with pytest.raises(InputError, match="with 37. km between them.* Check .* CRS"):
        huff(homes, destinations=wrong_zone)
    assert huff(homes, destinations=wrong_zone, trusted_places="all").size == 100


def test_a_scenario_checks_new_and_moved_places_only(tmp_path):
    places = moved(stations(), (12.5, 41.9))
    huff(places, trusted_places="all").save(tmp_path / "model.flowsim")
    model = load_model(tmp_path / "model.flowsim")
    assert scenario(model, origins=places.assign(mass=1)).total() == pytest.approx(10)
    with pytest.raises(InputError, match="S9 lies at 0, 0"):
        scenario(model, origins=moved(places, (0, 0)))
    opened = pd.concat([places, zones(["new"], lon=0.0)])
    with pytest.raises(InputError, match="new lies at 0, 0"):
        scenario(model, origins=opened)
    assert len(scenario(model, origins=opened, trusted_places="new").destination_totals) == 11


@pytest.mark.parametrize(
    ("real", "label", "message"), [(27700, 4326, "must hold degrees"), (4326, 27700, "like degrees")]
)
def test_a_wrong_crs_is_refused(real, label, message):
    wrong = points(stations(), real).set_crs(label, allow_override=True)
    with pytest.raises(InputError, match=f"ORIGINS .*{message}.*set_crs"):
        read(wrong, TRIP)
    discs = wrong.set_geometry(shapely.buffer(wrong.geometry.to_numpy(), 0.001), crs=label)
    with pytest.raises(InputError, match=f"SOURCE .*{message}"):
        mass_in_radius(stations()[["lon", "lat"]], source=discs)


def test_x_and_y_are_degrees_or_in_table_crs(tmp_path):
    places, grid = stations(), on_grid(stations())
    in_degrees = places.rename(columns={"lon": "X", "lat": "Y"})
    wanted = distances(places, "id")["distance"].to_numpy()
    assert distances(in_degrees, "id")["distance"].to_numpy() == pytest.approx(wanted)
    assert distances(grid, "id", table_crs="EPSG:27700")["distance"].to_numpy() == pytest.approx(wanted, rel=1e-5)
    planar = distances(grid, "id", table_crs=27700, distance="planar")["distance"][0]
    assert planar == pytest.approx(np.hypot(*grid[["X", "Y"]].diff().iloc[1]) / 1000, rel=1e-12)
    assert mass_in_radius(grid, source=places, radius=0.001, field_name="n", table_crs=27700)["n"].tolist() == [1] * 10
    for table, crs, message in (
        (grid, None, "'X' and 'Y'.*Set TABLE_CRS"),
        (in_degrees, 27700, "like degrees"),
        (grid, "OS", "no CRS"),
    ):
        with pytest.raises(InputError, match=message):
            read(table, TRIP, table_crs=crs)
    assert "no positions" in told(read(grid, TRIP, costs=TRIP.rename(columns={"flow": "distance"})))

    huff(grid, table_crs=27700).save(tmp_path / "model.flowsim")
    assert scenario(tmp_path / "model.flowsim", origins=grid.head(9)).total() == pytest.approx(grid["mass"][:9].sum())


@pytest.mark.parametrize("crs", [4326, 3857])
@pytest.mark.parametrize(
    ("boxes", "centre"),
    [
        ([(0, 44, 8, 50), (-54, 2, -52, 5)], (4, 47)),  # a country with an overseas part
        ([(177, -18, 180, -17), (-180, -18, -179, -17), (-140, -18, -139.5, -17.5)], (179, -17.5)),
        ([(120 + 3 * n, -1, 121 + 3 * n, 1) for n in range(5)], (126.5, 0)),  # an archipelago
        ([(120 + 3 * n, -1, 121 + 3 * n, 1) for n in range(5)] + [(60, 0, 61, 1)], (126.5, 0)),
    ],
)
def test_a_polygon_stands_at_the_centre_of_its_main_body(boxes, centre, crs):
    country = shapely.MultiPolygon([shapely.box(*box) for box in boxes])
    places = gpd.GeoDataFrame({"id": ["A"]}, geometry=[country], crs=4326).to_crs(crs)
    found = read_geography(origins=places, origin_id="id").snapshot().origins
    assert (found.lon[0], found.lat[0]) == pytest.approx(centre, abs=0.1)
    assert found.area[0] == pytest.approx(places.to_crs(6933).area[0] / 1e6)


def test_no_real_data_set_is_stopped(real_data):
    folders = sorted({path.parent for name in ("zones", "origins") for path in real_data.glob(f"*/{name}.csv")})
    for folder in folders:
        files = {path.name.partition(".")[0]: path for path in folder.glob("*.csv*")}
        tables = {
            name: pd.read_csv(files[name]) for name in ("zones", "origins", "destinations", "pairs") if name in files
        }
        origins = tables.get("zones", tables.get("origins"))
        given = {"origins": origins, "origin_id": "id", "destinations": tables.get("destinations")}
        given["origin_period"] = "period" if "period" in origins else None
        assert read_geography(**given).shape[0] == origins["id"].nunique()
        if (pairs := tables.get("pairs")) is not None:
            costs = {
                "costs": pairs,
                "cost_value": "distance_km",
                "cost_period": "period" if "period" in pairs else None,
            }
            assert sum(map(len, read_geography(**given, **costs).costs.costs)) == len(pairs)
    for path in real_data.glob("*/zones.gpkg"):
        polygons = gpd.read_file(path).drop_duplicates("id")
        assert read_geography(origins=polygons, origin_id="id").shape[0] == len(polygons)
    assert len(folders) >= 13
