"""Finding an allocation's decay from a known mean trip length.

The search works on the decay's steepness, which is positive and near 1 whatever the unit of the costs::

    decay_value = -steepness × decay_unit

``decay_unit`` is 1 for power decay. For exponential decay it is inversely proportional to a typical trip length.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from ...data import Snapshot, mean_distance
from ...errors import InputError
from ...models.huff import Allocator
from ...models.solver.balancing import Balanced
from ...runtime import checkpoint
from ...whatif.capacity import within_capacity

MAX_STEEPNESS = 64.0


def match_mean(model: Allocator, snapshot: Snapshot, target: float, capacity: np.ndarray | None = None) -> Allocator:
    """``model`` with the decay that gives trips a mean cost of ``target``, by Brent's method.

    With exponential decay and both constraints this is the Poisson maximum likelihood estimate. With a ``capacity``
    for each destination, the trips are those that remain once the overflow has moved on.
    """
    from scipy.optimize import brentq

    decay_unit = 1 / target if model.decay == "exponential" else 1.0
    last: Balanced | None = None

    @cache
    def gap(steepness: float) -> float:
        """The mean trip less the target. It falls as the decay gets steeper."""
        nonlocal last
        checkpoint(1 - 0.85 ** gap.cache_info().currsize)  # The number of steps is not known in advance.
        last = replace(model, decay_value=-steepness * decay_unit).balanced(snapshot, last)
        return mean_distance(last if capacity is None else within_capacity(snapshot, last, capacity), snapshot) - target

    unit = snapshot.travel_costs.unit
    if np.isnan(gap(0.0)):
        return model  # Nothing is in reach, which the result says.
    if gap(0.0) < -1e-9 * target:
        raise InputError(
            f"MEAN_DISTANCE is {target:g}, but even with no decay the mean trip is {target + gap(0.0):.6g} {unit}. "
            "Check its unit, MAX_DISTANCE and INTRAZONAL."
        )
    if gap(0.0) <= 1e-9 * target:
        return replace(model, decay_value=0.0)
    low, high = 0.0, 1.0
    while gap(high) > 0:
        if high >= MAX_STEEPNESS:
            raise InputError(
                f"MEAN_DISTANCE is {target:g}, but even the steepest decay gives a mean trip of "
                f"{target + gap(high):.6g} {unit}. Check its unit, and INTRAZONAL."
            )
        low, high = high, 2 * high
    return replace(model, decay_value=-decay_unit * brentq(gap, low, high, xtol=1e-10, rtol=1e-9))
