"""Tells a quiet hour or day, whose flows are zero, from one that is missing from the records."""

import numpy as np
import pandas as pd

from ..data.calendar import DAY, HOUR, floored, is_weekend, minute_of_day, weekday
from ..wording import counted, listing
from .parsing import Period, Timeline
from .parsing.periods import period_from

MAX_QUIET_ROWS = 5  # Where like periods usually have so many rows, one with none is no chance: e⁻⁵ is under 1%.
MAX_EMPTY_SHARE = 0.9  # With more of the periods empty, the records are of some chosen dates and not of a stretch.


def quiet_periods(periods: list[Period], rows: np.ndarray, name: str, notes: list[str]) -> list[Period]:
    """The hours or days that had no flow, between ``periods`` of that length with so many ``rows`` each.

    A day with no rows is quiet if the same day of the other weeks usually has next to none, as where no service runs
    on Sundays. An hour is quiet if that holds for the same hour of like days, and its day is not missing.
    Any other is missing. It stays out of the periods, so it is neither fitted nor scored.
    """
    length = Timeline(periods).length
    starts = np.array([period.day for period in periods])
    if not np.array_equal(floored(starts, length), starts):
        return []
    at = np.round((starts - starts[0]) / length).astype(np.intp)
    if len(at) < 2 or np.median(np.diff(at)) > 1 or len(at) < (1 - MAX_EMPTY_SHARE) * at[-1]:
        return []
    moments = floored(starts[0] + (np.arange(at[-1] + 1) + 0.5) * length, length)
    counts = np.bincount(at, rows)
    days, day = np.unique(moments // 1, return_inverse=True)
    by_day = np.bincount(day, counts)
    missing = ((by_day == 0) & ~_usually_quiet(by_day, weekday(days), np.zeros(len(days))))[day]
    if length == HOUR:
        clock, recorded = minute_of_day(moments), np.where(missing, np.nan, counts)
        alike = 7 * clock + weekday(moments), 2 * clock + is_weekend(moments), clock
        missing |= (counts == 0) & (by_day[day] > 0) & ~_usually_quiet(recorded, *alike)

    quiet = [period_from(start, length) for start in moments[(counts == 0) & ~missing].tolist()]
    if quiet:
        notes.append(
            f"{name} has no flow in {counted(len(quiet), 'hour' if length == HOUR else 'day')} at times that are "
            f"usually quiet, such as {quiet[0].label}. Those flows are zero."
        )
    whole_day = (by_day == 0)[day]
    gaps = [(start, DAY) for start in days[np.unique(day[missing & whole_day])].tolist()]
    gaps += [(start, HOUR) for start in moments[missing & ~whole_day].tolist()]
    if gaps:
        notes.append(
            f"{name} has no flow in {listing([period_from(*gap).label for gap in sorted(gaps)])}, when there usually "
            "is some. Those flows are taken as missing, and not as zero."
        )
    return quiet


def _usually_quiet(counts: np.ndarray, *groupings: np.ndarray) -> np.ndarray:
    """For an empty period at each position, whether the lower median count of the others in its group is small.

    The first of ``groupings`` in which it has others decides.
    """

    def median_of_others(group: pd.Series) -> float:
        others = np.sort(group.dropna().to_numpy())[1:]
        return float(others[(len(others) - 1) // 2]) if len(others) else np.nan

    usual = np.full(len(counts), np.nan)
    for groups in groupings:
        usual = np.where(np.isnan(usual), pd.Series(counts).groupby(groups).transform(median_of_others), usual)
    return usual < MAX_QUIET_ROWS
