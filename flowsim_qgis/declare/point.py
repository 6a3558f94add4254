"""An input that is clicked on the map."""

from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterPoint,
    QgsProcessingParameters,
)

from ...core.errors import InputError
from .parameters import Parameter


class Point(Parameter):
    """A position, as a longitude and a latitude. Coordinates that name no CRS are the project's, or else degrees."""

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterPoint(self.name, self.label, optional=self.optional)

    def _convert(self, value: Any, context: QgsProcessingContext) -> tuple[float, float]:
        definition, given = self._define(), {self.name: value}
        point = QgsProcessingParameters.parameterAsPoint(definition, given, context)
        crs = QgsProcessingParameters.parameterAsPointCrs(definition, given, context)
        wgs84 = QgsCoordinateReferenceSystem("EPSG:4326")
        if point.isEmpty() or (isinstance(value, str) and "[" in value and not crs.isValid()):
            raise InputError(f"{self.name} is '{value}', but must be a point, such as -3.19,55.95 [EPSG:4326].")
        try:
            point = QgsCoordinateTransform(crs, wgs84, context.transformContext()).transform(point)
        except QgsCsException as error:
            raise InputError(f"{self.name} lies outside its CRS, {crs.authid()}. Check both.") from error
        return point.x(), point.y()
