"""A layer of roads as the core's ``Roads``. QGIS's graph builder joins the lines, ties the places in and measures."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.analysis import QgsGraphBuilder, QgsNetworkDistanceStrategy, QgsNetworkStrategy, QgsVectorLayerDirector
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeedback,
    QgsPointXY,
    QgsUnitTypes,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import Qt

from ...core import runtime
from ...core.data import Places
from ...core.errors import CancelledError, InputError
from ...core.inputs import Table
from ...core.tools.pairlists import tell
from ...core.tools.roads import Roads, directed_edges, one_way, speeds
from ..attributes import read_rows
from ..base import Run
from ..positions import no_crs, wgs84

_FAR = 1.0  # km from any road: worth a warning


class _FeatureId(QgsNetworkStrategy):
    """Gives each edge its road's id, so that speeds and directions are read as every other field is."""

    def cost(self, distance: float, feature: QgsFeature) -> float:
        return float(feature.id())


def build_roads(run: Run, origins: Places, destinations: Places) -> Roads:
    """The network of the run's ROADS, with these places tied to their nearest roads."""
    source = run["roads"]
    crs, name = source.sourceCrs(), source.sourceName()
    if QgsWkbTypes.geometryType(source.wkbType()) != Qgis.GeometryType.Line:
        raise InputError(f"Layer '{name}' is given as ROADS, so it must hold lines.")
    if not crs.isValid():
        raise no_crs(name)
    frame = read_rows(source, _fields(run, source.fields().names()))
    frame.attrs["name"] = name
    table = Table(frame, "ROADS", [], None, run["decimal_mark"])
    table.frame = frame  # A road with empty attributes is a road all the same.
    table.notes.clear()
    direction = one_way(table, run["direction_field"], run["value_forward"], run["value_backward"])
    fastest = run["route"] == "fastest"
    pace = 60 / speeds(table, run["speed_field"], run["default_speed"]) if fastest else np.ones(len(frame))
    tell(table)

    spots, spot = np.unique(
        np.r_[origins.lon + 1j * origins.lat, destinations.lon + 1j * destinations.lat], return_inverse=True
    )
    transform = QgsCoordinateTransform(wgs84(), crs, run.context.transformContext())
    try:
        points = [transform.transform(QgsPointXY(each.real, each.imag)) for each in spots.tolist()]
    except QgsCsException as error:
        raise InputError(f"A place lies outside the CRS of layer '{name}'. Check the CRS of each layer.") from error
    tolerance = run["tolerance"] * QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, crs.mapUnits())
    builder = QgsGraphBuilder(crs, False, tolerance, "EPSG:7030")
    with runtime.stage(0, 0.8, f"Building the network of '{name}'."):
        tied = _make_graph(source, builder, points)
    graph = builder.takeGraph()
    if not graph.edgeCount():
        raise InputError(f"Layer '{name}' (ROADS) has no lines. Check its filter, its selection and TOLERANCE.")

    edges = map(graph.edge, range(graph.edgeCount()))
    kinds = [("tail", int), ("head", int), ("metres", float), ("road", float)]
    found = np.fromiter(((each.fromVertex(), each.toVertex(), *each.strategies()) for each in edges), kinds)
    road = frame.index.get_indexer(found["road"].astype(np.int64))
    ruler = builder.distanceArea()
    km = np.array([ruler.measureLine(point, tie) for point, tie in zip(points, tied, strict=True)])[spot] / 1000
    if km.max() > _FAR:
        place = np.r_[origins.ids.astype(str), destinations.ids.astype(str)][km.argmax()]
        run.warn(f"{place} is {km.max():,.1f} km from the nearest road. Check that the roads cover all places.")
    access = km * run["access"] * (60 / run["default_speed"] if fastest else 1)
    runtime.log(f"The network has {len(found):,} segments. Distances are in {'minutes' if fastest else 'km'}.")
    return Roads(
        *directed_edges(found["tail"], found["head"], found["metres"] / 1000 * pace[road], direction[road]),
        *np.split(_vertices(graph, tied)[spot], [len(origins)]),
        *np.split(access, [len(origins)]),
    )


def _fields(run: Run, present: list[str]) -> list[str]:
    wanted = list(dict.fromkeys(name for name in (run["direction_field"], run["speed_field"]) if name))
    return wanted if set(wanted) <= set(present) else present


def _make_graph(source: Any, builder: QgsGraphBuilder, points: list[QgsPointXY]) -> list[QgsPointXY]:
    """Add every segment once, the way it was drawn. Return where each point meets the roads."""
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
    tied = director.makeGraph(builder, points, feedback)
    runtime.checkpoint()
    return list(tied)


def _vertices(graph: Any, points: list[QgsPointXY]) -> np.ndarray:
    """The vertex at each point. ``findVertex`` would go through the whole graph for every one."""
    wanted = {(point.x(), point.y()): -1 for point in points}
    for index in range(graph.vertexCount()):
        point = graph.vertex(index).point()
        if (key := (point.x(), point.y())) in wanted:
            wanted[key] = index
    return np.array([wanted[point.x(), point.y()] for point in points])
