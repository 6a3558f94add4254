"""How far observed values fell from held-out predictions, by the size of the prediction.

This is split conformal prediction (Lei et al. 2018; see ``__init__.py``) within bands of predicted size. With Q(p) the
p-quantile of observed / predicted among held-out predictions of about the same size, the interval at a ``level`` is::

    predicted × Q((1 - level) / 2)   to   predicted × Q((1 + level) / 2)

That ratio has no unit and keeps an observed zero at zero, so it serves counts and fractional flows alike.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..stored import Stored, file_keys

NORMAL = NormalDist()
# The level is chosen only when predicting, so a model file holds the quantiles at all of these probabilities.
Z_SCORES = np.linspace(-4, 4, 81)
PROBABILITIES = np.array([NORMAL.cdf(z) for z in Z_SCORES])

MIN_PAIRS_PER_BAND, MIN_PLACES_PER_BAND = 200, 80
MIN_BAND_WIDTH = np.sqrt(2)  # the ratio of a band's largest prediction to its smallest
BAND_ENDS, BAND_MIDDLE = (0.15, 0.85), 0.5  # as quantiles of the band's sizes
COUNT_EXPONENT = 0.5  # The relative error of a Poisson count falls as size ** -0.5.
MIN_TREND_SHARE, MIN_TREND_COUNT = 0.8, 20  # of a band's errors, that must be usable to fit a trend with size
LOG_OF_ZERO, MAX_LOG_RATIO = -1e12, 30.0  # These keep the arithmetic finite.

Bounds = tuple[np.ndarray, np.ndarray]  # lower and upper


@dataclass(eq=False)
class ErrorQuantiles(Stored):
    """A table of the quantiles of observed / predicted, with a row for each of some sizes of prediction."""

    FILE_KEYS = file_keys("log_sizes ratios at_zero count", smallest="min_predicted", grain="min_observed")

    log_sizes: np.ndarray  # the log of each row's size, ascending
    ratios: np.ndarray  # a row for each size, and a column for each of PROBABILITIES
    at_zero: np.ndarray  # the quantiles of what was observed where the prediction was zero
    count: int  # of the held-out values
    min_predicted: float  # the smallest of their predictions above zero
    min_observed: float  # the smallest of their observations above zero, such as 1 for counts

    @classmethod
    def of(
        cls, predicted: np.ndarray, observed: np.ndarray, min_per_band: int = MIN_PLACES_PER_BAND
    ) -> ErrorQuantiles | None:
        """The table for some held-out values, or None if fewer than three predictions are above zero.

        A band gives one row, at its middle. But a band that has to be wide to hold ``min_per_band`` values may have
        smaller relative errors at its large end. It then gives a row near each end, for which every error is first
        brought to that row's size: error × (its own size / the row's size) ** ``trend_exponent``.
        """
        positive = predicted > 0
        if np.count_nonzero(positive) < 3:
            return None
        at_zero = np.zeros(len(Z_SCORES)) if positive.all() else np.quantile(observed[~positive], PROBABILITIES)
        largest_first = np.argsort(-predicted[positive], kind="stable")
        log_size = np.log(predicted[positive][largest_first])
        with np.errstate(divide="ignore"):
            log_ratio = np.log(observed[positive][largest_first]) - log_size
        row_sizes, rows = [], []
        for band in _bands(log_size, min_per_band):
            exponent = trend_exponent(log_size[band], log_ratio[band])
            for row_size in np.unique(np.quantile(log_size[band], BAND_ENDS if exponent else BAND_MIDDLE)):
                rescaled = log_ratio[band] * np.exp(exponent * (log_size[band] - row_size))
                row_sizes.append(row_size)
                rows.append(np.exp(_conformal_quantiles(rescaled)))
        order = np.argsort(row_sizes)
        log_sizes, ratios = np.array(row_sizes)[order], np.array(rows, np.float32)[order]
        min_observed = float(observed[observed > 0].min()) if observed.any() else 0.0
        return cls(log_sizes, ratios, at_zero, len(predicted), float(predicted[positive].min()), min_observed)

    def bounds(self, predicted: np.ndarray, level: float, widening: float = 1.0) -> Bounds:
        """The central interval that should hold the share ``level`` of outcomes. It always holds the prediction.

        ``widening`` stretches the interval: the lower ratio is raised to that power, so that it stays above zero, and
        the upper ratio's excess over 1 is multiplied by it.
        """
        z = NORMAL.inv_cdf(0.5 + level / 2)
        low, high = (np.array([np.interp(tail, Z_SCORES, row) for row in self.ratios]) for tail in (-z, z))
        low, high = np.minimum(low, 1) ** widening, 1 + (np.maximum(high, 1) - 1) * widening
        # Between two rows the ratio is a geometric mean, so that a lower bound stays at zero while zeros are likely.
        log_size = np.log(np.maximum(predicted, 1e-300))
        margin_below = 1 - np.exp(np.interp(log_size, self.log_sizes, np.log(np.maximum(low, 1e-300))))
        margin_above = np.expm1(np.interp(log_size, self.log_sizes, np.log(high)))
        # Below the smallest row, relative errors are taken to grow as those of counts do.
        growth = np.exp(COUNT_EXPONENT * np.maximum(self.log_sizes[0] - log_size, 0))
        lower, upper = predicted * np.maximum(1 - growth * margin_below, 0), predicted * (1 + growth * margin_above)
        # A prediction far below all that were tested must not rule out the smallest flow that can be observed.
        upper = np.where(predicted < self.min_predicted / 2, np.maximum(upper, self.min_observed), upper)
        return lower, np.where(predicted > 0, upper, np.interp(z, Z_SCORES, self.at_zero) * widening)


def _bands(log_size: np.ndarray, min_per_band: int) -> list[slice]:
    """Cut descending sizes into runs that hold at least ``min_per_band`` values and span ``MIN_BAND_WIDTH``."""
    bands, start, count = [], 0, len(log_size)
    while start < count:
        wide_enough = int(np.searchsorted(-log_size, np.log(MIN_BAND_WIDTH) - log_size[start]))
        stop = max(start + min_per_band, wide_enough)
        stop = count if count - stop < min_per_band else stop  # A short remainder joins the last band.
        bands.append(slice(start, stop))
        start = stop
    return bands


def trend_exponent(log_size: np.ndarray, log_ratio: np.ndarray) -> float:
    """The k in |log(observed / predicted)| ∝ size ** -k, by least squares on the logs of both.

    It is kept between 0, for errors in proportion to size, and ``COUNT_EXPONENT``. It is 0 if the band has too many
    zeros or too few values, or if its sizes span less than a factor of e.
    """
    usable = np.isfinite(log_ratio) & (log_ratio != 0)
    if usable.mean() < MIN_TREND_SHARE or usable.sum() < MIN_TREND_COUNT or np.ptp(log_size[usable]) < 1:
        return 0.0
    slope = np.polyfit(log_size[usable], np.log(np.abs(log_ratio[usable])), 1)[0]
    return float(np.clip(-slope, 0, COUNT_EXPONENT))


def _conformal_quantiles(log_ratios: np.ndarray) -> np.ndarray:
    """The quantiles at ``PROBABILITIES`` of ``log_ratios``.

    The k-th smallest of n values stands at the probability k / (n + 1), which is the chance that one more value falls
    below it. The sample says nothing of a tail probability p below 1 / (n + 1). There the tails are taken to be
    exponential, so the most extreme error is multiplied by log(2p) / log(2 / (n + 1)). In the upper tail that error is
    the ratio's excess over 1, and in the lower tail it is the log of the ratio.
    """
    edge = 1 / (len(log_ratios) + 1)
    ordered = np.sort(np.maximum(log_ratios, LOG_OF_ZERO))
    quantiles = np.interp(PROBABILITIES, np.linspace(edge, 1 - edge, len(ordered)), ordered)
    tail_factor = np.maximum(np.log(2 * np.minimum(PROBABILITIES, 1 - PROBABILITIES)) / np.log(2 * edge), 1)
    upper_tail = np.log1p(np.expm1(np.clip(quantiles, 0, MAX_LOG_RATIO)) * tail_factor)
    return np.where(quantiles > 0, upper_tail, quantiles * tail_factor)
