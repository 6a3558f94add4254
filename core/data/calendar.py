"""Where moments fall in the day, the week and the year.

A *moment* is a date's ordinal, as ``date.toordinal`` gives it, plus the share of that day that has passed on the clock.
"""

from datetime import date, datetime, timedelta

import numpy as np

HOUR, DAY, WEEK, YEAR = 1 / 24, 1.0, 7.0, 365.2425  # in days
SECONDS = 86_400  # in a day
DAYS_OF_YEAR = 365
EPOCH = date(1970, 1, 1).toordinal()


def as_datetime(moment: float) -> datetime:
    """A moment, to the second."""
    return datetime.min + timedelta(seconds=round((moment - 1) * SECONDS))


def floored(moments: np.ndarray, length: float) -> np.ndarray:
    """The start of the ``HOUR``, ``DAY`` or ``WEEK`` that each moment is in. A week starts on Monday."""
    # Whole days would overflow as seconds where numpy's integers have 32 bits, as in numpy 1 on Windows.
    seconds, step = np.round((np.asarray(moments, float) - 1) * SECONDS), round(length * SECONDS)
    days, rest = np.divmod(seconds // step * step, SECONDS)
    return np.asarray(days + 1 + rest / SECONDS)


def minute_of_day(moments: np.ndarray) -> np.ndarray:
    """From 0 at midnight."""
    return np.asarray(np.round(moments % 1 * 1440), np.int64)


def weekday(moments: np.ndarray) -> np.ndarray:
    """From 0 on Monday."""
    return (moments.astype(np.int64) - 1) % 7


def is_weekend(moments: np.ndarray) -> np.ndarray:
    """1 on Saturday and Sunday, and else 0."""
    return (weekday(moments) >= 5).astype(np.int64)


def month_number(moments: np.ndarray) -> np.ndarray:
    """The months since January 1970."""
    return (moments.astype(np.int64) - EPOCH).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def day_of_year(moment: float) -> int:
    """From 0. The last day of a leap year counts as the one before it."""
    return min(as_datetime(moment).timetuple().tm_yday, DAYS_OF_YEAR) - 1
