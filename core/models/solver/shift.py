"""Fit the shift of a shifted power decay, in which the model is not log-linear.

The method is Gauss-Newton on the profile likelihood. For a small change in the shift,

    power * log(c + shift) changes by power * (the change in log(shift)) * shift / (c + shift)

So the Newton step in the coefficient of the term shift / (c + shift), divided by the power, is the step in log(shift).
With that term counted as free, the usual formulas also give standard errors that allow for the fitted shift.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...runtime import stage
from .decay import SHIFT
from .design import Design, Point
from .solver import MIN_DAMPING, Solver

# The shift's range, in typical trips. Beyond it the curve cannot be told from a pure power, or from an exponential.
MIN_SHIFT, MAX_SHIFT = 1e-3, 20.0
FIRST_SHIFT = 0.25  # where a search starts
MAX_STRIDE = 1.5  # the longest step in log(shift)
MAX_FITS = 25
PROGRESS_LEFT = 0.6  # The number of fits is not known ahead, so each leaves this share of the remaining progress.


class ShiftFit(NamedTuple):
    """The fit at the best shift. The shift's own term is not ``free`` in ``solver``."""

    solver: Solver
    theta: np.ndarray  # the coefficients and
    shift: float  # the shift after a last step, which was too short to be worth a fit
    is_known: bool  # False if the flows say nothing of the shift, as where there are only two distances
    at_limit: bool  # whether it is at an end of its range


def shift_term(design: Design) -> int:
    """The position of the shift's term among the coefficients."""
    return design.decay_term + design.groups[0].terms.index(SHIFT)


def fit_shift(solver: Solver, typical_trip: float, tolerance: float) -> ShiftFit:
    """Move the shift of a finished fit until a step in its logarithm is below ``tolerance``."""
    limits = np.log([MIN_SHIFT * typical_trip, MAX_SHIFT * typical_trip])
    attempts = iter(range(MAX_FITS))
    while (step := _step(solver)) is not None:
        change, wanted = step
        here = np.log(solver.design.shift)
        stride = float(np.clip(here + np.clip(wanted, -MAX_STRIDE, MAX_STRIDE), *limits) - here)
        better = _line_search(solver, change, wanted, stride, tolerance, attempts)
        if better is None:
            last = stride if abs(stride) <= tolerance else 0.0
            theta = solver.point.theta + change.theta * (last / wanted if last else 0.0)
            at_limit = not limits[0] < here + wanted < limits[1]
            return ShiftFit(solver, theta, float(np.exp(here + last)), is_known=True, at_limit=at_limit)
        solver = better
    return ShiftFit(solver, solver.point.theta, solver.design.shift, is_known=False, at_limit=False)


def _step(solver: Solver) -> tuple[Point, float] | None:
    """The step in the other parameters and that in log(shift), or None if the fit cannot give one."""
    decay, term = solver.design.decay_term, shift_term(solver.design)
    power = solver.point.theta[decay]
    if not (solver.converged and solver.free[decay] and power) or solver.separated[decay]:
        return None
    free = solver.free & ~solver.separated
    free[term] = True
    if solver.collinear_terms(solver.state, free)[term]:
        return None
    change = solver.system.step(solver.state, free, MIN_DAMPING).change
    wanted = float(change.theta[term] / power)
    change.theta[term] = 0.0
    # The step is from the solver's last pass, which is one short step before its best point.
    return change.moved(solver.point.moved(solver.state.point, -1.0), -1.0), wanted


def _line_search(
    solver: Solver, change: Point, wanted: float, stride: float, tolerance: float, attempts: Iterator[int]
) -> Solver | None:
    """The first better fit at ``stride``, half of it, and so on. None once that is negligible, or ``attempts`` end."""
    while abs(stride) > tolerance and (attempt := next(attempts, None)) is not None:
        design = solver.design.with_shift(solver.design.shift * np.exp(stride))
        with stage(1 - PROGRESS_LEFT**attempt, 1 - PROGRESS_LEFT ** (attempt + 1)):
            trial = replace(solver, family=solver.family.on(design)).run(solver.point.moved(change, stride / wanted))
        if trial.converged and trial.value > solver.value:
            trial.collinear |= solver.collinear
            return trial
        stride /= 2
    return None
