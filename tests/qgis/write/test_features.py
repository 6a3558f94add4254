"""The geometry of lines, places and extended layers."""

import numpy as np
import pandas as pd
import pytest
from probe import column, layer, lines, probe, write
from qgis.core import (
    Qgis,
    QgsVectorLayer,
)

from flowsim.flowsim_qgis.declare import Extended, Layer, Lines, PlaceOutput


def shapes(source):
    return [feature.geometry() for feature in QgsVectorLayer(source).getFeatures()]


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
def test_lines(tmp_path, either_writer, name):
    table = lines((1, 2, 3, 4), (1, 2, 1, 2), (1, 2, np.nan, np.nan))
    straight, loop, remote = shapes(write(table, tmp_path / name, Lines("OUTPUT", "", "")))
    assert [(point.x(), point.y()) for point in straight.vertices()] == [(1, 2), (3, 4)]
    ends = list(loop.vertices())
    assert loop.length() > 0 and ends[0] == ends[-1] and (ends[0].x(), ends[0].y()) == (1, 2)
    assert remote.isEmpty()


@pytest.mark.parametrize("curved", [False, True])
def test_lines_take_the_short_way_over_the_antimeridian(tmp_path, curved):
    ends = np.random.default_rng(0).uniform(-1, 1, (200, 4)) * [180, 60, 180, 60]
    ends[:3] = [(170, 0, -170, 10), (-180, 0, 170, 0), (170, 0, -180, 0)]
    drawn = shapes(write(lines(*ends), tmp_path / "a.gpkg", Lines("OUTPUT", "", "", curved=curved)))
    for (lon0, lat0, lon1, lat1), line in zip(ends, drawn, strict=True):
        first, *_, last = line.vertices()
        assert [first.x(), first.y(), last.x(), last.y()] == pytest.approx([lon0, lat0, lon1, lat1])
        short = np.hypot((lon1 - lon0 + 180) % 360 - 180, lat1 - lat0)
        assert line.length() == pytest.approx(short, rel=0.15 if curved else 1e-9)
    assert curved or drawn[0].asWkt() == "MultiLineString ((170 0, 180 5),(-180 5, -170 10))"


def test_places_take_the_polygons_of_the_input_by_id():
    ring = "POLYGON((0 0, 4000 0, 4000 4000, 0 4000, 0 0), (1000 1000, 3000 1000, 3000 3000, 1000 3000, 1000 1000))"
    core = "POLYGON((1000 1000, 3000 1000, 3000 3000, 1000 3000, 1000 1000))"
    zones = layer("Polygon?crs=EPSG:3857&field=id:string", [("ring", ring), ("core", core)])
    declared = [Layer("ZONES", "", "", geometry=True), PlaceOutput("OUTPUT", "", "", shapes=("ZONES",))]
    result = probe(declared, lambda run: {"OUTPUT": run["ZONES"][::-1]}, {"ZONES": zones, "OUTPUT": "memory:"})[
        "OUTPUT"
    ]
    assert {row["id"]: row.geometry().area() for row in result.getFeatures()} == {"core": 4e6, "ring": 12e6}
    assert result.crs().authid() == "EPSG:3857"
    moved = probe(
        declared, lambda run: {"OUTPUT": run["ZONES"].assign(_lon=5.0)}, {"ZONES": zones, "OUTPUT": "memory:"}
    )
    assert moved["OUTPUT"].wkbType() == Qgis.WkbType.Point


def test_extended_features_stay_as_they_were(tmp_path, either_writer):
    uri = "PointZ?crs=EPSG:27700&field=fid:long&field=_note:string&field=empty:integer"
    zones = layer(uri, [(9, "a", None, "POINT Z(400000 300000 3)"), (11, "b", None, None)])
    declared = [Layer("INPUT", "", "", geometry=True), Extended("OUTPUT", "", "", source="INPUT")]
    parameters = {"INPUT": zones, "OUTPUT": str(tmp_path / "a.gpkg")}
    path = probe(declared, lambda run: {"OUTPUT": pd.DataFrame({"mass": {2: 5.0}})}, parameters)["OUTPUT"]
    result = QgsVectorLayer(path)
    assert result.fields().names() == ["fid", "_note", "empty", "mass"]
    assert result.fields()[2].isNumeric() and result.crs() == zones.crs()
    assert (column(result, "fid"), column(result, "mass")) == ([9, 11], [None, 5])
    assert shapes(path)[0].asWkt() == "Point Z (400000 300000 3)"
