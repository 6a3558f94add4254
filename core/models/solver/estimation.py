"""Fit a log-linear model of one family to observed flows."""

from dataclasses import dataclass, replace

import numpy as np

from ...data import PeriodFlows, Predictor, ratio
from ...runtime import steps
from .decay import SHIFT, DecayCurve
from .design import Design, Point, Tolerance
from .families import LogNormal, Poisson
from .local_decay import fit_local_decay
from .negative_binomial import fit_negative_binomial
from .problem import Problem, typical_trip
from .shift import fit_shift, shift_term
from .solver import Solver
from .terms import Terms

SHIFT_TOLERANCE = Tolerance(small=1e-5, large=5e-3)  # of log(shift)
MIN_PILOT_STRIDE, MAX_PILOT_STRIDE = 6, 16  # A pilot fit uses one run of origins in this many.
MAX_PILOT_MOVE = 10  # A coefficient that changes a linear predictor by more is taken to be unbounded.


@dataclass
class Estimate:
    """A finished fit. The solver works on centred place terms; ``theta`` and ``effects`` are for the terms as given."""

    solver: Solver
    common: Solver  # the fit with one decay for all places, which is ``solver`` unless decay is local
    centres: np.ndarray  # by term: what was subtracted from its values
    collinear: np.ndarray  # by term, as in ``Solver``
    separated: np.ndarray  # by term, as in ``Solver``
    no_flow: np.ndarray  # by term: whether it is an indicator of places with no flow
    local_decay_failed: bool  # The local decays did not converge, so the common fit stands.
    shift_at_limit: bool  # The shift was fitted, and is at an end of its range.

    @property
    def transform(self) -> np.ndarray:
        """The matrix from the solver's coefficients to ``theta``. Any intercept takes in the centres."""
        matrix = np.eye(len(self.centres))
        if not any(self.solver.design.has_effects):
            matrix[0] -= self.centres
        return matrix

    @property
    def theta(self) -> np.ndarray:
        """The coefficients."""
        return self.transform @ self.solver.point.theta

    def effects(self, side: int, common_decay: bool = False) -> np.ndarray:
        """One side's effects by period and place: -inf where there was no flow.

        With ``common_decay``, a side with local decay gets those that its places would have without it.
        """
        design, point = self.solver.design, self.solver.point
        effects = point.effects[side] - self.centres @ point.theta
        if common_decay and side == design.local_side:
            # The two fits can divide the level between the sides differently, so the other side's change is undone.
            other = 1 - side
            change = point.effects[other] - self.common.point.effects[other]
            flows = design.totals[other]
            mean_change = ratio((change * flows).sum(axis=1), flows.sum(axis=1), otherwise=0.0)
            effects += self.common.point.effects[side] - point.effects[side] - mean_change[:, None]
        if all(design.has_effects):  # Only the sum of two effects is known: the destinations' get a mean of 0.
            level = (point.effects[1] * design.active[1]).sum(axis=1) / np.maximum(design.active[1].sum(axis=1), 1)
            effects += -level[:, None] if side else level[:, None]
        return np.where(design.active[side], effects, -np.inf)


def estimate(
    observed: list[PeriodFlows],
    terms: Terms,
    has_effects: tuple[bool, bool],
    family: str,
    local_side: int | None,
    offsets: list[Predictor],
    decay: DecayCurve | None = None,
    refine_shift: bool = False,
) -> Estimate:
    """Maximise the likelihood. The places of ``local_side`` get their own slope of the decay term.

    The first fit is Poisson or log-normal, with one decay for all, and starts from ``decay`` if that is given. A
    negative binomial fit, or one with local decay, then starts from its result. The shift of ``terms`` is taken as it
    is, unless ``refine_shift`` has it fitted along with the common decay.
    """
    problem = Problem.of(observed, terms, has_effects, family, offsets, decay)
    is_binomial, refines_shift, shift = family == "negative_binomial", refine_shift and SHIFT in terms.pair, None
    has_last_fit = local_side is not None or (is_binomial and refines_shift)
    with steps(3, 7 * is_binomial, 3 * refines_shift, 7 * has_last_fit) as next_step:
        if problem.family is LogNormal:
            first = Solver(LogNormal(problem.design), problem.free).run(problem.start)
        else:
            first = _fit_poisson(problem.design, problem.free, problem.start)
        next_step()
        common = fit_negative_binomial(first, observed, terms) if is_binomial else first
        next_step()
        if refines_shift:
            shift = fit_shift(common, typical_trip(observed), SHIFT_TOLERANCE.of(common.design))
            common = shift.solver
        next_step()
        solver = common
        if is_binomial and refines_shift:  # Alpha is orthogonal to the mean's parameters, so once more is enough.
            solver = common = fit_negative_binomial(common, observed, replace(terms, shift=common.design.shift))
        elif local_side is not None and common.converged and (common.free & ~common.separated)[first.design.decay_term]:
            solver = fit_local_decay(common, local_side)
    local_decay_failed = solver is not common and not solver.converged
    solver = common if local_decay_failed else solver
    collinear, separated = first.collinear | solver.collinear, first.separated | solver.separated
    if shift is not None:  # Its term now counts as free, so that the standard errors allow for it.
        term = shift_term(common.design)
        collinear[term], common.free[term] = not shift.is_known, shift.is_known and not shift.at_limit
    at_limit = shift is not None and shift.at_limit
    return Estimate(
        solver, common, problem.centres, collinear, separated, problem.no_flow, local_decay_failed, at_limit
    )


def _fit_poisson(design: Design, free: np.ndarray, start: Point) -> Solver:
    """The Poisson fit. A large problem first tries to start from a pilot fit."""
    if len(design.runs) < MIN_PILOT_STRIDE or not free.any():
        return Solver(Poisson(design), free).run(start)
    with steps(15, 85) as next_step:
        near = replace(start, theta=_pilot_coefficients(design, free, start))
        next_step()
        solver = Solver(Poisson(design), free).run(near)
        return solver if solver.converged else Solver(Poisson(design), free).run(start)


def _pilot_coefficients(design: Design, free: np.ndarray, start: Point) -> np.ndarray:
    """Coefficients near the best, from an approximate fit on a sample of the origins.

    If the sample leaves some coefficients unbounded, a second attempt holds those where they start.
    """
    if all(design.has_effects):  # Few origins say little of the destinations' effects, so those stay as they start.
        design = replace(design, has_effects=(True, False))
    stride = int(np.clip(len(design.runs) // 4, MIN_PILOT_STRIDE, MAX_PILOT_STRIDE))
    pilot = design.on_runs(design.runs[stride // 2 :: stride])
    for _ in range(2 if pilot.totals[0].any() else 0):
        solver = Solver(Poisson(pilot), free, approximate=True).run(start)
        if solver.converged and not solver.separated.any():
            return solver.point.theta
        bounded = np.abs(solver.point.theta - start.theta) * solver.family.term_scale < MAX_PILOT_MOVE
        bounded[0] |= not any(pilot.has_effects)  # The intercept and the decay always stay free.
        bounded[pilot.decay_term] = True
        free = free & bounded
    return start.theta
