"""Lets the Temporal Controller step through the periods of an output."""

from qgis.core import Qgis, QgsVectorLayer

from ...core.options import TIME_FIELDS


def make_temporal(layer: QgsVectorLayer) -> None:
    """Show each feature from its start up to its end, if the layer has those fields."""
    start, end = TIME_FIELDS
    if start in layer.fields().names() and end in layer.fields().names():
        properties = layer.temporalProperties()
        # A GeoPackage would compare the plain fields as text, and so show each period in the frame before its own too.
        properties.setMode(Qgis.VectorTemporalMode.FeatureDateTimeStartAndEndFromExpressions)
        properties.setStartExpression(f'to_datetime("{start}")')
        properties.setEndExpression(f'to_datetime("{end}")')
        properties.setLimitMode(Qgis.VectorTemporalLimitMode.IncludeBeginExcludeEnd)
        properties.setStartField(start)
        properties.setEndField(end)
        properties.setIsActive(True)
