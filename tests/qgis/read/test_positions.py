"""Centres and areas of places in any CRS, and whether they lie in an area."""

import numpy as np
import pytest
import shapely
from probe import column, layer, read, received, run
from qgis.core import (
    QgsProcessingException,
)

from flowsim.flowsim_qgis import declare as p

POINTS = "Point?crs=EPSG:{}&field=id:string"
POLYGONS = "MultiPolygon?crs=EPSG:{}&field=id:string"


def test_each_layer_in_its_own_crs():
    """The origin of UTM zone 31N's grid, 500 km east, is at 3° E on the equator."""
    utm = layer(POINTS.format(32631), [("a", "POINT(500000 0)"), ("nowhere", None)])
    declared = [p.Layer(name, "", "", geometry=True) for name in "AB"]
    seen = received(declared, A=utm, B=layer(POINTS.format(4326), [("b", "POINT(3 0)")]))
    for frame in (seen["A"], seen["B"]):
        assert frame.iloc[0][["_lon", "_lat", "_x", "_y"]].tolist() == pytest.approx([3, 0, 500, 0], abs=1e-7)
        assert frame.attrs["crs"] == "EPSG:32631"
    assert np.isnan(seen["A"]["_lon"].iloc[1])


def test_invalid_and_multipart_polygons():
    bow_tie = "MULTIPOLYGON(((0 0, 1 1, 1 0, 0 1, 0 0)))"
    islands = "MULTIPOLYGON(((178 0, 180 0, 180 1, 178 1, 178 0)), ((-180 0, -179 0, -179 1, -180 1, -180 0)))"
    frame = read(layer(POLYGONS.format(4326), [("a", bow_tie), ("b", islands)]), geometry=True)
    assert frame[["_lon", "_lat"]].to_numpy() == pytest.approx(np.array([[0.5, 0.5], [179.5, 0.5]]))
    # A square degree on the equator is 111.32 km by 110.57 km.
    assert frame["_area"].tolist() == pytest.approx([0.5 * 12309, 3 * 12309], rel=1e-3)


def test_a_missing_crs_is_an_error_unless_fields_give_the_position(tmp_path):
    (tmp_path / "wkt.csv").write_text('id,WKT\na,"POINT(3 4)"\n')
    with pytest.raises(QgsProcessingException, match="'wkt' has no CRS"):
        read(str(tmp_path / "wkt.csv"), geometry=True)
    (tmp_path / "both.csv").write_text('id,WKT,lon,lat\na,"POINT(3 4)",3,4\n')
    assert "_lon" not in read(str(tmp_path / "both.csv"), geometry=True)


def test_area_marks_places_from_geometry_or_fields(tmp_path):
    (tmp_path / "a.csv").write_text("id;Longitude;Latitude\na;3,001;0,001\nb;4;0\n")
    square = "MULTIPOLYGON(((499000 -1000, 501000 -1000, 501000 1000, 499000 1000, 499000 -1000)))"
    area = layer(POLYGONS.format(32631), [("county", square)], "county")
    declared = [p.Layer("A", "", "", geometry=True), p.Area("AREA", "", "")]
    for places in (str(tmp_path / "a.csv"), layer(POINTS.format(4326), [("a", "POINT(3 0)"), ("b", "POINT(4 0)")])):
        assert received(declared, A=places, AREA=area)["A"]["_inside"].tolist() == [True, False]
    with pytest.raises(QgsProcessingException, match="no place lies inside layer 'county'"):
        received(declared, A=layer(POINTS.format(4326), [("b", "POINT(4 0)")]), AREA=area)


@pytest.mark.parametrize(
    ("crs", "point", "message"),
    [
        (4326, "155000 463000", "must hold degrees"),
        (4326, "41.9 -187", "must hold degrees"),
        (28992, "5.4 52.2", "like degrees"),
    ],
)
def test_coordinates_that_belie_the_crs_are_refused(crs, point, message):
    with pytest.raises(QgsProcessingException, match=f"'towns' .EPSG:{crs}.*{message}.*feature 1"):
        read(layer(POINTS.format(crs), [("a", f"POINT({point})")], "towns"), geometry=True)


def test_a_polygon_stands_at_the_centre_of_its_main_body():
    shapes = [
        [(0, 44, 8, 50), (-54, 2, -52, 5)],
        [(177, -18, 180, -17), (-180, -18, -179, -17), (-140, -18, -139.5, -17.5)],
        [(120 + 3 * n, -1, 121 + 3 * n, 1) for n in range(5)],
    ]
    rows = [("a", shapely.MultiPolygon([shapely.box(*box) for box in boxes]).wkt) for boxes in shapes]
    found = read(layer(POLYGONS.format(4326), rows), geometry=True)[["_lon", "_lat"]].to_numpy()
    assert found == pytest.approx(np.array([[4, 47], [179, -17.5], [126.5, 0]]), abs=1e-3)


def test_table_crs_places_fields_without_pyproj_and_is_saved_with_the_model(tmp_path, monkeypatch):
    """A and B are 5 km apart on the central meridian of UTM zone 31N."""
    monkeypatch.setattr("pyproj.CRS.__init__", None)
    table, model = tmp_path / "towns.csv", str(tmp_path / "model.flowsim")
    table.write_text("id,X,Y\nA,500000,5000000\nB,500000,5005000\n", encoding="utf-8")
    given = {"ORIGINS": str(table), "ORIGIN_ID": "id"}
    with pytest.raises(QgsProcessingException, match="'X' and 'Y'.*500000, 5000000.*TABLE_CRS"):
        run("distances", **given)
    with pytest.raises(QgsProcessingException, match="TABLE_CRS is 'EPSG:0'"):
        run("distances", **given, TABLE_CRS="EPSG:0")
    given["TABLE_CRS"] = "EPSG:32631"
    assert column(run("distances", **given, DISTANCE="planar"), "distance") == pytest.approx([5, 5])
    near = run("massinradius", INPUT=str(table), SOURCE=str(table), RADIUS=6, TABLE_CRS="EPSG:32631")
    assert column(near, "mass") == [2, 2]
    run("allocate", **given, DECAY_VALUE=1, MODEL=model)
    table.write_text(table.read_text("utf-8") + "C,500000,5010000\n", encoding="utf-8")
    totals = run("scenario", "DESTINATION_TOTALS", MODEL=model, ORIGINS=str(table))
    assert [place.geometry().asPoint().x() for place in totals.getFeatures()] == pytest.approx([3, 3, 3])
