"""Outputs that go into an existing database: a GeoPackage or a server. A failure leaves the old table as it was."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
from ..sources import gdal_errors, without_password

_STYLE_FIELDS = ("f_table_catalog", "f_table_schema", "f_table_name", "f_geometry_column", "styleName", "styleQML")
# The tables that GeoPackage, SpatiaLite and GDAL keep for themselves.
_OWN_TABLES = ("gpkg_", "rtree_", "sqlite_", "geometry_columns", "spatial_ref_sys")


def identity(uri: str) -> tuple[tuple[str, ...], str]:
    """The schema and the table that ``uri`` names. The server is left out: one has many names."""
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
    schema, old, new = (_quoted(name) for name in (final.schema(), final.table(), staged.table()))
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


@contextmanager
def layers_replaced(path: Path, layers: Sequence[tuple[Path, str]]) -> Iterator[None]:
    """Copy layers with their styles into a GeoPackage, in one transaction that counts if the enclosed code succeeds.

    Each of ``layers`` is another GeoPackage, and the name of the layer in both.
    """
    with gdal_errors(), open_for_update(path) as dataset:
        dataset.StartTransaction()
        try:
            for file, name in layers:
                with gdal.OpenEx(str(file), gdal.OF_VECTOR) as source:
                    # With -gt 0, the copy makes no transactions of its own.
                    gdal.VectorTranslate(dataset, source, options=["-overwrite", "-gt", "0"], layers=[name])
                    for style in source.GetLayerByName("layer_styles") or ():
                        store_style(dataset, name, style["styleQML"])
                dataset.GetLayerByName(name).SyncToDisk()  # Its index and counts belong in the transaction too.
            yield
        except BaseException:
            with suppress(RuntimeError):  # On a full disk, SQLite has rolled back already.
                dataset.RollbackTransaction()
            raise
        dataset.CommitTransaction()


def open_for_update(path: Path) -> gdal.Dataset:
    """A GeoPackage that is to be changed. Call it within ``gdal_errors``."""
    return gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE, allowed_drivers=["GPKG"])


def store_style(dataset: gdal.Dataset, name: str, qml: str) -> None:
    """Make ``qml`` the default style of a GeoPackage's layer, in the table where QGIS looks for it.

    QGIS's own call would keep the file open in its pool of connections, and it could not then be moved.
    """
    styles = dataset.GetLayerByName("layer_styles")
    if styles is None:
        styles = dataset.CreateLayer("layer_styles", geom_type=ogr.wkbNone, options=["FID=id"])
        for field in (*_STYLE_FIELDS, "styleSLD", "useAsDefault", "description", "owner", "ui", "update_time"):
            kind = {"useAsDefault": ogr.OFTInteger, "update_time": ogr.OFTDateTime}.get(field, ogr.OFTString)
            definition = ogr.FieldDefn(field, kind)
            if kind == ogr.OFTInteger:
                definition.SetSubType(ogr.OFSTBoolean)
            styles.CreateField(definition)
    for row in [row for row in styles if row["f_table_name"] == name]:
        if row["styleName"] == "FlowSim":
            styles.DeleteFeature(row.GetFID())
        else:
            row["useAsDefault"] = 0
            styles.SetFeature(row)
    row = ogr.Feature(styles.GetLayerDefn())
    values = ("", "", name, dataset.GetLayerByName(name).GetGeometryColumn(), "FlowSim", qml)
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


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _export(layer: QgsVectorLayer, provider: str, uri: QgsDataSourceUri) -> None:
    result, message = QgsVectorLayerExporter.exportLayer(
        layer, uri.uri(False), provider, layer.crs(), False, {"overwrite": True}
    )
    if result != Qgis.VectorExportResult.Success:
        raise OSError(without_password(message))
