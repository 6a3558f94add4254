"""A layer of roads as the core's ``Streets``. QGIS's graph builder joins the lines and measures them."""

from collections.abc import Iterator

import numpy as np
from qgis.analysis import QgsGraphBuilder, QgsNetworkDistanceStrategy, QgsNetworkStrategy, QgsVectorLayerDirector
from qgis.core import Qgis, QgsFeature, QgsFeedback, QgsGeometry, QgsProcessingFeatureSource, QgsUnitTypes, QgsWkbTypes
from qgis.PyQt.QtCore import Qt

from ...core import runtime
from ...core.errors import CancelledError, InputError
from ...core.inputs import Notation, Table
from ...core.spatial.speeds import speeds
from ...core.spatial.streets import Streets, one_way
from ..run import Run
from .attributes import read_rows
from .positions import WGS84_ELLIPSOID, check_extents, no_crs, to_wgs84

# An edge of the graph: its two vertices, and the cost that each strategy of ``_make_graph`` gives it.
_EDGE = np.dtype([("tail", np.int64), ("head", np.int64), ("metres", float), ("feature", np.int64)])


class _FeatureId(QgsNetworkStrategy):
    """Gives each edge its road's id, so that speeds and directions are read as every other field is."""

    def cost(self, distance: float, feature: QgsFeature) -> float:
        return float(feature.id())


def read_streets(run: Run) -> Streets:
    """The network of the run's ROADS."""
    source = run["ROADS"]
    crs, name = source.sourceCrs(), source.sourceName()
    if QgsWkbTypes.geometryType(source.wkbType()) != Qgis.GeometryType.Line:
        raise InputError(f"Layer '{name}' is given as ROADS, so it must hold lines.")
    if not crs.isValid():
        raise no_crs(name)
    if not source.sourceExtent().isNull():
        check_extents(name, [QgsGeometry.fromRect(source.sourceExtent())], crs)
    named, present = {run["DIRECTION_FIELD"], run["SPEED_FIELD"]} - {None}, source.fields().names()
    # If a named field is not there, all are read, so that the core's error can list them.
    frame = read_rows(source, sorted(named) if named <= set(present) else present)
    frame.attrs["name"] = name
    table = Table(frame, "ROADS", [], None, Notation(run["DECIMAL_MARK"]))
    table.frame = frame  # A road with empty attributes is a road all the same.
    table.notes.clear()
    direction = one_way(table, run["DIRECTION_FIELD"], run["VALUE_FORWARD"], run["VALUE_BACKWARD"])
    fastest = run["ROUTE"] == "fastest"
    # The cost of a km on each road: minutes for the fastest route, and 1 for the shortest.
    pace = 60 / speeds(table, run["SPEED_FIELD"], run["DEFAULT_SPEED"]) if fastest else np.ones(len(frame))
    table.log_notes()

    tolerance = run["TOLERANCE"] * QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, crs.mapUnits())
    builder = QgsGraphBuilder(crs, False, tolerance, WGS84_ELLIPSOID)
    with runtime.stage(0, 0.8, f"Building the network of '{name}'."):
        _make_graph(source, builder)
    graph = builder.takeGraph()
    if not graph.edgeCount():
        raise InputError(f"Layer '{name}' (ROADS) has no lines. Check its filter, its selection and TOLERANCE.")
    with to_wgs84(source, "roads", run.context) as transform:
        points = (transform.transform(graph.vertex(index).point()) for index in _counting(graph.vertexCount()))
        lon, lat = np.fromiter(((point.x(), point.y()) for point in points), (float, 2)).T
    found = map(graph.edge, _counting(graph.edgeCount()))
    edges = np.fromiter(((each.fromVertex(), each.toVertex(), *each.strategies()) for each in found), _EDGE)
    road = frame.index.get_indexer(edges["feature"])
    run.log(f"The network has {len(edges):,} segments. Distances are in {'minutes' if fastest else 'km'}.")
    off_road_pace = 60 / run["DEFAULT_SPEED"] if fastest else 1.0
    access = off_road_pace if run["ACCESS"] else 0.0
    costs = edges["metres"] / 1000 * pace[road]
    return Streets(lon, lat, edges["tail"], edges["head"], costs, direction[road], access)


def _counting(count: int) -> Iterator[int]:
    """``range(count)``, with a check for Cancel now and then."""
    for start in range(0, count, 50_000):
        runtime.checkpoint()
        yield from range(start, min(start + 50_000, count))


def _make_graph(source: QgsProcessingFeatureSource, builder: QgsGraphBuilder) -> None:
    """Add every segment once, the way it was drawn. Given the places, QGIS would try each against every segment."""
    director = QgsVectorLayerDirector(source, -1, "", "", "", QgsVectorLayerDirector.Direction.DirectionForward)
    strategies = QgsNetworkDistanceStrategy(), _FeatureId()
    for strategy in strategies:
        director.addStrategy(strategy)
    feedback = QgsFeedback()

    def report(percent: float) -> None:
        # An exception must not pass through QGIS, so the builder is told to stop instead.
        try:
            runtime.checkpoint(percent / 100)
        except CancelledError:
            feedback.cancel()

    feedback.progressChanged.connect(report, Qt.ConnectionType.DirectConnection)
    director.makeGraph(builder, [], feedback)
    runtime.checkpoint()
