"""The names, labels and order of the layers that a run loads."""

import processing
import pytest
from qgis.core import (
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize

TEMPORARY = dict.fromkeys(["OUTPUT", "ORIGIN_TOTALS", "DESTINATION_TOTALS", "PAIRS"], "TEMPORARY_OUTPUT")


@pytest.fixture
def load():
    """Runs an algorithm as its dialog does, and gives the project's layers from the top down."""

    def run(algorithm, parameters):
        processing.runAndLoadResults(f"flowsim:{algorithm}", parameters)
        return [node.layer() for node in QgsProject.instance().layerTreeRoot().findLayers()]

    QgsProject.instance().clear()
    yield run
    QgsProject.instance().clear()


@pytest.fixture
def town(tmp_path):
    """225 zones on a grid, with names that look like expressions, and masses that rise with the id."""
    rows = [f"{k},\"'Zone' {k}\",{10 + k},{k % 15 / 100},{k // 15 / 100}" for k in range(225)]
    (tmp_path / "zones.csv").write_text("\n".join(["id,name,mass,lon,lat", *rows, ""]))
    return {"ORIGINS": str(tmp_path / "zones.csv"), "ORIGIN_ID": "id", "ORIGIN_MASS": "mass", "DECAY_VALUE": 1}


def drawn_labels(layer, extent):
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setOutputSize(QSize(900, 900))
    settings.setExtent(extent)
    settings.setExpressionContext(QgsExpressionContext([QgsExpressionContextUtils.mapSettingsScope(settings)]))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    results = job.takeLabelingResults()
    return {label.labelText for label in results.allLabels()}


def test_a_closure_loads_named_with_points_over_lines_and_tables_last(load, town, tmp_path):
    model = processing.run("flowsim:allocate", town | {"MODEL": str(tmp_path / "town.flowsim")})["MODEL"]
    layers = load("scenario", {"MODEL": model, "CLOSE": "7"} | TEMPORARY)
    outputs = ["Change by destination", "Change by origin", "Change in flows", "All pairs"]
    assert [layer.name() for layer in layers] == [f"{output}: close 'Zone' 7" for output in outputs]
    assert [layer.labelsEnabled() for layer in layers] == [True, False, False, False]  # Each zone is labelled once.


def test_polygons_load_under_lines(load, town):
    table = QgsVectorLayer(town["ORIGINS"])
    points = processing.run(
        "native:createpointslayerfromtable", {"INPUT": table, "XFIELD": "lon", "YFIELD": "lat", "OUTPUT": "memory:"}
    )
    zones = processing.run("native:buffer", {"INPUT": points["OUTPUT"], "DISTANCE": 0.004, "OUTPUT": "memory:"})
    layers = load("allocate", town | {"ORIGINS": zones["OUTPUT"]} | TEMPORARY)
    assert [layer.geometryType().name for layer in layers] == ["Line", "Polygon", "Polygon", "Null"]


def test_each_run_loads_into_a_new_group_at_the_top(load, town):
    tree = QgsProject.instance().layerTreeRoot()
    tree.addGroup("Mine")
    for _ in range(2):
        load("allocate", town | {"OUTPUT": "TEMPORARY_OUTPUT"})
    groups = [(group.name(), len(group.children())) for group in tree.children()]
    assert groups == [("Allocate flows: Huff model (2)", 1), ("Allocate flows: Huff model", 1), ("Mine", 0)]


def test_a_stored_layer_labels_its_largest_places_and_all_when_zoomed_in(town, tmp_path):
    path = processing.run("flowsim:allocate", town | {"DESTINATION_TOTALS": str(tmp_path / "totals.gpkg")})
    layer = QgsVectorLayer(path["DESTINATION_TOTALS"])
    by_size = sorted(layer.getFeatures(), key=lambda place: -place["predicted"])
    whole = drawn_labels(layer, layer.extent().buffered(0.02))
    assert by_size[0]["name"] in whole and whole <= {place["name"] for place in by_size[:10]}
    corner = drawn_labels(layer, QgsRectangle(-0.005, -0.005, 0.015, 0.015))
    assert corner == {f"'Zone' {k}" for k in (0, 1, 15, 16)}
