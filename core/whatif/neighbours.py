"""The flow that places which close or open exchange with their neighbours: section 3 of ``docs/scenario-method.md``."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..data import Places, ratio
from .spacing import ByCost, ByPosition
from .substitution import STATION_REACH, Substitution

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_NEIGHBOURS = 40
CENTRE_EDGE = 8  # The power of distance in K, where a place is either in a centre or not.
# For stations, in reaches: the gap that halves the nearness of all neighbours, and the reach among changing stations.
GAP_REACH, TOGETHER_REACH = 2.0, 3.0
CROWDING = 0.5  # Under 1, so that two stations which open together draw more than one.
WALK = 0.4  # km. However close together stations are, people who lose one will go this far to another.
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


class _Around(NamedTuple):
    """The places near each changing one: those that are ``staying``, and those that change ``together`` with it."""

    staying: _Near
    together: _Near


class Neighbours:
    """The places of one side that close, open or change size, called ``changing``, and those near them that stay.

    The reach follows the spacing, before the edits, of the place that stays. A place that ``search`` cannot place has
    no neighbours.
    """

    def __init__(
        self, search: ByPosition | ByCost, changing: np.ndarray, staying: np.ndarray, substitution: Substitution
    ) -> None:
        self._is_changing, self._substitution = changing, substitution
        staying = np.flatnonzero(staying & search.placed & (search.spacing > 0))
        self._changing = changing = np.flatnonzero(changing & search.placed & (len(staying) > 0))
        nothing = _Near(np.empty((0, 0), int), np.empty((0, 0)))
        # The first are those that flow is exchanged with. The second tell only how isolated a station is.
        self._around = self._alternatives = _Around(nothing, nothing)
        if not len(changing):
            return
        distance, places = search.nearest(changing, staying, MAX_NEIGHBOURS)
        apart, others = search.nearest(changing, changing, MAX_NEIGHBOURS)

        def within(reach: np.ndarray) -> _Around:
            if substitution.stations:
                to_others = np.where(places == changing[:, None], np.inf, distance)
                near, reach = _station_nearness(to_others, reach), reach * TOGETHER_REACH
            else:
                near = self._nearness(search.places, places, distance / reach)
            together = _Near(others, self._nearness(search.places, others, apart / reach[:, :1]))
            return _Around(_Near(places, np.where(near < MIN_NEARNESS, 0.0, near)), together)

        spacing = np.ones(places.shape) if substitution.centres else search.spacing[places]
        self._around = within(substitution.reach * spacing)
        if substitution.isolation_adds_demand:
            # The learned reach says which neighbours gain. If it also said who is isolated, a short one would lose
            # nearly all of a station's trips, whatever the share of new demand.
            walk = WALK if isinstance(search, ByPosition) else 0.0  # Costs need not be in km.
            self._alternatives = within(np.maximum(STATION_REACH * spacing, walk))

    def _nearness(self, all_places: Places, places: np.ndarray, reaches: np.ndarray) -> np.ndarray:
        """K from each changing place to its row of ``places``, which are so many ``reaches`` away.

        With centres it is 1 within one and 0 between two. Distance then serves only a new or a moved place.
        """
        if not self._substitution.centres:
            return np.asarray(np.exp(-np.square(reaches)))
        centre = self._substitution.centre_of(all_places)
        own, other = centre[self._changing, None], centre[places]
        return np.where((own < 0) | (other < 0), np.exp(-(reaches**CENTRE_EDGE)), own == other)

    def crowding(self) -> np.ndarray:
        """For every place, (Σ K over the changing places) ** (σ / 2). It is 1 for one that changes alone, or stays."""
        crowding = np.ones(len(self._is_changing))
        crowding[self._changing] = self._around.together.sum(crowding) ** (CROWDING * self._substitution.strength)
        return crowding

    def exchange(self, totals: np.ndarray, strength: float) -> Exchange:
        """``totals`` holds D for the places that stay, and the flow that each changing place had or will have."""
        exchanged, with_neighbours, rates = self._shares(totals, strength, alone=False)
        rate = np.bincount(self._around.staying.places.ravel(), rates.ravel(), len(totals))
        return Exchange(exchanged, with_neighbours, rate.astype(float))

    def each_alone(self, totals: np.ndarray) -> tuple[Exchange, np.ndarray]:
        """The exchange if only one of the places changed, and a row for every place with its neighbours.

        The ``rate`` has the same rows, with what that place alone gives each of them.
        """
        changing, neighbours = self._changing, self._around.staying.places
        exchanged, with_neighbours, rates = self._shares(totals, self._substitution.strength, alone=True)
        used = rates.any(axis=0)
        rate, places = np.zeros((len(totals), used.sum())), np.zeros((len(totals), used.sum()), int)
        rate[changing], places[changing] = rates[:, used], neighbours[:, used]
        return Exchange(exchanged, with_neighbours, rate), places

    def nearness(self) -> csr_array:
        """K, with a row for each changing place. Its own entry is 1, and the others are those of its neighbours."""
        from scipy.sparse import csr_array

        changing, (places, near) = self._changing, self._others(self._around)
        rows, columns = np.r_[changing.repeat(places.shape[1]), changing], np.r_[places.ravel(), changing]
        return csr_array((np.r_[near.ravel(), np.ones(len(changing))], (rows, columns)), self._is_changing.shape * 2)

    def _others(self, around: _Around) -> _Near:
        """The neighbours of each place. One that may change is among those that stay, but is not its own neighbour."""
        places, near = around.staying
        return _Near(places, np.where(places == self._changing[:, None], 0.0, near))

    def _pools(self, around: _Around, totals: np.ndarray, alone: bool) -> tuple[_Near, np.ndarray, np.ndarray]:
        """Each changing place's neighbours, P and X, if it changes ``alone`` or with the others."""
        if not alone:
            return around.staying, around.staying.sum(totals), around.together.sum(totals)
        others = self._others(around)
        return others, others.sum(totals), totals[self._changing]

    def _shares(self, totals: np.ndarray, strength: float, *, alone: bool) -> tuple[np.ndarray, ...]:
        """e and m for every place, and each changing place's part of its neighbours' q."""
        changing = self._changing
        exchanged = np.where(self._is_changing, 1 - self._substitution.new_demand, 1.0)
        if self._substitution.isolation_adds_demand:
            _, pool, together = self._pools(self._alternatives, totals, alone)
            exchanged[changing] *= ratio(pool, np.hypot(pool, together), otherwise=1)
        staying, pool, together = self._pools(self._around, totals, alone)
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
