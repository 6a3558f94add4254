"""The weighted sums over pairs that make up the negative Hessian of a likelihood.

A pair's weight w is minus the second derivative of its log-likelihood by its linear predictor. For Poisson that is its
fitted flow. The negative Hessian is the sum over pairs of w x x', where x holds the pair's terms and its two dummies.

In period t the weights are written as ``A[t, i] * kernel[i, j] * B[t, j]``. Sums over all the periods of a group are
then matrix products with one kernel.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...errors import NotApplicableError
from .blocks import PairBlock, PeriodGroup
from .design import BySide, Design
from .products import times

# From this size kernels are float32 in full precision too. They steer the steps, and never set where they end.
MIN_FLOAT32_PAIRS = 4_000_000
MAX_KERNEL_ENTRIES = 600_000_000
MIN_FLOAT32_KERNEL = 1e-30  # This floor keeps out subnormal numbers, which are slow.


class Kernels:
    """A group's whole kernel, and with local slopes also its product with the decay term.

    They are held only where both sides have effects, since ``linear`` then multiplies by them many times in a step.
    Every pass overwrites them.
    """

    def __init__(self, design: Design, group: PeriodGroup) -> None:
        count = 1 if design.local_side is None else 2
        if design.size * count > MAX_KERNEL_ENTRIES:
            raise NotApplicableError(
                f"Balancing both sides holds {design.size * count:,} pairs in memory, and the limit is "
                f"{MAX_KERNEL_ENTRIES:,}. Set MAX_DISTANCE, use fewer periods, or constrain one side."
            )
        self._shape = group.observed.snapshot.shape
        dtype = np.float32 if design.size >= MIN_FLOAT32_PAIRS else np.float64
        self._memory = [np.empty(group.size, dtype) for _ in range(count) if group.is_grid]
        self._grids: list[np.ndarray] = []
        self._sparse: list[dict[int, Any]] = [{} for _ in range(count)]  # each block's matrix, by its first origin

    def start_pass(self, low_precision: bool) -> None:
        """Make ready for ``put``. A pass in low precision uses the same memory as float32."""
        memory = [each.view(np.float32)[: each.size] if low_precision else each for each in self._memory]
        self._grids = [each.reshape(self._shape) for each in memory]

    @property
    def is_float32(self) -> bool:
        """Whether the latest pass holds them in float32."""
        return any(grid.dtype == np.float32 for grid in self._grids)

    def put(self, block: PairBlock, kernel: np.ndarray) -> None:
        """Keep one block's part."""
        for index, parts in enumerate(self._sparse):
            values = kernel * block.z[0] if index else kernel
            if block.is_grid:
                np.add(values, MIN_FLOAT32_KERNEL if self.is_float32 else 0.0, out=self._grids[index][block.rows])
            else:
                parts[block.rows.start] = block.matrix(values)

    def matrices(self) -> list[Any]:
        """The kernel and its product, dense or sparse."""
        if self._grids:
            return self._grids
        from scipy.sparse import vstack

        return [vstack([parts[start] for start in sorted(parts)], format="csr") for parts in self._sparse]


class BlockSums(NamedTuple):
    """One block's part of the ``HessianSums``."""

    block: PairBlock
    periods: list[int]
    factors: BySide
    place_sums: BySide  # by period and place: w, and then w times each of the other side's terms
    pair_sums: list[list[np.ndarray]]  # w z by pair term, side, period and place
    pair_gram: np.ndarray  # the part of ``gram`` among the pair terms
    slope_cross: np.ndarray


