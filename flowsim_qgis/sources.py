"""Where a layer's data lives: the layer behind a parameter, its file, and GDAL's view of that file."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from .declare.parameters import is_empty

_PASSWORD = re.compile(
    r"""\b\w*(?:password|pwd|token|api_?key)=(?:'(?:\\.|[^'\\])*'|"[^"]*"|[^\s;&|]*)\s?|(?<=:)[^\s:/@'"]+(?=@)""",
    re.IGNORECASE,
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


def without_password(source: str) -> str:
    """A layer's source, or a message about it, that is safe to show and to save."""
    return _PASSWORD.sub("", source)


@cache
def has_arrow() -> bool:
    """Whether GDAL can read and write whole columns here. A pyarrow that is installed may still fail to load."""
    try:
        for module in ("pyarrow", "pyarrow.compute", "pyarrow.csv"):
            import_module(module)
    except (ImportError, OSError):
        return False
    return int(gdal.VersionInfo()) >= 3_08_00_00


@contextmanager
def gdal_errors() -> Iterator[None]:
    """Raise GDAL's errors as ``OSError``, without changing how it treats other plugins where that can be helped."""
    with ExitStack() as stack:
        for module in (gdal, ogr, osr):
            if hasattr(module, "ExceptionMgr"):
                stack.enter_context(module.ExceptionMgr(useExceptions=True))
            else:
                module.UseExceptions()
        try:
            yield
        except RuntimeError as error:
            raise OSError(str(error)) from error
