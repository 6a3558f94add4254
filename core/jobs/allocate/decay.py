"""Finding an allocation's decay from a known mean trip length, or from known totals of some destinations.

Both searches work on the decay's steepness, which is positive and near 1 whatever the unit of the costs::

    decay_value = -steepness × decay_unit

``decay_unit`` is 1 for power decay. For exponential decay it is inversely proportional to a typical trip length.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ...data import Pairs, Snapshot, mean_distance, place_totals
from ...errors import InputError
from ...intervals.changes import Outcomes
from ...models.huff import Allocator, effective_mass
from ...models.solver.balancing import Balanced
from ...runtime import checkpoint
from ...whatif.capacity import within_capacity

MAX_STEEPNESS, MAX_MASS_EXPONENT = 64.0, 10
STARTING_STEEPNESS = (0.25, 0.5, 1, 2, 4, 8)  # A fit to totals may have several minima, so it starts from the best.
MIN_KNOWN_TOTALS = 4  # one more than there are parameters
# The leave-one-out test stops at this many pairs over all its passes, but tries at least MIN_LEFT_OUT destinations.
MAX_LEFT_OUT_PAIRS, PASSES_PER_FIT, MIN_LEFT_OUT = 100_000_000, 5, 20


def match_mean(model: Allocator, snapshot: Snapshot, target: float, capacity: np.ndarray | None = None) -> Allocator:
    """``model`` with the decay that gives trips a mean cost of ``target``, by Brent's method.

    With exponential decay and both constraints this is the Poisson maximum likelihood estimate. With a ``capacity``
    for each destination, the trips are those that remain once the overflow has moved on.
    """
    from scipy.optimize import brentq

    decay_unit = 1 / target if model.decay == "exponential" else 1.0
    last: Balanced | None = None

    @cache
    def gap(steepness: float) -> float:
        """The mean trip less the target. It falls as the decay gets steeper."""
        nonlocal last
        checkpoint(1 - 0.85 ** gap.cache_info().currsize)  # The number of steps is not known in advance.
        last = replace(model, decay_value=-steepness * decay_unit).balanced(snapshot, last)
        return mean_distance(last if capacity is None else within_capacity(snapshot, last, capacity), snapshot) - target

    unit = snapshot.travel_costs.unit
    if np.isnan(gap(0.0)):
        return model  # Nothing is in reach, which the result says.
    if gap(0.0) < -1e-9 * target:
        raise InputError(
            f"MEAN_DISTANCE is {target:g}, but even with no decay the mean trip is {target + gap(0.0):.6g} {unit}. "
            "Check its unit, MAX_DISTANCE and INTRAZONAL."
        )
    if gap(0.0) <= 1e-9 * target:
        return replace(model, decay_value=0.0)
    low, high = 0.0, 1.0
    while gap(high) > 0:
        if high >= MAX_STEEPNESS:
            raise InputError(
                f"MEAN_DISTANCE is {target:g}, but even the steepest decay gives a mean trip of "
                f"{target + gap(high):.6g} {unit}. Check its unit, and INTRAZONAL."
            )
        low, high = high, 2 * high
    return replace(model, decay_value=-decay_unit * brentq(gap, low, high, xtol=1e-10, rtol=1e-9))


@dataclass
class TotalsFit:
    """An allocation fitted to some destinations' totals."""

    model: Allocator
    known: np.ndarray  # each destination's total, NaN where it has none
    left_out: np.ndarray  # its prediction by a fit without it, NaN where that was not tried
    decay_std_error: float
    exponent_std_error: float  # NaN if the mass exponent was not fitted
    warnings: list[str]

    @property
    def tested(self) -> Outcomes:
        """The totals of the destinations that were left out in turn."""
        tried = ~np.isnan(self.left_out)
        return Outcomes(self.left_out[tried], self.known[tried])


