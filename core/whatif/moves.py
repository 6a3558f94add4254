"""The two steps of ``docs/scenario-method.md``, which move flow among the places of one ``side``.

The places at the other end are the *sources*: origins where flow moves among destinations, and the reverse.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data import OTHER_SIDE, Pairs, Predictor, Snapshot, cache_by_block, ratio
from .neighbours import Exchange
from .sums import sums_by

MAX_NEIGHBOUR_LOSS = 0.9  # of a pair's flow, before the loss that all of a source's pairs share
ARITHMETIC_ERROR = 1e-13  # A smaller relative change is none. It must not start a flow on a pair that had none.


class Flows(NamedTuple):
    """Flows before or after a step. The arrays have a value for each source."""

    of_pairs: Predictor
    demand: np.ndarray  # the total to place. It is more than the pairs' sum where no place is in reach.
    pull_left: np.ndarray | float = 1.0  # Z


def shift(
    snapshot: Snapshot,
    side: str,
    flows: Flows,
    pattern: Predictor,
    weighted: Predictor,
    closing: Exchange,
    fallback: Predictor,
) -> Flows:
    """Step 1: closures and changes. ``weighted`` is B × F, and ``fallback`` shares out flow where that is all 0."""
    other = OTHER_SIDE[side]
    weighted = cache_by_block(snapshot, weighted)

    def terms(pairs: Pairs) -> list[np.ndarray]:
        exchanged, with_neighbours, rate = (each[pairs.end(side)] for each in closing)
        own, before, after = flows.of_pairs(pairs), pattern(pairs), weighted(pairs)
        of_pattern = [before, before * exchanged, before * with_neighbours, before * rate]
        return [own, own * (1 - exchanged), *of_pattern, after, after * rate]

    sums = sums_by(other, snapshot, terms)
    placed, lost, pattern_sum, kept_sum, to_neighbours, of_neighbours, weighted_sum, rated_sum = sums
    boost = ratio(to_neighbours, of_neighbours, otherwise=0)  # t
    scale = ratio(kept_sum, weighted_sum + boost * rated_sum, otherwise=0)
    is_stranded = (weighted_sum == 0) & ((placed > 0) | (flows.demand > 0))

    def stay_leave_and_rise(pairs: Pairs) -> list[np.ndarray]:
        source, place = pairs.end(other), pairs.end(side)
        own, before = flows.of_pairs(pairs) * closing.exchanged[place], pattern(pairs)
        after = weighted(pairs) * (1 + boost[source] * closing.rate[place]) * scale[source]  # B′
        after = np.where(np.abs(after - before) <= ARITHMETIC_ERROR * before, before, after)
        staying = own * ratio(np.minimum(after, before), before, otherwise=0)
        rise = np.maximum(after - before, 0)
        if is_stranded[source].any():
            rise = np.where(is_stranded[source], fallback(pairs), rise)
        return [staying, own - staying, rise]

    leaving, rise_sum = sums_by(other, snapshot, lambda pairs: stay_leave_and_rise(pairs)[1:])
    per_rise = ratio(np.where(placed > 0, leaving, flows.demand), rise_sum, otherwise=0)

    def shifted(pairs: Pairs) -> np.ndarray:
        staying, _, rise = stay_leave_and_rise(pairs)
        return np.asarray(staying + rise * per_rise[pairs.end(other)])

    demand = np.maximum(flows.demand - lost, 0)
    return Flows(cache_by_block(snapshot, shifted), demand, ratio(weighted_sum, pattern_sum, otherwise=0))


def open_sites(
    snapshot: Snapshot,
    side: str,
    flows: Flows,
    odds: Predictor,
    totals: np.ndarray,
    exchange_of: Callable[[np.ndarray], Exchange],
) -> Flows:
    """Step 2: openings. ``odds`` is r on the pairs of new places and 0 on others, and ``totals`` is O.

    ``exchange_of`` gives the exchange with the neighbours, from what each new place draws.
    """
    other = OTHER_SIDE[side]
    odds = cache_by_block(snapshot, odds)
    (odds_sum,) = sums_by(other, snapshot, lambda pairs: [odds(pairs)])
    per_odds = ratio(totals, flows.pull_left + odds_sum, otherwise=0)

    def drawn(pairs: Pairs) -> np.ndarray:  # Y
        return np.asarray(odds(pairs) * per_odds[pairs.end(other)])

    opening = exchange_of(sums_by(side, snapshot, lambda pairs: [drawn(pairs)])[0])

    def terms(pairs: Pairs) -> list[np.ndarray]:
        exchanged, with_neighbours, rate = (each[pairs.end(side)] for each in opening)
        new = drawn(pairs)
        return [new * exchanged, new * with_neighbours, flows.of_pairs(pairs) * rate]

    taken, from_neighbours, rated_sum = sums_by(other, snapshot, terms)
    # A station that has lost trips at its own end may have fewer left than the new ones would take.
    available = np.minimum(ratio(flows.demand, taken, otherwise=1), 1)
    boost = ratio(available * from_neighbours, rated_sum, otherwise=0)  # t

    def left(pairs: Pairs) -> np.ndarray:
        loss = np.minimum(boost[pairs.end(other)] * opening.rate[pairs.end(side)], MAX_NEIGHBOUR_LOSS)
        return np.asarray(flows.of_pairs(pairs) * (1 - loss))

    (left_sum,) = sums_by(other, snapshot, lambda pairs: [left(pairs)])
    scale = ratio(np.maximum(flows.demand - taken, 0), left_sum, otherwise=0)

    def with_sites(pairs: Pairs) -> np.ndarray:
        source = pairs.end(other)
        return np.asarray(left(pairs) * scale[source] + drawn(pairs) * available[source])

    return Flows(with_sites, flows.demand + available * (odds_sum * per_odds - taken))
