"""Days whose flows go elsewhere than those of like days, as on a holiday."""

import numpy as np

from ...data import ratio

NEIGHBOURS = 6  # the nearest like days, whose median a day is compared with
USUAL_RANGE = 1.5  # A day within this many times the median distance from that counts in full.
_TINY = 1e-6


def typicality(totals: np.ndarray, days: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """A weight from 0 to 1 for each of some ``days``, from the places' ``totals`` (columns) on them.

    With d the share of a day's flow that is at other places than on the nearest days of its kind, the weight is
    min(1, (``USUAL_RANGE`` × median d of that kind / d)⁴). Only places that had flow on most of those days count.
    """
    shares, weights = ratio(totals, totals.sum(axis=1, keepdims=True), otherwise=0), np.ones(len(days))
    for kind in np.unique(kinds):
        alike = np.flatnonzero((kinds == kind) & shares.any(axis=1))
        if len(alike) < 4:
            continue
        nearest = (
            alike[np.argsort(np.abs(days[alike] - day), kind="stable")[1 : NEIGHBOURS + 1]] for day in days[alike]
        )
        distances = np.array(
            [distance(shares[at], np.median(shares[others], axis=0)) for at, others in zip(alike, nearest)]
        )
        limit = USUAL_RANGE * np.median(distances) + _TINY
        weights[alike] = (limit / np.maximum(distances, limit)) ** 4
    return weights


def distance(shares: np.ndarray, usual: np.ndarray) -> float:
    """The share of a day's flow that is at other places than on a ``usual`` day, among those with flow on that."""
    shares = shares * (usual > 0)
    return float(np.abs(ratio(shares, shares.sum(), otherwise=0) - ratio(usual, usual.sum(), otherwise=0)).sum() / 2)
