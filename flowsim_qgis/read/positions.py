"""Where places are: centres, areas, projected coordinates and whether they lie in an area.

QGIS does every transformation, because a pyproj CRS made in a Processing thread can crash QGIS.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsDistanceArea,
    QgsGeometry,
    QgsPoint,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsUnitTypes,
)

from ...core import runtime
from ...core.errors import InputError
from ...core.inputs import Notation, Table, text_of
from ...core.inputs.parsing.coordinates import SET_LAYER_CRS, check_crs, read_coordinates
from ...core.inputs.parsing.id_parts import SEPARATOR
from ...core.inputs.parsing.main_body import centre_across_antimeridian, main_body
from ...core.inputs.parsing.positions import Placing, read_positions
from ..run import Run
from .attributes import read_rows

WGS84_ELLIPSOID = "EPSG:7030"


def wgs84() -> QgsCoordinateReferenceSystem:
    """The CRS of ``_lon`` and ``_lat``."""
    return QgsCoordinateReferenceSystem("EPSG:4326")


@contextmanager
def to_wgs84(
    source: QgsProcessingFeatureSource, noun: str, context: QgsProcessingContext
) -> Iterator[QgsCoordinateTransform]:
    """The transformation of a layer to longitude and latitude. If it fails, the error calls the features ``noun``."""
    try:
        yield QgsCoordinateTransform(source.sourceCrs(), wgs84(), context.transformContext())
    except QgsCsException as error:
        raise InputError(f"Layer '{source.sourceName()}' has {noun} outside its CRS. {SET_LAYER_CRS}") from error


@dataclass
class PlaceLayer:
    """A layer of places as it was read: the rows, and the features behind them, for outputs to take."""

    parameter: str  # the name of the input, such as ORIGINS
    frame: pd.DataFrame
    named: Sequence[str]  # The fields that the user named, by which the core finds a header under title rows.
    source: QgsProcessingFeatureSource
    geometries: Sequence[QgsGeometry]
    by_centre: dict[tuple[float, float], list[int]] = field(default_factory=dict)  # The rows that have a geometry.
    crs: QgsCoordinateReferenceSystem = field(init=False)  # the layer's own, until ``locate`` gives it TABLE_CRS

    def __post_init__(self) -> None:
        self.crs = self.source.sourceCrs()

    @property
    def has_shapes(self) -> bool:
        """Whether any row has a geometry."""
        return not all(geometry.isEmpty() for geometry in self.geometries)

    @property
    def has_own_crs(self) -> bool:
        """Whether the rows are placed by geometries whose CRS is known, so that TABLE_CRS does not count."""
        return self.has_shapes and self.source.sourceCrs().isValid()

    @property
    def has_polygons(self) -> bool:
        """Whether any row was placed by a polygon."""
        return bool(self.by_centre) and any(each.type() == Qgis.GeometryType.Polygon for each in self.geometries)

    def shape(self, place: object, lon: float, lat: float) -> QgsGeometry | None:
        """A place's geometry, found by the centre that the core carries through to its results."""
        rows = self.by_centre.get((lon, lat), [])
        if len({bytes(self.geometries[row].asWkb()) for row in rows}) > 1:  # A ring and its core share a centre.
            rows = [row for row in rows if self._has_id(row, text_of(place))] or rows
        return self.geometries[rows[-1]] if rows else None

    def _has_id(self, row: int, place: str) -> bool:
        """Whether a row holds an id, in one field or in parts."""
        cells = set(map(text_of, self.frame.iloc[row].tolist()))
        return place in cells or cells.issuperset(place.split(SEPARATOR))

    def coordinates(self) -> np.ndarray | None:
        """Each row's longitude and latitude, from its geometry or its fields; None if the layer has neither."""
        found = read_positions(table := Table(self.frame, self.parameter, self.named), Placing(optional=True))
        coordinates = pd.DataFrame({"lon": found["lon"], "lat": found["lat"]}, index=table.frame.index)
        return coordinates.reindex(self.frame.index).to_numpy() if coordinates["lon"].notna().any() else None


