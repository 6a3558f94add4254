"""Where a table's rows are: from the columns that QGIS adds, from a GeoDataFrame, or from fields of coordinates.

pyproj is used only for a GeoDataFrame, and for TABLE_CRS in a table without ``_lon``. QGIS passes neither.
"""

from typing import Any, NamedTuple

import numpy as np

from ...data.outlines import Outlines, tolerances
from ...errors import InputError
from .coordinates import SET_LAYER_CRS, check_crs, read_coordinates
from .main_body import centre_across_antimeridian, main_body
from .tables import Table

_EQUAL_AREA = 6933  # EPSG code of a cylindrical equal-area projection of WGS 84


class Placing(NamedTuple):
    """How the rows of a table get their positions."""

    table_crs: str | None = None  # of coordinates in fields, and of geometries that have none
    plane: Any = None  # the projected CRS of ``x`` and ``y``
    area: Any = None  # the polygons of AREA
    optional: bool = False  # There is a cost table, so places need no position.


def plane_of(frame: Any, table_crs: str | None) -> Any:
    """The CRS of a GeoDataFrame, or else TABLE_CRS, if it is projected. Otherwise None."""
    crs = None if frame is None else _crs_of(frame, table_crs)
    return crs if crs is not None and crs.is_projected else None


def read_positions(table: Table, placing: Placing) -> dict[str, np.ndarray]:
    """Each row's ``lon``, ``lat``, ``x``, ``y`` and ``area``, NaN where it has none, and ``inside`` as 0 or 1."""
    frame, plane = table.frame, placing.plane
    defaults = {"lon": np.nan, "lat": np.nan, "x": np.nan, "y": np.nan, "area": np.nan, "inside": 1.0}
    found = {name: np.full(len(frame), default) for name, default in defaults.items()}
    found |= {name: frame[f"_{name}"].to_numpy(float, na_value=np.nan) for name in defaults if f"_{name}" in frame}
    shapes, crs = _shapes(frame), _crs_of(frame, placing.table_crs)
    own = None  # the centres in ``crs``
    if shapes is not None:
        centres, found["area"] = _centres(with_crs(shapes, table.name, placing.table_crs))
        own = centres.x.to_numpy(), centres.y.to_numpy()
    elif np.isnan(found["lon"]).all():
        coordinates = read_coordinates(table, None if crs is None else crs.is_geographic, optional=placing.optional)
        if coordinates is not None:
            own, crs = (coordinates.x, coordinates.y), crs if coordinates.in_table_crs else None
    if own is not None:
        found["lon"], found["lat"] = own if crs is None else _transformed(*own, crs, 4326)
        lost = np.isfinite(own).all(axis=0) & ~np.isfinite(found["lon"])
        if lost.any():
            first = table.features(np.flatnonzero(lost))
            raise InputError(f"{table.name} has coordinates outside its CRS, starting with {first}. {SET_LAYER_CRS}")
    unplaced = ~(np.isfinite(found["lon"]) & np.isfinite(found["lat"]))
    found["lon"] = np.where(unplaced, np.nan, np.where(found["lon"] > 180, found["lon"] - 360, found["lon"]))
    found["lat"] = np.where(unplaced, np.nan, found["lat"])
    if plane is not None:
        # A round trip through another datum would move them by millimetres.
        x, y = own if own is not None and crs == plane else _transformed(found["lon"], found["lat"], 4326, plane)
        km = plane.axis_info[0].unit_conversion_factor / 1000
        found["x"], found["y"] = (np.where(unplaced, np.nan, each * km) for each in (x, y))
    if placing.area is not None:
        found["inside"] = _inside(placing.area, found["lon"], found["lat"]).astype(float)
    return found


def read_outlines(table: Table, rows: np.ndarray, placing: Placing) -> Outlines | None:
    """The outlines of the polygons in some ``rows`` of a GeoDataFrame, or those that QGIS has put in the ``attrs``."""
    shapes = _shapes(table.frame)
    if shapes is None:
        return table.frame.attrs.get("outlines")
    import shapely

    parts = shapely.get_parts(shapes.to_numpy()[rows])
    polygons = parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]
    if not len(polygons):
        return None
    simple = shapely.simplify(shapely.boundary(polygons), tolerances(shapely.bounds(polygons)), preserve_topology=False)
    vertices, ring = shapely.get_coordinates(shapely.get_parts(simple), return_index=True)
    degrees = _transformed(vertices[:, 0], vertices[:, 1], _crs_of(table.frame, placing.table_crs) or 4326, 4326)
    return Outlines.of(np.split(np.column_stack(degrees), np.flatnonzero(np.diff(ring)) + 1))


