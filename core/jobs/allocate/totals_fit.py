"""Fitting an allocation's decay, mass exponent and scale to the known totals of some destinations.

The search works on the decay's steepness, as that of ``decay.py`` does.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ...data import Pairs, Snapshot, mean_distance
from ...errors import InputError
from ...intervals.changes import Outcomes
from ...models.huff import Allocator, effective_mass
from ...runtime import checkpoint
from ...whatif.capacity import FULL_GAP
from .decay import MAX_STEEPNESS
from .placement import place

MAX_MASS_EXPONENT = 10
STARTING_STEEPNESS = (0.25, 0.5, 1, 2, 4, 8)  # A fit to totals may have several minima, so it starts from the best.
MIN_KNOWN_TOTALS = 4  # one more than there are parameters
# The leave-one-out test stops at this many pairs over all its passes, but tries at least MIN_LEFT_OUT destinations.
MAX_LEFT_OUT_PAIRS, MIN_LEFT_OUT = 100_000_000, 20
DIFFERENCE_STEP = 1e-6  # in a parameter, for a derivative by finite differences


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


def match_totals(model: Allocator, snapshot: Snapshot, known: np.ndarray, capacity: np.ndarray | None) -> TotalsFit:
    """The decay, mass exponent and scale that fit the ``known`` totals best, and their leave-one-out test.

    With a ``capacity`` for each destination, the totals are those that remain once the overflow has moved on.
    """
    problem = _TotalsProblem(model, snapshot, known)
    used = problem.used
    with_room = used if capacity is None else used[~(known >= capacity * (1 - FULL_GAP))[used]]
    if (count := np.count_nonzero(known[with_room])) < MIN_KNOWN_TOTALS:
        raise InputError(
            f"DESTINATION_TOTAL is above zero for {count} destination(s) in reach"
            f"{' that are not full' if len(with_room) < len(used) else ''}, and fitting a decay, a mass exponent and a "
            f"scale takes at least {MIN_KNOWN_TOTALS}. Give more, or give DECAY_VALUE or MEAN_DISTANCE."
        )
    starts = [np.array([steepness, model.mass_exponent]) for steepness in STARTING_STEEPNESS]
    start = min(starts, key=lambda start: np.square(problem.residuals(start, with_room)).sum())
    best = problem.solve(start, with_room)
    fitted, totals = problem.fitted(best, with_room)
    if capacity is not None and (len(with_room) < len(used) or (totals > capacity).any()):
        problem = _LimitedProblem(replace(model, scale=fitted.scale), snapshot, known, capacity)
        best = problem.solve(np.r_[best, 1.0], used)
        fitted, totals = problem.fitted(best, used)
    steepness, (steepness_error, exponent_error) = best[0], problem.std_errors(best)[:2]
    left_out = problem.leave_one_out(best)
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

    LIMITS: tuple[float, ...] = MAX_STEEPNESS, MAX_MASS_EXPONENT
    PASSES_PER_FIT = 5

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

    def fitted(self, parameters: np.ndarray, used: np.ndarray) -> tuple[Allocator, np.ndarray]:
        """The model with the scale that suits the destinations ``used``, and every destination's total."""
        totals, _ = self.totals_and_slopes(*parameters)
        scale = float(self.known[used].sum() / totals[used].sum())
        return replace(self.model_at(*parameters.tolist()), scale=scale), scale * totals

    def _totals_and_slopes(self, steepness: float, exponent: float) -> tuple[np.ndarray, np.ndarray]:
        """Each destination's total, and a row of its derivatives by each parameter.

        A parameter multiplies a term x in the log of a flow T. So the derivative of T is T × x, or if each origin's
        total is fixed, T × (x - the origin's flow-weighted mean of x). With no constraint it is 0 for a pair at its
        ceiling, and the mean is over all other pairs. The f of remote destinations moves with both parameters.
        """
        model = self.model_at(steepness, exponent)
        balanced, decay_term = model.balanced(self.snapshot), model.decay_term(self.snapshot)
        remote = self.snapshot.destinations.remote
        of_remote = np.outer(self._remote_slopes(steepness, exponent) if remote.any() else [0, 0], remote)

        def block(pairs: Pairs) -> np.ndarray:
            flows, terms = balanced(pairs), [-self.decay_unit * decay_term(pairs), self.log_mass[pairs.j]]
            if remote.any():
                terms = [term + extra[pairs.j] for term, extra in zip(terms, of_remote, strict=True)]
            if model.constraint == "production":
                terms = [term - (pairs.by_origin(flows * term) / self.origin_mass)[pairs.i] for term in terms]
            free = np.where(model.is_held(pairs, flows), 0.0, flows) if model.constraint == "none" else flows
            return np.array([pairs.by_destination(each) for each in (flows, free, *(free * term for term in terms))])

        sums = np.asarray(sum(self.snapshot.map(block)))
        totals, free, slopes = sums[0], sums[1], sums[2:]
        if model.constraint == "none":
            slopes -= np.outer(slopes.sum(axis=1) / free.sum(), free)
        return totals, slopes

    def _remote_slopes(self, steepness: float, exponent: float) -> np.ndarray:
        """The derivatives of the log of the remote destinations' f, by forward differences."""
        points = np.array([steepness, exponent]) + DIFFERENCE_STEP * np.eye(3, 2)
        values = np.array([self.model_at(*point).average_decay(self.snapshot) for point in points])
        return np.asarray((values[:2] - values[2]) / DIFFERENCE_STEP)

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
            parameters = start.astype(float)
            parameters[self.free] = free
            return parameters

        limits = np.array(self.LIMITS)[self.free]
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
        count = min(max(MAX_LEFT_OUT_PAIRS // (self.PASSES_PER_FIT * self.snapshot.size), MIN_LEFT_OUT), len(used))
        for done, at in enumerate(used[np.linspace(0, len(used) - 1, count).round().astype(int)]):
            checkpoint(done / count)
            others = used[used != at]
            left_out[at] = self.fitted(self.solve(best, others), others)[1][at]
        return left_out

    def std_errors(self, parameters: np.ndarray) -> list[float]:
        """Sandwich (HC1) standard errors, which allow for larger errors at larger destinations. NaN if not fitted."""
        residuals, jacobian = self.residuals(parameters, self.used), self.jacobian(parameters, self.used)
        count, free = jacobian.shape
        errors = np.full(len(self.free), np.nan)
        if np.linalg.matrix_rank(jacobian) == free:
            degrees_of_freedom = max(count - self.free[:2].sum() - 1, 1)  # The scale takes one too.
            variances = np.square(np.linalg.pinv(jacobian) * residuals).sum(axis=1) * count / degrees_of_freedom
            errors[self.free] = np.sqrt(variances)
        return list(errors.tolist())


class _LimitedProblem(_TotalsProblem):
    """The same fit to the totals that remain within the capacities. A full one only says that its pull fills it.

    The scale decides which destinations are full, so it is a third parameter: a multiple of that of ``model``. The
    residuals are (sqrt(P_j) - sqrt(K_j)) / sqrt(sum(K)), and their derivatives are forward differences.
    """

    LIMITS = MAX_STEEPNESS, MAX_MASS_EXPONENT, np.inf
    PASSES_PER_FIT = 500

    def __init__(self, model: Allocator, snapshot: Snapshot, known: np.ndarray, capacity: np.ndarray) -> None:
        super().__init__(model, snapshot, known)
        self.capacity, self.free = capacity, np.r_[self.free, True]
        self.within_capacity = cache(self._within_capacity)

    def _within_capacity(self, steepness: float, exponent: float, multiple: float) -> tuple[Allocator, np.ndarray]:
        model = replace(self.model_at(steepness, exponent), scale=multiple * self.model.scale)
        return model, place(model, self.snapshot, model.balanced(self.snapshot), self.capacity).load

    def fitted(self, parameters: np.ndarray, used: np.ndarray) -> tuple[Allocator, np.ndarray]:
        return self.within_capacity(*parameters.tolist())

    def residuals(self, parameters: np.ndarray, used: np.ndarray) -> np.ndarray:
        totals, known = self.fitted(parameters, used)[1][used], self.known[used]
        return np.asarray((np.sqrt(totals) - np.sqrt(known)) / np.sqrt(known.sum()))

    def jacobian(self, parameters: np.ndarray, used: np.ndarray) -> np.ndarray:
        moved = [self.residuals(parameters + step, used) for step in DIFFERENCE_STEP * np.eye(3)[self.free]]
        return np.asarray((moved - self.residuals(parameters, used)).T / DIFFERENCE_STEP)