def match_totals(model: Allocator, snapshot: Snapshot, known: np.ndarray) -> TotalsFit:
    """The decay, mass exponent and scale that fit the ``known`` totals best, and their leave-one-out test."""
    problem = _TotalsProblem(model, snapshot, known)
    used = problem.used
    if np.count_nonzero(known[used]) < MIN_KNOWN_TOTALS:
        raise InputError(
            f"DESTINATION_TOTAL is above zero for {np.count_nonzero(known[used])} destination(s) in reach, and fitting "
            f"a decay, a mass exponent and a scale takes at least {MIN_KNOWN_TOTALS}. Give more, or give DECAY_VALUE "
            "or MEAN_DISTANCE."
        )
    starts = [np.array([steepness, model.mass_exponent]) for steepness in STARTING_STEEPNESS]
    best = problem.solve(min(starts, key=lambda start: np.square(problem.residuals(start, used)).sum()), used)
    (steepness, exponent), (steepness_error, exponent_error) = best.tolist(), problem.std_errors(best)
    left_out = problem.leave_one_out(best)
    fitted = problem.model_at(steepness, exponent)
    totals = place_totals(snapshot, fitted.balanced(snapshot))["destination"]
    fitted = replace(fitted, scale=float(known[used].sum() / totals[used].sum()))
    warnings = []
    if not (1e-3 < steepness < 0.99 * MAX_STEEPNESS and steepness > 2 * steepness_error):
        warnings.append("The destinations' totals say little about the decay. If you know the mean trip, use that.")
    if not problem.masses_differ:
        warnings.append("The destinations' masses are all equal, so MASS_EXPONENT was not fitted.")
    if (lost := (known > 0) & (totals == 0)).any():
        warnings.append(f"No flow can reach {snapshot.destinations.names(lost)}, whose total was left out of the fit.")
    return TotalsFit(fitted, known, left_out, steepness_error * problem.decay_unit, exponent_error, warnings)


