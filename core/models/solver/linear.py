"""The linear algebra of a Newton step: above all the equations H_ee x = y of the place effects (see ``step``).

With O and D the diagonal matrices of the origins' and destinations' summed weights, and W the weights by pair, they are

    [ O   W ] [ x_o ]   [ y_o ]
    [ W'  D ] [ x_d ] = [ y_d ]

If only one side has effects, its equations are solved place by place. With both sides, the origins are eliminated, and
(D - W' O^-1 W) x_d = y_d - W' O^-1 y_o is solved by preconditioned conjugate gradients. The preconditioner is D at
first. Where that converges slowly, as among clusters of places under steep decay, a factorisation takes over.

Many right-hand sides are solved at once, so ``vectors`` are arrays of right-hand side by period by place. A side with
local slopes holds those as one more period.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...data import ratio
from ...runtime import checkpoint
from .design import BySide
from .hessian import HessianSums
from .products import times

Preconditioner = Callable[[np.ndarray], np.ndarray]

MAX_ITERATIONS, MAX_FACTORISED_ITERATIONS = 1000, 30  # in all, and once there is a factorisation
OUTLIER = 10  # how many times the tolerance the worst destination may be off
MIN_CURVATURE = 1e-290  # The reciprocal of anything less may overflow.
RIDGE, SLOPE_RIDGE = 1e-12, 1e-13  # relative additions to a diagonal, which outweigh its rounding error
FLOAT32_RIDGE, FLOAT32_FACTOR_RIDGE = 3e-7, 1e-5
MAX_FACTOR_ENTRIES, MAX_SPARSE_FACTOR_PAIRS = 40_000_000, 3_000_000  # in dense factors, and behind a sparse one
MAX_DENSE_WIDTH, MAX_TRIVIAL_WIDTH = 1000, 120  # destinations up to which a dense factor is best, and costs nothing


class Damping(NamedTuple):
    """What is added to the curvature of the destinations' effects, and to that of the local slopes."""

    destinations: np.ndarray | float = 0.0
    slopes: np.ndarray | float = 0.0


NO_DAMPING = Damping()


