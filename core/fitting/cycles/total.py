"""The sum of all flows through time: its cycles, its level and its trend.

Its logarithm is taken as a Gaussian process (Rasmussen and Williams 2006, Gaussian Processes for Machine Learning),
which is a sum of independent components, each with a variance that the data chooses::

    log total = level + random walk + damped trend + passing spells + effects of the calendar + noise

Gaps need no special care, and an effect that was seen once is shrunk as far as the noise calls for. The noise follows
Student's t, so that a holiday counts for little.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data import SIDES, PeriodFlows, ratio
from ...data.calendar import DAY, WEEK, YEAR
from ...runtime import checkpoint
from ...stored import Stored, file_keys
from .phases import GROUPINGS, groupings_of, starts_of, time_of_week, usual_gap, whole_week

FREEDOM = 4  # the degrees of freedom of the noise
ROUNDS, UPDATE_ROUNDS = 12, 4  # of the search for the variances: from scratch, and from those of an earlier fit
MAX_REFITTED = 100  # periods
JUMP_PERIODS = 24  # on each side of an opening, which show the share of the places that opened
# A *step* is a day, or a longer period.
TREND_MEMORY, SPELL_MEMORY = 60, 2  # in steps
HOURS_MEMORY, DRIFT_MEMORY = 3 / 24, 8 * WEEK  # in days
YEARLY_WIDTHS = {"season": 60, "time_of_year": 4}  # in days, over which those effects change
START_SD, LEVEL_SD = 0.1, 3.0
# Each variance is drawn towards a small one, with the weight of half an observation, so that none vanishes.
PRIOR_WEIGHT, PRIOR_SD, PRIOR_TREND_SD = 0.5, 0.01, 0.004
_NOISE = ("noise", "counting")
_OTHER_CYCLES = {"drift": "weekly", "season": "yearly", "time_of_year": "yearly"}


def _cycle_of(component: str) -> str | None:
    return GROUPINGS[component].cycle if component in GROUPINGS else _OTHER_CYCLES.get(component)


class Series(NamedTuple):
    """Some periods' ``starts`` and ``totals``, and the share of the flow at places that opened or shut then."""

    starts: np.ndarray
    totals: np.ndarray
    jumps: np.ndarray

    @classmethod
    def of(cls, observed: Sequence[PeriodFlows]) -> Series:
        """The series of some periods."""
        starts, totals = starts_of(observed), np.array([period.totals("origin").sum() for period in observed])
        jumps = np.zeros(len(observed))
        for side in SIDES:
            is_open = np.array([each.snapshot.side(side).exists & ~each.unobserved_places(side) for each in observed])
            for at in (np.flatnonzero((is_open[1:] != is_open[:-1]).any(axis=1)) + 1).tolist():
                changed = is_open[at] != is_open[at - 1]
                for part in (observed[max(at - JUMP_PERIODS, 0) : at], observed[at : at + JUMP_PERIODS]):
                    flows = np.sum([period.totals(side) for period in part], axis=0)
                    jumps[at] += ratio(flows[changed].sum(), flows.sum(), otherwise=0)
        return cls(starts, totals, jumps)


def _closed_times(series: Series) -> np.ndarray:
    """The values of ``time_of_week`` at which there never was a flow.

    One that was not seen twice goes by the same hour of like days, or else of all days.
    """
    week, seen = whole_week(series.starts), series.starts
    is_closed = np.zeros(len(week), bool)
    for name in ("hour", "hour_at_weekend", "hour_of_weekday"):
        alike = np.equal.outer(GROUPINGS[name].group(week), GROUPINGS[name].group(seen))
        is_closed = np.where(
            alike.sum(axis=1) > 1, alike @ series.totals == 0, is_closed & (alike @ series.totals == 0)
        )
    return time_of_week(week[is_closed])


