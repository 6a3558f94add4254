"""The last observed flows, to show beside a scenario's baseline."""

import numpy as np

from ...data import SIDES, Snapshot, pair_codes
from ...modelfile.saved import SavedModel
from ...options import MIN_SHARED_COUNT


class Observed:
    """The flows of ``last`` for the places of ``snapshot``. They are NaN where they are not known."""

    def __init__(self, saved: SavedModel, snapshot: Snapshot) -> None:
        self._last = last = saved.last
        self._least_known = MIN_SHARED_COUNT if saved.hides_small_counts else 0  # Smaller flows are estimates.
        self._at = {side: np.full(len(snapshot.side(side)), -1) for side in SIDES}  # each place's position in ``last``
        if last is not None:
            for side in SIDES:
                places, at = last.snapshot.side(side), snapshot.side(side).among(last.snapshot.side(side).keys)
                was_observed = places.exists & ~last.as_period().unobserved_places(side)
                self._at[side] = np.where(was_observed[at], at, -1)

    def totals(self, side: str) -> np.ndarray:
        """Each place's sum of its known flows."""
        last, at = self._last, self._at[side]
        if last is None:
            return np.full(len(at), np.nan)
        return np.where(at >= 0, last.flows.select(~last.is_estimate(last.flows.codes)).sum_by(side)[at], np.nan)

    def of_pairs(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The flows from origins ``i`` to destinations ``j``."""
        last, flows = self._last, np.full(len(i), np.nan)
        if last is None:
            return flows
        i, j = self._at["origin"][i], self._at["destination"][j]
        at = np.flatnonzero((i >= 0) & (j >= 0))
        codes = pair_codes(i[at], j[at], last.snapshot.shape[1])
        is_known = ~last.unknown.has(codes) & ~last.is_estimate(codes)
        if last.snapshot.only_pairs is not None:
            is_known &= np.isin(codes, last.snapshot.only_pairs)
        flows[at] = np.where(is_known, last.flows.at(codes), np.nan)
        return np.where(flows >= self._least_known, flows, np.nan)
