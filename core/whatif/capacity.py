"""Flows within the destinations' capacities, found with a shadow price for each full destination.

Origin i has the total O_i to send, and would send the share p_ij of it to destination j, whose capacity is C_j. With a
factor b_j = exp(-shadow price) for each destination, the flows are::

    T_ij = O_i × p_ij × b_j / (sum_k(p_ik × b_k) + ε)

b_j is 1 where a destination has room, and elsewhere just low enough that its load D_j = sum_i(T_ij) equals C_j. So what
overflows moves on by the origin's own shares. Of all flows within the capacities, these are the nearest to O × p in
relative entropy. ε is the weight of staying unserved. It is so small that flow is unserved only if no rearrangement
could place it. A very steep decay gives shares that are smaller still, and those are raised if that places more flow.

The factors solve b = min(1, F(b)), with F_j(b) = b_j × C_j / D_j(b). F is concave and rises with every b_k, so Newton's
method falls from b = 1 to the solution without passing it, and needs no line search.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data import Pairs, Predictor, Snapshot, ratio, summed
from ..errors import InputError
from ..inputs import Geography
from ..runtime import checkpoint

UNSERVED_WEIGHT = 1e-100  # ε
FAINT_SHARE, FAINT_POWER = 1e-15, 8  # f and n in ``_with_faint_raised``
TOLERANCE = 1e-11  # the relative gap at which a load equals a capacity
FULL_GAP = 1e-6  # and that at which a destination is called full
STEP_SHARE = 0.999  # of Newton's step that is taken. The rest outweighs the error with which the step is solved.
RIDGE = 1e-13  # a relative addition to the diagonal, for a group of destinations whose capacity is exactly its demand
MAX_STEPS, MAX_ITERATIONS = 2000, 2000  # of Newton's method, and of conjugate gradients in each step
MAX_CACHED_SHARES = 60_000_000  # The shares of this many pairs are computed once, and those of the rest in every pass.


@dataclass(eq=False)
class Placement:
    """Flows within the capacities: T_ij = origin_factor_i × weight_ij × destination_factor_j. It is a ``Predictor``."""

    weights: Predictor
    origin_factor: np.ndarray
    destination_factor: np.ndarray  # b
    unserved: np.ndarray  # by origin
    capacity: np.ndarray  # NaN where there is no limit
    load: np.ndarray  # D
    demand: np.ndarray  # each destination's load if there were no limits

    @classmethod
    def of_sum(cls, segments: Sequence[Placement]) -> Placement:
        """The sum of placements that share their capacities."""

        def weights(placement: Placement) -> Predictor:
            return lambda pairs: placement.weights(pairs) * placement.origin_factor[pairs.i]

        unserved = np.sum([each.unserved for each in segments], axis=0)
        whole = summed(list(map(weights, segments)))
        return replace(segments[0], weights=whole, origin_factor=np.ones(len(unserved)), unserved=unserved)

    def __call__(self, pairs: Pairs) -> np.ndarray:
        return np.asarray(self.weights(pairs) * self.destination_factor[pairs.j] * self.origin_factor[pairs.i])

    @property
    def overflow(self) -> np.ndarray:
        """By how much each destination's demand exceeds its capacity."""
        return np.where(self.demand > self.capacity * (1 + FULL_GAP), self.demand - self.capacity, 0.0)

    @property
    def full(self) -> np.ndarray:
        """Which destinations have no room left."""
        return np.asarray(self.load >= self.capacity * (1 - FULL_GAP))


def capacities(geography: Geography, snapshot: Snapshot, period: Any = None) -> np.ndarray:
    """The capacity in ``geography`` of each destination of ``snapshot``, or NaN for no limit."""
    return snapshot.destinations.align(
        geography.destinations.ids.keys, geography.values("destination", "capacity", period)
    )


class Demand(NamedTuple):
    """The flows that one segment wants, as for ``within_capacity``."""

    snapshot: Snapshot
    weights: Predictor
    totals: np.ndarray | None = None


