"""Scale any non-negative seed to given origin totals, destination totals or both.

    balanced = balance(snapshot, seed, origin_totals, destination_totals)
    balanced(pairs)                        # the flows on any of the snapshot's pairs; 0 on invalid ones
    balanced.factors(pairs) * seed(pairs)  # the same, where the seed is at hand

With both totals, the result is that of iterative proportional fitting (Furness 1965, Traffic Engineering and Control
7(7)). It is found here as the Poisson fit of two sets of effects with the logarithm of the seed as an offset, because
Newton's method converges where scaling rows and columns in turn would crawl.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...blas import threads_if_large
from ...data import Pairs, PairTable, PeriodFlows, Predictor, Snapshot
from ...runtime import steps
from .blocks import PairBlock, PeriodGroup
from .design import BySide, Design, Tolerance, lay_out
from .families import Poisson
from .solver import Solver
from .terms import Terms

MAX_GAP = 1e-6  # the relative gap up to which a total counts as met
MOVE_TOLERANCE = Tolerance(small=1e-7, large=1e-4)  # for the solver
MAX_CACHED_PAIRS = 100_000_000  # The seed of this many is computed once, and that of the rest in every pass.
MAX_FLOAT64_PAIRS = 40_000_000  # A larger seed is cached in float32, so its totals are met to about six digits.
MAX_EXPONENT = 700  # exp overflows a little above this


@dataclass(eq=False)
class Balanced:
    """A seed and its balancing factors. Flows are exp(origin[i] + destination[j]) times the seed."""

    seed: Predictor
    is_log: bool  # whether the seed gives logarithms
    origin: np.ndarray  # logarithms: -inf where a place gets no flow
    destination: np.ndarray
    error: float = 0.0  # the largest relative gap in a destination's (rescaled) total; origins' are always met

    @property
    def converged(self) -> bool:
        """False where the seed's zeros leave no way to meet both sets of totals."""
        return self.error <= MAX_GAP

    def factors(self, pairs: Pairs) -> np.ndarray:
        """What the seed of these pairs is multiplied by."""
        return np.exp(np.minimum(self.origin[pairs.i] + self.destination[pairs.j], MAX_EXPONENT))

    def __call__(self, pairs: Pairs) -> np.ndarray:
        if not self.is_log:
            return np.where(pairs.valid, self.seed(pairs), 0.0) * self.factors(pairs)
        log_seed = np.where(pairs.valid, self.seed(pairs), -np.inf)
        return np.exp(log_seed + self.origin[pairs.i] + self.destination[pairs.j])


def balance(
    snapshot: Snapshot,
    seed: Predictor,
    origin_totals: np.ndarray | None = None,
    destination_totals: np.ndarray | None = None,
    *,
    log: bool = False,
    start: Balanced | None = None,
) -> Balanced:
    """Balance ``seed``, a thread-safe function of a block of ``snapshot``, on its valid pairs.

    A side with no totals is free. A NaN total stands for the seed's own, and a place whose seed is all 0 gets no flow.
    With both sides, the destinations' totals are first rescaled to the origins' sum. With ``log`` the seed gives
    logarithms, which steep decay cannot underflow. ``start`` is the result for a similar seed, which saves steps.
    """
    both = (origin_totals, destination_totals)
    given = {side: np.asarray(totals, float) for side, totals in enumerate(both) if totals is not None}
    dtype = np.float32 if len(given) == 2 and snapshot.size > MAX_FLOAT64_PAIRS else np.float64

    def offset(pairs: Pairs) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(pairs.valid, seed(pairs) if log else np.log(seed(pairs)), -np.inf).astype(dtype, copy=False)

    no_flows, no_terms = PairTable.empty(snapshot.shape), Terms([], [], [], [])
    period = PeriodFlows(snapshot, no_flows, no_flows, no_flows)
    design = lay_out([period], no_terms, has_effects=(True, True), shared=False, offsets=[offset])
    design.groups[0].cache_room = MAX_CACHED_PAIRS if len(given) == 2 else 0
    log_factors, targets = ([np.zeros(size) for size in snapshot.shape] for _ in range(2))
    for side, totals in given.items():
        log_factors[side][totals <= 0] = -np.inf
    with steps(3, 7 if len(given) == 2 else 0) as next_step:
        # Scale each side on its own. That is the answer for one side, and the starting point for two.
        for (side, totals), log_sums in zip(given.items(), _log_totals(design, log_factors, list(given)), strict=True):
            seed_totals = np.exp(np.minimum(log_sums, MAX_EXPONENT))
            targets[side] = np.where(np.isnan(totals), seed_totals, totals) * (log_sums > -np.inf)
            has_flow = targets[side] > 0
            log_factors[side][:] = -np.inf
            log_factors[side][has_flow] = np.log(targets[side][has_flow]) - log_sums[has_flow]
        if not (targets[0].any() and targets[1].any()):
            return Balanced(seed, log, log_factors[0], log_factors[1])
        next_step()
        if start is not None:
            log_factors[1] = np.where(np.isfinite(start.destination), start.destination, log_factors[1])
        return Balanced(seed, log, *_meet_both(design, targets, log_factors[1]))


def _meet_both(design: Design, targets: BySide, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The ``origin``, ``destination`` and ``error`` of ``Balanced``, from a ``guess`` at the second."""
    totals = targets[0][None], targets[1][None] * (targets[0].sum() / targets[1].sum())
    active = targets[1] > 0
    design = replace(design, totals=totals, active=(totals[0] > 0, active[None]))
    start = design.zero()
    start.effects[1][0, active] = guess[active] - np.median(guess[active])
    with threads_if_large(design.size):
        solver = Solver(Poisson(design), free=np.zeros(0, bool), tolerance=MOVE_TOLERANCE).run(start)
    state = solver.family.evaluate(solver.point)  # This meets the origins' totals exactly, and measures the others.
    error = float(np.abs(state.gradient.effects[1][0, active] / totals[1][0, active]).max())
    return design.place_part(state.point, 0)[0], design.place_part(state.point, 1)[0], error


def _log_totals(design: Design, log_factors: BySide, sides: list[int]) -> list[np.ndarray]:
    """The logarithm of the scaled seed's total at each place of ``sides``, by log-sum-exp so that none underflows."""

    def work(group: PeriodGroup, block: PairBlock) -> tuple[PairBlock, list[np.ndarray]]:
        eta, parts = block.offset + block.broadcast(0, log_factors[0]) + block.broadcast(1, log_factors[1]), []
        for side in sides:
            top = np.nan_to_num(block.maxima(side, eta), neginf=0)
            with np.errstate(divide="ignore"):
                parts.append(top + np.log(block.sums(side, np.exp(eta - top[block.j if side else block.i]))))
        return block, parts

    totals = [np.full(len(log_factors[side]), -np.inf) for side in sides]
    for block, parts in design.map(work) if sides else ():
        for side, sums, part in zip(sides, totals, parts, strict=True):
            sums[block.span(side)] = np.logaddexp(sums[block.span(side)], part)
    return totals
