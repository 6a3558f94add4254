"""A layer's attributes as a DataFrame: row by row from any source, or as whole columns from a plain file."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from osgeo import gdal, ogr
from qgis.core import Qgis, QgsFeatureRequest, QgsGeometry, QgsProcessingFeatureSource
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt, QTime, QVariant

from ...core import runtime
from ...core.errors import InputError
from ..sources import LayerState, gdal_errors, has_arrow, without_password

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS = 50_000  # read at a time
_HALFWAY_ROWS = 2_000_000  # where the progress bar stands at half
# The formats and types of field that GDAL gives just as QGIS does.
_EXACT_DRIVERS = ("GPKG", "Parquet")
_EXACT_TYPES = (ogr.OFTInteger, ogr.OFTInteger64, ogr.OFTReal, ogr.OFTString, ogr.OFTDate)
_WHOLE = (QMetaType.Type.Int, QMetaType.Type.UInt, QMetaType.Type.LongLong)


def read_rows(
    source: QgsProcessingFeatureSource,
    names: Sequence[str],
    geometries: list[QgsGeometry] | None = None,
    limit: int = -1,
) -> pd.DataFrame:
    """These fields, just as QGIS shows them. The features' geometries are added to ``geometries``, if it is given.

    ``limit`` is the most rows to read, or -1 for all.
    """
    fields = source.fields()
    indices = [fields.indexOf(name) for name in names]
    request = QgsFeatureRequest().setSubsetOfAttributes(indices).setLimit(limit)
    if geometries is None:
        request.setFlags(request.flags() | Qgis.FeatureRequestFlag.NoGeometry)
    features = source.getFeatures(request, Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks)
    gdal.ErrorReset()
    ids: list[int] = []
    pieces: list[list[np.ndarray]] = [[] for _ in names]
    while True:
        rows = []
        for feature in islice(features, _ROWS):
            ids.append(feature.id())
            rows.append(feature.attributes())
            if geometries is not None:
                geometries.append(feature.geometry())
        if gdal.GetLastErrorType() >= gdal.CE_Failure:  # QGIS takes a damaged file to end there, and says nothing.
            raise _damaged(source.sourceName(), gdal.GetLastErrorMsg())
        for piece, index in zip(pieces, indices, strict=True):
            piece.append(_array([row[index] for row in rows], fields[index].type()))
        _report_progress(len(ids))
        if len(rows) < _ROWS:
            break
    columns = {name: np.concatenate(piece) for name, piece in zip(names, pieces, strict=True)}
    return pd.DataFrame(columns, index=np.array(ids, dtype=np.int64), copy=False)


def read_columns(layer: LayerState, names: Sequence[str]) -> pd.DataFrame | None:
    """What ``read_rows`` gives for the whole layer, many times faster; or None where that is not certain.

    It is certain for a file that QGIS shows just as GDAL reads it: no edits, filter, join, expression or recoding.
    The text of a long table comes as categories.
    """
    parts, fields = layer.parts, layer.fields
    if not (
        has_arrow()
        and layer.provider == "ogr"
        and layer.storage in _EXACT_DRIVERS
        and layer.encoding.upper() == "UTF-8"
        and not (layer.has_edits or layer.has_filter)
        and parts.keys() <= {"path", "layerName", "vsiPrefix", "vsiSuffix", "openOptions"}
        and all(fields.fieldOrigin(fields.indexOf(name)) == Qgis.FieldOrigin.Provider for name in names)
    ):
        return None
    try:
        return _read_file(parts, names)
    except OSError as error:
        raise _damaged(layer.name, str(error)) from error


def _read_file(parts: dict[str, Any], names: Sequence[str]) -> pd.DataFrame | None:
    path = parts.get("vsiPrefix", "") + parts["path"] + parts.get("vsiSuffix", "")
    with gdal_errors(), gdal.OpenEx(path, gdal.OF_VECTOR, open_options=parts.get("openOptions", [])) as dataset:
        table = dataset.GetLayer(parts.get("layerName", 0))
        types = {field.GetName(): field.GetType() for field in table.schema}
        key = table.GetFIDColumn()  # QGIS shows it as a field, and GDAL does not.
        if "OGC_FID" in types:  # The name that GDAL gives the feature ids among its columns.
            return None
        if not names or any(types.get(name) not in _EXACT_TYPES for name in names if name != key):
            return None
        table.SetIgnoredFields(["OGR_GEOMETRY", *(name for name in types if name not in names)])
        return _read_stream(table, names)


def _read_stream(table: ogr.Layer, names: Sequence[str]) -> pd.DataFrame | None:
    import pyarrow as pa

    ids, count = [], 0
    pieces: dict[str, list[pa.Array]] = {name: [] for name in names}
    for batch in table.GetArrowStreamAsPyArrow([f"MAX_FEATURES_IN_BATCH={_ROWS}"]):
        ids.append(batch.field(0).to_numpy().copy())  # A view would keep the whole batch in memory.
        for name, piece in pieces.items():
            array = batch.field(name)
            if pa.types.is_dictionary(array.type):  # A coded domain: GDAL gives its labels, and QGIS its codes.
                return None
            # Text is encoded at once, since millions of rows repeat a few thousand ids.
            is_text = pa.types.is_string(array.type)
            piece.append(array.dictionary_encode() if is_text else pa.concat_arrays([_widened(array)]))
        count += len(batch)
        _report_progress(count)
    if not count:
        return None
    columns = {}
    for name in names:
        column = pa.chunked_array(pieces.pop(name)).combine_chunks()
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:  # Text that is not UTF-8, which only QGIS knows how to show.
            return None
        values = column.to_pandas(integer_object_nulls=pa.types.is_integer(column.type))
        columns[name] = values.astype(object) if count < _ROWS and pa.types.is_dictionary(column.type) else values
        runtime.checkpoint()
    frame = pd.DataFrame(columns, copy=False)
    frame.index = pd.Index(np.concatenate(ids))
    return frame


def _widened(array: pa.Array) -> pa.Array:
    """In the types that ``read_rows`` gives."""
    import pyarrow as pa

    if pa.types.is_integer(array.type):
        return array.cast(pa.int64())
    if pa.types.is_floating(array.type):
        return array.cast(pa.float64())
    return array.cast(pa.timestamp("s")) if pa.types.is_date(array.type) else array


def _damaged(name: str, reason: str) -> InputError:
    return InputError(
        f"Layer '{without_password(name)}' cannot be read to its end. The file may be damaged or cut short: "
        f"repair it or save it again. ({reason})"
    )


def _report_progress(rows: int) -> None:
    # Counting the rows first can take as long as reading them.
    runtime.checkpoint(rows / (rows + _HALFWAY_ROWS))


def _array(values: list[Any], kind: QMetaType.Type) -> np.ndarray:
    """A field's values in the narrowest type that holds them exactly."""
    kinds = set(map(type, values))
    if not kinds <= {int, float, bool, str, type(None)}:
        values = [_python(value) for value in values]
        kinds = set(map(type, values))
    if kind in _WHOLE and kinds <= {int}:
        return np.array(values, dtype=np.int64)
    if kind == QMetaType.Type.Double and kinds <= {int, float, type(None)}:
        return np.array(values, dtype=np.float64)
    if kind == QMetaType.Type.Bool and kinds <= {bool}:
        return np.array(values, dtype=bool)
    if kind in (QMetaType.Type.QDate, QMetaType.Type.QDateTime) and str not in kinds:
        return np.array(values, dtype="datetime64[s]")
    if str in kinds:
        shared: dict[Any, Any] = {}  # An id repeats thousands of times: keep one copy of it.
        values = list(map(shared.setdefault, values, values))
    return np.array(values, dtype=object)


def _python(value: Any) -> Any:
    """A value of Qt as one of Python, with None for NULL."""
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, QVariant | QDate | QDateTime | QTime) and value.isNull():
        return None
    if isinstance(value, QDate):
        return value.toPyDate()
    if isinstance(value, QDateTime):
        return value.toPyDateTime()
    return value.toString(Qt.DateFormat.ISODate) if isinstance(value, QTime) else str(value)