class HessianSums:
    """The parts of the negative Hessian. ``measure`` each block on any thread, ``add`` the results, and ``finish``.

    weights
        By side, the sums of w by period and place: the curvature of the effects.
    cross
        By side, the sums of w x by term, period and place, which tie the coefficients to the effects.
    slope_cross
        The sums of w x z[0] by term and place of the local side, which tie the coefficients to the local slopes.
    gram
        The sums of w x x' over the terms: the curvature of the coefficients.
    factors, kernels
        A and B, and the kernel of each group. They give w itself, which ties the two sides' effects to each other.
    """

    def __init__(self, design: Design, kernels: dict[PeriodGroup, Kernels], low_precision: bool = False) -> None:
        self.design, self.kernels = design, kernels
        for each in kernels.values():
            each.start_pass(low_precision)
        self.has_float32_kernels = any(each.is_float32 for each in kernels.values())
        self.weights = [np.zeros(active.shape) for active in design.active]
        self.cross = [np.zeros((design.term_count, *active.shape)) for active in design.active]
        self.slope_cross = np.zeros((design.term_count, design.slope_count))
        self.gram = np.zeros((design.term_count, design.term_count))
        self.factors = [np.zeros(active.shape) for active in design.active]

    def with_terms(self, side: int, periods: list[int], span: slice, factors: np.ndarray) -> np.ndarray:
        """A side's factors, followed by their products with each of its terms."""
        return np.concatenate([factors[None], factors * self.design.place_values[side][:, periods, span]])

    def measure(
        self, group: PeriodGroup, block: PairBlock, kernel: np.ndarray, right: np.ndarray, row_factors: Callable
    ) -> BlockSums:
        """One block's sums. ``right`` is B ``with_terms``, and ``row_factors`` gives A from the sums by origin."""
        design, matrix = self.design, block.matrix(kernel)
        if group in self.kernels:
            self.kernels[group].put(block, kernel)
        by_row = times(right, matrix.T)
        a, b = row_factors(by_row[0]), right[0]
        left = self.with_terms(0, group.periods, block.rows, a)
        place_sums = [by_row * a, times(left, matrix) * b]
        pair_sums, pair_gram = [], np.zeros((len(block.z), len(block.z)))
        slope_cross = np.zeros_like(self.slope_cross[:, block.span(design.local_side or 0)])

        def by_place(side: int, values: Any, other_factors: np.ndarray) -> np.ndarray:
            return times(other_factors, values) * b if side else times(other_factors, values.T) * a

        for first, values in enumerate(block.z):
            product = kernel * values
            matrix = block.matrix(product)
            pair_sums.append([by_place(0, matrix, b), by_place(1, matrix, a)])
            has_slopes = first == 0 and design.local_side is not None
            side = int(has_slopes and design.local_side == 1)  # The slopes need their sums by the local side's places.
            if has_slopes:
                slope_cross[design.place_terms[1 - side]] = by_place(side, matrix, left if side else right)[1:].sum(1)
            for second in range(first + 1) if design.local_side is None else range(first, len(block.z)):
                if second == first and values.dtype == bool:  # An indicator is its own square.
                    sums = pair_sums[first][side]
                else:
                    sums = by_place(side, block.matrix(product * block.z[second]), a if side else b)
                pair_gram[first, second] = pair_gram[second, first] = sums.sum()
                if has_slopes:
                    slope_cross[design.decay_term + second] = sums.sum(axis=0)
        return BlockSums(block, group.periods, (a, b), place_sums, pair_sums, pair_gram, slope_cross)

    def add(self, part: BlockSums) -> None:
        """Count one block in."""
        design, first, last = self.design, part.periods[0], part.periods[-1]
        periods = slice(first, last + 1) if last - first + 1 == len(part.periods) else part.periods
        for side in (0, 1):
            span = part.block.span(side)
            self.factors[side][periods, span] = part.factors[side]
            self.weights[side][periods, span] += part.place_sums[side][0]
            self.cross[side][design.place_terms[1 - side], periods, span] += part.place_sums[side][1:]
            for term, sums in enumerate(part.pair_sums, design.decay_term):
                self.cross[side][term][periods, span] += sums[side]
        self.gram[design.pair_terms, design.pair_terms] += part.pair_gram
        self.slope_cross[:, part.block.span(design.local_side or 0)] += part.slope_cross

    def finish(self, scale: float = 1.0) -> None:
        """Multiply every weight by ``scale``, and fill in ``total_weight`` and the sums that follow from the others."""
        design, pair = self.design, self.design.pair_terms
        for sums in (*self.weights, *self.cross, self.factors[0], self.gram, self.slope_cross):
            sums *= scale
        self.total_weight = self.weights[0].sum()
        for side, own in enumerate(design.place_terms):
            self.cross[side][own] = design.place_values[side] * self.weights[side]
            self.gram[own] = np.einsum("ktn,ltn->kl", design.place_values[side], self.cross[side])
        self.gram[pair] = self.gram[:, pair].T
