"""Distance decay: its terms in a log-linear model, and a fitted curve.

Every form is a special case of one curve, with c the distance or cost:

    f(c) = (c + shift) ** power * exp(rate * c)
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data import Pairs
from ...stored import Stored, file_keys

# The coefficients of the first two terms are the power and the rate. The third is the derivative of the first by
# log(shift). Its coefficient stays 0, and it serves to fit the shift and to give standard errors (see ``shift``).
POWER, RATE, SHIFT = "log_distance", "distance", "distance_shift"
DECAY_TERMS = (POWER, RATE, SHIFT)
FORMS = {
    "power": [POWER],
    "exponential": [RATE],
    "combined": [POWER, RATE],
    "shifted_power": [POWER, SHIFT],
    "shifted_combined": [POWER, RATE, SHIFT],
}
# A shift does not alter an exponential. Any above 0 makes ``decay_cost`` take a zero as it is, which files of version 1
# did not.
EXPONENTIAL_SHIFT = 1e-100


@dataclass(eq=False)
class DecayCurve(Stored):
    """f(c) of this module."""

    FILE_KEYS = file_keys("power rate shift")

    power: float = 0.0
    rate: float = 0.0
    shift: float = 0.0

    @classmethod
    def of(cls, coefficients: dict[str, float], shift: float) -> DecayCurve:
        """The curve of a model's ``coefficients``, which are by the name of their term."""
        return cls(float(coefficients.get(POWER, 0.0)), float(coefficients.get(RATE, 0.0)), float(shift))

    def log(self, cost: np.ndarray) -> np.ndarray:
        """log f(cost)."""
        return self.rate * cost + (self.power * np.log(cost + self.shift) if self.power else 0.0)


def measured_cost(pairs: Pairs) -> np.ndarray:
    """``pairs.distance``, but 0 between two places on one spot. A shifted power needs no stand-in for that zero."""

    def measure() -> np.ndarray:
        # A stand-in is less than any measured distance from its origin.
        has_stand_in = pairs.distance == pairs.snapshot.travel_costs.stand_in()[pairs.i]
        if not has_stand_in.any():
            return pairs.distance
        return np.where(has_stand_in & ~pairs.intrazonal & ~pairs.remote, 0.0, pairs.distance)

    return pairs.cached("measured_cost", measure)


def decay_cost(pairs: Pairs, shift: float) -> np.ndarray:
    """The c that a decay with this ``shift`` takes."""
    return measured_cost(pairs) if shift else pairs.distance


def decay_values(name: str, pairs: Pairs, shift: float) -> np.ndarray:
    """The values of one of ``DECAY_TERMS``: 0 to a remote destination. Never write into them."""
    if name == POWER and not shift:
        return pairs.log_distance
    values = decay_cost(pairs, shift)
    if name != RATE:
        values = np.log(values + shift) if name == POWER else shift / (values + shift)
    return np.where(pairs.remote, 0.0, values) if pairs.snapshot.destinations.remote.any() else values
