"""The negative binomial distribution of a count around its mean, for counts of which only a range is known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

MIN_LOG_MEAN, MAX_LOG_MEAN = -30.0, 30.0
GRID_STEP = 0.05  # of the log means at which functions are evaluated
_GRID_SIZE = round((MAX_LOG_MEAN - MIN_LOG_MEAN) / GRID_STEP) + 1
_TINY = 1e-280  # Smaller probabilities have lost their digits.

OfRange = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # a function of log mean, low and high


class CountDistribution(NamedTuple):
    """A negative binomial distribution with variance = (1 + ``clumping``) × mean + ``spread`` × mean².

    ``clumping`` is for people who travel together, as households do, and ``spread`` for pairs that differ in ways that
    the mean does not describe. Real flows have both, and with only one their zeros are far off.

    The methods take arrays. ``low`` and ``high`` are whole numbers, and belong to the range.
    """

    clumping: float
    spread: float

    def _size_and_odds(self, log_mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The r and q of P(y) = Γ(y + r) / (Γ(r) y!) × q^y / (1 + q)^(y + r), whose mean is r q."""
        mean = np.exp(log_mean)
        odds = self.clumping + self.spread * mean
        return mean / odds, odds

    def log_probability(self, log_mean: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """log P(low ≤ y ≤ high). A value that is known exactly need not be whole."""
        size, odds = self._size_and_odds(log_mean)
        result, wide = _log_density(size, odds, low), high > low
        size, odds, low, high = (values[wide] for values in (size, odds, low, high))
        within = _between(size, odds, low, high)
        # Far out in a tail, nearly all of the probability is at one end of the range.
        at_end = np.maximum(result[wide], _log_density(size, odds, high))
        result[wide] = np.where(within > _TINY, np.log(np.maximum(within, _TINY)), at_end)
        return result

    def expected(self, log_mean: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """E[y | low ≤ y ≤ high], by the identity y P(y; r) = mean × P(y - 1; r + 1)."""
        (size, odds), mean = self._size_and_odds(log_mean), np.exp(log_mean)
        within, shifted = _between(size, odds, low, high), _between(size + 1, odds, low - 1, high - 1)
        return np.clip(np.where(within > _TINY, mean * shifted / np.maximum(within, _TINY), mean), low, high)

    def quantile(self, log_mean: np.ndarray, low: np.ndarray, high: np.ndarray, share: np.ndarray) -> np.ndarray:
        """The least k with P(y ≤ k | low ≤ y ≤ high) ≥ ``share``, by bisection."""
        target = np.log(share) + Grid(log_mean, low, high).values(self.log_probability)
        first, last, trial = low.copy(), high.copy(), low  # Most counts are at the low end, so that is tried first.
        while len(at := np.flatnonzero(first < last)):
            reached = Grid(log_mean[at], low[at], trial[at]).values(self.log_probability) >= target[at]
            first[at], last[at] = np.where(reached, first[at], trial[at] + 1), np.where(reached, trial[at], last[at])
            trial = np.floor((first + last) / 2)
        return first


def _log_density(size: np.ndarray, odds: np.ndarray, count: np.ndarray) -> np.ndarray:
    from scipy.special import betaln

    ways = -betaln(size, count + 1) - np.log(size + count)
    return np.asarray(ways - count * np.log1p(1 / odds) - size * np.log1p(odds))


def _between(size: np.ndarray, odds: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """P(low ≤ y ≤ high), as a difference of lower tails or of upper ones, whichever keeps its digits."""
    from scipy.special import betainc

    is_above = low > size * odds
    chance = np.where(is_above, odds, 1.0) / (1 + odds)

    def tail(count: np.ndarray) -> np.ndarray:
        """P(y ≥ count) where the range is above the mean, and else P(y < count)."""
        some = np.maximum(count, 1)
        return np.where(count > 0, betainc(np.where(is_above, some, size), np.where(is_above, size, some), chance), 0)

    return np.asarray(np.abs(tail(high + 1) - tail(low)))


class Grid:
    """Evaluates a function of many cells at few points.

    Millions of cells share a few ranges. So the function is evaluated once for each range and point on a grid of log
    means, and a parabola through the three nearest points gives each cell's value.
    """

    def __init__(self, log_mean: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        position = (np.clip(log_mean, MIN_LOG_MEAN, MAX_LOG_MEAN) - MIN_LOG_MEAN) / GRID_STEP
        node = np.rint(position)
        (low_number, _), (high_number, highs) = pd.factorize(low), pd.factorize(high)
        key = (low_number.astype(np.int64) * len(highs) + high_number) * _GRID_SIZE + node.astype(np.int64)
        self._point, keys = pd.factorize(key)
        cell = np.empty(len(keys), np.int64)  # one for each point
        cell[self._point] = np.arange(len(key))
        self._log_mean, self._low, self._high = MIN_LOG_MEAN + GRID_STEP * node[cell], low[cell], high[cell]
        self._offset = position - node

    def values_and_slopes(self, function: OfRange) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's value, and its derivative by the log mean."""
        before, at, after = (function(self._log_mean + GRID_STEP * k, self._low, self._high) for k in (-1, 0, 1))
        slope, bend = ((after - before) / 2)[self._point], (after - 2 * at + before)[self._point] * self._offset
        return at[self._point] + (slope + bend / 2) * self._offset, (slope + bend) / GRID_STEP

    def values(self, function: OfRange) -> np.ndarray:
        """Each cell's value."""
        return self.values_and_slopes(function)[0]
