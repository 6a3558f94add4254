"""How well a fit does on its own data: log-likelihood, AIC, deviance and pseudo-R²."""

from collections.abc import Callable

import numpy as np

from ...data import PairTable
from .counts import FitCounts
from .families import LogNormal, NegativeBinomial
from .negative_binomial import MAX_ALPHA, MIN_ALPHA
from .solver import Solver

FlowSum = Callable[[Callable[[np.ndarray], np.ndarray]], float]  # sums a function over the positive flows

MAX_TALLIED_FLOW = 1000


def goodness(solver: Solver, counts: FitCounts) -> dict[str, float]:
    """The row of the ``FIT`` table.

    With L the log-likelihood and k the number of parameters, AIC = 2 (k - L), the deviance is 2 (L of a perfect fit -
    L), and McFadden's pseudo-R² is 1 - L / L of a constant. A log-normal fit has the residual sum of squares and R² of
    the logarithms in place of the last two, and no likelihood if it is perfect.
    """
    family, n, periods = solver.family, counts.observations, solver.design.flows
    if isinstance(family, NegativeBinomial):
        likelihoods = _negative_binomial(solver.value, family.alpha, _flow_sum(periods), n)
        return _from_likelihoods(*likelihoods, counts._replace(parameters=counts.parameters + 1))
    if not isinstance(family, LogNormal):
        return poisson_goodness(solver.value, _flow_sum(periods), counts)
    flows = np.concatenate([period.values for period in periods])
    deviance, total_squares = max(-2 * solver.value, 0.0), np.log(flows).var() * n
    has_residuals = deviance > 1e-12 * total_squares > 0
    likelihood = -n / 2 * (np.log(2 * np.pi * deviance / n) + 1) if has_residuals else np.nan
    return _row(likelihood, deviance, 1 - deviance / total_squares if np.ptp(flows) > 0 else np.nan, counts)


def poisson_goodness(value: float, sum_of: FlowSum, counts: FitCounts) -> dict[str, float]:
    """``goodness`` of a Poisson fit whose Σ (flow × log μ - μ) is ``value``."""
    return _from_likelihoods(*_poisson(value, sum_of, counts.observations), counts)


def _from_likelihoods(likelihood: float, saturated: float, null: float, counts: FitCounts) -> dict[str, float]:
    return _row(likelihood, max(2 * (saturated - likelihood), 0.0), 1 - likelihood / null, counts)


def _row(likelihood: float, deviance: float, explained: float, counts: FitCounts) -> dict[str, float]:
    aic = 2 * (counts.parameters - likelihood)
    values = {"log_likelihood": likelihood, "aic": aic, "deviance": deviance, "pseudo_r2": explained}
    return {"n": counts.observations} | {name: float(value) for name, value in values.items()}


def _flow_sum(periods: list[PairTable]) -> FlowSum:
    """The ``FlowSum`` of some periods' flows. Small whole numbers repeat, so they are tallied and evaluated once."""
    repeats, others = np.zeros(MAX_TALLIED_FLOW + 1), []
    for flows in periods:
        for chunk in (part.values for part in flows.chunks()):
            whole = chunk.clip(0, MAX_TALLIED_FLOW).astype(np.intp)
            rest = np.flatnonzero(whole != chunk)
            whole[rest] = 0
            repeats += np.bincount(whole, minlength=len(repeats))
            others.append(chunk[rest])
    counts = np.arange(1.0, len(repeats))
    return lambda of: float((of(counts) * repeats[1:]).sum() + sum(of(chunk).sum() for chunk in others))


def _poisson(value: float, sum_of: FlowSum, n: int) -> tuple[float, float, float]:
    """The log-likelihoods of the fit, of a perfect fit and of a constant. ``value`` is the solver's."""
    from scipy.special import gammaln

    total, factorials = sum_of(lambda y: y), sum_of(lambda y: gammaln(y + 1))
    saturated = sum_of(lambda y: y * np.log(y)) - total
    return value - factorials, saturated - factorials, total * (np.log(total / n) - 1) - factorials


def _negative_binomial(value: float, alpha: float, sum_of: FlowSum, n: int) -> tuple[float, float, float]:
    """As ``_poisson``. The constant gets its own best ``alpha``."""
    from scipy.optimize import minimize_scalar
    from scipy.special import gammaln

    total = sum_of(lambda y: y)

    def omitted(a: float) -> float:
        """The part of the log-likelihood that depends on alpha and the flows alone, which the solver leaves out."""
        return sum_of(lambda y: gammaln(y + 1 / a) - gammaln(1 / a) - gammaln(y + 1) + y * np.log(a))

    def null_loss(log_alpha: float) -> float:
        a = np.exp(log_alpha)
        return -(omitted(a) + total * np.log(total / n) - (total + n / a) * np.log1p(a * total / n))

    saturated = sum_of(lambda y: y * np.log(y) - (y + 1 / alpha) * np.log1p(alpha * y))
    null = -minimize_scalar(null_loss, bounds=np.log([MIN_ALPHA, MAX_ALPHA]), method="bounded").fun
    return value + omitted(alpha), saturated + omitted(alpha), null
