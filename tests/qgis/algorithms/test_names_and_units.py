"""Names, the unit of flow and outlines, from layers in QGIS through a model file to the outputs."""

import processing
import pytest
from probe import frame, layer
from qgis.core import QgsVectorLayer

from flowsim.core import load_model

_ZONES = [
    ("A", "=1+1", 900, "CURVEPOLYGON Z(CIRCULARSTRING Z(0 0 1, 4000 0 1, 0 0 1))"),
    ("B", "Αθήνα", 500, "POLYGON Z((5000 0 1, 9000 0 1, 9000 4000 1, 5000 4000 1, 5000 0 1))"),
    ("C", None, 300, "POLYGON Z((0 5000 1, 4000 5000 1, 4000 9000 1, 0 5000 1))"),
]


def test_a_scenario_has_the_names_unit_and_outlines_of_its_model(tmp_path):
    zones = layer("CurvePolygonZ?crs=EPSG:3857&field=id:string&field=Name:string&field=people:integer", _ZONES)
    model, lines, totals = (str(tmp_path / name) for name in ("m.flowsim", "lines.gpkg", "totals.csv"))
    places = {"ORIGINS": zones, "ORIGIN_ID": "id", "ORIGIN_MASS": "people"}
    processing.run("flowsim:allocate", places | {"DECAY_VALUE": 2, "FLOW_UNIT": "pupils", "MODEL": model})
    rings = load_model(model).geography.origins.outlines.rings
    east_ends = sorted(ring[:, 0].max() * 111_319.5 for ring in rings)  # metres in a degree at the equator
    assert east_ends == pytest.approx([4000, 4000, 9000], abs=9)

    processing.run(
        "flowsim:scenario", {"MODEL": model, "CLOSE": "αθήνα", "OUTPUT": lines, "DESTINATION_TOTALS": totals}
    )
    assert frame(totals)["name"].tolist() == ["'=1+1", "Αθήνα", "C"]
    assert set(frame(lines).query("change < 0")["destination_name"]) == {"Αθήνα"}
    drawn = QgsVectorLayer(lines)
    assert all("pupils" in item.label() for item in drawn.renderer().legendSymbolItems())


def test_lines_with_names_can_be_read_again_from_a_shapefile(tmp_path):
    zones = layer("CurvePolygonZ?crs=EPSG:3857&field=id:string&field=name:string&field=people:integer", _ZONES)
    places, lines = {"ORIGINS": zones, "ORIGIN_ID": "id"}, str(tmp_path / "lines.shp")
    processing.run("flowsim:allocate", places | {"ORIGIN_MASS": "people", "DECAY_VALUE": 2, "OUTPUT": lines})
    done = processing.run("flowsim:catchments", places | {"FLOWS": lines, "OUTPUT": str(tmp_path / "c.gpkg")})
    assert frame(done["OUTPUT"]).set_index("name")["total"].to_dict() == pytest.approx(
        {"=1+1": 900, "Αθήνα": 500, "C": 300}
    )
