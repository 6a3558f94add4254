"""Changing a GeoPackage that holds other data, in plain SQL. The tables are those of the OGC GeoPackage standard.

GDAL is not used for this. On a full disk SQLite ends the transaction by itself, and GDAL carries on with its remaining
statements, which then delete the old layer for good. Here the first statement that fails is the last.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .databases import STYLE_NAME, STYLES, quoted

_CRS = "gpkg_spatial_ref_sys"
# The tables in which a layer has rows, by its table_name. The last is GDAL's count of features.
_REGISTERS = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")
_FIRST_CUSTOM_CRS = 100_000
_BUSY_SECONDS = 30  # How long another program may keep the file locked.


def check_layer(path: Path, name: str) -> None:
    """Raise ``OSError`` unless the file is a GeoPackage in which the layer ``name`` can be added or replaced."""
    with _connected(path) as database:
        kind = _value(database, "SELECT data_type FROM gpkg_contents WHERE table_name = ? COLLATE NOCASE", name)
    if kind not in (None, "features", "attributes", "aspatial"):
        raise OSError(f"'{name}' is a raster there, which would be lost. Choose another name for the layer")


@contextmanager
def layers_replaced(path: Path, layers: Sequence[tuple[Path, str]]) -> Iterator[None]:
    """Copy layers and their styles into a GeoPackage. The transaction is committed if the enclosed code succeeds.

    Each of ``layers`` is a GeoPackage that FlowSim wrote, and the name of the layer in both.
    """
    with _connected(path) as database:
        database.execute("BEGIN IMMEDIATE")
        for file, name in layers:
            with _connected(file) as source:
                _drop_layer(database, name)
                _copy_layer(source, database, name)
                if _columns(source, STYLES):
                    _copy_style(source, database, name)
        yield
        database.execute("COMMIT")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that rolls back whatever was not committed."""
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as database:
            yield database
    except sqlite3.Error as error:
        raise OSError(str(error)) from error


def _drop_layer(database: sqlite3.Connection, name: str) -> None:
    """Remove a layer if it is there, with its spatial index and each row that describes it."""
    if geometry := _geometry_column(database, name):
        database.execute(_sql("DROP TABLE IF EXISTS {}", f"rtree_{name}_{geometry}"))
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        if table.startswith("gpkg_") and "table_name" in _columns(database, table):
            database.execute(_sql("DELETE FROM {} WHERE table_name = ? COLLATE NOCASE", table), [name])
    is_view = _value(database, "SELECT type FROM sqlite_master WHERE name = ? COLLATE NOCASE", name) == "view"
    database.execute(_sql("DROP VIEW {}" if is_view else "DROP TABLE IF EXISTS {}", name))


def _copy_layer(source: sqlite3.Connection, database: sqlite3.Connection, name: str) -> None:
    geometry = _geometry_column(source, name)
    crs = _value(source, "SELECT srs_id FROM gpkg_contents WHERE table_name = ?", name)
    new_crs = _copy_crs(source, database, crs) if geometry else crs
    _create(source, database, name)
    columns, rows = _columns(source, name), source.execute(_sql("SELECT * FROM {}", name))
    _insert(database, name, columns, rows if new_crs == crs else _with_crs(rows, columns.index(geometry), new_crs))
    if _columns(source, index := f"rtree_{name}_{geometry}"):
        _copy_index(source, database, index)
    for table in _REGISTERS:
        if columns := _columns(source, table):
            if not _columns(database, table):
                _create(source, database, table)
            for row in source.execute(_sql("SELECT * FROM {} WHERE table_name = ?", table), [name]):
                values = [new_crs if column == "srs_id" else value for column, value in zip(columns, row, strict=True)]
                _insert(database, table, columns, [values])
    # These keep the index and the count up to date. They come last, since they call functions that only GDAL has.
    for (trigger,) in source.execute("SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", [name]):
        database.execute(trigger)