class SideEquations:
    """The equations of one side's effects among themselves: O or D.

    They are diagonal, except that a local slope is tied to its place's effect in every period, by ``mixed``.
    """

    def __init__(self, hessian: HessianSums, side: int, damping: Damping) -> None:
        design = hessian.design
        self.diagonal = hessian.weights[side] + (damping.destinations if side else 0.0)
        self.free = design.active[side] & design.has_effects[side] & (self.diagonal > MIN_CURVATURE)
        self.inverse = np.divide(1, self.diagonal, out=np.zeros(self.free.shape), where=self.free)
        self.is_local = design.local_side == side
        if self.is_local:
            self.mixed = hessian.cross[side][design.decay_term]
            self.slope_diagonal = hessian.slope_cross[design.decay_term] * (1 + SLOPE_RIDGE) + damping.slopes
            reduced = self.slope_diagonal - (self.mixed**2 * self.inverse).sum(axis=0)
            self.slope_inverse = ratio(1, reduced * design.free_slopes, otherwise=0.0)
            self.free = np.vstack([self.free, self.slope_inverse > 0])

    def pack(self, effects: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Vectors from their two parts, with 0 for the parameters that are not free."""
        return (np.concatenate([effects, slopes[:, None]], axis=1) if self.is_local else effects) * self.free

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse of ``apply``."""
        if not self.is_local:
            return vectors * self.inverse
        effects = vectors[:, :-1] * self.inverse
        slopes = (vectors[:, -1] - (effects * self.mixed).sum(axis=1)) * self.slope_inverse
        return self.pack(effects - slopes[:, None] * self.mixed * self.inverse, slopes)

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """This side's matrix times ``vectors``."""
        if not self.is_local:
            return vectors * self.diagonal
        effects, slopes = vectors[:, :-1], vectors[:, -1]
        by_effect = effects * self.diagonal + slopes[:, None] * self.mixed
        return self.pack(by_effect, (effects * self.mixed).sum(axis=1) + slopes * self.slope_diagonal)


class EffectEquations:
    """The equations of all effects at one point. ``earlier`` is the preconditioner of an earlier point, if any.

    Adding to all origins' effects what is taken from all destinations' changes no flow, so with both sides the
    equations are singular. A small ridge on D picks one solution.
    """

    def __init__(self, hessian: HessianSums, damping: Damping, earlier: Preconditioner | None) -> None:
        self.hessian, self.preconditioner = hessian, earlier
        self.kernels = [(group.periods, kernels.matrices()) for group, kernels in hessian.kernels.items()]
        if self.kernels:
            ridge = FLOAT32_RIDGE if hessian.has_float32_kernels else RIDGE
            damping = damping._replace(destinations=damping.destinations + ridge * hessian.weights[1])
        self.sides = [SideEquations(hessian, side, damping) for side in (0, 1)]

    def solve(self, y: BySide, tolerance: np.ndarray, start: np.ndarray) -> tuple[BySide, np.ndarray]:
        """The solutions by side for the right-hand sides ``y``, and the residual of the destinations' equations.

        ``start`` is a guess at x_d. ``tolerance`` bounds, for each right-hand side, the further change that a typical
        destination's own equation asks for.
        """
        origins, destinations = self.sides
        if not self.kernels:
            return [origins.solve(y[0]), destinations.solve(y[1])], np.zeros_like(y[1])
        x_d = start * destinations.free
        x_o = origins.solve(y[0] - self._couple(0, x_d))
        residual = y[1] - destinations.apply(x_d) - self._couple(1, x_o)
        factorise_at, tolerance = self._iterations_before_factorising(), tolerance.copy()
        directions, norms = np.zeros_like(x_d), np.full(len(x_d), np.inf)  # An infinite norm restarts a direction.
        for count in range(min(MAX_ITERATIONS, factorise_at + MAX_FACTORISED_ITERATIONS + 1)):
            checkpoint()
            change = destinations.solve(residual)
            typical = np.sqrt(np.abs(_dots(change, residual)) / destinations.diagonal.sum())
            unsolved = np.flatnonzero(np.maximum(typical, np.abs(change).max(axis=(1, 2)) / OUTLIER) > tolerance)
            if not len(unsolved):
                break
            if count == factorise_at:
                self.preconditioner, norms[:] = self._factorise(), np.inf
            change = change[unsolved] if self.preconditioner is None else self.preconditioner(residual[unsolved])
            norm = _dots(change, residual[unsolved])
            direction = change + (norm / norms[unsolved])[:, None, None] * directions[unsolved]
            directions[unsolved], norms[unsolved] = direction, norm
            response = origins.solve(self._couple(0, direction))
            product = destinations.apply(direction) - self._couple(1, response)
            curvature = _dots(direction, product)
            # Only rounding can leave a direction with no curvature, so that right-hand side is as good as it gets.
            tolerance[unsolved[~(curvature > 0)]] = np.inf
            length = ratio(norm, curvature, otherwise=0.0)[:, None, None]
            x_d[unsolved] += length * direction
            x_o[unsolved] -= length * response
            residual[unsolved] -= length * product
        return [x_o, x_d], residual

    def _couple(self, side: int, vectors: np.ndarray) -> np.ndarray:
        """W (for ``side`` 0) or W' (for 1) times the other side's ``vectors``."""
        here, there = self.sides[side], self.sides[1 - side]
        result = np.zeros((len(vectors), *here.free.shape))
        nonzero = vectors.any(axis=(1, 2))
        if not nonzero.all():
            if nonzero.any():
                result[nonzero] = self._couple(side, vectors[nonzero])
            return result
        for periods, matrices in self.kernels:
            kernel, *times_decay = (matrix if side else matrix.T for matrix in matrices)
            mine, theirs = self.hessian.factors[side][periods], self.hessian.factors[1 - side][periods]
            scaled = vectors[:, periods] * theirs
            result[:, periods] = times(scaled, kernel) * mine
            if here.is_local:
                result[:, -1] += (times(scaled, times_decay[0]) * mine).sum(axis=1)
            if there.is_local:
                result[:, periods] += times(vectors[:, -1:] * theirs, times_decay[0]) * mine
        return result * here.free

    def _iterations_before_factorising(self) -> int:
        """About as many iterations as a factorisation would cost, or ``MAX_ITERATIONS`` where none is possible."""
        design = self.hessian.design
        periods, width = design.active[1].shape
        if design.local_side is not None:
            return MAX_ITERATIONS
        if width > MAX_DENSE_WIDTH and not all(group.is_grid for group in design.groups):
            return 100 if design.size <= MAX_SPARSE_FACTOR_PAIRS else MAX_ITERATIONS
        if periods * width**2 > MAX_FACTOR_ENTRIES:
            return MAX_ITERATIONS
        return 0 if width <= MAX_TRIVIAL_WIDTH and design.is_small else 10 + width // 40

    def _factorise(self) -> Preconditioner:
        """The inverse of D - W' O^-1 W, which is D^-1/2 (I - M'M)^-1 D^-1/2 with M = O^-1/2 W D^-1/2."""
        origins, destinations = self.sides
        scale = np.sqrt(destinations.inverse)
        ridge = FLOAT32_FACTOR_RIDGE if self.hessian.has_float32_kernels else RIDGE
        solvers = {}
        for periods, (kernel,) in self.kernels:
            for period in periods:
                checkpoint()
                rows = self.hessian.factors[0][period] * np.sqrt(origins.inverse[period])
                solvers[period] = _factorised(kernel, rows, self.hessian.factors[1][period] * scale[period], ridge)

        def solve(vectors: np.ndarray) -> np.ndarray:
            scaled = vectors * scale
            return np.stack([solvers[period](scaled[:, period].T).T for period in range(len(scale))], axis=1) * scale

        return solve


def _factorised(kernel: Any, rows: np.ndarray, columns: np.ndarray, ridge: float) -> Preconditioner:
    """A function that solves (I - M'M) x = y, where M is ``kernel`` scaled by ``rows`` and ``columns``.

    It uses a sparse LU or a dense Cholesky factorisation. If rounding makes the latter fail, the ridge is raised.
    """
    from scipy import linalg, sparse

    if isinstance(kernel, np.ndarray):
        scaled = kernel * rows[:, None].astype(kernel.dtype) * columns.astype(kernel.dtype)
        scaled[scaled < 1e-15] = 0  # Products that underflow are slow.
        matrix = -(scaled.T @ scaled).astype(float, copy=False)
    else:
        scaled = sparse.diags(rows) @ kernel @ sparse.diags(columns)
        matrix = -(scaled.T @ scaled)
        if len(columns) > MAX_DENSE_WIDTH:
            from scipy.sparse.linalg import splu

            matrix = (matrix + sparse.identity(len(columns)) * (1 + ridge)).tocsc()
            return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
        matrix = matrix.toarray()
    matrix.flat[:: len(matrix) + 1] += 1
    while True:
        matrix.flat[:: len(matrix) + 1] += ridge
        try:
            return partial(linalg.cho_solve, linalg.cho_factor(matrix, check_finite=False), check_finite=False)
        except linalg.LinAlgError:
            if ridge > 1:
                return lambda vectors: vectors
            ridge *= 100


def _dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ktn,ktn->k", one, other)


def independent(matrix: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Which terms keep more than their floor of the diagonal, once Gaussian elimination has taken out earlier ones."""
    matrix, kept = matrix.copy(), np.zeros(len(matrix), bool)
    for term, floor in enumerate(floors):
        kept[term] = matrix[term, term] > max(floor, MIN_CURVATURE)
        if kept[term]:
            matrix -= np.outer(matrix[term], matrix[term] / matrix[term, term])
    return kept
