"""The area under the ROC curve (AUC): how well predictions tell the pairs that have any flow from those that have none.

It is the chance that a pair with flow has a higher prediction than a pair without, where a tie counts half. See Hanley
and McNeil (1982), Radiology 143(1), doi:10.1148/radiology.143.1.7063747. It depends on the order of all predictions, so
unlike the other metrics it does not follow from a few sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data import ratio

MAX_EXACT_PAIRS = 200_000  # Of more pairs, predictions that agree to within 1% count as tied.
_DROPPED_BITS = 16  # of a float32's 23 bits of fraction, which leaves 128 levels for each doubling


@dataclass(frozen=True, eq=False)
class RocCounts:
    """How many pairs with flow, and how many without, have each level of one model's prediction."""

    levels: np.ndarray  # distinct and ascending
    with_flow: np.ndarray
    without_flow: np.ndarray

    @classmethod
    def exact(cls, with_flow: np.ndarray, without_flow: np.ndarray) -> Self:
        """Of the predictions for the two kinds of pair. Each distinct prediction is a level."""
        has_flow = np.repeat([1.0, 0.0], [len(with_flow), len(without_flow)])
        return cls.summed(np.r_[with_flow, without_flow], has_flow, 1 - has_flow)

    @classmethod
    def binned(cls, with_flow: np.ndarray, without_flow: np.ndarray) -> Self:
        """As ``exact``, with no sort and in little memory. The levels are those of ``bin_of``."""
        bins = bin_of(with_flow), bin_of(without_flow)
        size = 1 + max(each.max(initial=0) for each in bins)
        counts = [np.bincount(each, minlength=size) for each in bins]
        levels = np.flatnonzero(counts[0] + counts[1])
        return cls(levels, counts[0][levels], counts[1][levels])

    @classmethod
    def unknown(cls) -> Self:
        """Of pairs that may or may not have flow. The AUC of any counts that are joined with these is NaN."""
        return cls(np.zeros(1, np.intp), np.full(1, np.nan), np.full(1, np.nan))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The counts of all ``parts`` together."""
        if len(parts) == 1:
            return parts[0]
        return cls.summed(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    @classmethod
    def summed(cls, levels: np.ndarray, with_flow: np.ndarray, without_flow: np.ndarray) -> Self:
        """Of counts or weights whose ``levels`` are in any order, and may repeat."""
        levels, at = np.unique(levels, return_inverse=True)
        return cls(levels, np.bincount(at, with_flow, len(levels)), np.bincount(at, without_flow, len(levels)))

    def auc(self) -> float:
        """The area under the curve, or NaN unless there are pairs of both kinds."""
        return float(self.auc_by_group(np.zeros(len(self.levels), np.intp), 1)[0])

    def auc_by_group(self, groups: np.ndarray, size: int) -> np.ndarray:
        """The area within each of ``size`` groups of levels, which ``groups`` gives in ascending order."""
        with_flow, without_flow = (np.bincount(groups, counts, size) for counts in (self.with_flow, self.without_flow))
        in_earlier_groups = np.cumsum(without_flow) - without_flow
        outranked = _count_below(self.without_flow) - in_earlier_groups[groups]
        return ratio(np.bincount(groups, self.with_flow * outranked, size), with_flow * without_flow)

    def placements(self, has_flow: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """For some of the pairs, the share of the pairs of the other kind that each is in the right order with.

        The mean over either kind of pair is the AUC. See DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44(3),
        doi:10.2307/2531595.
        """
        at = np.searchsorted(self.levels, levels).clip(max=len(self.levels) - 1)
        zeros_below = ratio(_count_below(self.without_flow), self.without_flow.sum())
        flows_above = 1 - ratio(_count_below(self.with_flow), self.with_flow.sum())
        return np.where(has_flow, zeros_below[at], flows_above[at])


def bin_of(predicted: np.ndarray) -> np.ndarray:
    """A bin on a log scale for each prediction. The bits of a float that is not negative rise with its value."""
    with np.errstate(over="ignore"):
        return np.abs(predicted, dtype=np.float32, casting="same_kind").view(np.int32) >> _DROPPED_BITS


def auc_by_group(observed: np.ndarray, predicted: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    """The AUC in each of ``size`` groups of values that are held in memory. NaN if any observed value is negative."""
    has_flow = observed > 0
    if has_flow.all() or observed.min() < 0:
        return np.full(size, np.nan)
    distinct, rank = np.unique(predicted, return_inverse=True)
    by_group_then_rank = groups.astype(np.int64) * len(distinct) + rank
    counts = RocCounts.exact(by_group_then_rank[has_flow], by_group_then_rank[~has_flow])
    return counts.auc_by_group(counts.levels // len(distinct), size)


def placement_sums(has_flow: np.ndarray, placements: np.ndarray, units: np.ndarray, size: int) -> np.ndarray:
    """By unit, such as an origin: the count and the sum of placements of the pairs with flow, then of those without."""
    kinds = has_flow, ~has_flow
    return np.array([np.bincount(units, weights, size) for kind in kinds for weights in (kind, kind * placements)])


def resampled_auc(sums: np.ndarray, times_drawn: np.ndarray) -> np.ndarray:
    """The AUC of each bootstrap draw, to first order, from ``placement_sums`` and how often it holds each unit."""
    flows, placed_flows, zeros, placed_zeros = sums @ times_drawn
    overall = ratio(sums[1].sum(), sums[0].sum())
    return np.clip(ratio(placed_flows, flows) + ratio(placed_zeros, zeros) - overall, 0, 1)


def _count_below(counts: np.ndarray) -> np.ndarray:
    """How many lie below each level, with half of those on it."""
    return np.cumsum(counts) - counts / 2
