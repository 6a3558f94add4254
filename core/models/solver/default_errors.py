"""The default standard errors, which hold their level when places differ in ways that the terms do not describe.

They are clustered by origin and by destination, as in ``inference``. The plain formula is too small where the places
are few, or where a few hold most of the flow, and its variance can even be negative. So three things are changed:

- Each place's score is divided by 1 - its leverage, which approximates leaving the place out, as the jackknife does.
- A variance is the greatest of the two-way one and its three parts.
- Intervals use Student's t, with degrees of freedom that follow the effective number of places.
"""

import numpy as np

from ...data import ratio
from .counts import FitCounts, small_sample_factor
from .inference import partialled
from .scores import Scores
from .solver import Solver

FULL_LEVERAGE = 0.999  # Above this a place has a parameter to itself, and so no score left to correct.
MIN_EFFECTIVE_PLACES = 5  # Unequal weights count the places down to this and no further.
RANK_TOLERANCE = 1e-9


def variances(solver: Solver, counts: FitCounts, transform: np.ndarray) -> np.ndarray:
    """The variances of ``transform`` times the free coefficients, or NaN where there are too few observations."""
    if not solver.free.any():
        return np.zeros(0)
    reduced = partialled(solver)
    bread = transform @ reduced.inverse()[0]
    products, pair_count, by_place = Scores(solver, reduced.projections).summed("both")
    pair = np.diag(bread @ products @ bread.T) * small_sample_factor(counts, pair_count or counts.observations)
    origin, destination = (
        np.square(bread @ by_place[side] / (1 - _leverages(solver, side))).sum(axis=1) for side in (0, 1)
    )
    return np.max([origin + destination - pair, origin, destination, pair], axis=0)


def degrees_of_freedom(solver: Solver, counts: FitCounts) -> float:
    """The least, over both sides, of the places less that side's terms, and of their effective number; less one.

    With W the places' weights in the fit, that number is (sum of W)^2 / (sum of W^2). A side with one place is not
    clustered by, and does not count.
    """
    limits: list[float] = [counts.observations - counts.parameters]
    for side, places in enumerate(counts.places):
        if places > 1:
            weights = solver.state.hessian.weights[side].sum(axis=0)
            effective = max(1 / np.square(weights / weights.sum()).sum(), MIN_EFFECTIVE_PLACES)
            limits.append(min(places - _own_terms(solver, side).sum(), effective) - 1)
    return max(min(limits), 1)


def _slopes(solver: Solver) -> np.ndarray:
    """Which terms are free, other than the intercept."""
    return solver.free & ((np.arange(len(solver.free)) > 0) | any(solver.design.has_effects))


def _own_terms(solver: Solver, side: int) -> np.ndarray:
    """Which of the ``_slopes`` belong to the places of one side."""
    own = np.zeros_like(solver.free)
    own[solver.design.place_terms[side]] = True
    return own & _slopes(solver)


def _leverages(solver: Solver, side: int) -> np.ndarray:
    """By free term and place of one side, the share of the place's score that the fit has absorbed.

    For a term that also varies within a place, the side's own terms are left out of the leverage. They absorb a
    place's level, and not how its flows are spread. A place with an effect of its own has no level left to absorb.
    """
    slopes = _slopes(solver) & (not solver.design.has_effects[side])
    others = slopes & ~_own_terms(solver, side)
    leverages = np.where(others[:, None], _hat_values(solver, side, others), _hat_values(solver, side, slopes))
    return np.where(leverages < FULL_LEVERAGE, leverages, 0.0)[solver.free]


def _hat_values(solver: Solver, side: int, terms: np.ndarray) -> np.ndarray:
    """Each place's leverage in a weighted regression on ``terms`` and a constant, as if it were one observation.

    That is W / (sum of W) + W d' S^-1 d, where W is its weight, d its terms' weighted means less those of all pairs,
    and S the terms' centred sums of squares and products.
    """
    hessian = solver.state.hessian
    weights, sums = hessian.weights[side].sum(axis=0), hessian.cross[side][terms].sum(axis=1)
    means = sums.sum(axis=1) / weights.sum()
    squares = hessian.gram[np.ix_(terms, terms)] - np.outer(means, means) * weights.sum()
    scale = ratio(1, np.sqrt(np.abs(np.diag(squares))), otherwise=0.0)[:, None]  # so that units do not matter
    departures = (ratio(sums, weights, otherwise=0.0) - means[:, None]) * scale
    inverse = np.linalg.pinv(squares * scale * scale.T, RANK_TOLERANCE)
    return weights / weights.sum() + weights * (departures * (inverse @ departures)).sum(axis=0)
