"""One damped Newton step, found with the place effects eliminated.

With g the gradient and H the negative Hessian, the steps dt of the coefficients and de of the effects solve

    [ H_tt  H_te ] [ dt ]   [ g_t ]
    [ H_et  H_ee ] [ de ] = [ g_e ]

There are few coefficients and very many effects. So ``linear`` first solves H_ee P = H_et and H_ee f = g_e. That leaves
a small system, whose matrix is the Schur complement of H_ee:

    (H_tt - H_te P) dt = g_t - H_te f,    and then    de = f - P dt

Local slopes count as effects here. Two things make the step differ from Newton's own:

- The diagonal of H is increased, which shortens the step (Levenberg-Marquardt damping; Marquardt 1963, J. SIAM 11(2)).
  Each addition is in proportion to a gradient, so it fades at the maximum.
- P and f are solved loosely while the maximum is far (an inexact Newton method; Dembo, Eisenstat and Steihaug 1982,
  SIAM J. Numer. Anal. 19(2)).
"""

from dataclasses import dataclass

import numpy as np

from .design import BySide, Design, Point, Tolerance
from .families import Family, LogNormal, Poisson, State
from .linear import NO_DAMPING, Damping, EffectEquations, Preconditioner, independent

FORCING, MAX_FORCING = 0.1, 0.01  # see NewtonSystem.step
MIN_TERM_TOLERANCE = Tolerance(small=1e-7, large=2e-5)
MIN_FLOAT32_TERM_TOLERANCE = 1e-6  # float32 kernels give no more digits than this
MIN_GRADIENT_TOLERANCE = Tolerance(small=1e-12, large=2e-8)
MAX_TERM_MOVE, MAX_SLOPE_MOVE = 50, 3  # At a damping scale of 1, damping alone keeps moves to about these.
SINGULAR_SHARE = 1e-14  # A term that keeps less of its sum of squares is lost in rounding.
MIN_WEIGHT, MIN_FITTED_TOTAL = 1e-200, 1e-280  # These stand in for a total that has underflowed.
EQUAL_LOG_RATIO, FAR_LOG_RATIO, MIN_LOG_RATIO = 1e-5, 2, -5.0  # see _destination_damping
ONE_SIDE_DAMPING = 16  # a tuning constant: it changes the number of steps, and not the maximum that they reach


@dataclass
class Step:
    """A proposed change in all parameters, with the measures by which the solver judges it."""

    change: Point
    gain: float  # gradient . change: the likelihood's slope along the step, and twice the rise that Newton expects
    gap: float  # the worst relative gap between a place's fitted and observed totals, before the step
    term_moves: np.ndarray  # by term: the most that its change alters a linear predictor
    slope_moves: np.ndarray  # the same by local slope
    largest_move: float  # of any coefficient, effect or slope
    singular: np.ndarray  # the free terms that have no curvature left, and so take no step


