"""The standard errors and the measures of fit of a gravity model, with or without pair effects."""

from typing import NamedTuple

import numpy as np

from ...data import SIDES
from ...runtime import steps
from ..pair_effects import inference as three_way
from ..pair_effects.solver import ThreeWaySolver
from ..solver import default_errors
from ..solver.counts import count_fit
from ..solver.estimation import Estimate
from ..solver.goodness import goodness
from ..solver.inference import covariance

UPPER = 0.975  # the quantile at which a 95% interval ends
MIN_CLUSTERS = 20  # With fewer, clustered standard errors tend to be too small.
CLUSTERS = {"origin": "origins", "destination": "destinations", "both": "origins or destinations", "pair": "pairs"}
DESCRIPTIONS = {kind: f"clustered by {kind}" for kind in ("origin", "destination", "pair")} | {
    "both": "clustered by origin and destination",
    "auto": "clustered by origin and destination, and corrected for few or unequal places",
}


class Inference(NamedTuple):
    """How sure a fit is."""

    errors: np.ndarray  # by term
    reach: float  # how many standard errors a 95% interval reaches to each side
    goodness: dict[str, float]  # the row of the table ``fit``
    notes: list[str]
    warnings: list[str]


def no_inference(terms: int) -> Inference:
    """For a fit that did not converge, or whose coefficients nobody sees, as on a validation fold."""
    unknown = dict.fromkeys(("n", "log_likelihood", "aic", "deviance", "pseudo_r2"), np.nan)
    return Inference(np.full(terms, np.nan), np.nan, unknown, [], [])


def infer(fit: Estimate, kind: str, family: str) -> Inference:
    """For a fit without pair effects, and a ``kind`` of ``STD_ERRORS``."""
    from scipy.special import ndtri, stdtrit

    errors = np.full(len(fit.theta), np.nan)
    # A fit with local decay holds the common decay fixed, so that keeps its error from the fit before.
    for solver in [fit.common] if fit.common is fit.solver else [fit.common, fit.solver]:
        with steps(1, 4) as next_step:
            counts = count_fit(solver)
            next_step()
            measures = goodness(solver, counts)
            spare, variance = counts.observations - counts.parameters, 1.0
            if family == "lognormal":
                variance = measures["deviance"] / spare if spare > 0 else np.nan
            transform = fit.transform[np.ix_(solver.free, solver.free)]
            if kind == "auto":
                variances = default_errors.variances(solver, counts, transform)
            else:
                variances = np.diag(transform @ covariance(solver, kind, counts, variance) @ transform.T)
        errors[solver.free] = np.sqrt(np.where(variances >= 0, variances, np.nan))
    clusters = dict(zip(SIDES, counts.places, strict=True), both=min(counts.places))
    warnings = _few_clusters(errors[fit.solver.free & ~fit.separated], kind, clusters.get(kind))
    reach = stdtrit(default_errors.degrees_of_freedom(solver, counts), UPPER) if kind == "auto" else ndtri(UPPER)
    return Inference(errors, float(reach), measures, [_description(kind)], warnings)


def infer_with_pair_effects(solver: ThreeWaySolver, kind: str) -> Inference:
    """For a fit with pair effects, in which ``auto`` clusters by pair."""
    from scipy.special import ndtri

    kind, measures = "pair" if kind == "auto" else kind, three_way.goodness(solver)
    errors = np.full(len(solver.theta), np.nan)
    if not solver.free.any():
        return Inference(errors, np.nan, measures, [], [])
    errors[solver.free], clusters = three_way.standard_errors(solver, kind)
    warnings = _few_clusters(errors[solver.free & ~solver.separated], kind, clusters)
    return Inference(errors, float(ndtri(UPPER)), measures, [_description(kind)], warnings)


def _description(kind: str) -> str:
    return f"Standard errors are {DESCRIPTIONS.get(kind, kind)}."


def _few_clusters(errors: np.ndarray, kind: str, clusters: int | None) -> list[str]:
    """Warn if some of the estimates' ``errors`` are missing, or if they rest on few ``clusters``."""
    if np.isnan(errors).any():
        return [f"There are too few {CLUSTERS.get(kind, 'pairs')} for some standard errors."]
    if clusters is not None and clusters < MIN_CLUSTERS:
        return [f"With only {clusters} clusters, the standard errors are likely too small."]
    return []
