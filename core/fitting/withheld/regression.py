"""The censored regression from which one period's withheld counts are filled in.

A row of the table is a count with the ``CountDistribution`` around::

    log mean = terms · coefficients + origin's effect + destination's effect

A published row adds the logarithm of its probability to the likelihood, and a withheld one that of its range. The terms
are the places' and the pairs' own, and a decay that may bend, so that the estimates owe little to the form of the model
that is then fitted on them. The effects have a normal prior, since a place may have nothing but withheld counts.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data import SIDES, Cells, Pairs, PeriodFlows, Places, Withheld, hash_to_unit_interval
from ...runtime import checkpoint
from .counts import CountDistribution, Grid

BENDS = 0.25, 0.5, 0.75  # The decay may bend at these quantiles of the log distances of the published flows.
EFFECT_SD, COEFFICIENT_SD, LOG_DISPERSION_SD = 1.0, 5.0, 3.0  # of the priors. Coefficients are of standardised terms.
SAMPLE_ROWS = 150_000  # about how many rows that are above zero the fit takes at most, and how many others
UNIFORM_SHARE = 0.3  # of the sample of those others. The rest favours near and busy places, which tell most.
ROUGH_DECAY = -1.5  # the power of distance by which it does
ZERO_INFORMATION = 0.05  # roughly what a row that may be zero tells, beside one that is not. It only scales the search.
MAX_ITERATIONS, TOLERANCE = 200, 1e-6  # The tolerance is a share of the log-likelihood.
DIFFERENCE_STEP = 1e-4  # for the derivatives by the log dispersions
LOG_DISPERSION_LIMIT = 20.0
SAMPLE_SALT = -1000  # Negative salts belong to no split of the data.


class Sample(NamedTuple):
    """Rows of a period, with their ranges in its unit. ``weight`` is the inverse of the chance of being drawn."""

    i: np.ndarray
    j: np.ndarray
    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class CensoredRegression:
    """A fitted regression. Its means are in the period's unit."""

    bends: np.ndarray  # log distances
    coefficients: np.ndarray  # of the terms as ``_terms`` gives them
    effects: tuple[np.ndarray, np.ndarray]  # the origins', and the destinations'
    counts: CountDistribution

    def log_mean(self, pairs: Pairs) -> np.ndarray:
        """The logarithm of the mean of a row of each pair."""
        result = self.effects[0][pairs.i] + self.effects[1][pairs.j]
        for coefficient, values in zip(self.coefficients, _terms(pairs, self.bends), strict=True):
            result += coefficient * values
        return np.asarray(result)


def _terms(pairs: Pairs, bends: np.ndarray) -> list[np.ndarray]:
    """The intercept and the other explanatory variables. Each broadcasts to the pairs."""
    snapshot = pairs.snapshot
    terms = [np.ones(1), pairs.log_distance, *(np.maximum(pairs.log_distance - bend, 0) for bend in bends)]
    for side in SIDES:
        terms += [values[pairs.end(side)] for values in snapshot.side(side).terms(side).values()]
    # Large places reach farther. Without that, the long trips between them would be ascribed to small places too.
    origin, destination = (_relative_log_mass(snapshot.side(side))[pairs.end(side)] for side in SIDES)
    distance = pairs.log_distance - bends.sum() / len(BENDS)
    terms += [origin * distance, destination * distance, origin * destination]
    terms += [pairs.lookup(table) for table in snapshot.travel_costs.attributes.values()]
    return [*terms, pairs.intrazonal] if snapshot.intrazonal else terms


def _relative_log_mass(places: Places) -> np.ndarray:
    log_mass = np.log(places.mass)
    return np.asarray(log_mass - log_mass.mean())


def in_units(cells: Cells, unit: float) -> Cells:
    """``cells`` in multiples of ``unit``. The ends of a range are whole numbers."""
    low, high = (np.where(cells.is_withheld, np.rint(end / unit), end / unit) for end in (cells.low, cells.high))
    return cells._replace(low=low, high=high)


def draw_sample(period: PeriodFlows, withheld: Withheld) -> Sample:
    """The usable rows of a period, or a weighted sample if they are many."""
    snapshot = period.snapshot
    origins, destinations = (np.sqrt(period.totals(side) + withheld.unit) for side in SIDES)

    def rows(block: Pairs) -> tuple[Cells, np.ndarray]:
        """A block's rows, and how much each is favoured."""
        cells = in_units(withheld.cells(block, period.usable(block)), withheld.unit)
        favour = origins[block.i] * destinations[block.j] * np.exp(ROUGH_DECAY * block.log_distance)
        return cells, favour.take(cells.at)

    def sums(block: Pairs) -> list[float]:
        cells, favour = rows(block)
        return [np.count_nonzero(cells.low > 0), np.count_nonzero(cells.low == 0), favour[cells.low == 0].sum()]

    above_zero, others, all_favour = np.maximum(np.sum(list(snapshot.map(sums)), axis=0), np.finfo(float).eps)

    def draw(block: Pairs) -> Sample:
        cells, favour = rows(block)
        share = UNIFORM_SHARE / others + (1 - UNIFORM_SHARE) * favour / all_favour if others > SAMPLE_ROWS else 1.0
        chance = np.minimum(SAMPLE_ROWS * np.where(cells.low > 0, 1 / above_zero, share), 1.0)
        drawn = hash_to_unit_interval(block.codes.take(cells.at), SAMPLE_SALT) < chance
        cells = cells.select(drawn)
        return Sample(*block.ends(cells.at), cells.low, cells.high, cells.repeats / chance[drawn])

    return Sample(*map(np.concatenate, zip(*snapshot.map(draw), strict=True)))


