"""The observed periods: their times, and counting on from the last."""

import re
from calendar import monthrange
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from ...data import Snapshot
from ...data.calendar import DAY, HOUR, SECONDS, WEEK, as_datetime, floored
from ...errors import InputError
from ...stored import Stored, file_keys
from .periods import MONTHS, Label, Period, dated, parse_period, period_from, split_clock, year_first

_TIME_DECIMALS = 5  # of a usual step


def in_calendar(period: Period) -> bool:
    """Whether a period lies in the calendar, unlike a mere number such as 9."""
    return 1000 <= period.start / 12 < 3000


def month_of(period: Period) -> int:
    """The month in which a period starts, counted from the year 0."""
    if not period.day:
        return int(period.start)
    on = date.fromordinal(int(period.day))
    return 12 * on.year + on.month - 1


def first_day(month: float) -> int:
    """The ordinal of the first day of a month, which is counted from the year 0."""
    return date(int(month) // 12, int(month) % 12 + 1, 1).toordinal()


def standard_label(month: int, length: int) -> Label:
    """The standard spelling of a period of ``length`` months, such as ``2018-03`` or ``2018Q1``."""
    year, rest = divmod(month, 12)
    return {1: f"{year}-{rest + 1:02}", 3: f"{year}Q{rest // 3 + 1}", 6: f"{year}H{rest // 6 + 1}"}.get(length, year)


def covering(rows: Sequence[Period], period: Period | None, where: str) -> tuple[int, ...]:
    """Which of a table's periods hold in ``period``: those that overlap it, else the latest before it."""
    if period is None or not rows:
        return (max(len(rows) - 1, 0),)
    found = tuple(at for at, row in enumerate(rows) if row.overlaps(period))
    earlier = [at for at, row in enumerate(rows) if row.start < period.start]
    if not found and (not earlier or in_calendar(rows[-1]) != in_calendar(period)):
        raise InputError(
            f"{where} has no rows for the period {period.label}: its own run from {rows[0].label} to {rows[-1].label}. "
            "Add rows for it, or choose a later period. In a fit, FIRST_PERIOD does that."
        )
    return found or (earlier[-1],)


@dataclass(eq=False)
class Timeline(Stored):
    """The observed periods in time order. It is empty where the flows have none.

    A period's *step* is its position among them. Its *time* is how long after the first one it starts, in *usual
    steps*, each of which is the median gap between them. So 2005, 2010, 2015 and 2025 have the steps 0, 1, 2 and 3,
    and the times 0, 1, 2 and 4. The year 2026 has the step 4 and the time 4.2.
    """

    FILE_KEYS = file_keys("periods times date_order")

    periods: list[Period]
    date_order: str = "auto"  # DATE_ORDER, which holds for typed periods and edited tables too

    def __post_init__(self) -> None:
        self.times = [self._usual_steps(self.periods[0], period) for period in self.periods]

    @property
    def seasons(self) -> int:
        """12 for months, 4 for quarters, else 1."""
        return {1: 12, 3: 4}.get(self.periods[-1].months, 1) if self.periods else 1

    @property
    def seasons_per_step(self) -> float:
        """How many seasons a usual step spans, such as 3 where every third month is observed. Without seasons, 1."""
        return self._stride / self.periods[-1].months if self.seasons > 1 else 1.0

    def season(self, period: Period | None) -> int:
        """The month or quarter of the year, from 0."""
        return 0 if period is None else int(period.start) % 12 * self.seasons // 12

    def _start(self, period: Period) -> float:
        """When a period starts: in days if the timeline is of days or weeks, and else in months."""
        return period.day if self.periods[-1].day and not self.periods[-1].months else period.start

    @cached_property
    def _stride(self) -> float:
        """The usual time from one period to the next, in the unit of ``_start``."""
        last = self.periods[-1]
        gaps = np.sort(np.diff([self._start(period) for period in self.periods]))
        if not len(gaps):
            return last.months or (_days_of(last) if last.day else 12)
        return round(gaps[(len(gaps) - 1) // 2] * SECONDS) / SECONDS

    @property
    def length(self) -> float:
        """How many days a period lasts, if the periods are hours, days or weeks. Otherwise 0."""
        if not self.periods or not self.periods[-1].day or self.periods[-1].months:
            return 0.0
        if self._stride < DAY:
            return self._stride
        return WEEK if self._stride == WEEK else _days_of(self.periods[-1])

    def moments(self, period: Period | None) -> tuple[float, float]:
        """When a period starts and ends, if it is a part of a year. Otherwise 0 and 0."""
        if period is not None and self.length:
            return period.day, period.day + self.length
        if period is not None and 0 < period.months < 12 and in_calendar(period):
            return float(first_day(period.start)), float(first_day(period.end))
        return 0.0, 0.0

    def _usual_steps(self, since: Period, until: Period) -> float:
        """The time from one period to another. It is rounded, so that even gaps give whole numbers."""
        return round((self._start(until) - self._start(since)) / self._stride, _TIME_DECIMALS)

    def time(self, period: Period | None, step: int) -> float:
        """The time of a period, given the step that ``locate`` found for it. Without periods, that is the step."""
        if period is None or not self.periods:
            return float(step)
        nearest = min(step, self.last_step)
        return self.times[nearest] + self._usual_steps(self.periods[nearest], period)

    def lead(self, snapshot: Snapshot) -> float:
        """How many usual steps a snapshot lies after the last period. It need not be whole, or positive."""
        return snapshot.time - (self.times[-1] if self.times else 0.0)

    @property
    def last_step(self) -> int:
        """The step of the last period."""
        return max(len(self.periods) - 1, 0)

    def parse(self, typed: Any) -> Period | None:
        """A typed period. None stands for the last one, if there is any."""
        if typed is None:
            return self.periods[-1] if self.periods else None
        period = parse_period(typed, "PERIOD", self.periods, self.date_order)
        is_date = isinstance(typed, str | int) and split_clock(str(typed))[0] == str(typed)
        if self.length == HOUR and period.day and is_date:
            raise InputError(
                f"PERIOD is '{typed}', but the flows are hourly. Give a time too, as in '{self.periods[-1].label}'."
            )
        return period

    def respelt(self, typed: Any, date_order: str) -> Any:
        """A period that was typed under another ``date_order``, spelt so that ``parse`` reads it as it was meant."""
        return typed if date_order in ("auto", self.date_order) else year_first(typed, "PERIOD", date_order)

    def place(self, snapshot: Snapshot, period: Period | None) -> Snapshot:
        """A copy of a snapshot of ``period``, with the label, step, time and season that it has on this timeline.

        A snapshot with no period is taken to be of the last one.
        """
        period, step = (self.parse(None), self.last_step) if period is None else self.locate(period)
        return self.at(snapshot, period, step)

    def at(self, snapshot: Snapshot, period: Period | None, step: int) -> Snapshot:
        """As ``place``, for a period that has been located."""
        label, (start, end) = None if period is None else period.label, self.moments(period)
        snapshot = replace(snapshot, period=label, step=step, time=self.time(period, step), start=start, end=end)
        return replace(snapshot, season=self.season(period), seasons=self.seasons)

    def locate(self, period: Period | None) -> tuple[Period | None, int]:
        """A period as this timeline spells it, and its step. None is the period after the last."""
        if not self.periods:
            return period, 1
        last, count = self.periods[-1], len(self.periods)
        if period is None:
            return self._next(), count
        if period.day and last.months:
            start = month_of(period) // last.months * last.months
            period = Period(period.label, start, start + last.months, period.day)
        elif period.day and self._is_standard:
            period = period_from(float(floored(np.array(period.day), self.length)), self.length)
        if period.months != last.months or in_calendar(period) != in_calendar(last):
            raise InputError(
                f"PERIOD is '{period.label}', which is not of the same kind as the last observed one, '{last.label}'."
            )
        if period.start > last.start:
            return period, count - 1 + max(1, round(self._usual_steps(last, period)))
        step = max(0, sum(known.start <= period.start for known in self.periods) - 1)
        return (self.periods[step] if self.periods[step].start == period.start else period), step

    @property
    def _is_standard(self) -> bool:
        """Whether the periods are hours, days or weeks as PERIOD_UNIT makes them."""
        last = self.periods[-1]
        return self.length in (HOUR, DAY, WEEK) and period_from(last.day, self.length).label == last.label

    def _next(self) -> Period:
        """The period after the last."""
        last, stride = self.periods[-1], self._stride
        if self._is_standard:
            return period_from(float(floored(np.array(last.day + stride), self.length)), self.length)
        if last.day and not last.months:
            moment = as_datetime(last.day + stride)
            text = moment.strftime("%G-W%V") if re.search(r"\d[-_ ]?[Ww]\d", str(last.label)) else str(moment)
            return dated(text.removesuffix(" 00:00:00"), last.day + stride, min(stride, 1.0))
        if not last.day:
            return Period(_later_label(last, stride), last.start + stride, last.end + stride)
        on = _months_later(date.fromordinal(int(last.day)), int(stride))
        label = int(f"{on:%Y%m%d}") if isinstance(last.label, int) else on.isoformat()
        return Period(label, last.start + stride, last.end + stride, on.toordinal())


def _days_of(period: Period) -> float:
    """Whether a period with a date is an ``HOUR``, a ``DAY`` or a ``WEEK``. A mere instant stands for its day."""
    days = 30 * (period.end - period.start)
    return WEEK if days > 2 else HOUR if HOUR / 2 < days < DAY / 2 else DAY


def _months_later(day: date, months: int) -> date:
    """The same day of a later month. The last day of a month stays the last."""
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    length = monthrange(year, month + 1)[1]
    return date(year, month + 1, length if day.day == monthrange(day.year, day.month)[1] else min(day.day, length))


def _later_label(period: Period, months: float) -> Label:
    """The label of the period that starts some months after ``period``, spelt as the user spells that one.

    Outputs carry this label, so that they join to the user's own tables.
    """
    label, start = period.label, period.start + months
    year, month = divmod(int(start), 12)
    if not isinstance(label, str):  # 201803, or 2018 or 9
        return 100 * year + month + 1 if period.months == 1 else type(label)(round(start / 12, 9))
    if period.months >= 12:
        return _years_later(label, int(months) // 12)
    if re.fullmatch(r"[A-Za-z]{3} \d{4}", label):
        return f"{MONTHS[month][:3].title()} {year}"
    return standard_label(int(start), period.months)


def _years_later(label: str, years: int) -> str:
    """A label with ``years`` added to its number, as in ``2018JJ00`` or ``wave 9``, or to both ends of ``2018/19``."""

    def later(match: re.Match[str]) -> str:
        first, dash, last = match.groups("")
        text = str(int(first) + years).zfill(len(first))
        return text + dash + str(int(last) + years).zfill(len(last))[-len(last) :] if last else text

    return re.sub(r"(\d+)(?:([-/]|\D+(?=\d{4}))(\d+))?", later, label, count=1)
