"""The cycle that a test of forecasts covers, and that the ``seasonal`` baseline repeats."""

from typing import NamedTuple

import numpy as np

from ...inputs.flowdata import FlowData
from .adjustment import cycles_shown
from .phases import LENGTHS, MIN_SPANS, possible_cycles, starts_of, usual_gap

MAX_PERIODS = 200  # A cycle with more, such as a year of days, is not tested whole.


class TestedCycle(NamedTuple):
    """A cycle's length in ``days``, and how many ``periods`` the last one has."""

    days: float
    periods: int
    is_repeated: bool  # whether a whole cycle comes before the last one


def tested_cycle(data: FlowData) -> TestedCycle | None:
    """The longest cycle that the flows show, and preferably one that they have gone through twice.

    It is looked for in the periods before the last such cycle, or if those are too few, in all but the last period.
    This decides only what is held out. Each fit estimates the cycles anew from its own training flows.
    """
    starts, found = starts_of(data.observed), []
    for name in reversed(possible_cycles(starts) if data.follows_cycles else []):
        days, gap = LENGTHS[name], usual_gap(starts)
        periods = int(np.count_nonzero(starts > starts[-1] - days + gap / 2))
        cycles_before = (starts[-1] - starts[0] + gap) / days - 1
        known = data.observed[: -periods if cycles_before >= MIN_SPANS[name] + 0.75 else -1]
        if periods <= MAX_PERIODS and name in cycles_shown(known):
            found.append(TestedCycle(days, periods, cycles_before > 0.98))
            if found[-1].is_repeated:
                return found[-1]
    return found[0] if found else None