def fit_regression(period: PeriodFlows, sample: Sample) -> CensoredRegression:
    """The regression with the greatest posterior probability, by L-BFGS."""
    from scipy.optimize import minimize

    posterior = _Posterior(period, sample)
    options = {"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE}
    found = minimize(posterior.loss, posterior.start, jac=True, method="L-BFGS-B", options=options)
    return posterior.regression(found.x)


class _Posterior:
    """The posterior of the regression, as a function of one vector in which it has about the same curvature every way.

    The vector holds the coefficients, the origins' effects, the destinations' effects, and the two log dispersions.
    """

    def __init__(self, period: PeriodFlows, sample: Sample) -> None:
        self.sample, snapshot = sample, period.snapshot
        distances = snapshot.pairs(period.flows).log_distance
        self.bends = np.quantile(distances, BENDS) if len(distances) else np.empty(0)
        terms = np.array(np.broadcast_arrays(*_terms(Pairs(snapshot, sample.i, sample.j), self.bends)), float)
        information = sample.weight * np.where(sample.low > 0, 1.0, ZERO_INFORMATION)

        centres, sizes = terms.mean(axis=1), np.where(np.ptp(terms, axis=1) > 0, terms.std(axis=1), 1.0)
        centres[0] = 0.0
        terms = (terms - centres[:, None]) / sizes[:, None]
        self.unstandardise = np.diag(1 / sizes)
        self.unstandardise[0] -= centres / sizes
        curvature = (terms * information) @ terms.T + np.eye(len(terms)) / COEFFICIENT_SD**2
        self.whitening = np.linalg.inv(np.linalg.cholesky(curvature))
        self.terms = self.whitening @ terms

        by_place = [np.bincount(end, information, size) for end, size in zip(sample[:2], snapshot.shape, strict=True)]
        self.prior_sd = np.r_[np.full(sum(snapshot.shape), EFFECT_SD), LOG_DISPERSION_SD, LOG_DISPERSION_SD]
        self.scale = (np.concatenate([*by_place, np.full(2, information.sum() / 10)]) + self.prior_sd**-2) ** -0.5
        self.origins = snapshot.shape[0]
        log_counts = np.log((sample.low + sample.high) / 2 + 0.5) - np.where(sample.low > 0, 0, 1)
        self.start = np.r_[self.terms @ (information * log_counts), np.zeros(len(self.scale))]

    def _split(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the standardised terms, and the other parameters."""
        count = len(self.terms)
        return vector[:count] @ self.whitening, vector[count:] * self.scale

    def regression(self, vector: np.ndarray) -> CensoredRegression:
        """The regression that a vector stands for."""
        coefficients, others = self._split(vector)
        effects = others[: self.origins], others[self.origins : -2]
        return CensoredRegression(self.bends, self.unstandardise @ coefficients, effects, _distribution(others[-2:]))

    def loss(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log posterior, and its gradient."""
        checkpoint()
        (coefficients, others), (i, j, low, high, weight) = self._split(vector), self.sample
        grid = Grid(vector[: len(self.terms)] @ self.terms + others[i] + others[self.origins + j], low, high)
        values, slopes = grid.values_and_slopes(_distribution(others[-2:]).log_probability)
        nudged = (grid.values(_distribution(others[-2:] + DIFFERENCE_STEP * k).log_probability) for k in np.eye(2))
        scores = weight * slopes
        by_place = np.bincount(i, scores, self.origins), np.bincount(j, scores, len(others) - 2 - self.origins)
        by_others = np.concatenate([*by_place, [weight @ (each - values) / DIFFERENCE_STEP for each in nudged]])
        penalty = (np.square(coefficients / COEFFICIENT_SD).sum() + np.square(others / self.prior_sd).sum()) / 2
        gradient = np.r_[
            self.whitening @ coefficients / COEFFICIENT_SD**2 - self.terms @ scores,
            (others / self.prior_sd**2 - by_others) * self.scale,
        ]
        return float(penalty - weight @ values), gradient


def _distribution(log_dispersions: np.ndarray) -> CountDistribution:
    return CountDistribution(*np.exp(np.clip(log_dispersions, -LOG_DISPERSION_LIMIT, LOG_DISPERSION_LIMIT)))
