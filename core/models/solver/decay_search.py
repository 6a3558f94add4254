"""Find the decay that suits the flows: the shift of a shifted power, or the whole form.

That takes many fits, so a large problem is searched on a sample of its origins.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import PeriodFlows
from ...runtime import in_steps, steps
from .counts import count_fit
from .decay import FORMS, POWER, RATE, SHIFT, DecayCurve
from .design import Design, Tolerance
from .inference import covariance
from .problem import Problem, sampled_runs, typical_trip
from .shift import FIRST_SHIFT, fit_shift
from .solver import Solver
from .terms import Terms

SAMPLE_PAIRS, SAMPLE_ORIGINS = 100_000, 120  # as ``sampled_runs`` takes them
SHIFT_TOLERANCE = 0.1  # of log(shift)
MOVE_TOLERANCE = Tolerance(small=0.02, large=0.05)  # for the solver
# What a further parameter must add to the log-likelihood, in units of the dispersion. It is about a test at 0.5%, since
# several forms are tried and each is a chance for noise to win.
PENALTY = 4.0
MIN_SPARE_OBSERVATIONS = 10  # With fewer beyond the parameters, the dispersion is unknown and a power is kept.
ROUNDING = 1e-7  # of a log-likelihood, for a unit of weight


class _Fit(NamedTuple):
    solver: Solver
    curve: DecayCurve
    knows_shift: bool


class DecaySearch:
    """Fits of one model with several decays. A negative binomial model is searched as a Poisson one."""

    def __init__(self, observed: list[PeriodFlows], terms: Terms, constrained: list[str], family: str) -> None:
        self.observed, self.terms, self.family = observed, terms.beside_effects(constrained), family
        self.has_effects = "origin" in constrained, "destination" in constrained
        self.typical_trip = typical_trip(observed)
        self.runs = sampled_runs(observed, SAMPLE_PAIRS, SAMPLE_ORIGINS)
        self._fits: dict[str, _Fit] = {}

    def curve(self, form: str) -> DecayCurve:
        """The best curve of one of ``FORMS``. Where the flows cannot tell a shift, it has none."""
        fit = self.fit(form)
        return fit.curve if fit.knows_shift or SHIFT not in FORMS[form] else self.fit("power").curve

    def best_form(self) -> str:
        """The form with the greatest log-likelihood, less ``PENALTY`` times the dispersion for each parameter.

        This is the quasi-likelihood form of an information criterion. A form of several terms counts only if each of
        them makes flows fall with cost, since one that rises would take over outside the fitted distances.
        """
        fits = {form: fit.solver for form, fit in zip(FORMS, in_steps(self.fit, list(FORMS)), strict=True)}
        usable = {form: fit for form, fit in fits.items() if self._is_usable(form, fit)} or {"power": fits["power"]}
        penalty = PENALTY * _dispersion(max(usable.values(), key=lambda fit: fit.value))
        scores = {form: fit.value - (len(FORMS[form]) - 1) * penalty for form, fit in usable.items()}
        best = max(scores.values()) - ROUNDING * fits["power"].state.hessian.total_weight
        return next(form for form in usable if not scores[form] < best)  # A tie goes to the simplest.

    def fit(self, form: str) -> _Fit:
        """The fit of one of ``FORMS``. A shift that the flows cannot tell stays at ``FIRST_SHIFT``."""
        if form not in self._fits:
            self._fits[form] = self._solve(form)
        return self._fits[form]

    def _solve(self, form: str) -> _Fit:
        is_shifted = SHIFT in FORMS[form]
        terms = self.terms.with_decay(form, FIRST_SHIFT * self.typical_trip if is_shifted else 0.0)
        problem = Problem.of(self.observed, terms, self.has_effects, self.family)
        with steps(1, 3 if is_shifted else 0) as next_step:
            family = problem.family(_sample(problem.design, self.runs))
            solver = Solver(family, problem.free, MOVE_TOLERANCE).run(problem.start)
            next_step()
            theta, shift, knows_shift = solver.point.theta, 0.0, False
            if is_shifted:
                solver, theta, shift, knows_shift, _ = fit_shift(solver, self.typical_trip, SHIFT_TOLERANCE)
        slopes = np.where(solver.separated | (not solver.converged), 0.0, theta)
        return _Fit(solver, DecayCurve.of(dict(zip(terms.names, slopes, strict=True)), shift), knows_shift)

    def _is_usable(self, form: str, fit: Solver) -> bool:
        curve = self.fit(form).curve
        slopes = [slope for term, slope in ((POWER, curve.power), (RATE, curve.rate)) if term in FORMS[form]]
        if form == "power":
            return all(slopes)
        counts = count_fit(fit)
        has_slopes = all(slopes) if form == "exponential" else max(slopes) < 0
        return has_slopes and counts.observations - counts.parameters >= MIN_SPARE_OBSERVATIONS


def _dispersion(fit: Solver) -> float:
    """How many times the family's own variance the decay has, by errors that are clustered by pair; 0 if unknown."""
    decay = int(fit.free[: fit.design.decay_term].sum())
    if not (fit.converged and fit.free[fit.design.decay_term]):
        return 0.0
    counts = count_fit(fit)
    robust, classical = (covariance(fit, kind, counts, 1.0)[decay, decay] for kind in ("pair", "classical"))
    return float(robust / classical) if robust > 0 and classical > 0 else 0.0


def _sample(design: Design, runs: list[slice]) -> Design:
    """The problem on some ``runs`` of its origins, or with none the whole of it."""
    if not runs:
        return design
    if design.has_effects[1]:  # Few origins say little of the destinations' effects, so those stay as they start.
        design = replace(design, has_effects=(True, False), active=(design.totals[0] > 0, design.active[1]))
    return design.on_runs(runs)
