"""The pairs in reach with their distances as measured, a block at a time, and each origin's nearest destination.

Straight lines are measured in tiles: a cluster of origins by the destinations near it. So the pairs in reach are never
listed, and memory does not grow with the catchment.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from ..data import Pairs, Snapshot
from ..data.geometry import Geometry
from ..runtime import checkpoint, parallel

R = TypeVar("R")

# A tile is halved until it has no more pairs, or no more origins, than these.
TILE_PAIRS, TILE_ORIGINS = 1 << 15, 64
# A geodesic is within 0.6% of the great circle, so two distances that differ by twice that may change places.
GEODESIC_MARGIN = 1.02
_ORIGINS_AT_ONCE = 20_000  # in a search for the nearest destinations


class NearPairs(NamedTuple):
    """A grid or a flat list of pairs. As in ``Pairs``, ``i`` and ``j`` broadcast to its shape."""

    snapshot: Snapshot
    i: np.ndarray
    j: np.ndarray
    distance: np.ndarray  # with no stand-in for a zero, and finite even where it is not ``in_reach``
    in_reach: np.ndarray

    @classmethod
    def between(cls, snapshot: Snapshot, i: np.ndarray, j: np.ndarray) -> NearPairs:
        """Straight lines between places that exist."""
        travel_costs = snapshot.travel_costs
        distance = travel_costs.geometry.between(i, j)
        in_reach = distance <= (travel_costs.cutoff or np.inf)
        if travel_costs.same_places and not snapshot.intrazonal:
            in_reach &= i != j
        return cls(snapshot, i, j, distance, in_reach)

    @classmethod
    def of_costs(cls, block: Pairs, is_site: np.ndarray) -> NearPairs:
        """A block of a snapshot with a cost table. A place is 0 away from itself unless the table says otherwise."""
        cost = np.nan_to_num(block.raw_distance, copy=False)
        in_reach = block.valid & is_site[block.j] & (cost <= (block.snapshot.travel_costs.cutoff or np.inf))
        return cls(block.snapshot, block.i, block.j, cost, in_reach)

    def end(self, side: str) -> np.ndarray:
        """Each pair's place on the side ``origin`` or ``destination``."""
        return self.i if side == "origin" else self.j

    def listed(self) -> Pairs:
        """The flat list of the pairs that are ``in_reach``, for a model."""
        i, j = np.broadcast_arrays(self.i, self.j)
        return Pairs(self.snapshot, i[self.in_reach], j[self.in_reach])


class Reach:
    """The pairs from a snapshot's origins to the destinations that the mask ``is_site`` picks, up to its cut-off.

    Those destinations must exist, and must not be remote.
    """

    def __init__(self, snapshot: Snapshot, is_site: np.ndarray) -> None:
        self.snapshot, self._is_site, travel_costs = snapshot, is_site, snapshot.travel_costs
        self._tiles = None
        if travel_costs.costs is None:
            geometry = travel_costs.geometry
            radius = geometry.search_radius(travel_costs.cutoff or np.inf)
            self._tiles = list(_tiles(geometry, _placed_origins(snapshot), np.flatnonzero(is_site), radius))

    def map(self, work: Callable[[NearPairs], R]) -> Iterator[R]:
        """``work`` on every block, on threads. The blocks fill the current stage's progress."""
        snapshot = self.snapshot
        if self._tiles is None:
            return snapshot.map(lambda block: work(NearPairs.of_costs(block, self._is_site)), progress=True)
        return parallel(lambda tile: work(NearPairs.between(snapshot, *tile)), self._tiles, progress=True)


def _placed_origins(snapshot: Snapshot) -> np.ndarray:
    """The origins that exist and have a position. Only a place that is a remote destination too can lack one."""
    return np.flatnonzero(snapshot.origins.exists & np.isfinite(snapshot.travel_costs.geometry.starts).all(axis=1))


def _tiles(
    geometry: Geometry, origins: np.ndarray, sites: np.ndarray, radius: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A column of origins, and a row of the ``sites`` within ``radius`` of their bounding box, for each tile."""
    if not (len(origins) and len(sites)):
        return
    checkpoint()
    starts, ends = geometry.starts[origins], geometry.ends[sites]
    low, high = starts.min(axis=0), starts.max(axis=0)
    is_near = np.square(ends - np.clip(ends, low, high)).sum(axis=1) <= radius**2
    sites = sites if is_near.all() else sites[is_near]
    if len(origins) <= TILE_ORIGINS or len(origins) * len(sites) <= TILE_PAIRS:
        yield origins[:, None], sites[None, :]
        return
    for half in np.array_split(origins[np.argsort(starts[:, np.argmax(high - low)])], 2):
        yield from _tiles(geometry, half, sites, radius)


def nearest(snapshot: Snapshot, is_site: np.ndarray) -> np.ndarray:
    """Each origin's distance or cost to the nearest of the destinations that a mask picks. NaN if none is in reach."""
    least = np.full(snapshot.shape[0], np.inf)

    def lower(pairs: NearPairs) -> None:
        distance = np.where(pairs.in_reach, pairs.distance, np.inf)
        np.minimum.at(least, pairs.i.ravel(), distance.min(axis=1) if distance.ndim == 2 else distance)

    if snapshot.travel_costs.costs is not None:
        list(Reach(snapshot, is_site).map(lower))  # No two blocks share an origin.
    elif is_site.any():
        for pairs in _closest_pairs(snapshot, np.flatnonzero(is_site)):
            lower(pairs)
    return np.where(np.isfinite(least), least, np.nan)


def _closest_pairs(snapshot: Snapshot, sites: np.ndarray) -> Iterator[NearPairs]:
    """A few pairs for each origin, among which is the one to its nearest site, found with a search tree."""
    from scipy.spatial import KDTree

    geometry, placed = snapshot.travel_costs.geometry, _placed_origins(snapshot)
    tree = KDTree(geometry.ends[sites])
    skips_own = snapshot.travel_costs.same_places and not snapshot.intrazonal
    for start in range(0, len(placed), _ORIGINS_AT_ONCE):
        checkpoint(start / len(placed))
        origins = placed[start : start + _ORIGINS_AT_ONCE]
        chords, found = tree.query(geometry.starts[origins], k=[1, 2][: min(1 + skips_own, len(sites))])
        if geometry.metric != "geodesic":
            yield NearPairs.between(snapshot, origins[:, None], sites[found])
            continue
        found = tree.query_ball_point(geometry.starts[origins], chords[:, -1] * GEODESIC_MARGIN)
        ends = np.fromiter(chain.from_iterable(found), np.intp)
        yield NearPairs.between(snapshot, origins.repeat([len(each) for each in found]), sites[ends])
