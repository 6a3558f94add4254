"""The inputs that an algorithm declares. Each kind knows its QGIS definition, and how to read its value.

All start with ``name, label, help`` and take ``optional`` and ``advanced``. One that is left out reads as None.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameters,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QCoreApplication, QUrl, QVariant

from ...core.errors import InputError
from ...core.options import check_choice

_TEXT_SUFFIXES = (".csv", ".tsv", ".psv", ".txt", ".tab", ".dat")


def tr(text: str) -> str:
    """Translate a string of the interface."""
    return QCoreApplication.translate("FlowSim", text)


def is_empty(value: object) -> bool:
    """Whether a parameter's value stands for "not given"."""
    return value is None or (isinstance(value, QVariant) and value.isNull()) or (isinstance(value, str) and not value)


@dataclass
class Parameter:
    """What every input and output has. A kind of input implements ``_define`` and, unless it is text, ``_convert``."""

    name: str
    label: str
    help: str
    _: KW_ONLY
    optional: bool = False
    advanced: bool = False

    def definition(self) -> QgsProcessingParameterDefinition:
        """A new QGIS definition."""
        definition = self._define()
        definition.setHelp(self.help)
        if self.advanced:
            definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
        return definition

    def read(self, given: Any, context: QgsProcessingContext) -> Any:
        """The plain value of what the user gave."""
        default = getattr(self, "default", None)
        if isinstance(given, QgsProperty):
            given = given.value(context.expressionContext(), default)[0]
        if is_empty(given):
            given = default
        return None if is_empty(given) else self._convert(given, context)

    def _define(self) -> QgsProcessingParameterDefinition:
        raise NotImplementedError

    def _convert(self, value: Any, context: QgsProcessingContext) -> Any:
        return str(value)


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


@dataclass(kw_only=True)
class Area(Source):
    """Polygons. They give every ``Layer`` with positions a boolean column ``_inside``, and have no value themselves."""

    optional: bool = True
    types: Sequence[Qgis.ProcessingSourceType] = (Qgis.ProcessingSourceType.VectorPolygon,)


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
        return _single(self.name, value)


@dataclass(kw_only=True)
class Choice(Parameter):
    """One of ``choices``, or with ``multiple`` a list of them. The default is the first, unless it is ``optional``.

    Scripts give a choice by its name, or by its position from 0. Dialogs show its entry in ``titles``.
    """

    choices: Sequence[str]
    titles: Mapping[str, str] = field(default_factory=dict)
    default: str | Sequence[str] | None = None
    multiple: bool = False

    def __post_init__(self) -> None:
        if self.default is None and not self.optional:
            self.default = self.choices[0]
        if not isinstance(self.default, str | None):
            self.default = list(self.default)

    def title(self, choice: str) -> str:
        """What dialogs show for one of the ``choices``."""
        return self.titles.get(choice, choice)

    def definition(self) -> QgsProcessingParameterDefinition:
        definition = super().definition()
        names = "; ".join(f"{choice} = {self.title(choice)}" for choice in self.choices)
        definition.setHelp(f"{self.help} {tr('In scripts:')} {names}.")
        if self.multiple:  # QGIS's other widget for these opens a list of its own, which can show no titles.
            definition.setMetadata({"widget_wrapper": {"useCheckBoxes": True, "columns": 2}})
        return definition

    def _define(self) -> QgsProcessingParameterDefinition:
        choices = list(self.choices)
        return QgsProcessingParameterEnum(
            self.name, self.label, choices, self.multiple, self.default, self.optional, usesStaticStrings=True
        )

    def _convert(self, value: Any, context: QgsProcessingContext) -> str | list[str] | None:
        given = value if isinstance(value, list) else str(value).split(",")
        # A position is what ``qgis_process help`` asks for. JSON gives it as a float.
        by_position = {str(position): choice for position, choice in enumerate(self.choices)}
        chosen = [by_position.get(str(each).removesuffix(".0"), each) for each in given]
        for choice in chosen:
            check_choice(self.name, choice, self.choices)
        return (list(dict.fromkeys(chosen)) or None) if self.multiple else _single(self.name, chosen)


@dataclass(kw_only=True)
class Number(Parameter):
    """A float, or with ``integer`` an int. Without a ``default`` it must be ``optional`` to be left out."""

    default: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    integer: bool = False

    def _define(self) -> QgsProcessingParameterDefinition:
        kinds = Qgis.ProcessingNumberParameterType
        kind = kinds.Integer if self.integer else kinds.Double
        definition = QgsProcessingParameterNumber(self.name, self.label, kind, self.default, self.optional)
        if self.minimum is not None:
            definition.setMinimum(self.minimum)
        if self.maximum is not None:
            definition.setMaximum(self.maximum)
        return definition

    def _convert(self, value: Any, context: QgsProcessingContext) -> float:
        # QGIS lets any text pass for an optional number, and would read it as 0.
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number) or (self.integer and not number.is_integer()):
            wanted = "a whole number, such as 3" if self.integer else "a number, such as 2.5"
            raise InputError(f"{self.name} is {value!r}, but must be {wanted}.")
        return int(number) if self.integer else number


@dataclass(kw_only=True)
class Flag(Parameter):
    """A bool."""

    default: bool = False

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterBoolean(self.name, self.label, self.default)

    def _convert(self, value: Any, context: QgsProcessingContext) -> bool:
        # QGIS itself reads "no" as true.
        yes, no = ("true", "yes", "1"), ("false", "no", "0")
        text = str(value).strip().lower()
        check_choice(self.name, text, yes + no)
        return text in yes


@dataclass(kw_only=True)
class Text(Parameter):
    """A string. A list, which a repeated key or JSON input gives, is joined by commas."""

    default: str | None = None

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterString(self.name, self.label, self.default, optional=self.optional)

    def _convert(self, value: Any, context: QgsProcessingContext) -> Any:
        if isinstance(value, list):
            return ",".join(self._convert(item, context) for item in value) or None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return super()._convert(value, context)


@dataclass(kw_only=True)
class Json(Text):
    """A JSON object, as a dict. By default it is ``optional``."""

    optional: bool = True

    def _convert(self, value: Any, context: QgsProcessingContext) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        try:
            parsed = json.loads(str(value))
        except json.JSONDecodeError as error:
            raise InputError(f"{self.name} is not valid JSON ({error}). Names need double quotes: {value}") from error
        if not isinstance(parsed, dict):
            raise InputError(f'{self.name} must be a JSON object, such as {{"name": 1}}, but is: {value}')
        return parsed


@dataclass(kw_only=True)
class InputFile(Parameter):
    """The path of a file to read, as a str. No output may replace it."""

    filter: str = ""

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterFile(self.name, self.label, optional=self.optional, fileFilter=self.filter)

    def _convert(self, value: Any, context: QgsProcessingContext) -> str:
        return QgsProcessingParameters.parameterAsFile(self._define(), {self.name: value}, context)


def _single(name: str, value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    if len(value) != 1:
        raise InputError(f"{name} takes one value, but got {len(value)}: {', '.join(map(str, value))}.")
    return str(value[0])