def no_positions(name: str, other_way: str = "") -> InputError:
    """The refusal of the table ``name``, in which no row has a position."""
    return InputError(
        f"{name} has no positions. Give it a geometry, or the fields lon and lat, or X and Y. If those are not WGS 84 "
        f"degrees, set TABLE_CRS. {other_way}".strip()
    )


def with_crs(shapes: Any, name: str, table_crs: str | None = None) -> Any:
    """The geometries, in TABLE_CRS or else WGS 84 if they have no CRS. Coordinates that belie the CRS are refused."""
    if shapes.crs is None:
        shapes = shapes.set_crs(_parsed(table_crs) if table_crs else 4326)
    corners = shapes.bounds.to_numpy().reshape(-1, 2)
    check_crs(name, *corners.T, is_geographic=shapes.crs.is_geographic, features=shapes.index.repeat(2))
    return shapes


def _shapes(frame: Any) -> Any:
    """A GeoDataFrame's geometries, else None. GeoPandas is never imported for a plain table."""
    shapes = getattr(frame, "geometry", None) if hasattr(type(frame), "to_crs") else None
    return shapes if hasattr(shapes, "to_crs") else None


def _crs_of(frame: Any, table_crs: str | None) -> Any:
    """A GeoDataFrame's own CRS, else TABLE_CRS unless QGIS has placed the rows, else None."""
    shapes = _shapes(frame)
    if shapes is not None and shapes.crs is not None:
        return shapes.crs
    return None if table_crs is None or "_lon" in getattr(frame, "columns", ()) else _parsed(table_crs)


def _parsed(table_crs: str) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS.from_user_input(table_crs)
    except CRSError as error:
        raise InputError(f"TABLE_CRS is '{table_crs}', which is no CRS. Give a code such as EPSG:27700.") from error


def _transformed(x: np.ndarray, y: np.ndarray, source: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    from pyproj import Transformer

    x, y = Transformer.from_crs(source, target, always_xy=True).transform(x.tolist(), y.tolist())
    return np.array(x, float), np.array(y, float)


def _centres(shapes: Any) -> tuple[Any, np.ndarray]:
    """The centroids of the shapes' main bodies, in their own CRS, and the whole shapes' areas in km²."""
    import shapely

    shapes = shapes.make_valid().where(~shapes.is_empty, None).reset_index(drop=True)
    parts = shapes.explode(index_parts=False)
    outlines = parts.to_numpy().copy()
    if shapes.crs.is_geographic:
        # One ring that is drawn across the antimeridian would otherwise have its centre on the far side of the Earth.
        bounds = shapely.bounds(outlines)
        for at in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180):
            joined = shapely.transform(outlines[at], lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
            if joined.bounds[2] - joined.bounds[0] < 180:
                outlines[at] = joined
    is_polygon, owner = shapely.get_dimensions(outlines) == 2, parts.index.to_numpy()
    part_area = np.zeros(len(parts))
    if is_polygon.any():
        part_area[is_polygon] = parts[is_polygon].to_crs(_EQUAL_AREA).area.to_numpy() / 1e6
    middles = shapely.centroid(outlines)
    centres = np.full(len(shapes), None, object)
    centres[owner] = middles
    if several := np.flatnonzero(np.bincount(owner) > 1).tolist():
        lon, lat = _transformed(shapely.get_x(middles), shapely.get_y(middles), shapes.crs, 4326)
    for row in several:
        own = np.arange(*np.searchsorted(owner, [row, row + 1]))
        body = own[main_body(lon[own], lat[own], part_area[own])]
        across = centre_across_antimeridian(lon[body], lat[body], part_area[body])
        if across is None:
            centres[row] = shapely.geometrycollections(outlines[body]).centroid
        else:
            centres[row] = type(shapes)([shapely.Point(across)], crs=4326).to_crs(shapes.crs).iloc[0]
    has_area = np.bincount(owner, is_polygon, len(shapes)) > 0
    return type(shapes)(centres, crs=shapes.crs), np.where(has_area, np.bincount(owner, part_area, len(shapes)), np.nan)


def _inside(area: Any, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """``area`` is a GeoDataFrame, a GeoSeries, or a Shapely geometry in WGS 84."""
    import shapely

    if isinstance(area, shapely.Geometry):
        parts = np.array([area])
    elif hasattr(type(area), "to_crs"):
        shapes = with_crs(area.geometry, "AREA")
        parts = shapes.to_numpy()
        lon, lat = _transformed(lon, lat, 4326, shapes.crs)
    else:
        raise InputError(f"AREA must be a GeoDataFrame of polygons, not {type(area).__name__}.")
    return np.asarray(shapely.intersects_xy(shapely.union_all(shapely.make_valid(parts)), lon, lat))
