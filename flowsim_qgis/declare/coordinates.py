"""The kinds of input that say where: a CRS, and a point that is clicked on the map."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsProcessingContext,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterPoint,
    QgsProcessingParameters,
)

from ...core.errors import InputError
from .parameters import Parameter


class Crs(Parameter):
    """A CRS as text: its code, such as ``EPSG:27700``, or else its WKT."""

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterCrs(self.name, self.label, optional=self.optional)

    def _convert(self, value: Any, context: QgsProcessingContext) -> str | None:
        if isinstance(value, QgsCoordinateReferenceSystem) and not value.isValid():
            return None  # The dialog's "not set".
        value = f"EPSG:{value}" if str(value).isdigit() else value
        crs = QgsProcessingParameters.parameterAsCrs(self._define(), {self.name: value}, context)
        if not crs.isValid():
            raise InputError(f"{self.name} is '{value}', which is no CRS. Give a code such as EPSG:27700.")
        # The code of a user's own CRS means nothing on another computer, and a saved model keeps this text.
        is_standard = crs.authid() and not crs.authid().startswith("USER:")
        return crs.authid() if is_standard else crs.toWkt(Qgis.CrsWktVariant.Preferred)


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
