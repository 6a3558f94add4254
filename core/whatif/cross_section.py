"""Learns how strongly near destinations compete from one period, in which none has to open or close.

In a nested logit model with λ = 1 - σ, a destination's attraction is::

    log attraction_j = constant + a × log mass_j - σ × log(sum over k of K_jk × mass_k ** a)

where K is 1 within its nest and 0 outside. Nests are not known, so K is the ``nearness`` of two places. The attractions
are fitted to the flows, and this formula to the attractions, for each of several reaches.
"""

from typing import NamedTuple

import numpy as np

from ..data import PeriodFlows, ratio
from .neighbours import MAX_NEIGHBOURS
from .pull import PullModel, factor
from .sample import Sample
from .spacing import nearest, nearness, points_of
from .substitution import CROSS_SECTION, Substitution, are_stations

MIN_PLACES = 10
DECAY_STEPS, BALANCING_ROUNDS = 6, 20
MAX_DECAY_STEP = 0.2
# The reaches to try, as shares of the usual distance to a place's eighth nearest. A wider one would hold the whole
# district, and mistake a district with more places than it needs for competition between next-door neighbours.
REACHES, REACH_RANK = 2.0 ** np.arange(-7, -1.4, 0.5), 8
MASS_EXPONENTS = 2.0 ** np.arange(-1, 2.6, 0.125)  # The values of a to try, as multiples of that of the pull.
MIN_T_VALUE = 2.5  # More than the usual 2, because the best of many reaches is taken.
MAX_STANDARD_ERROR = 0.25  # With a larger one, the flows do not show that σ is small either.


class _Fit(NamedTuple):
    squared_error: float
    strength: float
    standard_error: float
    reach: float


def learn_substitution(period: PeriodFlows, pull_model: PullModel) -> Substitution:
    """What a period's flows show of substitution, and the default for the rest.

    Stations get the default. They are built closer together where there is more demand, which hides that they share it.
    """
    stations = are_stations(period)
    fit = None if stations else _best_fit(period, pull_model)
    if fit is not None and fit.strength > MIN_T_VALUE * fit.standard_error:
        sources = dict.fromkeys(("strength", "reach"), CROSS_SECTION)
        return Substitution(strength=min(fit.strength, 1.0), reach=fit.reach, reach_in_km=True, sources=sources)
    if fit is not None and fit.standard_error <= MAX_STANDARD_ERROR:
        return Substitution(sources={"strength": CROSS_SECTION})
    return Substitution.default(stations)


def _best_fit(period: PeriodFlows, pull_model: PullModel) -> _Fit | None:
    """The least-squares fit of this module's formula. None if there are too few places, or none has a neighbour."""
    places, sample = period.snapshot.destinations, Sample.of(period, pull_model)
    totals = np.bincount(sample.place, sample.observed, len(places))
    points, placed = points_of(places)
    used = placed & (totals > 0)
    if used.sum() < MIN_PLACES:
        return None
    log_mass = np.log(places.mass[used] / np.median(places.mass[used]))
    attraction = np.log(_balancing_factors(sample, totals)[used]) + pull_model.mass_exponent * log_mass
    # A small total is mostly noise, and a large one still has the place's own appeal in it.
    weights = totals[used] / (totals[used] + np.median(totals[used]))
    weights /= weights.sum()
    distance, neighbour = nearest(points[used], points[used], MAX_NEIGHBOURS)
    exponents = pull_model.mass_exponent * MASS_EXPONENTS if log_mass.any() else np.zeros(1)
    masses = np.exp(np.outer(log_mass, exponents))

    def centred(columns: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt(weights)[:, None] * (columns - weights @ columns))

    def fit(reach: float) -> _Fit | None:
        # Written as a slope on the place's own mass and σ on its crowding, the formula is linear for each a.
        crowding = np.log(np.einsum("jk,jka->ja", nearness(distance, reach), masses[neighbour]) / masses)
        own = centred(log_mass[:, None])
        y, x = (
            each - own * ratio(own.T @ each, own.T @ own, 0) for each in map(centred, (attraction[:, None], crowding))
        )
        spread = np.square(x).sum(axis=0)
        slopes = ratio((x * y).sum(axis=0), spread, otherwise=0)
        errors = np.square(y - x * slopes).sum(axis=0)
        best = errors.argmin()
        if spread[best] < 1e-6:
            return None
        standard_error = np.sqrt(errors[best] / (len(y) - 4) / spread[best])
        return _Fit(float(errors[best]), float(-slopes[best]), float(standard_error), float(reach))

    scale = np.median(distance[:, REACH_RANK])
    return min(filter(None, map(fit, scale * REACHES)), default=None) if scale > 0 else None


def _balancing_factors(sample: Sample, totals: np.ndarray) -> np.ndarray:
    """The factor on each place's pull with which it meets its total, by iterative proportional fitting.

    The pull was fitted without these factors, which biases its decay. So Newton's method refits the decay's steepness.
    """
    from scipy.sparse import csr_array

    source, place, observed, expected, log_decay = sample
    sent, factors = np.bincount(source, observed), np.ones(len(totals))
    for _ in range(DECAY_STEPS):
        matrix = csr_array((expected, (source, place)), (len(sent), len(totals)))
        for _ in range(BALANCING_ROUNDS):
            scale = ratio(sent, matrix @ factors, otherwise=0)
            factors = ratio(totals, scale @ matrix, otherwise=0)
        fitted = expected * scale[source] * factors[place]
        term = log_decay - ratio(np.bincount(source, fitted * log_decay), sent, otherwise=0)[source]
        step = ratio((observed - fitted) @ term, fitted @ term**2, otherwise=0)
        expected = expected * factor(np.clip(step, -MAX_DECAY_STEP, MAX_DECAY_STEP) * term)
    return factors
