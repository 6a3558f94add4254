"""The common shock: the part of a forecast's error that all flows share, when they rise or fall together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..fitting import Cycles
from ..stored import Stored, file_keys
from .overall import Growth, OverallTotal
from .quantiles import MAX_LOG_RATIO, NORMAL, Z_SCORES

LEADS = np.array([0.05, 0.2, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100])
UPPER_Z_SCORES = Z_SCORES[Z_SCORES >= 0]
SPREAD_Z = NORMAL.inv_cdf(0.95)  # A distribution's spread is the sd of the normal one with the same 90% interval.
BUSY_INDEX = 0.7  # A period of a cycle is busy if it has this share of an average period's flow.
PRIOR_TESTS = 4  # The belief that a model forecasts the total as well as its series does counts as this many tests.


class CommonError(NamedTuple):
    """log(observed sum / predicted sum) in one test of a forecast."""

    start: float  # the time of the last training period
    lead: float
    error: float


@dataclass(eq=False)
class CommonShock(Stored):
    """How large the common shock may be, in logs. It may go either way, whichever way the last ones went."""

    FILE_KEYS = file_keys("leads margins")

    leads: np.ndarray
    margins: np.ndarray  # a row for each lead, and a column for each of UPPER_Z_SCORES

    @classmethod
    def of(cls, total: OverallTotal, tests: list[CommonError], knows_masses: bool) -> CommonShock:
        """The shock of a model's forecasts, from the series of the ``total`` and any ``tests`` of that model.

        The series has more dates than the tests, so the margins start as those of its own forecast. A model may do
        worse than that, as when it misses a trend. One that ``knows_masses`` of the period to come may do better, which
        in any other model would be luck. With r the ratio of the model's squared errors in the tests to the series',
        and e the model's root mean square error there::

            margin² = (the series' margin)² + (1 - 1 / r) × (z e)²   if r > 1
            margin² = r × (the series' margin)²                      if r < 1, and the model knows the masses

        Past the tested leads, e grows in proportion to the lead, as a missed trend does.
        """
        margins = np.array([growth.margins(UPPER_Z_SCORES) for growth in total.forecasts(total.times[-1], LEADS)])
        if tests := [test for test in tests if test.start >= total.times[0]]:
            ratio = _error_ratio(total, tests)
            if ratio > 1:
                margins = np.hypot(margins, np.sqrt(1 - 1 / ratio) * np.outer(_tested_error(tests), UPPER_Z_SCORES))
            elif knows_masses:
                margins *= np.sqrt(ratio)
        return cls(LEADS, np.maximum.accumulate(margins).astype(np.float32))

    @classmethod
    def of_cycles(cls, cycles: Cycles) -> CommonShock:
        """The shock where ``cycles`` forecast the total. It is that of busy periods, which carry most of the flow."""
        total = cycles.total
        leads = np.unique(np.round(np.r_[1 : 2 * cycles.count, np.geomspace(1, LEADS[-1] * cycles.count, 60)]))
        indices = cycles.index(total.starts[-1] + total.gap * leads)
        leads = leads[indices >= min(BUSY_INDEX, indices.max())]
        margins = total.margins(leads, ndtr(UPPER_Z_SCORES)).clip(max=MAX_LOG_RATIO)
        return cls(leads, np.maximum.accumulate(margins).astype(np.float32))

    def margin(self, level: float, lead: float) -> float:
        """The size that the shock stays under with the probability ``level``."""
        z = NORMAL.inv_cdf(0.5 + level / 2)
        return float(np.interp(lead, self.leads, [np.interp(z, UPPER_Z_SCORES, row) for row in self.margins]))


def _error_ratio(total: OverallTotal, tests: list[CommonError]) -> float:
    """The model's sum of squared errors over that of the series' forecasts of the same periods, shrunk towards 1.

    The model's errors are in units of the spread that the series forecasts now. The series' own are in units of the
    spread that it forecast then, so their sum says how unusual the tested periods were.
    """
    model = series = 0.0
    leads = np.unique([test.lead for test in tests])
    starts = {total.times[-1], *(test.start for test in tests)}
    forecasts = {start: dict(zip(leads, total.forecasts(start, leads), strict=True)) for start in starts}
    for start, lead, error in tests:
        now, then = forecasts[total.times[-1]][lead], forecasts[start][lead]
        model += (error / _spread(now)) ** 2
        series += ((total.change(start, start + lead) - then.mean) / _spread(then)) ** 2
    if model < series:
        # This is shrunk in logs, so that a model whose masses give away the total can have a ratio near 0.
        return float((model / series) ** (series / (series + PRIOR_TESTS)))
    return (model + PRIOR_TESTS) / (series + PRIOR_TESTS)


def _spread(growth: Growth) -> float:
    return float(growth.margins(SPREAD_Z)) / SPREAD_Z


def _tested_error(tests: list[CommonError]) -> np.ndarray:
    """The root mean square error at each of ``LEADS``."""
    leads = np.unique([test.lead for test in tests])
    errors = [np.sqrt(np.mean([test.error**2 for test in tests if test.lead == lead])) for lead in leads]
    return np.asarray(np.interp(LEADS, leads, errors) * np.maximum(LEADS / leads[-1], 1))
