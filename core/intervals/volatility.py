"""How much each place's total has varied, beside other places of its size. A steady place gets a narrower interval."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data import Places
from ..stored import Stored, file_keys
from .changes import Change
from .quantiles import trend_exponent

RECENT_CHANGES = 12
PRIOR_CHANGES = 4  # The belief that a place is like others of its size counts as this many changes.
MAX_RELATIVE_CHANGE = 10  # A change counts as at most this many times the mean, so that one leap decides nothing.


@dataclass(eq=False)
class Volatility(Stored):
    """The factor by which each place's own error, in logs, exceeds that of other places of its size."""

    FILE_KEYS = file_keys("keys factors")

    keys: np.ndarray
    factors: np.ndarray

    def of(self, places: Places) -> np.ndarray:
        """The factors of ``places``. A new place gets 1."""
        return places.align(self.keys, self.factors, 1.0)


def relative_changes(changes: list[Change], side: str, places: int) -> np.ndarray:
    """Each place's mean absolute change in its log share, over that of places of its size, and shrunk towards 1.

    With n changes, that is (PRIOR_CHANGES + Σ relative change) / (PRIOR_CHANGES + n).
    """
    sums, counts = np.full((2, places), float(PRIOR_CHANGES))
    for change in changes[-RECENT_CHANGES:]:
        totals = change.totals[side]
        log_changes = totals.log_ratios - totals.log_bias
        known = np.isfinite(log_changes)
        if not log_changes[known].any():
            continue
        log_size = np.log(totals.predicted[known])
        sizes = np.abs(log_changes[known]) * np.exp(trend_exponent(log_size, log_changes[known]) * log_size)
        sums[known] += np.minimum(sizes / sizes.mean(), MAX_RELATIVE_CHANGE)
        counts[known] += 1
    return np.asarray(sums / counts)
