"""Mass in a radius, against brute force and Shapely."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from osgeo import gdal, osr
from pyproj import Transformer
from towns import WGS84, all_km, scattered

from flowsim.core import InputError, mass_in_radius


def test_points_in_radius_equal_brute_force():
    places, people = scattered(40, 2), scattered(3000, 3).assign(count=lambda table: table["id"] % 7)
    near = all_km(places, people) <= 2.5
    keywords = {"source": people, "source_field": "count", "radius": 2.5}
    assert mass_in_radius(places, **keywords)["mass"].tolist() == (near @ people["count"]).tolist()
    means = mass_in_radius(places, **keywords, statistic="mean")["mass"]
    np.testing.assert_allclose(means, near @ people["count"].to_numpy() / near.sum(axis=1))


def circle(lon, lat, km, crs):
    east, north, _ = WGS84.fwd(*np.broadcast_arrays(lon, lat, np.arange(0, 360, 0.25), km * 1000.0))
    return shapely.Polygon(np.column_stack(Transformer.from_crs(4326, crs, always_xy=True).transform(east, north)))


@pytest.mark.parametrize("radius", [0.2, 3, 60])
@pytest.mark.parametrize("crs", [3035, 4326])
def test_polygons_count_by_area_as_shapely_finds(radius, crs):
    rng = np.random.default_rng(4)
    x, y = Transformer.from_crs(4326, 3035, always_xy=True).transform(15, 60)
    blobs = shapely.buffer(
        shapely.points([x, y] + rng.uniform(-9e3, 9e3, (60, 2))), rng.lognormal(7, 1, 60), quad_segs=2
    )
    shapes = [*shapely.difference(blobs[:20], blobs[20:40]), *shapely.reverse(shapely.union(blobs[40:50], blobs[50:]))]
    zones = gpd.GeoDataFrame({"people": rng.uniform(0, 100, 30)}, geometry=shapes, crs=3035)
    zones = zones[~zones.is_empty]
    places = scattered(12, 5, lon=15, spread=0.15)
    areas = np.array([zones.intersection(circle(*spot, radius, 3035)).area for spot in places[["lon", "lat"]].values])
    keywords = {
        "source": zones.segmentize(200).to_frame("geometry").join(zones["people"]).to_crs(crs),
        "radius": radius,
    }
    sums = mass_in_radius(places, source_field="people", **keywords)["mass"]
    np.testing.assert_allclose(sums, areas @ (zones["people"] / zones.area).to_numpy(), rtol=5e-4, atol=1e-4)
    means = mass_in_radius(places, source_field="people", statistic="mean", **keywords)["mass"]
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(means, areas @ zones["people"].to_numpy() / areas.sum(axis=1), rtol=1e-3)


def test_a_place_on_a_corner_takes_a_quarter_of_its_circle():
    square = gpd.GeoDataFrame({"people": [1.0]}, geometry=[shapely.box(0, 0, 0.03, 0.03)], crs=4326)
    found = mass_in_radius(pd.DataFrame({"lon": [0], "lat": [0]}), source=square, source_field="people")["mass"][0]
    assert found == pytest.approx(np.pi / 4 * 1e6 / WGS84.geometry_area_perimeter(square.geometry[0])[0], rel=1e-5)


def write_raster(path, values, transform, epsg, nodata=None):
    with gdal.ExceptionMgr(), osr.ExceptionMgr():
        dataset = gdal.GetDriverByName("GTiff").Create(str(path), *values.shape[::-1], 1, gdal.GDT_Float32)
        dataset.SetGeoTransform(transform)
        dataset.SetProjection(f"EPSG:{epsg}")
        dataset.GetRasterBand(1).WriteRaster(0, 0, *values.shape[::-1], values.astype(np.float32).tobytes())
        if nodata is not None:
            dataset.GetRasterBand(1).SetNoDataValue(nodata)
        dataset.Close()
    return path


@pytest.mark.parametrize(("epsg", "cell"), [(3035, 700), (3857, 1400), (4326, 0.01)])
@pytest.mark.parametrize("radius", [0.2, 3])
def test_raster_cells_count_by_area_and_nodata_by_nothing(tmp_path, epsg, cell, radius):
    rng = np.random.default_rng(6)
    values = np.where(rng.random((20, 20)) < 0.1, -99, rng.integers(0, 100, (20, 20)))
    x, y = Transformer.from_crs(4326, epsg, always_xy=True).transform(15, 60)
    path = write_raster(tmp_path / "grid.tif", values, (x - 10 * cell, cell, 0, y + 10 * cell, 0, -cell), epsg, -99)
    west, north = np.meshgrid(x + np.arange(-10, 10) * cell, y - np.arange(-10, 10) * cell)
    boxes, known = shapely.box(west, north - cell, west + cell, north)[values >= 0], values[values >= 0]
    places = scattered(10, 7, lon=15, spread=0.17)
    circles = np.array([circle(*spot, radius, epsg) for spot in places[["lon", "lat"]].values])
    shares = shapely.area(shapely.intersection(boxes, circles[:, None])) / cell**2
    covered = np.where(shares.any(axis=1), 1, np.nan)
    sums = mass_in_radius(places, raster=path, radius=radius)["mass"]
    np.testing.assert_allclose(sums, covered * (shares @ known), rtol=1e-3, atol=0.02)
    means = mass_in_radius(places, raster=path, radius=radius, statistic="mean")["mass"]
    np.testing.assert_allclose(means, shares @ known / (covered * shares.sum(axis=1)), rtol=2e-3)


@pytest.mark.parametrize("west", [-180, 0])
def test_a_world_raster_has_no_edge(tmp_path, west):
    path = write_raster(tmp_path / "world.tif", np.ones((180, 360)), (west, 1, 0, 90, 0, -1), 4326)
    found = mass_in_radius(pd.DataFrame({"lon": [50, 179.9, -180, 0.1], "lat": 10}), raster=path, radius=200)["mass"]
    np.testing.assert_allclose(found, found[0])
    with pytest.raises(InputError, match="torn apart"):
        mass_in_radius(pd.DataFrame({"lon": [0], "lat": [89.5]}), raster=path, radius=200)


def test_mass_never_overwrites_a_field_or_sums_a_missing_value_code():
    places = scattered(3, 0)
    with pytest.raises(InputError, match="FIELD_NAME"):
        mass_in_radius(places, source=places, field_name="ID")
    with pytest.raises(InputError, match="negative, starting with -4"):
        mass_in_radius(places, source=places.assign(people=[5, -4, 1]), source_field="people")
    coded, empty = (
        mass_in_radius(places, source=places.assign(people=[5, value, 1]), source_field="people")
        for value in (-999, np.nan)
    )
    assert coded.equals(empty)
