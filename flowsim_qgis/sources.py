"""Where a layer's data lives: the layer behind a parameter, its file, and GDAL's view of that file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsFields,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ..core.errors import InputError
from .declare.parameters import is_empty

_PASSWORD = re.compile(
    r"""
    \b\w*(?:password|pwd|token|api_?key)=(?:'(?:\\.|[^'\\])*'|"[^"]*"|[^\s;&|]*)\s?  # with its value, quoted or not
    |(?<=:)(?!(?<=\b[a-z]:)\\)[^\s:/@'"]+(?=@)  # as in user:password@host, and not in a path after a drive letter
    """,
    re.IGNORECASE | re.VERBOSE,
)


def plain_value(given: Any, context: QgsProcessingContext) -> Any:
    """A layer or destination parameter's value without its wrappers: a layer, a string or None."""
    if isinstance(given, QgsProcessingFeatureSourceDefinition):
        given = given.source
    elif isinstance(given, QgsProcessingOutputLayerDefinition):
        given = given.sink
    if isinstance(given, QgsProperty):
        given = given.value(context.expressionContext())[0]
    return None if is_empty(given) else given


def given_layer(given: Any, context: QgsProcessingContext) -> QgsVectorLayer | None:
    """The whole layer that a parameter's value names, whatever part of it is to be read."""
    value = plain_value(given, context)
    if isinstance(value, str):
        value = QgsProcessingUtils.mapLayerFromString(value, context, True, QgsProcessingUtils.LayerHint.Vector)
    return value if isinstance(value, QgsVectorLayer) else None


def is_narrowed(given: Any) -> bool:
    """Whether a parameter's value asks for only a selection, a filter or the first features of its layer."""
    if not isinstance(given, QgsProcessingFeatureSourceDefinition):
        return False
    return bool(given.selectedFeaturesOnly or given.filterExpression or given.featureLimit != -1)


def uri_parts(layer: QgsMapLayer) -> dict[str, Any]:
    """The parts of a layer's source, such as ``path`` and ``layerName``, less the empty ones."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return {name: part for name, part in parts.items() if not is_empty(part)}


def layer_file(layer: QgsMapLayer) -> Path | None:
    """The file that holds a layer, if it is in one."""
    path = uri_parts(layer).get("path")
    return Path(path).resolve() if path else None


@dataclass(frozen=True)
class LayerState:
    """What reading needs to know of a layer, as it was when the run started.

    A project's layers belong to QGIS's main thread, where the user may edit or remove them while a run goes on. So this
    is taken there, and the thread that does the work never asks the layer itself.
    """

    name: str  # what messages call it
    provider: str
    source: str
    parts: dict[str, Any]  # of the source, as ``uri_parts`` gives them
    file: Path | None
    storage: str  # the format, such as CSV
    encoding: str
    fields: QgsFields  # as shown
    stored_fields: QgsFields  # as the provider has them: with no joined, virtual or unsaved ones
    has_filter: bool
    has_edits: bool
    edited_cells: dict[int, set[int]]  # by the id of a feature, the positions of its changed fields

    @classmethod
    def of(cls, layer: QgsVectorLayer) -> "LayerState":
        """The state of a valid layer."""
        parts, provider, buffer = uri_parts(layer), layer.dataProvider(), layer.editBuffer()
        # A layer that was opened from a path is named after its file, which may hold several.
        name = layer.name() if layer.project() else parts.get("layerName", layer.name())
        return cls(
            name=without_password(name),
            provider=layer.providerType(),
            source=layer.source(),
            parts=parts,
            file=layer_file(layer),
            storage=layer.storageType(),
            encoding=provider.encoding(),
            fields=layer.fields(),
            stored_fields=provider.fields(),
            has_filter=bool(layer.subsetString()),
            has_edits=layer.isModified(),
            edited_cells={key: set(cells) for key, cells in buffer.changedAttributeValues().items()} if buffer else {},
        )

    @property
    def is_stored(self) -> bool:
        """Whether opening the layer's source again would give the same rows and fields."""
        return not (self.provider == "memory" or self.has_edits or len(self.fields) != len(self.stored_fields))


def without_password(source: str) -> str:
    """A layer's source, or a message about it, that is safe to show and to save."""
    return _PASSWORD.sub("", source)


def require_gdal() -> None:
    """Refuse a GDAL whose Python module lacks what FlowSim calls, such as ``Dataset.Close``."""
    if int(gdal.VersionInfo()) < 3_08_00_00:
        raise InputError(
            f"FlowSim needs GDAL 3.8 or later, and this QGIS has {gdal.VersionInfo('RELEASE_NAME')}. "
            "Update the system, or use conda-forge's build of QGIS."
        )


@cache
def has_arrow() -> bool:
    """Whether whole columns can be read and written here. A pyarrow that is installed may still fail to load."""
    try:
        for module in ("pyarrow", "pyarrow.compute", "pyarrow.csv"):
            import_module(module)
    except (ImportError, OSError):
        return False
    return True


@contextmanager
def gdal_errors() -> Iterator[None]:
    """Raise GDAL's errors as ``OSError``, without changing how it treats other plugins."""
    with gdal.ExceptionMgr(), ogr.ExceptionMgr(), osr.ExceptionMgr():
        try:
            yield
        except RuntimeError as error:
            raise OSError(str(error)) from error
