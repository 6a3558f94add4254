"""The points, polygons or raster that ``flowsim:massinradius`` adds up, as the core takes them."""

import math

import numpy as np
import pandas as pd
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsRasterLayer,
    QgsUnitTypes,
    QgsWkbTypes,
)

from ...core import runtime
from ...core.errors import InputError
from ...core.spatial.mass import LONGEST_EDGE
from ...core.spatial.rasters import Raster
from ..declare import Source
from ..run import Run
from .layers import read_features
from .positions import PlaceLayer, check_extents, locate, no_crs, repaired, to_wgs84


def source_frame(parameter: Source, run: Run) -> pd.DataFrame:
    """Points with ``_lon`` and ``_lat``, or polygons with ``_shape``. A table's fields are placed too."""
    placed = run[parameter.name].wkbType() != Qgis.WkbType.NoGeometry
    frame, geometries, source = read_features(parameter, run, geometry=True, narrow=placed)
    crs, name, context = source.sourceCrs(), frame.attrs["name"], run.context
    kinds = {geometry.type() for geometry in geometries if not geometry.isEmpty()}
    if not kinds:
        named = [run["SOURCE_FIELD"]] if run["SOURCE_FIELD"] else []
        locate(PlaceLayer(parameter.name, frame, named, source, geometries), run["TABLE_CRS"], run)
        return frame
    if not crs.isValid():
        raise no_crs(name)
    check_extents(name, geometries, crs, frame.index)
    if kinds not in ({Qgis.GeometryType.Point}, {Qgis.GeometryType.Polygon}):
        raise InputError(f"Layer '{name}' is given as SOURCE, so it must hold either points or polygons.")
    with to_wgs84(source, "features", context) as transform:
        if kinds == {Qgis.GeometryType.Point}:
            frame[["_lon", "_lat"]] = np.array([_point(geometry, transform) for geometry in geometries])
        else:
            edge = LONGEST_EDGE * QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Kilometers, crs.mapUnits())
            frame["_shape"] = [_polygon(geometry, edge, transform) for geometry in geometries]
    return frame


def _point(geometry: QgsGeometry, transform: QgsCoordinateTransform) -> tuple[float, float]:
    runtime.checkpoint()
    if geometry.isEmpty():
        return math.nan, math.nan
    point = transform.transform((geometry.centroid() if geometry.isMultipart() else geometry).asPoint())
    return point.x(), point.y()


def _polygon(geometry: QgsGeometry, edge: float, transform: QgsCoordinateTransform) -> QgsGeometry | None:
    """The polygon in WGS 84, with no side longer than ``edge``, since a straight side is curved in another CRS."""
    runtime.checkpoint()
    if geometry.isEmpty():
        return None
    if QgsWkbTypes.isCurvedType(geometry.wkbType()):
        geometry.convertToStraightSegment()
    geometry = repaired(geometry)
    if not geometry.area() > 0:
        return None
    if geometry.length() > 2 * edge:
        geometry = geometry.densifyByDistance(edge)
    geometry.transform(transform)
    return geometry


def raster_of(layer: QgsRasterLayer, band: int) -> Raster:
    """A raster file with the CRS and the no-data values that its layer has in QGIS."""
    if layer.providerType() != "gdal":
        raise InputError(f"Layer '{layer.name()}' (RASTER) is no file. Export it as a GeoTIFF first.")
    ranges = layer.dataProvider().userNoDataValues(band) if band <= layer.bandCount() else []
    nodata = [(np.fmax(each.min(), -np.inf), np.fmin(each.max(), np.inf)) for each in ranges]
    return Raster(layer.source(), band, layer.crs().toWkt(Qgis.CrsWktVariant.PreferredGdal) or None, nodata)
