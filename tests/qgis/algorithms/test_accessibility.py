"""``flowsim:accessibility``: the origins' own geometry, its styles, and its table of groups."""

import numpy as np
import pandas as pd
import pytest
import shapely
from probe import frame, run
from qgis.core import QgsRenderContext, QgsVectorLayer

X, Y = 155_000, 463_000  # in EPSG:28992
ZONES = [shapely.box(X + 1000 * k, Y, X + 1000 * (k + 1), Y + 1000) for k in range(4)]


@pytest.fixture
def places(save):
    zones = save("zones", ZONES, id=list("abcd"), people=[100, 300, 200, 400], fifth=[1, 1, 2, 2])
    sites = save("sites", shapely.points([[X + 600, Y + 500], [X + 3400, Y + 500]]), id=["W", "E"], doctors=[2, 6])
    fields = {"ORIGIN_ID": "id", "ORIGIN_MASS": "people", "DESTINATION_MASS": "doctors", "DISTANCE": "planar"}
    return {"ORIGINS": zones, "DESTINATIONS": sites} | fields


def colours(path):
    """The colour in which each feature is drawn."""
    layer, context = QgsVectorLayer(str(path)), QgsRenderContext()
    renderer, found = layer.renderer(), []
    renderer.startRender(context, layer.fields())
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        found.append(renderer.symbolsForFeature(feature, context)[0].color())
    renderer.stopRender(context)
    return found


@pytest.mark.parametrize("shapes", [ZONES, shapely.centroid(ZONES)], ids=["polygons", "points"])
def test_origins_keep_their_geometry_and_crs(places, save, shapes):
    origins = save("origins", shapes, id=list("abcd"), people=[100, 300, 200, 400])
    result = run("accessibility", **places | {"ORIGINS": origins}, WITHIN=1)
    assert frame(result)["access"].tolist() == pytest.approx([0.005, 0.005, 0.01, 0.01])
    assert result.crs().authid() == "EPSG:28992"
    assert shapely.equals(shapely.from_wkt([each.geometry().asWkt() for each in result.getFeatures()]), shapes).all()


def test_a_longer_way_is_drawn_as_a_loss_and_no_way_is_drawn_too(places, tmp_path):
    settings = {"METHOD": "nearest", "CLOSE": "W", "MAX_DISTANCE": 2.5, "GROUP": "fifth", "WITHIN": 1}
    groups = run("accessibility", "GROUPS", **places, **settings, OUTPUT=str(tmp_path / "access.gpkg"))
    none, longer, same, _ = colours(tmp_path / "access.gpkg")
    assert none.lightness() < longer.lightness() and longer.red() > 1.4 * longer.blue() and same.lightness() > 230
    assert frame(groups)["beyond"].tolist() == [1, 0, 0.4]


def test_a_scenario_takes_its_groups_from_a_layer(places, tmp_path):
    model = run("allocate", "MODEL", **places, DECAY_VALUE=2)
    groups = frame(run("scenario", "GROUPS", MODEL=model, CLOSE="W", GROUP_LAYER=places["ORIGINS"], GROUP="fifth"))
    assert groups["mean"].tolist() == pytest.approx([2.15, 0.22 / 0.6, 1.08])


def test_chicago_through_qgis_process(qgis_process, real_data, tmp_path):
    folder = real_data / "chicago_accessibility"
    layers = {name.upper(): folder / f"{name}.csv" for name in ("origins", "destinations")}
    fields = {"ORIGIN_ID": "id", "ORIGIN_MASS": "population", "DESTINATION_MASS": "doctors"}
    settings = {"TABLE_CRS": "EPSG:26916", "DISTANCE": "planar", "WITHIN": 30, "WEIGHTS": "gaussian"}
    done = qgis_process("accessibility", **layers, **fields, **settings, OUTPUT="access.csv")
    found, expected = (
        pd.read_csv(path, index_col="id") for path in (tmp_path / "access.csv", folder / "reference.csv")
    )
    np.testing.assert_allclose(found["access"][expected.index], expected["e2sfca_gauss10_30km"], rtol=1e-9)
    assert done.results["MEAN"] == pytest.approx(7254 / 8_105_097)
