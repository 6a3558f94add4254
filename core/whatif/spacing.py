"""How close together the places of one side lie. Nearness is by straight line, even where flows follow a cost table."""

import numpy as np

from ..data import Places
from ..data.geometry import EARTH_RADIUS, SAME_POSITION, unit_vectors

SPACING_NEIGHBOURS = 3


def points_of(places: Places) -> tuple[np.ndarray, np.ndarray]:
    """Each place's position in space, in km, and the mask of the open places that have one."""
    points = EARTH_RADIUS * unit_vectors(places.lon, places.lat)
    return points, places.exists & ~places.remote & np.isfinite(points).all(axis=1)


def nearest(points: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A row for each point, with the distances and the positions of up to ``count`` of ``among``, nearest first."""
    from scipy.spatial import KDTree

    distances, positions = KDTree(among).query(points, k=np.arange(min(count, len(among))) + 1)
    return distances, positions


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


def nearness(distance: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """K = exp(-(distance / reach)²)."""
    return np.exp(-np.square(distance / reach))
