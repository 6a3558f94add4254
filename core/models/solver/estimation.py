"""Fit a log-linear model of one family to observed flows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...data import SIDES, PeriodFlows, Predictor, ratio
from ...runtime import stage, steps
from .blocks import PairBlock, PeriodGroup
from .decay import POWER, RATE, SHIFT, DecayCurve
from .design import Design, Point, Tolerance, lay_out
from .families import Family, LogNormal, NegativeBinomial, Poisson
from .shift import fit_shift, shift_term
from .solver import Solver
from .terms import REMOTE, Terms

NO_FLOW_COEFFICIENT = -40.0  # stands for minus infinity, for an indicator of places that have no flow at all
MIN_ALPHA, MAX_ALPHA = 1e-6, 1e6
LOG_ALPHA_STRIDE, LOG_ALPHA_TOLERANCE = 2.0, Tolerance(small=1e-9, large=1e-5)
SHIFT_TOLERANCE = Tolerance(small=1e-5, large=5e-3)  # of log(shift)
MAX_MEASURED_FLOWS = 20_000  # A sample of this many gives the typical trip.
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


@dataclass
class Problem:
    """A design that is ready for its first fit, which is Poisson or log-normal. Its place terms are centred."""

    design: Design
    family: type[Family]
    start: Point
    free: np.ndarray  # by term: whether the solver fits its coefficient
    centres: np.ndarray  # as in ``Estimate``
    no_flow: np.ndarray  # as in ``Estimate``

    @classmethod
    def of(
        cls,
        observed: list[PeriodFlows],
        terms: Terms,
        has_effects: tuple[bool, bool],
        family: str,
        offsets: Sequence[Predictor] = (),
        decay: DecayCurve | None = None,
    ) -> Self:
        """The problem of some periods' flows. ``decay`` is a curve to start from."""
        fixed = np.array([name == SHIFT for name in terms.names], bool)
        if family == "lognormal":
            positive = [
                replace(each, snapshot=replace(each.snapshot, only_pairs=each.flows.codes)) for each in observed
            ]
            design = lay_out(positive, terms, has_effects, False, offsets)
            return cls(design, LogNormal, design.zero(), ~fixed, _centre_place_terms(design), np.zeros_like(fixed))
        design = lay_out(observed, terms, has_effects, True, offsets)
        no_flow = _no_flow_indicators(design, observed)
        start = replace(design.zero(), theta=np.where(no_flow, NO_FLOW_COEFFICIENT, _guess(observed, terms, decay)))
        if has_effects[1]:
            start.effects[1][:] = np.log(np.where(design.active[1], design.totals[1], 1.0))
        return cls(design, Poisson, start, ~fixed & ~no_flow, _centre_place_terms(design), no_flow)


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
    problem, shift = Problem.of(observed, terms, has_effects, family, offsets, decay), None
    is_binomial, refine_shift = family == "negative_binomial", refine_shift and SHIFT in terms.pair
    with steps(
        3, 7 * is_binomial, 3 * refine_shift, 7 * (is_binomial and refine_shift or local_side is not None)
    ) as next_step:
        if problem.family is LogNormal:
            first = Solver(LogNormal(problem.design), problem.free).run(problem.start)
        else:
            first = _fit_poisson(problem.design, problem.free, problem.start)
        next_step()
        common = _fit_negative_binomial(first, observed, terms) if is_binomial else first
        next_step()
        if refine_shift:
            shift = fit_shift(common, typical_trip(observed), SHIFT_TOLERANCE.of(common.design))
            common = shift.solver
        next_step()
        solver = common
        if is_binomial and refine_shift:  # Alpha is orthogonal to the mean's parameters, so once more is enough.
            solver = common = _fit_negative_binomial(common, observed, replace(terms, shift=common.design.shift))
        elif (
            local_side is not None and common.converged and (common.free & ~common.separated)[common.design.decay_term]
        ):
            solver = _fit_local_decay(common, local_side)
    local_decay_failed = solver is not common and not solver.converged
    solver = common if local_decay_failed else solver
    collinear, separated = first.collinear | solver.collinear, first.separated | solver.separated
    if shift is not None:
        term = shift_term(common.design)
        collinear[term], common.free[term] = not shift.is_known, shift.is_known and not shift.at_limit
    return Estimate(solver, common, problem.centres, collinear, separated, problem.no_flow, local_decay_failed)


def typical_trip(observed: list[PeriodFlows]) -> float:
    """The median distance or cost of a unit of flow, other than to remote places. It is 1 if there is no such flow."""
    lengths, flows = [], []
    for period in observed:
        some = period.flows.select(slice(None, None, 1 + len(period.flows) * len(observed) // MAX_MEASURED_FLOWS))
        some = some.select(~period.snapshot.destinations.remote[some.j])
        lengths.append(period.snapshot.pairs(some).distance)
        flows.append(some.values)
    return weighted_quantile(np.concatenate(lengths), np.concatenate(flows), 0.5) if any(map(len, flows)) else 1.0


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The least of ``values`` at or below which lies ``share`` of the weight."""
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(running, share * running[-1])]])


def _no_flow_indicators(design: Design, observed: list[PeriodFlows]) -> np.ndarray:
    """The indicators of places that have data and no flow. Newton's method would only crawl after minus infinity."""
    no_flow = np.zeros(design.term_count, bool)
    for side, name in enumerate(SIDES):
        for term, values in enumerate(design.place_values[side], design.place_terms[side].start):
            marked = values == 1
            if marked.any() and not design.totals[side][marked].any() and (marked | (values == 0)).all():
                no_flow[term] = any(each.places_with_data(name)[row].any() for each, row in zip(observed, marked))
    return no_flow


def _centre_place_terms(design: Design) -> np.ndarray:
    """Subtract from each place term, other than the intercept, its mean weighted by flow. Return those means."""
    centres = np.zeros(design.term_count)
    for terms, values, totals in zip(design.place_terms, design.place_values, design.totals, strict=True):
        centres[terms] = np.einsum("ktn,tn->k", values, totals) / design.totals[0].sum()
        if not any(design.has_effects):
            centres[0] = 0.0
        values -= centres[terms, None, None]
    return centres


def _guess(observed: list[PeriodFlows], terms: Terms, decay: DecayCurve | None) -> np.ndarray:
    """Coefficients to start from: flows nearly in proportion to the masses, with ``decay`` or else a mild one."""
    if decay is None:
        decay = DecayCurve(rate=-0.3 / typical_trip(observed)) if terms.pair[:1] == [RATE] else DecayCurve(power=-1.2)
    guess = dict.fromkeys(terms.masses, 0.8) | {POWER: decay.power, RATE: decay.rate}
    # A remote destination has no decay, so it starts as one at the shift's distance.
    guess[REMOTE] = decay.power * np.log(2 * terms.shift) if terms.shift else 0.0
    return np.array([guess.get(name, 0.0) for name in terms.names])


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