@dataclass
class ReducedSystem:
    """The Newton equations of the free coefficients alone, in the notation of this module."""

    information: np.ndarray  # H_tt - H_te P
    gradient: np.ndarray  # g_t - H_te f
    projections: BySide  # P by side: the weighted regression of each term on the effects
    effect_steps: BySide  # f by side: the effects' step if the coefficients stay as they are
    squares: np.ndarray  # the diagonal of H_tt

    def inverse(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of ``information``, and a mask of the singular terms, whose rows and columns of it are 0."""
        regular = independent(self.information, self.squares * SINGULAR_SHARE)
        at, inverse = np.ix_(regular, regular), np.zeros_like(self.information)
        roots = np.sqrt(np.diag(self.information)[regular])
        scale = np.outer(roots, roots)  # A unit diagonal keeps the terms' units from costing digits.
        inverse[at] = np.linalg.inv(self.information[at] / scale) / scale
        return inverse, ~regular


class NewtonSystem:
    """The Newton equations of one fit. Each solve starts from the last one's projections and preconditioner."""

    def __init__(self, family: Family) -> None:
        self.family, self.design = family, family.design
        self._preconditioner: Preconditioner | None = None
        self._projections: np.ndarray | None = None

    def step(self, state: State, free: np.ndarray, damping_scale: float) -> Step:
        """The Newton step from ``state``, damped in proportion to ``damping_scale``, which is between 0 and 1.

        The tolerances follow the gap in the totals. That of P is the forcing term, ``FORCING`` times the gap, and that
        of f is the forcing term times the gap. Both tighten near the maximum, so convergence there stays fast.
        """
        design, term_scale, gap = self.design, self.family.term_scale, _worst_gap(self.design, state)
        forcing = min(gap * FORCING, MAX_FORCING)
        term_tolerance = max(forcing, MIN_TERM_TOLERANCE.of(design))
        gradient_tolerance = max(min(gap, 1.0) * forcing, MIN_GRADIENT_TOLERANCE.of(design))

        # Least squares is quadratic, so its whole step is right and needs no damping.
        term_damping = term_scale * (0.0 if isinstance(self.family, LogNormal) else damping_scale)
        damping, correction = NO_DAMPING, np.zeros(1)
        if design.has_effects[1] and isinstance(self.family, Poisson):
            damping, correction = _destination_damping(design, state.hessian.weights[1], damping_scale)
        if design.local_side is not None:
            of_slopes = np.abs(state.gradient.slopes) * term_damping[design.decay_term] / MAX_SLOPE_MOVE
            damping = damping._replace(slopes=of_slopes)
        reduced = self.reduce(state, free, term_tolerance, gradient_tolerance, damping)
        reduced.information += np.diag(np.abs(reduced.gradient) * term_damping[free] / MAX_TERM_MOVE)

        theta, singular = np.zeros(len(free)), np.zeros_like(free)
        inverse, singular[free] = reduced.inverse()
        theta[free] = inverse @ reduced.gradient
        effects = [
            own - np.einsum("k,ktn->tn", theta[free], projections)
            for own, projections in zip(reduced.effect_steps, reduced.projections, strict=True)
        ]
        slopes = slope_moves = np.zeros(design.slope_count)
        if (side := design.local_side) is not None:
            effects[side], slopes = effects[side][:-1], effects[side][-1]
            slope_moves = np.abs(slopes) * term_scale[design.decay_term]
        change = Point(theta, [effects[0], effects[1] + correction], slopes)
        term_moves = np.abs(theta) * term_scale
        largest = max(term_moves.max(initial=0), _largest_effect_move(design, change), slope_moves.max())
        return Step(change, state.gradient.dot(change), gap, term_moves, slope_moves, largest, singular)

    def reduce(
        self,
        state: State,
        free: np.ndarray,
        term_tolerance: float,
        gradient_tolerance: float = np.inf,
        damping: Damping = NO_DAMPING,
    ) -> ReducedSystem:
        """Eliminate the effects from the equations at ``state``.

        P is solved to ``term_tolerance`` times each term's root mean square, and f to ``gradient_tolerance``. They are
        solved together: the right-hand sides are a column of H_et for each free term, and then g_e.
        """
        hessian, gradient = state.hessian, state.gradient
        equations = EffectEquations(hessian, damping, self._preconditioner)
        of_slopes = np.vstack([hessian.slope_cross[free], gradient.slopes])
        targets = [
            side.pack(np.concatenate([cross[free], of_effects[None]]), of_slopes)
            for side, cross, of_effects in zip(equations.sides, hessian.cross, gradient.effects, strict=True)
        ]
        if hessian.has_float32_kernels:
            term_tolerance = max(term_tolerance, MIN_FLOAT32_TERM_TOLERANCE)
        squares = np.diag(hessian.gram)[free]
        tolerances = np.append(term_tolerance * np.sqrt(squares / hessian.total_weight), gradient_tolerance)
        start = np.zeros_like(targets[1])
        if self._projections is not None and len(self._projections) == free.sum():
            start[:-1] = self._projections
        solved, residual = equations.solve(targets, tolerances, start)
        projections, effect_steps = [part[:-1] for part in solved], [part[-1] for part in solved]
        self._preconditioner, self._projections = equations.preconditioner, projections[1]
        # With the residual counted in, an error in the solutions enters H_te P only by its square.
        explained = sum(np.einsum("ktn,ltn->kl", target, part) for target, part in zip(targets, solved, strict=True))
        explained = explained + np.einsum("ktn,ltn->kl", solved[1], residual)
        information = hessian.gram[np.ix_(free, free)] - explained[:-1, :-1]
        information = (information + information.T) / 2
        return ReducedSystem(information, gradient.theta[free] - explained[:-1, -1], projections, effect_steps, squares)


def _worst_gap(design: Design, state: State) -> float:
    """The largest |gradient / curvature| of an effect. For Poisson that is |observed / fitted - 1| of a total."""
    gradient, weights = state.gradient.effects, state.hessian.weights
    gaps = (np.abs(gradient[side]) / np.maximum(weights[side], MIN_WEIGHT) for side in design.effect_sides)
    return max([0.0, *(gap.max(initial=0) for gap in gaps)])


def _largest_effect_move(design: Design, change: Point) -> float:
    """The largest change in an effect, less any shift from all destinations to all origins, which alters no flow."""
    a, b = change.effects
    shift = b.mean(axis=1, keepdims=True) if all(design.has_effects) else 0.0
    return max((np.abs(a + shift) * design.active[0]).max(), (np.abs(b - shift) * design.active[1]).max())


def _destination_damping(design: Design, fitted: np.ndarray, damping_scale: float) -> tuple[Damping, np.ndarray]:
    """Additions to the Poisson curvature of the destinations' effects, and to their step. Both fade as totals are met.

    Taken alone, a destination needs the step log(observed / fitted) to meet its total. Newton's step is
    (observed - fitted) / fitted, which is far too long for a total that is too low, and too short for one too high.

    The right step follows if the curvature is the logarithmic mean (observed - fitted) / log(observed / fitted) in
    place of ``fitted``, so the damping is the difference of the two. Where the log ratio is within ``EQUAL_LOG_RATIO``
    of 0, the plain mean stands in. Above ``FAR_LOG_RATIO`` the damping applies in full. Elsewhere it is multiplied by
    ``damping_scale``, and if the origins have no effects also by ``ONE_SIDE_DAMPING``.

    Negative damping could make the Hessian indefinite. So a total that is too high has its step lengthened instead, to
    the log ratio or to ``MIN_LOG_RATIO``, whichever is shorter.
    """
    observed = np.where(design.active[1], design.totals[1], 1.0)
    fitted = np.where(design.active[1], np.maximum(fitted, MIN_FITTED_TOTAL), 1.0)
    log_ratio, shortfall = np.log(observed) - np.log(fitted), observed - fitted
    log_mean = np.divide(shortfall, log_ratio, out=(observed + fitted) / 2, where=np.abs(log_ratio) > EQUAL_LOG_RATIO)
    if design.has_effects[0]:
        damping = np.abs(log_mean - fitted)
    else:
        damping = np.maximum(log_mean - fitted, 0)
        damping_scale = min(ONE_SIDE_DAMPING * damping_scale, 1.0)
    damping *= np.where(log_ratio > FAR_LOG_RATIO, 1.0, damping_scale)
    correction = np.minimum(np.maximum(log_ratio, MIN_LOG_RATIO) - shortfall / (fitted + damping), 0.0)
    return Damping(destinations=damping), correction * (log_ratio < 0)