def locate(places: PlaceLayer, table_crs: str | None, run: Run) -> None:
    """Add ``_lon`` and ``_lat``, and ``_area`` for polygons. Fields of WGS 84 degrees are left for the core to read."""
    if table_crs and not places.has_own_crs:
        places.crs = QgsCoordinateReferenceSystem(table_crs)
        if not places.crs.isValid():
            raise InputError(f"QGIS does not know the CRS '{table_crs}'. Set TABLE_CRS.")
    if places.has_shapes and places.crs.isValid():
        _locate_shapes(places, run.context)
    elif table_crs:
        _locate_fields(places, run)
    elif places.has_shapes and places.coordinates() is None:
        raise no_crs(places.frame.attrs["name"], ", or set TABLE_CRS")


def check_extents(
    name: str, geometries: Sequence[QgsGeometry], crs: QgsCoordinateReferenceSystem, features: pd.Index | None = None
) -> None:
    """Refuse geometries of the layer ``name`` whose coordinates belie its CRS. ``features`` are their ids."""
    corners = np.full((len(geometries), 4), np.nan)
    for row, geometry in enumerate(geometries):
        if not geometry.isEmpty():
            box = geometry.boundingBox()
            corners[row] = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    where, ids = f"Layer '{name}' ({crs.authid() or 'own CRS'})", None if features is None else features.repeat(2)
    check_crs(where, *corners.reshape(-1, 2).T, is_geographic=crs.isGeographic(), features=ids)


def _locate_fields(places: PlaceLayer, run: Run) -> None:
    """Add ``_lon`` and ``_lat`` from fields, even if they stay empty: the core then leaves TABLE_CRS alone."""
    table = Table(places.frame, places.parameter, places.named, notation=Notation(run.get("DECIMAL_MARK", "auto")))
    found, points = read_coordinates(table, places.crs.isGeographic()), np.full((len(table), 2), np.nan)
    if found is not None:
        given = np.column_stack([found.x, found.y])
        points = _moved(given, places.crs if found.in_table_crs else wgs84(), wgs84(), run.context)
        lost = np.flatnonzero(np.isfinite(given).all(axis=1) & ~np.isfinite(points).all(axis=1))
        if len(lost):
            raise InputError(f"{table.name} has coordinates outside TABLE_CRS, starting with {table.features(lost)}.")
    places.frame[["_lon", "_lat"]] = pd.DataFrame(points, table.frame.index).reindex(places.frame.index).to_numpy()


def _locate_shapes(places: PlaceLayer, context: QgsProcessingContext) -> None:
    frame, geometries, crs, name = places.frame, places.geometries, places.crs, places.frame.attrs["name"]
    check_extents(name, geometries, crs, frame.index)
    transform = QgsCoordinateTransform(crs, wgs84(), context.transformContext())
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(crs, context.transformContext())
    ruler.setEllipsoid(WGS84_ELLIPSOID)
    located = np.full((len(frame), 3), np.nan)
    known: dict[bytes, tuple[float, float, float]] = {}  # A place repeats for every period.
    for row, geometry in enumerate(geometries):
        runtime.checkpoint()
        if geometry.isEmpty():
            continue
        wkb = bytes(geometry.asWkb())
        if wkb not in known:
            try:
                known[wkb] = _measure(geometry, transform, ruler)
            except QgsCsException as error:
                raise InputError(
                    f"Layer '{name}': feature {frame.index[row]} lies outside the layer's CRS, {crs.authid()}. "
                    "Set the CRS that its coordinates are really in."
                ) from error
        located[row] = known[wkb]
        places.by_centre.setdefault(known[wkb][:2], []).append(row)
    frame["_lon"], frame["_lat"], areas = located.T
    if places.has_polygons:
        frame["_area"] = areas


def project(places: PlaceLayer, crs: QgsCoordinateReferenceSystem, context: QgsProcessingContext) -> None:
    """Add ``_x`` and ``_y``, in km in a projected ``crs``, and name it in ``attrs["crs"]``."""
    frame, points = places.frame, _transformed(places, crs, context)
    if points is not None:
        km = QgsUnitTypes.fromUnitToUnitFactor(crs.mapUnits(), Qgis.DistanceUnit.Kilometers)
        frame["_x"], frame["_y"] = points[:, 0] * km, points[:, 1] * km
        frame.attrs["crs"] = crs.authid() or crs.toWkt()


