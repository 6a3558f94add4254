"""Databases: what a file of layers holds, its styles, and replacing a table on a server safely."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from osgeo import gdal, ogr
from qgis.core import (
    Qgis,
    QgsAbstractDatabaseProviderConnection,
    QgsDataSourceUri,
    QgsProviderConnectionException,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVectorLayerExporter,
)

from ...core.errors import InputError
from ...core.gdal_dataset import closed_safely
from ..sources import gdal_errors, without_password

STYLES = "layer_styles"  # the table in which QGIS looks for styles
STYLE_NAME = "FlowSim"
_STYLE_FIELDS = ("f_table_catalog", "f_table_schema", "f_table_name", "f_geometry_column", "styleName", "styleQML")
# The tables that GeoPackage, SpatiaLite and GDAL keep for themselves.
_OWN_TABLES = ("gpkg_", "rtree_", "sqlite_", "geometry_columns", "spatial_ref_sys")


def identity(uri: str) -> tuple[tuple[str, ...], str]:
    """The database and schema, and then the table, that ``uri`` names. The server is left out: one has many names."""
    parts = QgsDataSourceUri(uri)
    return (parts.database() or parts.service(), parts.schema() or "public"), parts.table()


def check(name: str, provider: str, uri: str) -> None:
    """Refuse an output whose server cannot be reached, or lacks the schema."""
    if provider not in QgsProviderRegistry.instance().providerList():
        raise InputError(f"{name}: QGIS has no data provider '{provider}'.")
    if provider == "postgres":
        try:
            schemas = _connect(uri).schemas()
        except QgsProviderConnectionException as error:
            raise InputError(f"{name}: cannot connect to the database. {without_password(str(error))}") from None
        (_, schema), _ = identity(uri)
        if schema not in schemas:
            raise InputError(f"{name}: the database has no schema '{schema}'. It has: {', '.join(schemas)}.")


@contextmanager
def table_replaced(layer: QgsVectorLayer, provider: str, uri: str) -> Iterator[str]:
    """Copy ``layer`` to a database, to become the table that ``uri`` names if the enclosed code succeeds.

    It gives the source of that table.
    """
    final = QgsDataSourceUri(uri)
    final.setGeometryColumn((final.geometryColumn() or "geom") if layer.isSpatial() else "")
    if provider != "postgres":
        yield final.uri(False)
        _export(layer, provider, final)
        return
    final.setSchema(final.schema() or "public")
    staged = QgsDataSourceUri(final)
    staged.setTable(f"flowsim_{uuid.uuid4().hex}")
    schema, old, new = (quoted(name) for name in (final.schema(), final.table(), staged.table()))
    connection = _connect(uri)
    try:
        _export(layer, provider, staged)
        yield final.uri(False)
        # The statements of one query are one transaction.
        connection.executeSql(f"DROP TABLE IF EXISTS {schema}.{old}; ALTER TABLE {schema}.{new} RENAME TO {old}")
    except QgsProviderConnectionException as error:
        raise OSError(without_password(str(error))) from None
    finally:
        connection.executeSql(f"DROP TABLE IF EXISTS {schema}.{new}")


def store_style(path: Path, name: str, qml: str) -> None:
    """Make ``qml`` the default style of a new GeoPackage's layer.

    QGIS's own call would keep the file open in its pool of connections, and it could not then be moved.
    """
    with gdal_errors(), closed_safely(gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)) as dataset:
        styles = dataset.GetLayerByName(STYLES)
        if styles is None:
            styles = dataset.CreateLayer(STYLES, geom_type=ogr.wkbNone, options=["FID=id"])
            for field in (*_STYLE_FIELDS, "styleSLD", "useAsDefault", "description", "owner", "ui", "update_time"):
                kind = {"useAsDefault": ogr.OFTInteger, "update_time": ogr.OFTDateTime}.get(field, ogr.OFTString)
                definition = ogr.FieldDefn(field, kind)
                if kind == ogr.OFTInteger:
                    definition.SetSubType(ogr.OFSTBoolean)
                styles.CreateField(definition)
        row = ogr.Feature(styles.GetLayerDefn())
        values = ("", "", name, dataset.GetLayerByName(name).GetGeometryColumn(), STYLE_NAME, qml)
        for field, value in zip(_STYLE_FIELDS, values, strict=True):
            row[field] = value
        row["useAsDefault"] = 1
        styles.CreateFeature(row)


def layer_names(path: Path) -> list[str]:
    """The layers or sheets of a file."""
    with gdal_errors():
        dataset = _open(path)
        return [dataset.GetLayer(index).GetName() for index in range(dataset.GetLayerCount())] if dataset else []


def table_names(path: Path) -> list[str]:
    """Every table of an SQLite file that is not the format's own: layers, rasters, saved projects."""
    with gdal_errors():
        dataset = _open(path)
        if dataset is None:
            return []
        rows = dataset.ExecuteSQL("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        names = [row.GetField(0) for row in rows]
        dataset.ReleaseResultSet(rows)
    return [name for name in names if not name.startswith(_OWN_TABLES)]


def _open(path: Path) -> gdal.Dataset | None:
    """The file as vector data; None if it is something else, such as an empty file."""
    if gdal.IdentifyDriver(str(path)) is None:
        return None
    try:
        return gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_RASTER)
    except RuntimeError as error:
        raise InputError(f"Cannot tell what {path} holds ({error}). Delete it, or choose another name.") from error


def _connect(uri: str) -> QgsAbstractDatabaseProviderConnection:
    return QgsProviderRegistry.instance().providerMetadata("postgres").createConnection(uri, {})


def quoted(identifier: str) -> str:
    """The name of a table or a column, as SQL takes it."""
    return '"' + identifier.replace('"', '""') + '"'


def _export(layer: QgsVectorLayer, provider: str, uri: QgsDataSourceUri) -> None:
    result, message = QgsVectorLayerExporter.exportLayer(
        layer, uri.uri(False), provider, layer.crs(), False, {"overwrite": True}
    )
    if result != Qgis.VectorExportResult.Success:
        raise OSError(without_password(message))
