"""Fit a log-linear model of one family to observed flows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...data import PeriodFlows, Predictor, ratio
from ...runtime import stage, steps
from .blocks import PairBlock, PeriodGroup
from .decay import SHIFT, DecayCurve
from .design import Design, Point, Tolerance, lay_out
from .families import LogNormal, NegativeBinomial, Poisson
from .problem import Problem, typical_trip
from .shift import fit_shift, shift_term
from .solver import Solver
from .terms import Terms

MIN_ALPHA, MAX_ALPHA = 1e-6, 1e6
LOG_ALPHA_STRIDE, LOG_ALPHA_TOLERANCE = 2.0, Tolerance(small=1e-9, large=1e-5)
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
        common = _fit_negative_binomial(first, observed, terms) if is_binomial else first
        next_step()
        if refines_shift:
            shift = fit_shift(common, typical_trip(observed), SHIFT_TOLERANCE.of(common.design))
            common = shift.solver
        next_step()
        solver = common
        if is_binomial and refines_shift:  # Alpha is orthogonal to the mean's parameters, so once more is enough.
            solver = common = _fit_negative_binomial(common, observed, replace(terms, shift=common.design.shift))
        elif local_side is not None and common.converged and (common.free & ~common.separated)[first.design.decay_term]:
            solver = _fit_local_decay(common, local_side)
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


def _fit_local_decay(common: Solver, side: int) -> Solver:
    """Fit each place's departure from the common decay, which is held fixed."""
    free = common.free.copy()
    free[common.design.decay_term] = False
    with steps(1, 9) as next_step:
        free_slopes = _has_finite_slope(common.design, side, weighted=isinstance(common.family, Poisson))
        next_step()
        design = replace(common.design, local_side=side, free_slopes=free_slopes)
        return Solver(type(common.family)(design), free).run(replace(common.point, slopes=np.zeros(design.slope_count)))


def _has_finite_slope(design: Design, side: int, weighted: bool) -> np.ndarray:
    """The places of ``side`` whose flows are neither all on their nearest pairs nor all on their farthest.

    For those, the sum of flow times z[0] lies strictly between the total flow times the least z[0] and the total flow
    times the greatest. Unless ``weighted``, every pair counts as a flow of 1.
    """
    extremes = np.full((2, *design.active[side].shape), -np.inf)  # the greatest z[0], and the greatest -z[0]
    sums = np.zeros_like(extremes)  # of flow times z[0], and of flow

    def in_period(block: PairBlock, period: int) -> tuple[Any, ...]:
        z, is_active = block.z[0], block.broadcast(1 - side, design.active[1 - side][period])
        ends = [block.maxima(side, block.fill_unusable(np.where(is_active, v, -np.inf), -np.inf)) for v in (z, -z)]
        flows = block.dense(design.flows[period]) if weighted else np.ones(block.shape)
        return np.s_[:, period, block.span(side)], ends, [block.sums(side, flows * z), block.sums(side, flows)]

    for parts in design.map(lambda group, block: [in_period(block, period) for period in group.periods]):
        for at, ends, part_sums in parts:
            extremes[at] = np.maximum(extremes[at], ends)
            sums[at] += part_sums
    flow_times_z, flow = sums
    bounds = np.where(flow > 0, extremes, 0.0) * flow
    rounding = 1e-9 * np.abs(bounds).sum(axis=(0, 1))
    return ((bounds[0] - flow_times_z).sum(axis=0) > rounding) & ((bounds[1] + flow_times_z).sum(axis=0) > rounding)


def _fit_negative_binomial(poisson: Solver, observed: list[PeriodFlows], terms: Terms) -> Solver:
    """The fit at the ``alpha`` that maximises the profile likelihood, which is the best likelihood at each alpha.

    With y the flows and mu the fitted means, the profile's derivative by log(alpha) is 1/alpha times

        sum log(1 + alpha mu) + alpha (y - mu) / (1 + alpha mu) - digamma(y + 1/alpha) + digamma(1/alpha)

    The search strides uphill from alpha = 1 until that changes sign, and Brent's method then finds its root.
    """
    from scipy.optimize import brentq
    from scipy.special import digamma

    design = replace(lay_out(observed, terms, (False, False), shared=False), place_values=poisson.design.place_values)
    family, solver = NegativeBinomial(design), poisson
    derivatives: dict[float, float] = {}

    def derivative(log_alpha: float) -> float:
        nonlocal solver
        if log_alpha not in derivatives:
            family.alpha = alpha = float(np.exp(log_alpha))
            gammas = sum((digamma(flows.values + 1 / alpha) - digamma(1 / alpha)).sum() for flows in design.flows)
            with stage(1 - 0.85 ** len(derivatives), 1 - 0.85 ** (len(derivatives) + 1)):
                solver = Solver(family, poisson.free & ~poisson.separated).run(solver.point)
                derivatives[log_alpha] = (_sum_of_mean_terms(design, solver.point, alpha) - gammas) / alpha
        return derivatives[log_alpha]

    log_alpha, stride = 0.0, LOG_ALPHA_STRIDE if derivative(0.0) > 0 else -LOG_ALPHA_STRIDE
    while np.log(MIN_ALPHA) < log_alpha < np.log(MAX_ALPHA):
        if derivative(log_alpha + stride) * stride <= 0:
            best = brentq(derivative, log_alpha, log_alpha + stride, xtol=LOG_ALPHA_TOLERANCE.of(design))
            derivatives.pop(best, None)
            derivative(best)  # This leaves ``solver`` at the root, which need not be the last alpha that was tried.
            break
        log_alpha += stride
    return solver


def _sum_of_mean_terms(design: Design, point: Point, alpha: float) -> float:
    """The part of the derivative in ``_fit_negative_binomial`` that depends on mu, and so needs a pass."""
    place_parts = [design.place_part(point, side) for side in (0, 1)]

    def work(group: PeriodGroup, block: PairBlock) -> float:
        (period,) = group.periods
        mean, flows = np.exp(design.eta(point, place_parts, block, period)), block.dense(design.flows[period])
        return (np.log1p(alpha * mean) + alpha * (flows - mean) / (1 + alpha * mean)).sum()

    return float(sum(design.map(work)))
