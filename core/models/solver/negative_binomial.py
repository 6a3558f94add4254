"""Fit the negative binomial family, whose ``alpha`` is searched for around the solver."""

from dataclasses import replace

import numpy as np

from ...data import PeriodFlows
from ...runtime import stage
from .blocks import PairBlock, PeriodGroup
from .design import Design, Point, Tolerance, lay_out
from .families import NegativeBinomial
from .solver import Solver
from .terms import Terms

MIN_ALPHA, MAX_ALPHA = 1e-6, 1e6
LOG_ALPHA_STRIDE, LOG_ALPHA_TOLERANCE = 2.0, Tolerance(small=1e-9, large=1e-5)


def fit_negative_binomial(poisson: Solver, observed: list[PeriodFlows], terms: Terms) -> Solver:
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
    """The part of the derivative in ``fit_negative_binomial`` that depends on mu, and so needs a pass."""
    place_parts = [design.place_part(point, side) for side in (0, 1)]

    def work(group: PeriodGroup, block: PairBlock) -> float:
        (period,) = group.periods
        mean, flows = np.exp(design.eta(point, place_parts, block, period)), block.dense(design.flows[period])
        return (np.log1p(alpha * mean) + alpha * (flows - mean) / (1 + alpha * mean)).sum()

    return float(sum(design.map(work)))