def mark_inside(
    layers: Sequence[PlaceLayer], area: QgsProcessingFeatureSource, name: str, context: QgsProcessingContext
) -> None:
    """Add ``_inside``: whether each place's centre lies in, or on the edge of, a polygon of the layer ``name``."""
    geometries: list[QgsGeometry] = []
    read_rows(area, [], geometries)
    polygons = [each for each in geometries if not each.isEmpty()]
    if {polygon.type() for polygon in polygons} != {Qgis.GeometryType.Polygon}:
        raise InputError(f"Layer '{name}' is given as an area, so it must hold polygons.")
    if not area.sourceCrs().isValid():
        raise no_crs(name)
    union = QgsGeometry.unaryUnion([repaired(polygon) for polygon in polygons])
    engine = QgsGeometry.createGeometryEngine(union.constGet())
    engine.prepareGeometry()
    for places in layers:
        points = _transformed(places, area.sourceCrs(), context)
        if points is None:
            raise InputError(f"{places.parameter} needs geometry, degrees, or TABLE_CRS to be used with an area.")
        inside = [np.isfinite(x) and engine.intersects(QgsPoint(x, y)) for x, y in points.tolist()]
        places.frame["_inside"] = np.array(inside, dtype=bool)


def no_crs(name: str, other_way: str = "") -> InputError:
    """The error for a layer whose coordinates have no CRS."""
    return InputError(
        f"Layer '{name}' has no CRS, so its coordinates could mean anything. Set one in the layer's properties, or "
        f"with Assign projection (native:assignprojection){other_way}."
    )


def repaired(geometry: QgsGeometry) -> QgsGeometry:
    """The polygon, repaired if need be: where it crosses itself, the halves would cancel out in area and centroid."""
    if geometry.isGeosValid():
        return geometry
    mended = geometry.makeValid()
    mended.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
    return geometry if mended.isEmpty() else mended


def _measure(
    geometry: QgsGeometry, transform: QgsCoordinateTransform, ruler: QgsDistanceArea
) -> tuple[float, float, float]:
    """The longitude and latitude of the main body's centroid, and the whole area in km²."""

    def centre(part: QgsGeometry) -> tuple[float, float]:
        point = part.centroid()
        moved = transform.transform(part.boundingBox().center() if point.isEmpty() else point.asPoint())
        return moved.x(), moved.y()

    area = np.nan
    if geometry.type() == Qgis.GeometryType.Polygon:
        geometry = repaired(geometry)
        area = ruler.measureArea(geometry) / 1e6
    if geometry.constGet().partCount() == 1:
        return *centre(geometry), area
    parts = [part for part in geometry.asGeometryCollection() if not part.isEmpty()]
    lon, lat, km2 = np.array([(*centre(part), ruler.measureArea(part) / 1e6) for part in parts]).T
    body = main_body(lon, lat, km2)
    if not body.all():
        geometry = QgsGeometry.collectGeometry(list(compress(parts, body)))
    return *(centre_across_antimeridian(lon[body], lat[body], km2[body]) or centre(geometry)), area


def _transformed(
    places: PlaceLayer, crs: QgsCoordinateReferenceSystem, context: QgsProcessingContext
) -> np.ndarray | None:
    """Each row's position in ``crs``; NaN where it has none there."""
    coordinates = places.coordinates()
    return None if coordinates is None else _moved(coordinates, wgs84(), crs, context)


def _moved(
    coordinates: np.ndarray,
    source: QgsCoordinateReferenceSystem,
    target: QgsCoordinateReferenceSystem,
    context: QgsProcessingContext,
) -> np.ndarray:
    """Rows of x and y in another CRS; NaN where they have no position there."""
    transform = QgsCoordinateTransform(source, target, context.transformContext())
    points = np.full(coordinates.shape, np.nan)
    for row in np.flatnonzero(np.isfinite(coordinates).all(axis=1)):
        try:
            point = transform.transform(QgsPointXY(*coordinates[row]))
        except QgsCsException:
            continue
        points[row] = point.x(), point.y()
    return points
