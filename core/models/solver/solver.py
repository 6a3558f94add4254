"""Maximum likelihood by a damped Newton method, on the coefficients and the place effects together.

Each iteration of ``Solver.run`` does three things:

1. It finds a Newton step, with Levenberg-Marquardt damping (see ``step``).
2. It stops if the step is negligible, or if the likelihood has stalled.
3. It moves along the step by a backtracking line search. The damping falls if the whole step was taken, and rises if
   the step had to be shortened.

Steps are measured in *moves*. A parameter's move is the most that its change alters the linear predictor, log E[flow],
of any pair. A move of 0.01 thus changes no flow by more than about 1%, whatever the unit of the term.

The passes over the pairs run in one of two precisions, which ``State.low_precision`` records:

- Low precision (float32) is twice as fast. The solver starts in it, if the family offers it for this problem.
- Full precision (float64) takes over once the maximum is near, after ``MAX_LOW_PRECISION_STEPS``, when a line search
  fails, or when a collinear coefficient is reset. The iteration never goes back to low precision.

Only a state in full precision can count as converged. The exception is an ``approximate`` fit, which is wanted only as
a starting point: it stays in low precision when the maximum is near, and may end there.

A pass leaves its *kernels*, the fitted flows of all pairs, for the step that follows. They have the pass's precision,
but in the largest problems they are always float32, to save memory (``has_float32_kernels``).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...runtime import stage
from .decay import POWER
from .design import Point, Tolerance
from .families import Family, State
from .linear import independent
from .step import NewtonSystem, Step

MAX_STEPS, MAX_APPROXIMATE_STEPS = 100, 20
MOVE_TOLERANCE = Tolerance(small=1e-7, large=5e-4)
APPROXIMATE_MOVE_TOLERANCE = 0.3
MAX_EFFECT_RANGE = 5_000  # Effects further apart than this only chase totals that cannot be met.

FIRST_DAMPING, MIN_DAMPING, MAX_DAMPING = 0.25, 1e-9, 1.0  # of the damping scale that NewtonSystem.step takes
DAMPING_DECLINE = 4  # A whole step divides the damping by this.

MAX_LOW_PRECISION_STEPS = 10
NEAR_MOVE, NEAR_ERROR = 0.05, 1e-3  # see _keeps_low_precision

NEGLIGIBLE_MOVE, RUNAWAY_MOVE = 1e-7, 0.01  # These tell apart the three ways to stall: see _has_stalled.
SETTLED_GAP = Tolerance(small=1e-10, large=2e-7)  # the limit for the first way, where only effects move
ROUNDING_GAP, ROUNDING_GAIN = 2e-7, 1e-16  # for the second, rounding error
RUNAWAY_GAP, RUNAWAY_GAIN, RUNAWAY_GAIN_PER_FLOW = 1e-6, 1e-13, 1e-8  # for the third, separation

ROUNDING, LOW_PRECISION_ROUNDING = 1e-12, 1e-6  # the relative error of a likelihood's value
MIN_LENGTH, MIN_LOW_PRECISION_LENGTH = 1e-12, 1e-4  # A line search gives up at this fraction of the step.
BACKTRACK_RANGE = 0.15, 0.5  # of each trial's length over that of the trial before

COLLINEAR_SHARE, FLOAT32_COLLINEAR_SHARE, SUSPECT_SHARE = 1e-9, 1e-6, 1e-3  # see collinear_terms
SCREENING_TOLERANCE, CONFIRMING_TOLERANCE = 3e-3, 1e-9  # of the cheap and the exact test for collinearity
MIN_LOG_DISTANCE_SQUARE = 1e-3  # Distances that all round to 1 leave their logarithm nothing but noise.

PROGRESS_LEFT = 0.7  # The number of passes is not known ahead, so each leaves this share of the remaining progress.


@dataclass(eq=False)
class Solver:
    """Maximises the likelihood of ``family`` in the place effects and some of the other parameters.

    ``free`` marks the coefficients to fit. ``tolerance`` is the move below which the fit has converged. An
    ``approximate`` fit has a far looser one, and fewer steps.

    After ``run``, the results are in these attributes:

    point, value
        The best parameters, and the likelihood there.
    state
        The last pass over the pairs. It is at most one negligible step from ``point``.
    converged
        Whether the likelihood is at its maximum, or as near its supremum as makes no difference.
    collinear
        The terms that are constant, or follow from earlier terms and the effects. They are no longer ``free``.
    separated, separated_slopes
        The coefficients and local slopes with no finite estimate, since the likelihood rises for ever as they move.
    """

    family: Family
    free: np.ndarray
    tolerance: Tolerance = MOVE_TOLERANCE
    approximate: bool = False

    def __post_init__(self) -> None:
        self.design, self.system = self.family.design, NewtonSystem(self.family)
        self.converged, self._passes = False, 0
        self.separated, self.separated_slopes = np.zeros_like(self.free), np.zeros(self.design.slope_count, bool)

    def run(self, start: Point) -> Solver:
        """Maximise the likelihood from ``start``, and return this solver."""
        tolerance = APPROXIMATE_MOVE_TOLERANCE if self.approximate else self.tolerance.of(self.design)
        state = self._evaluate(start, low_precision=True)
        self.collinear = self.collinear_terms(state, self.free)
        self.free = self.free & ~self.collinear
        if state.point.theta[self.collinear].any():
            state = self._evaluate(replace(state.point, theta=np.where(self.collinear, 0.0, state.point.theta)))
        damping_scale = FIRST_DAMPING
        for count in range(MAX_APPROXIMATE_STEPS if self.approximate else MAX_STEPS):
            if not np.isfinite(state.value) or np.ptp(state.point.effects[1]) > MAX_EFFECT_RANGE:
                break
            step = self.system.step(state, self.free, damping_scale)
            self.separated = step.singular
            if step.largest_move < tolerance and (self.approximate or not state.low_precision):
                # So small a step needs no further pass: the quadratic model gives its rise.
                self.state, self.converged = state, True
                self.point, self.value = state.point.moved(step.change), state.value + step.gain / 2
                return self
            if not state.low_precision and self._has_stalled(state, step):
                self.separated = step.singular | (step.term_moves >= RUNAWAY_MOVE)  # What still moves far is unbounded.
                self.separated_slopes = step.slope_moves >= RUNAWAY_MOVE
                self.converged = True
                break
            reached, length = self._line_search(state, step, self._keeps_low_precision(state, step, count))
            if reached is not None:
                state, damping_scale = reached, _next_damping(damping_scale, length)
                continue
            # The trials have overwritten the kernels of this state, so it is computed again, in full precision.
            can_retry = state.low_precision
            state = self._evaluate(state.point)
            if not can_retry:
                break
        self.state, self.point, self.value = state, state.point, state.value
        return self

    def _evaluate(self, point: Point, low_precision: bool = False) -> State:
        """One pass over the pairs. ``low_precision`` allows float32, and the state says whether it was used."""
        self._passes += 1
        with stage(1 - PROGRESS_LEFT ** (self._passes - 1), 1 - PROGRESS_LEFT**self._passes):
            return self.family.evaluate(point, low_precision)

    def _keeps_low_precision(self, state: State, step: Step, count: int) -> bool:
        """Whether the passes that follow ``step``, which is step number ``count``, may still be in low precision.

        The maximum is near when no move exceeds ``NEAR_MOVE``, or when the coefficients and the places' totals are
        together within ``NEAR_ERROR`` of their final values. Both are relative errors in the flows, so they add up.
        """
        is_far = step.largest_move > NEAR_MOVE and step.gap + step.term_moves.max(initial=0) > NEAR_ERROR
        return state.low_precision and (self.approximate or (is_far and count < MAX_LOW_PRECISION_STEPS))

    def _has_stalled(self, state: State, step: Step) -> bool:
        """Whether the likelihood has stopped rising, although the step is not negligible.

        There are three ways, told apart by the largest move of a coefficient or local slope. In each, the places'
        totals must be met to within a relative gap. A gain is measured against the total weight of the pairs.

        - Below ``NEGLIGIBLE_MOVE``, only the effects still move. Those of clusters of places that exchange next to
          nothing drift apart with no bearing on any flow.
        - Below ``RUNAWAY_MOVE``, a step that gains nothing is rounding error.
        - Otherwise a parameter moves far and gains almost nothing, even beside the smallest flow. That is separation:
          its term picks out pairs with no flow, and its estimate is infinite.
        """
        move, total = max(step.term_moves.max(initial=0), step.slope_moves.max()), state.hessian.total_weight
        if move < NEGLIGIBLE_MOVE:
            return step.gap < SETTLED_GAP.of(self.design)
        if move < RUNAWAY_MOVE:
            return bool(step.gap < ROUNDING_GAP and step.gain < ROUNDING_GAIN * total)
        still_gains = step.gain > max(RUNAWAY_GAIN_PER_FLOW * self.family.smallest_flow, RUNAWAY_GAIN * total)
        return bool(step.gap <= RUNAWAY_GAP and not still_gains)

    def _line_search(self, state: State, step: Step, low_precision: bool) -> tuple[State | None, float]:
        """The state after the first fraction of ``step`` that does not lower the likelihood, and that fraction.

        The whole step is tried first. After a failure, the next trial is at the peak of the parabola through the
        likelihood's value and slope at the start and its value at the failed trial, kept within ``BACKTRACK_RANGE``.
        A fall within rounding error does not count. The state is None if no trial succeeds.
        """
        slack = ROUNDING * (abs(state.value) + state.hessian.total_weight)
        if state.low_precision:
            slack += LOW_PRECISION_ROUNDING * state.hessian.total_weight
        length = 1.0
        while length > (MIN_LOW_PRECISION_LENGTH if state.low_precision else MIN_LENGTH):
            trial = self._evaluate(state.point.moved(step.change, length), low_precision)
            is_finite = np.isfinite(trial.value) and np.isfinite(trial.hessian.gram).all()
            if is_finite and trial.value >= state.value - slack:
                return trial, length
            promised = step.gain * length
            peak = promised / (2 * (promised + state.value - trial.value)) if is_finite else 0.0
            length *= float(np.clip(peak, *BACKTRACK_RANGE))
        return None, length

    def collinear_terms(self, state: State, free: np.ndarray) -> np.ndarray:
        """The ``free`` terms that are constant, or follow from the effects and the terms before them.

        Such a term keeps less than ``COLLINEAR_SHARE`` of its weighted sum of squares once those are partialled out.
        A cheap solve to ``SCREENING_TOLERANCE`` comes first, and the exact one follows only if some term keeps less
        than ``SUSPECT_SHARE``.
        """
        collinear = np.zeros(len(free), bool)
        if not free.any() or not np.isfinite(state.value):
            return collinear
        squares = np.diag(state.hessian.gram).copy()
        if POWER in self.design.groups[0].terms:
            squares[self.design.decay_term] += MIN_LOG_DISTANCE_SQUARE * state.hessian.total_weight
        screened = self.system.reduce(state, free, SCREENING_TOLERANCE).information
        if not independent(screened, squares[free] * SUSPECT_SHARE).all():
            state = self._evaluate(state.point) if state.low_precision else state
            share = FLOAT32_COLLINEAR_SHARE if state.hessian.has_float32_kernels else COLLINEAR_SHARE
            exact = self.system.reduce(state, free, CONFIRMING_TOLERANCE).information
            collinear[free] = ~independent(exact, squares[free] * share)
        return collinear


def _next_damping(damping_scale: float, length: float) -> float:
    """The damping after a line search that took the fraction ``length`` of its step."""
    if length == 1:
        return max(damping_scale / DAMPING_DECLINE, MIN_DAMPING)
    return min(damping_scale / length, MAX_DAMPING)
