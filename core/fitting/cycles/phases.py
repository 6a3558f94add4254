"""The cycles that periods of some length can have, and the ways in which periods are alike within them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...data import PeriodFlows
from ...data.calendar import DAY, WEEK, YEAR, is_weekend, minute_of_day, month_number, weekday

LENGTHS = {"daily": DAY, "weekly": WEEK, "yearly": YEAR}
# The least span of the periods, in cycles. One weekend can show itself, since it is known to be two days in a row.
MIN_SPANS = {"daily": 1.5, "weekly": 0.99, "yearly": 1.25}


class Grouping(NamedTuple):
    """Puts moments into groups that are alike, such as those of one hour of the day."""

    cycle: str
    group: Callable[[np.ndarray], np.ndarray]


def time_of_week(moments: np.ndarray) -> np.ndarray:
    """A number that is the same for moments that are whole weeks apart."""
    return np.asarray(7 * minute_of_day(moments) + weekday(moments))


def month_of_year(moments: np.ndarray) -> np.ndarray:
    """From 0 in January."""
    return month_number(moments) % 12


# Each refines what the earlier ones leave. So one Monday at 8 borrows from the other working days at 8.
GROUPINGS = {
    "hour": Grouping("daily", minute_of_day),
    "weekend": Grouping("weekly", is_weekend),
    "hour_at_weekend": Grouping("weekly", lambda moments: 2 * minute_of_day(moments) + is_weekend(moments)),
    "weekday": Grouping("weekly", weekday),
    "hour_of_weekday": Grouping("weekly", time_of_week),
    "month": Grouping("yearly", month_of_year),
}


def starts_of(observed: Sequence[PeriodFlows]) -> np.ndarray:
    """The moment at which each period starts."""
    return np.array([period.snapshot.start for period in observed])


def whole_week(starts: np.ndarray) -> np.ndarray:
    """Moments on each day of the week at each time of day that ``starts`` have, in the order of ``time_of_week``."""
    return np.add.outer(np.unique(minute_of_day(starts)) / 1440, 1.0 + np.arange(7)).ravel()


def usual_gap(starts: np.ndarray) -> float:
    """The median number of days from one period to the next."""
    return float(np.median(np.diff(starts)))


def possible_cycles(starts: np.ndarray) -> list[str]:
    """The cycles, shortest first, that periods with these ``starts`` are short enough and many enough to show."""
    if len(starts) < 4 or not starts[0]:
        return []
    gap = usual_gap(starts)
    span = starts[-1] - starts[0] + gap
    return [name for name, length in LENGTHS.items() if gap < 0.51 * length and span >= MIN_SPANS[name] * length]


def groupings_of(cycles: Sequence[str], gap: float) -> list[str]:
    """The names of the ``GROUPINGS`` of some cycles, for periods that are ``gap`` days apart."""
    return [name for name, each in GROUPINGS.items() if each.cycle in cycles and (gap < DAY or "hour" not in name)]