def within_capacity(
    snapshot: Snapshot, weights: Predictor, capacity: np.ndarray, totals: np.ndarray | None = None
) -> Placement:
    """Share out the origins' ``totals`` by the pairs' ``weights``, so that no destination exceeds its ``capacity``.

    A capacity of NaN is no limit. The totals default to the sums of the weights, which must be 0 on invalid pairs.
    """
    return within_shared_capacity([Demand(snapshot, weights, totals)], capacity)[0]


def within_shared_capacity(demands: Sequence[Demand], capacity: np.ndarray) -> list[Placement]:
    """``within_capacity`` for segments that compete for the same room. Each origin of each counts as one origin.

    So all face the same factors b, and each placement's ``load`` and ``demand`` are those of all segments together.
    """
    shares = _Shares(demands)
    sums = np.split(shares.weight_sums, len(demands))
    totals = np.concatenate([own if each.totals is None else each.totals for each, own in zip(demands, sums)])
    placements = _solve(shares, capacity, totals)
    unserved, first = total_unserved(placements), placements[0]
    if not unserved or first.full[first.demand > 0].all() or not shares.has_faint():
        return placements
    lifted = [each._replace(weights=_with_faint_raised(each.weights, own)) for each, own in zip(demands, sums)]
    raised = _solve(_Shares(lifted), capacity, totals)
    return raised if total_unserved(raised) < unserved * (1 - FULL_GAP) else placements


def total_unserved(placements: Sequence[Placement]) -> float:
    """The flow of all segments that found no room."""
    return float(sum(each.unserved.sum() for each in placements))


def _with_faint_raised(weights: Predictor, sums: np.ndarray) -> Predictor:
    """``weights`` in which each share p below f becomes f × (log f / log p)^n: far above ε, and in the same order."""

    def raised(pairs: Pairs) -> np.ndarray:
        shares = ratio(weights(pairs), sums[pairs.i], otherwise=0)
        is_faint = (shares > 0) & (shares < FAINT_SHARE)
        shares[is_faint] = FAINT_SHARE * (np.log(FAINT_SHARE) / np.log(shares[is_faint])) ** FAINT_POWER
        return shares

    return raised


def _solve(shares: _Shares, capacity: np.ndarray, totals: np.ndarray) -> list[Placement]:
    """Find the factors b by Newton's method."""
    limit = np.nan_to_num(capacity, nan=np.inf)
    factor = np.where(limit > 0, 1.0, 0.0)
    for step in range(MAX_STEPS):
        checkpoint(1 - 0.9**step)  # The number of steps is not known in advance.
        share_sums = shares.by_origin(factor) + UNSERVED_WEIGHT
        load = factor * shares.by_destination(totals / share_sums)
        active = np.flatnonzero((load > 0) & ((load > limit * (1 + TOLERANCE)) | (factor < 1)))
        if (np.abs(load[active] / limit[active] - 1) <= TOLERANCE).all():
            break
        fall = _newton_step(shares, totals, share_sums, factor, load, limit, active)
        factor[active] = np.minimum(factor[active] * (1 - STEP_SHARE * np.clip(fall, -1, 1)), 1)
    else:
        raise InputError(
            f"The capacity of {shares.destinations.names(load > limit * (1 + TOLERANCE))} could not be met. "
            "Check DESTINATION_CAPACITY, or use a decay that is less steep."
        )
    unserved_share = UNSERVED_WEIGHT / share_sums
    unserved = np.where(unserved_share > TOLERANCE, totals * unserved_share, 0.0)
    origin_factor = ratio(totals / share_sums, shares.weight_sums, otherwise=0)
    demand, count = shares.by_destination(totals), len(shares.demands)
    parts = zip(shares.demands, np.split(origin_factor, count), np.split(unserved, count), strict=True)
    return [Placement(each.weights, own, factor, left, capacity, load, demand) for each, own, left in parts]


