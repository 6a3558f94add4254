"""Find the decay that suits the flows: the shift of a shifted power, or the whole form.

That takes many fits, so a large problem is searched on a sample of its origins.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import PeriodFlows
from ...runtime import steps
from .decay import FORMS, POWER, RATE, SHIFT, DecayCurve
from .design import Design, Tolerance
from .estimation import Problem, typical_trip
from .inference import count_fit, covariance
from .shift import fit_shift
from .solver import Solver
from .terms import Terms

SAMPLE_PAIRS, MIN_SAMPLE_ORIGINS, SAMPLE_RUNS = 100_000, 120, 8
FIRST_SHIFT = 0.25  # in typical trips
MOVE_TOLERANCE = Tolerance(small=0.02, large=0.05)  # for the solver
SHIFT_TOLERANCE = 0.1  # of log(shift)
# What a further parameter must add to the log-likelihood, in units of the dispersion. It is about a test at 5%.
PENALTY = 2.0
MIN_SPARE_OBSERVATIONS = 10  # With fewer beyond the parameters, the dispersion is unknown and a simple form is kept.
ROUNDING = 1e-7  # of a log-likelihood, for a unit of weight


class FoundDecay(NamedTuple):
    """A name in ``FORMS``, and its fitted curve."""

    form: str
    curve: DecayCurve


class DecaySearch:
    """Fits of one model with several decays. ``terms`` has any decay, and ``family`` is that of a first fit."""

    def __init__(self, observed: list[PeriodFlows], terms: Terms, has_effects: tuple[bool, bool], family: str) -> None:
        self.observed, self.terms, self.has_effects, self.family = observed, terms, has_effects, family
        self.typical_trip = typical_trip(observed)

    def shifted_power(self) -> DecayCurve:
        """The best shifted power. Where the flows cannot tell the shift, it stays at ``FIRST_SHIFT``."""
        return self._curve("shifted_power", self._fit("shifted_power"))

    def best(self) -> FoundDecay:
        """The form with the greatest log-likelihood, less ``PENALTY`` times the dispersion for each parameter.

        This is the quasi-likelihood form of an information criterion. A form of several terms counts only if each of
        them makes flows fall with cost, since one that rises would take over outside the fitted distances.
        """
        fits: dict[str, Solver] = {}
        with steps(*map(len, FORMS.values())) as next_step:
            for form in FORMS:
                if fits:
                    next_step()
                fits[form] = self._fit(form)
        usable = {form: fit for form, fit in fits.items() if self._is_usable(form, fit)} or {"power": fits["power"]}
        penalty = PENALTY * _dispersion(max(usable.values(), key=lambda fit: fit.value))
        scores = {form: fit.value - (len(FORMS[form]) - 1) * penalty for form, fit in usable.items()}
        best = max(scores.values()) - ROUNDING * fits["power"].state.hessian.total_weight
        form = next(form for form in usable if not scores[form] < best)  # A tie goes to the simplest.
        return FoundDecay(form, self._curve(form, usable[form]))

    def _fit(self, form: str) -> Solver:
        is_shifted = SHIFT in FORMS[form]
        terms = self.terms.with_decay(form, FIRST_SHIFT * self.typical_trip if is_shifted else 0.0)
        problem = Problem.of(self.observed, terms, self.has_effects, self.family)
        with steps(1, 3 if is_shifted else 0) as next_step:
            family = problem.family(_sample(problem.design))
            solver = Solver(family, problem.free, MOVE_TOLERANCE).run(problem.start)
            next_step()
            return fit_shift(solver, self.typical_trip, SHIFT_TOLERANCE).solver if is_shifted else solver

    def _curve(self, form: str, fit: Solver) -> DecayCurve:
        slopes = np.where(fit.separated | (not fit.converged), 0.0, fit.point.theta)[fit.design.pair_terms]
        return DecayCurve.of(dict(zip(FORMS[form], slopes, strict=False)), fit.design.shift)

    def _is_usable(self, form: str, fit: Solver) -> bool:
        curve = self._curve(form, fit)
        slopes = [slope for term, slope in ((POWER, curve.power), (RATE, curve.rate)) if term in FORMS[form]]
        if len(FORMS[form]) == 1:
            return all(slopes)
        counts = count_fit(fit)
        return max(slopes) < 0 and counts.observations - counts.parameters >= MIN_SPARE_OBSERVATIONS


def _dispersion(fit: Solver) -> float:
    """How many times the family's own variance the decay has, by errors that are clustered by pair; 0 if unknown."""
    decay = int(fit.free[: fit.design.decay_term].sum())
    if not (fit.converged and fit.free[fit.design.decay_term]):
        return 0.0
    counts = count_fit(fit)
    robust, classical = (covariance(fit, kind, counts, 1.0)[decay, decay] for kind in ("pair", "classical"))
    return float(robust / classical) if robust > 0 and classical > 0 else 0.0


def _sample(design: Design) -> Design:
    """The problem on evenly spaced runs of its origins, if it is large."""
    senders = np.flatnonzero(design.totals[0].any(axis=0))
    wanted = max(MIN_SAMPLE_ORIGINS, SAMPLE_PAIRS * design.totals[0].shape[1] // max(design.size, 1))
    if len(senders) < 2 * wanted:
        return design
    length = wanted // SAMPLE_RUNS
    runs = [part[(len(part) - length) // 2 :][:length] for part in np.array_split(senders, SAMPLE_RUNS)]
    if design.has_effects[1]:  # Few origins say little of the destinations' effects, so those stay as they start.
        design = replace(design, has_effects=(True, False), active=(design.totals[0] > 0, design.active[1]))
    return design.on_runs([slice(int(run[0]), int(run[-1]) + 1) for run in runs])
