"""The one rule for what a new site draws: r of section 2 in ``docs/scenario-method.md``.

If a nearer site is never to draw less from an origin, what it draws can depend on its position only through its cost
from that origin. So all that the flows teach goes into each origin's own curve over cost, and into the effect of mass.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data import OTHER_SIDE, Pairs, PeriodFlows, Predictor, Snapshot, ratio
from ..fitting import Model
from ..inputs.flowdata import FlowData
from .pull import PullModel, factor
from .sample import Sample
from .sums import sums_by

TOTALS_WEIGHT = 5.0  # of the places' totals in the fit, against 1 for the pairs' flows
LEVEL_SD, STEEPNESS_SD = 0.15, 0.07  # of the normal priors, for each origin
MAX_STEEPNESS = 0.45  # for each origin, and again for all. Together they stay under 1, which would undo the decay.
MAX_MASS_CORRECTION = 0.5
MAX_STEPS = 30


@dataclass(eq=False)
class SiteRule:
    """Corrections to the pull of a new place on ``side``. The arrays are for the places at the other end, by ``keys``.

    The log of the correction is level_i + steepness_i × log f(cost) + mass_correction × log mass, in which the three
    are log a, b and γ.
    """

    pull_model: PullModel
    side: str
    keys: np.ndarray
    level: np.ndarray
    steepness: np.ndarray
    mass_correction: float = 0.0

    @classmethod
    def fit(cls, period: PeriodFlows | None, pull_model: PullModel, side: str = "destination") -> SiteRule:
        """Minimise the Poisson deviances of the pairs' flows and of the places' totals, with the priors above.

        Without flows, or if pull gives them exactly, nothing is corrected.
        """
        from scipy.optimize import Bounds, minimize

        sample = None if period is None else Sample.of(period, pull_model, side)
        if period is None or sample is None or not sample.observed.any() or not sample.dispersion:
            return cls(pull_model, side, np.array([""]), np.zeros(1), np.zeros(1))
        source, place, observed, expected, log_decay = sample
        keys, totals = period.snapshot.side(OTHER_SIDE[side]).keys, np.bincount(place, observed)
        count, dispersion = len(keys), sample.dispersion

        def by_source(values: np.ndarray) -> np.ndarray:
            return np.bincount(source, values, count)

        log_mass = np.log(period.snapshot.side(side).mass)[place]
        mean_decay = ratio(by_source(expected * log_decay), by_source(expected), otherwise=0)
        mean_mass = np.average(log_mass, weights=expected)
        log_decay, log_mass = log_decay - mean_decay[source], log_mass - mean_mass

        def by_parameter(values: np.ndarray, power: int = 1) -> np.ndarray:
            """Sums for each level, each steepness, the steepness of all, and the correction for mass."""
            of_decay = by_source(values * log_decay**power)
            return np.r_[by_source(values), of_decay, of_decay.sum(), values @ log_mass**power]

        precision = np.r_[np.repeat([LEVEL_SD**-2, STEEPNESS_SD**-2], count), 1, 1]
        scale = (by_parameter(expected, 2) / dispersion + precision) ** -0.5  # so that all are about equally curved

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            values = scaled * scale
            level, steepness = values[:count], values[count:-2] + values[-2]
            log = level[source] + steepness[source] * log_decay + values[-1] * log_mass
            fitted = expected * factor(log)
            fitted_totals = np.bincount(place, fitted) + 1e-300
            deviance = fitted.sum() - observed @ log
            deviance += TOTALS_WEIGHT * (fitted_totals.sum() - totals @ np.log(fitted_totals))
            slope = fitted - observed + TOTALS_WEIGHT * fitted * (1 - totals / fitted_totals)[place]
            gradient = by_parameter(slope) / dispersion + precision * values
            return deviance / dispersion + precision @ values**2 / 2, gradient * scale

        upper = np.r_[np.full(count, np.inf), np.full(count + 1, MAX_STEEPNESS), MAX_MASS_CORRECTION]
        lower = np.r_[-upper[:-1], -min(MAX_MASS_CORRECTION, pull_model.exponent_of(side))]
        bounds, options = Bounds(lower / scale, upper / scale), {"maxiter": MAX_STEPS}
        best = scale * minimize(loss, 0 * scale, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
        steepness, mass_correction = best[count:-2] + best[-2], float(best[-1])
        level = best[:count] - steepness * mean_decay - mass_correction * mean_mass
        # The level makes up for the unit of mass. A last entry, with that part alone, is for places not seen here.
        unseen = -mass_correction * mean_mass
        return cls(pull_model, side, np.r_[keys, [""]], np.r_[level, unseen], np.r_[steepness, 0], mass_correction)

    def pull(self, snapshot: Snapshot) -> Predictor:
        """The corrected pull of pairs of ``snapshot``, as if their place on ``side`` were new. r is this over Σ p."""
        other = OTHER_SIDE[self.side]
        level, steepness = (
            snapshot.side(other).align(self.keys, each, each[-1]) for each in (self.level, self.steepness)
        )
        of_mass = self.mass_correction * np.log(snapshot.side(self.side).mass)

        def corrected(pairs: Pairs) -> np.ndarray:
            source, log_decay = pairs.end(other), self.pull_model.of_measured_cost(pairs)
            log = self.pull_model.of_all_but_cost(pairs, self.side) + level[source] + of_mass[pairs.end(self.side)]
            log += np.where(pairs.remote, 0.0, (1 + steepness[source]) * log_decay)
            return np.where(pairs.valid, factor(log), 0.0)

        return corrected


@dataclass(eq=False)
class NewSites(Model):
    """The rule as a model, to measure its errors. It predicts only the destinations that it was not fitted on.

    An origin's usable flow is what such sites have left of its total, so Y = that flow × r.
    """

    decay: str | None = None

    def _fit(self, train: FlowData) -> None:
        last, pull_model = train.observed[-1], PullModel.fit(train, self.decay)
        has_flow = last.totals("destination") > 0
        (pull_sums,) = sums_by(
            "origin", last.snapshot, lambda pairs: [pull_model.pull(pairs) * (last.usable(pairs) & has_flow[pairs.j])]
        )
        self.rule_ = SiteRule.fit(last, pull_model)
        self.per_pull_ = ratio(last.totals("origin"), pull_sums, otherwise=0)

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        pull = self.rule_.pull(snapshot)
        return lambda pairs: pull(pairs) * self.per_pull_[pairs.i]
