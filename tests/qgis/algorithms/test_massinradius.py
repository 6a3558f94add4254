"""``flowsim:massinradius`` on points, polygons and rasters."""

import numpy as np
import pytest
import shapely
from osgeo import gdal
from probe import frame, run
from qgis.core import (
    QgsProcessingException,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)

CORNER = np.array([155_000, 463_000])  # in EPSG:28992


@pytest.mark.parametrize("crs", [28992, 4326, 3857])
def test_mass_of_points_and_polygons_in_any_crs(save, crs):
    x, y = CORNER
    places = save("places", [shapely.box(x - 9, y - 9, x + 9, y + 9), None], crs, code=["007", "x"], floors=[3, 4])
    people = save("people", shapely.points(CORNER + [[990, 0], [0, -990], [0, 1010]]), crs, n=["1", "20", "300"])
    result = run("massinradius", INPUT=places, SOURCE=people, SOURCE_FIELD="n", FIELD_NAME="near")
    first, second = result.getFeatures()
    assert (first["code"], first["floors"], first["near"], bool(second["near"])) == ("007", 3, 21, False)
    original = QgsVectorLayer(places)
    assert result.crs() == original.crs() and first.geometry().equals(next(original.getFeatures()).geometry())
    # Half of the circle lies in a zone of 32 km², and all of a bow tie whose halves would cancel out.
    bow_tie = shapely.Polygon(CORNER + [[-100, 0], [-300, 200], [-300, 0], [-100, 200]])
    zones = save("zones", [shapely.box(x, y - 4000, x + 4000, y + 4000), bow_tie], crs, n=[3200, 5])
    found = frame(run("massinradius", INPUT=places, SOURCE=zones, SOURCE_FIELD="n"))["mass"][0]
    assert found == pytest.approx(100 * np.pi / 2 + 5, rel=3e-3)


def test_mass_of_a_raster_respects_the_no_data_set_in_qgis(save, tmp_path):
    path, values = str(tmp_path / "grid.tif"), np.full((40, 40), 2, np.float32)
    values[:20] = -9
    with gdal.ExceptionMgr(), gdal.GetDriverByName("GTiff").Create(path, 40, 40, 1, gdal.GDT_Float32) as grid:
        grid.SetGeoTransform((CORNER[0] - 2000, 100, 0, CORNER[1] + 2000, 0, -100))
        grid.SetProjection("EPSG:28992")
        grid.GetRasterBand(1).WriteRaster(0, 0, 40, 40, values.tobytes())
    raster = QgsRasterLayer(path)
    raster.dataProvider().setUserNoDataValue(1, [QgsRasterRange(-9, -9)])
    places = save("places", [shapely.Point(CORNER)], id=[1])
    assert frame(run("massinradius", INPUT=places, RASTER=raster))["mass"][0] == pytest.approx(100 * np.pi, rel=1e-3)
    with pytest.raises(QgsProcessingException, match="OUTPUT"):
        run("massinradius", INPUT=places, RASTER=path, OUTPUT=path)
