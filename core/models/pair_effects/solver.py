"""Poisson pseudo-maximum likelihood with three sets of effects, by iteratively reweighted least squares.

The expected flow of a cell is μ = exp(terms · θ + origin effect + destination effect + pair effect). Given the rest,
the best pair effects are those that meet each pair's total, so they are never searched for. Each Newton step takes the
other effects out of the terms and the residuals, and regresses one on the other (the Frisch-Waugh-Lovell theorem). See
Correia, Guimarães and Zylkin (2020), Stata Journal 20(1), doi:10.1177/1536867X20909691.
"""

import numpy as np

from ...data import ratio
from ...runtime import checkpoint
from ..solver.linear import independent
from .cells import Cells

MAX_STEPS, MAX_HALVINGS, MAX_ITERATIONS = 100, 30, 2000  # of Newton's method, its line search, and conjugate gradients
MIN_GAIN = 1e-13  # in log-likelihood for a unit of flow, below which a fit has converged
MAX_MOVE = 1e-6  # and the most by which a coefficient may then still move, in standard deviations of its term
LOOSE, TIGHT = 0.03, 1e-5  # the share of its error that a projection leaves: within a step, and for the results
NEGLIGIBLE = 1e-8  # A term is collinear, or separates, when its variation falls below this share of what it was.
RIDGE = 1e-10  # It picks one of the many sets of place effects that give the same flows.


class Projection:
    """Least squares on all the effects, in which each cell weighs its expected flow.

    The pair effects are taken out exactly. The equations of the place effects, scaled to a diagonal of about 1, are
    solved by conjugate gradients. A place's flow to itself is often most of its flow, and ties its two effects
    together, so the preconditioner solves those two equations at once.
    """

    def __init__(self, cells: Cells, weights: np.ndarray, pair_totals: np.ndarray) -> None:
        self.cells, self.weights, self.pair_totals = cells, weights, pair_totals
        self.scale = ratio(1, np.sqrt(cells.by_place(weights)), otherwise=0.0)
        self.partner, self.tie = np.arange(cells.place_effects), np.zeros(cells.place_effects)
        own = np.flatnonzero(cells.destination - cells.origin == cells.shape[1])
        origin, destination = cells.origin[own], cells.destination[own]
        self.partner[origin], self.partner[destination] = destination, origin
        tie = np.minimum(weights[own] * self.scale[origin] * self.scale[destination], 0.999)
        self.tie[origin] = self.tie[destination] = tie

    def within_pairs(self, values: np.ndarray) -> np.ndarray:
        """The cells' ``values`` less their pair's weighted mean."""
        return values - self.cells.from_pairs(self.cells.by_pair(self.weights * values) / self.pair_totals)

    def place_effects(self, weighted: np.ndarray, tolerance: float, floor: float = 0.0) -> np.ndarray:
        """The effects that best explain some values, given times the weights and with no mean within any pair.

        The search stops when the error has fallen to the share ``tolerance``, or to ``floor``.
        """
        from scipy.sparse.linalg import LinearOperator, cg

        cells, scale, tie = self.cells, self.scale, self.tie

        def equations(scaled: np.ndarray) -> np.ndarray:
            checkpoint()
            explained = self.within_pairs(cells.from_places(scale * scaled))
            return scale * cells.by_place(self.weights * explained) + RIDGE * scaled

        def precondition(errors: np.ndarray) -> np.ndarray:
            return (errors - tie * errors[self.partner]) / (1 - tie**2)

        errors = scale * cells.by_place(weighted)
        matrix, inverse = (LinearOperator((len(scale),) * 2, each, dtype=float) for each in (equations, precondition))
        enough = max(tolerance * float(np.linalg.norm(errors)), floor)
        return scale * cg(matrix, errors, atol=enough, maxiter=MAX_ITERATIONS, M=inverse)[0]


