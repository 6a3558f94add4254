"""Coordinates as a layer holds them: the fields that they are in, and whether they can be in the layer's CRS."""

from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from .numbers import parse_numbers
from .tables import Table

# The later names are those of timetables (GTFS) and the US Census Bureau, and those that ArcGIS and QGIS give.
_LON_LAT = (
    ("lon", "longitude", "long", "lng", "stop_lon", "intptlon", "intptlong"),
    ("lat", "latitude", "stop_lat", "intptlat"),
)
_X_Y = (
    ("x", "easting", "eastings", "point_x", "centroid_x", "xcoord", "x_coord", "x_coordinate", "coord_x"),
    ("y", "northing", "northings", "point_y", "centroid_y", "ycoord", "y_coord", "y_coordinate", "coord_y"),
)
_ROUNDING = 0.001  # degrees by which a map of the world may pass its edge
SET_LAYER_CRS = "Set the CRS that they are really in, with Assign projection in QGIS or set_crs in Python."
_SET_TABLE_CRS = "Set TABLE_CRS to the CRS that they are really in, such as EPSG:27700."


class Coordinates(NamedTuple):
    """Each row's x and y, NaN where it has none."""

    x: np.ndarray
    y: np.ndarray
    in_table_crs: bool  # Otherwise they are WGS 84 degrees.


def read_coordinates(table: Table, crs_is_geographic: bool | None, *, optional: bool = False) -> Coordinates | None:
    """The coordinates in a table's fields, or None if it has no such fields.

    ``crs_is_geographic`` describes TABLE_CRS, and is None where that is not given. Degrees in ``lon`` and ``lat`` stay
    degrees under a projected TABLE_CRS, which may be meant for another table. Where positions are ``optional``, fields
    x and y that are not degrees are only noted.
    """
    lon_lat, x_y = _fields(table, *_LON_LAT), _fields(table, *_X_Y)
    is_projected = crs_is_geographic is False
    fields = (x_y or lon_lat) if is_projected else (lon_lat or x_y)
    if fields is None:
        return None
    where = f"{table.name}, fields '{fields[0]}' and '{fields[1]}',"
    x, y = (_degrees(table, field) for field in fields)
    are_degrees = not _beyond_degrees(x, y).any()
    if is_projected and not (are_degrees and fields == lon_lat):
        x, y = (table.numbers(field).values for field in fields)
        check_crs(where, x, y, is_geographic=False, fix="Leave TABLE_CRS out, or set the CRS that they are really in.")
        return Coordinates(x, y, True)
    if fields == x_y and crs_is_geographic is None:
        if optional and not are_degrees:
            table.note(f"{where} are not degrees, so the places have no positions. {_SET_TABLE_CRS}")
            return None
        table.note(f"{where} were read as WGS 84 degrees. If they are not, set TABLE_CRS.")
    check_crs(where, x, y, is_geographic=True, fix=_SET_TABLE_CRS, features=table.frame.index)
    return Coordinates(x, y, bool(crs_is_geographic))


def check_crs(
    where: str, x: np.ndarray, y: np.ndarray, *, is_geographic: bool, fix: str = SET_LAYER_CRS, features: Any = None
) -> None:
    """Refuse coordinates that are no degrees in a geographic CRS, and those that are degrees in a projected one.

    ``where`` opens the message. ``features`` has the feature id of each coordinate, if that is known.
    """
    placed, beyond = np.isfinite(x) & np.isfinite(y), _beyond_degrees(x, y)

    def first(mask: np.ndarray) -> str:
        at = int(mask.argmax())
        return f"{x[at]:.10g}, {y[at]:.10g}" + ("" if features is None else f" (feature {features[at]})")

    if is_geographic and beyond.any():
        if 2 * beyond.sum() < placed.sum():
            fix = "Correct them, and check that longitude and latitude are not swapped."
        elif not _beyond_degrees(y, x).any():
            fix = f"Longitude and latitude seem to be swapped. If so, swap them back. If not: {fix}"
        raise InputError(
            f"{where} must hold degrees, but has coordinates outside -90 to 90 or -180 to 360, starting with "
            f"{first(beyond)}. {fix}"
        )
    # No real set of places lies within 360 m of the origin of a map grid. A synthetic one, such as 0, 0 and 50, 0, may.
    values = np.r_[x[placed], y[placed]]
    is_synthetic = (values == 0).any() and (values == values.round()).all()
    if not is_geographic and placed.any() and not (beyond.any() and _beyond_degrees(y, x).any()) and not is_synthetic:
        raise InputError(
            f"{where} is marked with a projected CRS, but its coordinates look like degrees, starting with "
            f"{first(placed)}. {fix} For longitude and latitude, that is usually EPSG:4326."
        )


def _fields(table: Table, x_names: tuple[str, ...], y_names: tuple[str, ...]) -> tuple[Any, Any] | None:
    """A field with one of each list of names, or None unless the table has both."""
    x, y = table.find(*x_names), table.find(*y_names)
    return None if x is None or y is None else (x, y)


def _beyond_degrees(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which coordinates cannot be a longitude and a latitude."""
    return (x < -180 - _ROUNDING) | (x > 360 + _ROUNDING) | (np.abs(y) > 90 + _ROUNDING)


def _degrees(table: Table, field: Any) -> np.ndarray:
    """A field as numbers. Degrees have no thousands, so a comma in them is the decimal mark."""
    column = table.frame[field]
    comma = column.dtype.kind in "OU" and any("," in str(value) for value in column.tolist())
    return parse_numbers(column, table.where(field), mark="," if comma else ".").values
