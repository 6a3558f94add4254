"""How the edits affect each origin: its displaced flow, the length of those trips, and its nearest open site."""

import numpy as np

from ...data import Columns, Pairs, ratio, travel_terms
from ...whatif.edited_flows import EditedFlows
from ..shared.outcomes import site_distance

# A station's gained and lost trips are taken to be the same trips while neither is under this share of the other.
MIN_STATION_BALANCE = 0.5


class OriginEffects:
    """Sums for each origin. No two blocks share an origin, so several threads may ``add`` theirs at once."""

    def __init__(self, edited: EditedFlows) -> None:
        self._edited, places, count = edited, edited.edits.destinations, edited.snapshot.shape[0]
        is_running = ~edited.baseline.model.closures_.stopped(edited.snapshot)["destination"]
        self._is_site = [each.exists & ~each.remote & is_running for each in (places.before, places.after)]
        self._displaced = np.zeros(count)
        self._trips = np.zeros((2, 2, count))  # the ``travel_terms`` of the flow that pairs lose, and that they gain
        self.nearest = np.full((2, count), np.inf)  # before and after

    def add(self, block: Pairs, columns: Columns, change: np.ndarray) -> None:
        """Take in a block, with the ``columns`` of its pairs and their ``change`` in flow."""
        rows, count = block.rows, len(self._displaced)
        moved = np.flatnonzero(change)
        i, lost, gained = columns["i"][moved], np.maximum(-change[moved], 0), np.maximum(change[moved], 0)
        self._displaced[rows] = np.bincount(i, lost, count)[rows]
        for sums, flow, length in zip(self._trips, (lost, gained), ("baseline_distance", "distance"), strict=True):
            sums[:, rows] = [np.bincount(i, each, count)[rows] for each in travel_terms(flow, columns[length][moved])]
        before, after = self._edited.before(block), site_distance(block)
        distances = site_distance(before) if self._edited.edits.costs_differ else after, after
        for nearest, pairs, distance, is_site in zip(
            self.nearest, (before, block), distances, self._is_site, strict=True
        ):
            counts = pairs.valid & is_site[pairs.j]
            if self._edited.substitution.stations:
                counts &= ~pairs.intrazonal
            if pairs.is_grid:
                nearest[rows] = distance.min(axis=1, where=counts, initial=np.inf)
            else:
                np.minimum.at(nearest, pairs.i[counts], distance[counts])

    def fields(self) -> Columns:
        """``extra_distance`` is the mean length of the trips that an origin gains, less that of those it loses."""
        lost, gained = (ratio(*sums) for sums in self._trips)
        if self._edited.substitution.stations:  # The others have moved to or from another origin.
            flows = self._trips[:, 1]
            gained[flows.min(axis=0) < MIN_STATION_BALANCE * flows.max(axis=0)] = np.nan
        before, after = np.where(np.isfinite(self.nearest), self.nearest, np.nan)
        before[self._edited.edits.origins.new] = np.nan
        return {
            "displaced": self._displaced,
            "extra_distance": gained - lost,
            "nearest": after,
            "nearest_change": after - before,
        }
