"""Straight-line distances between two sets of places."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..memo import Memo
from .places import Places

if TYPE_CHECKING:
    from scipy.spatial import KDTree

EARTH_RADIUS = 6371.0088  # km, the mean radius of WGS 84
SAME_SPOT = 1e-6  # km. Reprojection moves a point by less, and must not part two places that coincide.
SAME_POSITION = 0.001  # km. A place in a copy of its layer, in another format or CRS, lies this close to it.
_FLATTENING_MARGIN = 1.01  # A geodesic is within 0.6% of the great circle.


def unit_vectors(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Points on the unit sphere, a row each."""
    lon, lat = np.radians(lon), np.radians(lat)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def great_circle(lon0: np.ndarray | float, lat0: np.ndarray | float, lon1: np.ndarray, lat1: np.ndarray) -> np.ndarray:
    """The km between positions, by the haversine formula. The arrays are broadcast."""
    lon0, lat0, lon1, lat1 = map(np.radians, (lon0, lat0, lon1, lat1))
    haversine = np.sin((lat1 - lat0) / 2) ** 2 + np.cos(lat0) * np.cos(lat1) * np.sin((lon1 - lon0) / 2) ** 2
    return 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))


def nearest(points: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A row for each point, with the distances and the positions of up to ``count`` of ``among``, nearest first."""
    from scipy.spatial import KDTree

    distances, positions = KDTree(among).query(points, k=np.arange(min(count, len(among))) + 1)
    return distances, positions


def nearest_km(
    lon: np.ndarray, lat: np.ndarray, other_lon: np.ndarray, other_lat: np.ndarray, rank: int = 1
) -> np.ndarray:
    """The km from each position to the nearest of the others, or with a ``rank`` of 2 to the second nearest."""
    at = nearest(unit_vectors(lon, lat), unit_vectors(other_lon, other_lat), rank)[1][:, -1]
    return great_circle(lon, lat, other_lon[at], other_lat[at])


class Geometry(Memo):
    """Distances in km by one ``metric``: ``great_circle``, ``geodesic`` (WGS 84) or ``planar``."""

    def __init__(self, metric: str, origins: Places, destinations: Places) -> None:
        self.metric = metric
        self.origins, self.destinations = origins, destinations
        self.starts, self.ends = self._points(origins), self._points(destinations)

    def _points(self, places: Places) -> np.ndarray:
        if self.metric == "planar":
            return np.column_stack([places.x, places.y])
        return unit_vectors(places.lon, places.lat) / 2  # so that a chord is the sine of half the angle

    def rows(self, origins: slice) -> np.ndarray:
        """From a run of origins to every destination."""
        if self.metric == "geodesic":
            i, j = np.arange(origins.start, origins.stop)[:, None], np.arange(len(self.ends))
            return self.cached((origins.start, origins.stop), lambda: self.between(i, j)).copy()
        from scipy.spatial.distance import cdist

        return self._km(cdist(self.starts[origins], self.ends))

    def between(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """From origins ``i`` to destinations ``j``."""
        if self.metric == "geodesic":
            from pyproj import Geod

            ends = self.origins.lon[i], self.origins.lat[i], self.destinations.lon[j], self.destinations.lat[j]
            lon0, lat0, lon1, lat1 = np.broadcast_arrays(*ends)
            return np.asarray(Geod(ellps="WGS84").inv(lon0, lat0, lon1, lat1)[2]) / 1000
        squares = np.zeros(np.broadcast_shapes(i.shape, j.shape))
        for start, end in zip(self.starts.T, self.ends.T, strict=True):
            squares += np.square(start.take(i) - end.take(j))
        return self._km(np.sqrt(squares, out=squares))

    def _km(self, chord: np.ndarray) -> np.ndarray:
        if self.metric != "planar":
            np.arcsin(chord.clip(0.0, 1.0, out=chord), out=chord)
            chord *= 2 * EARTH_RADIUS
        return chord

    def _chord(self, km: float) -> float:
        return km if self.metric == "planar" else float(np.sin(min(km / (2 * EARTH_RADIUS), np.pi / 2)))

    def search_radius(self, km: float) -> float:
        """How far apart ``starts`` and ``ends`` can lie for places up to ``km`` apart, with a small margin."""
        return self._chord(km * _FLATTENING_MARGIN)

    def _placed(self, side: str) -> np.ndarray:
        """The places of one side that have a position."""
        if side == "origin":
            return np.flatnonzero(np.isfinite(self.starts).all(axis=1))
        return np.flatnonzero(np.isfinite(self.ends).all(axis=1) & ~self.destinations.remote)

    def _tree(self, side: str) -> tuple[KDTree, np.ndarray]:
        """A search tree of one side's places that have a position, and which places those are."""
        from scipy.spatial import KDTree

        points, placed = self.starts if side == "origin" else self.ends, self._placed(side)
        return self.cached(side, lambda: (KDTree(points[placed]), placed))

    def nearest(self) -> np.ndarray:
        """Each origin's least positive distance, or NaN where it has none."""
        origins, (tree, destinations) = self._placed("origin"), self._tree("destination")
        here = tree.query_ball_point(self.starts[origins], self._chord(SAME_SPOT), return_length=True)
        nearest = np.full(len(self.starts), np.nan)
        for count in np.unique(here[here < len(destinations)]):
            i = origins[here == count]
            nearest[i] = self.between(i, destinations[tree.query(self.starts[i], k=[count + 1])[1][:, 0]])
        return nearest

    def count_within(self, km: float) -> int:
        """About how many pairs ``within`` would give, without listing them."""
        return int(self._tree("origin")[0].count_neighbors(self._tree("destination")[0], self._chord(km)))

    def within(self, km: float) -> tuple[np.ndarray, np.ndarray]:
        """The origins and destinations of all pairs up to ``km`` apart, and of a few just past it."""
        (starts, origins), (ends, destinations) = self._tree("origin"), self._tree("destination")
        near = starts.sparse_distance_matrix(ends, self.search_radius(km), output_type="ndarray")
        return origins[near["i"]], destinations[near["j"]]
