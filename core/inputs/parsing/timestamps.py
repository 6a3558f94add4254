"""Timestamps, as trip records have them, grouped into hours or days.

A time is taken as it stands on the clock, whatever its offset from UTC. People keep to the clock, so the morning peak
stays at the same hour when clocks change.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data.calendar import DAY, EPOCH, HOUR, SECONDS, as_datetime, floored
from ...errors import InputError
from ...runtime import checkpoint
from ...wording import listing
from .cells import is_total, text_of
from .periods import SPREADSHEET_EPOCH, Period, parse_periods, period_from, split_clock

# With no PERIOD_UNIT, the first of these units is taken that gives at most so many periods, of at least so many rows.
AUTO_UNITS = {"hour": (HOUR, 24 * 35, 200), "day": (DAY, 1100, 20), "week": (7.0, 530, 20)}
MIN_PERIODS = 3  # A coarser unit is not taken if it leaves fewer.
MAX_MISSING_SHARE, MAX_MISSING_ROWS = 0.15, 5  # A first or last period that lacks more than both is incomplete.
_SAMPLE = 1000  # distinct values, which show whether numbers are timestamps
_DIGITS = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d(?:[0-5]\d){0,2}")  # 2025080117, 20250801173000
_UNIX_SECONDS = (3e8, 4e9)  # from 1979 to 2096
_SPREADSHEET_DAYS = (25569, 60000)  # from 1970 to 2064


class Grouped(NamedTuple):
    """Each row's position among ``periods``, or -1 for none, and the periods that are only partly recorded."""

    codes: np.ndarray
    periods: list[Period]
    incomplete: list[Period]


def read_moments(values: pd.Index, where: str, notes: list[str], date_order: str) -> np.ndarray | None:
    """The moment of each of a field's distinct ``values``, NaN for an empty one. None if none has a time of day."""
    if values.dtype.kind == "M":
        clock = pd.DatetimeIndex(values).tz_localize(None).to_numpy().astype("datetime64[s]").astype(np.int64)
        return _with_times(EPOCH + clock / SECONDS)
    sample = [text for value in values[:_SAMPLE].tolist() if (text := text_of(value)) and not is_total(text)]
    if sample and all(re.fullmatch(r"\d{5,}(\.\d+)?", text) for text in sample):
        if not all(_DIGITS.fullmatch(text) for text in sample):
            return _from_numbers(pd.to_numeric(values, errors="coerce").to_numpy(float), where, notes)
        values = pd.Index([f"{text[:8]}T{text[8:]}" if (text := text_of(value)) else "" for value in values.tolist()])
    return _from_texts(values.tolist(), where, notes, date_order)


def _with_times(moments: np.ndarray) -> np.ndarray | None:
    return moments if np.nan_to_num(moments % 1).any() else None


