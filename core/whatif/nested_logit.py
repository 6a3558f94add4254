"""The likelihood of one period's flows under a nested logit model with λ = 1 - σ, whose nests are centres of places.

It has two parts. The first is that of the attraction A which each destination shows in the flows::

    log A_j = constant + slope × log mass_j + σ × log(D_j / the sum of D in its centre) + appeal_j

D is a destination's total, and its *appeal* is the error term: what mass and centre leave unexplained. This is
the inversion of Berry (1994), RAND Journal of Economics 25(2). The flows are on both sides, so least squares would
overstate σ. With normal appeals, the log-likelihood has the further term log(1 - σ) × (places - centres), which is
the log of the Jacobian determinant.

The second is that of how each origin divides its flow between two places of one centre. That follows the decay to the
power θ = 1 / λ, where between lone places the power is 1. It needs no masses, and says more the looser centres are.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data import pair_codes, ratio
from .sample import Sample

STRENGTHS = np.arange(96) / 100  # the values of σ to try
MIN_APPEAL = 0.02  # the least standard deviation of the appeals, since log A is itself an estimate
# Trips may follow the cost to the centre (θ = 0), or ignore centres but for their attraction (θ = 1). Those powers are
# allowed for any σ, at this cost in log-likelihood.
OTHER_POWERS, OTHER_POWER_COST = (0.0, 1.0), 2.0
POWER_ERROR = 0.25  # of one pair's θ however large its flows, since the decay's form is not exact
POWER_PRIOR_SD, POWER_STEPS = 2.0, 4


class NearPairs(NamedTuple):
    """Pairs of near places, with the ``power`` θ of the decay by which origins choose between the two."""

    first: np.ndarray
    second: np.ndarray
    power: np.ndarray
    precision: np.ndarray  # 1 / the variance of ``power``

    @classmethod
    def of(cls, sample: Sample, first: np.ndarray, second: np.ndarray) -> NearPairs:
        """For each pair, a logistic regression of the first's share of an origin's flow on the gap in log decay.

        Newton's method runs with a weak prior, which is then taken out. The variance is the larger of the
        quasi-binomial and the sandwich estimates.
        """
        from scipy.special import expit

        pair, own, other = _shared_sources(sample, first, second)
        chosen, trips = sample.observed[own], sample.observed[own] + sample.observed[other]
        gap, grain = sample.log_decay[own] - sample.log_decay[other], sample.grain

        def sums(values: np.ndarray) -> np.ndarray:
            return np.bincount(pair, values, len(first))

        def centred(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            mean = ratio(sums(weights * gap), sums(weights), otherwise=0)
            return mean, gap - mean[pair]

        power, prior = np.ones(len(first)), grain / POWER_PRIOR_SD**2
        level = np.log((sums(chosen) + grain) / (sums(trips - chosen) + grain)) - centred(trips)[0]
        for _ in range(POWER_STEPS):
            share = expit(level[pair] + power[pair] * gap)
            residual, weight = chosen - trips * share, trips * share * (1 - share)
            mean, term = centred(weight)
            score, information, total = sums(residual * term), sums(weight * term**2), sums(weight)
            estimate = power + ratio(score, information, otherwise=0)
            step = np.clip((score - prior * (power - 1)) / (information + prior), -1, 1)
            power, level = power + step, level + np.clip(sums(residual) / (total + grain), -1, 1) - step * mean
        dispersion = ratio(sums(residual**2), total, otherwise=0)
        spread = np.maximum(np.maximum(dispersion, grain) * information, sums(np.square(residual * term)))
        precision = ratio(information**2, spread + np.square(POWER_ERROR * information), otherwise=0)
        return cls(first, second, estimate, precision)

    def gain(self, power: np.ndarray | float) -> np.ndarray:
        """Each pair's log-likelihood at ``power``, less that at 1."""
        return np.asarray(self.precision * (power - 1) * (self.power - (power + 1) / 2))


def _shared_sources(sample: Sample, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each source with flow to one of a pair of places: which pair, and the sample's rows for its two places."""
    from scipy.sparse import csr_array

    rows = csr_array((np.arange(len(sample.place)) + 1, (sample.place, sample.source)))
    own, other = rows[first].tocoo(), rows[second].tocoo()
    own_codes, other_codes = (pair_codes(each.row, each.col, rows.shape[1]) for each in (own, other))
    _, in_own, in_other = np.intersect1d(own_codes, other_codes, assume_unique=True, return_indices=True)
    pair, own_row, other_row = own.row[in_own], own.data[in_own] - 1, other.data[in_other] - 1
    has_flow = sample.observed[own_row] + sample.observed[other_row] > 0
    return pair[has_flow], own_row[has_flow], other_row[has_flow]


class NestedFit(NamedTuple):
    """The best σ for one division into centres, and what goes with it."""

    evidence: np.ndarray  # the log-likelihood of each of ``STRENGTHS``, less that of 0
    strength: float
    power: float  # θ
    expected: np.ndarray  # constant + slope × log mass
    variance: float  # of the appeals


@dataclass(eq=False)
class NestedLogit:
    """What the flows say of some places. ``attraction`` is log A, and ``weights`` are lower where it is noisy."""

    attraction: np.ndarray
    log_mass: np.ndarray
    totals: np.ndarray
    weights: np.ndarray
    pairs: NearPairs

    def fit(self, centre: np.ndarray) -> NestedFit:
        """Maximum likelihood, given the number of each place's centre."""
        of_centre, root = np.bincount(centre, self.totals)[centre], np.sqrt(self.weights)[:, None]
        design = np.column_stack([np.ones(len(centre)), self.log_mass])
        sides = np.column_stack([self.attraction, np.log(self.totals / of_centre)])
        explained = design @ np.linalg.lstsq(root * design, root * sides, rcond=None)[0]
        residuals, mixes = root * (sides - explained), np.array([np.ones(len(STRENGTHS)), -STRENGTHS])
        variance = (residuals.T @ residuals @ mixes * mixes).sum(axis=0) / len(centre) + MIN_APPEAL**2
        jacobian = np.log1p(-STRENGTHS) * (len(centre) - len(np.unique(centre)))

        first, second = self.pairs.first, self.pairs.second
        # The pairs of one centre tell much the same. With these weights they add up to the choice among all its places.
        weight = (centre[first] == centre[second]) * (self.totals[first] + self.totals[second]) / of_centre[first]
        precision = weight @ self.pairs.precision
        power = ratio(weight @ (self.pairs.precision * self.pairs.power), precision, otherwise=1)
        pooled = self.pairs._replace(power=power, precision=precision)
        powers = np.array(np.broadcast_arrays(1 / (1 - STRENGTHS), *OTHER_POWERS))
        of_pairs = pooled.gain(powers) - OTHER_POWER_COST * (np.arange(len(powers)) > 0)[:, None]

        log_likelihood = jacobian - len(centre) / 2 * np.log(variance) + of_pairs.max(axis=0)
        best = log_likelihood.argmax()
        return NestedFit(
            log_likelihood - log_likelihood[0],
            float(STRENGTHS[best]),
            float(powers[of_pairs[:, best].argmax(), best]),
            explained @ mixes[:, best],
            float(variance[best]),
        )
