"""What may be told of one period: its large flows, and each place's *remainder*, the sum of its small counts.

A remainder can itself give counts away. One of 3 is a small count, and one of 12 on three pairs is three counts of 4.
Such a remainder is lowered, and the difference is hidden in a large flow of the same place, so that the place's total
stays. This is a controlled tabular adjustment. The changes are whole numbers, so nothing shows where they were made.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import SIDES, PairTable
from ...options import MIN_SHARED_COUNT

MIN_HIDING_PAIRS = 3  # A remainder on fewer pairs says too much of each.
MIN_SLACK = 2  # A remainder stays this far below the most that its pairs can hold.
MIN_POOLED_PLACES = 10  # The mean of fewer small totals says too much of each.

BySide = dict[str, np.ndarray]


class Disclosed(NamedTuple):
    """The ``large`` flows, and by side each place's remainder. Both sides' ``remainders`` have about the same sum."""

    large: PairTable
    remainders: BySide


def disclose(large: PairTable, remainders: BySide, pair_counts: BySide) -> Disclosed:
    """Make the true ``remainders`` safe to tell. ``pair_counts`` says how many pairs each of them could lie on."""
    safe = {side: _safe_remainders(remainders[side], pair_counts[side], large.sum_by(side)) for side in SIDES}
    owed = {side: (remainders[side] - safe[side]).clip(0) for side in SIDES}
    large = replace(large, values=large.values.copy())
    for side in SIDES:
        _hide_in_large_flows(large, side, owed, safe)
    _match_sums(safe)
    return Disclosed(large, safe)


def _safe_remainders(remainders: np.ndarray, pair_counts: np.ndarray, large_totals: np.ndarray) -> np.ndarray:
    """One side's remainders as they may be told.

    An unsafe one becomes 0, so that its place looks like one with no small count. A place with no large flow cannot do
    that without seeming closed. So all places whose whole total is small get one value: their mean if they are many,
    and else the middle of the small counts.
    """
    has_large = large_totals > 0
    safe = np.minimum(remainders, np.maximum((MIN_SHARED_COUNT - 1) * pair_counts - MIN_SLACK, MIN_SHARED_COUNT))
    safe[has_large & ((remainders < MIN_SHARED_COUNT) | (pair_counts < MIN_HIDING_PAIRS))] = 0
    is_small = ~has_large & (remainders > 0) & (remainders < MIN_SHARED_COUNT)
    safe[is_small] = remainders[is_small].mean() if is_small.sum() >= MIN_POOLED_PLACES else MIN_SHARED_COUNT / 2
    return safe


def _hide_in_large_flows(large: PairTable, side: str, owed: BySide, remainders: BySide) -> None:
    """Add what the totals of one side's places are ``owed`` to their largest flows. All arguments change in place.

    The place at the other end must keep its total too. So a flow grows only by as much as that place is owed itself,
    or can spare from its remainder.
    """
    (other,) = set(SIDES) - {side}
    places, partners = (large.i, large.j) if side == "origin" else (large.j, large.i)
    flows = np.flatnonzero(owed[side][places] > 0)
    for at in flows[np.argsort(-large.values[flows], kind="stable")].tolist():
        place, partner = places[at], partners[at]
        settled = min(owed[side][place], owed[other][partner])
        spared = min(owed[side][place] - settled, max(remainders[other][partner] - MIN_SHARED_COUNT, 0))
        large.values[at] += settled + spared
        owed[side][place] -= settled + spared
        owed[other][partner] -= settled
        remainders[other][partner] -= spared


def _match_sums(remainders: BySide) -> None:
    """Take the excess of the side with the greater sum off its largest remainders, in place, 1 from each.

    To scale them all would leave the excess to be read from their fractions.
    """
    lesser, greater = sorted(remainders.values(), key=np.sum)
    largest = np.argsort(-greater, kind="stable")[: np.count_nonzero(greater > MIN_SHARED_COUNT)]
    greater[largest] -= np.clip(greater.sum() - lesser.sum() - np.arange(len(largest)), 0, 1)