class ThreeWaySolver:
    """One fit. ``run`` finds ``theta``, ``effects`` and ``expected``, and which terms have no estimate.

    ``start`` is a fit of the same cells with slightly different flows, to go on from.
    """

    theta: np.ndarray
    effects: np.ndarray
    separated: np.ndarray  # which terms have their best coefficient at infinity

    def __init__(self, cells: Cells, start: "ThreeWaySolver | None" = None) -> None:
        self.cells, self.pair_totals = cells, cells.by_pair(cells.flow)
        count, totals = len(cells.terms), cells.by_place(cells.flow)
        self.theta = np.zeros(count)
        self.effects = np.log(totals, out=np.zeros(len(totals)), where=totals > 0) / 2  # A flow follows both its ends.
        if start is not None and not start.separated.any():  # Separation is found by watching the fit run into it.
            self.theta, self.effects = start.theta, start.effects
        self.residual_terms = cells.terms.copy()  # the terms less what the effects explain of them
        self.explained = np.zeros((count, len(totals)))  # the place effects that have been taken out of each
        self.free = np.ones(count, bool)  # not collinear
        self.separated = np.zeros(count, bool)
        self.converged = False
        self.likelihood, self.expected, self.pair_effects = self._evaluate(self.theta, self.effects)

    def run(self) -> None:
        """Maximise the likelihood by Newton's method."""
        spread = self._projection().within_pairs(self.cells.terms) ** 2 @ self.expected
        for _ in range(2):  # The second pass shrinks what the first left of a collinear term.
            self._partial_out(self._projection(), TIGHT)
        self.free = independent(self.information(), NEGLIGIBLE * spread)
        first_variances, total = self._variances(), self.pair_totals.sum()
        sizes = np.sqrt(spread / total)[self.free]
        for count in range(MAX_STEPS):
            checkpoint(1 - 0.8**count)  # The number of steps is not known in advance.
            step, effects_step, gain = self._newton_step()
            # A term that picks out zeros has its best coefficient at infinity, where the flows say nothing of it.
            self.separated[self.free] = self._variances() * NEGLIGIBLE > first_variances
            has_moved = np.abs(step[self.free] * sizes)[~self.separated[self.free]] > MAX_MOVE
            self.converged = gain < MIN_GAIN * total and not has_moved.any()
            if not self._advance(step, effects_step) or self.converged:
                break
        self._partial_out(self._projection(), TIGHT)

    def information(self) -> np.ndarray:
        """The information matrix of the free coefficients, with the effects partialled out."""
        terms = self.residual_terms[self.free]
        return (terms * self.expected) @ terms.T

    def _variances(self) -> np.ndarray:
        return np.diag(np.linalg.inv(self.information()))

    def _projection(self) -> Projection:
        return Projection(self.cells, self.expected, self.pair_totals)

    def _evaluate(self, theta: np.ndarray, effects: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Σ flow × log μ, the cells' μ, and the pair effects that meet each pair's total."""
        cells = self.cells
        log_flow = theta @ cells.terms + cells.from_places(effects)
        top = np.maximum.reduceat(log_flow, cells.pair_starts)  # so that nothing overflows
        log_flow -= cells.from_pairs(top)
        unscaled = np.exp(log_flow)
        factors = self.pair_totals / cells.by_pair(unscaled)
        likelihood = cells.flow @ log_flow + self.pair_totals @ np.log(factors)
        return float(likelihood), unscaled * cells.from_pairs(factors), np.log(factors) - top

    def _partial_out(self, projection: Projection, tolerance: float) -> None:
        """Take the effects out of the free terms. It goes on from the last result, since the weights change little."""
        for index in np.flatnonzero(self.free):
            term = projection.within_pairs(self.residual_terms[index])
            weighted = self.expected * term
            effects = projection.place_effects(weighted, tolerance, floor=TIGHT * np.sqrt(weighted @ term))
            self.explained[index] += effects
            self.residual_terms[index] = projection.within_pairs(term - self.cells.from_places(effects))

    def _newton_step(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The changes to ``theta`` and ``effects``, and twice the gain in log-likelihood that they promise."""
        projection, residuals = self._projection(), self.cells.flow - self.expected
        self._partial_out(projection, LOOSE)
        step, gradient = np.zeros(len(self.theta)), self.residual_terms[self.free] @ residuals
        step[self.free] = np.linalg.solve(self.information(), gradient)
        effects = projection.place_effects(residuals, LOOSE, floor=0.1 * np.sqrt(MIN_GAIN * self.pair_totals.sum()))
        gain = gradient @ step[self.free] + residuals @ self.cells.from_places(effects)
        return step, effects - step @ self.explained, float(gain)

    def _advance(self, step: np.ndarray, effects_step: np.ndarray) -> bool:
        """Take a step, halved until the likelihood does not fall. Returns whether there is such a step."""
        for share in 0.5 ** np.arange(MAX_HALVINGS):
            theta, effects = self.theta + share * step, self.effects + share * effects_step
            trial = self._evaluate(theta, effects)
            if trial[0] >= self.likelihood - MIN_GAIN * self.pair_totals.sum():
                self.theta, self.effects = theta, effects
                self.likelihood, self.expected, self.pair_effects = trial
                return True
        return False
