"""Labels for a layer of places: the few that matter most, and every one once the map is zoomed in."""

import numpy as np
import pandas as pd
from qgis.core import (
    Qgis,
    QgsExpression,
    QgsPalLayerSettings,
    QgsProperty,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsVectorLayerSimpleLabeling,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

from ..declare import Style

_MOST_LABELS, _FEW_LABELS = 10, 4  # on a map of the whole layer
_PLACES_IN_VIEW = 20  # Every place is labelled on a map that shows about so many.
_MAP_WIDTH = 0.2  # metres, on a screen or a page
_METRES_PER_DEGREE = 111e3
_LINE_LENGTH = 22  # characters
_POINT_SIZE = 8.5


def labels_for(
    places: pd.DataFrame, style: Style, geometry: Qgis.WkbType, *, few: bool = False
) -> QgsVectorLayerSimpleLabeling | None:
    """Each place's ``name``, or else its ``id``. Those with the largest values in the ``style`` come first.

    There are none for a table with neither field, or with no numbers to rank by.
    """
    text = next((field for field in ("name", "id") if field in places), None)
    ranked_by = next((field for field in (style.field, style.size) if field in places.select_dtypes("number")), None)
    if text is None or ranked_by is None:
        return None
    settings = QgsPalLayerSettings()
    settings.fieldName, settings.autoWrapLength = text, _LINE_LENGTH
    settings.setFormat(_text_format())
    if QgsWkbTypes.geometryType(geometry) == Qgis.GeometryType.Point:
        settings.placement = Qgis.LabelPlacement.OrderedPositionsAroundPoint
        settings.offsetType, settings.dist = Qgis.LabelOffsetType.FromSymbolBounds, 0.3
    else:
        settings.placement, settings.centroidInside = Qgis.LabelPlacement.OverPoint, True
        settings.obstacleSettings().setIsObstacle(False)  # A name may be wider than its zone.

    sizes = np.sort(np.abs(np.nan_to_num(places[ranked_by].to_numpy(float, na_value=np.nan))))[::-1]
    size, properties = f"abs({QgsExpression.quotedColumnRef(ranked_by)})", settings.dataDefinedProperties()
    most = _FEW_LABELS if few else _MOST_LABELS
    if len(sizes) > most:
        shown = f"coalesce({size} > {float(sizes[most])!r}, false) OR @map_scale < {_close_scale(places):.0f}"
        properties.setProperty(QgsPalLayerSettings.Property.Show, QgsProperty.fromExpression(shown))
    if sizes.any():  # Of two labels that would overlap, QGIS draws the one with the higher priority, from 0 to 10.
        priority = f"coalesce(10 * {size} / {float(sizes[0])!r}, 0)"
        properties.setProperty(QgsPalLayerSettings.Property.Priority, QgsProperty.fromExpression(priority))
    settings.setDataDefinedProperties(properties)
    return QgsVectorLayerSimpleLabeling(settings)


def _close_scale(places: pd.DataFrame) -> float:
    """The scale of a map that shows about ``_PLACES_IN_VIEW`` of the places, going by the middle half of them."""
    low, middle, high = (places[["_lon", "_lat"]].quantile(share) for share in (0.25, 0.5, 0.75))
    degrees = max((high - low)["_lon"] * np.cos(np.radians(middle["_lat"])), (high - low)["_lat"])
    # A quarter of the places lie in the middle half of both directions.
    width = degrees * _METRES_PER_DEGREE * np.sqrt(_PLACES_IN_VIEW / (len(places) / 4))
    return float(np.nan_to_num(min(width, degrees * _METRES_PER_DEGREE) / _MAP_WIDTH))


def _text_format() -> QgsTextFormat:
    halo = QgsTextBufferSettings()
    halo.setEnabled(True)
    halo.setSize(0.7)
    halo.setColor(QColor("white"))
    text = QgsTextFormat()
    text.setSize(_POINT_SIZE)
    text.setColor(QColor("#222222"))
    text.setBuffer(halo)
    return text
