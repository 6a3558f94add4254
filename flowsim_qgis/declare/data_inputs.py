"""The kinds of input that name data: layers, their fields, and files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QUrl

from ...core.errors import InputError
from .parameters import Parameter, one_text

_TEXT_SUFFIXES = (".csv", ".tsv", ".psv", ".txt", ".tab", ".dat")


@dataclass(kw_only=True)
class Source(Parameter):
    """Features that an algorithm reads for itself, as a ``QgsProcessingFeatureSource`` that lets invalid ones pass."""

    types: Sequence[Qgis.ProcessingSourceType] = (Qgis.ProcessingSourceType.Vector,)

    def openable(self, given: Any, context: QgsProcessingContext) -> Any:
        """What the user gave; or a layer of it, if it is a text file that QGIS does not open, such as a .txt."""
        if isinstance(given, QgsProcessingFeatureSourceDefinition):
            given = QgsProcessingFeatureSourceDefinition(given)
            given.source = QgsProperty.fromValue(self.openable(given.source, context))
            return given
        path = given.value(context.expressionContext())[0] if isinstance(given, QgsProperty) else given
        if not (isinstance(path, str) and path.lower().endswith(_TEXT_SUFFIXES) and Path(path).is_file()):
            return path
        if QgsProcessingUtils.mapLayerFromString(path, context, True, QgsProcessingUtils.LayerHint.Vector) is not None:
            return path
        url = bytes(QUrl.fromLocalFile(str(Path(path).resolve())).toEncoded()).decode()
        uri, store = f"{url}?type=csv&geomType=none&detectTypes=no", context.temporaryLayerStore()
        # QGIS goes through the whole file to open it, so the layer that the check of the parameters made is kept.
        if known := [each.id() for each in store.mapLayers().values() if each.source() == uri]:
            return known[0]
        return store.addMapLayer(QgsVectorLayer(uri, Path(path).stem, "delimitedtext")).id()

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterFeatureSource(self.name, self.label, list(self.types), optional=self.optional)

    def _convert(self, value: Any, context: QgsProcessingContext) -> QgsProcessingFeatureSource:
        source = QgsProcessingParameters.parameterAsSource(self._define(), {self.name: value}, context)
        if source is None:
            raise InputError(f"{self.name}: QGIS cannot open it as a vector layer or table. Check its path.")
        source.setInvalidGeometryCheck(Qgis.InvalidGeometryCheck.NoCheck)
        return source


@dataclass(kw_only=True)
class Layer(Source):
    """A vector layer or table, as a DataFrame indexed by feature id or by the line of its file, with ``attrs["name"]``.

    With ``geometry`` it also has ``_lon``, ``_lat`` (WGS 84), ``_area`` (km², polygons) and ``_x``, ``_y`` (km, if the
    algorithm's first layer with geometry is projected). With ``narrow`` it may lack a column that no ``Field``
    parameter names, unless that could be categories.
    ``usual`` words in a layer's name preselect it in the dialog.
    """

    geometry: bool = False
    narrow: bool = False
    usual: Sequence[str] = ()


@dataclass(kw_only=True)
class Area(Source):
    """Polygons. They give every ``Layer`` with positions a boolean column ``_inside``, and have no value themselves."""

    optional: bool = True
    types: Sequence[Qgis.ProcessingSourceType] = (Qgis.ProcessingSourceType.VectorPolygon,)


class Raster(Parameter):
    """A ``QgsRasterLayer``."""

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterRasterLayer(self.name, self.label, optional=self.optional)

    def _convert(self, value: Any, context: QgsProcessingContext) -> QgsRasterLayer:
        layer = QgsProcessingParameters.parameterAsRasterLayer(self._define(), {self.name: value}, context)
        if layer is None:
            raise InputError(f"{self.name}: QGIS cannot open it as a raster. Check its path.")
        copy = layer.clone()  # The run's own, since the project's layer belongs to the main thread.
        for band in range(1, layer.bandCount() + 1):
            copy.dataProvider().setUserNoDataValue(band, layer.dataProvider().userNoDataValues(band))
        return copy


@dataclass(kw_only=True)
class Field(Parameter):
    """The name of a field of the layer ``parent``, as typed; with ``multiple`` a list of names, or None for none.

    The dialog preselects the first of the ``usual`` names that the layer has. That is no default: a command that leaves
    the field out gets None. If a ``guessed`` field is left out, the core looks for it, so the whole layer is read.
    With ``by_word``, the dialog also takes a longer name that has a usual word in it, if there is only one.
    An id is ``in_parts``: it is one name, or a list of several. ``Run`` splits a text such as ``state;county``.
    """

    parent: str
    usual: Sequence[str] = ()
    by_word: bool = False
    multiple: bool = False
    guessed: bool = False
    in_parts: bool = False

    def _define(self) -> QgsProcessingParameterDefinition:
        # Any type is offered, since every field of a plain CSV is text.
        return QgsProcessingParameterField(
            self.name,
            self.label,
            parentLayerParameterName=self.parent,
            allowMultiple=self.multiple or self.in_parts,
            optional=self.optional,
        )

    def _convert(self, value: Any, context: QgsProcessingContext) -> str | list[str] | None:
        if self.multiple:
            return [str(name) for name in (value if isinstance(value, list) else str(value).split(";")) if name] or None
        if self.in_parts and isinstance(value, list) and len(value) != 1:
            return [str(name) for name in value] or None
        return one_text(self.name, value)


@dataclass(kw_only=True)
class InputFile(Parameter):
    """The path of a file to read, as a str. No output may replace it."""

    filter: str = ""

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterFile(self.name, self.label, optional=self.optional, fileFilter=self.filter)

    def _convert(self, value: Any, context: QgsProcessingContext) -> str:
        return QgsProcessingParameters.parameterAsFile(self._define(), {self.name: value}, context)
