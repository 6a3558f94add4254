"""What in the changes of totals says nothing of the future: places that open or close, and chance."""

from itertools import pairwise

import numpy as np

from ...data import ratio
from ...runtime import checkpoint
from .panel import Panel

OPENING_FACTOR = 10  # A rise of a place's share by more than this is its opening.
STANDARD_ERRORS = 1.5  # by which totals must change more than chance explains, before any of it counts as real


def since_opening(totals: np.ndarray) -> np.ndarray:
    """``totals`` by period (rows) and place (columns), with NaN before a place's last leap far above all its past.

    Until then it had no flow, or only stray records, which say nothing of its level.
    """
    shares = ratio(np.nan_to_num(totals), np.nansum(totals, axis=1, keepdims=True), otherwise=0)
    opens = shares[1:] > OPENING_FACTOR * np.maximum.accumulate(shares)[:-1]
    opens_later = np.logical_or.accumulate(opens[::-1])[::-1]
    return np.vstack([np.where(opens_later, np.nan, totals[:-1]), totals[-1]])


def with_last_rivals(totals: np.ndarray, panel: Panel) -> np.ndarray:
    """The destinations' ``totals`` by period (rows), as if they had always had the rivals of the last period.

    When destinations open or close, the share of an origin's flow that goes to the others changes by some factor. Each
    of those others' earlier totals are multiplied by the mean factor of its origins. So the shift is no trend.
    """
    adjusted, i, j = totals.copy(), panel.means.i, panel.means.j
    for earlier, later in pairwise(np.flatnonzero(panel.has_flow).tolist()):
        is_open = totals[[earlier, later]] > 0
        if (is_open[0] == is_open[1]).all():
            continue
        stays, before, now = is_open.all(axis=0)[j], panel.filled(earlier), panel.filled(later)
        share_before, share_now = (ratio(np.bincount(i, y * stays), np.bincount(i, y)) for y in (before, now))
        factor = np.where(share_now > 0, ratio(share_now, share_before, otherwise=1), 1)
        old, shifted = (np.bincount(j, y, totals.shape[1]) for y in (before, before * factor[i]))
        adjusted[:later] *= ratio(shifted, old, otherwise=1)
    return adjusted


def like_for_like(totals: np.ndarray) -> np.ndarray:
    """The sum of each period's (rows) ``totals``, as if the places (columns) had always been those of the last one.

    It is a chain index: each change is that of the places with flow both before and after. So a place that opens or
    closes is neither a trend in the sum nor a change in the others' shares of it. A period with no flow gets NaN.
    """
    sums = np.nansum(totals, axis=1)
    index = np.where(sums > 0, sums, np.nan)
    for later, earlier in pairwise(np.flatnonzero(sums > 0)[::-1]):
        both = (totals[later] > 0) & (totals[earlier] > 0)
        change = totals[later, both].sum() / totals[earlier, both].sum() if both.any() else sums[later] / sums[earlier]
        index[earlier] = index[later] / change
    return index[:, None]


def reliability(panel: Panel, place: np.ndarray, count: int) -> np.ndarray:
    """The share of each place's changes that is real, and not the sum of its pairs' chance changes.

    ``place`` gives each of the panel's pairs one of ``count`` places. With several, changes are taken net of the
    overall one. Let y be a place's flows and Δ their changes. Where real changes move all its pairs by one factor with
    variance τ², and chance moves each by itself, the expected value of (Σ Δ)² - Σ Δ² is τ² ((Σ y)² - Σ y²). Without
    real changes, its variance is 2 ((Σ Δ²)² - Σ Δ⁴). All places and periods give one τ², by the method of moments:

        reliability = τ² (Σ y)² / (τ² (Σ y)² + Σ Δ² - τ² Σ y²).
    """
    excess = excess_variance = weight = 0.0
    sums = np.zeros((3, count))  # of Σ Δ², Σ y² and (Σ y)² over the periods
    for rows in pairwise(np.flatnonzero(panel.has_flow)):
        checkpoint()
        flows = panel.flows[list(rows)]
        counted = np.flatnonzero(np.isfinite(flows).all(axis=0) & flows.any(axis=0))  # Other pairs add nothing.
        (before, now), own = flows.take(counted, axis=1).astype(float), place[counted]
        if count > 1 and before.any():
            before *= now.sum() / before.sum()
        squares = (now - before) ** 2
        terms = (before, now, squares, squares**2, ((before + now) / 2) ** 2)
        by_place = np.array([np.bincount(own, term, count) for term in terms])
        at = (by_place[:2] > 0).all(axis=0)
        total_before, total_now, squared_changes, fourth_powers, squared_flows = by_place[:, at]
        total = (total_before + total_now) / 2  # Dividing by it weighs each place's relative change by its size.
        excess += (((total_now - total_before) ** 2 - squared_changes) / total).sum()
        excess_variance += 2 * ((squared_changes**2 - fourth_powers).clip(0) / total**2).sum()
        weight += (total - squared_flows / total).sum()
        sums[:, at] += squared_changes, squared_flows, total**2
    variance = ratio(max(excess - STANDARD_ERRORS * np.sqrt(excess_variance), 0), weight, otherwise=0)
    squared_changes, squared_flows, squared_totals = sums
    real, chance = variance * squared_totals, (squared_changes - variance * squared_flows).clip(0)
    return ratio(real, real + chance, otherwise=0)