class _Shares:
    """The matrix p, as a block of rows for each run of origins. The rows of each of the ``demands`` follow in turn."""

    def __init__(self, demands: Sequence[Demand]) -> None:
        self.demands, self.destinations = demands, demands[0].snapshot.destinations
        height, size = demands[0].snapshot.shape[0], 0
        self.weight_sums = np.zeros(height * len(demands))
        self._cached: dict[int, Any] = {}
        self._runs: list[tuple[slice, Demand, slice]] = []  # the rows here, whose they are, and their origins
        for at, demand in enumerate(demands):
            blocks = demand.snapshot.map(partial(self._block, demand.weights))
            for origins, (block, sums) in zip(demand.snapshot.runs(), blocks, strict=True):
                rows = slice(at * height + origins.start, at * height + origins.stop)
                self._runs.append((rows, demand, origins))
                self.weight_sums[rows] = sums
                if (size := size + block.size) <= MAX_CACHED_SHARES:
                    self._cached[rows.start] = block

    @staticmethod
    def _block(weights_of: Predictor, pairs: Pairs) -> tuple[Any, np.ndarray]:
        """A block's rows of p, dense or sparse as its pairs are, and the sums of their weights."""
        from scipy.sparse import csr_array

        weights, rows = weights_of(pairs), pairs.rows or slice(0, 0)
        sums = pairs.by_origin(weights)
        shares = ratio(weights, sums[pairs.i], otherwise=0)
        if pairs.is_grid:
            return shares, sums[rows]
        shape = rows.stop - rows.start, pairs.snapshot.shape[1]
        return csr_array((shares, (pairs.i - rows.start, pairs.j)), shape=shape), sums[rows]

    def blocks(self) -> Iterator[tuple[slice, Any]]:
        """Each run of origins, with its rows."""
        for rows, demand, origins in self._runs:
            yield rows, self._cached[rows.start] if rows.start in self._cached else self._computed(demand, origins)

    def _computed(self, demand: Demand, origins: slice) -> Any:
        checkpoint()
        return self._block(demand.weights, demand.snapshot.block(origins))[0]

    def has_faint(self) -> bool:
        """Whether any share is above 0 and below ``FAINT_SHARE``."""
        values = (block if isinstance(block, np.ndarray) else block.data for _, block in self.blocks())
        return any(((each > 0) & (each < FAINT_SHARE)).any() for each in values)

    def by_origin(self, of_destinations: np.ndarray) -> np.ndarray:
        """sum_j(p_ij × value_j)."""
        return np.concatenate([block @ of_destinations for _, block in self.blocks()])

    def by_destination(self, of_origins: np.ndarray) -> np.ndarray:
        """sum_i(p_ij × value_i)."""
        return np.asarray(sum(block.T @ of_origins[rows] for rows, block in self.blocks()))


def _newton_step(
    shares: _Shares,
    totals: np.ndarray,
    share_sums: np.ndarray,
    factor: np.ndarray,
    load: np.ndarray,
    limit: np.ndarray,
    active: np.ndarray,
) -> np.ndarray:
    """The share x by which the factor of each ``active`` destination falls.

    With H_jk = sum_i(T_ij × T_ik / O_i), it solves (diag(D² / C) - H) x = D² / C - D by conjugate gradients.
    """
    from scipy.sparse import diags
    from scipy.sparse.linalg import LinearOperator, cg

    own, excess = load[active], load[active] / limit[active] - 1
    diagonal = own * (1 + np.maximum(excess, 0) + RIDGE)
    weight = totals / share_sums**2

    def product(x: np.ndarray) -> np.ndarray:
        checkpoint()
        scaled = np.zeros(len(factor))
        scaled[active] = factor[active] * x
        coupled = factor * sum(block.T @ (weight[rows] * (block @ scaled)) for rows, block in shares.blocks())
        return np.asarray(diagonal * x - coupled[active])

    own_coupling = factor**2 * sum((block * block).T @ weight[rows] for rows, block in shares.blocks())
    preconditioner = diags(1 / np.maximum(diagonal - own_coupling[active], RIDGE * own))
    matrix = LinearOperator((len(active),) * 2, product, dtype=float)
    return np.asarray(cg(matrix, own * excess, atol=0, maxiter=MAX_ITERATIONS, M=preconditioner)[0])
