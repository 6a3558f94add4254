"""Learns how strongly near destinations compete from one period, in which none has to open or close.

In a nested logit model with λ = 1 - σ, the attraction A that a destination shows in the flows is::

    log A_j = constant + slope × log mass_j + σ × log(A_j / sum over k of K_jk × A_k) + appeal_j

where K is 1 within its nest and 0 outside, so the ratio is its share of its nest. This is the inversion of Berry
(1994), RAND Journal of Economics 25(2). Nests are not known, so K is the ``nearness`` of two places, for each of
several reaches.

A is on both sides, so least squares would overstate σ. With normal appeals, the log-likelihood has the further term
log(1 - σ) × the sum of (1 - share), which is the log of the Jacobian determinant where nests are separate.
"""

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
REACHES, REACH_RANK = 2.0 ** np.arange(-7, -1.4, 0.25), 8
STRENGTHS = np.arange(96) / 100  # the values of σ to try
NOISY_COUNT = 20  # A total of this many of the smallest flow has as much chance in it as appeal, and half the weight.
MIN_APPEAL = 0.01  # Smaller errors in log A may be those of its own fit.
# Differences in log-likelihood. The usual 2 of a test at 5% would be too little for the best of many reaches.
MIN_EVIDENCE = 3.0
CLEAR_STRENGTH = 0.5  # Flows that are evidence against this show that σ is small. Others show nothing.


def learn_substitution(period: PeriodFlows, pull_model: PullModel) -> Substitution:
    """What a period's flows show of substitution, and the default for the rest.

    Stations get the default. They are built closer together where there is more demand, which hides that they share it.
    """
    stations = are_stations(period)
    by_reach = {} if stations else _evidence(period, pull_model)
    if not by_reach:
        return Substitution.default(stations)
    reach = max(by_reach, key=lambda reach: by_reach[reach].max())
    if by_reach[reach].max() > MIN_EVIDENCE:
        strength = float(STRENGTHS[by_reach[reach].argmax()])
        sources = dict.fromkeys(("strength", "reach"), CROSS_SECTION)
        return Substitution(strength=strength, reach=reach, reach_in_km=True, sources=sources)
    is_small = np.interp(CLEAR_STRENGTH, STRENGTHS, by_reach[max(by_reach)]) < -MIN_EVIDENCE
    return Substitution(sources={"strength": CROSS_SECTION} if is_small else {})


def _evidence(period: PeriodFlows, pull_model: PullModel) -> dict[float, np.ndarray]:
    """By reach, the log-likelihood of each of ``STRENGTHS``, less that of 0. It is empty for too few places."""
    places, sample = period.snapshot.destinations, Sample.of(period, pull_model)
    totals = np.bincount(sample.place, sample.observed, len(places))
    points, placed = points_of(places)
    used = placed & (totals > 0)
    if used.sum() < MIN_PLACES:
        return {}
    log_mass = np.log(places.mass[used] / np.median(places.mass[used]))
    attraction = np.log(_balancing_factors(sample, totals)[used]) + pull_model.mass_exponent * log_mass
    weights = totals[used] / (totals[used] + NOISY_COUNT * sample.observed[sample.observed > 0].min())
    distance, neighbour = nearest(points[used], points[used], MAX_NEIGHBOURS)
    relative = factor(attraction[neighbour] - attraction[:, None])  # A_k / A_j
    design = np.sqrt(weights)[:, None] * np.column_stack([np.ones(len(weights)), log_mass])

    def unexplained(values: np.ndarray) -> np.ndarray:
        """The weighted residuals of a regression on mass."""
        values = np.sqrt(weights) * values
        return np.asarray(values - design @ np.linalg.lstsq(design, values, rcond=None)[0])

    def log_likelihood(reach: float) -> np.ndarray:
        share = 1 / (nearness(distance, reach, in_centres=True) * relative).sum(axis=1)
        appeal = unexplained(attraction) - STRENGTHS[:, None] * unexplained(np.log(share))
        variance = np.square(appeal).mean(axis=1) + MIN_APPEAL**2
        return np.asarray(np.log1p(-STRENGTHS) * (1 - share).sum() - len(share) / 2 * np.log(variance / variance[0]))

    scale = np.median(distance[:, REACH_RANK])
    return {float(reach): log_likelihood(reach) for reach in scale * REACHES} if scale > 0 else {}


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
