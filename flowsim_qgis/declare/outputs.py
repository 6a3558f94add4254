"""The outputs that an algorithm declares, and what ``compute`` returns for each.

Columns of a table that start with an underscore are never written as fields. A table may also be returned as a function
of no arguments, which is called only if that output was asked for. For a result of None, nothing is written.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsProcessing,
    QgsProcessingOutputDefinition,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFileDestination,
)

from .parameters import Parameter
from .styles import Style


@dataclass(kw_only=True)
class Output(Parameter):
    """A result that is written somewhere.

    An ``optional`` one is written only when it is asked for. Any other goes to a temporary file if no path is given.
    The dialog starts by asking for a ``suggested`` one, which a script must still name. For the progress bar,
    ``effort`` is the usual time that writing it takes, where the computing takes 100.
    """

    suggested: bool = False
    effort: float = 4

    @property
    def _default(self) -> str | None:
        return None if self.optional else QgsProcessing.TEMPORARY_OUTPUT

    @property
    def _is_on_in_dialog(self) -> bool:
        return self.suggested or not self.optional


@dataclass(kw_only=True)
class Table(Output):
    """A plain table: a DataFrame, or an iterator of DataFrames with the same columns. The index is not written."""

    source_type: ClassVar[Qgis.ProcessingSourceType] = Qgis.ProcessingSourceType.Vector
    style: Style | None = None

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterFeatureSink(
            self.name, self.label, self.source_type, self._default, self.optional, self._is_on_in_dialog
        )


@dataclass(kw_only=True)
class Lines(Table):
    """Flow lines: a DataFrame with ``_lon0``, ``_lat0``, ``_lon1`` and ``_lat1``."""

    source_type = Qgis.ProcessingSourceType.VectorLine
    curved: bool = False


@dataclass(kw_only=True)
class PlaceOutput(Table):
    """Places: a DataFrame with ``id``, ``_lon`` and ``_lat``.

    They are points, unless all of them are polygons of the first given ``Layer`` among those named in ``shapes``.
    With ``keeps_points``, that layer's points or lines are kept as they are too, in its CRS. A layer that is
    ``in_background`` loads under the run's other places, with fewer labels, and its points are squares.
    """

    source_type = Qgis.ProcessingSourceType.VectorAnyGeometry
    shapes: tuple[str, ...] = ()
    keeps_points: bool = False
    in_background: bool = False


class Polygons(Table):
    """Polygons: a DataFrame with ``_wkt`` in WGS 84."""

    source_type = Qgis.ProcessingSourceType.VectorPolygon


@dataclass(kw_only=True)
class Extended(Table):
    """The features of ``source``, a ``Layer`` with geometry, and more fields: a DataFrame indexed by feature id."""

    source_type = Qgis.ProcessingSourceType.VectorAnyGeometry
    source: str


@dataclass(kw_only=True)
class OutputFile(Output):
    """A file: a function that writes it to the ``Path`` that it is given, which has the final name.

    For a GeoPackage, ``layers`` names those that it will hold. An existing file that has others is not replaced.
    """

    filter: str
    layers: tuple[str, ...] = ()

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterFileDestination(
            self.name, self.label, self.filter, self._default, self.optional, self._is_on_in_dialog
        )


@dataclass
class Value:
    """A number, or with ``text`` a string, for other algorithms to use. NaN becomes empty."""

    name: str
    label: str
    text: bool = False

    def definition(self) -> QgsProcessingOutputDefinition:
        return (QgsProcessingOutputString if self.text else QgsProcessingOutputNumber)(self.name, self.label)


class Restyled:
    """A table with another ``style``, ``curved`` or ``shapes`` than was declared: ``Restyled(df, curved=True)``."""

    def __init__(self, table: Any, **changes: Any) -> None:
        self.table = table
        self.changes = changes
