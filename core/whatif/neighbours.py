"""The flow that places which close or open exchange with their neighbours: section 3 of ``docs/scenario-method.md``."""

from typing import NamedTuple

import numpy as np

from ..data import Places, ratio
from .spacing import ByCost, ByPosition, spot_names
from .substitution import Substitution

MAX_NEIGHBOURS = 40
CENTRE_EDGE = 8  # The power of distance in K, where a place is either in a centre or not.
# For stations, in reaches: the gap that halves the nearness of all neighbours, and the reach among changing stations.
GAP_REACH, TOGETHER_REACH = 2.0, 3.0
CROWDING = 0.5  # Under 1, so that two stations which open together draw more than one.
MIN_NEARNESS = 1e-4  # A place that is less near is no neighbour.


class Exchange(NamedTuple):
    """Each field has a value for every place of one side."""

    exchanged: np.ndarray  # e: the share of a place's flow that is not lost or new. It is 1 for one that stays.
    with_neighbours: np.ndarray  # m: the share that it exchanges with its neighbours first. It is 0 for one that stays.
    rate: np.ndarray  # q: what a place that stays gains or loses as a neighbour, as a share of its own flow


class _Near(NamedTuple):
    """A row for each changing place, with some other ``places`` and its ``nearness`` K to each."""

    places: np.ndarray
    nearness: np.ndarray

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Σ K × value, for each changing place."""
        return np.asarray((self.nearness * values[self.places]).sum(axis=1))


class Neighbours:
    """The places of one side that close or open, which are the ``changing`` ones, and those near them that stay.

    The reach follows the spacing, before the edits, of the place that stays. A place that ``search`` cannot place has
    no neighbours.
    """

    def __init__(
        self, search: ByPosition | ByCost, changing: np.ndarray, staying: np.ndarray, substitution: Substitution
    ) -> None:
        self._is_changing, self._substitution = changing, substitution
        staying = np.flatnonzero(staying & search.placed & (search.spacing > 0))
        self._changing = changing = np.flatnonzero(changing & search.placed & (len(staying) > 0))
        self._staying = self._together = _Near(np.empty((0, 0), int), np.empty((0, 0)))
        if len(changing):
            distance, places = search.nearest(changing, staying, MAX_NEIGHBOURS)
            reach = substitution.reach * (np.ones(places.shape) if substitution.centres else search.spacing[places])
            if substitution.stations:
                to_others = np.where(places == changing[:, None], np.inf, distance)
                near, reach = _station_nearness(to_others, reach), reach * TOGETHER_REACH
            else:
                near = self._nearness(search.places, places, distance / reach)
            self._staying = _Near(places, np.where(near < MIN_NEARNESS, 0.0, near))
            distance, places = search.nearest(changing, changing, MAX_NEIGHBOURS)
            self._together = _Near(places, self._nearness(search.places, places, distance / reach[:, :1]))

    def _nearness(self, all_places: Places, places: np.ndarray, reaches: np.ndarray) -> np.ndarray:
        """K from each changing place to its row of ``places``, which are so many ``reaches`` away.

        With centres it is 1 within one and 0 between two. Distance then serves only a new or a moved place.
        """
        if not (centres := self._substitution.centres):
            return np.asarray(np.exp(-np.square(reaches)))
        centre = np.array([centres.get(spot, -1) for spot in spot_names(all_places)])
        own, other = centre[self._changing, None], centre[places]
        return np.where((own < 0) | (other < 0), np.exp(-(reaches**CENTRE_EDGE)), own == other)

    def crowding(self) -> np.ndarray:
        """For every place, (Σ K over the changing places) ** (σ / 2). It is 1 for one that changes alone, or stays."""
        crowding = np.ones(len(self._is_changing))
        crowding[self._changing] = self._together.sum(crowding) ** (CROWDING * self._substitution.strength)
        return crowding

    def exchange(self, totals: np.ndarray, strength: float) -> Exchange:
        """``totals`` holds D for the places that stay, and the flow that each changing place had or will have."""
        exchanged, with_neighbours, rates = self._shares(self._staying, totals, self._together.sum(totals), strength)
        rate = np.bincount(self._staying.places.ravel(), rates.ravel(), len(totals))
        return Exchange(exchanged, with_neighbours, rate.astype(float))

    def each_alone(self, totals: np.ndarray) -> tuple[Exchange, np.ndarray]:
        """The exchange if only one of the places changed, and a row for every place with its neighbours.

        The ``rate`` has the same rows, with what that place alone gives each of them.
        """
        changing, (neighbours, near) = self._changing, self._staying
        # A place that may close is among those that stay, but is not its own neighbour.
        others = _Near(neighbours, np.where(neighbours == changing[:, None], 0.0, near))
        exchanged, with_neighbours, rates = self._shares(others, totals, totals[changing], self._substitution.strength)
        used = rates.any(axis=0)
        rate, places = np.zeros((len(totals), used.sum())), np.zeros((len(totals), used.sum()), int)
        rate[changing], places[changing] = rates[:, used], neighbours[:, used]
        return Exchange(exchanged, with_neighbours, rate), places

    def _shares(
        self, staying: _Near, totals: np.ndarray, together: np.ndarray, strength: float
    ) -> tuple[np.ndarray, ...]:
        """e and m for every place, and each changing place's part of its neighbours' q. ``together`` is X."""
        changing, pool = self._changing, staying.sum(totals)  # P
        exchanged = np.where(self._is_changing, 1 - self._substitution.new_demand, 1.0)
        if self._substitution.isolation_adds_demand:
            exchanged[changing] *= ratio(pool, np.hypot(pool, together), otherwise=1)
        load, with_neighbours = ratio(together, pool, otherwise=0), np.zeros(len(totals))
        with_neighbours[changing] = ratio(np.expm1(strength * np.log1p(exchanged[changing] * load)), load, otherwise=0)
        per_pool = ratio(with_neighbours[changing] * totals[changing], pool, otherwise=0)
        return exchanged, with_neighbours, staying.nearness * per_pool[:, None]


def _station_nearness(distance: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """K = exp(-((d - gap) / s)²) / (1 + (gap / 2s)²), where the gap is the distance to the nearest.

    People use the nearest station, so what counts against one is how much farther it is than that. They also come a
    long way to a terminus, so nearness falls only slowly with the gap.
    """
    gap, its_reach = (np.take_along_axis(each, distance.argmin(axis=1)[:, None], 1) for each in (distance, reach))
    gap = np.where(np.isfinite(gap), gap, 0.0)
    return np.asarray(np.exp(-np.square((distance - gap) / reach)) / (1 + np.square(gap / (GAP_REACH * its_reach))))