@dataclass(eq=False)
class Total(Stored):
    """The fitted process.

    Attributes
    ----------
    starts, totals, jumps : ndarray
        The ``Series`` that it was fitted on.
    gap, unit : float
        The usual days from one period to the next, and the flow that one trip adds.
    closed : ndarray
        The values of ``time_of_week`` at which there never was a flow. Such periods are not among ``starts``.
    variances : dict
        By component.
    trust : ndarray
        Each period's weight. It is about 1, and near 0 for an outlier.
    alpha : ndarray
        K⁻¹ (y - mean of y), where y holds the log totals and K is their covariance.
    """

    FILE_KEYS = file_keys("starts totals jumps gap unit closed variances trust alpha")

    starts: np.ndarray
    totals: np.ndarray
    jumps: np.ndarray
    gap: float
    unit: float
    closed: np.ndarray
    variances: dict[str, float]
    trust: np.ndarray
    alpha: np.ndarray

    @classmethod
    def fit(cls, series: Series, unit: float, cycles: Sequence[str]) -> tuple[Total, float]:
        """The process with the effects of some ``cycles``, and its log marginal likelihood."""
        gap = usual_gap(series.starts)
        closed = _closed_times(series) if gap < WEEK else np.empty(0, np.int64)
        names = ["walk", "spell", *_NOISE, *(["hours", "day"] if gap < DAY else [])]
        names += [name for name in groupings_of(cycles, gap) if name != "month" or gap > WEEK]
        names += [name for name, cycle in _OTHER_CYCLES.items() if cycle in cycles]
        variances = dict.fromkeys(names, START_SD**2) | {"trend": PRIOR_SD**2}
        return cls(*series, gap, unit, closed, variances, np.empty(0), np.empty(0))._on(series)._refined(ROUNDS)

    def updated(self, series: Series, cycles: Sequence[str]) -> Total:
        """The fit for some more periods. A long series starts from this one's variances, to save time."""
        if len(series.starts) <= MAX_REFITTED:
            return self.fit(series, self.unit, cycles)[0]
        return self._on(series)._refined(1 if self.gap < DAY else UPDATE_ROUNDS)[0]

    def forecast(self, moments: np.ndarray) -> np.ndarray:
        """The expected totals. With half a trip added, the mean of the log of a count is about the log of its mean."""
        return self._factor(moments, ["level", *self._signal]) * float(np.exp(self._logs.mean()))

    def seasonal(self, moments: np.ndarray, cycles: Sequence[str]) -> np.ndarray:
        """The factors by which some ``cycles`` multiply the total, on any scale."""
        return self._factor(moments, [name for name in self.variances if _cycle_of(name) in cycles])

    def outliers(self) -> np.ndarray:
        """For each of ``starts``, 1 - ``trust`` if the total was lower than expected, as on a holiday, and else 0."""
        return np.asarray((1 - self.trust).clip(0) * (self.alpha < 0))

    def margins(self, leads: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """How far the log total may be off, some ``leads`` on (rows), as the quantiles at some ``shares`` (columns).

        The variances are themselves estimates, so the error of the expected total follows Student's t too.
        """
        from scipy.linalg import solve
        from scipy.special import stdtrit

        later = self.starts[-1] + self.gap * leads
        cross = self._covariance(self.starts, later)
        known = self._covariance(self.starts, self.starts) + np.diag(sum(self._noises().values()) / self.trust)
        variances = np.diag(self._covariance(later, later)) - (cross * solve(known, cross, assume_a="pos")).sum(axis=0)
        noise = np.average(sum(self._noises().values()), weights=self.totals)
        freedom = max(len(np.unique(self.starts // 1)) / 2, FREEDOM)
        of_mean = np.outer(np.sqrt(variances.clip(0)), stdtrit(freedom, shares))
        return np.asarray(np.hypot(of_mean, np.sqrt(noise) * stdtrit(FREEDOM, shares)))

    @property
    def _signal(self) -> list[str]:
        return [name for name in self.variances if name not in _NOISE]

    @property
    def _logs(self) -> np.ndarray:
        return np.asarray(np.log(self.totals + self.unit / 2))

    def _on(self, series: Series) -> Total:
        """A copy for other periods, which has yet to be ``_refined``."""
        is_open = ~np.isin(time_of_week(series.starts), self.closed)
        known = dict(zip(self.starts.tolist(), self.trust.tolist(), strict=False))
        starts, jumps = series.starts[is_open], np.diff(np.cumsum(series.jumps)[is_open], prepend=0)
        trust = np.array([known.get(start, 1.0) for start in starts.tolist()])
        return replace(self, starts=starts, totals=series.totals[is_open], jumps=jumps, trust=trust)

    def _factor(self, moments: np.ndarray, names: list[str]) -> np.ndarray:
        logs = self._covariance(moments, self.starts, names) @ self.alpha
        return np.asarray(np.exp(logs) * ~np.isin(time_of_week(moments), self.closed))

    def _covariance(self, rows: np.ndarray, columns: np.ndarray, names: list[str] | None = None) -> np.ndarray:
        variances, covariance = self.variances | {"level": 1.0}, np.zeros((len(rows), len(columns)))
        for name in ["level", *self._signal] if names is None else names:
            covariance += variances[name] * self._kernel(name, rows, columns)
        return covariance

    def _kernel(self, name: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A component's covariance between two lists of moments, for a variance of 1."""
        if name in GROUPINGS:
            return np.asarray(np.equal.outer(GROUPINGS[name].group(rows), GROUPINGS[name].group(columns)), float)
        if name == "level":  # It may leap by about the share of the places that open or shut.
            to_come = np.append(np.cumsum(self.jumps[::-1] ** 2)[::-1], 0)
            one, other = (to_come[np.searchsorted(self.starts, each, "right")] for each in (rows, columns))
            return np.asarray(LEVEL_SD**2 + np.minimum.outer(one, other))
        if name == "day":
            return np.asarray(np.equal.outer(rows // 1, columns // 1), float)
        step, lags = max(self.gap, DAY), np.abs(np.subtract.outer(rows, columns))
        if name in ("walk", "trend"):
            # These are 0 at the last period. Half the variance of a change over a lag h is h / 2 for a random walk,
            # and m² (h / m - 1 + exp(-h / m)) for the sum of a slope whose correlation fades as exp(-h / m).
            def variogram(days: np.ndarray) -> np.ndarray:
                faded = np.abs(days) / (step * TREND_MEMORY)
                return np.asarray(
                    TREND_MEMORY * (faded / 2 if name == "walk" else TREND_MEMORY * (faded + np.expm1(-faded)))
                )

            last = self.starts[-1]
            return np.asarray(np.add.outer(variogram(rows - last), variogram(columns - last)) - variogram(lags))
        if name in YEARLY_WIDTHS:
            angles = (2 * np.pi / YEAR * moments for moments in (rows, columns))
            one, other = (np.array([np.cos(angle), np.sin(angle)]) for angle in angles)
            return np.asarray(np.exp(((one.T @ other - 1) * (YEAR / (2 * np.pi * YEARLY_WIDTHS[name])) ** 2).clip(-30)))
        if name == "drift":
            alike = self._kernel("hour_at_weekend", rows, columns)
            return np.asarray(alike * np.exp(-lags / DRIFT_MEMORY))
        return np.asarray(np.exp(-(lags / (HOURS_MEMORY if name == "hours" else SPELL_MEMORY * step)).clip(max=30)))

    def _noises(self) -> dict[str, np.ndarray]:
        """The variances of the noise in each period. That of counting falls with the usual total at its time of day."""
        group = np.unique(GROUPINGS["hour"].group(self.starts), return_inverse=True)[1]
        usual = (np.bincount(group, self.totals) / np.bincount(group))[group] + self.unit / 2
        shapes = np.ones(len(usual)), usual.mean() / usual
        return {name: self.variances[name] * shape for name, shape in zip(_NOISE, shapes, strict=True)}

    def _refined(self, rounds: int) -> tuple[Total, float]:
        """A copy after some ``rounds`` of the search for the variances and the trust, and its log marginal likelihood.

        With C a component's covariance and v its variance, MacKay's fixed-point rule is v ← v × α'Cα / tr(K⁻¹C).
        The trust is (ν + 1) / (ν + E[noise²] / its variance), as in the EM algorithm for Student's t.
        """
        from scipy.linalg import blas, lapack

        fit, logs = replace(self, variances=dict(self.variances)), self._logs - self._logs.mean()
        kernels = {name: self._kernel(name, self.starts, self.starts).ravel() for name in self._signal}
        level = self._kernel("level", self.starts, self.starts).ravel()
        for remaining in range(rounds, -1, -1):
            checkpoint()
            noises, flat = fit._noises(), level.copy()
            for name, kernel in kernels.items():
                flat = blas.daxpy(kernel, flat, a=fit.variances[name])
            scale = noises["noise"] + noises["counting"]
            noise = scale / fit.trust
            flat[:: len(logs) + 1] += noise
            factor = lapack.dpotrf(flat.reshape(len(logs), -1).T, lower=True, overwrite_a=True)[0]
            fit.alpha = lapack.dpotrs(factor, logs, lower=True)[0]
            if not remaining:
                break
            lower = lapack.dpotri(factor, lower=True)[0]
            diagonal, squares = np.diag(lower), np.outer(fit.alpha, fit.alpha).ravel()
            for name, variance in fit.variances.items():
                if name in _NOISE:
                    own = noises[name] / fit.trust
                    fitted, freedom = own @ fit.alpha**2, own @ diagonal
                else:
                    kernel = kernels[name]
                    fitted = variance * blas.ddot(kernel, squares)
                    freedom = variance * (2 * blas.ddot(kernel, lower.ravel("K")) - kernel[:: len(logs) + 1] @ diagonal)
                prior = PRIOR_WEIGHT * (PRIOR_TREND_SD if name == "trend" else PRIOR_SD) ** 2
                fit.variances[name] = float((variance * max(fitted, 0) + prior) / (max(freedom, 0) + PRIOR_WEIGHT))
            squared_noise = (noise * fit.alpha) ** 2 + (noise - noise**2 * diagonal).clip(0)
            fit.trust = (FREEDOM + 1) / (FREEDOM + squared_noise / scale)
        outliers = FREEDOM / 2 * np.sum(np.log(fit.trust) - fit.trust)
        return fit, float(outliers - logs @ fit.alpha / 2 - np.log(np.diag(factor)).sum())
