"""Standard errors, by the sandwich formula: covariance = bread meat bread.

The bread is the inverse of the information matrix. The meat is the sum over clusters of s s', where s is the sum of a
cluster's scores. The place effects are partialled out of both (the Frisch-Waugh-Lovell theorem), so the matrices have a
row only for each coefficient. Two-way clustering follows Cameron, Gelbach and Miller (2011), Journal of Business &
Economic Statistics 29(2).
"""

import numpy as np

from .counts import FitCounts, small_sample_factor
from .design import Tolerance
from .scores import Scores
from .solver import Solver
from .step import ReducedSystem

PROJECTION_TOLERANCE = Tolerance(small=1e-8, large=2e-5)


def partialled(solver: Solver) -> ReducedSystem:
    """The equations of a finished fit's free coefficients, with the effects partialled out."""
    return solver.system.reduce(solver.state, solver.free, PROJECTION_TOLERANCE.of(solver.design))


def covariance(solver: Solver, kind: str, counts: FitCounts, variance: float) -> np.ndarray:
    """The covariance of the free coefficients, or NaN where there are too few observations to give one.

    ``variance`` scales the ``classical`` kind. Each clustering gets its ``small_sample_factor``. ``robust`` has one
    observation to a cluster, and ``both`` is origin + destination - pair.
    """
    reduced = partialled(solver)
    bread, _ = reduced.inverse()
    if kind == "classical" or not len(bread):
        return bread * variance
    products, pair_count, by_place = Scores(solver, reduced.projections).summed(kind)
    origin, destination = (
        sums @ sums.T * small_sample_factor(counts, count) for sums, count in zip(by_place, counts.places, strict=True)
    )
    pair = products * small_sample_factor(counts, pair_count or counts.observations)
    meat = {"origin": origin, "destination": destination, "both": origin + destination - pair}.get(kind, pair)
    return bread @ meat @ bread
