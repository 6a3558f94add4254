"""The one rule for what a new site draws: r of section 2 in ``docs/scenario-method.md``.

If a nearer site is never to draw less from an origin, what it draws can depend on its position only through its cost
from that origin. So all that the flows teach goes into each origin's own curve over cost, and into the effect of mass.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data import OTHER_SIDE, Pairs, PeriodFlows, Places, Predictor, Snapshot, ratio
from ..fitting import Model
from ..inputs.flowdata import FlowData
from .decay_spline import NO_SPLINE, DecaySpline
from .pull import PullModel, factor
from .sample import Sample, flow_per_pull

TOTALS_WEIGHT = 10.0  # of the places' totals in the fit, against 1 for the pairs' flows
LEVEL_SD, STEEPNESS_SD = 0.12, 0.05  # of the normal priors, for each origin
MAX_STEEPNESS = 0.45
BAND_ENDS = (0.05, 0.2, 0.4, 0.6, 0.8, 0.92, 0.98)  # of the spline: the shares of the flow that have a higher cost
POWER_SD, POWER_RANGE = 0.15, (0.05, 4.0)  # of the spline's powers: their normal prior around 1, and their bounds
MAX_MASS_CORRECTION = 0.5
MAX_STEPS = 30


@dataclass(eq=False)
class SiteRule:
    """Corrections to the pull of a new place on ``side``. The arrays are for the places at the other end, by ``keys``.

    The ``spline`` turns the decay f into g. The corrected pull has g ** (1 + steepness_i) in place of f, and the factor
    exp(level_i) × mass ** mass_correction. In the manual, c is the new decay over f, a is exp(level), and γ is
    ``mass_correction``. The last entry of each array is for places that the rule has not seen.
    """

    pull_model: PullModel
    side: str
    keys: np.ndarray
    level: np.ndarray
    steepness: np.ndarray
    mass_correction: float = 0.0
    spline: DecaySpline = NO_SPLINE

    @classmethod
    def fit(cls, period: PeriodFlows | None, pull_model: PullModel, side: str = "destination") -> SiteRule:
        """Minimise the Poisson deviances of the pairs' flows and of the places' totals, with the priors above.

        Without flows, or if pull gives them exactly, nothing is corrected.
        """
        from scipy.optimize import Bounds, minimize

        sample = None if period is None else Sample.of(period, pull_model, side)
        if period is None or sample is None or not sample.observed.any() or not sample.dispersion:
            return cls(pull_model, side, np.array([""]), np.zeros(1), np.zeros(1))
        source, place, observed, expected, _ = sample
        keys, totals = period.snapshot.side(OTHER_SIDE[side]).keys, np.bincount(place, observed)
        count, dispersion = len(keys), sample.dispersion
        ends = {side: place, OTHER_SIDE[side]: source}
        log_decay = pull_model.of_measured_cost(Pairs(period.snapshot, ends["origin"], ends["destination"]))
        expected = expected * factor(log_decay - sample.log_decay)

        def by_source(values: np.ndarray) -> np.ndarray:
            return np.bincount(source, values, count)

        # Each term is taken from its mean, so that the levels need not move with the other parameters.
        spline = DecaySpline.neutral(log_decay, expected, BAND_ENDS)
        bands, log_mass = spline.bands(log_decay), np.log(period.snapshot.side(side).mass)[place]
        mean_bands = ratio(np.array([by_source(expected * band) for band in bands]), by_source(expected), otherwise=0)
        mean_mass = np.average(log_mass, weights=expected)
        bands, log_mass = bands - mean_bands[:, source], log_mass - mean_mass
        log_decay, splits = bands.sum(axis=0), [count, 2 * count, -1]

        sizes = [count, count, len(bands), 1]  # the levels, the steepnesses, the spline's powers less 1, and γ
        precision = np.repeat([LEVEL_SD**-2, STEEPNESS_SD**-2, POWER_SD**-2, 1], sizes)
        curvatures = (
            by_source(expected),
            by_source(expected * log_decay**2),
            bands**2 @ expected,
            log_mass**2 @ expected,
        )
        scale = (np.hstack(curvatures) / dispersion + precision) ** -0.5  # so that all are about equally curved

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            values = scaled * scale
            level, steepness, powers, of_mass = np.split(values, splits)
            shaped, own_power = (1 + powers) @ bands, 1 + steepness[source]
            log = level[source] + own_power * shaped - log_decay + of_mass * log_mass
            fitted = expected * factor(log)
            fitted_totals = np.bincount(place, fitted) + 1e-300
            deviance = fitted.sum() - observed @ log
            deviance += TOTALS_WEIGHT * (fitted_totals.sum() - totals @ np.log(fitted_totals))
            slope = fitted - observed + TOTALS_WEIGHT * fitted * (1 - totals / fitted_totals)[place]
            slopes = by_source(slope), by_source(slope * shaped), bands @ (slope * own_power), log_mass @ slope
            gradient = np.hstack(slopes) / dispersion + precision * values
            return deviance / dispersion + precision @ values**2 / 2, gradient * scale

        least_of_mass = -min(MAX_MASS_CORRECTION, pull_model.exponent_of(side))
        lower = np.repeat([-np.inf, -MAX_STEEPNESS, POWER_RANGE[0] - 1, least_of_mass], sizes)
        upper = np.repeat([np.inf, MAX_STEEPNESS, POWER_RANGE[1] - 1, MAX_MASS_CORRECTION], sizes)
        bounds, options = Bounds(lower / scale, upper / scale), {"maxiter": MAX_STEPS}
        best = scale * minimize(loss, 0 * scale, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
        level, steepness, powers, (mass_correction,) = np.split(best, splits)
        # The levels now make up for the means, and so for the units. A last entry is for places not seen here.
        level, steepness = np.r_[level, 0], np.r_[steepness, 0]
        mean_bands = np.column_stack([mean_bands, np.average(mean_bands, axis=1, weights=by_source(expected))])
        mean_bands[:, :-1][:, by_source(expected) == 0] = mean_bands[:, -1:]
        top = spline.knots[-1]
        level += top + mean_bands.sum(axis=0) - (1 + steepness) * (top + (1 + powers) @ mean_bands)
        level -= mass_correction * mean_mass
        spline = spline._replace(powers=1 + powers)
        return cls(pull_model, side, np.r_[keys, [""]], level, steepness, float(mass_correction), spline)

    def of_cost(self, pairs: Pairs) -> np.ndarray:
        """log g(cost), which is the decay in its corrected shape. It is 0 for a remote place."""
        return np.where(pairs.remote, 0.0, self.spline(self.pull_model.of_measured_cost(pairs)))

    def of_sources(self, sources: Places) -> tuple[np.ndarray, np.ndarray]:
        """The level and the steepness of some places at the other end."""
        level, steepness = (sources.align(self.keys, each, each[-1]) for each in (self.level, self.steepness))
        return level, steepness

    def pull(self, snapshot: Snapshot) -> Predictor:
        """The corrected pull of pairs of ``snapshot``, as if their place on ``side`` were new. r is this over Σ p."""
        other = OTHER_SIDE[self.side]
        level, steepness = self.of_sources(snapshot.side(other))
        of_mass = self.mass_correction * np.log(snapshot.side(self.side).mass)

        def corrected(pairs: Pairs) -> np.ndarray:
            source = pairs.end(other)
            log = self.pull_model.of_all_but_cost(pairs, self.side) + level[source] + of_mass[pairs.end(self.side)]
            return np.where(pairs.valid, factor(log + (1 + steepness[source]) * self.of_cost(pairs)), 0.0)

        return corrected


@dataclass(eq=False)
class NewSites(Model):
    """The rule as a model, to measure its errors. It predicts only the destinations that it was not fitted on.

    An origin's usable flow is what such sites have left of its total, so Y = that flow × r.
    """

    decay: str | None = None

    def _fit(self, train: FlowData) -> None:
        last, pull_model = train.observed[-1], PullModel.fit(train, self.decay)
        self.rule_, self.per_pull_ = SiteRule.fit(last, pull_model), flow_per_pull(last, pull_model)

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        pull = self.rule_.pull(snapshot)
        return lambda pairs: pull(pairs) * self.per_pull_[pairs.i]