def _from_numbers(numbers: np.ndarray, where: str, notes: list[str]) -> np.ndarray | None:
    """Unix times in seconds or their thousandths, millionths or billionths, or a spreadsheet's days with fractions."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if _SPREADSHEET_DAYS[0] <= low <= high < _SPREADSHEET_DAYS[1] and _with_times(numbers) is not None:
        notes.append(f"{where}: {low} was read as a spreadsheet's number for {as_datetime(SPREADSHEET_EPOCH + low)}.")
        return np.asarray(SPREADSHEET_EPOCH + numbers)
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second <= high / per_second < _UNIX_SECONDS[1]:
            moments = EPOCH + np.floor(numbers / per_second) / SECONDS
            notes.append(f"{where}: {low:.0f} was read as the Unix time {as_datetime(np.nanmin(moments))}, in UTC.")
            return np.asarray(moments)
    return None


def _from_texts(values: list[Any], where: str, notes: list[str], date_order: str) -> np.ndarray | None:
    dates: dict[str, int] = {}
    parts = np.empty((len(values), 3))  # the date's position in ``dates``, the seconds, and the offset
    for at, value in enumerate(values):
        if not at % 50_000:
            checkpoint()
        date, seconds, offset = split_clock(value.strip() if isinstance(value, str) else text_of(value))
        parts[at] = dates.setdefault(date, len(dates)), seconds, offset
    if not parts[:, 1].any():
        return None
    codes, periods = parse_periods([None if is_total(text) else text for text in dates], where, notes, date_order)
    if undated := [f"'{period.label}'" for period in periods if not period.day]:
        raise InputError(f"{where} mixes times of day with {listing(undated)}, which is no date. Keep one kind.")
    days = np.array([*(period.day for period in periods), np.nan])[codes][parts[:, 0].astype(np.intp)]
    return _on_one_clock(days + parts[:, 1] / SECONDS, parts[:, 2] / SECONDS, where, notes)


def _on_one_clock(moments: np.ndarray, offsets: np.ndarray, where: str, notes: list[str]) -> np.ndarray:
    """Move times in UTC to the local clock, if they stand among local times on more days than clocks change on."""
    in_utc, is_local = offsets == 0, np.abs(offsets) > 0
    changes = 1 + (np.nanmax(moments) - np.nanmin(moments)) // 150
    if len(np.intersect1d(moments[in_utc] // 1, moments[is_local] // 1)) > changes:
        order = np.argsort(moments[is_local])
        instants, local = (moments - offsets)[is_local][order], offsets[is_local][order]
        moments[in_utc] += local[np.searchsorted(instants, moments[in_utc]).clip(max=len(local) - 1)]
        notes.append(f"{where} mixes UTC with local times, so the times in UTC were moved to the local clock.")
    elif is_local.any():
        notes.append(f"{where}: times were read as they stand on the local clock, without their offsets from UTC.")
    elif in_utc.any():
        notes.append(f"{where} is in UTC, so hours and days are those of UTC, and not of the local clock.")
    return moments


def choose_unit(moments: np.ndarray, where: str, notes: list[str]) -> str:
    """A PERIOD_UNIT for rows at these ``moments``. It is ``as_is`` if no day has two different ones."""
    distinct = np.unique(moments[np.isfinite(moments)])
    if len(np.unique(distinct // 1)) == len(distinct):
        return "as_is"
    span, units = distinct[-1] - distinct[0], [*AUTO_UNITS, "month"]
    lengths = [*(length for length, _, _ in AUTO_UNITS.values()), 31.0]
    is_hourly = np.allclose(floored(distinct, HOUR), distinct, rtol=0, atol=1 / SECONDS) and span < 200
    suits = [
        span < MIN_PERIODS * coarser or (span / length <= most and len(moments) >= fewest * span / length)
        for (length, most, fewest), coarser in zip(AUTO_UNITS.values(), lengths[1:], strict=True)
    ]
    unit = "hour" if is_hourly else units[[*suits, True].index(True)]
    notes.append(f"{where} holds times of day, so the flows were summed by {unit}. PERIOD_UNIT sets another unit.")
    return unit


def grouped(moments: np.ndarray, length: float) -> Grouped:
    """Rows at these ``moments`` by ``HOUR`` or by ``DAY``."""
    known = np.isfinite(moments)
    codes, moments = np.full(len(moments), -1, np.int32), moments[known]
    starts = floored(moments, length)
    codes[known], distinct = pd.factorize(starts, sort=True)
    periods = [period_from(start, length) for start in distinct.tolist()]

    # The same hours of the other days show how many rows there would be before the first and after the last.
    clock, other_days, incomplete = np.round(moments % 1 * SECONDS), max(len(np.unique(distinct // 1)) - 1, 1), []
    for edge, beyond in ((moments.argmin(), np.less), (moments.argmax(), np.greater)):
        alike = np.isclose(starts % 1, starts[edge] % 1, rtol=0, atol=1 / SECONDS) & (starts != starts[edge])
        missing = np.count_nonzero(alike & beyond(clock, clock[edge]))
        if missing > max(MAX_MISSING_SHARE * alike.sum(), MAX_MISSING_ROWS * other_days):
            incomplete.append(periods[codes[known][edge]])
    return Grouped(codes, periods, incomplete)