class _TotalsProblem:
    """Least squares on square roots, which weighs errors as a Poisson fit does and allows totals of zero.

    With P the predicted and K the known totals of the destinations that are ``used``, the residuals are::

        sqrt(P_j / sum(P)) - sqrt(K_j / sum(K))

    The scale cancels out of these shares, so the ``parameters`` are just [steepness, mass exponent].
    """

    def __init__(self, model: Allocator, snapshot: Snapshot, known: np.ndarray) -> None:
        self.model, self.snapshot, self.known = model, snapshot, known
        self.log_mass = np.log(snapshot.destinations.mass)
        self.origin_mass = np.maximum(effective_mass(snapshot.origins), 1e-300)
        self.decay_unit = 4 / mean_distance(model.balanced(snapshot), snapshot) if model.decay == "exponential" else 1.0
        self.totals_and_slopes = cache(self._totals_and_slopes)
        totals_without_decay, _ = self.totals_and_slopes(0.0, 1.0)
        self.used = np.flatnonzero(~np.isnan(known) & (totals_without_decay > 0))
        self.masses_differ = np.ptp(self.log_mass[effective_mass(snapshot.destinations) > 0]) > 1e-9
        self.free = np.array([True, self.masses_differ])  # which parameters can be fitted

    def model_at(self, steepness: float, exponent: float) -> Allocator:
        """The model with these parameters."""
        return replace(self.model, decay_value=-steepness * self.decay_unit, mass_exponent=exponent)

    def _totals_and_slopes(self, steepness: float, exponent: float) -> tuple[np.ndarray, np.ndarray]:
        """Each destination's total, and a row of its derivatives by each parameter.

        A parameter multiplies a term x in the log of a flow T. So the derivative of T is T × x, or if each origin's
        total is fixed, T × (x - the origin's flow-weighted mean of x). With no constraint it is 0 for a pair at its
        ceiling, and the mean is over all other pairs.
        """
        model = self.model_at(steepness, exponent)
        balanced, decay_term = model.balanced(self.snapshot), model.decay_term(self.snapshot)

        def block(pairs: Pairs) -> np.ndarray:
            flows, terms = balanced(pairs), [-self.decay_unit * decay_term(pairs), self.log_mass[pairs.j]]
            if model.constraint == "production":
                terms = [term - (pairs.by_origin(flows * term) / self.origin_mass)[pairs.i] for term in terms]
            free = np.where(model.is_held(pairs, flows), 0.0, flows) if model.constraint == "none" else flows
            return np.array([pairs.by_destination(each) for each in (flows, free, *(free * term for term in terms))])

        sums = np.asarray(sum(self.snapshot.map(block)))
        totals, free, slopes = sums[0], sums[1], sums[2:]
        if model.constraint == "none":
            slopes -= np.outer(slopes.sum(axis=1) / free.sum(), free)
        return totals, slopes

    def residuals(self, parameters: np.ndarray, used: np.ndarray) -> np.ndarray:
        """The residual of each destination that is ``used``."""
        totals = np.maximum(self.totals_and_slopes(*parameters)[0][used], 1e-300)
        return np.sqrt(totals / totals.sum()) - np.sqrt(self.known[used] / self.known[used].sum())

    def jacobian(self, parameters: np.ndarray, used: np.ndarray) -> np.ndarray:
        """The derivatives of the residuals, with a column for each free parameter."""
        totals, slopes = self.totals_and_slopes(*parameters)
        totals, slopes = np.maximum(totals[used], 1e-300), slopes[self.free][:, used]
        slopes_of_log_share = slopes / totals - slopes.sum(axis=1, keepdims=True) / totals.sum()
        return (np.sqrt(totals / totals.sum()) / 2 * slopes_of_log_share).T

    def solve(self, start: np.ndarray, used: np.ndarray) -> np.ndarray:
        """The best parameters for the destinations ``used``."""
        from scipy.optimize import least_squares

        def with_fixed(free: np.ndarray) -> np.ndarray:
            return np.r_[free, start[len(free) :]]

        limits = np.array([MAX_STEEPNESS, MAX_MASS_EXPONENT])[self.free]
        found = least_squares(
            lambda free: self.residuals(with_fixed(free), used),
            np.clip(start[self.free], 0, limits),
            lambda free: self.jacobian(with_fixed(free), used),
            bounds=(0, limits),
            ftol=1e-7,
            gtol=1e-12,
        )
        return with_fixed(found.x)

    def leave_one_out(self, best: np.ndarray) -> np.ndarray:
        """Each destination's total as predicted by a fit to the others, or NaN where that was not tried."""
        used, left_out = self.used, np.full(len(self.known), np.nan)
        count = min(max(MAX_LEFT_OUT_PAIRS // (PASSES_PER_FIT * self.snapshot.size), MIN_LEFT_OUT), len(used))
        for done, place in enumerate(used[np.linspace(0, len(used) - 1, count).round().astype(int)]):
            checkpoint(done / count)
            others = used[used != place]
            totals, _ = self.totals_and_slopes(*self.solve(best, others))
            left_out[place] = totals[place] * self.known[others].sum() / totals[others].sum()
        return left_out

    def std_errors(self, parameters: np.ndarray) -> list[float]:
        """Sandwich (HC1) standard errors, which allow for larger errors at larger destinations. NaN if not fitted."""
        residuals, jacobian = self.residuals(parameters, self.used), self.jacobian(parameters, self.used)
        count, free = jacobian.shape
        errors = np.full(2, np.nan)
        if np.linalg.matrix_rank(jacobian) == free:
            degrees_of_freedom = max(count - free - 1, 1)  # The scale takes one too.
            variances = np.square(np.linalg.pinv(jacobian) * residuals).sum(axis=1) * count / degrees_of_freedom
            errors[self.free] = np.sqrt(variances)
        return list(errors.tolist())
