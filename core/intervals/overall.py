"""How far the overall total of the flows may move, judged from its past alone. This needs no fit of a flow model.

The log of the total is taken as a Gaussian process (Rasmussen and Williams 2006, Gaussian Processes for Machine
Learning). Its change over a time h has the variance::

    scale² × ((1 - passing) × lasting(h) + passing)  +  chance²  +  seasonal² × season(h)
    lasting(h) = trend × h²  +  (1 - trend) × walk(h)
    season(h) = [h is not a whole number of years]  +  WAVE² × (1 - cos(2π h / a year))

- ``trend`` is the share of a lasting change that is steady growth or decline, at an unknown rate.
- ``walk(h)`` is the variance of the sum of a growth rate whose correlation fades as exp(-h / memory). It is 1 at h = 1.
  With a short memory that is a random walk, and with a longer one a boom or a slump goes on for some periods.
- ``passing`` is the share of a change that is gone a period later.
- ``chance`` is the change that the places' separate ups and downs would give the total if they shared nothing.
- ``season(h)`` gives each season a level of its own, on top of a yearly wave. A wave is flat at its trough, so a few
  like months in winter do not rule out a far busier summer.

Nothing is optimised, since a few periods cannot settle these values. Every combination of those below is a *candidate*,
and a forecast is the mixture of theirs, weighted by posterior probability. So the prior decides for a short series.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from ..data import SIDES
from .changes import Change, common_error
from .quantiles import MAX_LOG_RATIO

SCALES = np.geomspace(0.001, 1, 37)
# The prior has four kinds of series. A usual one has trends, booms and slumps. Its scale is on the high side for yearly
# totals, because a quiet year or two is often followed by a boom or a slump. A volatile one is a plain random walk,
# since such large moves seldom go on. The other two let a steady series, or any other, show itself quickly.
PRIOR_OF_USUAL, USUAL_SCALE, USUAL_SCALE_LOG_SD = 0.45, 0.09, 0.25
PRIOR_OF_VOLATILE, VOLATILE_SCALE, VOLATILE_SCALE_LOG_SD = 0.4, 0.22, 0.5
PRIOR_OF_NO_SHOCKS, PRIOR_OF_ANY_SCALE = 0.1, 0.05
TRENDS = (0.2, 0.5)  # equally likely
MEMORIES = (0.25, 1.0)  # in usual steps, and equally likely
NO_MEMORY = 0.01
PASSING = {0.0: 0.9, 0.9: 0.1}  # with their prior probabilities
SEASONAL_SDS = (0.0, 0.1, 0.3)  # equally likely, and only for months and quarters
WAVE = 3  # The sd of the yearly wave, as a multiple of that of a season's own level.

MIN_WEIGHT = 1e-7  # A less probable candidate is dropped.
TRIED_MARGINS = np.geomspace(1e-5, MAX_LOG_RATIO, 120)  # A margin is interpolated between these.


class Growth(NamedTuple):
    """A forecast of the change in the log of the total: a mixture of normal distributions, one for each candidate."""

    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    @property
    def mean(self) -> float:
        """The expected change."""
        return float(self.weights @ self.means)

    def margins(self, z: np.ndarray | float) -> np.ndarray:
        """How far from ``mean`` the change may be, with the probability that a standard normal has within ±``z``."""
        tried, offsets = TRIED_MARGINS[:, None], self.means - self.mean
        outside = (ndtr((offsets - tried) / self.sds) + ndtr((-offsets - tried) / self.sds)) @ self.weights
        return np.asarray(np.interp(-np.log(2 * ndtr(-z)), -np.log(outside.clip(1e-300)), TRIED_MARGINS))


class OverallTotal:
    """The series of the overall total, chained from like-for-like ``changes``. A year has ``seasons`` periods."""

    def __init__(self, changes: list[Change], seasons: int) -> None:
        self.times = np.array([changes[0].start, *(change.end for change in changes)] if changes else [0.0])
        self._log_totals = np.cumsum([0.0, *(common_error(change.totals) for change in changes)])
        self._chance_variance, self._seasons = _chance_variance(changes), seasons
        seasonal_sds = SEASONAL_SDS if seasons > 1 else [0.0]
        candidates = np.array(
            [
                (prior * PASSING[passing], *lasting, passing, seasonal_sd)
                for (lasting, prior), passing, seasonal_sd in product(_lasting_prior().items(), PASSING, seasonal_sds)
            ]
        )
        self._prior = candidates[:, 0]
        self._scale, self._trend, self._memory, self._passing, self._seasonal_sd = candidates.T[1:, :, None, None]

    def change(self, start: float, end: float) -> float:
        """The observed change in the log of the total between two times."""
        before, after = np.interp([start, end], self.times, self._log_totals)
        return float(after - before)

    def forecasts(self, start: float, leads: np.ndarray) -> list[Growth]:
        """The growth from the time ``start`` to each of ``leads`` after it, given the series up to ``start``.

        With y the earlier values less that at ``start``, K their covariance, and k their covariance with the growth::

            mean = k' K⁻¹ y      variance = prior variance - k' K⁻¹ k      log likelihood = -(y' K⁻¹ y + log |K|) / 2
        """
        past = self.times[self.times < start]
        values, past = np.array([self.change(start, time) for time in past]), past - start
        covariance, cross = self._covariance(past, past), self._covariance(past, leads)
        inverse = np.linalg.inv(covariance)
        weights = softmax(np.log(self._prior) - (inverse @ values @ values + np.linalg.slogdet(covariance)[1]) / 2)
        gain = inverse @ cross
        means, variances = values @ gain, self._variogram(0.0, leads)[:, 0] - (gain * cross).sum(axis=1)
        kept = weights > MIN_WEIGHT
        return [Growth(weights[kept], *each) for each in zip(means[kept].T, np.sqrt(variances[kept]).T, strict=True)]

    def _covariance(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each candidate, the covariances of the changes from the time 0 to the times ``rows`` and ``columns``."""
        rows, variogram = rows[:, None], self._variogram
        return np.asarray(variogram(0.0, rows) + variogram(0.0, columns) - variogram(rows, columns)) / 2

    def _variogram(self, starts: np.ndarray | float, ends: np.ndarray) -> np.ndarray:
        """For each candidate, the variance of the change between two times: the formula at the top of this module."""
        lags = np.abs(ends - starts)
        summed, in_one_step = (lag / self._memory + np.expm1(-lag / self._memory) for lag in (lags, 1.0))
        lasting = self._trend * lags**2 + (1 - self._trend) * summed / in_one_step
        shocks = self._scale**2 * ((1 - self._passing) * lasting + self._passing)
        part_of_year = (np.round(ends) - np.round(starts)) % self._seasons / self._seasons
        seasonal = self._seasonal_sd**2 * ((part_of_year > 0) + WAVE**2 * (1 - np.cos(2 * np.pi * part_of_year)))
        return np.asarray((shocks + self._chance_variance + seasonal) * (lags > 0))


def _lasting_prior() -> dict[tuple[float, float, float], float]:
    """The prior probability of each scale, trend and memory."""

    def log_normal(median: float, log_sd: float) -> np.ndarray:
        return np.asarray(softmax(-0.5 * (np.log(SCALES / median) / log_sd) ** 2))

    with_trend = PRIOR_OF_USUAL * log_normal(USUAL_SCALE, USUAL_SCALE_LOG_SD) + PRIOR_OF_ANY_SCALE / len(SCALES)
    with_trend[0] += PRIOR_OF_NO_SHOCKS
    by_shape = {shape: with_trend / (len(TRENDS) * len(MEMORIES)) for shape in product(TRENDS, MEMORIES)}
    by_shape[0.0, NO_MEMORY] = PRIOR_OF_VOLATILE * log_normal(VOLATILE_SCALE, VOLATILE_SCALE_LOG_SD)
    return {
        (scale, *shape): prior
        for shape, priors in by_shape.items()
        for scale, prior in zip(SCALES, priors, strict=True)
        if prior > MIN_WEIGHT
    }


def _chance_variance(changes: list[Change]) -> float:
    """The variance of the total's change if places changed independently: Σ (change in a place's share)².

    It is the median over the periods, on the side where that is larger.
    """

    def in_period(change: Change, side: str) -> float:
        before, after = (totals / max(totals.sum(), 1e-300) for totals in change.totals[side])
        return float(np.square(after - before).sum())

    return max(float(np.median([in_period(change, side) for change in changes] or 0.0)) for side in SIDES)
