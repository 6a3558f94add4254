"""Writing GeoPackage and CSV by whole columns, where QGIS has pyarrow.

The files hold what the row-by-row writer in ``rows.py`` would give them, and take a fraction of its time.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from osgeo import gdal, ogr, osr
from pyarrow import csv
from qgis.core import Qgis, QgsWkbTypes

from ...core import runtime
from ...core.gdal_dataset import closed_safely
from ...core.matrices.formulas import as_text
from ..sources import gdal_errors
from .features import Features
from .wkb import Geometries

# Long lines overlap too much for a spatial index to repay its cost, which is half the time of writing them.
_MAX_INDEXED_LINES = 250_000
_TYPES = {"Int64": pa.int64(), "float64": pa.float64(), "boolean": pa.bool_(), "text": pa.string()}
_TYPES |= {"date": pa.date32(), "datetime": pa.timestamp("ms")}


def write_geopackage(path: Path, name: str, features: Features) -> int:
    """Write the layer ``name``, beside any others in the file, and return the number of rows."""
    is_line = QgsWkbTypes.geometryType(features.type) == Qgis.GeometryType.Line
    no_index = ["SPATIAL_INDEX=NO"] if is_line and (features.count or 0) > _MAX_INDEXED_LINES else []
    has_z, has_m = QgsWkbTypes.hasZ(features.type), QgsWkbTypes.hasM(features.type)
    # The file is thrown away if anything fails, so it needs no journal.
    with gdal_errors(), gdal.config_options({"OGR_SQLITE_JOURNAL": "OFF", "OGR_SQLITE_SYNCHRONOUS": "OFF"}):
        crs = None
        if features.crs.isValid():
            crs = osr.SpatialReference(features.crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))
            crs.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
        if path.exists():
            dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
        else:
            dataset = gdal.GetDriverByName("GPKG").Create(str(path), 0, 0, 0, gdal.GDT_Unknown)
        with closed_safely(dataset):
            geometry_type = ogr.GT_SetModifier(int(QgsWkbTypes.flatType(features.type)), has_z, has_m)
            layer = dataset.CreateLayer(name, crs, geometry_type, features.geopackage_options + no_index)
            for field, kind in features.fields.items():
                if field != features.id_column:
                    layer.CreateFieldFromPyArrowSchema(pa.field(field, _TYPES[kind]))
            dataset.StartTransaction()
            count = 0
            for batch in runtime.ahead(_record_batch(features, *batch) for batch in features.batches()):
                layer.WritePyArrow(batch, options=features.geopackage_options)
                count += batch.num_rows
            dataset.CommitTransaction()
    return count


def write_csv(path: Path, features: Features) -> None:
    """Write the fields, without geometry."""
    schema = pa.schema((as_text(name), _TYPES[kind]) for name, kind in features.fields.items())
    with csv.CSVWriter(str(path), schema) as writer:
        for frame, _ in features.csv_batches():
            writer.write(pa.record_batch(_arrays(features, frame), schema=schema))


def _arrays(features: Features, frame: pd.DataFrame) -> list[pa.Array]:
    fields = features.fields.items()
    return [pa.array(frame[name], from_pandas=True).cast(_TYPES[kind], safe=False) for name, kind in fields]


def _record_batch(features: Features, frame: pd.DataFrame, geometries: Geometries | None) -> pa.RecordBatch:
    arrays, names = _arrays(features, frame), list(features.fields)
    if geometries:
        valid = np.packbits(np.diff(geometries.offsets) > 0, bitorder="little")
        buffers = [pa.py_buffer(part) for part in (valid, geometries.offsets.astype(np.int64), geometries.data)]
        arrays.append(pa.Array.from_buffers(pa.large_binary(), len(frame), buffers))
        names.append(features.geometry_column)
    return pa.record_batch(arrays, names=names)
