"""How close together the places of one side lie.

Nearness is by straight line, even where flows follow a cost table. Costs serve only places that have no positions.
"""

import numpy as np

from ..data import PairTable, Places, TravelCosts, ratio
from ..data.geometry import EARTH_RADIUS, SAME_POSITION, nearest, unit_vectors

SPACING_NEIGHBOURS = 3


def points_of(places: Places) -> tuple[np.ndarray, np.ndarray]:
    """Each place's position in space, in km, and the mask of the open places that have one."""
    points = EARTH_RADIUS * unit_vectors(places.lon, places.lat)
    return points, places.exists & ~places.remote & np.isfinite(points).all(axis=1)


def spot_names(places: Places) -> np.ndarray:
    """Each place's position as text, to about a metre."""
    return np.array([f"{lon:.5f} {lat:.5f}" for lon, lat in zip(places.lon, places.lat, strict=True)])


def nearest_others(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As ``nearest``, among the other ``points``."""
    distances, positions = nearest(points, points, count + 1)
    return distances[:, 1:], positions[:, 1:]


def local_spacing(places: Places) -> np.ndarray:
    """Each open place's mean distance to the nearest other spots that have a place, in km. NaN if it has none."""
    points, placed = points_of(places)
    spots, spot = np.unique(np.round(points[placed] / SAME_POSITION), axis=0, return_inverse=True)
    spacing = np.full(len(places), np.nan)
    if len(spots) > 1:
        spacing[placed] = nearest_others(spots * SAME_POSITION, SPACING_NEIGHBOURS)[0].mean(axis=1)[spot.ravel()]
    return spacing


class ByPosition:
    """Finds the near places, ``after`` some edits, of those that are ``placed``. ``spacing`` is as ``before``."""

    def __init__(self, before: Places, after: Places) -> None:
        self._points, self.places, self.spacing = points_of(after)[0], after, local_spacing(before)
        self.placed = np.isfinite(self._points).all(axis=1) & ~after.remote

    def nearest(self, places: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """A row for each of ``places``, with the distances to up to ``count`` of ``among``, and which those are."""
        distance, at = nearest(self._points[places], self._points[among], count)
        return distance, among[at]


class ByCost:
    """As ``ByPosition``, from the ``costs`` between places that are both the origins and the destinations."""

    def __init__(self, before: Places, costs: PairTable) -> None:
        self._costs, self.places, self.placed = costs.select(costs.i != costs.j), before, ~before.remote
        known, self.spacing = np.flatnonzero(before.exists & self.placed), np.full(len(before), np.nan)
        cost = self.nearest(known, known, SPACING_NEIGHBOURS + 1)[0][:, 1:]
        self.spacing[known] = ratio(cost.sum(axis=1, where=np.isfinite(cost)), np.isfinite(cost).sum(axis=1))

    def nearest(self, places: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """A place is at 0 from itself, and infinitely far from one that it has no cost to."""
        distances, found = [], []
        for place in places:
            row = self._costs.rows(slice(place, place + 1))
            cost = np.full(row.shape[1], np.inf)
            cost[row.j], cost[place] = row.values, 0.0
            found.append(among[np.argsort(cost[among], kind="stable")[:count]])
            distances.append(cost[found[-1]])
        return np.array(distances), np.array(found)


def search_among(before: Places, after: Places, travel_costs: TravelCosts) -> ByPosition | ByCost:
    """What finds near places: their positions, or else the costs between them."""
    search = ByPosition(before, after)
    if not search.placed.any() and travel_costs.same_places and travel_costs.costs is not None:
        return ByCost(before, travel_costs.costs)
    return search
