"""The outlines of a layer's polygons, for the maps of reports."""

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsMapToPixelSimplifier,
    QgsProcessingContext,
)

from ...core import runtime
from ...core.data.outlines import Outlines, tolerances
from .positions import PlaceLayer, wgs84


def outlines_of(places: PlaceLayer, context: QgsProcessingContext) -> Outlines | None:
    """The simplified outlines of a layer that ``has_polygons``. One that repeats for every period counts once."""
    shapes = (places.geometries[rows[-1]] for rows in places.by_centre.values())
    polygons = [shape for shape in shapes if shape.type() == Qgis.GeometryType.Polygon]
    if not polygons:
        return None
    boxes = (polygon.boundingBox() for polygon in polygons)
    bounds = np.array([(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()) for box in boxes])
    transform, rings = QgsCoordinateTransform(places.crs, wgs84(), context.transformContext()), []
    for polygon, tolerance in zip(polygons, tolerances(bounds).tolist(), strict=True):
        runtime.checkpoint()
        simple = _simplified(polygon, tolerance)
        try:
            simple.transform(transform)
        except QgsCsException:  # Its centre has a position, so the run can go on without its outline.
            continue
        if simple.convertToMultiType():
            parts = simple.asMultiPolygon()
            rings += [np.array([(point.x(), point.y()) for point in ring]) for part in parts for ring in part]
    return Outlines.of(rings)


def _simplified(polygon: QgsGeometry, tolerance: float) -> QgsGeometry:
    """A copy with few vertices. Dropping those that lie close together first makes Douglas-Peucker quick."""
    straight = QgsGeometry(polygon)
    straight.convertToStraightSegment()
    thinned = QgsMapToPixelSimplifier(QgsMapToPixelSimplifier.SimplifyFlag.SimplifyGeometry, tolerance / 2)
    return thinned.simplify(straight).simplify(tolerance)