def _copy_index(source: sqlite3.Connection, database: sqlite3.Connection, index: str) -> None:
    """Copy a spatial index by the three tables in which SQLite keeps it. That is far quicker than building it again."""
    _create(source, database, index)
    for table in (f"{index}_{part}" for part in ("node", "parent", "rowid")):
        database.execute(_sql("DELETE FROM {}", table))
        _insert(database, table, _columns(source, table), source.execute(_sql("SELECT * FROM {}", table)))


def _copy_crs(source: sqlite3.Connection, database: sqlite3.Connection, crs: int) -> int:
    """The number that the source's ``crs`` has in the database, to which it is added if need be."""
    values = source.execute("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [crs]).fetchone()
    row = dict(zip(_columns(source, _CRS), values, strict=True))
    same = database.execute(
        "SELECT srs_id FROM gpkg_spatial_ref_sys WHERE organization = :organization COLLATE NOCASE"
        " AND organization_coordsys_id = :organization_coordsys_id"
        " AND (upper(organization) != 'NONE' OR definition = :definition)",
        row,
    ).fetchone()
    if same:
        return same[0]
    taken = {number for (number,) in database.execute("SELECT srs_id FROM gpkg_spatial_ref_sys")}
    if crs in taken:
        row["srs_id"] = max(*taken, _FIRST_CUSTOM_CRS) + 1
    row.setdefault("definition_12_063", "undefined")  # a column that some files have, and that must not be empty
    columns = _columns(database, _CRS)
    _insert(database, _CRS, columns, [[row.get(column) for column in columns]])
    return row["srs_id"]


def _with_crs(rows: Iterable[Sequence[Any]], column: int, crs: int) -> Iterator[Sequence[Any]]:
    """The rows with another CRS in the header of each geometry: in bytes 4 to 7, in the order that byte 3 gives."""
    for row in map(list, rows):
        if blob := row[column]:
            row[column] = blob[:4] + crs.to_bytes(4, "little" if blob[3] & 1 else "big", signed=True) + blob[8:]
        yield row


def _copy_style(source: sqlite3.Connection, database: sqlite3.Connection, name: str) -> None:
    """Make the source's style the layer's default. Styles that the user saved for it stay."""
    if not _columns(database, STYLES):
        _copy_layer(source, database, STYLES)
        return
    database.execute(_sql("DELETE FROM {} WHERE f_table_name = ? AND styleName = ?", STYLES), [name, STYLE_NAME])
    database.execute(_sql("UPDATE {} SET useAsDefault = 0 WHERE f_table_name = ?", STYLES), [name])
    columns = _columns(source, STYLES)[1:]  # less the key
    _insert(database, STYLES, columns, [row[1:] for row in source.execute(_sql("SELECT * FROM {}", STYLES))])


def _create(source: sqlite3.Connection, database: sqlite3.Connection, table: str) -> None:
    database.execute(_value(source, "SELECT sql FROM sqlite_master WHERE name = ?", table))


def _insert(database: sqlite3.Connection, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    marks = ", ".join("?" * len(columns))
    database.executemany(_sql("INSERT INTO {} ({}) VALUES", table, columns) + f" ({marks})", rows)


def _sql(statement: str, *names: str | Sequence[str]) -> str:
    """A statement with a quoted name, or a list of them, in place of each ``{}``. SQL can bind only values."""
    lists = ([name] if isinstance(name, str) else name for name in names)
    return statement.format(*(", ".join(map(quoted, each)) for each in lists))


def _geometry_column(database: sqlite3.Connection, name: str) -> str:
    """Empty for a table without geometry."""
    query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE"
    return (_value(database, query, name) or "") if _columns(database, "gpkg_geometry_columns") else ""


def _columns(database: sqlite3.Connection, table: str) -> list[str]:
    """Empty if there is no such table."""
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _value(database: sqlite3.Connection, query: str, parameter: str) -> Any:
    """The first value that a query finds, or None."""
    rows = database.execute(query, [parameter]).fetchall()
    return rows[0][0] if rows else None
