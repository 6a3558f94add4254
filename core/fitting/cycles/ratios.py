"""Seasonal ratios of many series at once, each shrunk towards 1 as far as cross-validation says.

It is the ratio-to-moving-average method. A series' level is its mean over one cycle around each period. With Y its flow
in a group of like periods, and E what that level would give there, its factor is the gamma-Poisson estimate::

    (Y + k) / (E + k),    k = κ + c × (E of one repeat of the cycle)

κ tames small counts, and c the ups and downs that large flows have too. Both are chosen by predicting each repeat from
the others. If that does no better than a factor of 1, the grouping is left out.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ...data import ratio
from ...runtime import checkpoint
from .phases import GROUPINGS

KAPPAS = (0.1, 1.0, 4.0, 16.0, 64.0)  # in trips
REPEAT_WEIGHTS = (0.0, 0.3, 1.5, 6.0)  # c
MAX_TUNING_CELLS = 60_000
# By how many standard errors a grouping must lower the deviance, to be used and to show a cycle by itself.
USEFUL, CONVINCING = 1.5, 5.0
# A few series cannot reach that. They show a cycle by losing so much of their deviance, in at least so many cells.
CONVINCING_SHARE, MIN_CELLS = 0.6, 24


class Ratios(NamedTuple):
    """The ``factors``, with a row for each phase and a column for each series, and the cycles that they show."""

    factors: np.ndarray
    shown: set[str]


@dataclass(frozen=True)
class Calendar:
    """The periods that ratios are estimated from, and the moments that they are wanted for."""

    starts: np.ndarray
    weights: np.ndarray  # lower for old periods and for holidays
    repeats: np.ndarray  # which periods are left out together
    length: float  # of the cycle, in days
    groupings: list[str]
    phases: np.ndarray  # a moment for each place in the cycle
    rows: np.ndarray  # each period's position among the phases
    unit: float  # the flow that one trip adds

    def ratios(self, flows: np.ndarray, exposure: np.ndarray) -> Ratios:
        """The ratios of ``flows`` by period (rows) and series, which but for a cycle follow their ``exposure``."""
        flows, exposure = flows * (exposure > 0) * (self.weights / self.unit)[:, None], exposure * self.weights[:, None]
        moving_flows = self._moving_sum(flows)
        first = self._ratios(flows, exposure * ratio(moving_flows, self._moving_sum(exposure), otherwise=0))
        if (first.factors == 1).all():
            return first
        # A window with a gap or a holiday holds only part of the cycle, so the levels are taken again without it.
        seasonal = exposure * first.factors[self.rows]
        second = self._ratios(flows, exposure * ratio(moving_flows, self._moving_sum(seasonal), otherwise=0))
        return Ratios(second.factors, first.shown)

    def _ratios(self, flows: np.ndarray, expected: np.ndarray) -> Ratios:
        found = Ratios(np.ones((len(self.phases), flows.shape[1])), set())
        for name in self.groupings:
            checkpoint()
            cycle, group_of = GROUPINGS[name]
            groups, group = np.unique(group_of(np.r_[self.starts, self.phases]), return_inverse=True)
            group, of_phases = np.split(group, [len(self.starts)])
            cells, cell = np.unique(self.repeats * len(groups) + group, return_inverse=True)
            some = slice(None, None, 1 + len(cells) * flows.shape[1] // MAX_TUNING_CELLS)
            in_cells = (_sums(values[:, some], cell, len(cells)) for values in (flows, expected))
            choice = _cross_validated(cells % len(groups), len(groups), *in_cells)
            if choice.significance > USEFUL:
                observed, usual = (_sums(values, group, len(groups)) for values in (flows, expected))
                repeats = np.bincount(cells % len(groups), minlength=len(groups)).clip(1)[:, None]
                k = choice.kappa + choice.repeat_weight * usual / repeats
                factors = (observed + k) / (usual + k)
                expected *= factors[group]
                found.factors[:] *= factors[of_phases]
                found.shown.update([cycle] if choice.significance > CONVINCING else [])
        return found

    def _moving_sum(self, values: np.ndarray) -> np.ndarray:
        """The sum over one cycle around each period. At the ends that is the first or the last cycle."""
        starts, half_gap = self.starts, np.diff(self.starts).min() / 2
        earliest, latest = starts[0] - half_gap, starts[-1] + half_gap - self.length
        opens = np.maximum(np.minimum(starts - self.length / 2 - half_gap / 2, latest), earliest)
        running = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0)])
        sums = running[np.searchsorted(starts, opens + self.length)] - running[np.searchsorted(starts, opens)]
        return np.asarray(sums.clip(0))


class _Choice(NamedTuple):
    kappa: float
    repeat_weight: float
    significance: float


def _sums(values: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
    """The sums of the rows of each of ``count`` groups."""
    from scipy.sparse import csr_array

    return np.asarray(csr_array((np.ones(len(group)), (group, np.arange(len(group)))), (count, len(group))) @ values)


def _cross_validated(group: np.ndarray, count: int, flows: np.ndarray, expected: np.ndarray) -> _Choice:
    """The κ and c that best predict each row of ``flows``, which is one repeat of a ``group``, from the others."""
    from scipy.special import kl_div

    others = (np.bincount(group)[group] - 1)[:, None]
    other_flows, other_expected = ((_sums(each, group, count)[group] - each).clip(0) for each in (flows, expected))
    tested = (expected > 0) & (others > 0) & (other_expected > 0)
    per_repeat = (other_expected / others.clip(1))[tested]
    flows, expected, other_flows, other_expected = (
        each[tested] for each in (flows, expected, other_flows, other_expected)
    )

    def gains(kappa: float, repeat_weight: float) -> np.ndarray:
        """Half the fall in each cell's Poisson deviance."""
        k = kappa + repeat_weight * per_repeat
        factors = (other_flows + k) / (other_expected + k)
        return np.asarray(flows * np.log(factors) - expected * (factors - 1))

    best = max(product(KAPPAS, REPEAT_WEIGHTS), key=lambda settings: gains(*settings).sum())
    gain, deviance = gains(*best), kl_div(flows, expected).sum()
    if gain.sum() <= 1:  # One trip more or less could make so much.
        return _Choice(*best, 0.0)
    is_most = len(gain) >= MIN_CELLS and gain.sum() > CONVINCING_SHARE * deviance
    return _Choice(*best, np.inf if is_most else float(gain.sum() / np.sqrt(gain @ gain)))
