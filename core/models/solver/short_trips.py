"""Keep a decay sensible on trips that are shorter than those it was fitted on.

A pure power has no bound near zero, and an exponential may be far too flat there. A shifted power can be either, or
anything between, so the one that ``guide`` fits to the same flows serves as a check. Below an *anchor* distance a, a
decay f stays within a factor ``TOLERANCE`` of

    f(a) * guide(c) / guide(a)

Below the shortest fitted trip the guide itself rests on no data, so there it changes by a factor ``MAX_GAIN`` at most.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data import Pairs
from ...stored import Stored, file_keys
from .decay import DecayCurve, decay_cost, measured_cost

TOLERANCE, MAX_GAIN = 1.5, 16.0
LEAST_COST = 1e-100  # stands in for 0 under a pure power


@dataclass(eq=False)
class ShortTrips(Stored):
    """The rule of this module for one fit."""

    FILE_KEYS = file_keys("guide anchor shortest saw_zero")

    guide: DecayCurve
    anchor: float  # the typical trip; 0 for a model with no decay, which has only the guide
    shortest: float  # the least cost in the fit
    # Whether the fit had two places on one spot. If so, others are treated as those were. If not, they are 0 apart.
    saw_zero: bool

    def correct(
        self, log_flow: np.ndarray, pairs: Pairs, decay: DecayCurve, fitted_to: list[np.ndarray] | None = None
    ) -> None:
        """Apply the rule to the logarithms of some pairs' flows, which follow ``decay``.

        ``fitted_to`` has the least cost that the fit saw from each origin, and then to each destination. It lowers a
        pair's anchor to the greater of its two ends' values, so no pair of the fit itself is changed.
        """
        given = decay_cost(pairs, decay.shift)
        costs = given if self.saw_zero else measured_cost(pairs)
        at = np.flatnonzero(costs < self.anchor)
        (i, j), anchor = pairs.ends(at), np.full(len(at), self.anchor)
        if fitted_to is not None:
            anchor = np.minimum(anchor, np.maximum(fitted_to[0][i], fitted_to[1][j]))
        is_short = (costs.take(at) < anchor) & ~pairs.snapshot.destinations.remote[j]
        at, anchor = at[is_short], anchor[is_short]
        log_flow.flat[at] += self.bounded(costs.take(at), anchor, decay) - decay.log(given.take(at))

    def bounded(self, cost: np.ndarray, anchor: np.ndarray, decay: DecayCurve) -> np.ndarray:
        """log f(cost) under the rule, for costs below their ``anchor``."""
        cost = np.maximum(cost, LEAST_COST)
        guided = decay.log(anchor) + self.log_guide(cost) - self.log_guide(anchor)
        return np.clip(decay.log(cost), guided - np.log(TOLERANCE), guided + np.log(TOLERANCE))

    def log_guide(self, cost: np.ndarray) -> np.ndarray:
        """log guide(cost), within ``MAX_GAIN`` of its value at the shortest fitted trip."""
        fitted = self.guide.log(np.maximum(cost, self.shortest))
        return fitted + np.clip(self.guide.log(cost) - fitted, -np.log(MAX_GAIN), np.log(MAX_GAIN))
