"""Writing features row by row through QGIS: to a file of any format, or to memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QDate, QDateTime

from ...core.matrices.formulas import as_text
from .features import QT_TYPES, Batch, Features
from .formats import format_of

# By kind of field. A wider field of whole numbers is read back as decimals, and text cannot be wider.
_SHAPEFILE_WIDTHS = {"Int64": 18, "text": 254}


def empty_layer(name: str, features: Features) -> QgsVectorLayer:
    """A scratch layer with the fields and the type of geometry, and no rows."""
    return QgsMemoryProviderUtils.createMemoryLayer(name, _fields(features), features.type, features.crs)


def memory_layer(name: str, features: Features) -> QgsVectorLayer:
    """A scratch layer."""
    layer = empty_layer(name, features)
    _add(layer.dataProvider(), features, features.batches())
    layer.updateExtents()
    return layer


def write_rows(path: Path, name: str, features: Features, batches: Iterable[Batch]) -> int:
    """Write these ``batches`` of the features as the layer ``name``, and return the number of rows."""
    file_format = format_of(path)
    geometry_type = features.type if file_format.has_geometry else Qgis.WkbType.NoGeometry
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = driver = file_format.driver
    options.layerName = name
    options.fileEncoding = "UTF-8"
    options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(driver)
    if driver == "SQLite" and geometry_type == Qgis.WkbType.NoGeometry:
        options.datasourceOptions = ["METADATA=NO"]  # With its list of spatial tables, GDAL shows no other table.
    usual = file_format.layer_options or QgsVectorFileWriter.defaultLayerOptions(driver)
    options.layerOptions = features.geopackage_options if driver == "GPKG" else usual
    if path.exists():
        options.actionOnExistingFile = QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
    asked = path.with_suffix(file_format.written_as or path.suffix)
    writer = QgsVectorFileWriter.create(
        str(asked), _fields(features, driver), geometry_type, features.crs, QgsCoordinateTransformContext(), options
    )
    try:
        if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
            raise OSError(writer.errorMessage())
        count = _add(writer, features, batches if file_format.has_geometry else ((rows, None) for rows, _ in batches))
    finally:
        gdal.ErrorReset()
        sip.delete(writer)  # This completes the file, and a traceback would otherwise hold it open.
    if gdal.GetLastErrorType() >= gdal.CE_Failure:  # QGIS does not pass on what goes wrong in that last step.
        raise OSError(gdal.GetLastErrorMsg())
    for written in (asked, path.with_suffix(path.suffix.lower())):  # Some drivers write the ending in lower case.
        if written.exists() and not path.exists():
            written.rename(path)
    return count


def _fields(features: Features, driver: str = "") -> QgsFields:
    fields = QgsFields()
    for name, kind in features.fields.items():
        field = QgsField(as_text(name) if driver == "CSV" else name, QT_TYPES[kind])
        if driver == "ESRI Shapefile":
            field.setLength(_SHAPEFILE_WIDTHS.get(kind, 0))
        fields.append(field)
    return fields


def _add(sink: QgsFeatureSink, features: Features, batches: Iterable[Batch]) -> int:
    feature, count = QgsFeature(_fields(features)), 0
    for frame, geometries in batches:
        columns = [_values(frame[name], kind) for name, kind in features.fields.items()]
        shapes = geometries.tolist() if geometries else None
        for row, values in enumerate(zip(*columns, strict=True)):
            feature.setAttributes(list(values))
            if shapes:
                geometry = QgsGeometry()
                if shapes[row]:
                    geometry.fromWkb(shapes[row])
                feature.setGeometry(geometry)
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise OSError(sink.lastError())
        count += len(frame)
    return count


def _values(column: pd.Series, kind: str) -> list[Any]:
    values = column.astype(object).where(column.notna(), None).tolist()
    if kind == "date":
        return [value and QDate(value.date()) for value in values]
    if kind == "datetime":
        return [value and QDateTime(value.to_pydatetime()) for value in values]
    return values
