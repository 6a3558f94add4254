"""What may be told of one period: its large flows, and each place's *remainder*, the sum of its small counts.

A remainder can itself give counts away. One of 3 is a small count, and one of 12 on three pairs is three counts of 4.
Such a remainder is lowered, and the difference is hidden in large flows nearby, so that every place's total
stays. This is a controlled tabular adjustment. The changes are whole numbers, so nothing shows where they were made.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import SIDES, PairTable, pair_codes
from ...options import MIN_SHARED_COUNT

MIN_HIDING_PAIRS = 3  # A remainder on fewer pairs says too much of each.
MIN_SLACK = 2  # A remainder stays this far below the most that its pairs can hold.
MIN_POOLED_PLACES = 10  # The mean of fewer small totals says too much of each.
MAX_ROUNDS = 5
MAX_CAPACITY = 1 << 29  # Two of these still fit in the 32 bits that the solver has.

BySide = dict[str, np.ndarray]


class Disclosed(NamedTuple):
    """The ``large`` flows, and by side each place's remainder. Both sides' ``remainders`` have about the same sum."""

    large: PairTable
    remainders: BySide


def disclose(large: PairTable, remainders: BySide, count_pairs: Callable[[BySide], BySide]) -> Disclosed:
    """Make the true ``remainders`` safe to tell. ``count_pairs`` says how many pairs each of some could lie on."""
    safe, large_totals = remainders, {side: large.sum_by(side) for side in SIDES}
    for _ in range(MAX_ROUNDS):  # A remainder that becomes 0 leaves others with fewer pairs.
        before, pair_counts = safe, count_pairs(safe)
        safe = {side: _safe_remainders(remainders[side], pair_counts[side], large_totals[side]) for side in SIDES}
        if all(np.array_equal(safe[side] > 0, before[side] > 0) for side in SIDES):
            break
    # A small total is changed on purpose, so nothing is owed to it.
    owed = {side: (remainders[side] - safe[side]) * (large_totals[side] > 0) for side in SIDES}
    told = Disclosed(large, safe)
    if any(each.any() for each in owed.values()):
        told = _with_totals_restored(told, owed)
    _match_sums(told.remainders)
    return told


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


def _with_totals_restored(told: Disclosed, owed: BySide) -> Disclosed:
    """``told`` with whole-number changes that give each place's total what it is ``owed``, as far as that is possible.

    A change to a large flow changes the total at its other end too, which a further change must undo. So this is a
    maximum flow problem, from the origins that are owed something to the destinations that are. Each large flow is an
    edge: sending along it raises the flow, to at most double, and sending back lowers it, to at least half. The
    remainders are edges too, between each place and one hub. They can only be lowered, and must stay safe.
    """
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import maximum_flow

    large, (height, width) = told.large, told.large.shape
    origins, destinations = np.arange(height), height + np.arange(width)
    hub, source, sink = height + width + np.arange(3)
    starts, ends = origins[large.i], destinations[large.j]
    spare = {side: told.remainders[side] - MIN_SHARED_COUNT for side in SIDES}
    surplus = owed["origin"].sum() - owed["destination"].sum()  # of the destinations' remainders
    edges = [  # from, to and capacity
        (starts, ends, large.values),
        (ends, starts, np.minimum(large.values / 2, large.values - MIN_SHARED_COUNT)),
        (hub, origins, spare["origin"]),
        (destinations, hub, spare["destination"]),
        (source, origins, owed["origin"]),
        (destinations, sink, owed["destination"]),
        ([hub, source], [sink, hub], [surplus, -surplus]),
    ]
    tails, heads, capacities = map(np.concatenate, zip(*(np.broadcast_arrays(*edge) for edge in edges), strict=True))
    capacities = capacities.clip(0, MAX_CAPACITY).astype(np.int32)
    network = csr_matrix((capacities, (tails.astype(np.int32), heads.astype(np.int32))), (sink + 1, sink + 1))
    sent = maximum_flow(network, source, sink).flow.tocsr()
    to_hub = sent[:, [hub]].toarray().ravel()
    changes = sent[:height, height:hub].tocoo()
    change = PairTable.summed(large.shape, pair_codes(changes.row, changes.col, width), changes.data)
    remainders = {
        "origin": told.remainders["origin"] + to_hub[origins],
        "destination": told.remainders["destination"] - to_hub[destinations],
    }
    return Disclosed(replace(large, values=large.values + change.at(large.codes)), remainders)


def _match_sums(remainders: BySide) -> None:
    """Take the excess of the side with the greater sum off its largest remainders, in place, 1 from each.

    To scale them all would leave the excess to be read from their fractions.
    """
    lesser, greater = sorted(remainders.values(), key=np.sum)
    largest = np.argsort(-greater, kind="stable")[: np.count_nonzero(greater > MIN_SHARED_COUNT)]
    greater[largest] -= np.clip(greater.sum() - lesser.sum() - np.arange(len(largest)), 0, 1)
